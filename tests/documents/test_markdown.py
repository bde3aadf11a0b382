"""Translated Markdown, rendered by a parser that has none of our changes."""

import html
import re

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.documents.helpers import (
    assert_same_html,
    nasty,
    prose,
    shout,
    translated,
    trees,
)

MARKDOWN = """---
title: stays
---
## A day ##

> A paragraph that is
> wrapped, with [a link][ref], [short] and <https://example.org/a_b>.

- [ ] One **black** dog
  1. types `ls -l` ![a cat](cat.png "Cat")

| Name | Count |
|------|------:|
| a \\| b | $x$ |

```
code stays
```

<div>Some text</div>

[ref]: /a
[short]: /b
"""


def test_markdown_changes_only_its_words():
    wanted = MARKDOWN.replace("is\n> wrapped", "is wrapped").replace(
        "[short] and", "[SHORT][short] AND"
    )
    for words in (
        "A day",
        "A paragraph that is wrapped, with",
        "a link",
        "One",
        "black",
        "dog",
        "types",
        "a cat",
        "Name",
        "Count",
        "a \\| b",
        "Some text",
    ):
        wanted = wanted.replace(words, words.upper())
    assert translated(MARKDOWN, "markdown", shout) == wanted


MARKS = ["**@**", "_@_", "[@](/a_b)", "@ `c|d`", "~~@~~", "@\\*", "![@](c.png)", "@\nmore"]
BLOCKS = ["@", "# @", "> @", "- @\n- b", "1. @", "|a|b|\n|-|-|\n|@|c|", "@\n==="]


@given(trees(prose.map(html.escape), MARKS), st.sampled_from(BLOCKS), nasty)
@example("the", "@", lambda _: "---")
def test_markdown_keeps_its_structure(inline, block, answer):
    render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    text = block.replace("@", inline) + "\n"
    for each in (str, answer):
        after = re.sub(r"(</?)del>", r"\1s>", render(translated(text, "markdown", each)))
        assert_same_html(render(text), after, same_text=each is str)
