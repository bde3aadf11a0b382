"""`amt eval`: score models, or files of translations."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.streams import show
from annotated_mt.cli.terminal import json_line, printable, terminal
from annotated_mt.config import EngineName
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.files import check_output, write_lines

if TYPE_CHECKING:
    from annotated_mt.corpus.corpus import Corpus
    from annotated_mt.evaluation.scores import MetricResults
    from annotated_mt.translation.translator import Translator

Paths = list[Path] | None
SIGNIFICANCE_LEVEL = 0.05  # A p-value below this gets a star.


@flags.search_flags("nbest", split="never")
def command(
    models: Annotated[Paths, Argument(metavar="MODEL", help=flags.MODEL)] = None,
    *,
    test: Annotated[
        str | None,
        Option(
            metavar="DATA", help="Pairs to score MODEL on. By default, its run's validation pairs."
        ),
    ] = None,
    hyp: Annotated[Paths, Option(metavar="FILE", help="Translations. May be repeated.")] = None,
    ref: Annotated[Paths, Option(metavar="FILE", help="References. May be repeated.")] = None,
    source: Annotated[
        Path | None, Option(metavar="FILE", help="What --hyp translates, for the page.")
    ] = None,
    src: flags.Src = None,
    tgt: flags.Tgt = None,
    glossary: flags.GlossaryFile = None,
    memory: flags.MemoryData = None,
    search: Search,
    engine: flags.EngineChoice = "auto",
    tokenize: Annotated[
        str, Option(metavar="NAME", help="sacreBLEU's tokeniser. By default, the language's own.")
    ] = "",
    ter: Annotated[bool, Option("--ter", help="Add the translation edit rate.")] = False,
    rouge: Annotated[bool, Option("--rouge", help="Add ROUGE, for summaries.")] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Keep MODEL's translations.")
    ] = None,
    as_json: flags.Json = False,
    html: flags.Html = None,
    device: flags.Device = None,
    precision: flags.PrecisionChoice = "auto",
    encoding: flags.Encoding = None,
    columns: flags.Columns = None,
    assignments: flags.Assignments = None,
) -> None:
    """Score models, or files of translations, with sacreBLEU, and compare each with the first.

    \b
    amt eval MODEL --test DATA
    amt eval RUN
    amt eval --hyp FILE --ref FILE --tgt de
    """
    from annotated_mt.evaluation.evaluate import read_outputs, score_systems, translate_test
    from annotated_mt.evaluation.scores import Scorer

    if output and html and output.resolve() == html.resolve():
        raise InputError(f"--output and --html are both {html}. Name two files.")
    # This command has its own default for `split`, so that one is left out of the comparison.
    has_search_flags = replace(search, split=None) != Search()
    if models and not (hyp or ref or source):
        if output and len(models) > 1:
            raise InputError("--output keeps one model's translations. Give one MODEL.")
        config = flags.reading_config(
            assignments, src=src, tgt=tgt, encoding=encoding, columns=columns
        )
        files_to_write = [path for path in (output, html) if path]
        for path in files_to_write:
            check_output(path, [glossary] if glossary else [])
        translators = [
            (str(model), load_translator(model, src, tgt, engine, device, precision))
            for model in models
        ]
        _, first = translators[0]
        scorer = Scorer(first.tgt, tokenize, ter=ter, rouge=rouge)
        terms = flags.load_glossary(glossary, first.src, first.tgt, encoding)
        approved = first.load_memory(memory, encoding=encoding, report=terminal) if memory else None
        search = replace(search, glossary=terms, memory=approved)
        pairs = test or validation_pairs(models[0], first)
        outputs = translate_test(
            translators, pairs, search, config.data, scorer, files_to_write, terminal
        )
        if output:
            write_lines(output, outputs.systems[0].lines)
    elif hyp and ref and not (models or test or output or memory or has_search_flags):
        if not (tgt or tokenize):
            raise InputError(
                "BLEU depends on the language. Give it, as in --tgt de, or --tokenize."
            )
        if html:
            check_output(html, [path for path in (*hyp, *ref, source, glossary) if path])
        scorer = Scorer(tgt or "", tokenize, ter=ter, rouge=rouge)
        outputs = read_outputs(hyp, ref, source, encoding or "", terminal, tgt or "")
        if glossary and not source:
            raise InputError("To count the terms of --glossary in files, give --source too.")
        terms = flags.load_glossary(glossary, src or "", tgt or "", encoding)
        outputs = replace(outputs, glossary=terms)
    else:
        raise InputError(
            "Score either a model or files. --output, --memory and the flags of a search go only "
            "with a model, and --source only with files.\n"
            "  amt eval MODEL --test DATA\n  amt eval --hyp FILE --ref FILE --tgt de"
        )

    scores, warnings = score_systems(outputs, scorer, terminal)
    names = [system.name for system in outputs.systems]
    fidelities = [outputs.fidelity(system) | outputs.ranking(system) for system in outputs.systems]
    raw = search.raw if models else None  # Nothing is known of how files were translated.
    if as_json:
        show(json_line({"systems": system_records(names, scores, fidelities, raw)}))
    else:
        show(score_table(names, scores), *fidelity_notes(names, fidelities, raw))
    if html:
        from annotated_mt.report.eval_page import write_eval_page

        write_eval_page(html, outputs, scores, warnings, scorer)
        terminal.say(f"Wrote {html}.")


def validation_pairs(model: Path, translator: "Translator") -> "Corpus":
    """The validation pairs of a model's run, with a note on what their score is worth."""
    from annotated_mt.run.inputs import validation_corpus

    corpus = validation_corpus(model, (translator.src, translator.tgt))
    terminal.say(
        f"With no --test, these are the scores on {corpus.name}. The run chose its model by them, "
        "so new text will score a little lower."
    )
    return corpus


