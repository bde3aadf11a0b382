"""Where a value starts and ends in a source, and what it is."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import regex

from annotated_mt.languages import UNSPACED
from annotated_mt.storage.usage import Usage
from annotated_mt.translation.protect.patterns import ALNUM, DIGITS, LETTER
from annotated_mt.translation.protect.values import dates, magnitudes, times, units
from annotated_mt.translation.protect.values.separators import Role, read_number
from annotated_mt.translation.protect.values.value import (
    DASH,
    NOT_AFTER_DIGITS,
    NOT_BEFORE_DIGITS,
    RANGE_JOINER,
    Value,
    ValueForm,
    digits_pattern,
)

SEVEN_DIGITS = r"(?=\+?(?:[ ()./-]{0,2}\d){7})"  # No phone number has fewer.
DIGIT_CHAINS = [
    rf"{SEVEN_DIGITS}\+\d++(?:[ .-]?\(\d++\)\d*+|[ ./-]\d++)*+",  # +49 (0)30 1234 5678
    rf"{SEVEN_DIGITS}\(\d{{2,5}}\) ?\d{{3,}}+(?:[ -]\d{{2,}}+)++",  # (030) 1234 5678
    rf"{SEVEN_DIGITS}0\d{{1,4}}(?:[ /-]\d{{2,}}+)++",  # 030 1234 5678
    r"\d{3,4} \d{3,4}(?: \d{4}(?!\d))++",  # 4111 1111 1111 1111
    r"\d++(?:-\d++){2,}+(?:T\d[\d:]*+Z?)?",  # 2026-01-31 and 555-123-4567
    r"\d{3}-\d{3}[1-9]",  # 555-1234, which is no range since it does not end in a round number.
    r"\d\d?(?P<mark>[/.])\d\d?(?P=mark)(?:\d{4}|\d\d)(?![.,/]?\d)",  # 31.01.2026
    r"\d++(?:\.\d++)?[eE][-+]\d++",  # 1e-5
]
# Letters and digits mixed, as in the number of a part: XK0455509912, KL-2290c and v2.1. Each of
# its parts has a digit or is in capitals, so "5-year-old" is no code. Nor is "21st".
CODE_PART = r"(?:[A-Za-z]*+\d[A-Za-z\d]*+|[A-Z]++(?![a-z]))"
CODE = (
    rf"(?=[A-Z./-]*+[A-Za-z]*+\d)(?=[\d./-]*+[A-Za-z])(?!\d++[a-z]++(?![A-Z\d]))"
    rf"(?>{CODE_PART}(?:[-./]{CODE_PART})*+)(?<=[A-Za-z][\d./-]*)(?<=\d[A-Za-z./-]*)"
)
# At the start of a line, ">" is Markdown's mark of a quotation.
COMPARISON = r"(?<![-=<>])(?:[<≤≥≈≠±~]|(?<=\S\s*)>)=?"
CURRENCY_SIGN = r"(?:[A-Z]{1,2}(?=\$))?\p{Sc}"
# No value starts otherwise. To say so first makes the search many times faster.
FIRST_CHARACTER = r"[\d\p{Sc}A-Z(<>≤≥≈≠±~+−-]|[a-z]++[A-Z\d]"
LARGEST_AS_WORD = 12  # A translation may rightly spell out an ordinal up to this: "3rd", "dritte".
UNSPACED_LETTER = regex.compile(f"[{UNSPACED}]")
PLAIN_TIME = regex.compile(r"(?:[01]?\d|2[0-3]):[0-5]\d")
TIME_WITH_DOT = regex.compile(r"(?:1?\d|2[0-4])\.[0-5]\d")
# As in "from 7 to ". A number after a name is no hour: "on June 7 at ".
HOUR_AND_SHORT_WORD = regex.compile(
    r"(?r)(?<!\w|\w \p{Lu}\p{L}+ )(?:1[0-2]|\d)(?::\d\d)? \p{Ll}{1,5} "
)
WORD_BEFORE = regex.compile(r"(?r)(?P<earlier>[\w,] )?(?P<word>[\p{L}§#]++\.?) ?")
WORD_AFTER = regex.compile(r"[\p{Pe}\p{Quotation_Mark}\p{Co}]*+(?:\s*+\Z|\s++(?P<word>\p{L}++))")
LONGEST_FUNCTION_WORD = 3  # Letters, as in "is" and "was". Few nouns of labels are this short.


class ValueMatch(NamedTuple):
    start: int
    end: int
    value: Value | None  # None for a code, which has no meaning that we could keep.


def find_values(text: str, usage: Usage) -> Iterator[ValueMatch]:
    """Yield each value and code of a source, from left to right."""
    for match in value_pattern(usage.src, usage.tgt).finditer(text):
        start, end = match.span()
        if match["code"]:
            yield ValueMatch(start, end, None)
        elif match["month"]:
            yield ValueMatch(start, end, dates.date_value(match, usage.src, usage.tgt))
        elif match["digits"]:
            doubt = dates.date_doubt(match[0], usage.src, usage.tgt)
            yield ValueMatch(start, end, copied_value(match[0])._replace(doubt=doubt))
        elif match["period"]:
            if match[0].endswith(".") and ends_sentence(match, usage.src):
                end -= 1
            yield ValueMatch(start, end, time_value(match, usage))
        elif not may_become_word(match):
            yield ValueMatch(start, end, amount_value(match, usage))


@cache
def value_pattern(src: str, tgt: str) -> regex.Pattern[str]:
    """The regex for the values of a source in `src`. The first of its forms that fits wins."""
    unit = unit_pattern(src)
    must_convert = magnitudes.counts_in_other_steps(src, tgt)
    magnitude = magnitudes.magnitude_pattern(src) if must_convert else "(?!)"  # That never matches.
    currency = rf"(?:{CURRENCY_SIGN}|{units.CURRENCIES.replace(' ', '|')}) ?"

    def amount(end: str) -> str:
        """A regex for a number with its currency or unit, whose groups' names end in `end`."""
        return (
            rf"(?P<currency{end}>{currency})?(?P<number{end}>{DIGITS})"
            rf"(?P<magnitude{end}>{magnitude})?(?P<unit{end}>{unit})?+"
        )

    signs = rf"(?P<comparison>{COMPARISON} ?)?(?P<sign>(?<![^\s(<>=≤≥≈≠±~])[-−+])?"
    second_amount = rf"(?P<dash>{DASH}|~| {DASH} ){amount('2')}"
    word_start = rf"(?<!{ALNUM}(?={ALNUM}))"
    word_end = rf"(?!{ALNUM}|-[A-Z\d]++(?![a-z]))"  # Or else it is the start of a code.
    forms = [
        word_start + times.time_pattern(src),
        word_start + dates.date_pattern(src, tgt),
        rf"{word_start}(?P<digits>{'|'.join(DIGIT_CHAINS)}){word_end}",
        rf"{word_start}{signs}{amount('1')}(?:{second_amount})?{word_end}",
        rf"{word_start}(?P<code>{CODE})",
        rf"(?P<number1>{DIGITS})",  # It has an ending, as "21st" and "1980s" do.
    ]
    return regex.compile(rf"(?={FIRST_CHARACTER})(?:{'|'.join(forms)})", regex.V1)


