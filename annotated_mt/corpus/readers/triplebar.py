"""Lines of `source ||| target`, as word aligners take them."""

from collections.abc import Iterator
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers.columns import table_pairs
from annotated_mt.events import Report
from annotated_mt.formats.sniff import TRIPLE_BAR
from annotated_mt.formats.text import read_lines


def read_triple_bars(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    rows = map(TRIPLE_BAR.split, read_lines(path, config.encoding))
    return table_pairs(enumerate(rows, start=1), str(path), config, report)