def load_translator(
    model: Path,
    src: str | None,
    tgt: str | None,
    engine: EngineName,
    device: str | None,
    precision: str,
) -> "Translator":
    """Load a model to be scored.

    `--src` and `--tgt` choose the direction of a Hugging Face model. For a model that amt saved,
    they only say which sides of the test set to read, which may go by other names than the model's.
    """
    from annotated_mt.convert.loading import is_huggingface
    from annotated_mt.translation.translator import Translator

    if not is_huggingface(model):
        src = tgt = None
    return Translator.load(
        model, src=src, tgt=tgt, engine=engine, device=device, precision=precision, report=terminal
    )


def system_records(
    names: list[str],
    scores: "list[MetricResults]",
    fidelities: list[dict[str, Any]],
    raw: bool | None,
) -> list[dict[str, Any]]:
    """The record that `amt eval --json` prints for each system: its name, scores and faults.

    `fidelities` counts the lines in which each system failed to keep numbers, tags and the like.
    `raw` is the flag `--raw`, or None if the systems are files.
    """
    records = []
    for name, metrics, fidelity in zip(names, scores, fidelities, strict=True):
        record: dict[str, Any] = {"name": name, **metrics, **fidelity}
        if raw is not None:
            record["raw"] = raw
        records.append(record)
    return records


def fidelity_notes(
    names: list[str], fidelities: list[dict[str, Any]], raw: bool | None
) -> list[str]:
    """The lines that `amt eval` prints under its table of scores.

    They say whether `--raw` was given, and in how many lines each system failed to keep numbers,
    tags and the like. `raw` is None if the systems are files. A system's entry in `fidelities` has
    those counts and how well its confidence ranks, and is empty if the sources are not known.
    """
    from annotated_mt.evaluation.ranking import describe_ranking

    lines = []
    if raw is not None:
        how = "as they are (--raw)" if raw else "with their case and spans looked after (no --raw)"
        lines.append(f"Lines were translated {how}.")
    for name, fidelity in zip(names, fidelities, strict=True):
        if not fidelity:
            continue
        counts = ", ".join(f"{kind} {count:,}" for kind, count in fidelity["broken"].items())
        line = f"Lines that {name} broke: {counts}."
        if terms := fidelity.get("terms"):
            line += f" Terms used: {terms['found']:,} of {terms['expected']:,}."
        lines.append(printable(line))
        if judged := fidelity.get("confidence"):
            lines.append(printable(f"The confidence of {name} {describe_ranking(judged)}"))
    return ["", *lines] if lines else []


def score_table(names: list[str], scores: "list[MetricResults]") -> str:
    """A table with a row for each system and a column for each metric, and then the signatures."""
    from annotated_mt.evaluation.scores import METRIC_LABELS

    rows = [[*(METRIC_LABELS[metric] for metric in scores[0]), "System"]]
    for name, metrics in zip(names, scores, strict=True):
        rows.append([*map(score_cell, metrics.values()), name])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    legend = "± is a 95% confidence interval."
    if len(names) > 1:
        legend += f" * differs from the first system, at p < {SIGNIFICANCE_LEVEL}."
    lines += ["", legend]
    for metric, result in scores[0].items():
        lines.append(f"{METRIC_LABELS[metric]}: {result['signature']}")
    return printable("\n".join(lines))


def score_cell(result: dict[str, Any]) -> str:
    """A score with its interval and p-value, if it has them: `36.58 ± 1.71  p = 0.012*`."""
    text = f"{result['score']:5.2f}"
    if "ci" in result:
        text += f" ± {result['ci']:.2f}"
    if "p_value" in result:
        text += f"  p = {result['p_value']:.3f}"
        if result["p_value"] < SIGNIFICANCE_LEVEL:
            text += "*"
    return text
