"""Which reader takes the pairs from a file, or from two files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers.aligned import read_aligned
from annotated_mt.corpus.readers.delimited import read_csv, read_triple_bars, read_tsv
from annotated_mt.corpus.readers.jsonfile import read_json, read_jsonl
from annotated_mt.corpus.readers.po import read_po
from annotated_mt.corpus.readers.records import read_parquet
from annotated_mt.corpus.readers.subtitles import read_subtitles
from annotated_mt.corpus.readers.testsets import read_test_pairs
from annotated_mt.corpus.readers.tmx import read_tmx
from annotated_mt.corpus.readers.wmt import read_wmt
from annotated_mt.corpus.readers.xliff import read_xliff
from annotated_mt.corpus.readers.xlsx import read_xlsx
from annotated_mt.errors import InputError
from annotated_mt.events import Report
from annotated_mt.formats.sniff import SGML_ENDINGS, has_triple_bars, root_element, wmt_form
from annotated_mt.formats.text import ending_of, without_compression

OneFileReader = Callable[[Path, DataConfig, Report], Iterator[Pair]]
TwoFileReader = Callable[[Sequence[Path], DataConfig, Report], Iterator[Pair]]

READERS_BY_ENDING: dict[str, OneFileReader] = {
    ".tsv": read_tsv,
    ".txt": read_tsv,
    ".csv": read_csv,
    ".jsonl": read_jsonl,
    ".ndjson": read_jsonl,
    ".json": read_json,
    ".parquet": read_parquet,
    ".xlsx": read_xlsx,
    ".tmx": read_tmx,
    ".po": read_po,
    ".pot": read_po,
    ".xlf": read_xliff,
    ".xliff": read_xliff,
    ".sdlxliff": read_xliff,
    ".mqxliff": read_xliff,
}
# Under any other ending, such as .xml or .sdlxliff, the root element shows the format.
READERS_BY_ROOT: dict[str, OneFileReader] = {
    "dataset": read_wmt,
    "xliff": read_xliff,
    "tmx": read_tmx,
}
SUBTITLE_ENDINGS = (".srt", ".vtt")


def one_file_reader(path: Path, config: DataConfig) -> OneFileReader:
    """The function that reads pairs from a file with both languages, by its ending or its start.

    A file in no known format is refused.
    """
    if reader := READERS_BY_ENDING.get(ending_of(path)):
        is_delimited = reader in (read_tsv, read_csv)
        if is_delimited and has_triple_bars(path, config.encoding, may_be_table=True):
            return read_triple_bars
        return reader
    if reader := READERS_BY_ROOT.get(root_element(path, config.encoding)):
        return reader
    if has_triple_bars(path, config.encoding, may_be_table=False):
        return read_triple_bars
    raise not_a_file_of_pairs(path, config)


def two_file_reader(paths: Sequence[Path], config: DataConfig) -> TwoFileReader:
    """The function that reads pairs from a source file and a target file.

    Subtitles are paired by their times, WMT's test sets by their ids, and other files by line.
    """
    if all(ending_of(path) in SUBTITLE_ENDINGS for path in paths):
        return read_subtitles
    if any(wmt_form(path, config.encoding) for path in paths):
        return read_test_pairs
    return read_aligned


def not_a_file_of_pairs(path: Path, config: DataConfig) -> InputError:
    """The error for a single file that no reader takes. It is usually one side of a corpus."""
    if ending_of(path) in (*SUBTITLE_ENDINGS, *SGML_ENDINGS):
        return InputError(f"{path} holds one language. Give two such files, as SOURCE,TARGET.")
    uncompressed = without_compression(path)
    ends_in_language = uncompressed.suffix[1:] in (config.src, config.tgt)
    prefix_advice = f"the prefix {uncompressed.with_suffix('')}, " if ends_in_language else ""
    return InputError(
        f"{path} is one file, but not a table that amt knows ({', '.join(READERS_BY_ENDING)}), a "
        f"WMT test set, or lines of `source ||| target`. Give {prefix_advice}two files as "
        "SOURCE,TARGET, or a table with one of those endings."
    )
