"""The entries of a PO file, each with its lines, so that a change leaves the rest as it is.

polib and Babel write the whole file anew, and misread escapes such as `\\a` and `\\033`.
"""

import codecs
import re
import textwrap
from dataclasses import dataclass, field

from annotated_mt.corpus.readers.po import STATEMENT
from annotated_mt.documents.passage import Job

KEYWORDS = re.compile(r"(msgctxt )?msgid (msgstr|msgid_plural( msgstr\[\d\])+)")
ESCAPE = re.compile(r'(?:\\(?:[0-3][0-7][0-7]|[0-7][0-7]?|x[0-9a-fA-F]{2}|[abfnrtv"\\]))+|(\\)')
NAMES = dict(zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True))
WIDTH = 79


@dataclass
class Entry:
    comments: list[int] = field(default_factory=list)  # Indexes of lines, as in `places`.
    places: dict[str, list[int]] = field(default_factory=dict)  # By keyword, such as `msgid`.
    strings: dict[str, str] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)

    @property
    def start(self) -> int:
        return next(iter(self.places.values()))[0]

    @property
    def is_translated(self) -> bool:
        return any(text for key, text in self.strings.items() if key.startswith("msgstr"))


class Catalogue:
    def __init__(self, text: str, job: Job) -> None:
        self.lines = text.split("\n")
        self.entries = read_entries(self.lines, job)
        self.edits: dict[int, list[str]] = {}  # The lines that take the place of each.

    def set(self, entry: Entry, keyword: str, text: str) -> None:
        """`keyword` may be new to the entry."""
        if places := entry.places.get(keyword):
            self.replace(places, statement(keyword, text))
        else:
            last = next(reversed(entry.places.values()))[-1]
            self.edits[last] = [
                *self.edits.get(last, [self.lines[last]]),
                *statement(keyword, text),
            ]

    def mark_fuzzy(self, entry: Entry) -> None:
        if "fuzzy" in entry.flags:
            return
        for index in entry.comments:
            if (line := self.lines[index].strip()).startswith("#,"):
                return self.replace([index], [f"#, fuzzy,{line[2:]}"])
        previous = (index for index in entry.comments if self.lines[index].startswith("#|"))
        index = next(previous, entry.start)
        self.replace([index], ["#, fuzzy", self.lines[index]])

    def replace(self, places: list[int], lines: list[str]) -> None:
        self.edits |= {index: [] for index in places} | {places[0]: lines}

    def text(self) -> str:
        edited = (self.edits.get(index, [line]) for index, line in enumerate(self.lines))
        return "\n".join(line for lines in edited for line in lines)


def read_entries(lines: list[str], job: Job) -> list[Entry]:
    entries, keyword = [Entry()], ""
    for index, line in enumerate(map(str.strip, lines)):
        if not line:
            continue
        if keyword.startswith("msgstr") and line.startswith(("#", "msgctxt", "msgid")):
            entries.append(Entry())
            keyword = ""
        entry = entries[-1]
        if line.startswith("#~"):  # An obsolete entry. The comments so far were its own.
            entry.comments, entry.flags = [], []
        elif line.startswith("#") and not keyword:
            entry.comments.append(index)
            entry.flags += re.findall(r"[^\s,]+", line[2:]) if line.startswith("#,") else []
        elif (found := STATEMENT.fullmatch(line)) and (keyword := found[1] or keyword):
            if found[1] in entry.places:
                raise job.error(index + 1, f"this entry has a second {keyword}. Delete one.")
            entry.places.setdefault(keyword, []).append(index)
            text = unescape(found[2][1:-1], index + 1, job)
            entry.strings[keyword] = entry.strings.get(keyword, "") + text
        else:
            raise job.error(
                index + 1,
                "this is not valid PO. Each string must stand between double quotes, after its "
                "msgid or msgstr. Mend it there; `msgfmt --check` tells more.",
            )
    entries = [entry for entry in entries if entry.places]
    for entry in entries:
        if not KEYWORDS.fullmatch(" ".join(entry.places)):
            raise job.error(
                entry.start + 1,
                "an entry needs a msgid and a msgstr, or with a msgid_plural, msgstr[0] and so on. "
                "Mend it there.",
            )
    return entries


def unescape(text: str, line: int, job: Job) -> str:
    def characters(found: re.Match[str]) -> str:
        if found[1]:
            raise job.error(line, r"a backslash starts no escape here. Write it as \\.")
        return codecs.decode(found[0], "unicode_escape").encode("latin-1").decode(errors="replace")

    return ESCAPE.sub(characters, text)


def statement(keyword: str, text: str) -> list[str]:
    """Wrapped much as gettext does it: after each line break, and at spaces."""
    escaped = [
        re.sub(r'[\0-\x1f"\\]', lambda c: "\\" + NAMES.get(c[0], f"{ord(c[0]):03o}"), line)
        for line in re.findall(r".*\n|.+", text)
    ]
    if len(escaped) <= 1 and len(whole := f'{keyword} "{"".join(escaped)}"') <= WIDTH:
        return [whole]
    wrapper = textwrap.TextWrapper(
        WIDTH - 2, drop_whitespace=False, break_long_words=False, break_on_hyphens=False
    )
    return [f'{keyword} ""', *(f'"{part}"' for line in escaped for part in wrapper.wrap(line))]
