"""Scoring models on a test set, or files of translations against files of references."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from annotated_mt.config import DataConfig, Split
from annotated_mt.corpus.corpus import Corpus, open_corpus
from annotated_mt.corpus.glossary import Glossary
from annotated_mt.corpus.readers.aligned import zip_lines
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.evaluation.caveats import find_caveats
from annotated_mt.evaluation.ranking import judge_confidences, sentence_chrf
from annotated_mt.evaluation.scores import MetricResults, Scorer
from annotated_mt.evaluation.significance import paired_bootstrap
from annotated_mt.events import Note, Report, Warn, plural, warnings_only
from annotated_mt.files import check_output, write_lines
from annotated_mt.formats.sniff import wmt_form
from annotated_mt.languages import are_two_languages
from annotated_mt.settings import load_config

if TYPE_CHECKING:
    from annotated_mt.memory.memory import Memory
    from annotated_mt.memory.reading import MemoryData
    from annotated_mt.translation.translator import Translator


class NamedLines(NamedTuple):
    """A system's translations, or one set of references, with the name to use in messages."""

    name: str
    lines: Sequence[str]


@dataclass(frozen=True)
class SystemOutputs:
    """What several systems made of one test set, and what they are to be scored against."""

    systems: list[NamedLines]
    references: list[NamedLines]
    sources: Sequence[str] | None = None
    glossary: Glossary | None = None
    # By the system's name, the confidence of each line. Only models have them, and not files.
    confidences: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def fidelity(self, system: NamedLines) -> dict[str, Any]:
        """Count the lines in which a system lost or changed numbers, placeholders, tags or terms.

        The result is empty if the sources are not known.
        """
        from annotated_mt.evaluation.fidelity import count_broken_lines

        if not self.sources:
            return {}
        references = [reference.lines for reference in self.references]
        return count_broken_lines(self.sources, system.lines, references, self.glossary)

    def ranking(self, system: NamedLines) -> dict[str, Any]:
        """How well a model's confidences rank its lines by chrF. This is empty for a file."""
        if system.name not in self.confidences:
            return {}
        chrf = sentence_chrf(system.lines, self.references[0].lines)
        return {"confidence": judge_confidences(self.confidences[system.name], chrf)}

    def reference_sets(self) -> list[Sequence[str | None]]:
        """The references as sacreBLEU takes them: each set's lines, with None for a missing one.

        A blank line is a missing reference, unless it is blank in all the sets.
        """
        by_line: list[Sequence[str | None]] = []
        for texts in zip(*(reference.lines for reference in self.references), strict=True):
            if any(texts):
                by_line.append([text or None for text in texts])
            else:
                by_line.append(texts)
        return list(zip(*by_line, strict=True))


def evaluate(
    model: "str | Path | Translator",
    test: str | Path,
    *,
    beam: int | None = None,
    split: Split | None = "never",
    tokenize: str | None = "",
    ter: bool = False,
    rouge: bool = False,
    output: str | Path | None = None,
    data: dict[str, Any] | None = None,
    report: Report = warnings_only,
    src: str | None = None,
    tgt: str | None = None,
    glossary: Mapping[str, str] | str | Path | None = None,
    memory: "MemoryData | Memory | None" = None,
    raw: bool = False,
) -> MetricResults:
    """Translate a test set, and return its `bleu` and `chrf`, each with a score and a signature.

    `test` names pairs in any form that `amt train --train` takes, and `data` holds keys of the
    config's `[data]` for reading them, such as `encoding`. `output` is a file for the translations.
    The other options are the flags of `amt eval`. Reasons to distrust the scores go to `report`.
    """
    from annotated_mt.translation.translator import Translator  # Scoring files needs no torch.

    if not isinstance(model, Translator):
        model = Translator.load(model, src=src, tgt=tgt, report=report)
    model = Translator(model.engine_for(src, tgt))
    scorer = Scorer(model.tgt, tokenize or "", ter=ter, rouge=rouge)
    config = load_config(None, {f"data.{key}": value for key, value in (data or {}).items()})
    terms = None if glossary is None else Glossary.of(glossary, model.src, model.tgt, report)
    approved = None if memory is None else model.load_memory(memory, report=report)
    search = Search(beam=beam, split=split, raw=bool(raw), glossary=terms, memory=approved)
    files_to_write = [Path(output)] if output else []
    outputs = translate_test(
        [("The output", model)], test, search, config.data, scorer, files_to_write, report
    )
    [system] = outputs.systems
    if output:
        write_lines(Path(output), system.lines)
    [scores], _ = score_systems(outputs, scorer, report)
    if terms:
        scores["terms"] = outputs.fidelity(system)["terms"]
    return scores


