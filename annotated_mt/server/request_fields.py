"""Reading the fields of an HTTP request, and refusing those that are wrong or too large."""

import asyncio
import hmac
import json
from typing import Any

from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

# The limits of one request.
MOST_BYTES = 1_000_000
MOST_CHARACTERS = 100_000
MOST_TEXTS = 2000
MOST_FORM_FIELDS = MOST_TEXTS + 9  # A form has a field for each text, and a few others.
SECONDS_TO_SEND = 30  # A client that sends its body more slowly can't hold a connection for ever.
LONGEST_LANGUAGE_NAME = 64  # In characters.


async def read_fields(request: Request) -> dict[str, Any]:
    """The fields of the query string and of the body, which is JSON or a form.

    A form or a query string gives a list of texts by repeating the field `q`.
    """
    body = await read_body(request)
    items: list[tuple[str, Any]] = request.query_params.multi_items()

    async def receive_body() -> Any:
        """Hand the body to the form's parser, which can't read the request's stream again."""
        return {"type": "http.request", "body": body}

    try:
        if "json" in request.headers.get("content-type", "") or body.lstrip().startswith(b"{"):
            items += json.loads(body).items()
        else:
            form_request = Request(request.scope, receive_body)
            async with form_request.form(max_files=0, max_fields=MOST_FORM_FIELDS) as form:
                items += form.multi_items()
    except (ValueError, AttributeError, RecursionError):
        raise HTTPException(400, "The body is neither a JSON object nor a form.") from None
    fields = dict(items)
    texts = [value for key, value in items if key == "q"]
    if len(texts) > 1:
        fields["q"] = texts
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
