r"""gettext catalogues (PO files): their entries, each with the lines on which it stands.

    #, c-format                     A comment. This kind lists the entry's flags.
    msgctxt "menu"                  A context, which tells equal originals apart. It is optional.
    msgid "%d file"                 The original.
    msgid_plural "%d files"         Its plural, if it has one.
    msgstr[0] "%d Datei"            A translation for each plural form of the language. An entry
    msgstr[1] "%d Dateien"          without a plural has a single `msgstr`.

A keyword with its string is a statement, and the string may go on over further lines. The entry
with an empty msgid is the header, and its msgstr holds fields such as `Language: de`.

polib and Babel can't be used here. They misread escapes such as `\033`, and they write the whole
file anew, whereas a translated catalogue should differ only in its new translations.
"""

import gettext
import re
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from annotated_mt.errors import InputError
from annotated_mt.languages import language_in_name

# Finds a legacy encoding in the header, in a file's bytes. A template says `charset=CHARSET`.
PO_ENCODING = rb'(?m)^"Content-Type:[^"\n]*charset=(?!(?i:utf|charset|ascii|us-ascii))([\w-]+)'
# One line of a statement. Only the first line has the keyword.
STATEMENT_LINE = re.compile(
    r'(?P<keyword>msgctxt|msgid_plural|msgid|msgstr(?:\[\d\])?)?\s*"(?P<string>(?:[^"\\]|\\.)*+)"'
)
# The keywords that an entry must have, in their order.
KEYWORD_ORDER = re.compile(r"(msgctxt )?msgid (msgstr|msgid_plural( msgstr\[\d\])+)")
ESCAPE = re.compile(r"\\(?:(?P<octal>[0-7]{1,3})|x(?P<hex>[0-9a-fA-F]+)|(?P<letter>.))")
CHARACTER_OF_LETTER = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
LETTER_OF_CHARACTER = {character: letter for letter, character in CHARACTER_OF_LETTER.items()}
LINE_WIDTH = 79  # gettext's own tools wrap lines at this column.
# The numbers on which a plural rule is tried. Rules look at a number's last two digits, and some
# treat 1 and 101 differently, so these show all that a rule does.
SAMPLE_NUMBERS = range(122)


@dataclass
class Entry:
    """One message of a catalogue. Lines are given by their index, which starts at 0."""

    strings: dict[str, str] = field(default_factory=dict)  # By keyword, such as `msgid`.
    places: dict[str, list[int]] = field(default_factory=dict)  # The lines of each statement.
    comments: list[int] = field(default_factory=list)  # The lines of the comments above it.
    flags: list[str] = field(default_factory=list)  # Such as `fuzzy` and `c-format`.

    @property
    def start(self) -> int:
        """The index of the entry's first line in the PO file, not counting its comments."""
        return min(lines[0] for lines in self.places.values())

    @property
    def end(self) -> int:
        """The index of the entry's last line in the PO file."""
        return max(lines[-1] for lines in self.places.values())

    def line_number(self, keyword: str) -> int:
        """The line on which the entry's `msgid` or other keyword stands, counted from 1."""
        return self.places[keyword][0] + 1

    @property
    def translations(self) -> dict[int, str]:
        """Each msgstr by the number of its plural form. A plain `msgstr` counts as form 0."""
        return {
            int(keyword.removeprefix("msgstr").strip("[]") or 0): string
            for keyword, string in self.strings.items()
            if keyword.startswith("msgstr")
        }


@dataclass(frozen=True)
class Catalogue:
    header_entry: Entry | None
    entries: list[Entry]  # Those that have an original, and so not the header.
    obsolete: int  # How many entries are commented out with `#~`.

    @property
    def header(self) -> str:
        """The header's fields, one on each line. It is empty if the file has no header."""
        return self.header_entry.strings.get("msgstr", "") if self.header_entry else ""

    @property
    def charset(self) -> str:
        """The encoding that the header declares, or "" if it declares none."""
        declared = re.search(r"charset=([\w-]+)", header_field(self.header, "Content-Type"))
        return declared[1] if declared else ""