def unit_pattern(language: str) -> str:
    """A regex for what may follow a number as its unit: " mg", "km/h", " m²", " €" or "+"."""
    longest_first = sorted(units.unit_symbols(language), key=len, reverse=True)
    symbols = [rf"[ -]?(?:{'|'.join(map(regex.escape, longest_first))})"]
    symbols += units.ATTACHED_SYMBOLS.split()
    symbols.append("(?<!0)s")  # That of "the 1980s" is no second.
    compound = rf"(?:{'|'.join(symbols)})[²³]?(?:/\p{{L}}{{1,4}}[²³]?)*+"
    # A letter is no unit if a word goes on after it, as in "3 l'an" and "2 V-shaped".
    goes_on = rf"{ALNUM}|['’]\p{{L}}|(?<= \p{{L}})[-.]\p{{L}}"
    return rf"(?:{compound}| ?\p{{Sc}}(?! ?\d)|\+)(?!{goes_on})"


def may_become_word(match: regex.Match[str]) -> bool:
    """Whether a matched number is so small that a translation may spell it out or drop it.

    "3rd" may become "dritte", and "3月" becomes "March". Japanese also dates by the year of an era,
    which translations leave out.
    """
    if not regex.fullmatch(rf"\d\d?(?:{DASH}\d\d?)?", match[0]):
        return False
    before = match.string[: match.start()][-1:]
    after = match.string[match.end() :][:1]
    if UNSPACED_LETTER.search(before + after):
        return True
    return after.islower() and int(match["number1"]) <= LARGEST_AS_WORD


def ends_sentence(match: regex.Match[str], language: str) -> bool:
    """Whether the dot of a matched "p.m." also ends its sentence: nothing follows, or a word with a
    capital does that is no day, month or time zone."""
    following = WORD_AFTER.match(match.string, match.end())
    if not following or not following["word"]:
        return following is not None
    return following["word"].istitle() and following["word"] not in dates.calendar_words(language)


def copied_value(text: str) -> Value:
    """A value that the translation must have just as it is."""
    return Value("digits", text, text, NOT_AFTER_DIGITS + digits_pattern(text) + NOT_BEFORE_DIGITS)


