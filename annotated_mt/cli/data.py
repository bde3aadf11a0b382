from typing import Annotated, Any

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.streams import show, write_windows
from annotated_mt.cli.terminal import json_line, printable, terminal
from annotated_mt.errors import InputError
from annotated_mt.events import Event, Note, Warn
from annotated_mt.translation.windows import windows


def command(
    names: Annotated[list[str], Argument(metavar="DATA", help="As for amt train --train.")],
    src: flags.Src = None,
    tgt: flags.Tgt = None,
    as_json: flags.Json = False,
    pairs: Annotated[bool, Option("--pairs", help="Print each kept pair, as JSON Lines.")] = False,
    dropped: Annotated[
        bool, Option("--dropped", help="Print each dropped pair, with its line and the reason.")
    ] = False,
    encoding: flags.Encoding = None,
    columns: flags.Columns = None,
    assignments: flags.Assignments = None,
) -> None:
    """Show a corpus as training would read and clean it."""
    from annotated_mt.corpus.directions import open_directions
    from annotated_mt.corpus.overview import dropped_pair, overview
    from annotated_mt.corpus.survey import survey_corpora

    if as_json + pairs + dropped > 1:
        raise InputError("Give only one of --json, --pairs and --dropped.")
    reading = {"src": src, "tgt": tgt, "encoding": encoding, "columns": columns}
    config = flags.reading_config(assignments, "cleaning", **reading)
    if not (config.data.src and config.data.tgt):
        raise InputError("Give the two languages, as in --src en --tgt de.")
    warnings = []

    def report(event: Event) -> None:
        warnings.extend([event.text] if isinstance(event, Warn) else [])
        terminal(event)

    corpora = [each for name in names for each in open_directions(name, config.data)]
    survey = survey_corpora(corpora, config.cleaning, report)
    if pairs:
        terminal(Note(survey.describe()))
        kept = (pair for _, _, pair in survey.select(survey.kept))
        lines = (json_line({"source": pair.source, "target": pair.target}) for pair in kept)
        write_windows(None, windows(lines))
    elif dropped:
        lines = (json_line(dropped_pair(survey, *found)) for found in survey.select(~survey.kept))
        write_windows(None, windows(lines))
    elif as_json:
        show(json_line(overview(survey) | {"warnings": warnings}))
    else:
        show(printable(page(overview(survey), config.data.src, config.data.tgt)))


def page(facts: dict[str, Any], src: str, tgt: str) -> str:
    lines = [f"{facts['read']:>11,}  read", f"{facts['kept']:>11,}  kept"]
    lines += [f"{count:>11,}  dropped: {why}" for why, count in facts["dropped"].items() if count]
    if facts["kept"]:
        lines += ["", "Lengths of kept pairs, in characters (a CJK character counts 2.5)"]
        lines.append(f"{'':>11}  {src:>9}{'':22}{tgt:>9}")
        most = max(max(row["source"], row["target"]) for row in facts["lengths"])
        for row in facts["lengths"]:
            span = f"{row['from']}-{row['to']}"
            bars = (
                f"{n:>9,} {'#' * -(-20 * n // most):<21}" for n in (row["source"], row["target"])
            )
            lines.append(f"{span:>11}  {''.join(bars)}".rstrip())
    for title, pairs in (
        ("Some kept", facts["samples"]),
        ("Some dropped", facts["dropped_samples"]),
    ):
        lines += ["", f"{title} pairs"] if pairs else []
        for pair in pairs:
            where = f"line {pair['line']:,}"
            lines.append(f"{where:>14}  {shorten(pair['source'])}")
            lines.append(f"{pair.get('reason', ''):>14}  {shorten(pair['target'])}")
    if facts["dropped_samples"]:
        lines += [
            "",
            "--dropped lists every dropped pair. --set cleaning.KEY=... changes the rules.",
        ]
    return "\n".join(lines)


def shorten(text: str) -> str:
    text = text.replace("\n", "\\n").replace("\t", "\\t")
    return text if len(text) <= 100 else f"{text[:100]}... ({len(text):,} characters)"
