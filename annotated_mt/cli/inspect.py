import textwrap
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.streams import show
from annotated_mt.cli.terminal import printable, terminal
from annotated_mt.events import Warn
from annotated_mt.files import check_output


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
    from annotated_mt.report.trace import trace
    from annotated_mt.runtime import choose_runtime

    runtime = choose_runtime(device or "auto", "fp32", terminal, training=False)
    request = DirectionRequest(src, tgt, report=terminal, any_direction=not (src or tgt or text))
    about, traced = describe(model, request), None
    sections = dict(about.sections)
    if text is not None and about.model:
        traced = trace(about.model, text, runtime)
        chosen = (choices[0] for choices in traced.choices)
        sections["Sentence"] = {
            "Pieces": " ".join(traced.source),
            "Output": " ".join(f"{piece}({p:.0%})" for piece, p in chosen),
            "Translation": traced.translation,
        }
    show(printable("\n\n".join(section(*each) for each in sections.items())))
    if text is not None and not traced:
        terminal(Warn(f"{model} has no model before its first validation, so --text must wait."))
    if traced and not traced.complete:
        terminal(Warn("The translation reached its length limit. The model may be looping."))
    for diagnosis in about.diagnoses:
        terminal(Warn(diagnosis))
    if html:
        from annotated_mt.report.inspect_page import write_inspect_page

        write_inspect_page(html, str(model), about, traced)
        terminal.say(f"Wrote {html}.")


def section(title: str, rows: dict[str, str]) -> str:
    lines, width = [title], max(map(len, rows)) + 4
    for label, text in rows.items():
        first = f"  {label}".ljust(width)
        if title == "Settings":
            lines += textwrap.wrap(text, 100, initial_indent=first, subsequent_indent=" " * width)
        else:
            lines.append(first + text)
    return "\n".join(lines)
