"""From a DATA argument to its pairs."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers import hub_dataset, synthetic
from annotated_mt.corpus.readers.aligned import read_aligned
from annotated_mt.errors import InputError
from annotated_mt.events import Report, silent
from annotated_mt.formats import sniff
from annotated_mt.formats.limits import MAX_SCORED_TEXT
from annotated_mt.formats.text import COMPRESSIONS, ending_of, explain_read_errors

# Each reader's module is imported when it is needed, since some load large libraries.
TABLES = {
    ".tsv": "delimited.read_tsv",
    ".txt": "delimited.read_tsv",
    ".csv": "delimited.read_csv",
    ".jsonl": "jsonfile.read_json",
    ".ndjson": "jsonfile.read_json",
    ".json": "jsonfile.read_json",
    ".parquet": "parquet.read_parquet",
    ".xlsx": "xlsx.read_xlsx",
    ".tmx": "tmx.read_tmx",
    ".po": "po.read_po",
    ".pot": "po.read_po",
    ".xlf": "xliff.read_xliff",
    ".xliff": "xliff.read_xliff",
}
# Under any other ending, such as .xml or .sdlxliff, the root element shows the form.
ROOTS = {"dataset": "wmt.read_wmt", "xliff": TABLES[".xlf"], "tmx": TABLES[".tmx"]}
SUBTITLES = (".srt", ".vtt")


@dataclass(frozen=True)
class Corpus:
    name: str  # As the user wrote it.
    spec: str  # The same, but valid from any working directory.
    files: list[Path]
    pairs: Callable[[Report], Iterator[Pair]]  # Each call streams it from the start.
    languages: tuple[str, ...] = ()  # As in its pairs.
    is_synthetic: bool = False

    def digest(self) -> str:
        """Changes when the content does, but not when the corpus moves."""
        digest = hashlib.sha256()
        for path in self.files:
            digest.update(file_digest(path).encode())
        if not self.files:
            for pair in self.pairs(silent):
                digest.update(repr(pair[:2]).encode())
        return digest.hexdigest()

    def read_whole(self, report: Report) -> list[Pair]:
        """Every pair, uncleaned, as validation and testing need them."""
        pairs = []
        for pair in self.pairs(report):
            pairs.append(pair)
            if (length := max(len(pair.source), len(pair.target))) > MAX_SCORED_TEXT:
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
        if not any(pair.source and pair.target for pair in pairs):
            raise InputError(f"{self.name} holds no pairs. Check that it is the right file.")
        return pairs


def file_digest(path: Path) -> str:
    with explain_read_errors(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_corpus(name: str, config: DataConfig) -> Corpus:
    if name.startswith("hf:"):
        return open_dataset(name, config)
    if name.startswith("synthetic:"):
        split = name.removeprefix("synthetic:")
        if split not in synthetic.SIZES:
            raise InputError(f"There is no {name}. Use synthetic:train, :valid or :test.")
        return Corpus(name, name, [], lambda _: iter(synthetic.read_synthetic(split)))
    path = Path(name).expanduser()
    sides = [find_side(path, language) for language in (config.src, config.tgt)]
    with explain_read_errors(name):
        if all(sides):
            files, spec = [side for side in sides if side], str(path.absolute())
        elif path.is_file():
            return open_tables(name, str(path.absolute()), [path], config)
        elif path.is_dir() and (files := catalogues(path)):
            read = partial(reader("po.read_catalogues"), name, files, config)
            return Corpus(name, str(path.absolute()), files, read)
        elif "," in name:
            files = two_files(name)
            spec = ",".join(str(file.absolute()) for file in files)
        else:
            raise not_found(path, sides, config)
    if sides[0] and sides[0] == sides[1]:
        raise InputError(
            f"--src and --tgt are both {config.src}, so both sides would be {sides[0]}. Give "
            "them different names, or give two files as SOURCE,TARGET."
        )
    return Corpus(name, spec, files, partial(two_file_reader(files, config), files, config))


def reader(name: str) -> Any:
    module, _, function = name.partition(".")
    return getattr(import_module(f"annotated_mt.corpus.readers.{module}"), function)


def two_file_reader(files: list[Path], config: DataConfig) -> Any:
    if all(ending_of(path) in SUBTITLES for path in files):
        return reader("subtitles.read_subtitles")
    if any(sniff.wmt_form(path, config.encoding) for path in files):
        return reader("testsets.read_test_pairs")
    return read_aligned


def catalogues(folder: Path) -> list[Path]:
    """The PO files in and under a folder, but for hidden ones, such as those of a `.venv`."""
    found = (path for path in folder.rglob("*") if ending_of(path) == ".po" and path.is_file())
    return sorted(p for p in found if not any(x[0] == "." for x in p.relative_to(folder).parts))


def find_side(prefix: Path, language: str) -> Path | None:
    paths = (Path(f"{prefix}.{language}{ending}") for ending in ("", *COMPRESSIONS))
    with explain_read_errors(prefix):
        return next((path for path in paths if path.is_file()), None)


def two_files(name: str) -> list[Path]:
    """Split `SOURCE,TARGET` at the comma that gives two files, since paths can hold commas."""
    commas = [index for index, character in enumerate(name) if character == ","]
    splits = [[Path(p.strip()).expanduser() for p in (name[:i], name[i + 1 :])] for i in commas]
    files = max(splits, key=lambda paths: sum(path.is_file() for path in paths))
    for path in files:
        if not path.is_file():
            problem = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}. Give two saved files, as SOURCE,TARGET.")
    return files


def not_found(prefix: Path, sides: list[Path | None], config: DataConfig) -> InputError:
    languages = zip((config.src, config.tgt), sides, strict=True)
    missing = " or ".join(f"{prefix}.{language}" for language, side in languages if not side)
    folder = prefix if prefix.is_dir() else prefix.parent
    there = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
    there = [name for name in there if name.startswith(prefix.name)] or there
    listing = (
        f" {folder} holds: {', '.join(there[:8])}{' ...' * (len(there) > 8)}." if there else ""
    )
    if prefix.suffix.lower() in TABLES:
        missing = str(prefix)
    return InputError(
        f"There is no file {missing}.{listing}\nCheck the path, --src and --tgt. DATA is a prefix "
        "with one file per language, two files as SOURCE,TARGET, a file of pairs, a folder of PO "
        "files, or hf:NAME:CONFIG:SPLIT."
    )


def open_tables(name: str, spec: str, files: list[Path], config: DataConfig) -> Corpus:
    readers = [table_reader(path, config) for path in files]

    def pairs(report: Report) -> Iterator[Pair]:
        for path, read in zip(files, readers, strict=True):
            yield from read(path, config, report)

    return Corpus(name, spec, files, pairs)


def table_reader(
    path: Path, config: DataConfig
) -> Callable[[Path, DataConfig, Report], Iterator[Pair]]:
    ending = ending_of(path)
    known = TABLES.get(ending, "")
    if not known and (root := sniff.root_element(path, config.encoding)) in ROOTS:
        return reader(ROOTS[root])
    is_table = known.startswith("delimited")
    may_have_bars = not known or is_table
    if may_have_bars and sniff.has_triple_bars(path, config.encoding, may_be_table=is_table):
        return reader("triplebar.read_triple_bars")
    if known:
        return reader(known)
    if ending in (*SUBTITLES, ".sgm", ".sgml"):
        raise InputError(f"{path} holds one language. Give two such files, as SOURCE,TARGET.")
    plain = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    is_side = plain.suffix[1:] in (config.src, config.tgt)
    prefix = f"the prefix {plain.with_suffix('')}, " if is_side else ""
    raise InputError(
        f"{path} is one file, but not a table that amt knows ({', '.join(TABLES)}), a WMT test "
        f"set, or lines of `source ||| target`. Give {prefix}two files as SOURCE,TARGET, or a "
        "table with one of those endings."
    )


def open_dataset(name: str, config: DataConfig) -> Corpus:
    location, subset, split = hub_dataset.parse_spec(name)
    folder = Path(location).expanduser()
    spec = f"hf:{folder.absolute()}:{subset}:{split}" if folder.is_dir() else name
    dataset = hub_dataset.load(name)
    if isinstance(dataset, list):
        return open_tables(name, spec, dataset, config)
    return Corpus(name, spec, [], partial(hub_dataset.read_dataset, dataset, name, config))
