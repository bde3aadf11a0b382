"""The page of `amt eval --html`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from annotated_mt.evaluation.analysis import FAULTS, differences, faults, length_groups, word_gaps
from annotated_mt.evaluation.evaluate import Outputs, Scores
from annotated_mt.evaluation.fidelity import KINDS, broken_kinds
from annotated_mt.evaluation.scores import LABELS, Scorer
from annotated_mt.report.page import write_page


def write_eval_page(
    path: Path, outputs: Outputs, scores: list[Scores], warnings: list[str], scorer: Scorer
) -> None:
    references = outputs.reference_sets()
    rows = [
        sentence_row(outputs, line, versions, scorer)
        for line, versions in enumerate(zip(*references, strict=True))
    ]
    groups = length_groups(["".join(row["reference"]) for row in rows])

    def bleu(lines: Sequence[str], chosen: Sequence[int]) -> Any:
        wanted: Any = [[texts[line] for line in chosen] for texts in references]
        return scorer.bleu.corpus_score([lines[line] for line in chosen], wanted)

    systems = [
        {
            "name": name,
            "scores": scores[index],
            "bleu": bleu(lines, range(len(lines))),
            "by_length": [bleu(lines, group).score for _, group in groups],
            "words": word_gaps(lines, references),
            "faults": Counter(fault for row in rows for fault in row["faults"][index]),
        }
        for index, (name, lines) in enumerate(outputs.systems)
    ]
    is_known = dict.fromkeys(KINDS, bool(outputs.sources)) | {"terms": bool(outputs.glossary)}
    write_page(
        path,
        "eval",
        systems=systems,
        references=[text.name for text in outputs.references],
        warnings=warnings,
        labels=LABELS,
        groups=groups,
        faults=FAULTS | {kind: KINDS[kind] for kind in KINDS if is_known[kind]},
        has_source=outputs.sources is not None,
        data=rows,
    )


def sentence_row(
    outputs: Outputs, line: int, versions: Sequence[str | None], scorer: Scorer
) -> dict[str, Any]:
    source = outputs.sources[line] if outputs.sources else None
    wanted = [text for text in versions if text is not None]
    texts = [system.lines[line] for system in outputs.systems]
    reference, *marked = differences(wanted[0], texts)
    chrf = {text: scorer.metrics["chrf"].sentence_score(text, wanted).score for text in set(texts)}

    def faults_of(text: str) -> list[str]:
        lost = broken_kinds(source, text, wanted, outputs.glossary) if source else []
        return list(dict.fromkeys(faults(text, source, wanted) + lost))

    return {
        "source": source,
        "reference": reference,
        "others": wanted[1:],
        "outputs": marked,
        "chrf": [round(chrf[text], 1) for text in texts],
        "faults": [faults_of(text) for text in texts],
    }
