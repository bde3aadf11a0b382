"""From the name of a model to an engine that runs it, in any of its directions."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, get_args

from annotated_mt.config import EngineName
from annotated_mt.convert.hub import Repository
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.loading import spec_for_direction
from annotated_mt.convert.public_models import read_spec
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.values import Guide, Hypothesis
from annotated_mt.errors import InputError
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.engines.ctranslate2_engine import (
    CTranslate2Engine,
    is_ctranslate2_export,
)

if TYPE_CHECKING:
    from annotated_mt.translation.engines.torch_engine import TorchEngine


class Engine(Protocol):
    """What the pipeline needs of a model, in one direction. It works on ids, not on text."""

    spec: ModelSpec

    def search(
        self,
        sources: list[list[int]],
        sampling_seeds: Sequence[Sequence[int]],
        search: Search,
        guides: Sequence[Guide] = (),
    ) -> Generator[tuple[int, list[Hypothesis]], None, None]:
        """Translate the sources, and yield each one's index with its hypotheses, in any order.

        A source's ids include its end marker, and a hypothesis's do not. `sampling_seeds` has a few
        integers for each source, which seed its random numbers if the search samples. `guides`, if
        given, has for each source the wording that its search should lean to.
        """

    def piece_scores(self, sources: list[list[int]], targets: list[list[int]]) -> list[list[float]]:
        """For each pair, the log-probability of each piece of the target, given the source.

        All the ids include the end marker, whose score is the last of each target.
        """


Redirect = Callable[[DirectionRequest], Engine]  # It gives the same model in another direction.


def open_engine(
    paths: Sequence[Path], request: DirectionRequest, kind: str, device: str, precision: str
) -> tuple[Engine, Redirect]:
    """Load a model, or an ensemble of several, into an engine for the requested direction.

    `kind` is "torch", "ctranslate2" or "auto". "auto" means torch, unless the model is saved in
    CTranslate2's format or is to run in int8. The second result is a function that gives an engine
    for another direction of the same model, which shares the weights.
    """
    if not paths or kind not in get_args(EngineName):
        raise InputError("Give a model, and an engine that is auto, torch or ctranslate2.")
    is_int8 = precision == "int8"
    needs_ctranslate2 = is_ctranslate2_export(paths[0]) or is_int8
    if is_int8 and kind == "torch":
        raise InputError("--precision int8 needs --engine ctranslate2, which can't score pairs.")
    engine: TorchEngine | CTranslate2Engine
    if kind == "torch" or (kind == "auto" and not needs_ctranslate2):
        # torch takes seconds to import, so the other engine does without it.
        from annotated_mt.translation.engines.torch_engine import open_torch_engine

        engine, specs = open_torch_engine(paths, request, device, precision)
    elif len(paths) > 1:
        raise InputError("An ensemble needs --engine torch, on models not exported.")
    else:
        engine = CTranslate2Engine(paths[0], request, device, precision)
        specs = [engine.spec]
    # A public multilingual model has other language tags in each direction. Its files say which.
    is_public = engine.spec.family and all(spec.direction_sets for spec in specs)
    repository = Repository(paths[0]) if is_public else None

    def redirect(request: DirectionRequest) -> Engine:
        """An engine with the same weights, for the direction that `request` names."""
        if repository:
            return engine.for_direction(
                replace(read_spec(repository, request), shape=engine.spec.shape)
            )
        spec = spec_for_direction(paths[0], engine.spec, request)
        return engine if spec is engine.spec else engine.for_direction(spec)

    return engine, redirect
