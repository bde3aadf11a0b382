"""A shortlist: the few pieces that the translation of a source may have (Jean et al., 2015).

In a small model, to score every piece of the vocabulary is most of the decoder's work. Yet nearly
every piece of a translation is either common, or a translation of some piece of its source.
"""

from collections.abc import Iterable
from typing import NamedTuple


class Shortlist(NamedTuple):
    common: list[int]  # The target pieces that any translation may have. The markers are here too.
    by_source: list[list[int]]  # For each source piece, the other target pieces that it allows.

    def particular_to(self, source: Iterable[int]) -> set[int]:
        """The pieces that a source allows, besides the common ones."""
        return set[int]().union(*map(self.by_source.__getitem__, source))
