"""A model translates text into a file of pairs, a chunk at a time. All processes take a part.

A small record beside the file says how far it is whole, so the work goes on from there. Chunks
begin at the same lines however often that happens, so they give the same translations.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path

from annotated_mt.events import Done, Note, Progress, Report, plural
from annotated_mt.files import explain_write_errors, write_json
from annotated_mt.run.budget import Stopwatch
from annotated_mt.run.stages.pairs import ROLES, json_record
from annotated_mt.storage.run_folder import damaged, read_object
from annotated_mt.training.distributed import World

FIRST_CHUNK = 100  # Lines for each process. They show its speed.
ChunkTranslator = Callable[[list[str], int], list[str]]  # From lines and the first one's number.
LineSource = Callable[[], tuple[int, Iterator[str]]]  # It gives the number of lines, and the lines.


@dataclass
class SynthesisRecord:
    """How far a file of translations has come."""

    lines: int = 0
    total: int = 0
    bytes: int = 0
    seconds: float = 0.0
    is_finished: bool = False  # The text or the time has run out. More time reopens the work.

    @classmethod
    def of(cls, path: Path) -> "SynthesisRecord":
        """How far the translations in the file at `path` have come. If that file has been deleted
        or cut short, the record is a fresh one, so that the work starts again."""
        if not record_path(path).exists():
            return cls()
        try:
            record = cls(**read_object(record_path(path)))
        except TypeError as error:
            raise damaged(record_path(path)) from error
        return record if path.exists() and path.stat().st_size >= record.bytes else cls()

    def affordable_lines(self, seconds: float) -> int:
        """How many more lines fit into a total of `seconds` at the pace so far. 0 sets no limit."""
        missing = self.total - self.lines
        if not (seconds and self.lines and self.seconds):
            return missing
        return min(max(int((seconds - self.seconds) * self.lines / self.seconds), 0), missing)


def record_path(path: Path) -> Path:
    """The file that records how far the translations at `path` have come."""
    return path.with_suffix(".progress.json")


class SyntheticFile:
    """Rank 0's side of the work: it hands out chunks of lines, and appends their translations."""

    def __init__(self, path: Path, text: LineSource, is_reversed: bool, report: Report) -> None:
        """Skip the lines of `text` that an earlier attempt has translated into the file at `path`.
        If `is_reversed`, as in back-translation, each translation becomes its pair's source."""
        self.path, self.is_reversed, self.report = path, is_reversed, report
        self.record = SynthesisRecord.of(path)
        self.record.total, lines = text()
        self.lines = islice(lines, self.record.lines, None)
        self.stopwatch = Stopwatch()
        if self.record.lines:
            report(Note(f"Resuming from line {self.record.lines + 1:,}."))

    def next_chunk(self, size: int, processes: int, seconds: float) -> tuple[int, list[str]]:
        """The next lines to translate, after the number of the first. Also reports the progress.

        There are `size` lines for each process, or fewer if the rest of `seconds` allows no more at
        the pace so far. The first chunk is small, to measure that pace. An empty one means the end.
        """
        record = self.record
        count = processes * (size if record.lines else FIRST_CHUNK)
        count = min(count, record.affordable_lines(seconds))
        self.report(Progress("Translating", record.lines, record.total, "lines"))
        return record.lines, list(islice(self.lines, count))

    def append(self, lines: list[str], shares: list[list[str]]) -> None:
        """Append the pairs of these `lines` and their translations to the file, and record that.

        Of n processes, process p has translated each n-th line from p on, as `shares[p]`. The
        record is written only once the pairs are safely on disk.
        """
        record = self.record
        with explain_write_errors(self.path), self.path.open("ab") as file:
            file.truncate(record.bytes)
            for number, line in enumerate(lines):
                translation = shares[number % len(shares)][number // len(shares)]
                pair = (translation, line) if self.is_reversed else (line, translation)
                record.bytes += file.write(json_record(ROLES, *pair).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        record.lines += len(lines)
        record.seconds += self.stopwatch.lap()
        write_json(record_path(self.path), asdict(record))

    def finish(self) -> SynthesisRecord:
        """Mark the file as finished, though the time may have run out before the text did."""
        record, report = self.record, self.report
        record.is_finished = True
        write_json(record_path(self.path), asdict(record))
        report(Done("Translating"))
        report(Note(f"Translated {plural(record.lines, 'line')} in {record.seconds:,.0f} s."))
        return record


def synthesise(
    open_file: Callable[[], SyntheticFile],
    translate: ChunkTranslator,
    chunk_size: int,
    seconds: float,
    world: World,
) -> SynthesisRecord:
    """Fill a file with translations, a chunk at a time, and return the record of how far it got.

    The work takes at most `seconds`, counting earlier attempts, and 0 sets no limit. All processes
    call this and translate a share of each chunk, but only rank 0 opens the file.
    """
    file = cache(open_file)  # The first call opens it.

    def append(lines: list[str], shares: list[list[str]]) -> None:
        file().append(lines, shares)

    while True:
        first, lines = world.on_rank_zero(
            lambda: file().next_chunk(chunk_size, world.size, seconds)
        )
        if not lines:
            return world.on_rank_zero(lambda: file().finish())
        shares = world.gather(translate(lines[world.rank :: world.size], first + world.rank))
        world.on_rank_zero(partial(append, lines, shares))
