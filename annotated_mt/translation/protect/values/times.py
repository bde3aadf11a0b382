"""Times of day. "7:30 PM" must stay in the evening, on whichever clock it is written."""

from datetime import time
from functools import cache

import regex
from babel.dates import format_time, get_period_names, get_time_format

from annotated_mt.languages import locale_of
from annotated_mt.translation.protect.values.value import (
    DASH,
    NOT_AFTER_DIGITS,
    NOT_BEFORE_DIGITS,
    RANGE_JOINER,
    Value,
    digits_pattern,
)


@cache
def has_12_hour_clock(language: str) -> bool:
    return "h" in regex.sub("'.*?'", "", get_time_format("short", locale_of(language)).pattern)


def time_pattern(language: str) -> str:
    """A regex for a time with AM or PM in a source, or for a range that ends in one.

    Where the 24-hour clock is usual, a plain "am" is a word, as in German's "um 7 am Montag".
    """
    clock = r"(?:1[0-2]|0?\d)(?:[:.][0-5]\d){0,2}"
    plain_am = "" if has_12_hour_clock(language) else r"(?!am\b)"
    period = rf"{plain_am}(?:[AaPp]\. ?[Mm]\b\.?|[AaPp][Mm]\b)"
    start = rf"(?P<start>{clock})(?: ?(?P<start_period>{period}))? ?[-–—] ?"
    return rf"(?:{start})?(?P<clock>{clock}) ?(?P<period>{period})"


def time_with_period(match: regex.Match[str], tgt: str) -> Value:
    """The value of a match of `time_pattern`, on the clock that the language `tgt` uses.

    The start of "7-9 pm" is in the evening too, and that of "11-1 pm" is not.
    """
    end = read_time(match["clock"], match["period"])
    times = [end]
    if match["start"]:
        start = read_time(match["start"], match["start_period"] or match["period"])
        if not match["start_period"] and start > end:
            start = start.replace(hour=(start.hour + 12) % 24)
        times = [start, end]
    written = "-".join(write_time(each, tgt) for each in times)
    pattern = RANGE_JOINER.join(clock_pattern(each, tgt) for each in times)
    return Value("time", written, match[0] if has_12_hour_clock(tgt) else written, pattern)


def read_time(clock: str, period: str) -> time:
    """The time of day for a reading of the 12-hour clock, such as "7:30", and its AM or PM."""
    hour, minute, second = (*map(int, regex.findall(r"\d+", clock)), 0, 0)[:3]
    return time(hour % 12 + (12 if period[0] in "Pp" else 0), minute, second)


def write_time(time_of_day: time, language: str) -> str:
    """A time as the language writes it: "19:30" in German, and "7:30 PM" in English."""
    if not has_12_hour_clock(language):
        return format_time(time_of_day, "H:mm:ss" if time_of_day.second else "H:mm", locale="en")
    length = "medium" if time_of_day.second else "short"
    return " ".join(format_time(time_of_day, length, locale=locale_of(language)).split())


def plain_time(typed: str, tgt: str) -> Value:
    """The value of a time with no AM or PM, such as "14:45".

    It may be a score or a verse too, so a translation that writes "14.45" gets the colon back.
    """
    hour, minute = map(int, typed.split(":"))
    forms = [digits_pattern(typed), rf"(?P<number>0?{hour}\.{minute:02})"]
    forms.append(hours_and_minutes(hour, minute))
    if hour > 12:
        forms.append(clock_pattern(time(hour, minute), tgt))
    pattern = rf"{NOT_AFTER_DIGITS}(?:{'|'.join(forms)})(?![.,:]?\d)"
    return Value("time", typed, typed, pattern, numbers=(typed,))


def clock_pattern(time_of_day: time, language: str) -> str:
    """A regex for a time in a translation into this language, which leaves no doubt of its period.

    That is so on the 24-hour clock. Where the 12-hour one is usual, a morning needs its AM.
    """
    hour, minute, second = time_of_day.hour, time_of_day.minute, time_of_day.second
    on_24_hour_clock = hours_and_minutes(hour, minute, second)
    if not has_12_hour_clock(language):
        return on_24_hour_clock
    key = "pm" if hour >= 12 else "am"
    name = get_period_names("abbreviated", "format", locale_of(language)).get(key, key)
    period = rf"(?i:{key[0]}\.?\s?m\b|{regex.escape(name)})"
    clock = hours_and_minutes(hour % 12 or 12, minute, second)
    forms = [rf"{clock}\s?{period}", rf"{period}\s?{clock}"]
    if hour > 12:
        forms.append(on_24_hour_clock)
    return f"(?:{'|'.join(forms)})"


def hours_and_minutes(hour: int, minute: int, second: int = 0) -> str:
    """A regex for "19:30", "19.30", "19 h 30" and "19点30".

    A full hour needs no minutes if a word such as "Uhr" follows it, or the other end of a range.
    """
    rest = rf"(?:[:.]|\s?\p{{L}}{{1,3}}\s?){minute:02}"
    if second:
        rest += rf"[:.]{second:02}"
    elif not minute:
        rest = rf"(?:{rest}|(?=\s?(?:\p{{L}}|{DASH})))"
    return rf"{NOT_AFTER_DIGITS}(?<!\d:)0?{hour}{rest}{NOT_BEFORE_DIGITS}"