def time_value(match: regex.Match[str], usage: Usage) -> Value:
    """The value of a matched time with AM or PM.

    In "from 7 to 9 pm" the period also holds for the first hour, but in "gate 7 at 9 pm" it does
    not. Only a copy keeps the meaning of both, so such a time stays on the 12-hour clock.
    """
    if not match["start"] and HOUR_AND_SHORT_WORD.match(match.string, 0, match.start()):
        return copied_value(f"{match['clock']} {match['period'][0].upper()}M")
    return times.time_with_period(match, usage.tgt)


def amount_value(match: regex.Match[str], usage: Usage) -> Value:
    """The value of a matched number or range, with any signs, currencies and units."""
    if PLAIN_TIME.fullmatch(match[0]):
        return times.plain_time(match[0], usage.tgt)
    role = role_of(match, usage.src)
    ends = ["1", "2"] if match["dash"] else ["1"]
    amounts = [one_amount(match, end, role, usage) for end in ends]
    signs = (match["comparison"] or "") + (match["sign"] or "")
    joiner = RANGE_JOINER
    if len(match["number2"] or "") == 1:
        joiner = f"(?:{joiner}|:)"  # It may be a score, which many languages write as 3:1.
    pattern = joiner.join(amount.pattern for amount in amounts)
    if signs:
        pattern = r"\s?".join(map(digits_pattern, signs.split())) + r"\s?" + pattern
    form: ValueForm = "range" if match["dash"] else "number"
    if match["comparison"] or any(amount.form == "quantity" for amount in amounts):
        form = "quantity"
    return Value(
        form,
        written=signs + (match["dash"] or "").join(amount.written for amount in amounts),
        shown=match[0],
        pattern=pattern,
        numbers=tuple(number for amount in amounts for number in amount.numbers),
        doubt=next((amount.doubt for amount in amounts if amount.doubt), ""),
    )


def one_amount(match: regex.Match[str], end: str, role: Role, usage: Usage) -> Value:
    """The value of one end of a matched range, "1" or "2": a number with any currency and unit.

    A translation may spell out a unit. It may also put a currency on the other side of the number,
    with a word between them: "$5 million" becomes "5 Millionen Dollar".
    """
    currency, typed, unit = (match[name + end] or "" for name in ("currency", "number", "unit"))
    magnitude = match["magnitude" + end] or match["magnitude2"]  # As in "5-6 million".
    if magnitude:
        number = magnitudes.read_large_number(typed + magnitude, usage)
    else:
        number = read_number(typed, role, usage)
    pattern = f"(?P<number>{number.pattern})" if number.must_be_rewritten else number.pattern
    pattern = NOT_AFTER_DIGITS + pattern + NOT_BEFORE_DIGITS
    written = currency + number.written + unit
    if symbol := unit.lstrip(" -"):
        names = units.symbol_pattern(symbol, usage.src, usage.tgt)
        pattern = rf"(?:{pattern}[\s-]?{names}(?!{LETTER})|(?<!{LETTER}){names}\s?{pattern})"
        written = written.removesuffix(symbol) + units.written_symbol(symbol, usage.src, usage.tgt)
    if currency:
        names = units.symbol_pattern(currency.strip(), usage.src, usage.tgt)
        words_between = r"(?:\s?[\p{L}.]+){0,2}?[\s-]?"
        pattern = rf"(?:{names}\s?{pattern}|{pattern}{words_between}{names}(?!{LETTER}))"
    numbers = (number.written,) if number.must_be_rewritten else ()
    form: ValueForm = "quantity" if currency or unit else "number"
    return Value(form, written, written, pattern, numbers, number.doubt)


def role_of(match: regex.Match[str], language: str) -> Role:
    """Whether a matched number such as 3.11 is an amount or a label, by what stands around it.

    An amount has a sign or a unit, or follows a short word such as "is". A label follows a name, as
    in "Python 3.11", or starts a heading. After "version" or "costs", the number could be either.
    """
    has_only_digits = regex.fullmatch(rf"(?:{DIGITS}|{DASH}| )+(?<!\A{DASH}.*)", match[0])
    after = match.string[match.end() :]
    if not has_only_digits or match[0].isdecimal() or units.starts_with_measure(after, language):
        return "amount"
    before = WORD_BEFORE.match(match.string, 0, match.start())
    if not before:
        return "label" if after.lstrip()[:1].isupper() else "amount"
    word = before["word"]
    if word[-1] in "§#" or (not word.islower() and (before["earlier"] or not word.istitle())):
        return "label"
    is_function_word = word.isalpha() and len(word) <= LONGEST_FUNCTION_WORD
    if match[0].startswith("0") or (is_function_word and not TIME_WITH_DOT.fullmatch(match[0])):
        return "amount"
    return "unclear"
