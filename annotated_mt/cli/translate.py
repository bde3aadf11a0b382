"""`amt translate`: translate lines of text, or a document."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.document_file import DocumentFile
from annotated_mt.cli.streams import input_windows, write_line_groups
from annotated_mt.cli.terminal import json_line, terminal
from annotated_mt.decoding.options import Search
from annotated_mt.documents.reading import FormatName, format_of
from annotated_mt.errors import InputError
from annotated_mt.files import check_output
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
    if output:
        # The shell may have pointed standard input at the very file that is to be written.
        input_file = input if input and str(input) != "-" else Path("/dev/stdin")
        check_output(output, [input_file, glossary] if glossary else [input_file])

    # The input is opened before torch and the model are loaded, so that a slip is refused at once.
    input_kind: str
    if kind:
        input_kind = kind
    elif format == "jsonl":  # Only lines can come out as JSON, whatever the file's ending is.
        input_kind = "text"
    else:
        input_kind = format_of(input)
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
    search = replace(search, glossary=terms, scores=format == "jsonl" or bool(document))
    if document:
        return document.translate(
            translator.src,
            translator.tgt,
            lambda texts, progress: translate_segments(texts, translator.engine, search, progress),
            output,
        )
    translated = translate_windows(line_windows, translator.engine, search, line_count, terminal)
    output_windows = (
        [output_line(source, result, format) for source, result in window] for window in translated
    )
    write_line_groups(output, output_windows)


def output_line(source: str, result: Translated, format: str) -> str:
    """The best translation as plain text, or a JSON object with all hypotheses and warnings."""
    if format == "text":
        return result.best
    hypotheses = [translation._asdict() for translation in result.translations]
    warnings = [warning._asdict() for warning in result.warnings]
    record = {"source": source, "hypotheses": hypotheses, "confidence": result.confidence}
    return json_line(record | {"warnings": warnings})
