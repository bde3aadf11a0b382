import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.streams import show
from annotated_mt.cli.terminal import printable, terminal
from annotated_mt.settings import load_config, shipped_configs

Text = str | None


def command(
    out: Annotated[Path, Option(metavar="RUN", help="The folder for the model and the logs.")],
    config: Annotated[
        Text,
        Argument(metavar="CONFIG", help=f"A TOML file, or {', '.join(shipped_configs())}."),
    ] = None,
    src: flags.Src = None,
    tgt: flags.Tgt = None,
    train: Annotated[
        list[str] | None, Option(metavar="DATA", help="Training pairs. May be repeated.")
    ] = None,
    valid: Annotated[
        Text, Option(metavar="DATA", help="Validation pairs. By default some are held out.")
    ] = None,
    test: Annotated[Text, Option(metavar="DATA", help="Pairs to score once, at the end.")] = None,
    time: Annotated[Text, Option(metavar="10m", help="The budget in time.")] = None,
    steps: Annotated[int | None, Option(min=1, metavar="N", help="The budget in updates.")] = None,
    epochs: Annotated[int | None, Option(min=1, metavar="N", help="The budget in epochs.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The random seed.")] = None,
    init: Annotated[
        Text, Option(metavar="MODEL", help="Fine-tune a run, a model folder or hf:NAME.")
    ] = None,
    mono: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Plain text, as FILE.de or de=FILE. May be repeated."),
    ] = None,
    teacher: Annotated[
        Text, Option(metavar="MODEL", help="Learn from this model's translations of the sources.")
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
    data = {"src": src, "tgt": tgt, "train": train, "valid": valid, "test": test}
    budget = {"time": time, "steps": steps, "epochs": epochs}
    settings = flags.overrides(
        assignments,
        data=data | {"mono": mono, "encoding": encoding, "columns": columns},
        training=budget | {"seed": seed, "init": init, "teacher": teacher, "device": device},
    )
    load_config(config, settings)  # A slip in the settings should not wait for torch.

    from annotated_mt.run.train import train as run

    summary = run(config, out=out, settings=settings, report=terminal)
    if os.environ.get("RANK", "0") != "0" and os.environ.get("WORLD_SIZE", "1") != "1":
        return  # Under torchrun, the first process speaks for all.
    best = summary["best"]
    show(
        f"Trained for {summary['steps']:,} steps ({summary['epochs']:.1f} epochs, "
        f"{summary['train_seconds'] + summary['valid_seconds']:,.0f} s)"
        f"{', until validation stopped improving' * (summary['stopped_by'] == 'patience')}."
    )
    show(f"Validation BLEU {best['valid_bleu']:.2f} (greedy, raw), at step {best['step']:,}.")
    for name, own in summary.get("directions", {}).items():
        test_bleu = f", test {own['test']['bleu']['score']:.2f}" if "test" in own else ""
        show(
            printable(f"  {name}: {own['valid_bleu']:.2f}{test_bleu}, from {own['pairs']:,} pairs")
        )
    if stages := summary.get("stages"):
        show(f"All stages together took {sum(stage['seconds'] for stage in stages):,.0f} s.")
    if "teacher" in summary:
        show(side_by_side(summary))
    if before := summary.get("before"):
        show(f"Before fine-tuning, it was {before['valid_bleu']:.2f}.")
    if general := summary.get("general"):
        show("On general text, BLEU went from {before:.2f} to {after:.2f}.".format(**general))
    if scores := summary.get("test"):
        show(f"Test BLEU {scores['bleu']['score']:.2f}, chrF {scores['chrf']['score']:.2f}.")
    show(printable(f"The model is in {out / 'model'}."))


def side_by_side(summary: dict[str, Any]) -> str:
    lines = [f"On {summary['teacher']['sentences']:,} sentences, each with its own search:"]
    lines += ["             BLEU     Parameters   Sentences a second"]
    for name in ("teacher", "student"):
        own = summary[name]
        bleu = "-" if own["bleu"] is None else f"{own['bleu']:.2f}"
        lines += [f"  {name}{bleu:>8}{own['parameters']:>15,}{own['sentences_per_second']:>21,.1f}"]
    if summary["data"]["held_out"]:
        lines += ["With no --valid, the validation BLEU above is against the teacher's text."]
    return "\n".join(lines)
