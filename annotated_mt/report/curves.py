"""A run's metrics as SVG. Only our own words go in, so matplotlib never reads a user's."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

CURVES = {
    "Loss": {"loss": "training (smoothed targets)", "valid_loss": "validation"},
    "Validation BLEU": {"valid_bleu": "greedy"},
    "Learning rate": {"learning_rate": ""},
    "Target tokens a second": {"tokens_per_second": ""},
}
INK = "#010203"  # Stands for the page's own colour of text, which changes in the dark.
STYLE: Any = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
} | dict.fromkeys(
    ["text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], INK
)


def draw_curves(metrics: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """The SVG of each curve that has points, by its title."""
    lines = [line for line in metrics if "averaged" not in line]
    drawn = {}
    with matplotlib.rc_context(matplotlib.rcParamsDefault | STYLE):
        for title, series in CURVES.items():
            figure = Figure(figsize=(3.1, 2.2), layout="constrained")
            axes = figure.subplots()
            for key, label in series.items():
                points = [(line["step"], line[key]) for line in lines if line.get(key) is not None]
                is_validation = key.startswith("valid")
                if points:
                    axes.plot(
                        *zip(*points, strict=True),
                        label=label,
                        color="#e08214" if is_validation else "#3b87e0",
                        marker="." if is_validation or len(points) == 1 else "",
                    )
            if not axes.lines:
                continue
            axes.set(xlabel="step", xlim=(0, None), ylim=(0, 1.05 * axes.get_ylim()[1]))
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            if len(series) > 1:
                axes.legend()
            svg = io.StringIO()
            unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            figure.savefig(svg, format="svg", transparent=True, metadata=unsigned)
            drawn[title] = "<svg" + svg.getvalue().partition("<svg")[2].replace(INK, "currentColor")
    return drawn
