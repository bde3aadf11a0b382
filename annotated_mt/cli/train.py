"""`amt train`: train a translator, or resume a run."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.streams import show
from annotated_mt.cli.terminal import printable, terminal
from annotated_mt.run.budget import Stopwatch
from annotated_mt.settings import load_config, shipped_configs


def command(
    out: Annotated[Path, Option(metavar="RUN", help="The folder for the model and the logs.")],
    config: Annotated[
        str | None,
        Argument(metavar="CONFIG", help=f"A TOML file, or {', '.join(shipped_configs())}."),
    ] = None,
    src: flags.Src = None,
    tgt: flags.Tgt = None,
    train: Annotated[
        list[str] | None, Option(metavar="DATA", help="Training pairs. May be repeated.")
    ] = None,
    valid: Annotated[
        str | None, Option(metavar="DATA", help="Validation pairs. By default some are held out.")
    ] = None,
    test: Annotated[
        str | None, Option(metavar="DATA", help="Pairs to score once, at the end.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="10m", help="How long the command may take, apart from --test.")
    ] = None,
    steps: Annotated[int | None, Option(min=1, metavar="N", help="The budget in updates.")] = None,
    epochs: Annotated[int | None, Option(min=1, metavar="N", help="The budget in epochs.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The random seed.")] = None,
    init: Annotated[
        str | None, Option(metavar="MODEL", help="Fine-tune a run, a model folder or hf:NAME.")
    ] = None,
    mono: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Plain text, as FILE.de or de=FILE. May be repeated."),
    ] = None,
    teacher: Annotated[
        str | None,
        Option(metavar="MODEL", help="Learn from this model's translations of the sources."),
    ] = None,
    device: flags.Device = None,
    encoding: flags.Encoding = None,
    columns: flags.Columns = None,
    assignments: flags.Assignments = None,
) -> None:
    """Train a translator from parallel text, or resume the run in --out.

    DATA is a prefix (corpus/train for train.en and train.de), two files (a.txt,b.txt; also .srt,
    .vtt, .sgm), a file of pairs (.tsv, .txt, .csv, .jsonl, .json, .parquet, .xlsx, .tmx, .po, .xlf,
    WMT's .xml, or lines of source ||| target), a folder of .po files, or hf:NAME:CONFIG:SPLIT.

    --src and --tgt may name several languages, as in --tgt de,fr,cs. --mono text in a target
    language is back-translated, and that in a source language is translated by the --teacher.

    With no budget, training stops when validation stops improving.
    """
    stopwatch = Stopwatch()
    data = {"src": src, "tgt": tgt, "train": train, "valid": valid, "test": test}
    budget = {"time": time, "steps": steps, "epochs": epochs}
    settings = flags.overrides(
        assignments,
        data=data | {"mono": mono, "encoding": encoding, "columns": columns},
        training=budget | {"seed": seed, "init": init, "teacher": teacher, "device": device},
    )
    from annotated_mt.storage.migrations import RETIRED_KEYS

    # Importing torch takes seconds, so we look for a slip in the settings first.
    load_config(config, settings, ignored=RETIRED_KEYS)

    from annotated_mt.run.context import TrainingRequest
    from annotated_mt.run.train import carry_out
    from annotated_mt.run.verdict import verdict
    from annotated_mt.storage.run_folder import RunFolder

    summary = carry_out(TrainingRequest(config, settings), out, stopwatch, terminal)
    has_several_processes = os.environ.get("WORLD_SIZE", "1") != "1"
    if has_several_processes and os.environ.get("RANK", "0") != "0":
        return  # Under torchrun, the first process speaks for all.
    for line in summary_lines(summary):
        show(printable(line))
    show(printable(f"The model is in {out / 'model'}."), "")
    for line in verdict(summary, RunFolder(out)):
        show(printable(line))


def summary_lines(summary: dict[str, Any]) -> Iterator[str]:
    """Yield the lines that `amt train` prints at the end, from the run's summary.json."""
    best = summary["best"]
    trained = (
        f"Trained for {summary['steps']:,} steps ({summary['epochs']:.1f} epochs, "
        f"{summary['seconds']:,.0f} s in all)"
    )
    if summary["stopped_by"] == "patience":
        trained += ", until validation stopped improving"
    yield f"{trained}."
    yield f"Validation BLEU {best['valid_bleu']:.2f} (greedy, raw), at step {best['step']:,}."
    for name, figures in summary.get("directions", {}).items():
        test = f", test {figures['test']['bleu']['score']:.2f}" if "test" in figures else ""
        yield f"  {name}: {figures['valid_bleu']:.2f}{test}, from {figures['pairs']:,} pairs"
    if stages := summary.get("stages"):
        yield f"All stages together took {sum(stage['seconds'] for stage in stages):,.0f} s."
    if "teacher" in summary:
        yield from teacher_and_student(summary)
    if before := summary.get("before"):
        yield f"Before fine-tuning, it was {before['valid_bleu']:.2f}."
    if general := summary.get("general"):
        yield "On general text, BLEU went from {before:.2f} to {after:.2f}.".format(**general)
    if scores := summary.get("test"):
        yield f"Test BLEU {scores['bleu']['score']:.2f}, chrF {scores['chrf']['score']:.2f}."


def teacher_and_student(summary: dict[str, Any]) -> Iterator[str]:
    """Yield a table that compares a distilled model with its teacher, in BLEU, size and speed."""
    yield f"On {summary['teacher']['sentences']:,} sentences, each with its own search:"
    yield "             BLEU     Parameters   Sentences a second"
    for name in ("teacher", "student"):
        model = summary[name]
        bleu = "-" if model["bleu"] is None else f"{model['bleu']:.2f}"
        yield f"  {name}{bleu:>8}{model['parameters']:>15,}{model['sentences_per_second']:>21,.1f}"
    if summary["data"]["held_out"]:
        yield "With no --valid, the validation BLEU above is against the teacher's text."
