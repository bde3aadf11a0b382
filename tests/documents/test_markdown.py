"""Translated Markdown, rendered by a parser that has none of our changes."""

import html
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from annotated_mt.documents.site import site_of
from tests.documents.helpers import (
    assert_same_html,
    assert_shouts,
    nasty,
    prose,
    shout,
    translated,
    trees,
    warned,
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
    for each in (str.swapcase, answer):
        after = re.sub(r"(</?)del>", r"\1s>", render(translated(text, "markdown", each)))
        assert_same_html(render(text), after, same_text=each is not answer)


@pytest.mark.parametrize(
    "marked",
    [
        '!!! warning "«Hot»"\n    «Take care.»\n\n        code = 1\n«Outside.»\n',
        '- «Item»\n\n    ??? note\n\n        === "«Tab»"\n            - «Inside»\n',
        "::::tip «A title»\n«One»\n:::note[«Mind»]\n- «Two»\n:::\n::::\n",
        "/// details | «More»\n    type: note\n\n«Body»\n///\n",
        "::: pkg.module\n    options:\n      members: all\n",
        "````{note}\n:class: wide\n«One»\n```{tip} «Two»\n```\n```{code} c\nint a\n```\n````\n",
        "(label)=\n## «Title» {#id .wide}\n\n«See» {ref}`«the text» <label>` «and» {func}`go`.\n",
        "+++\ndraft = true\n+++\n«Text»\n\n+++\n",
        "---\n\n«A rule came first.»\n\n---\n",
        "«The sum» \\(a + b\\) «is»\n\\[\nx = a\n\\]\n«and»\n$$\ny\n$$\n«no more»\n",
        "«A»\n\\begin{align}\na &= b\n\nc\n\\end{align}\n",
        '{% if a > 1 %}\n«Hello» {{ user.name }}\n{% endif %}\n{{< figure src="a.png" >}}\n',
        "{% highlight c %}\nint a;\n\nint b;\n{% endhighlight %}\n",
        "[«Home»]({{ site.url }}/a), [«it»][pkg.name], [pkg.name][], [«go»](a){ .button }\n",
        "==«New»== :smile: ++ctrl+c++ [[Page]] H~2~O «text»\n",
        "«Term»\n:   «Meaning»\n\n    «More»\n",
        "«One»  \n«two»\\\n«three» \\{ &lt; &copy;\n",
        "> [!TIP] «Title»\n> «Body»\n",
        "- «One»\n        - «Too deep»\n",
        "".join(f"{'  ' * depth}- «Level»\n" for depth in range(14)) + "\n«End»\n",
        '<div class="grid" markdown>\n- «One» `code`\n- «Two»\n</div>\n',
        "[![«Moon»](m.jpg)][ref] «and un*fair*»\n\n[ref]: /a\n",
        "<details>\n# «Title»\n«Text»\n- «One»\n```\ncode\n```\n«Two»\n:::\n«End»\n</details>\n",
        # These dialects do not exist.
        "«Before»\n%%% spoiler now\n«Inside»\n%%%\n;; remark\n«After»\n",
    ],
)
def test_only_the_prose_of_a_dialect_changes(marked):
    assert_shouts(marked, "markdown")


def test_mdx_has_markdown_between_its_tags():
    assert_shouts(
        'import Tabs from "tabs";\n\n<Tabs items={["a", "b"]}>\n  <div>\n      - «One» `code`\n'
        "      - «See» <Link to={url}>«this»</Link> {value}\n  </div>\n</Tabs>\n",
        "markdown",
        name="page.mdx",
    )


def test_prose_that_is_copied_gets_a_warning_but_code_gets_none():
    text = (
        "---\nlayout: page\ntitle: Dogs\n---\n%%% spoiler\n    The butler did it.\n\nText\n\n"
        '    print("Hello world")\n\n```{unknown}\nThe dog is here.\n```\n\n```\nThe code.\n```\n'
    )
    assert warned(text, "markdown", str.upper) == [
        (f"line {line}", "untranslated") for line in (3, 6, 13)
    ]


def test_a_translation_that_is_fine_alone_but_changes_its_neighbours_is_rejected():
    # At the top of a file, such a line would be front matter.
    text = "One\n\nTwo\n\nThree\n"
    answer = {"One": "Title: Eins", "Two": "Zwei", "Three": "Drei"}.get
    assert translated(text, "markdown", answer) == "One\n\nZwei\n\nDrei\n"
    assert warned(text, "markdown", answer) == [("line 1", "untranslated")]


def test_a_link_still_leads_to_its_translated_heading():
    text = (
        "[a](#café-2-go) [b](#usage_1) [c](#own)\n# Café 2 `go`\n# Usage\n# Usage\n# Own {#own}\n"
    )
    headings = translated(text, "markdown", str.upper).splitlines()[1:]
    assert headings == [
        '# CAFÉ 2 `go`<a id="café-2-go"></a>',
        "# USAGE",
        '# USAGE<a id="usage_1"></a>',
        "# OWN {#own}",
    ]


@pytest.mark.parametrize(
    ("other_page", "expected"),
    [
        ("[a](../guide/#set-up)", '## SET UP<a id="set-up"></a>\n'),
        ("[a](https://example.org/#set-up)", "## SET UP\n"),
        ("[a](guide.md#set-up)\n```{toctree}\n```", "(set-up)=\n## SET UP\n"),
        ("[a](other.md#set-up)\n```{toctree}\n```", "## SET UP\n"),
    ],
)
def test_so_does_a_link_from_another_page(other_page, expected):
    site = site_of([other_page])
    assert translated("## Set up\n", "markdown", str.upper, name="guide.md", site=site) == expected
