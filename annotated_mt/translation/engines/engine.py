"""From the name of a model to an engine that runs it, in any of its directions."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, get_args

from annotated_mt.config import EngineName
from annotated_mt.convert.hub import Repository
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.loading import is_huggingface, open_model, spec_for_direction
from annotated_mt.convert.public_models import read_spec
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.step import Hypothesis
from annotated_mt.errors import InputError
from annotated_mt.runtime import Runtime, choose_runtime
from annotated_mt.storage.model_files import find_model, is_ctranslate2
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.translation.engines.ctranslate2_engine import CTranslate2Engine
from annotated_mt.translation.engines.torch_engine import TorchEngine


class Engine(Protocol):
    spec: ModelSpec

    def search(
        self, sources: list[list[int]], keys: Sequence[Sequence[int]], search: Search
    ) -> Generator[tuple[int, list[Hypothesis]], None, None]:
        """Each source's index and hypotheses, in any order. `keys` seed their samples."""

    def piece_scores(self, sources: list[list[int]], targets: list[list[int]]) -> list[list[float]]:
        """The log-probability of each piece of each target."""


Redirect = Callable[[DirectionRequest], Engine]  # To the same model in another direction.


def open_engine(
    paths: Sequence[Path], request: DirectionRequest, kind: str, device: str, precision: str
) -> tuple[Engine, Redirect]:
    if not paths or kind not in get_args(EngineName):
        raise InputError("Give a model, and an engine that is auto, torch or ctranslate2.")
    first, is_int8 = paths[0], precision == "int8"
    is_export = not is_huggingface(first) and is_ctranslate2(find_model(first))
    if is_int8 and kind == "torch":
        raise InputError("--precision int8 needs --engine ctranslate2, which can't score pairs.")
    wanted = "auto" if is_int8 else precision
    runtime = choose_runtime(device, wanted, request.report, training=False)
    if kind == "ctranslate2" or (kind == "auto" and (is_int8 or is_export)):
        if len(paths) > 1:
            raise InputError("An ensemble needs --engine torch, on models not exported.")

        def converting(request: DirectionRequest) -> Engine:
            return CTranslate2Engine(first, request, runtime, device == "auto", precision)

        return converting(request), converting

    models = [open_model(each, request) for each in paths]
    for each, model in zip(paths, models, strict=True):
        check_member(model.spec, each, models[0].spec, first)
    engine = new_engine(models, runtime, precision)
    repository = Repository(first) if engine.spec.family and engine.spec.offers else None

    def redirect(request: DirectionRequest) -> Engine:
        if repository and all(model.spec.offers for model in models):
            return engine.towards(replace(read_spec(repository, request), shape=engine.spec.shape))
        spec = spec_for_direction(first, engine.spec, request)
        return engine if spec is engine.spec else engine.towards(spec)

    return engine, redirect


def new_engine(models: Sequence[Model], runtime: Runtime, precision: str) -> TorchEngine:
    if precision == "auto" and runtime.precision == "fp16" and models[0].spec.overflows_fp16:
        runtime = replace(runtime, precision="fp32")
    return TorchEngine(models, runtime)


def check_member(model: ModelSpec, path: Path, first: ModelSpec, first_path: Path) -> None:
    ours, theirs = (model.src, model.tgt), (first.src, first.tgt)
    if ours != theirs:
        raise InputError(
            f"{path} translates {' to '.join(ours)}, but {first_path} {' to '.join(theirs)}. "
            "An ensemble needs models of one language pair."
        )
    if any(a.table != b.table for a, b in zip(model.vocabularies, first.vocabularies, strict=True)):
        raise InputError(
            f"{path} and {first_path} have different vocabularies, so they can't be an ensemble. "
            "Train one with the other's tokeniser: --set tokenizer.model=RUN/model/tokenizer.model."
        )
