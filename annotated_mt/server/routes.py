"""LibreTranslate's routes. Nothing here logs, so neither a text nor a key can reach a log."""

import asyncio
import hmac
import json
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn
from annotated_mt.server.service import Service

MOST_BYTES, MOST_CHARACTERS, MOST_TEXTS = 1_000_000, 100_000, 2000  # In a request.
MOST_REQUESTS, MOST_WAITING = 128, 1_000_000  # In hand at once, and the characters in them.
SECONDS_TO_SEND = 30
POLICY = "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; connect-src 'self'"


def make_app(service: Service, api_key: str, report: Report) -> FastAPI:
    app = FastAPI(openapi_url=None)  # Its pages of docs would load scripts from elsewhere.
    threads, in_hand = ThreadPoolExecutor(MOST_REQUESTS, "amt-request"), list[int]()
    page, script = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.js")
    )

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.get("/")
    async def home() -> Response:
        return HTMLResponse(page, headers={"Content-Security-Policy": POLICY})

    @app.get("/page.js")
    async def home_script() -> Response:
        return Response(script, media_type="text/javascript")

    @app.get("/health")
    async def health() -> Response:
        return JSONResponse({"status": "ok"})

    @app.api_route("/languages", methods=["GET", "POST"])
    async def languages() -> Response:
        return JSONResponse(service.languages())

    @app.get("/frontend/settings")
    async def settings() -> Response:
        keys = {"apiKeys": bool(api_key), "keyRequired": bool(api_key)}
        return JSONResponse(keys | {"charLimit": MOST_CHARACTERS, "filesTranslation": False})

    @app.post("/detect")
    async def detect(request: Request) -> Response:
        """We detect nothing, so this gives the source languages, with no confidence in any."""
        texts_of(await fields_of(request, api_key))
        return JSONResponse([{"language": code, "confidence": 0} for code in service.routes])

    @app.api_route("/translate", methods=["GET", "POST"])
    async def translate(request: Request) -> Response:
        fields = await fields_of(request, api_key)
        texts, kind = texts_of(fields), fields.get("format") or "text"
        source, target = (name_in(fields, key) for key in ("source", "target"))
        if kind not in ("text", "html"):
            raise HTTPException(400, "format must be text or html.")
        size = sum(map(len, texts))
        if len(in_hand) >= MOST_REQUESTS or sum(in_hand) + size > MOST_WAITING:
            raise HTTPException(429, "The server is busy. Try again soon.", {"Retry-After": "1"})
        in_hand.append(size)
        try:
            src, tgt = service.direction(source, target)
            work = threads.submit(service.translate, texts, src, tgt, kind == "html")
            results = await asyncio.wrap_future(work)
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        except Exception as error:  # Its message might quote the text.
            report(Warn(f"A request failed with {type(error).__name__}."))
            raise HTTPException(500, f"The translation failed: {error!r}") from None
        finally:
            in_hand.remove(size)

        def shaped(values: list[Any]) -> Any:
            return values if isinstance(fields["q"], list) else values[0]

        answer = {"translatedText": shaped([text for text, _ in results])}
        if source == "auto":
            answer["detectedLanguage"] = shaped([{"language": src, "confidence": 0}] * len(texts))
        if any(warnings for _, warnings in results):
            answer["warnings"] = shaped([warnings for _, warnings in results])
        return JSONResponse(answer)

    return app


async def fields_of(request: Request, api_key: str) -> dict[str, Any]:
    """From the query string, and from JSON or a form. Several `q` in a form are a list."""
    body = await body_of(request)
    items: list[tuple[str, Any]] = request.query_params.multi_items()

    async def again() -> Any:
        return {"type": "http.request", "body": body}

    try:
        if "json" in request.headers.get("content-type", "") or body.lstrip().startswith(b"{"):
            items += json.loads(body).items()
        else:
            async with Request(request.scope, again).form(
                max_files=0, max_fields=MOST_TEXTS + 9
            ) as form:
                items += form.multi_items()
    except (ValueError, AttributeError, RecursionError):
        raise HTTPException(400, "The body is neither a JSON object nor a form.") from None
    fields, texts = dict(items), [value for key, value in items if key == "q"]
    given = str(fields.get("api_key") or "").encode(errors="replace")
    if api_key and not hmac.compare_digest(given, api_key.encode(errors="replace")):
        raise HTTPException(403, "Invalid API key. Give the server's key as api_key.")
    return fields | {"q": texts} if len(texts) > 1 else fields


async def body_of(request: Request) -> bytes:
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


def texts_of(fields: dict[str, Any]) -> list[str]:
    given = fields.get("q")
    texts: list[Any] = given if isinstance(given, list) else [given]
    if not all(isinstance(text, str) and is_unicode(text) for text in texts):
        raise HTTPException(400, "Give q, as a text or a list of texts.")
    if len(texts) > MOST_TEXTS or sum(map(len, texts)) > MOST_CHARACTERS:
        limits = f"{MOST_CHARACTERS:,} characters, in {MOST_TEXTS:,} texts"
        raise HTTPException(413, f"A request may have at most {limits}. Split it.")
    return texts


def name_in(fields: dict[str, Any], key: str) -> str:
    name = fields.get(key)
    if not (isinstance(name, str) and 0 < len(name) <= 64 and name.isprintable()):
        raise HTTPException(400, f"Give {key}, as a language's code. /languages lists them.")
    return name


def is_unicode(text: str) -> bool:
    """JSON can spell half of a surrogate pair."""
    return text.encode(errors="ignore").decode() == text
