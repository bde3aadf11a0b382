"""Plain text as a document, with a passage for each line. A folder's `.txt` files are read so."""

from annotated_mt.documents.codes import plain_text
from annotated_mt.documents.passage import Document, Job, Passage


def read_text(text: str, job: Job) -> Document:
    """Parse plain text. Like every format's function it gets the `job`, but it does not need it."""
    passages = [Passage([line], number) for number, line in enumerate(text.split("\n"), start=1)]

    def write() -> str:
        return "\n".join(plain_text(passage.translation) for passage in passages)

    return Document(
        passages, write, lambda source, output: source.count("\n") == output.count("\n")
    )
