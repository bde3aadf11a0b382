"""What a reader took and what it left out, so that the user hears of both."""

from collections import Counter
from itertools import combinations

from annotated_mt.config import DataConfig
from annotated_mt.events import Note, Report, Warn, plural
from annotated_mt.languages import variety


class Tally:
    def __init__(self, name: str, config: DataConfig) -> None:
        self.name, self.config = name, config
        self.taken: Counter[tuple[str, str]] = Counter()  # Pairs, by the labels of their sides.
        self.left_out: Counter[str] = Counter()  # By the reason, such as "untranslated".
        self.codes = 0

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

    def reasons(self, noun: str) -> str:
        counts = [f"{count:,} {why}" for why, count in self.left_out.most_common()]
        listed = ", ".join(counts[:8]) + ", and others" * (len(counts) > 8)
        return f"{plural(self.left_out.total(), noun)} ({listed})"