def parse_po(lines: Sequence[str], name: str) -> Catalogue:
    """The catalogue in the lines of a PO file. `name` is the file's name, for errors."""
    entries = read_entries(lines, name)
    headers = (e for e in entries if not e.strings["msgid"] and "msgctxt" not in e.strings)
    catalogue = Catalogue(
        header_entry=next(headers, None),
        entries=[entry for entry in entries if entry.strings["msgid"]],
        obsolete=sum(bool(re.match(r'\s*#~\s*msgid\s*"', line)) for line in lines),
    )
    # An escape such as `\374` is a byte, and only the header says which character that is.
    charset = catalogue.charset
    for entry in entries:
        for keyword, string in entry.strings.items():
            entry.strings[keyword] = decode_escaped_bytes(string, charset)
    return catalogue


def read_entries(lines: Sequence[str], name: str) -> list[Entry]:
    """Group the lines into entries, the header among them, and refuse what is not valid PO."""
    entries = [Entry()]
    keyword = ""  # That of the statement being read. It is empty above an entry's first one.
    for index, line in enumerate(lines):
        line = line.lstrip("\ufeff").strip()  # Joining files can leave a byte-order mark here.
        if not line:
            continue
        # Blank lines mean nothing. An entry ends where its translations end.
        if keyword.startswith("msgstr") and line.startswith(("#", "msgctxt", "msgid")):
            entries.append(Entry())
            keyword = ""
        entry = entries[-1]
        if line.startswith("#") and not keyword:
            add_comment(entry, line, index)
            continue
        statement = STATEMENT_LINE.fullmatch(line)
        if not statement or not (statement["keyword"] or keyword):
            raise InputError(
                f"{name}, line {index + 1:,}: this is not valid PO. Each string must stand between "
                "double quotes, after its msgid or msgstr. Mend it there; `msgfmt --check` tells "
                "more."
            )
        keyword = statement["keyword"] or keyword
        if statement["keyword"] in entry.strings:
            raise InputError(
                f"{name}, line {index + 1:,}: this entry has a second {keyword}. Delete one."
            )
        string = unescape_string(statement["string"], name, index + 1)
        entry.strings[keyword] = entry.strings.get(keyword, "") + string
        entry.places.setdefault(keyword, []).append(index)
    entries = [entry for entry in entries if entry.strings]  # The file may end with comments.
    for entry in entries:
        if not KEYWORD_ORDER.fullmatch(" ".join(entry.strings)):
            raise InputError(
                f"{name}, line {entry.start + 1:,}: an entry needs a msgid and a msgstr, or with a "
                "msgid_plural, msgstr[0] and so on. Mend it there."
            )
    return entries


def add_comment(entry: Entry, line: str, index: int) -> None:
    """Record a comment line that stands above the entry, with the flags that it lists."""
    if line.startswith("#~"):  # This is an obsolete entry, and the comments so far belong to it.
        entry.comments.clear()
        entry.flags.clear()
        return
    entry.comments.append(index)
    if line.startswith("#,"):
        entry.flags += line.removeprefix("#,").replace(",", " ").split()


def previous_strings(entry: Entry, lines: Sequence[str], charset: str) -> dict[str, str]:
    """What an entry's `#|` comments quote, by keyword: the originals that it had before a merge."""
    strings: dict[str, str] = {}
    keyword = ""
    for index in entry.comments:
        marker, _, quoted = lines[index].strip().partition("|")
        statement = STATEMENT_LINE.fullmatch(quoted.strip()) if marker == "#" else None
        if statement:
            keyword = statement["keyword"] or keyword
            with suppress(InputError):  # A faulty comment is no reason to refuse the catalogue.
                string = unescape_string(statement["string"], "", index + 1)
                strings[keyword] = strings.get(keyword, "") + string
    return {keyword: decode_escaped_bytes(string, charset) for keyword, string in strings.items()}


def unescape_string(quoted: str, name: str, line: int) -> str:
    """The text between the quotes on a line of a PO file, with its C escapes resolved.

    An unknown escape is refused, and `name` and `line` say where it is.

    A byte above 127 becomes a lone surrogate, which `decode_escaped_bytes` resolves later.
    """

    def character(escape: re.Match[str]) -> str:
        """The character that a matched escape stands for."""
        if not escape["letter"]:
            return escaped_byte(escape)
        if escape["letter"] not in CHARACTER_OF_LETTER:
            raise InputError(
                rf"{name}, line {line:,}: a backslash starts no escape here. Write it as \\."
            )
        return CHARACTER_OF_LETTER[escape["letter"]]

    return ESCAPE.sub(character, quoted)


