"""Reading the fields of an HTTP request, and refusing those that are wrong or too large."""

import asyncio
import hmac
import io
import json
from pathlib import PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from fastapi import Request
from python_multipart import parse_form
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from annotated_mt.formats.text import is_compressed

# The limits of one request.
MOST_BYTES = 1_000_000
MOST_CHARACTERS = 100_000
MOST_TEXTS = 2000
MOST_ALTERNATIVES = 10  # Each widens the beam, which all other requests wait for.
SECONDS_TO_SEND = 30  # A client that sends its body more slowly can't hold a connection for ever.
LONGEST_LANGUAGE_NAME = 64  # In characters.
LONGEST_FILE_NAME = 255  # In characters, as in most file systems.


class Upload(NamedTuple):
    name: str
    content: bytes


async def read_fields(request: Request) -> dict[str, Any]:
    """The fields of the query string and of the body, which is JSON or a form.

    A form or a query string gives a list of texts by repeating the field `q`. Text must be UTF-8.
    We don't use Starlette's parsers, which read other bytes, and even raw UTF-8, as Latin-1.
    """
    body = await read_body(request)
    content_type = request.headers.get("content-type", "")
    try:
        items: list[tuple[str, Any]] = [*urlencoded_fields(request.scope["query_string"])]
        if content_type.lower().startswith("multipart/"):
            items += multipart_fields(body, content_type)
        elif "json" in content_type or body.lstrip().startswith(b"{"):
            items += json.loads(body).items()
        else:
            items += urlencoded_fields(body)
    except UnicodeDecodeError:
        raise HTTPException(
            400, "The request is not UTF-8. Send it as UTF-8, and in a form write % as %25."
        ) from None
    except (ValueError, AttributeError, RecursionError):
        raise HTTPException(400, "The body is neither a JSON object nor a form.") from None
    fields = dict(items)
    texts = [value for key, value in items if key == "q"]
    if len(texts) > 1:
        fields["q"] = texts
    return fields


def urlencoded_fields(encoded: bytes) -> list[tuple[str, str]]:
    """The fields of a query string or a form, whose UTF-8 may be percent-encoded or raw."""
    return parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict")


def multipart_fields(body: bytes, content_type: str) -> list[tuple[str, str | Upload]]:
    """The fields of a multipart form. A part that has a file name becomes an `Upload`."""
    texts: list[Any] = []
    files: list[Any] = []
    headers = {"Content-Type": content_type.encode("latin-1")}  # The bytes as they were sent.
    parse_form(headers, io.BytesIO(body), texts.append, files.append)
    fields: list[tuple[str, str | Upload]] = [
        (text.field_name.decode(), (text.value or b"").decode()) for text in texts
    ]
    for file in files:
        file.file_object.seek(0)
        # Some clients send a whole path. A Windows path may have either kind of slash.
        name = PureWindowsPath(file.file_name.decode()).name
        fields.append((file.field_name.decode(), Upload(name, file.file_object.read())))
    return fields


async def read_body(request: Request) -> bytes:
    """Read the request's body, and raise an HTTP error as soon as it is too large or too slow."""
    too_large = HTTPException(413, f"A request may have at most {MOST_BYTES:,} bytes. Split it.")
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(SECONDS_TO_SEND):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(400, f"The body did not arrive within {SECONDS_TO_SEND} s.") from None
    return bytes(body)


def check_api_key(fields: dict[str, Any], api_key: str) -> None:
    """Refuse a request that lacks the server's key, if the server has one."""
    given = str(fields.get("api_key") or "").encode(errors="replace")
    # This comparison takes the same time wherever the keys differ, so timing it reveals nothing.
    if api_key and not hmac.compare_digest(given, api_key.encode(errors="replace")):
        raise HTTPException(403, "Invalid API key. Give the server's key as api_key.")


def texts_field(fields: dict[str, Any]) -> list[str]:
    """The texts to translate, from the field `q`, which holds one text or a list of them.

    Anything else there, or too much text, raises an HTTP error.
    """
    given = fields.get("q")
    texts: list[Any] = given if isinstance(given, list) else [given]
    if not all(isinstance(text, str) and is_valid_unicode(text) for text in texts):
        raise HTTPException(400, "Give q, as a text or a list of texts.")
    if len(texts) > MOST_TEXTS or sum(map(len, texts)) > MOST_CHARACTERS:
        limits = f"{MOST_CHARACTERS:,} characters, in {MOST_TEXTS:,} texts"
        raise HTTPException(413, f"A request may have at most {limits}. Split it.")
    return texts


def file_field(fields: dict[str, Any]) -> Upload:
    """The file to translate. Its name is short and printable, and so is safe to quote."""
    upload = fields.get("file")
    if not isinstance(upload, Upload):
        raise HTTPException(400, "Give file, as a file in a multipart form.")
    if len(upload.name) > LONGEST_FILE_NAME or not upload.name.isprintable():
        raise HTTPException(400, "The file's name is too long or not printable. Rename it.")
    if is_compressed(upload.content):  # Unpacked, it could be far over the limit of a request.
        raise HTTPException(400, "The file is compressed. Unpack it.")
    return upload


def alternatives_field(fields: dict[str, Any]) -> int:
    """How many translations are wanted besides the best. A form gives the number as text."""
    given = str(fields.get("alternatives") or 0)
    if given not in map(str, range(MOST_ALTERNATIVES + 1)):
        raise HTTPException(400, f"Give alternatives, as a number from 0 to {MOST_ALTERNATIVES}.")
    return int(given)


def language_field(fields: dict[str, Any], key: str) -> str:
    """The language that a request names in the field `key`, which is `source` or `target`.

    Anything but a short, printable text raises an HTTP error, so the result is safe to quote.
    """
    name = fields.get(key)
    is_short_text = isinstance(name, str) and 0 < len(name) <= LONGEST_LANGUAGE_NAME
    if not (is_short_text and str(name).isprintable()):
        raise HTTPException(400, f"Give {key}, as a language's code. /languages lists them.")
    return str(name)


def is_valid_unicode(text: str) -> bool:
    """False if the text holds half of a surrogate pair, which JSON can spell but UTF-8 can't."""
    return text.encode(errors="ignore").decode() == text
