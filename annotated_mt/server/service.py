"""What the server does, apart from HTTP: find a direction's model, and translate texts with it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Lock
from typing import Any

from babel import Locale

from annotated_mt.convert.language_names import is_language, match_language
from annotated_mt.corpus.glossary import Glossary
from annotated_mt.decoding.options import Search
from annotated_mt.documents.passage import Job
from annotated_mt.documents.reading import parse
from annotated_mt.documents.translating import translate_document, warnings_of
from annotated_mt.errors import InputError
from annotated_mt.events import silent
from annotated_mt.languages import language_code, variety
from annotated_mt.server.request_queue import Batcher, SharedEngine
from annotated_mt.storage.spec import Offer
from annotated_mt.translation.pipeline import translate_segments
from annotated_mt.translation.segment import Segment
from annotated_mt.translation.translator import Translator

BATCH_TOKENS = 768
Result = tuple[str, list[dict[str, str]]]  # A translation, and its warnings.


class Service:
    def __init__(
        self,
        models: Sequence[tuple[Translator, Sequence[Offer]]],
        search: Search,
        glossary: Glossary | None,
    ) -> None:
        """The glossary is for the direction in which the first model was loaded."""
        self.search, self.glossary = replace(search, scores=False), glossary
        self.batcher, self.loading = Batcher(search.batch_tokens or BATCH_TOKENS), Lock()
        self.first = models[0][0]
        # By the codes that clients see: the model, and its own names for the two languages.
        self.routes: dict[str, dict[str, tuple[Translator, str, str]]] = {}
        for translator, offers in models:
            for sources, targets in offers:
                codes = {tgt: code_of(tgt, targets) for tgt in targets}
                for src in sources:
                    routes = self.routes.setdefault(code_of(src, sources), {})
                    for tgt in (tgt for tgt in targets if tgt != src or len(targets) == 1):
                        routes.setdefault(codes[tgt], (translator, src, tgt))

    def languages(self) -> list[dict[str, Any]]:
        codes = dict.fromkeys([*self.routes, *(tgt for own in self.routes.values() for tgt in own)])
        return [
            {"code": code, "name": name_of(code), "targets": [*self.routes.get(code, ())]}
            for code in codes
        ]

    def direction(self, source: str, target: str) -> tuple[str, str]:
        """`auto` is no guess: it will do only if one language alone goes into the target."""
        if target in self.routes.get(source, ()):
            return source, target
        fitting = [src for src, own in self.routes.items() if match_language(target, list(own))]
        if source == "auto" and len(fitting) > 1:
            raise InputError(
                f"This server can't detect languages. Choose from: {', '.join(fitting)}."
            )
        if not fitting or not (
            src := fitting[0] if source == "auto" else match_language(source, fitting)
        ):
            raise InputError(f"There is no model for {source} to {target}. /languages lists them.")
        return src, str(match_language(target, list(self.routes[src])))

    def translate(self, texts: Sequence[str], src: str, tgt: str, is_html: bool) -> list[Result]:
        translator, source, target = self.routes[src][tgt]
        with self.loading:
            engine = SharedEngine(translator.engine_for(source, target), self.batcher)
        is_first = translator is self.first and engine.engine is translator.engine
        search = replace(self.search, glossary=self.glossary if is_first else None)

        def translate(
            segments: Sequence[Segment], progress: Callable[[float], None]
        ) -> list[Segment]:
            return translate_segments(segments, engine, search, progress)

        def page(text: str) -> Result:
            document = parse(text, "html", Job("q", src, tgt))
            translation = translate_document(document, translate, silent)
            return translation, [problem._asdict() for _, problem in warnings_of(document)]

        if is_html:
            return list(map(page, texts))
        split = [text.replace("\r\n", "\n").split("\n") for text in texts]
        lines = (line for own in split for line in own)
        done = iter(
            translate([Segment(line, n) for n, line in enumerate(lines, 1)], lambda _: None)
        )
        return [
            (
                "\n".join(segment.translations[0].text for segment in own),
                [problem._asdict() for segment in own for problem in segment.warnings],
            )
            for own in ([next(done) for _ in own] for own in split)
        ]


def code_of(name: str, others: Sequence[str]) -> str:
    """`de` for `deu_Latn`, but `zh-Hant` for `zho_Hant` where `zh` would mean another."""
    if ("_" not in name and len(name) != 3) or not is_language(name):
        return name
    code = language_code(name)
    return (
        code if match_language(code, others) == name else f"{code}-{variety(name).script or name}"
    )


def name_of(code: str) -> str:
    name = Locale("en").languages.get(language_code(code), code)
    return f"{name} ({code.partition('-')[2]})" if "-" in code and name != code else name
