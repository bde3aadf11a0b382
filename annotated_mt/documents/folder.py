"""A tree of documents: which files to translate, and which translations may be replaced.

The output folder keeps a ledger of the translations that were written there. It has digests, not
times, so it stays true when the folders are copied or checked out.
"""

import hashlib
import json
import os
from collections import defaultdict
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from annotated_mt.corpus.corpus import file_digest
from annotated_mt.documents.reading import FORMATS
from annotated_mt.errors import InputError
from annotated_mt.files import explain_write_errors
from annotated_mt.formats.text import explain_read_errors

LEDGER = ".amt-translated.jsonl"


class Tree(NamedTuple):
    """The files under a folder, by their paths from there."""

    documents: list[Path]
    left_out: list[Path]  # Other files, and folders that are not entered.


def list_tree(folder: Path, output: Path, has_plain_text: bool) -> Tree:
    """Sort the files under a folder into documents and others. `.txt` counts if `has_plain_text`.

    Hidden files and folders are left out, and so are links to folders. So are folders of
    translations, such as the `output`, or else a second run would translate those.
    """
    endings = {ending for kind in FORMATS.values() for ending in kind.endings}
    if has_plain_text:
        endings.add(".txt")
    tree = Tree([], [])

    def visit(parent: Path) -> None:
        with explain_read_errors(parent):
            paths = sorted(parent.iterdir())
        for path in paths:
            is_visible = not path.name.startswith(".")
            is_open_folder = path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK)
            if is_open_folder and (path.resolve() == output.resolve() or (path / LEDGER).exists()):
                continue
            if is_visible and is_open_folder:
                visit(path)
            elif is_visible and path.suffix.lower() in endings and path.is_file():
                tree.documents.append(path.relative_to(folder))
            else:
                tree.left_out.append(path.relative_to(folder))

    visit(folder)
    return tree


class Status(Enum):
    """How a source and the file in the place of its translation stand to each other."""

    DUE = auto()  # There is no such file, or it is ours and the source has changed since.
    CURRENT = auto()  # The source has not changed, whether or not the file was edited.
    EDITED = auto()  # The source has changed, and so has the file since we wrote it.
    FOREIGN = auto()  # We did not write the file.


class Record(NamedTuple):
    """A line of the ledger. The last two fields are digests."""

    file: str
    languages: str
    source: str
    translation: str


class Ledger:
    """What has been written to an output folder, for translations between two languages."""

    def __init__(self, folder: Path, src: str, tgt: str) -> None:
        """Read the folder's ledger, if it has one. A folder for other languages is refused."""
        self.folder = folder
        self.languages = f"{src} to {tgt}"
        self.records: dict[str, list[Record]] = defaultdict(list)
        for record in read_records(folder / LEDGER):
            if record.languages != self.languages:
                raise InputError(
                    f"{folder} holds translations from {record.languages}, but the model "
                    f"translates {self.languages}. Name another output folder."
                )
            self.records[record.file].append(record)

    def status(self, file: Path, source_digest: str) -> Status:
        """The status of the translation at the path `file` within the folder."""
        path = self.folder / file
        records = self.records[file.as_posix()]
        if not os.path.lexists(path):
            return Status.DUE
        if not records or not path.is_file():
            return Status.FOREIGN
        digest = file_digest(path)
        made_from = [record.source for record in records if record.translation == digest]
        if made_from:
            return Status.CURRENT if source_digest in made_from else Status.DUE
        return Status.CURRENT if source_digest == records[-1].source else Status.EDITED

    def add(self, file: Path, source_digest: str, translation: bytes) -> None:
        """Record a translation. Do it before writing that, or a kill could make it look edited."""
        digest = hashlib.sha256(translation).hexdigest()
        record = Record(file.as_posix(), self.languages, source_digest, digest)
        path = self.folder / LEDGER
        with explain_write_errors(path), path.open("a", encoding="ascii") as ledger:
            ledger.write(json.dumps(record._asdict()) + "\n")


def read_records(path: Path) -> list[Record]:
    """The records of a ledger. A damaged line is skipped, which can only protect its file more."""
    if not path.exists():
        return []
    records = []
    with explain_read_errors(path):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, TypeError):
                records.append(Record(**json.loads(line)))
    return records
