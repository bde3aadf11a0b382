"""`amt inspect`: show a model, and follow a sentence through it."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.streams import show
from annotated_mt.cli.terminal import printable, terminal
from annotated_mt.events import Warn
from annotated_mt.files import check_output

if TYPE_CHECKING:
    from annotated_mt.report.trace import Trace


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help=flags.MODEL)],
    text: Annotated[
        str | None, Option(metavar="SENTENCE", help="A sentence to follow through the model.")
    ] = None,
    src: flags.Src = None,
    tgt: flags.Tgt = None,
    html: flags.Html = None,
    device: flags.Device = None,
) -> None:
    """Show a model: its shape, its data and scores, and what it does with a sentence."""
    if html:
        check_output(html)

    from annotated_mt.convert.language_names import DirectionRequest
    from annotated_mt.report.description import describe
    from annotated_mt.report.trace import trace_sentence
    from annotated_mt.runtime import choose_runtime

    runtime = choose_runtime(device or "auto", "fp32", terminal, training=False)
    request = DirectionRequest(src, tgt, report=terminal, any_direction=not (src or tgt or text))
    description = describe(model, request)
    sections = dict(description.sections)
    trace = None
    if text is not None and description.model:
        trace = trace_sentence(description.model, text, runtime)
        sections["Sentence"] = trace_rows(trace)
    show(printable("\n\n".join(format_section(title, rows) for title, rows in sections.items())))
    if text is not None and not trace:
        terminal(Warn(f"{model} has no model before its first validation, so --text must wait."))
    for problem in trace.translated.warnings if trace else ():
        terminal(Warn(f"--text: {problem.message}"))
    for diagnosis in description.diagnoses:
        terminal(Warn(diagnosis))
    if html:
        from annotated_mt.report.inspect_page import write_inspect_page

        write_inspect_page(html, str(model), description, trace)
        terminal.say(f"Wrote {html}.")


def trace_rows(trace: "Trace") -> dict[str, str]:
    """The labelled rows that follow a text through the stages and the model to its translation."""
    rows = {"Model was shown": trace.shown[0] if trace.shown else "Nothing: the text is copied."}
    if trace.shown:
        written = [choices[0] for choices in trace.choices]
        rows["Pieces"] = " ".join(trace.source)
        rows["Output"] = " ".join(f"{piece}({probability:.0%})" for piece, probability in written)
    for number, source in enumerate(trace.shown[1:], start=2):
        rows[f"Shown, part {number}"] = source
    rows["Translation"] = trace.translated.best
    rows["Confidence"] = f"{trace.translated.confidence:.2f}"
    return rows


def format_section(title: str, rows: dict[str, str]) -> str:
    """A title, and under it a column of labels beside a column of texts.

    Only the long rows of settings are wrapped, so that a path or a sentence can be copied whole.
    """
    lines = [title]
    width = max(map(len, rows)) + 4
    for label, text in rows.items():
        start = f"  {label}".ljust(width)
        if title == "Settings":
            lines += textwrap.wrap(text, 100, initial_indent=start, subsequent_indent=" " * width)
        else:
            lines.append(start + text)
    return "\n".join(lines)
