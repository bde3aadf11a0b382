"""Scoring a model on a test set, or files of translations against files of references."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annotated_mt.data.corpus import open_corpus
from annotated_mt.data.formats.aligned import zip_lines
from annotated_mt.decoding.options import Split
from annotated_mt.errors import InputError
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import Report, warnings_only
from annotated_mt.files import check_output, write_lines
from annotated_mt.settings import data_config

if TYPE_CHECKING:
    from annotated_mt.decoding.translator import Translator


def evaluate(
    model: "str | Path | Translator",
    test: str | Path,
    *,
    beam: int | None = None,
    split: Split = "never",
    tokenize: str = "",
    output: str | Path | None = None,
    data: dict[str, Any] | None = None,
    report: Report = warnings_only,
) -> dict[str, dict[str, Any]]:
    """Translate the DATA `test`, and return its `bleu` and `chrf`, each a score and a signature.

    `output` keeps the translations. `data` holds keys of the config's `[data]`, such as `encoding`.
    """
    from annotated_mt.decoding.translator import Translator  # Scoring files needs no torch.

    if not isinstance(model, Translator):
        model = Translator.load(model, report=report)
    scorer = Scorer(model.tgt, tokenize)
    corpus = open_corpus(
        str(test), data_config({"src": model.src, "tgt": model.tgt} | (data or {}))
    )
    if output:
        check_output(Path(output), corpus.files)
    pairs = corpus.read_whole(report)
    translations = model.translate(
        [pair.source for pair in pairs], beam, split=split, report=report
    )
    if output:
        write_lines(Path(output), translations)
    return scorer.score(translations, [[pair.target for pair in pairs]])


def evaluate_files(
    hypotheses: Sequence[Path],
    references: Sequence[Path],
    scorer: Scorer,
    encoding: str,
    report: Report,
) -> list[dict[str, dict[str, Any]]]:
    """The scores of each file of hypotheses."""
    columns = list(zip(*zip_lines([*hypotheses, *references], encoding, report), strict=True))
    if not columns:
        raise InputError(f"{references[0]} holds no text. Check that it is the right file.")
    systems, reference_sets = columns[: len(hypotheses)], columns[len(hypotheses) :]
    return [scorer.score(system, reference_sets) for system in systems]
