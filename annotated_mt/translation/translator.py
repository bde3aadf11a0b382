"""Text in, translations out: split, tokenise, search, and join in the order of the input."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Unpack, get_args

from annotated_mt.data.pair import trim
from annotated_mt.data.tokenizer import LINE_BREAKS
from annotated_mt.decoding.kernels import by_columns
from annotated_mt.decoding.options import EngineName, Options, Search, Split
from annotated_mt.decoding.step import Found
from annotated_mt.errors import InputError
from annotated_mt.events import Done, Progress, Report, Warn, lines_of, warnings_only
from annotated_mt.runtime import choose_runtime, release_freed_memory
from annotated_mt.storage.model_files import (
    TranslationModel,
    find_model,
    is_ctranslate2,
    load_model,
)
from annotated_mt.translation.ctranslate2_engine import CTranslate2Engine
from annotated_mt.translation.mbr import expected_chrf
from annotated_mt.translation.splitting import Hypothesis, cut_to_fit, join_best, split_sentences
from annotated_mt.translation.torch_engine import TorchEngine
from annotated_mt.translation.windows import windows

CUT_UP = "a sentence is longer than the model can take, and was translated in pieces."
TOO_LONG = "longer than any sentence in training, so the translation may leave parts out."
UNKNOWN = "the model's tokeniser has no piece for some characters, and reads them as <unk>."
AT_LIMIT = "the translation reached its length limit and ends there. The model may be looping."


class Translator:
    """A trained model, ready to translate. Make one with `Translator.load`."""

    def __init__(self, engine: TorchEngine | CTranslate2Engine) -> None:
        self._engine, self._info = engine, engine.info
        self.src: str = engine.info.config.data.src
        self.tgt: str = engine.info.config.data.tgt

    @classmethod
    def load(
        cls,
        path: str | Path | Sequence[str | Path],
        *,
        engine: EngineName = "auto",
        device: str = "auto",
        precision: str = "auto",
        report: Report = warnings_only,
    ) -> "Translator":
        """Open a run folder, a `model/` folder or a CTranslate2 export. Several are an ensemble."""
        paths = [Path(path)] if isinstance(path, str | Path) else [Path(each) for each in path]
        if not paths or engine not in get_args(EngineName):
            raise InputError("Give a model, and an engine that is auto, torch or ctranslate2.")
        runtime = choose_runtime(device, precision, report, training=False)
        first = find_model(paths[0])
        if engine == "ctranslate2" or (engine == "auto" and is_ctranslate2(first)):
            if len(paths) > 1:
                raise InputError("An ensemble needs --engine torch, on models not exported.")
            return cls(CTranslate2Engine(first, runtime, precision, report))
        models = [load_model(each) for each in paths]
        for each, model in zip(paths, models, strict=True):
            check_member(model, each, models[0], paths[0])
        engine_of_ours = TorchEngine(models, runtime)
        for network in engine_of_ours.networks:
            by_columns(network)
        return cls(engine_of_ours)

    def translate(
        self,
        lines: Iterable[str],
        beam: int | None = None,
        *,
        report: Report = warnings_only,
        **options: Unpack[Options],
    ) -> list[str]:
        """One translation for each line, in order. A blank line gives an empty one."""
        return [best[0].text for best in self.search(lines, beam, report=report, **options)]

    def search(
        self,
        lines: Iterable[str],
        beam: int | None = None,
        *,
        report: Report = warnings_only,
        **options: Unpack[Options],
    ) -> list[list[Hypothesis]]:
        """Each line's `nbest` best translations, as (text, score), with the best first."""
        if isinstance(lines, str):
            raise InputError("Give a list of sentences, not one string.")
        lines = list(lines)
        found = self._stream(windows(lines), Search(beam, **options), len(lines), report)
        return [hypotheses for window in found for _, hypotheses in window]

    def score(
        self, pairs: Iterable[tuple[str, str]], *, batch_tokens: int | None = None
    ) -> list[tuple[float, int]]:
        """For each (source, target): log P(target | source), and the target's length in pieces."""
        if not isinstance(self._engine, TorchEngine):
            raise InputError("Scoring pairs needs the torch engine, on a model not exported.")
        if not (pairs := list(pairs)):
            return []
        sources, targets = (
            tokenizer.encode([trim(pair[side]) for pair in pairs])
            for side, tokenizer in enumerate(self._info.tokenizers)
        )
        log_probs = dict(self._engine.score(sources, targets, batch_tokens))
        return [(log_probs[index], len(ids)) for index, ids in enumerate(targets)]

    def _stream(
        self, source: Iterable[list[str]], search: Search, total: int | None, report: Report
    ) -> Iterator[list[tuple[str, list[Hypothesis]]]]:
        """Each window of lines with their hypotheses. Only one window is held at a time."""
        search, done = search.with_defaults(self._info.config.decoding), 0
        for lines in source:
            if done:
                release_freed_memory()
            found = self._search_window(lines, done, search, total, report)
            yield list(zip(lines, found, strict=True))
            done += len(lines)
        report(Done("Translating"))

    def _search_window(
        self, lines: list[str], first: int, search: Search, total: int | None, report: Report
    ) -> list[list[Hypothesis]]:
        problems: dict[str, set[int]] = defaultdict(set)
        keys, sources = [], []  # A key is the number of a line, and of a part within it.
        texts = [trim(line) for line in lines]
        encoded = zip(texts, self._info.tokenizers.source.encode(texts), strict=True)
        for number, (text, ids) in enumerate(encoded, start=first + 1):
            parts, troubles = self._split(text, ids, search.split)
            keys += [(number, part) for part in range(len(parts))]
            sources += parts
            for trouble in troubles:
                problems[trouble].add(number)

        ranked = {}
        with closing(self._engine.search(sources, keys, search)) as results:
            for index, found in results:
                ranked[index], complete = self._rank(found, search)
                if not complete:
                    problems[AT_LIMIT].add(keys[index][0])
                if len(ranked) % 16 == 0:
                    done = first + len(lines) * len(ranked) // len(sources)
                    report(Progress("Translating", done, total, "lines"))
        for problem, numbers in problems.items():
            report(Warn(f"{lines_of(numbers)}: {problem}"))

        by_line: list[list[list[Hypothesis]]] = [[] for _ in lines]
        for index, (number, _) in enumerate(keys):
            by_line[number - first - 1].append(ranked[index])
        return [join_best(parts, self.tgt, search.nbest) for parts in by_line]

    def _split(
        self, line: str, whole: list[int], split: Split | None
    ) -> tuple[list[list[int]], set[str]]:
        """The ids of each part of a line to translate, and what the user should hear of it."""
        if not line:
            return [], set()
        tokenizer, corpus = self._info.tokenizers.source, self._info.corpus
        texts, encoded = [line], [whole]
        troubles = {UNKNOWN} if tokenizer.unk in encoded[0] else set()
        long, longest = (max(corpus[name], 8) for name in ("long_source", "longest_source"))
        if split == "never" and len(encoded[0]) <= self._info.max_source:
            return encoded, troubles | ({TOO_LONG} if len(encoded[0]) > longest else set())
        if split == "always" or len(encoded[0]) > long:
            texts = split_sentences(line, self.src)
            encoded = tokenizer.encode(texts)
        troubles |= {CUT_UP} if split == "never" else set()
        parts = []
        for text, ids in zip(texts, encoded, strict=True):
            if len(ids) <= longest:
                parts.append(ids)
            else:
                pieces = cut_to_fit(text, lambda piece: len(tokenizer.encode([piece])[0]) <= long)
                parts += tokenizer.encode(pieces)
                troubles.add(CUT_UP)
        return parts, troubles

    def _rank(self, found: list[Found], search: Search) -> tuple[list[Hypothesis], bool]:
        """The n-best list as text, and whether its first ended by itself."""
        decode = self._info.tokenizers.target.decode
        texts = [LINE_BREAKS.sub(" ", decode(each.ids)).strip() for each in found]
        scores = [each.score for each in found]
        candidates = expected_chrf(texts).items() if search.mbr else zip(texts, scores, strict=True)
        best = sorted(map(Hypothesis._make, candidates), key=lambda each: -each.score)
        return best[: search.nbest], found[texts.index(best[0].text)].complete


def check_member(
    model: TranslationModel, path: Path, first: TranslationModel, first_path: Path
) -> None:
    ours, theirs = ((m.config.data.src, m.config.data.tgt) for m in (model, first))
    if ours != theirs:
        raise InputError(
            f"{path} translates {' to '.join(ours)}, but {first_path} {' to '.join(theirs)}. "
            "An ensemble needs models of one language pair."
        )
    if any(a.names != b.names for a, b in zip(model.tokenizers, first.tokenizers, strict=True)):
        raise InputError(
            f"{path} and {first_path} have different vocabularies, so they can't be an ensemble. "
            "Train one with the other's tokeniser: --set tokenizer.model=RUN/model/tokenizer.model."
        )
