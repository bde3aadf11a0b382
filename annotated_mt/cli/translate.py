"""`amt translate`: translate lines of text, or a document."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Annotated, NamedTuple

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.document_file import DocumentFile
from annotated_mt.cli.folder import Folder
from annotated_mt.cli.streams import input_windows, write_line_groups
from annotated_mt.cli.terminal import json_line, terminal
from annotated_mt.decoding.options import Search
from annotated_mt.documents.other_formats import refuse_other_format
from annotated_mt.documents.passage import Job
from annotated_mt.documents.reading import FormatName, format_of
from annotated_mt.errors import InputError
from annotated_mt.events import Note
from annotated_mt.files import check_output
from annotated_mt.host import without_cycle_collection
from annotated_mt.report.review import FEWEST_TO_COMPARE, ReviewQueue, ReviewRow
from annotated_mt.translation.segment import Segment, Translated
from annotated_mt.translation.windows import ShareDone


class Lines(NamedTuple):
    """Plain text to translate."""

    windows: Iterator[list[str]]
    total: int | None  # The number of lines, if that can be known.


@flags.search_flags()
def command(
    models: Annotated[
        list[Path],
        Argument(metavar="MODEL", help=f"{flags.MODEL} Several are an ensemble."),
    ],
    *,
    input: Annotated[
        Path | None,
        Option(
            "--input", "-i", metavar="PATH", help="A file or a folder. By default, standard input."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A file, or a folder for a folder. By default, standard output.",
        ),
    ] = None,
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
    memory: flags.MemoryData = None,
    search: Search,
    engine: flags.EngineChoice = "auto",
    device: flags.Device = None,
    precision: flags.PrecisionChoice = "auto",
    encoding: flags.Encoding = None,
) -> None:
    """Translate text, one line out for each line in, a whole document, or a folder of them."""
    if search.nbest > 1 and format == "text":
        raise InputError("Plain text has one line for each input. For --nbest, add --format jsonl.")
    # The input is opened before torch and the model are loaded, so that a slip is refused at once.
    source = open_input(input, output, kind, format, encoding or "")
    is_lines = isinstance(source, Lines)
    # The shell may have pointed standard input at the very file that is to be written.
    input_file = input if input and str(input) != "-" else Path("/dev/stdin")
    files_to_read = [input_file, glossary] if glossary else [input_file]
    files_to_write = [review] if review else []
    if isinstance(source, Folder):
        files_to_read += [
            folder / file for folder in (source.path, source.output) for file in source.documents
        ]
    elif output:
        files_to_write.append(output)
    for path in files_to_write:
        check_output(path, files_to_read)
    if review:
        check_review_file(review, output)

    with without_cycle_collection():
        from annotated_mt.translation.pipeline import translate_segments, translate_windows
        from annotated_mt.translation.translator import Translator

        translator = Translator.load(
            models,
            src=src,
            tgt=tgt,
            engine=engine,
            device=device,
            precision=precision,
            report=terminal,
        )
        gc.freeze()  # The libraries and the model stay to the end, so need no collecting.
    terms = flags.load_glossary(glossary, translator.src, translator.tgt, encoding)
    approved = (
        translator.load_memory(memory, encoding=encoding, report=terminal) if memory else None
    )
    for path in files_to_write:
        check_output(path, approved.files if approved else [])
    # Plain text from --raw is not judged, so an engine may save the work of scoring it.
    is_judged = not search.raw or format == "jsonl" or bool(review) or not is_lines
    search = replace(search, glossary=terms, memory=approved, scores=is_judged)
    queue = ReviewQueue(review, translator.engine.spec.calibration.low_confidence)

    def translate(segments: Sequence[Segment], progress: ShareDone) -> list[Translated]:
        return translate_segments(segments, translator.engine, search, progress)

    job = Job(str(input), translator.src, translator.tgt, memory=approved)
    if isinstance(source, Folder):
        source.translate(job, translate, queue)
    elif isinstance(source, DocumentFile):
        document, text = source.translate(job, translate)
        source.write(text, output)
        queue.add_document(document)
    else:
        windows = translate_windows(
            source.windows, translator.engine, search, source.total, terminal
        )
        write_line_groups(output, output_windows(windows, format, queue))
    queue.write()
    # Someone who pipes in a sentence or two has seen their warnings, and needs no count of them.
    if is_judged and (review or (input and queue.total) or queue.total >= FEWEST_TO_COMPARE):
        terminal(Note(queue.summary()))
    if isinstance(source, Folder):
        source.refuse_if_any_broken()


def open_input(
    path: Path | None, output: Path | None, kind: str | None, format: str, encoding: str
) -> Lines | DocumentFile | Folder:
    """Open what `-i` names, as the `kind` that `--as` gives or else as its ending shows."""
    is_folder = path is not None and path.is_dir()
    if format == "jsonl":  # Only lines can come out as JSON, whatever the file's ending is.
        if is_folder or kind not in (None, "text"):
            raise InputError("A document comes out as a document. Leave out --format.")
        kind = "text"
    if path and is_folder:
        return Folder(path, output, kind, encoding)
    if not kind:
        kind = format_of(path)
        if kind == "text" and path and path.is_file():
            refuse_other_format(path, encoding)
    if kind == "text":
        return Lines(*input_windows(path, encoding))
    return DocumentFile(path, kind, encoding)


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
