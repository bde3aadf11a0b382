"""The many names of a language: `de`, `de-AT`, `deu`, `German`, `Deutsch`."""

import re
import unicodedata
from functools import cache

from babel import Locale, UnknownLocaleError
from babel.core import get_global


def fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold().replace("_", "-")


@cache
def language_code(name: str) -> str:
    """The plain code of a language: `zh` for `zh-CN`, `zho_Hans` or `Chinese`."""
    first = fold(name).partition("-")[0]
    if len(first) <= 3:
        return get_global("language_aliases").get(first, first).partition("_")[0]
    return codes_by_name("en").get(first, first)


@cache
def codes_by_name(spoken: str) -> dict[str, str]:
    """Each language's code by its name in the `spoken` language, from Unicode's CLDR."""
    try:
        names = Locale.parse(spoken).languages
    except (ValueError, UnknownLocaleError):
        return {}
    return {fold(name): code.partition("_")[0] for code, name in names.items()}


def are_two_languages(source: str, target: str) -> bool:
    """True of `en` and `de`, but not of `en-US` and `en-GB`, or of `article` and `summary`."""
    return len({language_code(source), language_code(target)} & {*codes_by_name("en").values()}) > 1


def names_language(label: str, language: str, other: str) -> bool:
    """Whether a label such as `EN`, `text_en` or `English (US)` names `language`.

    The label may be in English, in that language or in the `other` one of the pair.
    """
    code = language_code(language)
    words = re.findall(r"[^\s\-.:/()\[\]]+", fold(label))
    words = [word for word in words if word not in FILLERS]
    if not words or len(label) > 40:
        return False
    # What follows the language can only be its region or its script.
    qualified = len(words) == 1 or re.fullmatch(r"\w+(-\w{2,4})+|.*\(.*\)", fold(label))
    if qualified and language_code(words[0]) == code:
        return True
    names = [" ".join(words), *words[: bool(qualified)]]
    tables = [codes_by_name(spoken) for spoken in ("en", code, language_code(other))]
    return any(table.get(name) == code for table in tables for name in names)


# Words that labels add to a language's name.
FILLERS = {"text", "sentence", "segment", "translation", "source", "target", "src", "tgt", "lang"}
