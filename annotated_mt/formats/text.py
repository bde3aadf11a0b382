"""From bytes to lines: compression, encodings and line ends. All text comes in through here.

No encoding is guessed. A file is read in the one that its byte-order mark shows, or else in the
one that the user named, or else as UTF-8. A file that this would garble is refused.
"""

import bz2
import codecs
import gzip
import html.entities
import io
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, cast

from annotated_mt.errors import InputError
from annotated_mt.formats.limits import MAX_TEXT, MAX_WHOLE_FILE, too_long

CHUNK = 1 << 16  # The number of bytes, or of characters, that are read at a time.
COMPRESSIONS = (".gz", ".bz2", ".xz")
# The function that opens each kind of compressed file, by the pattern of its first bytes.
DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
# The codec that each byte-order mark stands for. The patterns that end in `\Z` are for a pipe
# that has delivered only the start of its mark.
BYTE_ORDER_MARKS = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",  # It comes first because it starts with UTF-16's mark.
    rb"\xff\xfe|\xfe\xff|[\xfe\xff]\Z": "utf-16",
    rb"\xef\xbb\xbf|\xef\xbb?\Z": "utf-8-sig",
}
# The first bytes of ZIP, Parquet, old Office, PDF and Zstandard files.
BINARY_SIGNATURES = (b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0", b"%PDF-", b"\x28\xb5\x2f")
# A zero byte beside a line feed, or in a file without line feeds. All UTF-16 text has one, but
# the stray NUL inside a sentence of a crawled corpus does not match.
TELLTALE_ZERO = re.compile(rb"\0\n|\n\0|\A[^\n\0]*\0[^\n]*\Z")
# The encoding in an XML declaration, unless it is a form of UTF.
XML_ENCODING = rb"\A\s*<\?xml[^>]*encoding=.(?!(?i:utf))([\w-]+)"

# A decoder that raises an error can't tell the line. With this error handler it writes BAD_BYTES,
# which no valid text holds, in place of the bytes that it can't decode.
MARK_ERRORS = "amt.mark"
BAD_BYTES = "\udcff"
codecs.register_error(MARK_ERRORS, lambda error: (BAD_BYTES, cast(UnicodeDecodeError, error).end))


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Stream the lines of a file, without their ends. An empty `encoding` means none was named."""
    return split_lines(read_text(path, encoding), str(path))


def read_text(path: Path, encoding: str) -> Iterator[str]:
    """Stream the text of a file, in chunks that may end anywhere in a line."""
    with explain_read_errors(path), path.open("rb", CHUNK) as file:
        yield from decode(file, str(path), encoding)


def read_all_lines(path: Path, encoding: str) -> list[str]:
    """The lines of a file whose format can't be streamed, provided that it is not too large."""
    check_size(path, encoding)
    return list(read_lines(path, encoding))


def check_size(path: Path, encoding: str) -> None:
    """Refuse a file that is too large to be parsed in memory, before any of it is kept."""
    sizes_so_far = accumulate(map(len, read_text(path, encoding)))
    if any(size > MAX_WHOLE_FILE for size in sizes_so_far):
        raise InputError(
            f"{path} is over the limit of {MAX_WHOLE_FILE:,} characters for a file of its kind. "
            "Split it, or save its pairs as a table."
        )


def first_bytes(path: Path) -> bytes:
    """The first chunk of a file, decompressed."""
    with explain_read_errors(path), path.open("rb") as file:
        return unpack(file).read(CHUNK)


def first_text(path: Path, encoding: str) -> str:
    """Enough of a file's text to tell its format by.

    Bad bytes are no error here, because the format's reader will report them with their line.
    """
    head = first_bytes(path)
    return head.decode(choose_codec(head, str(path), encoding), "replace").lstrip("\ufeff")


def declared_encoding(path: Path, pattern: bytes = XML_ENCODING) -> str:
    """The encoding that a file declares where `pattern` finds it, or "" if it declares none.

    The patterns ignore a declared UTF-8 or UTF-16, because editors save a file in the other of
    the two without changing its declaration.
    """
    declaration = re.search(pattern, first_bytes(path))
    return declaration[1].decode() if declaration else ""


def without_compression(path: Path) -> Path:
    """`train.de` for `train.de.gz`. Any other path stays as it is."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def ending_of(path: Path) -> str:
    """The ending that shows a file's format, in lower case: `.tsv` for `pairs.TSV.gz`."""
    return without_compression(path).suffix.lower()


def unescape(text: str) -> str:
    """Replace HTML's character references, such as `&amp;`, with their characters.

    Unlike `html.unescape`, this needs the semicolon, so the `&copy=1` of a link stays as it is.
    """

    def character(reference: re.Match[str]) -> str:
        is_known = reference[1].startswith("#") or reference[1] in html.entities.html5
        return html.unescape(reference[0]) if is_known else reference[0]

    return re.sub(r"&(#?\w{1,32};)", character, text)


@contextmanager
def explain_read_errors(path: Path | str) -> Iterator[None]:
    """Turn the errors of the system and of the decompressors into messages that name `path`."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. Check the path.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"Can't read {path}: {reason}. Give a readable file.") from error
        raise InputError(f"{path} is damaged ({error}). Copy or download it again.") from error


def is_compressed(head: bytes) -> bool:
    """Whether a file's first bytes show gzip, bzip2 or xz."""
    return any(re.match(signature, head) for signature in DECOMPRESSORS)


def unpack(file: Any) -> io.BufferedReader:
    """The binary file itself, or a decompressing reader if its first bytes show gzip, bzip2 or xz.

    The file's name is not used, because a pipe has none, and a browser may unpack a `.gz` download.
    """
    for signature, open_compressed in DECOMPRESSORS.items():
        if re.match(signature, file.peek()):
            return io.BufferedReader(open_compressed(file), CHUNK)
    return file


def decode(file: Any, name: str, encoding: str) -> Iterator[str]:
    """Stream the text of a binary file in chunks, decompressed if need be.

    `encoding` is the one that the user named, or "". Bytes that can't be decoded are refused, with
    an error that gives the file's `name` and the line.
    """
    stream = unpack(file)
    codec = choose_codec(stream.peek(), name, encoding)
    line_feeds = carriage_returns = 0
    is_ascii_so_far = True
    with io.TextIOWrapper(stream, codec, MARK_ERRORS, newline="\n") as text:
        # A pipe is read by the line, so that a line is passed on before the next one arrives.
        read = text.read if file.seekable() else text.readline
        while chunk := read(CHUNK):
            if is_ascii_so_far and not chunk.isascii():
                is_ascii_so_far = False
                refuse_garbled_utf8(chunk, codec, name)
            good_text, bad_bytes, _ = chunk.partition(BAD_BYTES)
            line_feeds += good_text.count("\n")
            carriage_returns += good_text.count("\r")
            if bad_bytes:
                raise InputError(
                    f"{name}, line {1 + (line_feeds or carriage_returns):,}: this is not "
                    f"{codec.removesuffix('-sig').upper()} text. Name its encoding, as in "
                    "--encoding cp1252 (Windows in Western Europe), or save it as UTF-8."
                )
            yield chunk


def choose_codec(head: bytes, name: str, encoding: str) -> str:
    """The codec for a file that starts with `head`: its byte-order mark's, `encoding`, or UTF-8.

    The first of those that exists is taken. A file that is not text is refused, and so is UTF-16
    whose byte order is unknown. `name` is the file's, for those errors.
    """
    if head.startswith(BINARY_SIGNATURES):
        raise InputError(
            f"{name} is an archive or a document, not text. Unpack it, save it as text, or give "
            "it its proper ending, such as .xlsx."
        )
    for mark, codec in BYTE_ORDER_MARKS.items():
        if re.match(mark, head):
            return codec
    codec = codec_named(encoding) if encoding else "utf-8"
    if head and codec in ("utf-16", "utf-32"):
        raise InputError(
            f"{name} has no byte-order mark, so {encoding} does not say how to read it. Use "
            f"--encoding {codec}-le (as Windows writes it) or --encoding {codec}-be."
        )
    # English in UTF-16 is also valid UTF-8, with a NUL after each letter, so no decoder objects.
    user_named_utf = bool(encoding) and codec.startswith("utf")
    if not user_named_utf and TELLTALE_ZERO.search(head):
        raise InputError(
            f"{name} has zero bytes, as UTF-16 has, but no byte-order mark. Name its encoding: "
            "--encoding utf-16-le (as Windows writes it), --encoding utf-16-be, or "
            "--encoding utf-8 if the zero bytes belong to the text."
        )
    return codec


def codec_named(encoding: str) -> str:
    """Python's name for an encoding, such as `utf-8` for `UTF8`. An unknown one is refused."""
    try:
        # Decoding a byte also rules out the codecs that are not for text, such as `zip`.
        b"a".decode(encoding, MARK_ERRORS)
    except (LookupError, ValueError) as error:
        raise InputError(
            f"There is no encoding {encoding!r}. Try utf-8, utf-16-le, cp1252, gb18030 or "
            "shift_jis."
        ) from error
    return codecs.lookup(encoding).name


def refuse_garbled_utf8(text: str, codec: str, name: str) -> None:
    """Refuse `text` if it was UTF-8 before `codec` decoded it, as `GrÃ¼n` was `Grün`.

    One `--encoding` applies to all the files of a command, and a codec such as cp1252 accepts
    nearly any bytes, so it would garble the UTF-8 files among them without an error.
    """
    if codec.startswith("utf"):
        return
    as_utf8 = text.encode(codec, "ignore").decode("utf-8", "replace")
    non_ascii = re.sub("[\0-\x7f]+", "", as_utf8)
    # Text in another encoding is seldom valid UTF-8, while UTF-8 may have a few damaged bytes.
    if non_ascii.count("\ufffd") < len(non_ascii) / 10:
        raise InputError(
            f"{name} is UTF-8, and reading it as {codec} would garble it. Use --encoding utf-8, "
            f"and convert any file that really is in {codec}, as `iconv -f {codec} -t utf-8` does."
        )


def split_lines(chunks: Iterable[str], name: str) -> Iterator[str]:
    """Turn chunks of text into lines without their ends, and refuse a line that is too long.

    Only LF and CRLF end a line, unless the text has only CR. Python's own `splitlines` also breaks
    at form feeds and U+2028, and would shift the lines of one language against the other's.
    """
    line_end = "\n"
    unfinished = ""  # The text since the last line end.
    number = 0
    for chunk in chain(chunks, [None]):
        is_at_end = chunk is None
        unfinished += chunk or ""
        has_no_line_feed = number == 0 and "\n" not in unfinished
        if has_no_line_feed and (is_at_end or len(unfinished) > MAX_TEXT):
            line_end = "\r"
        *lines, unfinished = unfinished.split(line_end)
        if is_at_end and unfinished:
            lines.append(unfinished)
        for line in lines:
            number += 1
            if len(line) > MAX_TEXT:
                raise too_long(name, number)
            yield line.removesuffix("\r")
        if len(unfinished) > MAX_TEXT + len("\r"):
            raise too_long(name, number + 1)
