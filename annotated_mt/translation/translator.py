"""The public face of translating: load a model, and give it lines."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

import torch

from annotated_mt.config import EngineName
from annotated_mt.data.pair import trim
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.events import Report, warnings_only
from annotated_mt.runtime import choose_runtime
from annotated_mt.storage.model_files import find_model, is_ctranslate2, load_model
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.ctranslate2_engine import CTranslate2Engine
from annotated_mt.translation.pipeline import Engine, translate_windows
from annotated_mt.translation.segment import Translation
from annotated_mt.translation.torch_engine import TorchEngine
from annotated_mt.translation.windows import windows


class Translator:
    """A trained model, ready to translate. Make one with `Translator.load`."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.src: str = engine.spec.src
        self.tgt: str = engine.spec.tgt

    @classmethod
    def load(
        cls,
        path: str | Path | Sequence[str | Path],
        *,
        engine: EngineName | None = "auto",
        device: str | torch.device | None = "auto",
        precision: str | None = "auto",
        report: Report = warnings_only,
    ) -> "Translator":
        """Open a run folder, a `model/` folder or a CTranslate2 export. Several are an ensemble."""
        engine, device, precision = engine or "auto", str(device or "auto"), precision or "auto"
        paths = [Path(path)] if isinstance(path, str | Path) else [Path(each) for each in path]
        if not paths or engine not in get_args(EngineName):
            raise InputError("Give a model, and an engine that is auto, torch or ctranslate2.")
        first, is_int8 = find_model(paths[0]), precision == "int8"
        if is_int8 and engine == "torch":
            raise InputError(
                "--precision int8 needs --engine ctranslate2, which can't score pairs."
            )
        runtime = choose_runtime(device, "auto" if is_int8 else precision, report, training=False)
        if engine == "ctranslate2" or (engine == "auto" and (is_int8 or is_ctranslate2(first))):
            if len(paths) > 1:
                raise InputError("An ensemble needs --engine torch, on models not exported.")
            return cls(CTranslate2Engine(first, runtime, device == "auto", precision, report))
        models = [load_model(each) for each in paths]
        for each, model in zip(paths, models, strict=True):
            check_member(model.spec, each, models[0].spec, paths[0])
        return cls(TorchEngine(models, runtime))

    def translate(
        self,
        lines: Iterable[str],
        beam: int | None = None,
        *,
        report: Report = warnings_only,
        **options: Any,
    ) -> list[str]:
        """One translation for each line, in order. A blank line gives an empty one."""
        found = self.search(lines, beam, report=report, **options | {"scores": False})
        return [best[0].text for best in found]

    def search(
        self,
        lines: Iterable[str],
        beam: int | None = None,
        *,
        report: Report = warnings_only,
        **options: Any,
    ) -> list[list[Translation]]:
        """Each line's `nbest` best translations, as (text, score), with the best first."""
        lines, search = listed(lines, "sentences"), Search.of(beam=beam, **options)
        if not all(isinstance(line, str) for line in lines):
            raise InputError("Give a list of sentences, each of them a string.")
        done = translate_windows(windows(lines), self.engine, search, len(lines), report)
        return [list(segment.translations) for window in done for _, segment in window]

    def score(
        self, pairs: Iterable[tuple[str, str]], *, batch_tokens: int | None = None
    ) -> list[tuple[float, int]]:
        """For each (source, target): log P(target | source), and the target's length in pieces."""
        if not isinstance(self.engine, TorchEngine):
            raise InputError("Scoring pairs needs the torch engine, on a model not exported.")
        if not (pairs := listed(pairs, "(source, target) pairs")):
            return []
        if any(isinstance(pair, str) or len(pair) < 2 for pair in pairs):
            raise InputError("Give a list of (source, target) pairs. For one, write [(a, b)].")
        sources, targets = (
            vocabulary.encode([trim(pair[side]) for pair in pairs])
            for side, vocabulary in enumerate(self.engine.spec.vocabularies)
        )
        log_probs = dict(self.engine.score(sources, targets, batch_tokens))
        return [(log_probs[index], len(ids)) for index, ids in enumerate(targets)]


def listed(items: Iterable[Any], kind: str) -> list[Any]:
    """A string is iterable too, and would be taken letter by letter."""
    if isinstance(items, str | bytes):
        raise InputError(f"Give a list of {kind}, not one string.")
    return list(items)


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
