"""From `--src` and `--tgt` to a model's own names for its languages, such as `deu_Latn`."""

from collections.abc import Sequence
from typing import NamedTuple

from babel.core import get_global

from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn, warnings_only
from annotated_mt.languages import codes_by_name, fold, language_code, variety
from annotated_mt.storage.spec import Offer

# Where a model has a language only under the code of its written standard.
STANDARDS = {"no": "nb", "nb": "no"}


class SeveralDirections(InputError):
    """The request leaves open which of them is meant."""


class DirectionRequest(NamedTuple):
    src: str | None = None
    tgt: str | None = None
    for_fine_tuning: bool = False  # Fine-tuning may teach a direction that the model lacks.
    report: Report = warnings_only
    any_direction: bool = False  # For a caller that will choose later.


class Direction(NamedTuple):
    src: str  # As the user calls them,
    tgt: str
    source: str  # and as the model does. Empty where it has no name.
    target: str
    offers: Sequence[Offer] = ()  # All that the model has.


def choose_direction(
    name: str, offers: Sequence[Offer], request: DirectionRequest, to_learn: Offer | None = None
) -> Direction:
    """`to_learn` is what the model could be taught, since it needs no tag for it."""
    src, tgt = request.src, request.tgt
    if request.any_direction:
        src, tgt = (side[0] if side else None for side in offers[0])
    found = [
        (match_language(src, offer.sources), match_language(tgt, offer.targets)) for offer in offers
    ]
    whole = [(s, t) for s, t in found if s is not None and t is not None]
    if len(whole) == 1 and (src or tgt or len(offers) == 1):
        [(source, target)] = whole
        src, tgt = src or source or "source", tgt or target or "target"
        return Direction(src, tgt, source, target, offers)
    listed = "; ".join(map(str, offers))
    if not (src and tgt):
        given = f"from {src}" if src else f"into {tgt}" if tgt else ""
        fits = not given or any(each[0 if src else 1] is not None for each in found)
        problem = "has several directions" if fits else f"does not translate {given}"
        error = SeveralDirections if fits else InputError
        raise error(f"{name} {problem}. Choose with --src and --tgt. It has: {listed}.")
    if request.for_fine_tuning and to_learn and match_language(tgt, to_learn.targets) is not None:
        request.report(Warn(f"{name} does not know {src} to {tgt} yet. It has: {listed}."))
        return choose_direction(name, [to_learn], request)
    raise InputError(f"{name} does not translate {src} to {tgt}. It has: {listed}.")


def match_language(wanted: str | None, offered: Sequence[str]) -> str | None:
    """The one of `offered` that is meant: for `zh-TW`, `zho_Hant` and never `zho_Hans`."""
    if not offered:
        return ""
    if not wanted:
        return offered[0] if len(offered) == 1 else None
    if exact := [each for each in offered if fold(each) == fold(wanted)]:
        return exact[0]
    code, (script, region) = language_code(wanted), variety(wanted)
    same = [each for each in offered if language_code(each) == code]
    same = same or [each for each in offered if language_code(each) == STANDARDS.get(code)]
    same = [each for each in same if not script or variety(each).script in ("", script)]
    script = script or get_global("likely_subtags").get(code, "_").split("_")[1]

    def distance(each: str) -> tuple[bool, bool, bool, int]:
        own = variety(each)
        return own.script not in ("", script), own.script != script, own.region != region, len(each)

    return min(same, key=distance, default=None)


def is_language(name: str) -> bool:
    """False of the names of groups, such as `ROMANCE`, `gem` and `mul`."""
    return language_code(name) in {*codes_by_name("en").values()} - {"mul"}
