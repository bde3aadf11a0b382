"""The page of `amt inspect --html`."""

from pathlib import Path
from typing import Any

from annotated_mt.report.curves import draw_curves
from annotated_mt.report.description import Description
from annotated_mt.report.page import write_page
from annotated_mt.report.trace import Trace


def write_inspect_page(
    path: Path, name: str, description: Description, trace: Trace | None
) -> None:
    """Write the page of the model `name`. With a `trace`, it shows that sentence's attention."""
    write_page(
        path,
        "inspect",
        title=name,
        description=description,
        trace=trace,
        curves=draw_curves(description.metrics),
        data=attention_data(trace) if trace and trace.shown else None,
    )


def attention_data(trace: Trace) -> dict[str, Any]:
    """What the page's script needs to draw each kind of attention: its labels and its weights.

    A row of the decoder is labelled with the piece that it writes, and a column with the piece
    that it reads, which is the one before.
    """
    written = [choices[0].piece for choices in trace.choices]  # The rest are runners-up.
    read = [trace.start, *written[:-1]]
    labels = {
        "source": {"queries": written, "keys": trace.source},
        "encoder": {"queries": trace.source, "keys": trace.source},
        "decoder": {"queries": written, "keys": read},
    }
    return {
        kind: {**labels[kind], "percent": (100 * weights).round().int().tolist()}
        for kind, weights in trace.maps.items()
    }
