"""Markup that a model has learned from its corpus is best shown to it as it is."""

import regex

from annotated_mt.storage.usage import Usage
from annotated_mt.translation.segment import Span

MARKUP_KINDS = ("placeholder", "code", "link", "path", "tag", "link_target")
OPENING_SIGNS = regex.compile(r"[^\w\s]{0,2}")


def markup_form(span: Span) -> str:
    """The span's kind and the signs that open it, such as "placeholder %" or "tag **".

    It is empty for a span that is no markup, such as a number.
    """
    if span.kind not in MARKUP_KINDS:
        return ""
    return f"{span.kind} {OPENING_SIGNS.match(span.text.lstrip())[0]}".rstrip()


def is_learned_markup(span: Span, usage: Usage) -> bool:
    """Whether training taught the model to copy spans of this form."""
    return markup_form(span) in usage.markup
