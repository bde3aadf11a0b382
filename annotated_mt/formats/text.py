"""From bytes to lines: compression, encodings and line ends. All text comes in through here."""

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
from annotated_mt.events import Report, Warn, silent
from annotated_mt.formats.limits import MAX_TEXT, MAX_WHOLE_FILE, too_long

COMPRESSIONS = (".gz", ".bz2", ".xz")
OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
MARKS = {  # A pipe may have delivered only the start of a mark.
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",  # Before UTF-16's, which it starts with.
    rb"\xff\xfe|\xfe\xff|[\xfe\xff]\Z": "utf-16",
    rb"\xef\xbb\xbf|\xef\xbb?\Z": "utf-8-sig",
}
NOT_TEXT = (b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0", b"%PDF-", b"\x28\xb5\x2f")
XML_ENCODING = rb"\A\s*<\?xml[^>]*encoding=.(?!(?i:utf))([\w-]+)"
CHUNK = 1 << 16
BAD_BYTES = "\udcff"  # Stands for bytes that can't be decoded, so that we can name their line.
codecs.register_error("amt.mark", lambda error: (BAD_BYTES, cast(UnicodeDecodeError, error).end))


def read_lines(path: Path, encoding: str, report: Report) -> Iterator[str]:
    return split_lines(read_text(path, encoding, report), str(path))


def read_text(path: Path, encoding: str, report: Report) -> Iterator[str]:
    """The text of a file, in chunks."""
    with explain_read_errors(path), path.open("rb", CHUNK) as file:
        yield from decode(file, str(path), encoding, report)


def check_size(path: Path, encoding: str) -> None:
    """For a form that can't be streamed. A file over the limit is refused before any parsing."""
    sizes = accumulate(map(len, read_text(path, encoding, silent)))
    if any(size > MAX_WHOLE_FILE for size in sizes):
        raise InputError(
            f"{path} is over the limit of {MAX_WHOLE_FILE:,} characters for a file of its kind. "
            "Split it, or save its pairs as a table."
        )


def read_all_lines(path: Path, encoding: str, report: Report) -> list[str]:
    check_size(path, encoding)
    return list(read_lines(path, encoding, report))


def first_bytes(path: Path) -> bytes:
    with explain_read_errors(path), path.open("rb") as file:
        return unpack(file).read(CHUNK)


def start_of(path: Path, encoding: str) -> str:
    """Enough text to tell a file's form by. Bad bytes are left for its reader to explain."""
    head = first_bytes(path)
    return head.decode(choose_codec(head, str(path), encoding), "replace").lstrip("\ufeff")


def declared_encoding(path: Path, pattern: bytes = XML_ENCODING) -> str:
    """A legacy encoding that the file declares. For UTF, the bytes are more often right."""
    declared = re.search(pattern, first_bytes(path))
    return declared[1].decode() if declared else ""


def ending_of(path: Path) -> str:
    """In lower case, and before that of any compression."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def unescape(text: str) -> str:
    """Only whole references count, so the `&copy` of a link and the `&` of `R&B` stay."""

    def character(found: re.Match[str]) -> str:
        is_known = found[1][0] == "#" or found[1] in html.entities.html5
        return html.unescape(found[0]) if is_known else found[0]

    return re.sub(r"&(#?\w{1,32};)", character, text)


@contextmanager
def explain_read_errors(path: Path | str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. Check the path.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"Can't read {path}: {reason}. Give a readable file.") from error
        raise InputError(f"{path} is damaged ({error}). Copy or download it again.") from error


def unpack(file: Any) -> io.BufferedReader:
    """Compression is told by the content, since names can lie."""
    for magic, opener in OPENERS.items():
        if re.match(magic, file.peek()):
            return io.BufferedReader(opener(file), CHUNK)
    return file


def decode(file: Any, name: str, encoding: str, report: Report) -> Iterator[str]:
    """The text of a buffered binary file in chunks, up to the first bytes that are not text."""
    stream, line_feeds, returns = unpack(file), 0, 0
    codec = choose_codec(stream.peek(), name, encoding)
    if not codec.startswith("utf"):
        # One corpus often has files in UTF-8 too, which this codec would garble silently.
        # That shows only after the text which reads the same either way.
        while (head := stream.peek()) and head.decode(codec, "replace") == as_utf8(head):
            line_feeds, returns = line_feeds + head.count(b"\n"), returns + head.count(b"\r")
            yield stream.read(len(head)).decode()
        others = re.sub("[\0-\x7f]+", "", as_utf8(head))
        if others.count(BAD_BYTES) < len(others) / 10:  # A stray byte does not make it legacy text.
            report(Warn(f"{name} is UTF-8, and is read as that rather than as {codec}."))
            codec = "utf-8"
    with io.TextIOWrapper(stream, codec, "amt.mark", newline="\n") as text:
        read = text.read if file.seekable() else text.readline  # A pipe's line must not wait.
        while chunk := read(CHUNK):
            good, bad, _ = chunk.partition(BAD_BYTES)
            line_feeds, returns = line_feeds + good.count("\n"), returns + good.count("\r")
            if bad:
                raise InputError(
                    f"{name}, line {1 + (line_feeds or returns):,}: this is not "
                    f"{codec.removesuffix('-sig').upper()} text. Name its encoding, as in "
                    "--encoding cp1252 (Windows in Western Europe), or save it as UTF-8."
                )
            yield chunk


def choose_codec(head: bytes, name: str, encoding: str) -> str:
    """The one that a byte-order mark shows, or else the one that the user named."""
    if head.startswith(NOT_TEXT):
        raise InputError(
            f"{name} is an archive or a document, not text. Unpack it, save it as text, or give "
            "it its proper ending, such as .xlsx."
        )
    for mark, codec in MARKS.items():
        if re.match(mark, head):
            return codec
    if not encoding:
        return unmarked_utf16(head) or "utf-8"
    try:
        b"a".decode(encoding, "amt.mark")  # Unlike `lookup`, refuses codecs that aren't for text.
    except (LookupError, ValueError) as error:
        raise InputError(
            f"There is no encoding {encoding!r}. Try utf-8, utf-16, cp1252, gb18030 or shift_jis."
        ) from error
    codec = codecs.lookup(encoding).name
    byte_orders = {"utf-16": unmarked_utf16(head) or "utf-16-le", "utf-32": "utf-32-le"}
    return byte_orders.get(codec, codec)


def unmarked_utf16(head: bytes) -> str | None:
    """In UTF-16, each space and line end has a zero byte, always on the same side.

    `charset-normalizer` does not recognise much Chinese text in this form.
    """
    if BAD_BYTES not in as_utf8(head) and head[:4096].count(0) <= len(head[:4096]) / 3:
        return None  # A NUL here and there is no evidence.
    breaks = {
        codec: len(re.findall("[ \n]", head.decode(codec, "ignore")))
        for codec in ("utf-16-le", "utf-16-be")
    }
    return max(breaks, key=breaks.__getitem__) if any(breaks.values()) else None


def as_utf8(head: bytes) -> str:
    """With errors marked, and without a last character that is cut off."""
    return codecs.getincrementaldecoder("utf-8")("amt.mark").decode(head)


def split_lines(chunks: Iterable[str], name: str) -> Iterator[str]:
    """Lines without their ends. Only LF and CRLF end a line, unless there is nothing but CR.

    Python's own `splitlines` also breaks at form feeds and U+2028, and would shift the pairs.
    """
    rest, count, ends = "", 0, "\n"
    for chunk in chain(chunks, [None]):
        rest += chunk or ""
        if count == 0 and "\n" not in rest and (chunk is None or len(rest) > MAX_TEXT):
            ends = "\r"
        *lines, rest = rest.split(ends)
        if chunk is None and rest:
            lines.append(rest)
        for line in lines:
            count += 1
            if len(line) > MAX_TEXT:
                raise too_long(name, count)
            yield line.removesuffix("\r")
        if len(rest) > MAX_TEXT + 1:
            raise too_long(name, count + 1)
