"""`amt translate`: translate lines of text, or a document."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.document_file import DocumentFile
from annotated_mt.cli.streams import input_windows, write_line_groups
from annotated_mt.cli.terminal import json_line, terminal
from annotated_mt.decoding.options import Search
from annotated_mt.documents.other_formats import refuse_other_format
from annotated_mt.documents.reading import FormatName, format_of
from annotated_mt.errors import InputError
from annotated_mt.events import Note
from annotated_mt.files import check_output
from annotated_mt.report.review import FEWEST_TO_COMPARE, ReviewQueue, ReviewRow
from annotated_mt.translation.segment import Translated


@flags.search_flags()
def command(
    models: Annotated[
        list[Path],
        Argument(metavar="MODEL", help=f"{flags.MODEL} Several are an ensemble."),
    ],
    *,
    input: Annotated[
        Path | None, Option("--input", "-i", metavar="FILE", help="By default, standard input.")
    ] = None,
    output: flags.OutputFile = None,
    kind: Annotated[
        FormatName | None,
        Option("--as", help="The kind of document. By default, the ending of -i says."),
    ] = None,
    src: flags.Src = None,
    tgt: flags.Tgt = None,
    format: flags.OutputFormat = "text",
    review: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="List the translations here, the least trusted first."),
    ] = None,
    glossary: flags.GlossaryFile = None,
    search: Search,
    engine: flags.EngineChoice = "auto",
    device: flags.Device = None,
    precision: flags.PrecisionChoice = "auto",
    encoding: flags.Encoding = None,
) -> None:
    """Translate text, one line out for each line in, or a whole document."""
    if search.nbest > 1 and format == "text":
        raise InputError("Plain text has one line for each input. For --nbest, add --format jsonl.")
    # The shell may have pointed standard input at the very file that is to be written.
    input_file = input if input and str(input) != "-" else Path("/dev/stdin")
    for path in filter(None, (output, review)):
        check_output(path, [input_file, glossary] if glossary else [input_file])
    if review:
        check_review_file(review, output)

    # The input is opened before torch and the model are loaded, so that a slip is refused at once.
    input_kind: str
    if kind:
        input_kind = kind
    elif format == "jsonl":  # Only lines can come out as JSON, whatever the file's ending is.
        input_kind = "text"
    else:
        input_kind = format_of(input)
        if input_kind == "text" and input and input.is_file():
            refuse_other_format(input, encoding or "")
    document = None
    if input_kind == "text":
        line_windows, line_count = input_windows(input, encoding or "")
    elif format == "jsonl":
        raise InputError(f"A document comes out as a document. Leave out --format, or --as {kind}.")
    else:
        document = DocumentFile(input, input_kind, encoding or "")

    from annotated_mt.translation.pipeline import translate_segments, translate_windows
    from annotated_mt.translation.translator import Translator

    translator = Translator.load(
        models, src=src, tgt=tgt, engine=engine, device=device, precision=precision, report=terminal
    )
    terms = flags.load_glossary(glossary, translator.src, translator.tgt, encoding)
    # Plain text from --raw is not judged, so an engine may save the work of scoring it.
    is_judged = not search.raw or format == "jsonl" or bool(review or document)
    search = replace(search, glossary=terms, scores=is_judged)
    queue = ReviewQueue(review, translator.engine.spec.calibration.low_confidence)
    if document:
        translated_document = document.translate(
            translator.src,
            translator.tgt,
            lambda texts, progress: translate_segments(texts, translator.engine, search, progress),
            output,
        )
        queue.add_document(translated_document)
    else:
        windows = translate_windows(line_windows, translator.engine, search, line_count, terminal)
        write_line_groups(output, output_windows(windows, format, queue))
    queue.write()
    # Someone who pipes in a sentence or two has seen their warnings, and needs no count of them.
    if is_judged and (review or input or queue.total >= FEWEST_TO_COMPARE):
        terminal(Note(queue.summary()))


def check_review_file(review: Path, output: Path | None) -> None:
    """Refuse a `--review` that would take the place of the translation."""
    if str(review) == "-":
        raise InputError("--review can't go to standard output. Name a file, such as review.csv.")
    destination = output if output and str(output) != "-" else Path("/dev/stdout")
    if review.resolve() == destination.resolve():
        raise InputError(f"The translation and --review both go to {review}. Name two files.")


def output_windows(
    windows: Iterable[list[tuple[str, Translated]]], format: str, queue: ReviewQueue
) -> Iterator[list[str]]:
    """Yield the output lines of each group of (source, result), and add those to the queue."""
    line_numbers = count(1)
    for window in windows:
        for source, result in window:
            place = str(next(line_numbers))
            queue.add(ReviewRow(place, source, result.best, result.confidence, result.warnings))
        yield [output_line(source, result, format) for source, result in window]


def output_line(source: str, result: Translated, format: str) -> str:
    """The best translation as plain text, or a JSON object with all hypotheses and warnings."""
    if format == "text":
        return result.best
    hypotheses = [
        {"text": translation.text, "score": translation.score, "confidence": translation.confidence}
        for translation in result.translations
    ]
    warnings = [warning._asdict() for warning in result.warnings]
    record = {"source": source, "hypotheses": hypotheses, "confidence": result.confidence}
    return json_line(record | {"warnings": warnings})
