"""What must survive translation, by its form. No pattern knows a word of any language."""

from functools import cache
from threading import Lock
from typing import Any

import regex

from annotated_mt.languages import UNSPACED

SEARCHING = Lock()
LETTER = rf"[\p{{L}}\p{{M}}--[{UNSPACED}]]"
ALNUM = rf"[\p{{L}}\p{{M}}\p{{N}}--[{UNSPACED}]]"
CONVERSION = r"[-+#0']?(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:hh|ll|[hlLzjt])?[sdiufFeEgGxXocp@r]"
# These take their arguments in turn, so they must keep their order.
UNNAMED = regex.compile(rf"%{CONVERSION}|\{{(?:[:!][^{{}}]*)?\}}")
PLACEHOLDERS = [
    r"%%(?![A-Z]{2})",
    r"%[A-Z][A-Z\d_]++(?:%(?![A-Za-z\d]))?|%[a-z]\w++%",  # %PRODUCTNAME and %path%
    rf"%(?:\d+\$|\(\w+\)|<\w+>){CONVERSION}|(?<![\d%])%{CONVERSION}(?![a-z]{{2}})",  # printf
    r"(?<!\d)%(?:L?\d++%?|L?n\b|[a-z]{2,}+\b|[A-Za-z]\b)",  # Qt, Boost and strftime
    r"\{\{[^{}]{0,200}\}\}\}?|\{%.{0,200}?%\}|<%.{0,200}?%>",  # Templates
    r"[%#$]?\{(?:[^{}\s]*+|[\w.]+ ?[,:][^{}]{0,60})\}",  # Python, ICU, Java, .NET, Ruby, shells
    r"\$\([\w .-]{1,40}\)|\$[A-Za-z_]\w*+\$?|(?<!\w)[$#]\d(?![.,]?\d|[a-z])|#\w+#",
    r"&(?:[a-zA-Z]{2,8}|#\d{2,6}|#x\p{AHex}{2,5});",  # Entities
]
PATHS = [
    r"(?<![\w/:<])(?:~|\.\.?)?/[\w.@+-]++(?:/[\w.@+*-]*+)+(?<![.])|(?<![\w/])(?:~|\.\.?)/[\w./-]*[\w/]",
    r"(?:\b[A-Za-z]:|\\\\[\w.-]+)\\[\w\\.$~-]*[\w\\]",
    r"(?<![\w./\\*-])(?:[A-Za-z\d_.-]++[/\\])*+(?:[A-Za-z\d_-]{2,}+|\*)(?:\.[A-Za-z\d_-]+)*?\.[a-z][a-z\d]{1,4}\b(?!\.\w)",
]
CODE = [
    r"(?P<ticks>`++)[^`]{1,500}(?P=ticks)|<(?P<name>code|kbd|samp|tt)>.{0,500}?</(?P=name)>",
    r"(?<![\w-])--[a-z][\w-]*+(?:=\S*\w)?",  # A flag
    r"(?<![\w.])[A-Za-z_][A-Za-z\d_.]*+\(\)|\b(?:[a-z\d]{3,}+(?:_[a-z\d]{2,}+)+|[A-Z\d]++(?:_[A-Z\d]++)+|__\w+)\b",
    r"(?<![\w&])[@#][A-Za-z]\w++",  # A handle or a hashtag
]
EMOJI = r"(?:(?=\p{Extended_Pictographic}|\p{Regional_Indicator}|[\d#*]\ufe0f?\u20e3)\X)++"
TAG = r"""</?[A-Za-z][\w:.-]*+(?:\s(?:[^<>"']++|"[^"<>]*+"|'[^'<>]*+')*+)?/?>|<!--.{0,500}?-->"""

MARKS = r"\A[ \t]*+(?:(?:[-*+•]|#{1,6}|>+|\[[ xX]\])[ \t]++)++"  # Markdown's, before a line's text.
WALL = rf"{MARKS}|(?<!\S)\|(?!\S)|\t"

# The first pass, in which the leftmost match wins. Each group is a kind of span.
MARKUP = regex.compile(
    rf"(?P<code>{CODE[0]})|(?P<tag>{TAG})"
    r"|(?P<target>\]\([^()\s]*+(?:\([^()\s]*+\))?(?: \"[^\"]*\")?\))"
    r"|(?P<address>(?<![^\s<(\[\"'“„])(?=[^\s<>]{0,300}?(?:\w\.\w|://))[^\s<>\"“”]++)"
)
VERBATIM = regex.compile(
    rf"(?P<placeholder>{'|'.join(PLACEHOLDERS)})|(?P<path>{'|'.join(PATHS)})"
    rf"|(?P<code>{'|'.join(CODE[1:])})|(?P<emoji>{EMOJI})|(?P<escape>(?:\\[nrt])++)"
)
PLACEHOLDER = regex.compile("|".join(PLACEHOLDERS))
EMPHASIS = regex.compile(
    r"(?<![\w*~])(\*\*\*|\*\*|\*|__|_|~~)(?=[^\s*_~])(.{1,500}?)(?<=[^\s*_~])\1(?![\w*~])"
)
DIGITS = r"\d++(?:[.,:'’/\u066b\u066c]\d++|[ \u00a0\u202f]\d{3}(?!\d))*+"
NUMERIC = regex.compile(
    rf"(?P<code>(?<!{ALNUM})(?=\d*+[A-Za-z]++-?\d|\d{{3,}}+[A-Z]{{2}})(?![a-z]+-|[A-Z][a-z]+-)[A-Za-z\d]++(?:[-.][A-Z\d]++(?![a-z]))*+)"
    # "1st" and "3月" are rightly written out.
    rf"|(?<!\d)\d\d?(?=[a-z{UNSPACED}])(*SKIP)(*FAIL)|(?<=[{UNSPACED}])\d\d?(?![\d.,])(*SKIP)(*FAIL)"
    rf"|(?P<number>(?:(?<![^\s(])[-−+])?\p{{Sc}}?{DIGITS}%?)",
    regex.V1,
)


def links(text: str) -> list[tuple[int, int]]:
    with SEARCHING:  # It keeps the state of a search in itself.
        return [(link.index, link.last_index) for link in linkify().match(text) or []]


@cache
def linkify() -> Any:
    """It takes a tenth of a second to load, and most text needs none of it."""
    from linkify_it import LinkifyIt

    return LinkifyIt()
