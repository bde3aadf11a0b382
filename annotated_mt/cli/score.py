"""`amt score`: print the log-probability of given translations."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument

from annotated_mt.cli import flags
from annotated_mt.cli.streams import write_line_groups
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
    total = 0
    malformed_lines = []
    for pair in corpus.pairs(terminal):
        total += 1
        if pair.malformed:
            malformed_lines.append(pair.line)
    if malformed_lines:
        where = lines_of(malformed_lines)
        terminal(Warn(f"{where}: too many cells. The rest count as the target."))

    def output_windows() -> Iterator[list[str]]:
        """Yield the output's lines a list at a time, so that the corpus need not fit in memory."""
        pairs = counted(corpus.pairs(silent), "Scoring", "pairs", terminal, total)
        for window in windows(pairs, lambda pair: len(pair.source) + len(pair.target)):
            texts = [(pair.source, pair.target) for pair in window]
            scores = translator.score(texts, batch_tokens=batch_tokens)
            yield [
                score_line(source, target, log_prob, tokens, format)
                for (source, target), (log_prob, tokens) in zip(texts, scores, strict=True)
            ]

    write_line_groups(output, output_windows())


def score_line(source: str, target: str, log_prob: float, tokens: int, format: str) -> str:
    """One pair's line of output: its score alone, or a JSON object that also holds the pair."""
    if format == "text":
        return f"{log_prob:.4f}"
    return json_line({"source": source, "target": target, "score": log_prob, "tokens": tokens})
