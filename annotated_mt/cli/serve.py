from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.terminal import terminal
from annotated_mt.config import DataConfig
from annotated_mt.errors import InputError
from annotated_mt.events import Note
from annotated_mt.extras import require


def command(
    models: Annotated[list[Path], Argument(metavar="MODEL", help=flags.MODEL)],
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 5000,
    api_key: Annotated[
        str, Option(metavar="KEY", envvar="AMT_API_KEY", help="What each request must give.")
    ] = "",
    glossary: flags.GlossaryFile = None,
    src: flags.Src = None,
    tgt: flags.Tgt = None,
    beam: Annotated[int | None, Option(metavar="N", help="By default, each model's own.")] = None,
    engine: flags.EngineChoice = "auto",
    device: flags.Device = None,
    precision: flags.PrecisionChoice = "auto",
) -> None:
    """Serve models over HTTP, with LibreTranslate's API and a page to try them on.

    A public model is served in all its directions, unless --src and --tgt choose one.
    """
    for module in ("fastapi", "uvicorn", "python_multipart"):
        require(module, '"annotated-mt[serve]"')
    from annotated_mt.server.running import bind, serve

    listener = bind(host, port, bool(api_key), terminal)

    from annotated_mt.convert.language_names import DirectionRequest
    from annotated_mt.corpus.glossary import read_glossary
    from annotated_mt.decoding.options import Search
    from annotated_mt.server.routes import make_app
    from annotated_mt.server.service import Service
    from annotated_mt.storage.spec import Offer
    from annotated_mt.translation.engines.engine import open_engine
    from annotated_mt.translation.translator import Translator

    search, loaded = Search(beam=beam), list[tuple[Translator, list[Offer]]]()
    request = DirectionRequest(src, tgt, report=terminal, any_direction=not (src or tgt))
    for path in models:
        translator = Translator(*open_engine([path], request, engine, device or "auto", precision))
        offers = list(translator.engine.spec.offers) if request.any_direction else []
        if not all(side for offer in offers for side in offer):
            raise InputError(f"{path} does not name its languages. Give --src and --tgt.")
        if glossary and not loaded and sum(len(a) * len(b) for a, b in offers) > 1:
            raise InputError("A glossary is for one direction. Choose it with --src and --tgt.")
        loaded.append((translator, offers or [Offer([translator.src], [translator.tgt])]))
        terminal(Note(f"{path}: {'; '.join(map(str, loaded[-1][1]))}"))
    first = loaded[0][0]
    reading = DataConfig(src=first.src, tgt=first.tgt)
    terms = read_glossary(glossary, reading, terminal) if glossary else None
    serve(make_app(Service(loaded, search, terms), api_key, terminal), listener, terminal)
