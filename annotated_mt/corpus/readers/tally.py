"""What a reader took and what it left out, so that the user hears of both."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, cell_pair
from annotated_mt.corpus.readers.columns import asked_columns
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, plural
from annotated_mt.languages import fits_language, language_in_name, variety


class Tally:
    def __init__(self, name: str, config: DataConfig) -> None:
        self.name, self.config = name, config
        self.taken: Counter[tuple[str, str]] = Counter()  # Pairs, by the labels of their sides.
        self.left_out: Counter[str] = Counter()  # By the reason, such as "untranslated".
        self.codes = 0

    def take(
        self, languages: tuple[str, str], texts: tuple[str, str], step: int, path: Path, line: int
    ) -> Pair:
        """Count and make a pair, from sides in the file's order and its `direction`."""
        if step < 0:
            languages, texts = languages[::-1], texts[::-1]
        self.taken[languages] += 1
        return cell_pair(*texts, str(path), line)._replace(file=str(path))

    def tell(self, noun: str, report: Report) -> None:
        if self.left_out:
            report(Note(f"{self.name}: left out {self.reasons(noun)}."))
        if self.codes:
            report(Note(f"{self.name}: left out {plural(self.codes, 'inline formatting code')}."))
        for side, flag in enumerate(("src", "tgt")):
            labels: Counter[str] = Counter()
            for sides, count in self.taken.items():
                labels[sides[side]] += count
            most = labels.most_common(8)
            if not all(variety(a).agrees(variety(b)) for (a, _), (b, _) in combinations(most, 2)):
                mixed = ", ".join(f"{label} ({plural(count, 'pair')})" for label, count in most)
                report(
                    Warn(
                        f"{self.name}: --{flag} {getattr(self.config, flag)} mixes {mixed}. To "
                        f"keep to one, give its region or script in --{flag}."
                    )
                )

    def finish(self, noun: str, report: Report) -> None:
        """Like `tell`, but a file of which nothing could be taken is an error."""
        if self.left_out and not self.taken:
            raise InputError(
                f"{self.name} holds no pairs of {self.config.src} and {self.config.tgt}, only "
                f"{self.reasons(noun)}. Give a translated file, and its languages as --src and "
                "--tgt."
            )
        self.tell(noun, report)

    def reasons(self, noun: str) -> str:
        counts = [f"{count:,} {why}" for why, count in self.left_out.most_common()]
        listed = ", ".join(counts[:8]) + ", and others" * (len(counts) > 8)
        return f"{plural(self.left_out.total(), noun)} ({listed})"


def direction(source: str, target: str, config: DataConfig) -> int:
    """How to read a file that names these languages: 1 as it is, -1 swapped, 0 not at all.

    A language that the file does not name is empty, and fits anything.
    """
    for src, tgt in filter(None, [[config.src, config.tgt], asked_columns(config)]):
        for step in (1, -1):
            sides = zip((source, target)[::step], ((src, tgt), (tgt, src)), strict=True)
            if all(not label or fits_language(label, *side) for label, side in sides):
                return step
    return 0


def check_labels(
    paths: Sequence[Path], labels: Sequence[str], config: DataConfig, report: Report
) -> None:
    """Two files are read in the order given, but what they say of themselves may show a slip."""
    for path, label, language in zip(paths, labels, (config.src, config.tgt), strict=True):
        if language_in_name(f"{label}.txt") and not fits_language(label, language, ""):
            report(
                Warn(
                    f"{path} seems to be in {label}, but is read as {language}. Check --src and "
                    "--tgt, and give the source first."
                )
            )
