"""What a reader took from a file and what it left out, so that the user hears of both."""

from collections import Counter
from itertools import combinations
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, cell_pair
from annotated_mt.corpus.readers.orientation import Orientation
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, plural
from annotated_mt.languages import variety

MOST_LISTED = 8  # The number of reasons, or of language labels, that a message names.


class Tally:
    """The counts that a reader keeps while it reads the file or folder `name`."""

    def __init__(self, name: str, config: DataConfig) -> None:
        self.name = name
        self.config = config
        self.taken: Counter[tuple[str, str]] = Counter()  # Pairs, by the labels of their sides.
        self.left_out: Counter[str] = Counter()  # Entries, by the reason, such as "untranslated".
        self.codes = 0  # The inline codes, such as formatting tags, that were left out of texts.

    def take(
        self,
        languages: tuple[str, str],
        texts: tuple[str, str],
        orientation: Orientation,
        path: Path,
        line: int,
    ) -> Pair:
        """Make a pair from a file's two texts, swapped if `orientation` says so, and count it.

        `languages` and `texts` are in the file's order.
        """
        if orientation is Orientation.SWAPPED:
            languages, texts = languages[::-1], texts[::-1]
        self.taken[languages] += 1
        return cell_pair(*texts, str(path), line)._replace(file=str(path))

    def report_counts(self, noun: str, report: Report) -> None:
        """Tell the user what was left out of the file, and warn if it mixes regions or scripts.

        `noun` is what the file's entries are called, such as "message" or "cue".
        """
        if self.left_out:
            report(Note(f"{self.name}: left out {self.describe_left_out(noun)}."))
        if self.codes:
            report(Note(f"{self.name}: left out {plural(self.codes, 'inline formatting code')}."))
        source_labels: Counter[str] = Counter()
        target_labels: Counter[str] = Counter()
        for (source_label, target_label), count in self.taken.items():
            source_labels[source_label] += count
            target_labels[target_label] += count
        self.warn_of_mixed_varieties(source_labels, "--src", self.config.src, report)
        self.warn_of_mixed_varieties(target_labels, "--tgt", self.config.tgt, report)

    def warn_of_mixed_varieties(
        self, labels: Counter[str], flag: str, language: str, report: Report
    ) -> None:
        """Warn if one side's pairs had labels of different regions or scripts.

        `--tgt zh` takes both `zh-CN` and `zh-TW`, and a model trained on both would mix the two.
        """
        most_common = labels.most_common(MOST_LISTED)
        varieties = [variety(label) for label, _ in most_common]
        if all(first.agrees(second) for first, second in combinations(varieties, 2)):
            return
        mixture = ", ".join(f"{label} ({plural(count, 'pair')})" for label, count in most_common)
        report(
            Warn(
                f"{self.name}: {flag} {language} mixes {mixture}. To keep to one, give its region "
                f"or script in {flag}."
            )
        )

    def refuse_if_nothing_taken(self, noun: str) -> None:
        """Raise an error that gives the reasons, if every entry of the file was left out.

        `noun` is what the entries are called, such as "message".
        """
        if self.left_out and not self.taken:
            raise InputError(
                f"{self.name} holds no pairs of {self.config.src} and {self.config.tgt}, only "
                f"{self.describe_left_out(noun)}. Give a translated file, and its languages as "
                "--src and --tgt."
            )

    def describe_left_out(self, noun: str) -> str:
        """The entries that were left out, in words, as `3 messages (2 fuzzy, 1 obsolete)`."""
        reasons = [
            f"{count:,} {reason}" for reason, count in self.left_out.most_common(MOST_LISTED)
        ]
        if len(self.left_out) > MOST_LISTED:
            reasons.append("and others")
        return f"{plural(self.left_out.total(), noun)} ({', '.join(reasons)})"
