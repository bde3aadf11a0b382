"""The kinds of document, and the way from a file's bytes to its passages and back."""

import codecs
import io
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from annotated_mt.corpus.readers.po import CHARSET
from annotated_mt.documents.passage import Document, Job
from annotated_mt.errors import InputError
from annotated_mt.formats.text import CHUNK, XML_ENCODING, decode, ending_of, unpack
from annotated_mt.languages import language_in_name

FormatName = Literal["text", "po", "xliff", "srt", "vtt", "html", "markdown"]
MAX_DOCUMENT = 20_000_000  # Bytes. A document is held in memory, at many times its size.
HTML_CHARSET = rb"(?i)<meta\s[^>]{0,200}?charset\s*=\s*[\"']?(?!utf)([\w-]+)"


class Format(NamedTuple):
    module: str
    endings: tuple[str, ...]
    charset: bytes = b""  # Finds a legacy encoding that the file declares.


FORMATS = {
    "po": Format("po", (".po", ".pot"), CHARSET),
    "xliff": Format("xliff", (".xlf", ".xliff"), XML_ENCODING),
    "srt": Format("subtitles", (".srt",)),
    "vtt": Format("subtitles", (".vtt",)),
    "html": Format("html", (".html", ".htm"), HTML_CHARSET),
    "markdown": Format("markdown", (".md",)),
}


def format_of(path: Path | None) -> str:
    ending = ending_of(path) if path else ""
    return next((name for name, each in FORMATS.items() if ending in each.endings), "text")


def parse(text: str, kind: str, job: Job) -> Document:
    """The formats see only LF. The translation gets the line end that most lines have."""
    crlf = text.count("\r\n")
    counts = {"\n": text.count("\n") - crlf, "\r\n": crlf, "\r": text.count("\r") - crlf}
    line_end = max(counts, key=counts.__getitem__)
    # PO and XLIFF are named after their target. The others may be named as `film.fr.srt` is.
    if kind not in ("po", "xliff") and len(Path(job.name).suffixes) > 1:
        job.check_languages(1, source=language_in_name(Path(job.name).name))
    module = import_module(f"annotated_mt.documents.{FORMATS[kind].module}")
    read: Callable[[str, Job], Document] = getattr(module, f"read_{kind}")
    document = read(re.sub("\r\n?", "\n", text), job)
    return document._replace(write=lambda: document.write().replace("\n", line_end))


def read_source(file: BinaryIO, name: str, kind: str, encoding: str) -> tuple[str, str]:
    """A document's text, and the codec for its translation: UTF-8, with a mark if it had one."""
    content = unpack(file).read(MAX_DOCUMENT + 1)
    if len(content) > MAX_DOCUMENT:
        raise InputError(
            f"{name} is over the limit of {MAX_DOCUMENT:,} bytes for a document. Split it."
        )
    if (charset := FORMATS[kind].charset) and (declared := re.search(charset, content[:CHUNK])):
        encoding = encoding or declared[1].decode()
    if kind == "html" and re.fullmatch("(?i)iso-8859-1|latin-?1|(us-)?ascii", encoding):
        encoding = "cp1252"  # As the HTML standard says, and browsers do.
    text = "".join(decode(io.BufferedReader(io.BytesIO(content), CHUNK), name, encoding))
    marks = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    is_marked = content.startswith(marks) and kind != "po"  # msgfmt can't read a mark.
    return text, "utf-8-sig" if is_marked else "utf-8"
