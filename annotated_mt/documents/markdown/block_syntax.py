"""Rules for markdown-it that read the blocks which generators of documentation add to Markdown.

    !!! note "Title"        ```{note}          :::tip Title       {% include "a.md" %}
        Indented prose.     Fenced prose.      Prose.             \\[ x = a + b \\]
                            ```                :::

A line with a marker becomes a `copied` token, and so is neither translated nor joined to its
neighbours. That also holds for a line that only looks like a marker, of a dialect that we don't
know. Titles, and the prose within containers that we know, become ordinary tokens.

Each rule is given the index of a line, and says whether its block starts there. If `only_looking`
is set, markdown-it is asking whether a paragraph ends there, and wants no tokens.
"""

from bisect import bisect_left

import regex
from markdown_it.rules_block import StateBlock

from annotated_mt.documents.templates import BRACES, TEMPLATE_CODE

FRONT_MATTER = regex.compile(
    r"""
      ---[ \t]*\n (?: (?: \#.* )? \n )* [\w"'][^\n:]*:(?:[ \t].*)?\n  # YAML starts with a key,
          (?: .*\n )*? (?:---|\.\.\.) [ \t]* $                        # while a rule need not.
    | \+\+\+[ \t]*\n (?: .*\n )*? \+\+\+ [ \t]* $  # TOML.
    | (?i: title|author|date|template|description|summary ) :[ ].*  # MultiMarkdown has no fences.
          (?: \n (?: [\w-]+: | [ ]{4} ) .* )* (?= \n\n | \n?\Z )
    """,
    regex.VERBOSE | regex.MULTILINE,
)
# The kinds of container whose first line may go on with a title, or with the first words.
TITLED = (
    "abstract|admonition|attention|bug|card|caution|danger|details|dropdown|error|example|failure"
    "|grid-item-card|hint|important|info|margin|note|question|quote|rubric|seealso|sidebar|success"
    "|tab|tab-item|list-table|table|tip|todo|topic|warning"
)
# The directives of MyST whose content is Markdown, and those whose content is known to be code.
PROSE_DIRECTIVE = regex.compile(
    f"{TITLED}|container|deprecated|div|epigraph|figure|grid|grid-item|highlights|only|pull-quote"
    "|tab-set|versionadded|versionchanged|versionremoved"
)
CODE_DIRECTIVE = regex.compile("code|code-block|code-cell|sourcecode|doctest|math|mermaid|python|r")
DIRECTIVE = regex.compile(r"(?P<fence>`{3,}|~{3,}|:{3,}) ?\{(?P<name>[A-Za-z][\w:-]*)\}[^`\n]*")
DIRECTIVE_OPTION = regex.compile(r":[\w-]+:(?:\s|$)")
TITLE = regex.compile(
    rf"""
      (?: !!! | \?\?\?\+? | ===[!+]* ) [\w -]* " (?P<title> .+ ) " \s* $
    | (?: `{{3,}} | ~{{3,}} | :{{3,}} ) [ ]? \{{ (?:{TITLED}) \}} \s+ (?P<title> .*\S )
    | :{{3,}} [ ]? (?:{TITLED}) (?: \[ (?P<title> .+ ) \] | \s+ (?P<title> [^{{]*[^{{\s] ) \s* $ )
    | /{{3,}} [ ]? (?!html) [\w-]+ \s* \| \s* (?P<title> .*\S )
    """,
    regex.VERBOSE,
)
TAG_ATTRIBUTES = rf"""(?:\s(?:{BRACES}|"[^"]*"|'[^']*'|[^<>{{"'])*+)?/?>"""
COMPONENT_TAG = rf"</?[A-Z][\w.]*(?<=[a-z][\w.]*){TAG_ATTRIBUTES}"  # Of MDX, as in `<Tabs>`.
# A tag of HTML whose attributes show that Markdown follows it.
TAG_BEFORE_MARKDOWN = rf"<[a-z]+(?=[^<>]*(?:\smarkdown[\s=>]|\sclassName=)){TAG_ATTRIBUTES}"
CODE_OR_TAG = f"{TEMPLATE_CODE.pattern}|{BRACES}|{COMPONENT_TAG}|{TAG_BEFORE_MARKDOWN}"
# The markers after which indented lines are the container's content, and not a block of code.
ADMONITION = regex.compile(r"""(?:!!!|\?\?\?\+?) ?[\w"]|===[!+]* +\"""")
OPENING_COMPONENT = regex.compile("<[A-Z]")
NO_BLANK_LINE = r"(?:(?!\n\s*\n)(?s:.))"
# The start of a line that is a marker. No prose and no mark of CommonMark starts in these ways.
MARKER = r"""
      (?P<sign> [!?=:;%@^+|/&$<] ) (?P=sign){2} | [!?=:;%@^+|/&]{2,} \s | [%:;^=@] [ \t] | \|
    | \+[-=]{2} | \.\.[ ][\w_\[|] | -+8<-+ | \*\[ [^\]\n]+ \]: | \\[a-z]{2,} (?: \{ | $ )
    | @(?: include | import | tab | \[ ) | \( [^()\s]+ \)= [ \t]* $
    | (?: \[\[ .* \]\] | \[ (?i:toc) \] | \[! (?i:include|code) .* ) [ \t]* $
"""
# What is copied from the start of a line to the end of the same or a later one.
COPIED_LINES = regex.compile(
    "|".join(
        [
            rf"(?:(?>{CODE_OR_TAG})[ \t]*)+$",
            rf"(?>\\\[(?![\p{{L}} ,.]{{4,}}\\\])(?:(?!\\\[){NO_BLANK_LINE})*?\\\])[ \t.,]*$",
            rf"(?>\$\${NO_BLANK_LINE}+?\$\$)[ \t]*$",
            r"\\begin(?P<environment>\{[\w*]+\})(?s:.){0,20000}?\\end(?P=environment).*",
            f"(?x:{MARKER}).*",
        ]
    ),
    regex.MULTILINE,
)
# The JavaScript of MDX, which goes on to the next blank line.
MODULE_CODE = regex.compile(
    r"""(?:import (?:.*\bfrom )?['"]|import .*\{$|export (?:const|let|default|function|\{|\*))"""
    rf"{NO_BLANK_LINE}*",
    regex.MULTILINE,
)
# Lines of MDX that have only tags and comments. Those of `<img>` have an `alt` to translate.
TAG_LINES = regex.compile(
    rf"(?:(?></?(?!img)[a-z][\w-]*{TAG_ATTRIBUTES}|</?>|<!--(?s:.)*?-->|{CODE_OR_TAG})[ \t]*)+$",
    regex.MULTILINE,
)
CONTAINER_INDENT = 4  # The content of an admonition is indented by this many columns.


