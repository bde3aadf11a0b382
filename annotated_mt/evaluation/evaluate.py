"""Scoring models on a test set, or files of translations against files of references."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from annotated_mt.config import Config, Split
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.corpus.glossary import Glossary
from annotated_mt.corpus.readers.aligned import zip_lines
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.evaluation.caveats import find_caveats
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.evaluation.significance import compare
from annotated_mt.events import Note, Report, Warn, plural, warnings_only
from annotated_mt.files import check_output, write_lines
from annotated_mt.formats.sniff import wmt_form
from annotated_mt.languages import are_two_languages
from annotated_mt.settings import load_config

if TYPE_CHECKING:
    from annotated_mt.translation.translator import Translator

Scores = dict[str, dict[str, Any]]  # By metric.


class Text(NamedTuple):
    name: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Outputs:
    """What several systems made of one test set."""

    systems: list[Text]
    references: list[Text]
    sources: Sequence[str] | None = None
    glossary: Glossary | None = None

    def fidelity(self, system: Text) -> dict[str, Any]:
        """What it kept of the sources, if those are known."""
        from annotated_mt.evaluation.fidelity import fidelity

        references = [text.lines for text in self.references]
        return (
            fidelity(self.sources, system.lines, references, self.glossary) if self.sources else {}
        )

    def reference_sets(self) -> list[Sequence[str | None]]:
        """A blank line is a missing reference, unless it is blank in all the sets."""
        rows = zip(*(text.lines for text in self.references), strict=True)
        filled = ([line or None for line in row] if any(row) else row for row in rows)
        return list(zip(*filled, strict=True))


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
    raw: bool = False,
) -> Scores:
    """Translate the DATA `test`, and return its `bleu` and `chrf`, each a score and a signature.

    `output` keeps the translations. `data` holds keys of the config's `[data]`, such as `encoding`.
    """
    from annotated_mt.translation.translator import Translator  # Scoring files needs no torch.

    if not isinstance(model, Translator):
        model = Translator.load(model, src=src, tgt=tgt, report=report)
    model = Translator(model.engine_for(src, tgt))
    scorer = Scorer(model.tgt, tokenize or "", ter=ter, rouge=rouge)
    planned = [Path(output)] if output else []
    config = load_config(None, {f"data.{key}": value for key, value in (data or {}).items()})
    terms = None if glossary is None else Glossary.of(glossary, model.src, model.tgt, report)
    search = Search(beam=beam, split=split, raw=bool(raw), glossary=terms)
    outputs = translate_test([("The output", model)], test, search, config, planned, report, scorer)
    if output:
        write_lines(Path(output), outputs.systems[0].lines)
    scores = judge(outputs, scorer, report)[0][0]
    return scores | {"terms": outputs.fidelity(outputs.systems[0])["terms"]} if terms else scores


def translate_test(
    models: "Sequence[tuple[str, Translator]]",
    test: str | Path,
    search: Search,
    config: Config,
    planned: Sequence[Path],
    report: Report,
    scorer: Scorer | None = None,
) -> Outputs:
    """The `planned` outputs and the `scorer`'s limits are checked before any translating."""
    first_name, first = models[0]
    for name, model in models:
        if (model.src, model.tgt) != (first.src, first.tgt):
            raise InputError(
                f"{name} translates {model.src} to {model.tgt}, but {first_name} {first.src} to "
                f"{first.tgt}. Compare models of one language pair."
            )
    config = config.with_defaults(data={"src": first.src, "tgt": first.tgt})
    ours, theirs = (first.src, first.tgt), (config.data.src, config.data.tgt)
    if any(map(are_two_languages, ours, theirs)):
        report(Warn(f"{first_name} translates {' to '.join(ours)}, not {' to '.join(theirs)}."))
    corpus = open_corpus(str(test), config.data)
    for path in planned:
        check_output(path, corpus.files)
    pairs = corpus.read_whole(report)
    sources, reference = [p.source for p in pairs], Text(str(test), [p.target for p in pairs])
    if scorer:
        scorer.check_limits(*reference)
    options = vars(search) | ({"glossary": None} if search.raw else {})  # Then it only counts.
    systems = [
        Text(name, model.translate(sources, **options, report=report)) for name, model in models
    ]
    return Outputs(systems, [reference], sources, search.glossary)


def read_outputs(
    hypotheses: Sequence[Path],
    references: Sequence[Path],
    source: Path | None,
    encoding: str,
    report: Report,
    language: str = "",
) -> Outputs:
    """`language` chooses among the references and systems of a WMT file that has several."""
    roles = {"hyp": hypotheses, "ref": references, "src": [source] if source else []}
    files = [(role, path) for role, paths in roles.items() for path in paths]
    texts: dict[str, list[Text]] = {role: [] for role in roles}
    if any(wmt_form(path, encoding) for _, path in files):
        from annotated_mt.corpus.readers.testsets import side_by_side  # It loads lxml.

        for column in side_by_side(files, language, encoding, report):
            texts[column.role].append(Text(column.name, column.texts))
    else:
        rows = zip_lines([path for _, path in files], encoding)
        for (role, path), lines in zip(files, zip(*rows, strict=True), strict=False):
            texts[role].append(Text(str(path), lines))
    if not any(any(text.lines) for text in texts["ref"]):
        raise InputError(f"{references[0]} holds no text. Check that it is the right file.")
    return Outputs(texts["hyp"], texts["ref"], texts["src"][0].lines if source else None)


def judge(outputs: Outputs, scorer: Scorer, report: Report) -> tuple[list[Scores], list[str]]:
    """Each system's scores, and the reasons to doubt them, which are also reported."""
    texts = [*outputs.references, *outputs.systems]
    for text in texts:
        scorer.check_limits(*text)
    warnings = list(dict.fromkeys(find_caveats(texts, len(outputs.references), scorer.tokenizer)))
    for warning in warnings:
        report(Warn(warning))
    references = outputs.reference_sets()
    if missing := sum(lines.count(None) for lines in references):
        report(Note(f"{plural(missing, 'blank line')} of the references count as missing."))
    scores = compare([system.lines for system in outputs.systems], references, scorer)
    if scorer.rouge:
        for own, system in zip(scores, outputs.systems, strict=True):
            own |= scorer.rouge.score(system.lines, references)
    return scores, warnings
