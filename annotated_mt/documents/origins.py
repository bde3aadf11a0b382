"""Where the translations in a catalogue or an XLIFF file come from.

Each new one gets a note that says so. An existing one is replaced only if it is stale, which means
that it was made for another source.
"""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from annotated_mt.documents.codes import Chunk
from annotated_mt.documents.passage import Passage
from annotated_mt.memory.memory import lookup_form

# Tools copy a translation only to a source that is at least about this similar. msgmerge asks for
# 0.6, by a measure that is a little more generous than ours.
LEAST_RESEMBLANCE = 0.5
FROM_MEMORY = "from the memory"
FROM_MODEL = "from the model"


class ReusedPassage(Passage):
    """A passage whose translation is taken whole from the memory, so the model gets none of it."""

    def __init__(self, source: str, translation: str, line: int, label: str) -> None:
        super().__init__([], line, label)
        self.source = [source]
        self.reused = translation

    @property
    def translation(self) -> list[Chunk]:
        return [self.reused]

    @property
    def is_from_memory(self) -> bool:
        return True


def origin_note(passages: Sequence[Passage]) -> str:
    """The note for an entry or unit that these passages fill. The least confident one counts."""
    origin = FROM_MEMORY if all(passage.is_from_memory for passage in passages) else FROM_MODEL
    return f"{origin}, confidence {min(passage.confidence for passage in passages):.2f}"


def stale_notes(source: str, *translations: str) -> list[str]:
    """The notes that keep a stale translation, or its plural forms, and what it was made for."""
    return [f"earlier source: {source}", *(f"earlier translation: {text}" for text in translations)]


def earlier_source(source: str, sources_of_translation: Iterable[str]) -> str | None:
    """The source from which a tool has copied a translation to `source`, or None if none shows.

    `sources_of_translation` are those for which that very translation is known to have been made.
    If `source` is among them, or none is like it, a person may have written it for `source`.
    """
    present = lookup_form(source)
    candidates = [lookup_form(candidate) for candidate in sources_of_translation]
    if present in candidates:
        return None
    for candidate in candidates:
        if SequenceMatcher(None, present, candidate, autojunk=False).ratio() >= LEAST_RESEMBLANCE:
            return candidate
    return None
