"""Editing the text of a PO file, so that only what has changed differs from the original."""

from collections.abc import Sequence

from annotated_mt.documents.origins import FROM_MEMORY, FROM_MODEL
from annotated_mt.formats.po import Entry, statement_lines

NOTE = "# amt: "  # Our notes are translator's comments, which editors show and `msgmerge` keeps.
# The comments that a new translation outdates: its origin, a quoted msgid, and the flags.
OUTDATED = (NOTE + FROM_MEMORY, NOTE + FROM_MODEL, "#|", "#,")


class CatalogueEditor:
    """Changes statements and comments in a PO file, and leaves all other lines alone."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.replacements: dict[int, list[str]] = {}  # By the index of the line that they replace.

    def set(self, entry: Entry, keyword: str, text: str) -> None:
        """Set a PO entry's `msgstr` or other keyword to this text, adding it if it is missing."""
        if keyword in entry.places:
            self.delete(entry, keyword)
            self.replacements[entry.places[keyword][0]] = statement_lines(keyword, text)
        else:
            ending = self.replacements.setdefault(entry.end, [self.lines[entry.end]])
            ending.extend(statement_lines(keyword, text))

    def delete(self, entry: Entry, keyword: str) -> None:
        """Remove the lines of one keyword, such as `msgstr[1]`, and its string from a PO entry."""
        for index in entry.places[keyword]:
            self.replacements[index] = []

    def set_comments(self, entry: Entry, notes: Sequence[str], is_fuzzy: bool) -> None:
        """Give a newly filled entry our notes, and set or clear its flag `fuzzy`.

        gettext wants the comments of translators first, and the flags last.
        """
        comments = [self.lines[index] for index in entry.comments]
        kept = [line for line in comments if not line.lstrip().startswith(OUTDATED)]
        from_tools = [line for line in kept if line.lstrip().startswith(("#.", "#:"))]
        new_comments = [line for line in kept if line not in from_tools]
        new_comments += [NOTE + note for note in notes] + from_tools
        flags = [flag for flag in flags_as_written(comments) if flag != "fuzzy"]
        if is_fuzzy:
            flags.insert(0, "fuzzy")
        if flags:
            new_comments.append(f"#, {', '.join(flags)}")
        for index in entry.comments:
            self.replacements[index] = []
        self.replacements[entry.start] = [*new_comments, self.lines[entry.start]]

    def text(self) -> str:
        """The whole PO file, with the changes made so far."""
        edited: list[str] = []
        for index, line in enumerate(self.lines):
            edited += self.replacements.get(index, [line])
        return "\n".join(edited)


def flags_as_written(comments: Sequence[str]) -> list[str]:
    """The flags in an entry's comments. One may hold a space, as `range: 1..6` does."""
    lists = [line.strip().removeprefix("#,") for line in comments if line.lstrip().startswith("#,")]
    return [flag.strip() for flag in ",".join(lists).split(",") if flag.strip()]
