"""The server's models: which one serves a direction, and how a request translates with it."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Event, Lock
from typing import Any, NamedTuple

from babel import Locale

from annotated_mt.convert.language_names import (
    first_subtag,
    is_language,
    match_language,
    standard_tag,
)
from annotated_mt.corpus.glossary import Glossary
from annotated_mt.decoding.options import Search
from annotated_mt.documents.translating import Translate
from annotated_mt.errors import InputError
from annotated_mt.languages import language_code, variety
from annotated_mt.memory.memory import Memory
from annotated_mt.server.request_queue import Batcher, SharedEngine
from annotated_mt.storage.spec import DirectionSet
from annotated_mt.translation.engines.engine import Engine
from annotated_mt.translation.pipeline import translate_segments
from annotated_mt.translation.segment import Segment, Translated
from annotated_mt.translation.translator import Translator
from annotated_mt.translation.windows import ShareDone

BATCH_TOKENS = 768  # A short request waits for at most one batch, so batches are kept small.


class ServedDirection(NamedTuple):
    """The model that serves a direction, and that model's own names for the two languages."""

    translator: Translator
    src: str
    tgt: str


class Service:
    """The server's models, and the one batcher that all requests share."""

    def __init__(
        self,
        models: Sequence[tuple[Translator, Sequence[DirectionSet]]],
        search: Search,
        glossary: Glossary | None,
        memory: Memory | None = None,
    ) -> None:
        """Take the models, each with the directions to serve it in, and start the batching thread.

        The glossary and the memory apply only to the first model, in the direction in which that
        was loaded.
        """
        self.search = search
        self.glossary = glossary
        self.memory = memory
        self.first_translator = models[0][0]
        self.directions = served_directions(models)
        self.batcher = Batcher(search.batch_tokens or BATCH_TOKENS)
        self.engine_lock = Lock()  # Two requests must not both prepare a direction's engine.

    def languages(self) -> list[dict[str, Any]]:
        """The answer to /languages: each language, with those into which it can be translated."""
        targets = [tgt for by_target in self.directions.values() for tgt in by_target]
        return [
            {"code": code, "name": english_name(code), "targets": [*self.directions.get(code, ())]}
            for code in dict.fromkeys([*self.directions, *targets])
        ]

    def find_direction(self, source: str, target: str) -> tuple[str, str]:
        """The codes of the served direction that a client means, as `en, fr` for `en-GB, fr-CA`.

        We don't detect languages, so the source `auto` works only where just one language can be
        translated into the target. A direction that is not served raises an error.
        """
        if target in self.directions.get(source, ()):
            return source, target
        possible_sources = [
            src
            for src, by_target in self.directions.items()
            if match_language(target, list(by_target))
        ]
        if source == "auto" and len(possible_sources) > 1:
            raise InputError(
                f"This server can't detect languages. Choose from: {', '.join(possible_sources)}."
            )
        src = match_language(None if source == "auto" else source, possible_sources)
        if not src:
            raise InputError(f"There is no model for {source} to {target}. /languages lists them.")
        return src, str(match_language(target, list(self.directions[src])))

    def engine_and_search(self, src: str, tgt: str) -> tuple[Engine, Search]:
        """The engine of a served direction, and its search, with the glossary and memory if any."""
        translator, model_src, model_tgt = self.directions[src][tgt]
        with self.engine_lock:
            engine = translator.engine_for(model_src, model_tgt)
        if translator is self.first_translator and engine is translator.engine:
            return engine, replace(self.search, glossary=self.glossary, memory=self.memory)
        return engine, self.search

    def translate_function(
        self, src: str, tgt: str, caller_left: Event, alternatives: int = 0
    ) -> Translate:
        """The function that translates one request's segments, in batches shared with others.

        `src` and `tgt` are codes that `find_direction` gave. Each result has up to `alternatives`
        translations besides the best. Once `caller_left` is set, the function raises `CallerLeft`.
        """
        engine, search = self.engine_and_search(src, tgt)
        if alternatives:
            nbest = 1 + alternatives
            beam = max(nbest, search.beam or engine.spec.search.beam)
            search = replace(search, nbest=nbest, beam=beam)
        shared_engine = SharedEngine(engine, self.batcher, caller_left)

        def translate(segments: Sequence[Segment], progress: ShareDone) -> list[Translated]:
            return translate_segments(segments, shared_engine, search, progress)

        return translate


def served_directions(
    models: Sequence[tuple[Translator, Sequence[DirectionSet]]],
) -> dict[str, dict[str, ServedDirection]]:
    """Which model serves each direction, by the source and target codes that clients see.

    Of two models for one direction, the first is used.
    """
    directions: dict[str, dict[str, ServedDirection]] = {}
    for translator, direction_sets in models:
        for sources, targets in direction_sets:
            target_codes = {tgt: client_code(tgt, targets) for tgt in targets}
            for src in sources:
                by_target = directions.setdefault(client_code(src, sources), {})
                for tgt, code in target_codes.items():
                    # A multilingual model is not offered for copying a language into itself.
                    if tgt != src or len(targets) == 1:
                        by_target.setdefault(code, ServedDirection(translator, src, tgt))
    return directions


def client_code(name: str, all_names: Sequence[str]) -> str:
    """The code under which clients see a language that a model calls `name`: `de` for `deu_Latn`.

    Where the plain code would mean another of the model's languages, the script or the region is
    added, as in `zh-Hant` for `zho_Hant` and `pt-BR` for `pob`. A name that is not such a tag, like
    `pt-BR` or `summary`, is kept.
    """
    tag = standard_tag(name)
    is_model_tag = ("_" in name or len(name) == 3) and is_language(tag)
    if not is_model_tag:
        return name
    code = first_subtag(tag) if len(first_subtag(tag)) == 2 else language_code(tag)
    script, region = variety(tag)
    candidates = [code, *(f"{code}-{detail}" for detail in (region, script) if detail)]
    return next((each for each in candidates if match_language(each, all_names) == name), name)


def english_name(code: str) -> str:
    """`German` for `de`, `Chinese (Hant)` for `zh-Hant`, and the code itself if it is unknown."""
    names = Locale("en").languages
    name = names.get(first_subtag(code)) or names.get(language_code(code), code)
    if "-" in code and name != code:
        return f"{name} ({code.partition('-')[2]})"
    return name