def translate_test(
    models: "Sequence[tuple[str, Translator]]",
    test: str | Path | Corpus,
    search: Search,
    reading: DataConfig,
    scorer: Scorer,
    files_to_write: Sequence[Path],
    report: Report,
) -> SystemOutputs:
    """Read the test set, and translate its sources with each of the named models.

    `reading` says how to read the test set. Nothing is scored or written here. But translating is
    slow, so what would fail afterwards is refused first: one of the `files_to_write` that is the
    test set's own, and a reference that is too long for the `scorer`.
    """
    first_name, first_model = models[0]
    for name, model in models:
        if (model.src, model.tgt) != (first_model.src, first_model.tgt):
            raise InputError(
                f"{name} translates {model.src} to {model.tgt}, but {first_name} "
                f"{first_model.src} to {first_model.tgt}. Compare models of one language pair."
            )
    # The test set is read in the model's languages, unless the user has named its sides.
    model_languages = {"src": first_model.src, "tgt": first_model.tgt}
    reading = DataConfig.parse(model_languages | reading.model_dump(exclude_unset=True))
    if are_two_languages(first_model.src, reading.src) or are_two_languages(
        first_model.tgt, reading.tgt
    ):
        report(
            Warn(
                f"{first_name} translates {first_model.src} to {first_model.tgt}, not "
                f"{reading.src} to {reading.tgt}."
            )
        )
    corpus = test if isinstance(test, Corpus) else open_corpus(str(test), reading)
    for path in files_to_write:
        check_output(path, [*corpus.files, *(search.memory.files if search.memory else [])])
    pairs = corpus.read_whole(report)
    sources = [pair.source for pair in pairs]
    reference = NamedLines(corpus.name, [pair.target for pair in pairs])
    scorer.check_line_lengths(reference.name, reference.lines)
    if search.memory and (known := sum(map(bool, map(search.memory.exact_match, sources)))):
        report(Note(f"The memory has {known:,} of the {plural(len(sources), 'line')} to score."))

    # A raw translation is not given the glossary, which then serves only to count the terms.
    translating_search = replace(search, glossary=None) if search.raw else search
    options = vars(translating_search)
    systems = []
    confidences = {}
    for name, model in models:
        best = [nbest[0] for nbest in model.search(sources, **options, report=report)]
        systems.append(NamedLines(name, [translation.text for translation in best]))
        confidences[name] = [translation.confidence for translation in best]
    return SystemOutputs(systems, [reference], sources, search.glossary, confidences)


def read_outputs(
    hypotheses: Sequence[Path],
    references: Sequence[Path],
    source: Path | None,
    encoding: str,
    report: Report,
    language: str = "",
) -> SystemOutputs:
    """Read files of translations and references, and the source if it is given, line beside line.

    Each is plain text, or in WMT's XML or SGML. A WMT file may hold several systems and sets of
    references, and then those in `language` are taken.
    """
    roles = {"hyp": hypotheses, "ref": references, "src": [source] if source else []}
    files = [(role, path) for role, paths in roles.items() for path in paths]
    texts: dict[str, list[NamedLines]] = {role: [] for role in roles}
    if any(wmt_form(path, encoding) for _, path in files):
        from annotated_mt.corpus.readers.testsets import side_by_side  # It loads lxml.

        for column in side_by_side(files, language, encoding, report):
            texts[column.role].append(NamedLines(column.name, column.texts))
    else:
        rows = zip_lines([path for _, path in files], encoding)
        columns = zip(*rows, strict=True)  # There are none if all the files are empty.
        for (role, path), lines in zip(files, columns, strict=False):
            texts[role].append(NamedLines(str(path), lines))
    if not any(any(reference.lines) for reference in texts["ref"]):
        raise InputError(f"{references[0]} holds no text. Check that it is the right file.")
    return SystemOutputs(texts["hyp"], texts["ref"], texts["src"][0].lines if source else None)


def score_systems(
    outputs: SystemOutputs, scorer: Scorer, report: Report
) -> tuple[list[MetricResults], list[str]]:
    """Each system's scores, and the reasons to distrust them, which are also sent to `report`."""
    texts = [*outputs.references, *outputs.systems]
    for text in texts:
        scorer.check_line_lengths(text.name, text.lines)
    warnings = list(dict.fromkeys(find_caveats(texts, len(outputs.references), scorer.tokenizer)))
    for warning in warnings:
        report(Warn(warning))
    references = outputs.reference_sets()
    if missing := sum(lines.count(None) for lines in references):
        report(Note(f"{plural(missing, 'blank line')} of the references count as missing."))
    scores = paired_bootstrap([system.lines for system in outputs.systems], references, scorer)
    if scorer.rouge:
        for system_scores, system in zip(scores, outputs.systems, strict=True):
            system_scores |= scorer.rouge.score(system.lines, references)
    return scores, warnings
