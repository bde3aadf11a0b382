"""Draw the figures of docs/walkthrough.md from the code that they explain.

python scripts/draw_walkthrough.py RUN
"""

import argparse
from pathlib import Path

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from annotated_mt.config import TrainingConfig
from annotated_mt.model.masks import subsequent_mask
from annotated_mt.model.positions import sinusoids
from annotated_mt.report.trace import trace_sentence
from annotated_mt.runtime import Runtime
from annotated_mt.storage.model_files import load_model
from annotated_mt.training.loss import LabelSmoothing
from annotated_mt.training.schedule import learning_rate, noam_rate

CPU = Runtime(torch.device("cpu"))


def grid(axes: Axes, values: torch.Tensor, rows: list[str], columns: list[str]) -> None:
    axes.imshow(values, cmap="Blues", vmin=0, vmax=1)
    # The font has no glyph for SentencePiece's space, and a $ must not start a formula.
    rows, columns = ([piece.replace("\u2581", "_") for piece in each] for each in (rows, columns))
    axes.set_yticks(range(len(rows)), rows, parse_math=False)
    axes.set_xticks(range(len(columns)), columns, parse_math=False, rotation=90)
    axes.tick_params(length=0)


def draw_mask(figure: Figure, read: list[str], written: list[str]) -> None:
    axes = figure.subplots()
    grid(axes, 0.7 * subsequent_mask(len(read)), written, read)
    axes.set(xlabel="may read", ylabel="to predict")


def draw_positions(figure: Figure) -> None:
    table, (left, right) = sinusoids(torch.arange(60), 128), figure.subplots(1, 2)
    left.imshow(table.T, cmap="RdBu", aspect="auto")
    left.set(xlabel="position", ylabel="dimension")
    for dimension in (8, 16, 24):
        right.plot(table[:, dimension], label=f"{dimension}")
    right.set(xlabel="position", ylim=(-1.1, 1.7))
    right.legend(title="dimension", ncols=3, frameon=False, loc="upper center")


def draw_schedule(figure: Figure) -> None:
    axes, steps = figure.subplots(), range(1, 20_001, 50)
    for d_model, warmup in (512, 4000), (512, 8000), (256, 4000):
        rates = [noam_rate(step, d_model, warmup) for step in steps]
        axes.plot(steps, rates, label=f"d_model {d_model}, warm-up {warmup:,}")
    config = TrainingConfig(learning_rate=noam_rate(4000, 512, 4000), warmup=4000, cooldown=0.5)
    cooled = [learning_rate(step, step / 20_000, config) for step in steps]
    axes.plot(steps, cooled, "C0--", label="with a cool-down")
    axes.set(xlabel="step", ylabel="learning rate")
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def draw_targets(figure: Figure, pieces: list[str]) -> None:
    """The loss's gradient is p - q. With equal logits p is 1 / V, so the gradient gives q."""
    size, axes = len(pieces), figure.subplots()
    logits = torch.zeros(size, size, requires_grad=True)
    LabelSmoothing(0.1)(logits, torch.eye(size), torch.arange(size)).backward()
    q = 1 / size - logits.grad
    grid(axes, q.sqrt(), pieces, pieces)
    for row, column in torch.cartesian_prod(torch.arange(size), torch.arange(size)).tolist():
        colour = "white" if row == column else "black"
        axes.text(column, row, f"{q[row, column]:.2f}", ha="center", va="center", color=colour)
    axes.set(xlabel="probability asked for", ylabel="true piece")


def draw_attention(figure: Figure, heads: torch.Tensor, rows: list[str], keys: list[str]) -> None:
    for head, axes in enumerate(figure.subplots(1, len(heads), sharey=True, squeeze=False)[0]):
        grid(axes, heads[head], rows, keys)
        axes.set_title(f"head {head + 1}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("--text", default="A brown dog has caught the ball.")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "docs/figures")
    arguments = parser.parse_args()
    traced = trace_sentence(load_model(arguments.model), arguments.text, CPU)
    written = [choices[0].piece for choices in traced.choices]
    figures = {
        "mask": ((3.6, 3.4), draw_mask, [traced.start, *written[:-1]], written),
        "positions": ((8, 2.8), draw_positions),
        "attention": ((9, 3.2), draw_attention, traced.maps["source"][-1], written, traced.source),
        "targets": ((3.8, 3.4), draw_targets, written[:5]),
        "schedule": ((8, 2.8), draw_schedule),
    }
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name, (size, draw, *values) in figures.items():
        figure = Figure(figsize=size, layout="constrained")
        draw(figure, *values)
        figure.savefig(arguments.out / f"{name}.png", dpi=90, metadata={"Software": None})


if __name__ == "__main__":
    main()
