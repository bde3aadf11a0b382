"""Format directives: the placeholders in a catalogue's messages, such as `%s` or `{name}`.

`msgfmt --check-format` demands that a translation has the directives of its original, and a
program may crash on one that does not. An entry's flags, such as `c-format`, name their syntax.
"""

from collections.abc import Iterable
from functools import cache
from itertools import count
from typing import NamedTuple

import regex

from annotated_mt.documents.codes import Chunk, Code, Kind, with_codes

# These three patterns also match a lone special character, such as the % of "50%". So if the model
# adds one, the directives of the translation differ from the original's, and it is not used.
PRINTF = (
    r"%(?:\([^()]*\)|\d+\$)?[-+ #0'Iq]*[\d*$.]*(?:hh|ll|[hlLjzZt](?=[a-zA-Z]))?(?:<PRI\w+>|[^\n])?"
)
BRACES = r"\{\{|\}\}|\$?\{(?:[^{}]|\{[^{}]*\})*+\}|[{}]"
TILDE = r"~(?:[-+\d,#@:vV]|'.)*(?:/[^/]*/|.)?"
# The directives of each language that gettext knows. One that is missing here uses printf's.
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
# A terminal's colour codes and other control characters are kept in the way that directives are.
CONTROL = r"\x1b\[[\d;]*[a-zA-Z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
# The start of a directive that picks its argument by name or number, and so may move.
NAMED = regex.compile(r"%[({]|%<\w|%\d+[$%]|%L?\d+\Z|\$|\{\w")
# The name or number of the argument that such a directive picks.
ARGUMENT_NAME = regex.compile(r"\w+")
TAKES_NO_ARGUMENT = regex.compile(rf"%%|%m|~[%~&]|\{{\{{|\}}\}}|'.*|{CONTROL}")
# The letters of printf that take the same kind of value as another letter.
SAME_KIND_OF_VALUE = str.maketrans("ioxXeEFgG", "duuufffff")
# Makes a search skip tags and links. The translator copies those whole, with any directive inside.
SKIP_TAGS_AND_LINKS = r"(?:<[A-Za-z][^<>]*>|://\S+)(*SKIP)(*FAIL)"


class DirectiveSignature(NamedTuple):
    """What a translation must share with its original."""

    unnamed: list[str]  # Such as `%s`. They take the arguments in turn, so their order matters.
    named: set[str]  # Such as `%(count)d` and `{0}`.


class Directives:
    """The directives of the programming languages that an entry's flags name."""

    def __init__(self, flags: Iterable[str]) -> None:
        """Choose the syntax of placeholders by a PO entry's flags, such as `c-format`."""
        matches = (regex.fullmatch(r"(?!no-)(?:possible-)?(.+)-format", flag) for flag in flags)
        languages = tuple(match[1] for match in matches if match)
        self.anywhere, self.outside_tags = directive_patterns(languages)
        # In Java's MessageFormat, an apostrophe starts a quotation unless it is doubled.
        self.doubles_apostrophes = "java" in languages

    def chunks(self, text: str) -> list[Chunk]:
        """Split a message into strings and a code for each placeholder, which protects it.

        Placeholders without a name, such as `%s`, are marked as having to keep their order.
        """
        chunks = with_codes(text, self.outside_tags, Kind.WORD)
        for chunk in chunks:
            if isinstance(chunk, Code):
                chunk.ordered = not NAMED.match(chunk.data)
        if self.doubles_apostrophes:
            return [
                chunk.replace("''", "'") if isinstance(chunk, str) else chunk for chunk in chunks
            ]
        return chunks

    def escaped(self, text: str) -> str:
        """Translated text as a format string must spell it. Only Java's differs: `'` is doubled."""
        return text.replace("'", "''") if self.doubles_apostrophes else text

    def signature(self, text: str) -> DirectiveSignature:
        """The placeholders of a message, in a form that is equal for it and any safe translation.

        Unnamed ones, such as `%s`, are listed in order, and named ones are a set.
        """
        directives = self.anywhere.findall(text)
        return DirectiveSignature(
            unnamed=[directive for directive in directives if not NAMED.match(directive)],
            named={directive for directive in directives if NAMED.match(directive)},
        )

    def arguments(self, text: str) -> set[tuple[str, str]]:
        """The values that a message takes: each one's name or number, and printf's letter for it.

        This is looser than `signature`, as a person may turn `%s %d` into `%2$d %1$s`.
        """
        numbers = count(1)
        arguments = set()
        for directive in self.anywhere.findall(text):
            if TAKES_NO_ARGUMENT.fullmatch(directive):
                continue
            name = ARGUMENT_NAME.search(directive) if NAMED.match(directive) else None
            letter = directive[-1] if directive[0] == "%" and directive[-1].isalpha() else ""
            key = name[0] if name else str(next(numbers))
            arguments.add((key, letter.translate(SAME_KIND_OF_VALUE)))
        return arguments


@cache
def directive_patterns(languages: tuple[str, ...]) -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    """Two regexes for the placeholders, such as `%s`, of these programming languages.

    The first finds them anywhere, and the second skips those inside tags and links.
    """
    directive = "|".join([*(SYNTAX.get(language, PRINTF) for language in languages), CONTROL])
    return regex.compile(directive), regex.compile(f"{SKIP_TAGS_AND_LINKS}|{directive}")
