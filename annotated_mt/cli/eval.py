from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.streams import show
from annotated_mt.cli.terminal import json_line, printable, terminal
from annotated_mt.config import DataConfig
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.files import check_output, write_lines

Files = list[Path] | None


@flags.search_flags("nbest", split="never")
def command(
    models: Annotated[Files, Argument(metavar="MODEL", help=flags.MODEL)] = None,
    *,
    test: Annotated[str | None, Option(metavar="DATA", help="Pairs to score MODEL on.")] = None,
    hyp: Annotated[Files, Option(metavar="FILE", help="Translations. May be repeated.")] = None,
    ref: Annotated[Files, Option(metavar="FILE", help="References. May be repeated.")] = None,
    source: Annotated[
        Path | None, Option(metavar="FILE", help="What --hyp translates, for the page.")
    ] = None,
    src: flags.Src = None,
    tgt: flags.Tgt = None,
    glossary: flags.GlossaryFile = None,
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
    amt eval --hyp FILE --ref FILE --tgt de
    """
    from annotated_mt.corpus.glossary import Glossary, read_glossary
    from annotated_mt.evaluation.evaluate import judge, read_outputs, translate_test
    from annotated_mt.evaluation.scores import Scorer

    def terms(src: str, tgt: str) -> Glossary | None:
        reading = DataConfig(src=src, tgt=tgt, encoding=encoding or "")
        return read_glossary(glossary, reading, terminal) if glossary else None

    if output and html and output.resolve() == html.resolve():
        raise InputError(f"--output and --html are both {html}. Name two files.")
    is_searching = replace(search, split=None) != Search()
    if models and test and not (hyp or ref or source):
        if output and len(models) > 1:
            raise InputError("--output keeps one model's translations. Give one MODEL.")
        config = flags.reading_config(
            assignments, src=src, tgt=tgt, encoding=encoding, columns=columns
        )
        planned = [path for path in (output, html) if path]
        for path in planned:
            check_output(path, filter(None, [glossary]))

        from annotated_mt.convert.loading import is_huggingface
        from annotated_mt.translation.translator import Translator

        def load(model: Path) -> Translator:
            """Our own models have one direction, so for them the flags only name DATA's sides."""
            how: Any = {"engine": engine, "device": device, "precision": precision}
            how |= {"src": src, "tgt": tgt} if is_huggingface(model) else {}
            return Translator.load(model, **how, report=terminal)

        named = [(str(each), load(each)) for each in models]
        language = named[0][1].tgt
        scorer = Scorer(language, tokenize, ter=ter, rouge=rouge)
        search = replace(search, glossary=terms(named[0][1].src, language))
        outputs = translate_test(named, test, search, config, planned, terminal, scorer)
        if output:
            write_lines(output, outputs.systems[0].lines)
    elif hyp and ref and not (models or test or output or is_searching):
        if not (tgt or tokenize):
            raise InputError(
                "BLEU depends on the language. Give it, as in --tgt de, or --tokenize."
            )
        if html:
            check_output(html, [*hyp, *ref, *filter(None, [source, glossary])])
        scorer = Scorer(tgt or "", tokenize, ter=ter, rouge=rouge)
        outputs = read_outputs(hyp, ref, source, encoding or "", terminal, tgt or "")
        if glossary and not source:
            raise InputError("To count the terms of --glossary in files, give --source too.")
        outputs = replace(outputs, glossary=terms(src or "", tgt or ""))
    else:
        raise InputError(
            "Score either a model or files. --output and the flags of a search go only with a "
            "model, and --source only with files.\n"
            "  amt eval MODEL --test DATA\n  amt eval --hyp FILE --ref FILE --tgt de"
        )
    scores, warnings = judge(outputs, scorer, terminal)
    names = [system.name for system in outputs.systems]
    kept = [outputs.fidelity(system) for system in outputs.systems]
    how = {"raw": search.raw} if models else {}
    if as_json:
        systems = [
            {"name": n, **a, **b, **how} for n, a, b in zip(names, scores, kept, strict=True)
        ]
        show(json_line({"systems": systems}))
    else:
        show(table(names, scores), *notes(names, kept, search.raw if models else None))
    if html:
        from annotated_mt.report.eval_page import write_eval_page

        write_eval_page(html, outputs, scores, warnings, scorer)
        terminal.say(f"Wrote {html}.")


def notes(names: list[str], kept: list[dict[str, Any]], raw: bool | None) -> list[str]:
    how = "as they are (--raw)" if raw else "with their case and spans looked after (no --raw)"
    lines = [] if raw is None else [f"Lines were translated {how}."]
    for name, own in zip(names, kept, strict=True):
        if own:
            counts = ", ".join(f"{kind} {count:,}" for kind, count in own["broken"].items())
            terms = (
                " Terms used: {found:,} of {expected:,}.".format(**own["terms"])
                if "terms" in own
                else ""
            )
            lines.append(printable(f"Lines that {name} broke: {counts}.{terms}"))
    return ["", *lines] if lines else []


def table(names: list[str], scores: list[dict[str, dict[str, Any]]]) -> str:
    from annotated_mt.evaluation.scores import LABELS

    def cell(result: dict[str, Any]) -> str:
        text = f"{result['score']:5.2f}" + (f" ± {result['ci']:.2f}" if "ci" in result else "")
        if "p_value" in result:
            text += f"  p = {result['p_value']:.3f}{'*' * (result['p_value'] < 0.05)}"
        return text

    rows = [[*(LABELS[metric] for metric in scores[0]), "System"]]
    rows += [[*map(cell, own.values()), name] for name, own in zip(names, scores, strict=True)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += ["", "± is a 95% confidence interval."]
    if len(names) > 1:
        lines[-1] += " * differs from the first system, at p < 0.05."
    lines += [f"{LABELS[metric]}: {result['signature']}" for metric, result in scores[0].items()]
    return printable("\n".join(lines))
