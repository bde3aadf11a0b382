"""The many names of a language: `de`, `de-AT`, `deu`, `German`, `Deutsch`."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.core import get_global

# The scripts that put no spaces between words, for a character class of `regex`.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"


def fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold().replace("_", "-")


@lru_cache(maxsize=4096)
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


def language_in_name(file_name: str) -> str:
    """The tag before the ending of `de.po` or `film.pt-BR.srt.gz`, if that is a language's."""
    found = re.search(
        r"(?:^|\.)([a-z]{2})([-_](?:[A-Z]{2}|[A-Z][a-z]{3}|\d{3}))?\.\w+(?:\.(?:gz|bz2|xz))?$",
        file_name,
    )
    return found[1] + (found[2] or "") if found and found[1] in Locale("en").languages else ""


class Variety(NamedTuple):
    """What a label says beyond its language. A part is empty where it says nothing."""

    script: str
    region: str

    def agrees(self, other: "Variety") -> bool:
        return all(not a or not b or a == b for a, b in zip(self, other, strict=True))


@lru_cache(maxsize=4096)
def variety(label: str) -> Variety:
    """Of `pt-BR`, `sr@latin` or `Chinese (Traditional)`. In Chinese, a region implies a script."""
    words = [word for word in re.findall(r"[^\W_]+", fold(label)) if word not in FILLERS]
    if len(words) < 2:
        return Variety("", "")
    names, phrases = qualifier_names(), [" ".join(words), " ".join(words[1:]), *words[1:]]
    found = [names[phrase] for phrase in phrases if phrase in names]
    script = next((code for code in found if len(code) == 4), "")
    region = next((code for code in found if len(code) < 4), "")
    if region and not script and language_code(words[0]) == "zh":
        script = get_global("likely_subtags").get(f"zh_{region}", "zh_Hans").split("_")[1]
    return Variety(script, region)


@cache
def qualifier_names() -> dict[str, str]:
    """The code of each region and script, by that code and by its English names."""
    english = Locale("en")
    names = {"uk": "GB", "chs": "Hans", "cht": "Hant"}
    for code, name in (*english.territories.items(), *english.scripts.items()):
        names |= {fold(code): code, fold(name): code}
    for code, name in english.languages.items():  # Such as "Brazilian Portuguese".
        if "_" in code:
            names[fold(name)] = code.partition("_")[2]
    return names


def fits_language(label: str, language: str, other: str) -> bool:
    """Whether text under `label` will do for `language`: `zh` for `zh-CN`, but not `zh-TW`."""
    return fold(label) == fold(language) or (
        names_language(label, language, other) and variety(label).agrees(variety(language))
    )


# Words that labels add to a language's name.
FILLERS = {"text", "sentence", "segment", "translation", "source", "target", "src", "tgt", "lang"}