def escaped_byte(escape: re.Match[str]) -> str:
    """The ASCII character of an octal or hexadecimal escape, or a surrogate for a higher byte."""
    number = int(escape["octal"], 8) if escape["octal"] else int(escape["hex"], 16)
    return bytes([number % 256]).decode("ascii", "surrogateescape")


def decode_escaped_bytes(string: str, charset: str) -> str:
    """Turn the bytes that `unescape_string` left as surrogates into characters of the charset."""

    if not re.search("[\udc80-\udcff]", string):
        return string
    try:  # The string is decoded whole, since in Shift JIS a character may end in an ASCII byte.
        return string.encode(charset, "surrogateescape").decode(charset)
    except (LookupError, ValueError):  # A template names no real charset, or names ASCII.
        return string.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def unescape_high_bytes(line: str, charset: str) -> str:
    r"""A line of a PO file with characters in place of escapes such as `\374`, which are bytes.

    Those would mean something else once the file is UTF-8. Obsolete entries and earlier originals
    are changed too, since gettext may bring them back. Other comments have no escapes.
    """

    def high_byte(escape: re.Match[str]) -> str:
        """The surrogate for an escaped byte above 127, or any other escape as it is."""
        if escape["letter"]:
            return escape[0]
        byte = escaped_byte(escape)
        return escape[0] if byte.isascii() else byte

    if charset.upper() in ("", "UTF-8") or re.match(r"\s*#(?![~|])", line):
        return line
    return decode_escaped_bytes(ESCAPE.sub(high_byte, line), charset)


def statement_lines(keyword: str, text: str) -> list[str]:
    """The lines that write `msgstr "text"`, or the same with another keyword, in a PO file.

    As by gettext, the text is escaped, and is wrapped after each line break and at spaces.
    """
    escaped_lines = [escape_string(line) for line in re.findall(r".*\n|.+", text)]
    on_one_line = f'{keyword} "{"".join(escaped_lines)}"'
    if len(escaped_lines) <= 1 and len(on_one_line) <= LINE_WIDTH:
        return [on_one_line]
    wrapper = textwrap.TextWrapper(
        LINE_WIDTH - len('""'),
        drop_whitespace=False,
        break_long_words=False,
        break_on_hyphens=False,
    )
    parts = [part for line in escaped_lines for part in wrapper.wrap(line)]
    return [f'{keyword} ""', *(f'"{part}"' for part in parts)]


def escape_string(text: str) -> str:
    """The text with C escapes for the quotes, backslashes and control characters in it."""

    def escape(character: re.Match[str]) -> str:
        octal = f"{ord(character[0]):03o}"
        return "\\" + LETTER_OF_CHARACTER.get(character[0], octal)

    return re.sub(r'[\0-\x1f"\\]', escape, text)


def header_field(header: str, name: str) -> str:
    """The value of a field such as `Language` in a PO file's header, or "" if it is not there."""
    line = re.search(rf"(?im)^{name}:(.*)", header)
    return line[1].strip() if line else ""


def plural_function(header: str) -> Callable[[int], int] | None:
    """A function from a number to its plural form, by a PO header. None if it has no valid rule.

    The rule is a C expression, as in `Plural-Forms: nplurals=2; plural=n != 1;`.
    """
    expression = re.search(r"\bplural\s*=([^;]+)", header_field(header, "Plural-Forms"))
    if not expression:
        return None
    try:
        form_of = gettext.c2py(expression[1])
        for number in SAMPLE_NUMBERS:  # A rule that divides by zero fails only when it is used.
            form_of(number)
    except (ValueError, ArithmeticError):  # A template has `plural=EXPRESSION`.
        return None
    return form_of


def language_of_path(path: Path) -> str:
    """The language that a path such as `de.po`, `de/app.po` or `de/LC_MESSAGES/app.po` names."""
    if path.parent.name == "LC_MESSAGES":
        return path.parent.parent.name
    return language_in_name(path.name) or language_in_name(f"{path.parent.name}.po")
