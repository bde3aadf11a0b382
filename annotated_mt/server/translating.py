"""Translating what a request holds: plain texts, pieces of HTML, or a file."""

import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.documents.passage import Document, Job, confidence_of
from annotated_mt.documents.reading import FORMATS, format_of, parse, read_source
from annotated_mt.documents.translating import Translate, translate_document, translate_passages
from annotated_mt.errors import InputError
from annotated_mt.events import silent
from annotated_mt.formats.text import decode, explain_read_errors
from annotated_mt.server.request_fields import Upload
from annotated_mt.translation.segment import Problem, Segment, Translated, joint_confidence
from annotated_mt.translation.windows import no_progress, windows

FILE_ENDINGS = [".txt", *(ending for kind in FORMATS.values() for ending in kind.endings)]


class TranslatedText(NamedTuple):
    text: str
    confidence: float
    warnings: list[dict[str, Any]]  # Each has a kind, a message, and a line of the source text.
    alternatives: Sequence[str] = ()


class TranslatedFile(NamedTuple):
    content: bytes
    warnings: list[dict[str, Any]]


def translate_plain_texts(texts: Sequence[str], translate: Translate) -> list[TranslatedText]:
    """Translate each text line by line. The lines of all texts go to the model together."""
    lines_by_text = [text.replace("\r\n", "\n").split("\n") for text in texts]
    all_lines = [line for lines in lines_by_text for line in lines]
    segments = [Segment(line, number) for number, line in enumerate(all_lines, start=1)]
    translated = (
        result
        for window in windows(segments, size=lambda segment: len(segment.text))
        for result in translate(window, no_progress)
    )
    return [join_lines(list(islice(translated, len(lines)))) for lines in lines_by_text]


def join_lines(lines: Sequence[Translated]) -> TranslatedText:
    """The translation of a text, from those of its lines.

    The first alternative has each line's second-best translation, and so on. A line that has too
    few, such as a blank one, keeps its best.
    """
    ranked_texts = [
        "\n".join(
            line.translations[rank].text if rank < len(line.translations) else line.best
            for line in lines
        )
        for rank in range(max(len(line.translations) for line in lines))
    ]
    best, *alternatives = dict.fromkeys(ranked_texts)  # Different pieces can spell the same text.
    warnings = [
        warning_at(number, problem)
        for number, line in enumerate(lines, start=1)
        for problem in line.warnings
    ]
    confidence = joint_confidence(line.translations[0] for line in lines)
    return TranslatedText(best, confidence, warnings, alternatives)


def translate_html_texts(
    texts: Sequence[str], src: str, tgt: str, translate: Translate
) -> list[TranslatedText]:
    """Translate the words of several pages or snippets of HTML together, and keep their markup.

    A text that can't be parsed comes back as it is, with a warning, so that the others are not
    lost with it. If it is the only one, its error is raised.
    """
    job = Job("q", src, tgt)  # Errors name the request's field.
    documents: dict[int, Document] = {}
    results: dict[int, TranslatedText] = {}
    for index, text in enumerate(texts):
        try:
            documents[index] = parse(escape_stray_brackets(text), "html", job)
        except InputError as error:
            if len(texts) == 1:
                raise
            problem = Problem("html", f"this text was left as it is. {error}")
            results[index] = TranslatedText(text, 0.0, [warning_at(1, problem)])

    passages = [passage for document in documents.values() for passage in document.passages]
    translate_passages(passages, translate, silent)
    for index, document in documents.items():
        confidence = confidence_of(
            fragment for passage in document.passages for fragment in passage.fragments
        )
        results[index] = TranslatedText(document.write(), confidence, document_warnings(document))
    return [results[index] for index in range(len(texts))]


def escape_stray_brackets(html: str) -> str:
    """Write each `<` that no `>` follows as `&lt;`. It can't start a tag, so `a<b` is text."""
    markup, last_bracket, rest = html.rpartition(">")
    return markup + last_bracket + rest.replace("<", "&lt;")


def translate_upload(
    upload: Upload, encoding: str, job: Job, translate: Translate
) -> TranslatedFile:
    """Translate a file as `amt translate -i` would. Its ending says what format it has.

    `encoding` is the one that the request names, if any.
    """
    path = Path(upload.name)
    if path.suffix.lower() not in FILE_ENDINGS:
        raise InputError(f"The file's name must end in one of {', '.join(FILE_ENDINGS)}.")
    file = io.BufferedReader(io.BytesIO(upload.content))
    kind = format_of(path)
    if kind == "text":
        with explain_read_errors(upload.name):
            text = "".join(decode(file, upload.name, encoding))
        [result] = translate_plain_texts([text], translate)
        return TranslatedFile(result.text.encode(), result.warnings)
    with explain_read_errors(upload.name):
        text, codec = read_source(file, upload.name, kind, encoding)
    document = parse(text, kind, job)
    translation = translate_document(document, translate, silent)
    return TranslatedFile(translation.encode(codec), document_warnings(document))


def document_warnings(document: Document) -> list[dict[str, Any]]:
    """The warnings about a translated document, in the order of its lines."""
    passages = sorted(document.passages, key=lambda passage: passage.line)
    return [
        warning_at(passage.line, problem) for passage in passages for problem in passage.warnings
    ]


def warning_at(line: int, problem: Problem) -> dict[str, Any]:
    """A warning as the API gives it. Lines are counted from 1, in each text of a request."""
    return {"kind": problem.kind, "message": problem.message, "line": line}
