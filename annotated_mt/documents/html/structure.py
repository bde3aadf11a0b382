"""What translated HTML must share with its source."""

from collections import Counter
from collections.abc import Iterable

from annotated_mt.documents.codes import Code
from annotated_mt.documents.html.attributes import StartTag
from annotated_mt.documents.html.names import is_inline
from annotated_mt.documents.html.text import text_chunks
from annotated_mt.documents.html.tokens import HtmlToken, html_tokens
from annotated_mt.documents.passage import Job
from annotated_mt.documents.templates import TEMPLATE_CODE
from annotated_mt.errors import InputError

ADDED_ATTRIBUTES = {"lang", "dir", "value"}  # A translation may need these where its source didn't.


def same_structure(source: str, output: str, job: Job) -> bool:
    """Whether two pages have the same blocks, each with the same tags and template code."""
    try:
        return outline(html_tokens(source, job)) == outline(html_tokens(output, job))
    except InputError:
        return False


def outline(tokens: Iterable[HtmlToken]) -> list[Counter[str]]:
    """Count the markup from each block's tag to the next, where a translation may move it."""
    blocks = [Counter[str]()]
    for token in tokens:
        if token.name and not is_inline(token.name):
            blocks.append(Counter())
        blocks[-1].update(markup_of(token))
    return blocks


def markup_of(token: HtmlToken) -> list[str]:
    """What a translation must keep of a token: a tag with its attributes' names, and any code."""
    if token.kind == "text":
        return [chunk.data for chunk in text_chunks(token.source) if isinstance(chunk, Code)]
    if token.kind != "start":
        return [f"{token.kind} {token.name}"]
    names = sorted(StartTag(token).attributes.keys() - ADDED_ATTRIBUTES)
    tag = " ".join(["start", token.name, *names])
    if token.name == "option":  # Its new value repeats the code in its text.
        return [tag]
    return [tag, *(code[0] for code in TEMPLATE_CODE.finditer(token.source))]
