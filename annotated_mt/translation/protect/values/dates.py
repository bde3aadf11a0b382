"""Dates. Their parts change places between languages, and a model easily muddles them."""

from datetime import date
from functools import cache

import regex
from babel.dates import format_date, get_date_format

from annotated_mt.languages import locale_of
from annotated_mt.translation.protect.values.value import NOT_AFTER_DIGITS, Value

NUMERIC_DATE = regex.compile(r"(\d\d?)([-/.])(\d\d?)\2(?:\d\d|\d{4})")
MONTHS = range(1, 13)
# What a translation may put between two parts of a date: ". ", "th of ", " de " or "年".
GAP = r"(?:\p{L}{0,2}[\s,./-]{1,3}(?:\p{L}{1,3}\s{0,2})?|\p{L}{1,2})"


def date_pattern(src: str, tgt: str) -> str:
    """A regex for a date with its month's name and its year, such as "March 3, 2027".

    It never matches unless the CLDR has both languages.
    """
    names = [name for name in month_numbers(src) if name.isalpha()]
    if not (names and month_numbers(tgt)):
        names = ["(?!)"]
    month = rf"(?P<month>{'|'.join(sorted(names, key=len, reverse=True))})\.?"
    day = r"(?P<day>\d\d?)(?:\.|\p{Ll}{1,2})?"
    joiner = r" (?:\p{Ll}{2} )?"  # As in "3 de marzo de 2027".
    return rf"(?:{month} {day}|{day}{joiner}{month}),?{joiner}(?P<year>[12]\d{{3}})(?![.,:]?\d)"


def date_value(match: regex.Match[str], src: str, tgt: str) -> Value | None:
    """The value of a match of `date_pattern`, or None if the calendar has no such day."""
    try:
        day = date(int(match["year"]), month_numbers(src)[match["month"]], int(match["day"]))
    except ValueError:
        return None
    written = " ".join(format_date(day, "long", locale_of(tgt)).split())
    written = regex.sub(r" \p{L}\.\Z", "", written)  # Russian ends in a short form of "year".
    names = [name for name, number in month_numbers(tgt).items() if number == day.month]
    name = f"(?i:{'|'.join(map(regex.escape, names))})"
    d, m, y = f"0?{day.day}", f"0?{day.month}", str(day.year)
    in_digits = (d, m, y) if puts_day_first(tgt) else (m, d, y)
    orders = [(d, name, y), (name, d, y), (y, f"(?:{name}|{m})", d), in_digits]
    pattern = "|".join(GAP.join(parts) for parts in orders)
    return Value("date", written, match[0], rf"{NOT_AFTER_DIGITS}(?:{pattern})(?!\d)")


@cache
def month_numbers(language: str) -> dict[str, int]:
    """The language's names of the months, in full and short, each with its number from 1 to 12."""
    locale = locale_of(language)
    if not locale.display_name:  # The CLDR does not have this language.
        return {}
    return {
        name.rstrip("."): number
        for width in ("wide", "abbreviated")
        for number, name in locale.months["format"][width].items()
    }


def date_doubt(typed: str, src: str, tgt: str) -> str:
    """A warning for a date such as 03/04/2026, if its day and month can't be told apart and one
    language usually puts them the other way round. For any other text, it is empty."""
    date = NUMERIC_DATE.fullmatch(typed)
    if not date or puts_day_first(src) == puts_day_first(tgt):
        return ""
    first, second = int(date[1]), int(date[3])
    if first == second or first not in MONTHS or second not in MONTHS:
        return ""
    return f"in “{typed}”, the day may be taken for the month. It was left as typed. Check it."


@cache
def puts_day_first(language: str) -> bool:
    pattern = get_date_format("short", locale_of(language)).pattern
    return pattern.index("d") < pattern.index("M")


@cache
def calendar_words(language: str) -> frozenset[str]:
    """The language's names of months and weekdays, in full and short."""
    locale = locale_of(language)
    return frozenset(
        name
        for names in (locale.months, locale.days)
        for width in ("wide", "abbreviated")
        for name in names["format"][width].values()
    )
