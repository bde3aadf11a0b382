"""LibreTranslate's routes. Nothing here logs, so neither a text nor a key can reach a log."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from starlette.exceptions import HTTPException

from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn
from annotated_mt.server.request_fields import (
    MOST_CHARACTERS,
    check_api_key,
    language_field,
    read_fields,
    texts_field,
)
from annotated_mt.server.service import Service, TranslatedText

# Beyond these two limits the server answers that it is busy, so that its memory stays bounded.
MOST_REQUESTS = 128  # The requests that are being translated at once.
MOST_PENDING_CHARACTERS = 1_000_000  # The characters in all of those together.
# The page may load its own script and call this server, and nothing else.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; connect-src 'self'"
)


def make_app(service: Service, api_key: str, report: Report) -> FastAPI:
    """The web application. Unless `api_key` is empty, a request with a text must give that key."""
    app = FastAPI(openapi_url=None)  # FastAPI's pages of docs would load scripts from elsewhere.
    threads = ThreadPoolExecutor(MOST_REQUESTS, "amt-request")
    pending_sizes: list[int] = []  # The characters of each request that is being translated.
    page = files(__package__).joinpath("page.html").read_text("utf-8")
    script = files(__package__).joinpath("page.js").read_text("utf-8")

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        """Give each error the form that LibreTranslate's clients expect."""
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.get("/")
    async def home() -> Response:
        return HTMLResponse(page, headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY})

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
        """Tell a client's page whether to ask for a key, and how much it may send."""
        keys = {"apiKeys": bool(api_key), "keyRequired": bool(api_key)}
        return JSONResponse(keys | {"charLimit": MOST_CHARACTERS, "filesTranslation": False})

    @app.post("/detect")
    async def detect(request: Request) -> Response:
        """Answer LibreTranslate's /detect with all our source languages, each at confidence 0.

        We don't detect languages, but clients expect the route to exist.
        """
        fields = await read_fields(request)
        check_api_key(fields, api_key)
        texts_field(fields)  # The texts are not used, but bad ones are refused as in /translate.
        return JSONResponse([{"language": code, "confidence": 0} for code in service.directions])

    @app.api_route("/translate", methods=["GET", "POST"])
    async def translate(request: Request) -> Response:
        """Check the fields, and translate in a thread so that the server can take other calls."""
        fields = await read_fields(request)
        check_api_key(fields, api_key)
        texts = texts_field(fields)
        source = language_field(fields, "source")
        target = language_field(fields, "target")
        text_format = fields.get("format") or "text"
        if text_format not in ("text", "html"):
            raise HTTPException(400, "format must be text or html.")

        size = sum(map(len, texts))
        is_full = len(pending_sizes) >= MOST_REQUESTS
        if is_full or sum(pending_sizes) + size > MOST_PENDING_CHARACTERS:
            raise HTTPException(429, "The server is busy. Try again soon.", {"Retry-After": "1"})
        pending_sizes.append(size)
        try:
            src, tgt = service.find_direction(source, target)
            work = threads.submit(service.translate, texts, src, tgt, text_format == "html")
            results = await asyncio.wrap_future(work)
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        except Exception as error:
            # Only the error's type is logged, because its message might quote the text.
            report(Warn(f"A request failed with {type(error).__name__}."))
            raise HTTPException(500, f"The translation failed: {error!r}") from None
        finally:
            pending_sizes.remove(size)
        detected = src if source == "auto" else None
        as_lists = isinstance(fields["q"], list)
        return JSONResponse(translation_answer(results, detected, as_lists))

    return app


def translation_answer(
    results: list[TranslatedText], detected_language: str | None, as_lists: bool
) -> dict[str, Any]:
    """The body of the answer to /translate.

    As in LibreTranslate, each value is a list if the request gave a list of texts (`as_lists`), and
    a single item otherwise. `detected_language` is given if the request's source was `auto`.
    """
    answer: dict[str, list[Any]] = {
        "translatedText": [result.text for result in results],
        "confidence": [result.confidence for result in results],
    }
    if detected_language:
        answer["detectedLanguage"] = [
            {"language": detected_language, "confidence": 0} for _ in results
        ]
    if any(result.warnings for result in results):
        answer["warnings"] = [result.warnings for result in results]
    return answer if as_lists else {key: values[0] for key, values in answer.items()}
