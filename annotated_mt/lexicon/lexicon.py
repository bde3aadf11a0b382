"""The lexicon that is stored with a model: the likely translations of each stem, both ways."""

from collections import Counter
from typing import NamedTuple


class StemEntry(NamedTuple):
    pairs: int  # The number of training pairs that have the stem on this side.
    translations: dict[str, float]  # p(stem of the other side | this stem), the likeliest first.


class Lexicon(NamedTuple):
    """What the training pairs of one direction say of their words. Of a large corpus, only a sample
    is counted. `stems_of` turns a text into the keys of `source` and `target`."""

    source: dict[str, StemEntry]
    target: dict[str, StemEntry]
    source_words: dict[str, int]  # How often the sources have each whole word, in lower case.

    def merged(self, other: "Lexicon") -> "Lexicon":
        """The lexicon of a model that has been trained on the pairs of both."""
        return Lexicon(
            merged_entries(self.source, other.source),
            merged_entries(self.target, other.target),
            dict(Counter(self.source_words) + Counter(other.source_words)),
        )


def merged_entries(
    first: dict[str, StemEntry], second: dict[str, StemEntry]
) -> dict[str, StemEntry]:
    """The entries of both. A stem that is in both gets their mean, weighted by their pairs."""
    entries = first | second
    for stem in first.keys() & second.keys():
        pairs = first[stem].pairs + second[stem].pairs
        mean: dict[str, float] = {}
        for entry in (first[stem], second[stem]):
            for translation, probability in entry.translations.items():
                mean[translation] = mean.get(translation, 0) + probability * entry.pairs / pairs
        likeliest_first = sorted(mean, key=mean.__getitem__, reverse=True)
        entries[stem] = StemEntry(pairs, {key: round(mean[key], 3) for key in likeliest_first})
    return entries
