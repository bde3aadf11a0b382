"""Languages write one number in different ways: 3,300.5 in English is 3.300,5 in German.

So a number is read by the source's convention, and written by the target's. That must not happen to
a label such as the 3.11 of "Python 3.11", which only looks like a decimal.
"""

from typing import Literal, NamedTuple

import regex

from annotated_mt.storage.usage import Usage, Writing
from annotated_mt.translation.protect.values.value import digits_pattern

# What the words around a number such as 3.11 say that it is.
Role = Literal["amount", "label", "unclear"]

ANY_SEPARATOR = r"[.,'’\s\u066b\u066c]"
TWO_GROUPS_WITH_COMMA = regex.compile(r"\d+,\d+")


class Number(NamedTuple):
    """Digits with their separators, without any sign or unit."""

    written: str  # As the target language writes it.
    pattern: str  # A regex that finds it in a translation.
    must_be_rewritten: bool = False  # The pattern also matches it with the wrong separators.
    doubt: str = ""


def read_number(typed: str, role: Role, usage: Usage) -> Number:
    """How to write a number of the source in the target language, and how to find it there.

    It gets the target's separators if its reading is clear: it follows the source's convention, and
    has groups of thousands or the `role` of an amount. Any other stays as typed, with a doubt if a
    reader of the target language could take it for another number.
    """
    if typed.isdecimal():
        return Number(typed, with_optional_groups(typed, usage.target))
    if not regex.fullmatch(rf"\d+(?:{ANY_SEPARATOR}\d+)+", typed):
        return Number(typed, digits_pattern(typed))  # It is a fraction, a ratio or a size.
    as_typed = Number(typed, with_any_separators(typed), must_be_rewritten=True)
    source, target = usage.source, usage.target
    if not source.decimal or not target.decimal:
        return as_typed
    parts = regex.fullmatch(convention_pattern(source), typed)
    if parts and (role == "amount" or not parts["whole"].isdecimal()):
        groups = regex.findall(r"\d+", parts["whole"])
        if len(groups) > 1 and source.group != target.group:
            groups = thousands("".join(groups))
        fraction = target.decimal + parts["fraction"] if parts["fraction"] else ""
        written = target.group.join(groups) + fraction
        forms = dict.fromkeys(map(with_any_separators, (typed, written)))  # Groups may have moved.
        return as_typed._replace(written=written, pattern=f"(?:{'|'.join(forms)})")
    may_be_decimal = role == "unclear" if parts else TWO_GROUPS_WITH_COMMA.fullmatch(typed)
    if may_be_decimal and source.decimal != target.decimal:
        doubt = f"“{typed}” may or may not be a decimal number, and was left as typed. Check it."
        return as_typed._replace(doubt=doubt)
    return as_typed


def convention_pattern(writing: Writing) -> str:
    """A regex for a number as one language writes it, with the groups "whole" and "fraction".

    A language with a decimal comma may always part thousands with a space. Groups of two digits are
    allowed before the last, as in India's 12,50,000.
    """
    separators = [regex.escape(writing.group)] if writing.group.strip() else []
    if writing.decimal == "," or not separators:
        separators.append(r"\s")
    group = f"(?:{'|'.join(separators)})"
    grouped = rf"(?!0)\d{{1,3}}(?:{group}\d{{2,3}})*{group}\d{{3}}"
    return rf"(?P<whole>{grouped}|\d+)(?:{regex.escape(writing.decimal)}(?P<fraction>\d+))?"


def with_optional_groups(digits: str, writing: Writing) -> str:
    """A regex for a whole number, which a translation may part into thousands in its own way."""
    return rf"[\s{regex.escape(writing.group)}]?".join(map(digits_pattern, thousands(digits)))


def thousands(digits: str) -> list[str]:
    """The digits in groups of three, counted from the right."""
    return regex.findall(r"(?r)\d{1,3}", digits)[::-1]


def with_any_separators(number: str) -> str:
    """A regex for a number with the separators of any language, right or wrong.

    One before three digits may also be missing. Any other must be there, since 11.5 is not 115.
    """
    first_group, *other_groups = regex.findall(r"\d+", number)
    pattern = digits_pattern(first_group)
    for group in other_groups:
        pattern += ANY_SEPARATOR + ("?" if len(group) == 3 else "") + digits_pattern(group)
    return pattern
