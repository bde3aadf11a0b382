"""`amt serve`: serve models over HTTP."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from annotated_mt.cli import flags
from annotated_mt.cli.terminal import terminal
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
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="ORIGIN", help="A site whose pages may call the server. Repeatable."),
    ] = None,
    glossary: flags.GlossaryFile = None,
    memory: flags.MemoryData = None,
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
    from annotated_mt.server.running import bind, browser_origin, serve

    origins = [browser_origin(origin) for origin in allow_origin or []]
    # The port is taken before torch and the models are loaded, so one in use is reported at once.
    listener = bind(host, port, bool(api_key), terminal)

    from annotated_mt.convert.language_names import DirectionRequest
    from annotated_mt.decoding.options import Search
    from annotated_mt.server.routes import make_app
    from annotated_mt.server.service import Service
    from annotated_mt.storage.spec import DirectionSet
    from annotated_mt.translation.engines.engine import open_engine
    from annotated_mt.translation.translator import Translator

    search = Search(beam=beam)
    all_directions = not (src or tgt)
    request = DirectionRequest(src, tgt, report=terminal, any_direction=all_directions)
    served: list[tuple[Translator, list[DirectionSet]]] = []
    for path in models:
        translator = Translator(*open_engine([path], request, engine, device or "auto", precision))
        direction_sets = [DirectionSet([translator.src], [translator.tgt])]
        if all_directions and translator.engine.spec.direction_sets:
            direction_sets = list(translator.engine.spec.direction_sets)
        if not all(sources and targets for sources, targets in direction_sets):
            raise InputError(f"{path} does not name its languages. Give --src and --tgt.")
        direction_count = sum(len(sources) * len(targets) for sources, targets in direction_sets)
        if (glossary or memory) and not served and direction_count > 1:  # For the first model only.
            raise InputError(
                "A glossary or a memory is for one direction. Choose it with --src and --tgt."
            )
        served.append((translator, direction_sets))
        terminal(Note(f"{path}: {'; '.join(map(str, direction_sets))}"))
    first_translator = served[0][0]
    terms = flags.load_glossary(glossary, first_translator.src, first_translator.tgt)
    approved = first_translator.load_memory(memory, report=terminal) if memory else None
    app = make_app(Service(served, search, terms, approved), api_key, terminal, origins)
    serve(app, listener, terminal)
