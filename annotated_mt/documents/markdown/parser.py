"""markdown-it, set up for many dialects at once, and made to remember how markup was written."""

from collections.abc import Callable
from functools import partial

from markdown_it import MarkdownIt
from markdown_it.helpers import parseLinkLabel
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from annotated_mt.documents.markdown.block_syntax import (
    directive,
    front_matter,
    marker_lines,
    tag_lines,
)
from annotated_mt.documents.markdown.inline_syntax import (
    AFTER_COMMONMARK,
    BEFORE_COMMONMARK,
    read_dialect,
)

# markdown-it skips all that is nested deeper. A list takes two levels, and its preset allows 20.
MAX_NESTING = 100
# The rules whose tokens would not show how their markup was written.
RECORDED_RULES = ("link", "image", "autolink", "footnote_ref", "math_inline", "backticks", "escape")

# One of markdown-it's parsing functions. It is told whether only to look, and says if it matched.
InlineRule = Callable[[StateInline, bool], bool]


def recording_source(rule: InlineRule) -> InlineRule:
    """Wrap a markdown-it rule, so that it saves what it read in its last token's `meta["source"]`.

    markdown-it forgets how a link or a formula was written, and the translation must keep that.
    For a link or an image, only what follows its text is kept, as in `](/page "Title")`.
    """

    def recording_rule(state: StateInline, only_looking: bool) -> bool:
        """Apply the rule and say whether it matched. If it made a token, save its source there."""
        start = state.pos
        token_count = len(state.tokens)
        if not rule(state, only_looking):
            return False
        if len(state.tokens) > token_count:
            token = state.tokens[-1]
            source = state.src[start : state.pos]
            if source.startswith(("[", "![")) and token.type in ("link_close", "image"):
                source = link_ending(state, state.src.index("[", start))
            token.meta.setdefault("source", source)
        return True

    return recording_rule


def link_ending(state: StateInline, opening_bracket: int) -> str:
    """The source of the link that has just been parsed, from the `]` after its text onwards."""
    closing_bracket = parseLinkLabel(state, opening_bracket, False)
    ending = state.src[closing_bracket : state.pos]
    # In `[text]` and `[text][]`, the text names the link's definition. As the text will be
    # translated, that name must now be spelled out.
    if ending in ("]", "][]"):
        name = state.src[opening_bracket + 1 : closing_bracket]
        return f"][{' '.join(name.split())}]"
    return ending


def make_parser(is_mdx: bool) -> MarkdownIt:
    """A parser of Markdown's dialects, whose tokens keep the source of what is not translated.

    MDX has no indented code and no blocks of HTML: what stands between its tags is Markdown.
    """
    parser = MarkdownIt("gfm-like", {"maxNesting": MAX_NESTING}).use(deflist_plugin)
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    # With these options, the dollars of "$5 or $6" are not taken for the ends of a formula.
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
    parser.disable("text_join")  # It would forget which characters were escaped.
    # By default, a bare address would lose escapes such as `%20`.
    parser.normalizeLinkText = lambda link: link  # type: ignore[method-assign]

    ends_these = ["paragraph", "reference", "blockquote"]
    parser.block.ruler.before("table", "front_matter", front_matter)
    parser.block.ruler.before("fence", "directive", directive, {"alt": ends_these})
    parser.block.ruler.before("reference", "marker_lines", marker_lines, {"alt": ends_these})
    if is_mdx:
        parser.block.ruler.at("html_block", tag_lines, {"alt": ends_these})
        parser.disable("code")
    parser.inline.ruler.before("newline", "early_dialect", partial(read_dialect, BEFORE_COMMONMARK))
    parser.inline.ruler.before("autolink", "late_dialect", partial(read_dialect, AFTER_COMMONMARK))
    for rule in list(parser.inline.ruler.__rules__):
        if rule.name in RECORDED_RULES:
            parser.inline.ruler.at(rule.name, recording_source(rule.fn))
    return parser


MARKDOWN = make_parser(is_mdx=False)
MDX = make_parser(is_mdx=True)
# What a reader that knows no dialect would make of a document.
PLAIN_MARKDOWN = MarkdownIt("gfm-like", {"maxNesting": MAX_NESTING, "linkify": False})
