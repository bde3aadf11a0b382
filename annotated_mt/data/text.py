"""From bytes to lines: compression, encodings and line ends. All text comes in through here."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from annotated_mt.data.pair import MAX_TEXT, too_long
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn

COMPRESSIONS = (".gz", ".bz2", ".xz")
OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # Before UTF-16's, which it starts with.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_lines(path: Path, encoding: str, report: Report) -> Iterator[str]:
    return split_lines(read_text(path, encoding, report), str(path))


def read_text(path: Path, encoding: str, report: Report) -> Iterator[str]:
    """The text of a file, in chunks."""
    return decode(read_bytes(path), str(path), encoding, report)


def read_bytes(path: Path) -> Iterator[bytes]:
    with explain_read_errors(path), path.open("rb") as file:
        yield from unpack(file)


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


def unpack(file: io.BufferedReader) -> Iterator[bytes]:
    """Chunks as they arrive. Compression is told by the content, since names can lie."""
    start = file.peek(10)
    opener = next((opener for magic, opener in OPENERS.items() if re.match(magic, start)), None)
    stream = opener(file) if opener else file
    while chunk := stream.read1(1 << 16):
        yield chunk


def decode(chunks: Iterator[bytes], name: str, encoding: str, report: Report) -> Iterator[str]:
    """Decode strictly. A byte-order mark outranks `encoding`, and so does evident UTF-8:
    one corpus often has files of both kinds, and a legacy codec would garble it silently."""
    head = b""
    while len(head) < 4 and b"\n" not in head and (chunk := next(chunks, b"")):
        head += chunk
    if head.startswith(
        (b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0", b"%PDF-", b"\x28\xb5\x2f")
    ):
        raise InputError(
            f"{name} is an archive or a document, not text. Unpack it, save it as text, or give "
            "it its proper ending, such as .xlsx."
        )
    marked = next((codec for mark, codec in MARKS.items() if head.startswith(mark)), None)
    codec = marked or check_encoding(encoding) or unmarked_utf16(head) or "utf-8"
    if not marked and codec == "utf-16":
        codec = unmarked_utf16(head) or "utf-16-le"
    decoder, in_doubt = codecs.getincrementaldecoder(codec)(), not codec.startswith("utf")
    line_feeds = returns = 0
    for chunk in chain([head], chunks, [b""]):
        if in_doubt and not chunk.isascii():
            in_doubt = False
            if not (as_utf8(chunk) or "").isascii():
                report(Warn(f"{name} is UTF-8, and is read as that rather than as {codec}."))
                codec, decoder = "utf-8", codecs.getincrementaldecoder("utf-8")()
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            good = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            before = good.decode(codec, "replace")
            line = 1 + (line_feeds + before.count("\n") or returns + before.count("\r"))
            raise InputError(
                f"{name}, line {line:,}: this is not {codec.removesuffix('-sig').upper()} text. "
                "Name its encoding, as in --encoding cp1252 (Windows in Western Europe), or save "
                "it as UTF-8."
            ) from error
        line_feeds, returns = line_feeds + text.count("\n"), returns + text.count("\r")
        yield text


def check_encoding(encoding: str) -> str:
    if not encoding:
        return ""
    try:
        "a".encode(encoding)  # Unlike `codecs.lookup`, this refuses codecs that aren't for text.
    except (LookupError, ValueError) as error:
        raise InputError(
            f"There is no encoding {encoding!r}. Try utf-8, utf-16, cp1252, gb18030 or shift_jis."
        ) from error
    return codecs.lookup(encoding).name


def unmarked_utf16(head: bytes) -> str | None:
    """In UTF-16, each space and line end has a zero byte, always on the same side."""
    if as_utf8(head) is not None and head.count(0) <= len(head) / 3:
        return None  # A NUL here and there is no evidence.
    breaks = {
        codec: len(re.findall("[ \n]", head.decode(codec, "ignore")))
        for codec in ("utf-16-le", "utf-16-be")
    }
    return max(breaks, key=breaks.__getitem__) if any(breaks.values()) else None


def as_utf8(chunk: bytes) -> str | None:
    """The text, if these bytes are UTF-8 up to a last character that may be cut off."""
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(chunk)
    except UnicodeDecodeError:
        return None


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
