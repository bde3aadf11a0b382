"""The one estimate of which words translate which. The filter judges pairs by it, and what it says
of the pairs that are then trained on becomes the model's `Lexicon`."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from annotated_mt.lexicon import ibm1
from annotated_mt.lexicon.lexicon import Lexicon, StemEntry
from annotated_mt.lexicon.sentences import Ints, Sentences, StemIds
from annotated_mt.lexicon.stems import spelled_words

LEAST_STORED = 0.02  # The stored lexicon leaves out translations that are less likely than this.


class Alignment(NamedTuple):
    """IBM Model 1 in both directions, with the pairs that it was estimated from."""

    ids: StemIds
    texts: tuple[Sequence[str], Sequence[str]]  # The sources and the targets.
    source: Sentences
    target: Sentences
    forward: ibm1.Table  # p(target stem | source stem)
    backward: ibm1.Table  # p(source stem | target stem)

    @classmethod
    def of(cls, sources: Sequence[str], targets: Sequence[str]) -> "Alignment":
        """Estimate both directions from some pairs."""
        ids = StemIds()
        source, target = ids.encode(sources), ids.encode(targets)
        forward, backward = ibm1.estimate(source, target, len(ids))
        return cls(ids, (sources, targets), source, target, forward, backward)

    def counts(self, numbers: Ints) -> tuple[ibm1.Counts, ibm1.Counts]:
        """The counts of the forward and the backward table, in the pairs with these numbers."""
        source, target = self.source.take(numbers), self.target.take(numbers)
        return ibm1.count(self.forward, source, target), ibm1.count(self.backward, target, source)

    def lexicon(self, numbers: Ints) -> Lexicon:
        """The lexicon of the pairs with these numbers. Only they are counted, so it has nothing of
        the pairs that were dropped or held out."""
        forward, backward = self.counts(numbers)
        stems = list(self.ids)
        texts = " ".join(self.texts[0][number] for number in numbers.tolist())
        return Lexicon(
            source=entries_of(self.forward, forward, stems),
            target=entries_of(self.backward, backward, stems),
            source_words=dict(Counter(spelled_words(texts))),
        )


def learn_lexicon(sources: Sequence[str], targets: Sequence[str]) -> Lexicon:
    """The lexicon of some pairs, which all count."""
    return Alignment.of(sources, targets).lexicon(np.arange(len(sources)))


def entries_of(table: ibm1.Table, counts: ibm1.Counts, stems: list[str]) -> dict[str, StemEntry]:
    """An entry for each stem that was counted on a table's source side. `stems` has them by id."""
    probabilities = table.fitted_to(counts).probabilities
    entries = {
        stems[index]: StemEntry(int(counts.sources[index]), {})
        for index in np.flatnonzero(counts.sources)
    }
    likeliest_first = np.argsort(-probabilities, kind="stable")
    stored = likeliest_first[probabilities[likeliest_first] >= LEAST_STORED]
    columns = (table.sources[stored], table.targets[stored], probabilities[stored].round(3))
    for source, target, probability in zip(*(column.tolist() for column in columns), strict=True):
        entries[stems[source]].translations[stems[target]] = probability
    return entries
