"""The page of `amt inspect --html`."""

from pathlib import Path

from annotated_mt.report.curves import draw_curves
from annotated_mt.report.description import Description
from annotated_mt.report.page import write_page
from annotated_mt.report.trace import Trace


def write_inspect_page(path: Path, name: str, about: Description, trace: Trace | None) -> None:
    data = None
    if trace:
        written = [choices[0].piece for choices in trace.choices]
        read = [trace.start, *written[:-1]]
        labels = {  # Of the rows, and of the columns.
            "source": (written, trace.source),
            "encoder": (trace.source, trace.source),
            "decoder": (written, read),
        }
        data = {
            kind: {
                "queries": labels[kind][0],
                "keys": labels[kind][1],
                "percent": (100 * weights).round().int().tolist(),
            }
            for kind, weights in trace.maps.items()
        }
    curves = draw_curves(about.metrics)
    write_page(path, "inspect", title=name, about=about, trace=trace, curves=curves, data=data)
