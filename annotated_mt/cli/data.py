"""`amt data`: show a corpus as training would read and clean it."""

import math
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.streams import show, write_line_groups
from annotated_mt.cli.terminal import json_line, printable, terminal
from annotated_mt.errors import InputError
from annotated_mt.events import Event, Note, Warn
from annotated_mt.translation.windows import windows

BAR_WIDTH = 20  # The number of characters in the histogram's longest bar.
SHOWN_CHARACTERS = 100  # An example's text is cut after this many characters.


def command(
    names: Annotated[list[str], Argument(metavar="DATA", help="As for amt train --train.")],
    src: flags.Src = None,
    tgt: flags.Tgt = None,
    as_json: flags.Json = False,
    pairs: Annotated[
        bool, Option("--pairs", help="Print each kept pair with its score, as JSON Lines.")
    ] = False,
    dropped: Annotated[
        bool, Option("--dropped", help="Print each dropped pair, with its line and the reason.")
    ] = False,
    encoding: flags.Encoding = None,
    columns: flags.Columns = None,
    assignments: flags.Assignments = None,
) -> None:
    """Show a corpus as training would read and clean it."""
    # These load NumPy and the readers, which `amt --help` should not wait for.
    from annotated_mt.corpus.directions import open_directions
    from annotated_mt.corpus.filtering.judging import clean_corpora
    from annotated_mt.corpus.overview import dropped_pair, overview

    if sum([as_json, pairs, dropped]) > 1:
        raise InputError("Give only one of --json, --pairs and --dropped.")
    reading = {"src": src, "tgt": tgt, "encoding": encoding, "columns": columns}
    config = flags.reading_config(assignments, "cleaning", **reading)
    if not (config.data.src and config.data.tgt):
        raise InputError("Give the two languages, as in --src en --tgt de.")
    warnings = []

    def report(event: Event) -> None:
        """Show an event, and keep a warning's text for `--json`."""
        if isinstance(event, Warn):
            warnings.append(event.text)
        terminal(event)

    corpora = [corpus for name in names for corpus in open_directions(name, config.data)]
    survey = clean_corpora(corpora, config.data, config.cleaning, report).survey
    if pairs:
        terminal(Note(survey.describe()))
        print_records(
            {"source": pair.source, "target": pair.target, "score": survey.score_of(index)}
            for index, _, pair in survey.select(survey.kept)
        )
    elif dropped:
        print_records(
            dropped_pair(survey, index, corpus, pair)
            for index, corpus, pair in survey.select(~survey.kept)
        )
    elif as_json:
        show(json_line(overview(survey) | {"warnings": warnings}))
    else:
        show(printable(overview_text(overview(survey), config.data.src, config.data.tgt)))


def print_records(records: Iterable[dict[str, Any]]) -> None:
    """Stream records to standard output, as JSON Lines."""
    write_line_groups(None, windows(map(json_line, records)))


def overview_text(overview: dict[str, Any], src: str, tgt: str) -> str:
    """A corpus's overview laid out for the terminal: counts, a histogram of lengths, examples."""
    lines = [f"{overview['read']:>11,}  read", f"{overview['kept']:>11,}  kept"]
    for reason, count in overview["dropped"].items():
        if count:
            lines.append(f"{count:>11,}  dropped: {reason}")
    if overview["kept"]:
        lines += ["", "Lengths of kept pairs, in characters (a CJK character counts 2.5)"]
        lines += histogram_lines(overview["lengths"], src, tgt)
        lines += ["", "Some kept pairs", *example_lines(overview["samples"])]
    if overview["dropped_samples"]:
        lines += ["", "Some dropped pairs", *example_lines(overview["dropped_samples"]), ""]
        lines.append(
            "--dropped lists every dropped pair. --set cleaning.KEY=... changes the rules."
        )
    return "\n".join(lines)


def histogram_lines(bins: list[dict[str, int]], src: str, tgt: str) -> Iterator[str]:
    """Yield a histogram of sentence lengths: a heading, and a line for each range of lengths.

    A line has a count and a bar for each of the two languages.
    """
    largest_count = max(max(counts["source"], counts["target"]) for counts in bins)

    def count_and_bar(count: int) -> str:
        bar = "#" * math.ceil(BAR_WIDTH * count / largest_count)
        return f"{count:>9,} {bar:<{BAR_WIDTH}} "

    yield f"{'':>11}  {src:>9} {'':{BAR_WIDTH}} {tgt:>9}"
    for counts in bins:
        lengths = f"{counts['from']}-{counts['to']}"
        bars = count_and_bar(counts["source"]) + count_and_bar(counts["target"])
        yield f"{lengths:>11}  {bars}".rstrip()


def example_lines(pairs: list[dict[str, Any]]) -> Iterator[str]:
    """Yield two lines for each pair that is shown as an example.

    The first has its line number and its source. The second has any reason to drop it, and its
    target.
    """
    for pair in pairs:
        place = f"line {pair['line']:,}"
        yield f"{place:>14}  {on_one_short_line(pair['source'])}"
        yield f"{pair.get('reason', ''):>14}  {on_one_short_line(pair['target'])}"


def on_one_short_line(text: str) -> str:
    """A text with its line breaks and tabs written as escapes, and cut if it is long."""
    text = text.replace("\n", "\\n").replace("\t", "\\t")
    if len(text) <= SHOWN_CHARACTERS:
        return text
    return f"{text[:SHOWN_CHARACTERS]}... ({len(text):,} characters)"
