"""Rules for markdown-it that read what dialects of Markdown add within a paragraph.

What holds no prose, such as `{#id}`, `\\(a + b\\)` or `:smile:`, becomes a `copied` token. What
goes around prose, such as `==marked==`, becomes a `span` token with that prose as its children.
Each token's `meta` has the `source` to write, and the `kind` of its code.
"""

import regex
from markdown_it.rules_inline import StateInline

from annotated_mt.documents.codes import Kind
from annotated_mt.documents.html.text import CODE_IN_TEXT
from annotated_mt.documents.markdown.block_syntax import MARKER, TAG_ATTRIBUTES
from annotated_mt.documents.templates import BRACES, TEMPLATE_CODE, template_code

# A line's end, with the marks by which the next line would start a block.
BLOCK_START = rf"""
    \n [ \t]* (?: (?: [-*+>] | \d{{1,2}}[.)] | [a-z][.)] | \#+ ) [ \t]+ | (?:{MARKER}) .* \n? )
"""
# CommonMark sees no Markdown within a block of HTML, but some dialects do. So its marks are copied.
CODE_IN_HTML_BLOCK = regex.compile(
    rf"{CODE_IN_TEXT.pattern}|\n[ \t]*```[^`]*```\n?|(?mx:{BLOCK_START})"
    r"|\n(?<=\n[ \t]*#+ .*\n)"  # The end of a heading.
)
# CommonMark would read these as escapes and line ends, so they are tried before its rules.
BEFORE_COMMONMARK = regex.compile(
    rf"""
      (?P<word> \\\( (?! [\p{{L}}\s,.'’-]{{4,}} \\\) ) (?s:.){{1,1000}}? \\\)  # A formula.
              | \\\[ (?= [^\[\]]* (?: [=^] | \\[a-z] ) ) [^\[\]]+? \\\] )
    | {BLOCK_START}  # If it is indented too far for CommonMark, a dialect may still start a block.
    """,
    regex.VERBOSE | regex.MULTILINE,
)
LINK_TEXT = r"(?:[^\[\]`]|`[^`]*`|\[[^\[\]]*\])++"
# What follows the text of a link whose target only the generator resolves, or of a styled span.
LINK_ENDING = rf"\](?:\[[^\[\]]+\](?![\[(])|\((?:[^()]|\([^()]*\))*+\)|{BRACES})"
MDX_TAG = rf"</?(?:[A-Za-z]\w*(?=[^<>]*\{{)|[A-Z]\w*\.[A-Z]\w*){TAG_ATTRIBUTES}"
# These are tried only where CommonMark finds no link, code or emphasis.
AFTER_COMMONMARK = regex.compile(
    rf"""
      (?P<opening> \{{ (?:ref|doc|term|download|any) \}} ` )  # A reference of MyST, with a title.
          (?P<text> [^`<]*[^`<\s] ) (?P<closing> \s*<[^`<>]+>` )
    | (?P<word>
          (?: \{{ [\w:.+-]+ \}} | (?<!\w) : (?:[\w.+-]+:)+ )  # Any other role.
              (?P<ticks> `++ ) [^`]+ (?P=ticks)
        | \[\[ [^\[\]]+ \]\] | \[ [\^@!] [^\[\]]+ \]  # A wiki's link, a note or a citation.
        | \[ {LINK_TEXT} \]\[\]  # Its text names a target that a plugin knows.
        | (?<![\w:]) : [a-z+-][\w+-]* : (?![\w:])  # An emoji or an icon.
        | (?<![\w+]) \+\+ [\w"'+-]+ \+\+  # Keys.
        | (?<=\w) (?P<script> [~^] ) [\w+-]+ (?P=script)  # A subscript or a superscript.
      )
    | (?<!\w) (?P<opening> !?\[ ) (?P<text> {LINK_TEXT} ) (?P<closing> (?-x:{LINK_ENDING}) )
    | (?<![\w=^]) (?P<opening> == | \^\^ )  # Marked or inserted words.
          (?P<text> [^\s=^] [^=^]*? (?<=\S) ) (?P<closing> (?P=opening) )
    | (?P<template> (?-x:{TEMPLATE_CODE.pattern}|{BRACES}) )
    | (?-x:{MDX_TAG})
    """,
    regex.VERBOSE,
)


def read_dialect(pattern: regex.Pattern[str], state: StateInline, only_looking: bool) -> bool:
    """Read what one of the patterns above matches at the parser's position, if anything."""
    syntax = pattern.match(state.src, state.pos, state.posMax)
    if not syntax or syntax[0].count("`") % 2:  # It would end in the middle of inline code.
        return False
    state.pos = syntax.end()
    if only_looking:
        return True
    parts = syntax.groupdict()
    if parts.get("text"):
        token = state.push("span", "", 0)
        token.markup = syntax["opening"]
        token.meta = {"source": syntax["closing"]}
        token.children = state.md.inline.parse(syntax["text"], state.md, state.env, [])
        return True
    kind = Kind.WORD if parts["word"] else Kind.STOP
    token = state.push("copied", "", 0)
    token.content = syntax[0]  # The part in which there may be prose.
    if parts.get("template"):
        code = template_code(syntax[0])
        kind = code.kind
        token.content = code.unread
    token.meta = {"source": syntax[0], "kind": kind}
    token.tag = {"~": "sub", "^": "sup"}.get(parts.get("script"), "")
    return True
