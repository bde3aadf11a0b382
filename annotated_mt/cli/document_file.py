"""`amt translate` on a whole document."""

import sys
from pathlib import Path

from annotated_mt.cli.streams import show
from annotated_mt.cli.terminal import terminal
from annotated_mt.documents.passage import Document, Job
from annotated_mt.documents.reading import parse, read_source
from annotated_mt.documents.translating import Translate, translate_document, warnings_of
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Warn, plural
from annotated_mt.files import write_bytes
from annotated_mt.formats.text import explain_read_errors


class DocumentFile:
    """A document to translate, from a file or from standard input.

    Reading it is a step of its own, before the model is loaded, so that a missing file is refused
    at once.
    """

    def __init__(self, path: Path | None, kind: str, encoding: str) -> None:
        """Read a document of this `kind`, such as "html". No path, or `-`, is standard input."""
        is_piped = path is None or str(path) == "-"
        if is_piped and sys.stdin is None:
            raise InputError("Standard input is closed. Give the document with -i FILE.")
        self.name = "standard input" if is_piped else str(path)
        self.kind = kind
        with explain_read_errors(self.name), open(0 if is_piped else self.name, "rb") as file:  # noqa: PTH123
            self.text, self.codec = read_source(file, self.name, kind, encoding)

    def translate(self, job: Job, translate: Translate) -> tuple[Document, str]:
        """Translate the document and show its warnings. This returns it, and the text to write.

        The argument `translate` is the function that runs the model on the document's segments.
        """
        document = parse(self.text, self.kind, job._replace(name=self.name))
        text = translate_document(document, translate, terminal)
        for place, problem in warnings_of(document):
            terminal(Warn(f"{self.name}, {place}: {problem.message}"))
        if counts := describe_counts(document):
            terminal(Note(f"{self.name}: {counts}"))
        return document, text

    def write(self, translation: str, output: Path | None) -> None:
        """Write the document's translation to `output`, or print it."""
        if output and str(output) != "-":
            write_bytes(output, translation.encode(self.codec))
        else:
            show(translation.removesuffix("\n"))


def describe_counts(document: Document) -> str:
    """Sentences on the texts of a translated document that the model did not get, or ""."""
    sentences = []
    if reused := sum(passage.is_from_memory for passage in document.passages):
        total = plural(len(document.passages), "translation")
        sentences.append(f"The memory gave {reused:,} of {total}.")
    if document.left_alone:
        kept = plural(document.left_alone, "text")
        sentences.append(f"Left {kept} alone, as translated already or not to be translated.")
    if document.fuzzy_left:
        sentences.append(
            f"That includes {document.fuzzy_left:,} marked fuzzy. Those are translated again only "
            "if --memory or `msgmerge --previous` shows that their source has changed."
        )
    return " ".join(sentences)
