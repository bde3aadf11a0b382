"""From `--src` and `--tgt` to a model's own names for its languages, such as `deu_Latn`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from babel import Locale
from babel.core import get_global

from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn, warnings_only
from annotated_mt.languages import codes_by_name, fold, language_code, variety
from annotated_mt.storage.spec import DirectionSet

# A model may have a language only under the code of its written standard, or the other way
# round. Norwegian is `no`, and its usual standard, Bokmål, is `nb`.
EQUIVALENT_CODES = {"no": "nb", "nb": "no"}
# The standard tag for each code of the public models that Unicode's CLDR lacks or blurs.
STANDARD_TAGS = {
    # The OPUS corpora have codes of their own for some varieties.
    "pob": "pt-BR",
    "zhs": "zh-Hans",
    "zht": "zh-Hant",
    "mol": "ro-MD",
    # NLLB has one member of these macrolanguages, and not the one that the CLDR names.
    "pbt": "ps",
    "quy": "qu",
    "fuv": "ff",
    "taq": "tmh",
    "ns": "nso",  # M2M-100's code for Northern Sotho.
    # The CLDR takes Twi for Akan, and NLLB has both.
    "twi": "tw",
    "aka": "ak",
}


class SeveralDirections(InputError):
    """The model has several directions, and the request does not say which of them is meant."""


class DirectionRequest(NamedTuple):
    """The direction in which a model is to be opened. A language that is not given is None."""

    src: str | None = None
    tgt: str | None = None
    for_fine_tuning: bool = False  # Then the direction may be one that the model has yet to learn.
    report: Report = warnings_only
    any_direction: bool = False  # The model's first will do, because the caller chooses later.


class ChosenDirection(NamedTuple):
    # The languages as the user calls them.
    src: str
    tgt: str
    # The same as the model calls them, such as `deu_Latn`. Empty where the model has no name.
    model_src: str
    model_tgt: str
    direction_sets: Sequence[DirectionSet] = ()  # All the directions that the model has.


def choose_direction(
    model_name: str,
    direction_sets: Sequence[DirectionSet],
    request: DirectionRequest,
    learnable: DirectionSet | None = None,
) -> ChosenDirection:
    """The one direction among a model's `direction_sets` that the request means.

    A language may be left out where the model has no choice of it. If no direction fits, or
    several do, the error lists those that the model has. For fine-tuning, the `learnable`
    directions are allowed too: those that the model does not know, but that need no new tag.
    """
    src, tgt = request.src, request.tgt
    if request.any_direction:
        first_set = direction_sets[0]
        src = first_set.sources[0] if first_set.sources else None
        tgt = first_set.targets[0] if first_set.targets else None
    source_matches = [match_language(src, sources) for sources, _ in direction_sets]
    target_matches = [match_language(tgt, targets) for _, targets in direction_sets]
    fitting = [
        (model_src, model_tgt)
        for model_src, model_tgt in zip(source_matches, target_matches, strict=True)
        if model_src is not None and model_tgt is not None
    ]
    if len(fitting) == 1 and (src or tgt or len(direction_sets) == 1):
        [(model_src, model_tgt)] = fitting
        src = src or model_src or "source"
        tgt = tgt or model_tgt or "target"
        return ChosenDirection(src, tgt, model_src, model_tgt, direction_sets)

    known_directions = f"It has: {'; '.join(map(str, direction_sets))}."
    if not (src and tgt):
        remedy = f"Choose with --src and --tgt. {known_directions}"
        if src and all(match is None for match in source_matches):
            raise InputError(f"{model_name} does not translate from {src}. {remedy}")
        if tgt and all(match is None for match in target_matches):
            raise InputError(f"{model_name} does not translate into {tgt}. {remedy}")
        raise SeveralDirections(f"{model_name} has several directions. {remedy}")
    if request.for_fine_tuning and learnable and match_language(tgt, learnable.targets) is not None:
        request.report(Warn(f"{model_name} does not know {src} to {tgt} yet. {known_directions}"))
        return choose_direction(model_name, [learnable], request)
    raise InputError(f"{model_name} does not translate {src} to {tgt}. {known_directions}")


def match_language(wanted: str | None, names: Sequence[str]) -> str | None:
    """Which of a model's `names` for its languages means the `wanted` one, or None if none does.

    For `zh-TW` that is `zho_Hant`, and never `zho_Hans`. If nothing is wanted, only a sole name
    matches. A model with no names takes any language, and then the result is the empty string.
    """
    if not names:
        return ""
    if not wanted:
        return names[0] if len(names) == 1 else None
    for name in names:
        if fold(name) == fold(wanted):
            return name

    wanted = standard_tag(wanted)
    tags = {name: standard_tag(name) for name in names}
    code = language_code(wanted)
    candidates = [name for name in names if language_code(tags[name]) == code]
    if not candidates:
        equivalent = EQUIVALENT_CODES.get(code)
        candidates = [name for name in names if language_code(tags[name]) == equivalent]
    script, region = variety(wanted)
    if script:  # A script that is asked for rules out the others.
        candidates = [name for name in candidates if variety(tags[name]).script in ("", script)]
    else:  # The language's usual script is only preferred.
        script = get_global("likely_subtags").get(code, "_").split("_")[1]

    def mismatch(name: str) -> tuple[int, ...]:
        """A sort key: the ways in which a name differs from the wanted one, the gravest first."""
        name_script, name_region = variety(tags[name])
        return (
            name_script not in ("", script),
            name_region not in ("", region),
            name_region != region,
            name_script != script,
            variety(tags[name]) != variety(name),  # `srp_Latn` says what `hbs` only implies.
            first_subtag(tags[name]) != first_subtag(wanted),  # `tw` is nearer to Twi than `ak`.
            len(name),
        )

    return min(candidates, key=mismatch, default=None)


@lru_cache(maxsize=4096)
def standard_tag(name: str) -> str:
    """A language's name with the variety that it implies spelled out: `pt-BR` for `pob`.

    Likewise `prs_Arab` becomes `fa_AF-Arab`, and `Dari` becomes `fa_AF`. Most names stay as they
    are.
    """
    for tag, english_name in Locale("en").languages.items():
        if len(name) > 3 and fold(english_name) == fold(name):  # `ga` is not the language Ga.
            return tag
    code, separator, rest = fold(name).partition("-")
    alias = get_global("language_aliases").get(code, "")
    if code in STANDARD_TAGS:
        return STANDARD_TAGS[code] + separator + rest
    if "_" in alias:
        return alias + separator + rest
    return name


def first_subtag(tag: str) -> str:
    """A tag's language as it is written, where `language_code` would replace it by an alias."""
    return fold(tag).partition("-")[0]


def is_language(name: str) -> bool:
    """Whether a name is that of one language, unlike the groups `ROMANCE`, `gem` and `mul`."""
    code = language_code(name)
    return code != "mul" and code in codes_by_name("en").values()