def front_matter(state: StateBlock, line: int, end: int, only_looking: bool) -> bool:
    """Read the settings at the top of a file."""
    settings = FRONT_MATTER.match(state.src) if line == 0 and state.level == 0 else None
    if settings:
        copy_lines(state, line, line + settings[0].count("\n") + 1)
    return bool(settings)


def directive(state: StateBlock, line: int, end: int, only_looking: bool) -> bool:
    """Read a directive of MyST, which is a fence with a name in braces."""
    opening = DIRECTIVE.fullmatch(line_text(state, line))
    if not opening or state.is_code_block(line):
        return False
    if only_looking:
        return True
    last = line + 1  # This becomes the line of the closing fence, or the first after the container.
    is_closed = False
    while last < end and (state.isEmpty(last) or state.sCount[last] >= state.blkIndent):
        text = line_text(state, last).rstrip()
        is_fence = text.startswith(opening["fence"]) and len(set(text)) == 1
        if is_closed := is_fence and not state.is_code_block(last):
            break
        last += 1
    after = last + 1 if is_closed else last
    if not PROSE_DIRECTIVE.fullmatch(opening["name"]):
        copy_lines(state, line, after, is_code=bool(CODE_DIRECTIVE.fullmatch(opening["name"])))
        return True
    first = end_of_options(state, line + 1, last)
    copy_lines(state, line, first)
    read_content(state, first, last, state.blkIndent)
    copy_lines(state, last, after)
    return True


