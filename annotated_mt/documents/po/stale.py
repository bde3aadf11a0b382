"""Fuzzy entries whose translation was made for another msgid.

When a msgid changes, `msgmerge` gives the new entry the old translation and marks it fuzzy. But a
translator also marks an entry of which they are unsure, and their work must never be replaced.
"""

from collections.abc import Sequence

from annotated_mt.documents.origins import earlier_source
from annotated_mt.formats.po import Catalogue, Entry, previous_strings
from annotated_mt.memory.memory import Memory, MemoryPair, lookup_form


class StaleEntries:
    """Tells which entries of one catalogue are stale."""

    def __init__(self, catalogue: Catalogue, lines: Sequence[str], memory: Memory) -> None:
        self.catalogue = catalogue
        self.lines = lines
        self.memory = memory
        self.approved = Memory(
            MemoryPair(entry.strings["msgid"], entry.translations.get(0, ""))
            for entry in catalogue.entries
            if "fuzzy" not in entry.flags
        )

    def earlier_msgid(self, entry: Entry) -> str | None:
        """The msgid for which a stale entry's translation was made, or None for any other entry.

        `msgmerge --previous` quotes it in a `#|` comment. Without that, it shows only if the memory
        or the catalogue itself has the very same translation for a similar msgid.
        """
        translation = entry.translations.get(0, "")
        if "fuzzy" not in entry.flags or not translation:
            return None
        previous = previous_strings(entry, self.lines, self.catalogue.charset)
        if "msgid" not in previous:
            sources = self.memory.sources_of(translation) + self.approved.sources_of(translation)
            return earlier_source(entry.strings["msgid"], sources)
        if all(previous.get(key) == entry.strings.get(key) for key in ("msgid", "msgid_plural")):
            return None
        old = self.memory.match_in_context(
            previous.get("msgctxt"), previous["msgid"], previous.get("msgid_plural")
        )
        # If it is no longer the old catalogue's translation, someone has begun to adapt it.
        if old and old.entry and lookup_form(old.entry.forms[0]) != lookup_form(translation):
            return None
        return previous["msgid"]
