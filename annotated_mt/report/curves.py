"""A run's metrics as plots in SVG.

The page includes the SVG without escaping it, so only numbers and our own labels go in.
"""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Each plot's title, and the keys of metrics.jsonl that it shows, each with its label.
PLOTS = {
    "Loss": {"loss": "training (smoothed targets)", "valid_loss": "validation"},
    "Validation BLEU": {"valid_bleu": "greedy"},
    "Learning rate": {"learning_rate": ""},
    "Target tokens a second": {"tokens_per_second": ""},
}
TRAINING_COLOR = "#3b87e0"
VALIDATION_COLOR = "#e08214"
# Text and axes are drawn in this rare colour, which is then replaced in the SVG by the page's own
# colour of text. So they follow the browser's light or dark mode.
TEXT_COLOR = "#010203"
STYLE: Any = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.color": TEXT_COLOR,
    "axes.edgecolor": TEXT_COLOR,
    "axes.labelcolor": TEXT_COLOR,
    "xtick.color": TEXT_COLOR,
    "ytick.color": TEXT_COLOR,
}


def draw_curves(metrics: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """Plot the lines of a run's metrics.jsonl, and return each plot's SVG by its title.

    A plot that would have no points is left out.
    """
    # The score of averaged weights is another model's, and would put a spike into the curve.
    records = [record for record in metrics if "averaged" not in record]
    plots = {}
    with matplotlib.rc_context(matplotlib.rcParamsDefault | STYLE):
        for title, labels in PLOTS.items():
            if figure := plot_by_step(records, labels):
                plots[title] = inline_svg(figure)
    return plots


def plot_by_step(records: Sequence[Mapping[str, Any]], labels: dict[str, str]) -> Figure | None:
    """Plot metrics against the training step, or return None if no record has any of them.

    `labels` has the label in the legend for each key of the records that is to be plotted.
    """
    figure = Figure(figsize=(3.1, 2.2), layout="constrained")
    axes = figure.subplots()
    for key, label in labels.items():
        having_key = [record for record in records if record.get(key) is not None]
        if not having_key:
            continue
        is_validation = key.startswith("valid")
        axes.plot(
            [record["step"] for record in having_key],
            [record[key] for record in having_key],
            label=label,
            color=VALIDATION_COLOR if is_validation else TRAINING_COLOR,
            marker="." if is_validation or len(having_key) == 1 else "",
        )
    if not axes.lines:
        return None
    axes.set(xlabel="step", xlim=(0, None), ylim=(0, 1.05 * axes.get_ylim()[1]))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    if len(labels) > 1:
        axes.legend()
    return figure


def inline_svg(figure: Figure) -> str:
    """The figure as an `<svg>` element for a page, with no XML header and no metadata."""
    file = io.StringIO()
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(file, format="svg", transparent=True, metadata=no_metadata)
    svg = file.getvalue()
    return svg[svg.index("<svg") :].replace(TEXT_COLOR, "currentColor")
