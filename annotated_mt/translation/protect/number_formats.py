"""Languages write one number in different ways: 3,300.5 in English is 3.300,5 in German."""

import regex
from babel import Locale, UnknownLocaleError
from babel.numbers import get_decimal_symbol, get_group_symbol

from annotated_mt.languages import language_code
from annotated_mt.translation.segment import STAND_IN, Spans

# These keep a pattern from matching a part of a longer number.
NOT_AFTER_DIGITS = r"(?<!\d[.,]?)"
NOT_BEFORE_DIGITS = r"(?![.,]?\d)"


def any_format_of(number: str) -> str:
    """A regex that finds this number in a translation, with the separators of any language.

    A separator of thousands may come or go. Any other must stay, since 11.5 is not 115. The
    pattern never matches NUL, with which `locate_spans` blanks out what it has found.
    """
    first_group, *other_groups = regex.findall(r"\d+", number)
    if other_groups:
        digits = first_group
        for group in other_groups:
            separator = r"[^\w\0]?" if len(group) == 3 else r"[^\w\0]"
            digits += separator + group
    else:
        digits = r"[.,' \u00a0\u202f]?".join(first_group)
    minus_and_currency = r"[-−–] ?\p{Sc}?" if number[0] in "-−" else ""
    return NOT_AFTER_DIGITS + minus_and_currency + digits + NOT_BEFORE_DIGITS


def localize_numbers(text: str, spans: Spans, src: str, tgt: str) -> str:
    """Write the source's numbers into a translation, in the format of the target language.

    Each goes in the place of its stand-in character. The stand-ins of other spans stay.
    """

    def number_or_stand_in(stand_in: str) -> str:
        span = spans[stand_in]
        return localized(span.text, src, tgt) if span.kind == "number" else stand_in

    return STAND_IN.sub(lambda match: number_or_stand_in(match[0]), text)


def localized(number: str, src: str, tgt: str) -> str:
    """The number with the target language's separators, if it has groups of thousands.

    One without, such as 3.11, may be a version or a date, and stays as it is.
    """
    try:
        source_symbols = separators_of(src)
        target_symbols = separators_of(tgt)
    except (ValueError, UnknownLocaleError):
        return number
    group, point = map(regex.escape, source_symbols)
    if not regex.fullmatch(rf"\D*[1-9]\d?\d?(?:{group}\d{{3}})+(?:{point}\d+)?%?", number):
        return number
    return number.translate(str.maketrans(source_symbols, target_symbols))


def separators_of(language: str) -> str:
    """Two characters: the language's separator of thousands, and its decimal point."""
    locale = Locale.parse(language_code(language))
    return get_group_symbol(locale) + get_decimal_symbol(locale)
