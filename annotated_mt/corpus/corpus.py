"""From a DATA argument to its pairs. `docs/data.md` lists the forms that DATA can take."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.paths import find_catalogues, find_side, no_such_data, split_two_files
from annotated_mt.corpus.readers.by_format import one_file_reader, two_file_reader
from annotated_mt.corpus.readers.hub_dataset import load_dataset, parse_dataset_spec, read_dataset
from annotated_mt.corpus.readers.po import read_catalogues
from annotated_mt.corpus.readers.synthetic import SPLIT_SIZES, read_synthetic
from annotated_mt.errors import InputError, UnclearTable
from annotated_mt.events import Report, silent
from annotated_mt.formats.text import explain_read_errors

MAX_SCORED_TEXT = 50_000  # The limit on the characters in a side of a validation or test pair.


@dataclass(frozen=True)
class Corpus:
    """Pairs that can be streamed any number of times. They are not kept in memory."""

    name: str  # The DATA argument, as the user wrote it.
    spec: str  # The same with absolute paths, so that it is valid in any working directory.
    files: list[Path]  # Empty for the demo's corpus, and for a data set that `datasets` reads.
    pairs: Callable[[Report], Iterator[Pair]]  # Each call streams the pairs from the start.
    languages: tuple[str, ...] = ()  # Its source and target language, in a run that has several.
    is_synthetic: bool = False  # Its sources were back-translated.

    def digest(self) -> str:
        """A hash that changes when the corpus's content does, but not when its files are moved."""
        digest = hashlib.sha256()
        if self.files:
            for path in self.files:
                digest.update(file_digest(path).encode())
        else:
            for pair in self.pairs(silent):
                digest.update(repr((pair.source, pair.target)).encode())
        return digest.hexdigest()

    def read_whole(self, report: Report) -> list[Pair]:
        """Every pair, uncleaned, as validation and testing need them.

        Dropping a pair would change the score, so one that can't be used is an error.
        """
        pairs = []
        for pair in self.pairs(report):
            length = max(len(pair.source), len(pair.target))
            if length > MAX_SCORED_TEXT:
                raise InputError(
                    f"{pair.file or self.name}, line {pair.line:,}: this pair has a side of "
                    f"{length:,} characters, over the limit of {MAX_SCORED_TEXT:,} for pairs that "
                    "are scored. Split it into sentences or paragraphs, or remove it."
                )
            if pair.malformed:
                raise InputError(
                    f"{self.name}, line {pair.line:,}: this row has more cells than the others. "
                    "Put quotes around the cell that holds the delimiter."
                )
            pairs.append(pair)
        if not any(pair.source and pair.target for pair in pairs):
            raise InputError(f"{self.name} holds no pairs. Check that it is the right file.")
        return pairs


def file_digest(path: Path) -> str:
    """The SHA-256 hash of a file's bytes, in hexadecimal."""
    with explain_read_errors(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_corpus(name: str, config: DataConfig) -> Corpus:
    """Open the corpus that the user named on the command line, without reading its pairs yet.

    `name` is a prefix such as `train` for `train.en` and `train.de`, a file of pairs, a folder of
    PO files, `SOURCE,TARGET`, `hf:NAME` or `synthetic:SPLIT`. Anything else is refused.
    """
    if name.startswith("hf:"):
        return open_dataset(name, config)
    if name.startswith("synthetic:"):
        return open_synthetic(name)
    path = Path(name).expanduser()
    spec = str(path.absolute())
    with explain_read_errors(name):
        source_file = find_side(path, config.src)
        target_file = find_side(path, config.tgt)
        if source_file and source_file == target_file:
            raise InputError(
                f"--src and --tgt are both {config.src}, so both sides would be {source_file}. "
                "Give them different names, or give two files as SOURCE,TARGET."
            )
        if source_file and target_file:
            return open_two_sides(name, spec, [source_file, target_file], config)
        if path.is_file():
            return open_files_of_pairs(name, spec, [path], config)
        if path.is_dir() and (catalogues := find_catalogues(path)):
            read = partial(read_catalogues, name, catalogues, config)
            return Corpus(name, spec, catalogues, read)
        if "," in name:
            files = split_two_files(name)
            spec = ",".join(str(file.absolute()) for file in files)
            return open_two_sides(name, spec, files, config)
        raise no_such_data(path, config)


def open_two_sides(name: str, spec: str, files: list[Path], config: DataConfig) -> Corpus:
    """A corpus whose sources are in the first of two files, and whose targets are in the second.

    `name` is the corpus as the user wrote it, and `spec` is the same with absolute paths.
    """
    read = two_file_reader(files, config)
    return Corpus(name, spec, files, partial(read, files, config))


def open_files_of_pairs(name: str, spec: str, files: list[Path], config: DataConfig) -> Corpus:
    """A corpus of files that each hold both languages, and are read one after the other.

    `name` is the corpus as the user wrote it, and `spec` is the same with absolute paths.
    """
    readers = [one_file_reader(path, config) for path in files]

    def pairs(report: Report) -> Iterator[Pair]:
        for path, read in zip(files, readers, strict=True):
            yield from read(path, config, report)

    return Corpus(name, spec, files, pairs)


def open_dataset(name: str, config: DataConfig) -> Corpus:
    """The Hugging Face data set `hf:NAME:CONFIG:SPLIT`, from the hub or from a folder."""
    location, subset, split = parse_dataset_spec(name)
    folder = Path(location).expanduser()
    spec = f"hf:{folder.absolute()}:{subset}:{split}" if folder.is_dir() else name
    dataset = load_dataset(name)
    if isinstance(dataset, list):  # It is a folder of CSV or JSON files, and these are their paths.
        return open_files_of_pairs(name, spec, dataset, config)
    return Corpus(name, spec, [], partial(read_dataset, dataset, name, config))


def open_synthetic(name: str) -> Corpus:
    """A split of the demo's made-up corpus, such as `synthetic:train`."""
    split = name.removeprefix("synthetic:")
    if split not in SPLIT_SIZES:
        raise InputError(f"There is no {name}. Use synthetic:train, :valid or :test.")
    return Corpus(name, name, [], lambda _report: iter(read_synthetic(split)))


@contextmanager
def without_reading_settings(config: DataConfig) -> Iterator[None]:
    """Read a glossary or a memory in this context. `--columns` and `--set` don't apply to those, so
    an error that would recommend them says how to mend the file instead."""
    try:
        yield
    except UnclearTable as error:
        raise InputError(
            f"{error.problem} Save it as one plain table, whose first row names two of its columns "
            f"{config.src} and {config.tgt}."
        ) from error
