import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annotated_mt.cli import options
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
    src: options.Src = None,
    tgt: options.Tgt = None,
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
    device: options.Device = None,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    assignments: options.Assignments = None,
) -> None:
    """Train a translator from parallel text, or resume the run in --out.

    DATA is a prefix (corpus/train for train.en and train.de), two files (a.txt,b.txt; also .srt,
    .vtt, .sgm), a file of pairs (.tsv, .txt, .csv, .jsonl, .json, .parquet, .xlsx, .tmx, .po, .xlf,
    WMT's .xml, or lines of source ||| target), a folder of .po files, or hf:NAME:CONFIG:SPLIT.

    With no budget, training stops when validation stops improving.
    """
    data = {"src": src, "tgt": tgt, "train": train, "valid": valid, "test": test}
    budget = {"time": time, "steps": steps, "epochs": epochs}
    settings = options.overrides(
        assignments,
        data=data | {"encoding": encoding, "columns": columns},
        training=budget | {"seed": seed, "init": init, "device": device},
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
    if before := summary.get("before"):
        show(f"Before fine-tuning, it was {before['valid_bleu']:.2f}.")
    if general := summary.get("general"):
        show("On general text, BLEU went from {before:.2f} to {after:.2f}.".format(**general))
    if scores := summary.get("test"):
        show(f"Test BLEU {scores['bleu']['score']:.2f}, chrF {scores['chrf']['score']:.2f}.")
    show(printable(f"The model is in {out / 'model'}."))
