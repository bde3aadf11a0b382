"""`amt translate` on a folder of documents."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from annotated_mt.cli.document_file import DocumentFile
from annotated_mt.cli.terminal import terminal
from annotated_mt.corpus.corpus import file_digest
from annotated_mt.documents.folder import Ledger, Status, list_tree
from annotated_mt.documents.passage import Job
from annotated_mt.documents.reading import format_of
from annotated_mt.documents.site import site_of
from annotated_mt.documents.translating import Translate
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Warn, plural
from annotated_mt.files import check_output, write_bytes
from annotated_mt.report.review import ReviewQueue

WHY_KEPT = {
    Status.EDITED: "has been edited, so it stays, although its source has changed",
    Status.FOREIGN: "is there already and was not written by amt, so it stays",
}


class Folder:
    """A tree of documents to translate into another.

    It is listed before the model is loaded, so that a slip is refused at once.
    """

    def __init__(self, path: Path, output: Path | None, kind: str | None, encoding: str) -> None:
        """List the documents under `path`. `kind` is the value of `--as`, which may be "text"."""
        if output is None or str(output) == "-" or (output.exists() and not output.is_dir()):
            raise InputError(f"{path} is a folder. Name a folder for its translations with -o.")
        if output.resolve() == path.resolve():
            raise InputError(f"{output} is also the input. Name another folder with -o.")
        if kind not in (None, "text"):
            raise InputError("In a folder, each file's ending gives its format. Leave out --as.")
        self.path = path
        self.output = output
        self.encoding = encoding
        self.documents, left_out = list_tree(path, output, has_plain_text=kind == "text")
        self.broken: list[Path] = []
        if left_out:
            names = ", ".join(map(str, left_out))
            terminal(Note(f"Left out, as hidden or in no format of document: {names}."))
        if any(file.suffix.lower() == ".txt" for file in left_out) and not kind:
            terminal(Note("To translate the .txt files too, line by line, add --as text."))
        if not self.documents:
            raise InputError(f"{path} holds no documents. Check that it is the right folder.")

    def translate(self, job: Job, translate: Translate, queue: ReviewQueue) -> None:
        """Translate the documents that are due, and note in `broken` those that can't be."""
        ledger = Ledger(self.output, job.src, job.tgt)
        job = job._replace(site=site_of(self.pages()))
        statuses: Counter[Status] = Counter()
        for file in self.documents:
            try:
                statuses[self.update(file, ledger, job, translate, queue)] += 1
            except InputError as error:
                terminal.say(f"error: {error}")
                self.broken.append(file)
        summary = f"Translated {plural(statuses[Status.DUE], 'file')} into {self.output}."
        if statuses[Status.CURRENT]:
            summary += f" Skipped {statuses[Status.CURRENT]:,} whose source has not changed."
        terminal(Note(summary))

    def update(
        self, file: Path, ledger: Ledger, job: Job, translate: Translate, queue: ReviewQueue
    ) -> Status:
        """Translate one document if that is due, and return the status that it had before."""
        source_digest = file_digest(self.path / file)
        output = self.output / file
        status = ledger.status(file, source_digest)
        if status in WHY_KEPT:
            terminal(Warn(f"{output} {WHY_KEPT[status]}. Delete it to have it translated."))
        if status is Status.DUE:
            source = self.read(file)
            check_output(output, job.memory.files if job.memory else [])
            document, text = source.translate(job, translate)
            content = text.encode(source.codec)
            if ledger.status(file, source_digest) is not Status.DUE:
                raise InputError(f"{output} was saved while its source was being translated.")
            ledger.add(file, source_digest, content)
            write_bytes(output, content)
            queue.add_document(document, str(file))
        return status

    def read(self, file: Path) -> DocumentFile:
        return DocumentFile(self.path / file, format_of(file), self.encoding)

    def pages(self) -> Iterator[str]:
        """Yield the text of each Markdown or HTML page, whose links may lead into the others."""
        for file in self.documents:
            if format_of(file) in ("markdown", "html"):
                with suppress(InputError):  # It is reported when the file's turn comes.
                    yield self.read(file).text

    def refuse_if_any_broken(self) -> None:
        """Raise an error that names the files which could not be translated, if there were any."""
        if self.broken:
            raise InputError(
                f"{plural(len(self.broken), 'file')} in {self.path} could not be translated: "
                f"{', '.join(map(str, self.broken))}. Mend what is said above, and run the same "
                "command again."
            )
