"""The formats that a document can have, and the way from a file's bytes to its passages."""

import codecs
import io
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from annotated_mt.documents.passage import Document, Job
from annotated_mt.documents.structure import write_checked
from annotated_mt.errors import InputError
from annotated_mt.formats.po import PO_ENCODING
from annotated_mt.formats.text import CHUNK, XML_ENCODING, decode, ending_of, unpack
from annotated_mt.languages import language_in_name

FormatName = Literal["text", "po", "xliff", "srt", "vtt", "html", "markdown"]
MAX_DOCUMENT = 20_000_000  # Bytes. A document is held in memory, at many times its size.
# The encoding in a page's XML declaration or `<meta>` element, unless it is a form of UTF.
HTML_ENCODING = (
    rb"(?i)(?:<\?xml[^>]*encoding|<meta\s[^>]{0,200}?charset)\s*=\s*[\"']?(?!utf)([\w-]+)"
)
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class DocumentFormat(NamedTuple):
    # The file of this package that has the format's function, such as `read_srt`. It is imported
    # only when it is needed, so that no command waits for the libraries of other formats.
    module: str
    endings: tuple[str, ...]
    encoding_pattern: bytes = b""  # Finds the encoding that a file declares, if the format has one.


FORMATS = {
    "po": DocumentFormat("po.catalogue", (".po", ".pot"), PO_ENCODING),
    "xliff": DocumentFormat(
        "xliff.units", (".xlf", ".xliff", ".sdlxliff", ".mqxliff"), XML_ENCODING
    ),
    "srt": DocumentFormat("subtitles.cues", (".srt",)),
    "vtt": DocumentFormat("subtitles.cues", (".vtt",)),
    "html": DocumentFormat("html.page", (".html", ".htm", ".xhtml"), HTML_ENCODING),
    "markdown": DocumentFormat("markdown.blocks", (".md", ".markdown", ".mdx")),
    "text": DocumentFormat("lines", ()),
}


def format_of(path: Path | None) -> str:
    """The format that a file's ending shows. Any other file, and standard input, is `text`."""
    for name, document_format in FORMATS.items():
        if path and ending_of(path) in document_format.endings:
            return name
    return "text"


def read_source(file: BinaryIO, name: str, kind: str, encoding: str) -> tuple[str, str]:
    """Read a document, and return its text and the codec in which to write its translation.

    `kind` is its format, and `name` is for errors, such as that for a file that is too large.
    `encoding` is the one that the user named, if any, and overrides the one that the file declares.
    The translation is in UTF-8, with a byte-order mark if the original had one.
    """
    content = unpack(file).read(MAX_DOCUMENT + 1)
    if len(content) > MAX_DOCUMENT:
        raise InputError(
            f"{name} is over the limit of {MAX_DOCUMENT:,} bytes for a document. Split it."
        )
    pattern = FORMATS[kind].encoding_pattern
    if pattern and not encoding:
        declared = re.search(pattern, content[:CHUNK])
        if declared:
            encoding = declared[1].decode()
    if kind == "html" and re.fullmatch("(?i)iso-8859-1|latin-?1|(us-)?ascii", encoding):
        encoding = "cp1252"  # The HTML standard says that these names mean this encoding.
    text = "".join(decode(io.BufferedReader(io.BytesIO(content), CHUNK), name, encoding))
    keeps_mark = content.startswith(BYTE_ORDER_MARKS) and kind != "po"  # msgfmt can't read a mark.
    return text, "utf-8-sig" if keeps_mark else "utf-8"


def parse(text: str, kind: str, job: Job) -> Document:
    """Parse a text in the format `kind` into its passages to translate, and a way to write it.

    Each format's reader sees only LF as the end of a line. The translation gets the line end that
    most lines of the original have. A document in other languages than the model's is refused.
    The output is checked against the structure of the text before it is returned.
    """
    # A name such as `film.fr.srt` gives the text's language, but that of a PO or XLIFF file gives
    # the language to translate into.
    path = Path(job.name)
    if kind not in ("po", "xliff") and len(path.suffixes) > 1:
        job.check_languages(1, source=language_in_name(path.name))
    module = import_module(f"annotated_mt.documents.{FORMATS[kind].module}")
    read: Callable[[str, Job], Document] = getattr(module, f"read_{kind}")
    source = re.sub("\r\n?", "\n", text)
    document = read(source, job)
    line_end = commonest_line_end(text)
    return document._replace(write=lambda: write_checked(document, source).replace("\n", line_end))


def commonest_line_end(text: str) -> str:
    """The line end that a text uses most: LF, CRLF or CR. It is LF for a text of one line."""
    crlf = text.count("\r\n")
    counts = {"\n": text.count("\n") - crlf, "\r\n": crlf, "\r": text.count("\r") - crlf}
    return max(counts, key=lambda line_end: counts[line_end])
