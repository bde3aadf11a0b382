"""The many names of a language: `de`, `de-AT`, `deu`, `German`, `Deutsch`."""

import re
import unicodedata
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.core import get_global

# The scripts that put no spaces between words, for a character class of `regex`.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# Words that a column's label may add to a language's name, as in `source_text_en`.
FILLERS = {"text", "sentence", "segment", "translation", "source", "target", "src", "tgt", "lang"}
LONGEST_LABEL = 40  # In characters. A longer text is a sentence, even if it names a language.
# A language's tag before a file's ending, and before that of its compression if it has one.
TAG_IN_FILE_NAME = re.compile(
    r"(?:^|\.)(?P<language>[a-z]{2})(?P<variety>[-_](?:[A-Z]{2}|[A-Z][a-z]{3}|\d{3}))?"
    r"\.\w+(?:\.(?:gz|bz2|xz))?$"
)


def fold(name: str) -> str:
    """A language's name in the form in which names are compared: `pt-br` for ` PT_BR`."""
    return unicodedata.normalize("NFKC", name).strip().casefold().replace("_", "-")


@lru_cache(maxsize=4096)
def language_code(name: str) -> str:
    """The plain code of a language: `zh` for `zh-CN`, `zho_Hans` or `Chinese`."""
    language = fold(name).partition("-")[0]
    if len(language) <= 3:  # It is a code already, but may be an alias, as `deu` is of `de`.
        return get_global("language_aliases").get(language, language).partition("_")[0]
    return codes_by_name("en").get(language, language)


@lru_cache(maxsize=256)
def locale_of(language: str) -> Locale:
    """The CLDR's data for a language, with its region if it has one, as `en-GB` does.

    A language that the CLDR lacks gets its neutral defaults.
    """
    for name in (language.replace("-", "_"), language_code(language)):
        with suppress(ValueError, UnknownLocaleError):
            return Locale.parse(name)
    return Locale("root")


@cache
def codes_by_name(locale: str) -> dict[str, str]:
    """Each language's code by the name that it has in `locale`, from Unicode's CLDR.

    For the locale `de`, this has `{"englisch": "en", ...}`. An unknown locale has no names.
    """
    try:
        names = Locale.parse(locale).languages
    except (ValueError, UnknownLocaleError):
        return {}
    return {fold(name): code.partition("_")[0] for code, name in names.items()}


def are_two_languages(source: str, target: str) -> bool:
    """Whether two names stand for two different, known languages, as `en` and `de` do.

    `en-US` and `en-GB` don't, and nor do `article` and `summary`.
    """
    known_codes = set(codes_by_name("en").values())
    return len({language_code(source), language_code(target)} & known_codes) == 2


def names_language(label: str, language: str, other: str) -> bool:
    """Whether a label such as `EN`, `text_en` or `English (US)` names `language`.

    The label may be in English, in that language or in the `other` one of the pair.
    """
    code = language_code(language)
    words = re.findall(r"[^\s\-.:/()\[\]]+", fold(label))
    words = [word for word in words if word not in FILLERS]
    if not words or len(label) > LONGEST_LABEL:
        return False
    names = [" ".join(words)]
    # The first word alone counts only if the rest is a region or a script, as in `en-US` or
    # `English (US)`. Otherwise a sentence such as "English is easy" would name a language.
    if len(words) == 1 or re.fullmatch(r"\w+(-\w{2,4})+|.*\(.*\)", fold(label)):
        if language_code(words[0]) == code:
            return True
        names.append(words[0])
    tables = [codes_by_name(locale) for locale in ("en", code, language_code(other))]
    return any(table.get(name) == code for table in tables for name in names)


def language_in_name(file_name: str) -> str:
    """The language tag in a name such as `de.po` or `film.pt-BR.srt.gz`, or "" if it has none."""
    match = TAG_IN_FILE_NAME.search(file_name)
    if not match or match["language"] not in Locale("en").languages:
        return ""
    return match["language"] + (match["variety"] or "")


class Variety(NamedTuple):
    """What a label says beyond its language. A part is empty where it says nothing."""

    script: str
    region: str

    def agrees(self, other: "Variety") -> bool:
        """Whether the scripts and the regions are the same, wherever both varieties name one."""
        return all(
            first == second for first, second in zip(self, other, strict=True) if first and second
        )


@lru_cache(maxsize=4096)
def variety(label: str) -> Variety:
    """The script and the region in a label such as `pt-BR`, `sr@latin` or `Chinese (Traditional)`.

    In Chinese a region implies a script, so `zh-TW` has the script `Hant`.
    """
    words = [word for word in re.findall(r"[^\W_]+", fold(label)) if word not in FILLERS]
    if len(words) < 2:
        return Variety("", "")
    codes_by_phrase = script_and_region_codes()
    phrases = [" ".join(words), " ".join(words[1:]), *words[1:]]
    codes = [codes_by_phrase[phrase] for phrase in phrases if phrase in codes_by_phrase]
    # A script's code has four letters. A region's has two letters or three digits.
    script = next((code for code in codes if len(code) == 4), "")
    region = next((code for code in codes if len(code) < 4), "")
    if region and not script and language_code(words[0]) == "zh":
        script = get_global("likely_subtags").get(f"zh_{region}", "zh_Hans").split("_")[1]
    return Variety(script, region)


@cache
def script_and_region_codes() -> dict[str, str]:
    """The code of each region and script, by that code and by its English names."""
    english = Locale("en")
    codes = {"uk": "GB", "chs": "Hans", "cht": "Hant"}
    for code, name in (*english.territories.items(), *english.scripts.items()):
        codes |= {fold(code): code, fold(name): code}
    for code, name in english.languages.items():  # Such as "Brazilian Portuguese".
        if "_" in code:
            codes[fold(name)] = code.partition("_")[2]
    return codes


def fits_language(label: str, language: str, other: str) -> bool:
    """Whether text under `label` will do for `language`: `zh` for `zh-CN`, but not `zh-TW`.

    `other` is the pair's other language, in which the label may be written.
    """
    return fold(label) == fold(language) or (
        names_language(label, language, other) and variety(label).agrees(variety(language))
    )
