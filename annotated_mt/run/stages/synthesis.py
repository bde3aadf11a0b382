"""A model translates text into a file of pairs, a chunk at a time. All processes take a part.

A small record beside the file says how far it is whole, so the work goes on from there. Chunks
begin at the same lines however often that happens, so they give the same translations.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from time import monotonic

from annotated_mt.events import Done, Note, Progress, Report, Warn, plural
from annotated_mt.files import explain_write_errors, write_json
from annotated_mt.run.stages.pairs import ROLES, json_record
from annotated_mt.storage.run_folder import damaged, read_object
from annotated_mt.training.distributed import World

FIRST_CHUNK = 100  # Lines for each process. They show its speed.
Translate = Callable[[list[str], int], list[str]]  # From lines and the first one's number.
Text = Callable[[], tuple[int, Iterator[str]]]  # Gives the number of lines, and the lines.


@dataclass
class Position:
    lines: int = 0
    total: int = 0
    bytes: int = 0
    seconds: float = 0.0
    is_finished: bool = False

    @classmethod
    def of(cls, path: Path) -> "Position":
        """A file that was deleted or cut short is made again."""
        if not (record := record_of(path)).exists():
            return cls()
        try:
            found = cls(**read_object(record))
        except TypeError as error:
            raise damaged(record) from error
        return found if path.exists() and path.stat().st_size >= found.bytes else cls()


def record_of(path: Path) -> Path:
    return path.with_suffix(".progress.json")


def synthesise(
    path: Path,
    text: Text,
    translate: Translate,
    step: int,
    chunk: int,
    seconds: float,
    world: World,
    report: Report,
) -> Position:
    """Each pair is a line and its translation or, with a `step` of -1, the other way round.

    `seconds` is the most that it may take, counting earlier attempts, or 0 for no limit.
    """
    at, lines, clock = Position(), iter(list[str]()), monotonic()

    def begin() -> None:
        nonlocal at, lines, clock
        at = Position.of(path)
        at.total, lines = text()
        lines, clock = islice(lines, at.lines, None), monotonic()
        if at.lines:
            report(Note(f"Resuming from line {at.lines + 1:,}."))

    def next_chunk() -> tuple[int, list[str]]:
        count = world.size * (chunk if at.lines else FIRST_CHUNK)
        if seconds and at.lines:
            count = min(count, max(int((seconds - at.seconds) * at.lines / at.seconds), 0))
        report(Progress("Translating", at.lines, at.total, "lines"))
        return at.lines, list(islice(lines, count))

    def append(texts: list[str], shares: list[list[str]]) -> None:
        nonlocal clock
        with explain_write_errors(path), path.open("ab") as file:
            file.truncate(at.bytes)
            for n, line in enumerate(texts):
                sides = (line, shares[n % world.size][n // world.size])[::step]
                at.bytes += file.write(json_record(ROLES, *sides).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        before, clock = clock, monotonic()
        at.lines, at.seconds = at.lines + len(texts), at.seconds + clock - before
        write_json(record_of(path), asdict(at))

    def finish() -> Position:
        at.is_finished = True
        write_json(record_of(path), asdict(at))
        report(Done("Translating"))
        report(Note(f"Translated {plural(at.lines, 'line')} in {at.seconds:,.0f} s."))
        if at.lines < at.total:
            left = f"The last {at.total - at.lines:,} of the {at.total:,} lines are left out"
            report(Warn(f"{left}, since this stage's time is up. A longer --time takes more."))
        return at

    world.on_rank_zero(begin)
    while True:
        first, texts = world.on_rank_zero(next_chunk)
        if not texts:
            return world.on_rank_zero(finish)
        shares = world.gather(translate(texts[world.rank :: world.size], first + world.rank))
        world.on_rank_zero(partial(append, texts, shares))
