"""The patterns by which spans are found. None of them knows a word of any language."""

from functools import cache
from threading import Lock
from typing import Any

import regex

from annotated_mt.languages import UNSPACED
from annotated_mt.translation.segment import STAND_INS

# A letter, or a letter or digit, of a script that puts spaces between its words.
LETTER = rf"[\p{{L}}\p{{M}}--[{UNSPACED}]]"
ALNUM = rf"[\p{{L}}\p{{M}}\p{{N}}--[{UNSPACED}]]"

# What follows the % in a format of printf: flags, width, precision, size and type.
CONVERSION = r"[-+#0']?(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:hh|ll|[hlLzjt])?[sdiufFeEgGxXocp@r]"
# Placeholders such as %s and {} take their arguments in turn, so they must keep their order.
UNNAMED = regex.compile(rf"%{CONVERSION}|\{{(?:[:!][^{{}}]*)?\}}")
PLACEHOLDERS = [
    r"%%(?![A-Z]{2})",
    r"%[A-Z][A-Z\d_]++(?:%(?![A-Za-z\d]))?|%[a-z]\w++%",  # %PRODUCTNAME and %path%
    rf"%(?:\d+\$|\(\w+\)|<\w+>){CONVERSION}|(?<![\d%])%{CONVERSION}(?![a-z]{{2}})",  # printf
    r"(?<!\d)%(?:L?\d++%?|L?n\b|[a-z]{2,}+\b|[A-Za-z]\b)",  # Qt, Boost and strftime
    r"\{\{[^{}]{0,200}\}\}\}?|\{%.{0,200}?%\}|<%.{0,200}?%>",  # Templates
    r"[%#$]?\{(?:[^{}\s]*+|[\w.]+ ?[,:][^{}]{0,60})\}",  # Python, ICU, Java, .NET, Ruby, shells
    r"\$\([\w .-]{1,40}\)|\$[A-Za-z_]\w*+\$?|#\w+#",
    r"(?<![\w-])[$#]\d(?![.,]?\d|[a-zA-Z]|[-–]\$?\d)",  # $1, but not the prices $1.50 and $1-2
    r"\{\w++(?: \w++){1,3}\}|\[\[\w[\w .-]{0,40}\]\]",  # {user name} and [[user name]]
    r"(?<![^\s(\[\"'“„‘«]):[A-Za-z_]\w++(?!:)",  # :count, of Laravel, Rails and SQL
]
ENTITY = r"&(?:[a-zA-Z]{2,8}|#\d{2,6}|#x\p{AHex}{2,5});"
# Tokenisers in the style of Moses write these for ' " & < > | [ and ].
TOKENISER_ESCAPES = ("&apos;", "&quot;", "&amp;", "&lt;", "&gt;", "&#124;", "&#91;", "&#93;")
ESCAPED_QUOTES = ("&apos;", "&quot;")
# As in "don&apos;t", and in a tokeniser's "don &apos;t".
ESCAPED_APOSTROPHE = regex.compile(
    r"(?<=\p{L})(?:&(?:apos|#39);(?=\p{L})| &apos;(?=\p{Ll}{1,2}(?![\w&])))"
)
# The plainest unnamed placeholders. Inside a tag or a link, any other is likely an escape: %20f
INNER_UNNAMED = regex.compile(r"%[sd](?!\p{AHex})|\{\}")
PATHS = [
    # /usr/bin/env and ../docs
    r"(?<![\w/:<])(?:~|\.\.?)?/[\w.@+-]++(?:/[\w.@+*-]*+)+(?<![.])|(?<![\w/])(?:~|\.\.?)/[\w./-]*[\w/]",
    # C:\Users and \\server\share
    r"(?:\b[A-Za-z]:|\\\\[\w.-]+)\\[\w\\.$~-]*[\w\\]",
    # photos/car.jpg and *.txt
    r"(?<![\w./\\*-])(?:[A-Za-z\d_.-]++[/\\])*+(?:[A-Za-z\d_-]{2,}+|\*)(?:\.[A-Za-z\d_-]+)*?\.[a-z][a-z\d]{1,4}\b(?!\.\w)",
]
ROLE = r"(?<![A-Za-z\d:]):(?:[a-z][a-z\d+.-]{0,30}+:){1,3}"  # As in :func:`open`.
QUOTED_CODE = (
    rf"(?:{ROLE})?(?P<ticks>`++)[^`]{{1,500}}(?P=ticks)(?:__?(?![A-Za-z\d]))?"
    r"|<(?P<name>code|kbd|samp|tt)>.{0,500}?</(?P=name)>"
)
# A link of reStructuredText, whose words are prose: :ref:`the guide <guide>` or `the guide <URL>`_
LABELLED_LINK = regex.compile(
    rf"(?P<opening>{ROLE}`)(?P<words>[^`<>()]{{1,200}}?)(?P<closing> <[^`<>]{{1,300}}>`)"
    r"|(?P<opening>(?<!`)`)(?P<words>[^`<>()]{1,200}?)(?P<closing> <[^`<>]{1,300}>`__?)"
)
MODIFIER_KEY = r"(?i:ctrl|control|strg|alt|shift|cmd|command|option|win|meta|super|fn)"
KEY = r"(?:[A-Za-z\d]++|[^\s\w])"
BARE_CODE = [
    r"(?<![\w-])--[a-z][\w-]*+(?:=\S*\w)?",  # A flag
    # call(), snake_case, CONSTANT_NAME and __special
    r"(?<![\w.])[A-Za-z_][A-Za-z\d_.]*+\(\)|\b(?:[a-z\d]{3,}+(?:_[a-z\d]{2,}+)+|[A-Z\d]++(?:_[A-Z\d]++)+|__\w+)\b",
    r"(?<![\w&])[@#][A-Za-z]\w++",  # A handle or a hashtag
    # A combination of keys: Ctrl+Shift+S, Alt + F4, Cmd-C and ⌘C
    rf"\b(?:{MODIFIER_KEY}(?:\+| \+ ))++{KEY}|\b(?i:ctrl|cmd)-(?:{MODIFIER_KEY}-)*+{KEY}",
    r"[⌘⌥⌃⇧]++\+?[A-Z\d]\b",
]
EMOJI = r"(?:(?=\p{Extended_Pictographic}|\p{Regional_Indicator}|[\d#*]\ufe0f?\u20e3)\X)++"
# No address goes on across the stand-in of a document's inline tag. A typed tag may hold one only
# as the value of an attribute, as <a href="%s"> does.
TAG_EDGE = f"<>{STAND_INS}"
ATTRIBUTES = rf"""(?:[^{TAG_EDGE}"']++|(?<==)[{STAND_INS}]|"[^"<>]*+"|'[^'<>]*+')*+"""
TAG = rf"</?[A-Za-z][\w:.-]*+(?:\s{ATTRIBUTES})?/?>|<!--.{{0,500}}?-->"

