from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from annotated_mt.cli import options
from annotated_mt.cli.terminal import json_line, printable, terminal
from annotated_mt.errors import InputError

Files = list[Path] | None


def command(
    models: Annotated[Files, Argument(metavar="MODEL", help="Run or model folders.")] = None,
    test: Annotated[str | None, Option(metavar="DATA", help="Pairs to score MODEL on.")] = None,
    hyp: Annotated[Files, Option(metavar="FILE", help="Translations. May be repeated.")] = None,
    ref: Annotated[Files, Option(metavar="FILE", help="References. May be repeated.")] = None,
    tgt: options.Tgt = None,
    beam: options.Beam = None,
    split: options.Split = "never",
    engine: options.Engine = "auto",
    tokenize: Annotated[
        str, Option(metavar="NAME", help="sacreBLEU's tokeniser. By default, the language's own.")
    ] = "",
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Keep MODEL's translations.")
    ] = None,
    as_json: options.Json = False,
    device: options.Device = None,
    precision: options.Precision = "auto",
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    assignments: options.Assignments = None,
) -> None:
    """Score a model, or files of translations, with sacreBLEU's BLEU and chrF.

    \b
    amt eval MODEL --test DATA
    amt eval --hyp FILE --ref FILE --tgt de
    """
    from annotated_mt.evaluation.evaluate import evaluate, evaluate_files
    from annotated_mt.evaluation.scores import Scorer

    if models and test and not (hyp or ref):
        if output and len(models) > 1:
            raise InputError("--output keeps one model's translations. Give one MODEL.")
        data = options.data_keys(assignments, tgt=tgt, encoding=encoding, columns=columns)

        from annotated_mt.decoding.translator import Translator

        translators = [
            Translator.load(
                model, engine=engine, device=device or "auto", precision=precision, report=terminal
            )
            for model in models
        ]
        scores = [
            evaluate(
                t,
                test,
                beam=beam,
                split=split,
                tokenize=tokenize,
                output=output,
                data=data,
                report=terminal,
            )
            for t in translators
        ]
    elif hyp and ref and not (models or test or output or beam):
        if not (tgt or tokenize):
            raise InputError(
                "BLEU depends on the language. Give it, as in --tgt de, or --tokenize."
            )
        scores = evaluate_files(hyp, ref, Scorer(tgt or "", tokenize), encoding or "", terminal)
    else:
        raise InputError(
            "Score either a model or files. --beam and --output go only with a model.\n"
            "  amt eval MODEL --test DATA\n  amt eval --hyp FILE --ref FILE --tgt de"
        )
    named = zip(models or hyp or [], scores, strict=True)
    systems = [{"name": str(name), **score} for name, score in named]
    print(json_line({"systems": systems}) if as_json else table(systems))


def table(systems: list[dict[str, Any]]) -> str:
    lines = ["  BLEU    chrF  system"]
    for system in systems:
        bleu, chrf = system["bleu"]["score"], system["chrf"]["score"]
        lines.append(f"{bleu:6.2f}  {chrf:6.2f}  {printable(system['name'])}")
    for label, metric in (("BLEU", "bleu"), ("chrF", "chrf")):
        signatures = dict.fromkeys(system[metric]["signature"] for system in systems)
        lines += [f"{label}: {signature}" for signature in signatures]
    return "\n".join(lines)
