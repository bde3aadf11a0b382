"""LibreTranslate's routes. Nothing here logs, so neither a text nor a key can reach a log."""

from collections.abc import Sequence
from importlib.resources import files
from threading import Event
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse, JSONResponse, Response
from starlette.exceptions import HTTPException

from annotated_mt.documents.passage import Job
from annotated_mt.errors import InputError
from annotated_mt.events import Report
from annotated_mt.server.downloads import Downloads
from annotated_mt.server.request_fields import (
    MOST_CHARACTERS,
    alternatives_field,
    check_api_key,
    file_field,
    language_field,
    read_fields,
    texts_field,
)
from annotated_mt.server.service import Service
from annotated_mt.server.translating import (
    FILE_ENDINGS,
    TranslatedFile,
    TranslatedText,
    translate_html_texts,
    translate_plain_texts,
    translate_upload,
)
from annotated_mt.server.workload import Workload

# The page may load its own script and call this server, and nothing else.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; connect-src 'self'"
)


def make_app(
    service: Service, api_key: str, report: Report, allowed_origins: Sequence[str] = ()
) -> FastAPI:
    """The web application. Unless `api_key` is empty, a request with a text must give that key.

    Browsers let the pages of `allowed_origins` read its answers, and those of no other site.
    """
    app = FastAPI(openapi_url=None)  # FastAPI's pages of docs would load scripts from elsewhere.
    if allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=allowed_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "Content-Disposition"],
        )
    workload = Workload(report)
    downloads = Downloads()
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
        uploads = {"filesTranslation": True, "supportedFilesFormat": FILE_ENDINGS}
        return JSONResponse(keys | uploads | {"charLimit": MOST_CHARACTERS, "suggestions": False})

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
        """Translate a text or a list of texts."""
        fields = await read_fields(request)
        check_api_key(fields, api_key)
        texts = texts_field(fields)
        src, tgt = requested_direction(fields, service)
        alternatives = alternatives_field(fields)
        text_format = fields.get("format") or "text"
        if text_format not in ("text", "html"):
            raise HTTPException(400, "format must be text or html.")

        def work(caller_left: Event) -> list[TranslatedText]:
            if text_format == "html":  # As in LibreTranslate, HTML has no alternatives.
                function = service.translate_function(src, tgt, caller_left)
                return translate_html_texts(texts, src, tgt, function)
            function = service.translate_function(src, tgt, caller_left, alternatives)
            return translate_plain_texts(texts, function)

        results = await workload.run(request, sum(map(len, texts)), work)
        detected = src if fields["source"] == "auto" else None
        answer = translation_answer(results, detected, with_alternatives=alternatives > 0)
        if isinstance(fields["q"], list):
            return JSONResponse(answer)
        return JSONResponse({key: values[0] for key, values in answer.items()})

    @app.post("/translate_file")
    async def translate_file(request: Request) -> Response:
        """Translate a file, and answer with the address from which to fetch its translation."""
        fields = await read_fields(request)
        check_api_key(fields, api_key)
        upload = file_field(fields)
        src, tgt = requested_direction(fields, service)
        encoding = str(fields.get("encoding") or "")

        def work(caller_left: Event) -> TranslatedFile:
            function = service.translate_function(src, tgt, caller_left)
            _, search = service.engine_and_search(src, tgt)
            job = Job(upload.name, src, tgt, memory=search.memory)
            return translate_upload(upload, encoding, job, function)

        content, warnings = await workload.run(request, len(upload.content), work)
        name = translated_name(upload.name, src, tgt)
        # Clients take the file's name or ending from the address.
        address = f"{request.base_url}download_file/{downloads.add(name, content)}.{quote(name)}"
        answer: dict[str, Any] = {"translatedFileUrl": address}
        if warnings:
            answer["warnings"] = warnings
        return JSONResponse(answer)

    @app.get("/download_file/{token_and_name}")
    async def download_file(token_and_name: str) -> Response:
        """Send a translated file. It is an attachment, so a browser never runs its scripts."""
        download = downloads.get(token_and_name.partition(".")[0])
        if not download:
            raise HTTPException(404, "There is no such file, or it has expired. Send it again.")
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(download.name)}"}
        return Response(download.content, headers=headers, media_type="application/octet-stream")

    return app


def requested_direction(fields: dict[str, Any], service: Service) -> tuple[str, str]:
    """The served direction that a request's `source` and `target` mean, or an HTTP error."""
    source = language_field(fields, "source")
    target = language_field(fields, "target")
    try:
        return service.find_direction(source, target)
    except InputError as error:
        raise HTTPException(400, str(error)) from None


def translation_answer(
    results: list[TranslatedText], detected_language: str | None, with_alternatives: bool
) -> dict[str, list[Any]]:
    """The body of the answer to /translate for a list of texts: each value has an item for each.

    `detected_language` is given if the request's source was `auto`.
    """
    answer: dict[str, list[Any]] = {
        "translatedText": [result.text for result in results],
        "confidence": [result.confidence for result in results],
    }
    if with_alternatives:
        answer["alternatives"] = [result.alternatives for result in results]
    if detected_language:
        answer["detectedLanguage"] = [
            {"language": detected_language, "confidence": 0} for _ in results
        ]
    if any(result.warnings for result in results):
        answer["warnings"] = [result.warnings for result in results]
    return answer


def translated_name(name: str, src: str, tgt: str) -> str:
    """The name of a file's translation: `film.de.srt` for `film.srt`, and for `film.en.srt`."""
    stem, _, ending = name.rpartition(".")
    return f"{stem.removesuffix(f'.{src}')}.{tgt}.{ending}"
