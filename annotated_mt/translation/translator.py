"""The public face of translating: load a model, and give it lines."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from annotated_mt.config import DataConfig, EngineName
from annotated_mt.convert.language_names import DirectionRequest, SeveralDirections
from annotated_mt.convert.loading import is_huggingface
from annotated_mt.corpus.glossary import Glossary
from annotated_mt.corpus.pair import trim
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn, warnings_only
from annotated_mt.host import without_cycle_collection
from annotated_mt.languages import fold
from annotated_mt.memory.memory import Memory
from annotated_mt.memory.reading import MemoryData, read_memory
from annotated_mt.translation.engines.ctranslate2_engine import CTranslate2Engine
from annotated_mt.translation.engines.engine import Engine, Redirect, open_engine
from annotated_mt.translation.pipeline import translate_windows
from annotated_mt.translation.segment import Translation
from annotated_mt.translation.windows import windows

if TYPE_CHECKING:
    import torch

MOST_DIRECTIONS = 32  # Of a multilingual model, whose engines are kept ready.
ONLY_EXACT_MATCHES = (
    "CTranslate2's search can't be guided, so only the memory's exact matches are used. For its "
    "near matches too, use --engine torch, on a model not exported."
)


class TextAndScore(NamedTuple):
    text: str
    score: float


class SearchResult(TextAndScore):
    """One translation from `Translator.search`.

    Programs unpack it as `text, score`, so its `confidence` is an attribute and not a third item.
    """

    confidence: float

    @classmethod
    def of(cls, translation: Translation) -> "SearchResult":
        result = cls(translation.text, translation.score)
        result.confidence = translation.confidence
        return result


class Translator:
    """A trained model, ready to translate. Make one with `Translator.load`."""

    def __init__(
        self,
        engine: Engine,
        redirect: Redirect | None = None,
        unsettled_request: DirectionRequest | None = None,
    ) -> None:
        """Wrap an engine that has been loaded already.

        `redirect` gives the engine for another direction of the same model. `unsettled_request`
        holds the languages with which a model of several directions was loaded, if they did not
        single out one direction. Then each call must name its languages.
        """
        self.loaded = engine
        self.unsettled_request = unsettled_request
        self.redirect = lru_cache(MOST_DIRECTIONS)(redirect) if redirect else None

    @property
    def engine(self) -> Engine:
        """The engine for the direction that was chosen on loading."""
        return self.engine_for(None, None)

    @property
    def src(self) -> str:
        """The source language that was chosen on loading."""
        return self.engine.spec.src

    @property
    def tgt(self) -> str:
        """The target language that was chosen on loading."""
        return self.engine.spec.tgt

    @classmethod
    @without_cycle_collection()
    def load(
        cls,
        path: str | Path | Sequence[str | Path],
        *,
        engine: EngineName | None = "auto",
        device: "str | torch.device | None" = "auto",
        precision: str | None = "auto",
        report: Report = warnings_only,
        src: str | None = None,
        tgt: str | None = None,
    ) -> "Translator":
        """Load a model from a run's folder, a `model/` folder, an exported folder or `hf:NAME`.

        Several paths make an ensemble. `src` and `tgt` choose the direction of a model that has
        several. One of ours also loads without them, and each call must then name its target.
        """
        paths = [Path(path)] if isinstance(path, str | Path) else [Path(name) for name in path]
        open_for = partial(
            open_engine,
            paths,
            kind=engine or "auto",
            device=str(device or "auto"),
            precision=precision or "auto",
        )
        request = DirectionRequest(src, tgt, report=report)
        try:
            return cls(*open_for(request))
        except SeveralDirections:
            # Our own model is loaded below all the same. A public one is refused, because an
            # error now saves a long download.
            if is_huggingface(paths[0]):
                raise
        any_engine, redirect = open_for(request._replace(any_direction=True))
        return cls(any_engine, redirect, unsettled_request=DirectionRequest(src, tgt))

    def engine_for(self, src: str | None, tgt: str | None) -> Engine:
        """The engine that translates `src` to `tgt`. A direction that the model lacks is refused.

        None means the language that was chosen on loading.
        """
        if self.unsettled_request and self.redirect:
            return self.redirect(DirectionRequest(src or self.unsettled_request.src, tgt))
        loaded = self.loaded.spec
        src = src or loaded.src
        tgt = tgt or loaded.tgt
        if fold(src) == fold(loaded.src) and fold(tgt) == fold(loaded.tgt):
            return self.loaded
        if not self.redirect:
            raise InputError(f"This model translates only {self.src} to {self.tgt}.")
        return self.redirect(DirectionRequest(src, tgt))

    def load_memory(
        self,
        data: MemoryData | Memory,
        *,
        encoding: str | None = None,
        report: Report = warnings_only,
    ) -> Memory:
        """Read a translation memory in this model's languages, to give as `memory` to many calls.

        `data` names pairs as `--memory` does, or is a list of such names or of (source, target).
        """
        if isinstance(data, Memory):
            return data
        config = DataConfig(src=self.src, tgt=self.tgt, encoding=encoding or "")
        memory = read_memory(data, config, report)
        if isinstance(self.engine, CTranslate2Engine):
            report(Warn(ONLY_EXACT_MATCHES))
        return memory

    def translate(
        self,
        lines: Iterable[str],
        beam: int | None = None,
        *,
        report: Report = warnings_only,
        **options: Any,
    ) -> list[str]:
        """One translation for each line, in order. A blank line gives an empty one.

        `options` are those of `search`.
        """
        nbest_lists = self.search(lines, beam, report=report, **options | {"scores": False})
        return [nbest[0].text for nbest in nbest_lists]

    def search(
        self,
        lines: Iterable[str],
        beam: int | None = None,
        *,
        report: Report = warnings_only,
        **options: Any,
    ) -> list[list[SearchResult]]:
        """Each line's `nbest` best translations, with their scores and confidences, best first.

        `options` are the fields of `Search`, such as `nbest`, `glossary` and `memory`, and `src`
        and `tgt` for a model of several directions.
        """
        engine = self.engine_for(options.pop("src", None), options.pop("tgt", None))
        glossary = options.get("glossary")
        if glossary is not None:
            options["glossary"] = Glossary.of(glossary, engine.spec.src, engine.spec.tgt, report)
        if options.get("memory") is not None:
            options["memory"] = Translator(engine).load_memory(options["memory"], report=report)
        lines = as_list(lines, "sentences")
        search = Search.of(beam=beam, **options)
        if not all(isinstance(line, str) for line in lines):
            raise InputError("Give a list of sentences, each of them a string.")
        translated = translate_windows(windows(lines), engine, search, len(lines), report)
        results = (result for window in translated for _, result in window)
        return [list(map(SearchResult.of, result.translations)) for result in results]

    def score(
        self, pairs: Iterable[tuple[str, str]], *, batch_tokens: int | None = None
    ) -> list[tuple[float, int]]:
        """For each (source, target): log P(target | source), and the target's length in pieces.

        Both count the target's end marker. Only the torch engine can do this, and any other is
        refused.
        """
        from annotated_mt.translation.engines.torch_engine import TorchEngine

        if not isinstance(self.engine, TorchEngine):
            raise InputError("Scoring pairs needs the torch engine, on a model not exported.")
        pairs = as_list(pairs, "(source, target) pairs")
        if not pairs:
            return []
        if any(isinstance(pair, str) or len(pair) < 2 for pair in pairs):
            raise InputError("Give a list of (source, target) pairs. For one, write [(a, b)].")
        source_vocabulary, target_vocabulary = self.engine.spec.vocabularies
        sources = source_vocabulary.encode([trim(pair[0]) for pair in pairs])
        targets = target_vocabulary.encode([trim(pair[1]) for pair in pairs])
        log_probs = dict(self.engine.score(sources, targets, batch_tokens))
        return [(sum(log_probs[index]), len(ids)) for index, ids in enumerate(targets)]


def as_list(items: Iterable[Any], kind: str) -> list[Any]:
    """The items as a list. One string is refused, since it would be taken letter by letter."""
    if isinstance(items, str | bytes):
        raise InputError(f"Give a list of {kind}, not one string.")
    return list(items)
