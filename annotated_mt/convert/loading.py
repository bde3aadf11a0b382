"""Whatever MODEL names: a run, a model folder, `hf:NAME`, or a folder that transformers saved."""

from pathlib import Path

from annotated_mt.convert.hub import Repository, is_on_hub
from annotated_mt.convert.huggingface import is_export, read_huggingface
from annotated_mt.convert.language_names import DirectionRequest, choose_direction, match_language
from annotated_mt.convert.public_models import read_public
from annotated_mt.events import Note
from annotated_mt.storage.model_files import SETTINGS, load_model
from annotated_mt.storage.spec import Model, ModelSpec, Offer


def is_huggingface(name: str | Path) -> bool:
    folder = Path(name)
    is_saved = (folder / "config.json").is_file() and not (folder / SETTINGS).exists()
    return is_on_hub(name) or is_saved


def open_model(name: str | Path, request: DirectionRequest) -> Model:
    if not is_huggingface(name):
        model = load_model(Path(name))
    elif is_export(repository := Repository(name)):
        model = read_huggingface(repository)
    else:
        return read_public(repository, request)
    return Model(spec_for_direction(name, model.spec, request), model.network)


def spec_for_direction(name: str | Path, spec: ModelSpec, request: DirectionRequest) -> ModelSpec:
    """A saved model's spec, for the direction that is asked for."""
    if request.for_fine_tuning and (request.tgt or not spec.offers):
        return spec
    if spec.family or not spec.offers:
        choose_direction(str(name), [Offer([spec.src], [spec.tgt])], request)
        return spec
    targets = list(dict.fromkeys(tgt for _, tgt in spec.directions))
    sources = [src for src, tgt in spec.directions if tgt == match_language(request.tgt, targets)]
    if sources and (request.for_fine_tuning or not request.src):  # Only the target has a tag.
        if len(sources) > 1 and not request.src:
            request.report(Note(f"{name} has several sources. With no --src, it is {sources[0]}."))
        request = request._replace(src=sources[0])
    chosen = choose_direction(str(name), spec.offers, request)
    return spec.towards(chosen.source, chosen.target)