def end_of_options(state: StateBlock, first: int, end: int) -> int:
    """The first line after a directive's options, which are `:name: value` lines or else YAML."""
    if first < end and line_text(state, first) == "---":
        rules = (line for line in range(first + 1, end) if line_text(state, line) == "---")
        return next(rules, first) + 1
    line = first
    while line < end and DIRECTIVE_OPTION.match(line_text(state, line)):
        line += 1
        while line < end and state.sCount[line] > state.sCount[first] and not state.isEmpty(line):
            line += 1  # The value goes on in this line.
    return line


def marker_lines(state: StateBlock, line: int, end: int, only_looking: bool) -> bool:
    """Read a marker, template code or a formula, and any content that is indented below it."""
    start = state.bMarks[line] + state.tShift[line]
    marker = COPIED_LINES.match(state.src, start)
    if not marker and not only_looking:  # Within a paragraph, "import" is more likely a word.
        marker = MODULE_CODE.match(state.src, start)
    if not marker or state.is_code_block(line):
        return False
    if state.parentType == "table" and marker[0].startswith("|"):  # It is the table's next row.
        return False
    if only_looking:
        return True
    after = line_after(state, marker, end)
    copy_lines(state, line, after)
    if ADMONITION.match(marker[0]):  # Content that is indented further is a block of code.
        read_indented(state, line, end, max_indent=state.sCount[line] + CONTAINER_INDENT)
    elif OPENING_COMPONENT.match(marker[0]):
        read_indented(state, line, end)
    elif marker[0].startswith((":::", "///")):  # Indented lines right below it are its options.
        last = after
        while last < end and state.sCount[last] >= state.sCount[line] + CONTAINER_INDENT:
            last += 1
        copy_lines(state, after, last)
    return True


def tag_lines(state: StateBlock, line: int, end: int, only_looking: bool) -> bool:
    """Read lines of MDX that have only tags, and any content that is indented below them."""
    tags = TAG_LINES.match(state.src, state.bMarks[line] + state.tShift[line])
    if tags and not only_looking:
        copy_lines(state, line, line_after(state, tags, end))
        read_indented(state, line, end)
    return bool(tags)


def line_after(state: StateBlock, match: regex.Match[str], end: int) -> int:
    """The line after the one in which a match ends, or the container's `end` if that is earlier."""
    return min(bisect_left(state.eMarks, match.end()) + 1, end)


def line_text(state: StateBlock, line: int) -> str:
    """A line without its indentation and the marks of the lists and quotations around it."""
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def copy_lines(state: StateBlock, first: int, end: int, is_code: bool = False) -> None:
    """Add a token for lines that are copied, and tokens for the title if the first line has one."""
    state.line = end
    if first == end:
        return
    lines = [line_text(state, line) for line in range(first, end)]
    title = TITLE.match(lines[0])
    if title:
        lines[0] = lines[0][: title.start("title")] + lines[0][title.end("title") :]
    token = state.push("fence" if is_code else "copied", "", 0)
    token.map = [first, end]
    token.content = "\n".join(lines)
    if title:
        inline = state.push("inline", "", 0)
        inline.map = [first, first + 1]
        inline.content = title["title"].strip()
        inline.children = []


def read_indented(state: StateBlock, marker: int, end: int, max_indent: int | None = None) -> None:
    """Parse the next lines as a container's content, if they are indented below its `marker`."""
    first = state.skipEmptyLines(state.line)
    if first >= end or state.sCount[first] <= state.sCount[marker]:
        return
    indent = min(state.sCount[first], max_indent or state.sCount[first])
    last = first
    while last < end and (state.isEmpty(last) or state.sCount[last] >= indent):
        last += 1
    read_content(state, first, last, indent)


def read_content(state: StateBlock, first: int, end: int, indent: int) -> None:
    """Parse the lines within a container as Markdown that is indented by so many columns."""
    outer_indent = state.blkIndent
    outer_end = state.lineMax
    state.blkIndent = indent
    state.lineMax = end  # A paragraph would otherwise go on past the container's end.
    state.push("container_open", "div", 1)
    state.md.block.tokenize(state, first, end)
    state.push("container_close", "div", -1)
    state.blkIndent = outer_indent
    state.lineMax = outer_end
    state.line = end
