from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument

from annotated_mt.cli import flags
from annotated_mt.cli.streams import write_windows
from annotated_mt.cli.terminal import json_line, terminal
from annotated_mt.events import Warn, counted, lines_of, silent
from annotated_mt.files import check_output
from annotated_mt.translation.windows import windows


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help=flags.MODEL)],
    data: Annotated[str, Argument(metavar="DATA", help="The pairs, as for amt train --train.")],
    src: flags.Src = None,
    tgt: flags.Tgt = None,
    output: flags.OutputFile = None,
    format: flags.OutputFormat = "text",
    batch_tokens: flags.BatchTokens = None,
    device: flags.Device = None,
    precision: flags.PrecisionChoice = "auto",
    encoding: flags.Encoding = None,
    columns: flags.Columns = None,
    assignments: flags.Assignments = None,
) -> None:
    """Print the log-probability of each pair's target, given its source."""
    from annotated_mt.corpus.corpus import open_corpus
    from annotated_mt.translation.translator import Translator

    config = flags.reading_config(assignments, encoding=encoding, columns=columns)
    translator = Translator.load(
        model, src=src, tgt=tgt, engine="torch", device=device, precision=precision, report=terminal
    )
    config = config.with_defaults(data={"src": translator.src, "tgt": translator.tgt})
    corpus = open_corpus(data, config.data)
    if output:
        check_output(output, corpus.files)
    # A first pass finds unequal files and bad text before anything is written.
    total, malformed = 0, []
    for pair in corpus.pairs(terminal):
        total += 1
        malformed += [pair.line] * pair.malformed
    if malformed:
        terminal(Warn(f"{lines_of(malformed)}: too many cells. The rest count as the target."))

    def lines() -> Iterator[list[str]]:
        pairs = counted(corpus.pairs(silent), "Scoring", "pairs", terminal, total)
        for window in windows(pairs, lambda pair: len(pair.source) + len(pair.target)):
            scores = translator.score([pair[:2] for pair in window], batch_tokens=batch_tokens)
            yield [
                f"{log_prob:.4f}"
                if format == "text"
                else json_line({"source": source, "target": target, "score": log_prob, "tokens": n})
                for (source, target, *_), (log_prob, n) in zip(window, scores, strict=True)
            ]

    write_windows(output, lines())