# What Markdown puts before the text of a list's item, a heading or a quotation.
MARKDOWN_MARKS = r"\A[ \t]*+(?:(?:[-*+•]|#{1,6}|>+|\[[ xX]\])[ \t]++)++"
# What parts two texts in one line: such marks, a bar between spaces, or a tab.
SEPARATOR = rf"{MARKDOWN_MARKS}|(?<!\S)\|(?!\S)|\t"

# Only letters and ordinary punctuation. Such a text has no spans but terms and unknown words.
PROSE = regex.compile(
    r"(?:[\p{L}\p{M} ,;!?'\"。、，]++|[.:-](?![.\w/\\-])|(?<=\p{L})-(?!\p{Lu}))*+"
)

# In MARKUP and VERBATIM the leftmost match wins, and a group's name is a kind of span.
MARKUP = regex.compile(
    rf"(?P<code>{QUOTED_CODE})|(?P<tag>{TAG})"
    r"|(?P<link_target>\]\([^()\s]*+(?:\([^()\s]*+\))?(?: \"[^\"]*\")?\))"
    # A word with a dot or :// in it, which may hold a link.
    rf"|(?P<address>(?<![^\s<(\[\"'“„])(?=[^\s{TAG_EDGE}]{{0,300}}?(?:\w\.\w|://))[^\s{TAG_EDGE}\"“”]++)"
)
VERBATIM = regex.compile(
    rf"(?P<placeholder>{'|'.join(PLACEHOLDERS)})|(?P<entity>{ENTITY})|(?P<path>{'|'.join(PATHS)})"
    rf"|(?P<code>{'|'.join(BARE_CODE)})|(?P<emoji>{EMOJI})|(?P<escape>(?:\\[nrt])++)"
)
PLACEHOLDER = regex.compile("|".join(PLACEHOLDERS))
EMPHASIS = regex.compile(
    r"(?<![\w*~])(?P<mark>\*\*\*|\*\*|\*|__|_|~~)(?=[^\s*_~])"
    r"(?P<inside>.{1,500}?)(?<=[^\s*_~])(?P=mark)(?![\w*~])"
)
# Digits with the separators of a number, a fraction, a time or a size: 3,300.5, 1/2, 14:45, 4x3
DIGITS = r"(?:\d{1,3}(?:[ \u00a0\u202f]\d{3}(?!\d))++|\d++)(?:[.,:'’/x×\u066b\u066c]\d++)*+"
ANY_DIGIT = regex.compile(r"\d")
OPTIONAL_ENDING = r"(?<=\p{L})\(\p{Ll}{1,3}\)"  # As in "file(s)". It is a part of its word.
# The innermost brackets.
BRACKETS = regex.compile(rf"(?!{OPTIONAL_ENDING})\([^()\[\]]*+\)|\[[^()\[\]]*+\]")
PUNCTUATION = r"\p{Terminal_Punctuation}\p{Quotation_Mark}\p{Pd}（）…¿¡"
# A word, or a sign that is neither punctuation nor a part of a separator: what may be unknown.
WORD_OR_SIGN = regex.compile(
    rf"(?:{SEPARATOR}|{OPTIONAL_ENDING})(*SKIP)(*FAIL)|{LETTER}++"
    rf"|(?![{PUNCTUATION}])[^\s\w{STAND_INS}]\p{{M}}*+|\p{{No}}",
    regex.V1,
)

# The link finder keeps the state of a search in itself, and threads share it.
LINKIFY_LOCK = Lock()


def link_ranges(text: str) -> list[tuple[int, int]]:
    """The start and end of each web or mail address in the text."""
    with LINKIFY_LOCK:
        return [(link.index, link.last_index) for link in link_finder().match(text) or []]


@cache
def link_finder() -> Any:
    """The one `LinkifyIt` object, which finds web and mail addresses in text.

    It is loaded on first use, because that takes a tenth of a second and most text has no links.
    """
    from linkify_it import LinkifyIt

    return LinkifyIt()
