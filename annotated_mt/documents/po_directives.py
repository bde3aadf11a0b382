"""The format directives of a catalogue's messages. `msgfmt --check-format` demands that a
translation has those of its original, and a program may crash on one that does not."""

from collections.abc import Iterable
from functools import cache

import regex

from annotated_mt.documents.codes import Code, Kind, Piece, with_codes

# Each pattern also matches a lone special character, so that one which the model adds shows.
PRINTF = (
    r"%(?:\([^()]*\)|\d+\$)?[-+ #0'Iq]*[\d*$.]*(?:hh|ll|[hlLjzZt](?=[a-zA-Z]))?(?:<PRI\w+>|[^\n])?"
)
BRACES = r"\{\{|\}\}|\$?\{(?:[^{}]|\{[^{}]*\})*+\}|[{}]"
TILDE = r"~(?:[-+\d,#@:vV]|'.)*(?:/[^/]*/|.)?"
SYNTAX = {
    "python-brace": BRACES,
    "perl-brace": r"\{\w+\}",
    "csharp": BRACES,
    "c++": BRACES,
    "rust": BRACES,
    "java": rf"'[{{}}][^']*'|{BRACES}",
    "sh": r"\$(?:\{[^{}]*\}?|\w+)?",
    "qt": r"%L?\d\d?",
    "qt-plural": r"%L?n",
    "kde": r"%\d+",
    "kde-kuit": r"%\d+",
    "ycp": r"%.?",
    "smalltalk": r"%.?",
    "boost": rf"%\d+%|%\|[^|]*\||{PRINTF}",
    "object-pascal": r"%[-\d*:.]*.?",
    "ruby": rf"%\{{\w+\}}|%<\w+>[-+ #\d.]*[a-zA-Z]|{PRINTF}",
    "lisp": TILDE,
    "scheme": TILDE,
}
CONTROL = r"\x1b\[[\d;]*[a-zA-Z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"  # As in a terminal's colours.
NAMED = regex.compile(r"%[({]|%<\w|%\d+[$%]|%L?\d+\Z|\$|\{\w")
# In a tag or a link, a directive is left to go along with the whole.
WHOLE = r"(?:<[A-Za-z][^<>]*>|://\S+)(*SKIP)(*FAIL)"


class Directives:
    """Those of the languages that an entry's flags name, such as `c-format`."""

    def __init__(self, flags: Iterable[str]) -> None:
        found = (regex.fullmatch(r"(?!no-)(?:possible-)?(.+)-format", flag) for flag in flags)
        languages = tuple(each[1] for each in found if each)
        self.everywhere, self.in_text = patterns(languages)
        self.doubles_apostrophes = "java" in languages

    def pieces(self, text: str) -> list[Piece]:
        pieces = with_codes(text, self.in_text, Kind.WORD)
        for piece in pieces:
            if isinstance(piece, Code):
                piece.ordered = not NAMED.match(piece.data)
        if self.doubles_apostrophes:
            return [each.replace("''", "'") if isinstance(each, str) else each for each in pieces]
        return pieces

    def escaped(self, text: str) -> str:
        return text.replace("'", "''") if self.doubles_apostrophes else text

    def signature(self, text: str) -> tuple[list[str], set[str]]:
        """What a translation must share with its original: the unnamed in order, and the named."""
        found = self.everywhere.findall(text)
        named = set(filter(NAMED.match, found))
        return [each for each in found if each not in named], named


@cache
def patterns(languages: tuple[str, ...]) -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    either = "|".join([*(SYNTAX.get(language, PRINTF) for language in languages), CONTROL])
    return regex.compile(either), regex.compile(f"{WHOLE}|{either}")
