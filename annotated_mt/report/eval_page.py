"""The page of `amt eval --html`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from annotated_mt.evaluation.analysis import (
    FAULTS,
    find_faults,
    length_groups,
    mark_differences,
    over_and_underused_words,
)
from annotated_mt.evaluation.evaluate import SystemOutputs
from annotated_mt.evaluation.fidelity import BREAKAGES, broken_kinds
from annotated_mt.evaluation.scores import METRIC_LABELS, MetricResults, Scorer
from annotated_mt.report.page import write_page


def write_eval_page(
    path: Path,
    outputs: SystemOutputs,
    scores: list[MetricResults],
    warnings: list[str],
    scorer: Scorer,
) -> None:
    """Write a page with each system's scores, an analysis of its errors, and all the sentences."""
    references = outputs.reference_sets()
    rows = [
        sentence_row(outputs, index, line_references, scorer)
        for index, line_references in enumerate(zip(*references, strict=True))
    ]
    # A row holds its reference cut into parts for highlighting, so those are joined again.
    groups = length_groups(["".join(row["reference"]) for row in rows])

    def bleu_on(lines: Sequence[str], indices: Sequence[int]) -> Any:
        """sacreBLEU's result for a system's `lines`, counting only those at `indices`."""
        some_references: Any = [[reference[index] for index in indices] for reference in references]
        return scorer.bleu.corpus_score([lines[index] for index in indices], some_references)

    systems = [
        {
            "name": name,
            "scores": scores[system_index],
            "bleu": bleu_on(lines, range(len(lines))),
            "by_length": [bleu_on(lines, indices).score for _, indices in groups],
            "words": over_and_underused_words(lines, references),
            "faults": Counter(fault for row in rows for fault in row["faults"][system_index]),
        }
        for system_index, (name, lines) in enumerate(outputs.systems)
    ]
    write_page(
        path,
        "eval",
        systems=systems,
        references=[reference.name for reference in outputs.references],
        warnings=warnings,
        labels=METRIC_LABELS,
        groups=groups,
        faults=listed_faults(outputs),
        has_source=outputs.sources is not None,
        data=rows,
    )


def listed_faults(outputs: SystemOutputs) -> dict[str, str]:
    """The faults that the page lists, with their explanations. Some need sources or a glossary."""
    faults = dict(FAULTS)
    for kind, explanation in BREAKAGES.items():
        can_be_checked = outputs.glossary if kind == "terms" else outputs.sources
        if can_be_checked:
            faults[kind] = explanation
    return faults


def sentence_row(
    outputs: SystemOutputs, index: int, line_references: Sequence[str | None], scorer: Scorer
) -> dict[str, Any]:
    """One line of the test set, for the page's table of sentences.

    It holds the source, the references, and each system's translation with its chrF and its
    faults. The differences are marked against the first reference.
    """
    source = outputs.sources[index] if outputs.sources else None
    references = [reference for reference in line_references if reference is not None]
    translations = [system.lines[index] for system in outputs.systems]
    marked_reference, *marked_translations = mark_differences(references[0], translations)
    chrf = scorer.metrics["chrf"]
    chrf_scores = {text: chrf.sentence_score(text, references).score for text in set(translations)}

    faults = []
    for translation in translations:
        names = find_faults(translation, source, references)
        if source:
            names += broken_kinds(source, translation, references, outputs.glossary)
        faults.append(list(dict.fromkeys(names)))  # Both checks may find changed numbers.
    return {
        "source": source,
        "reference": marked_reference,
        "others": references[1:],
        "outputs": marked_translations,
        "chrf": [round(chrf_scores[text], 1) for text in translations],
        "faults": faults,
    }
