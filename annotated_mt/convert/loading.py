"""Opening what MODEL names: a run, a model folder, `hf:NAME`, or a folder of transformers'."""

from pathlib import Path

from annotated_mt.convert.hub import Repository, is_export, is_on_hub
from annotated_mt.convert.language_names import DirectionRequest, choose_direction, match_language
from annotated_mt.events import Note
from annotated_mt.storage.spec import DirectionSet, Model, ModelSpec
from annotated_mt.storage.spec_files import SETTINGS, WEIGHTS, find_model, is_ctranslate2


def is_huggingface(name: str | Path) -> bool:
    """Whether a model is in transformers' format, on the hub or in a folder.

    A CTranslate2 export has a config.json too, but our own settings lie beside that one.
    """
    folder = Path(name)
    is_in_folder = (folder / "config.json").is_file() and not (folder / SETTINGS).exists()
    return is_on_hub(name) or is_in_folder


def defining_files(name: str | Path) -> list[Path]:
    """The files that make a model the model that it is: its settings and its weights."""
    if is_huggingface(name):
        repository = Repository(name)
        return [repository.need("config.json"), *repository.weight_files()]
    folder = find_model(Path(name))
    return [folder / SETTINGS, folder / ("model.bin" if is_ctranslate2(folder) else WEIGHTS)]


def open_model(name: str | Path, request: DirectionRequest) -> Model:
    """Load the model that a MODEL argument names, set to the direction that is asked for.

    It may be a run or a model folder, what `amt export --to huggingface` wrote, or a public model.
    """
    # These import torch, which the rest of this module does without.
    from annotated_mt.convert.huggingface import read_huggingface
    from annotated_mt.convert.public_weights import read_public
    from annotated_mt.storage.model_files import load_model

    if is_huggingface(name):
        repository = Repository(name)
        if not is_export(repository):
            return read_public(repository, request)
        model = read_huggingface(repository)
    else:
        model = load_model(Path(name))
    return Model(spec_for_direction(name, model.spec, request), model.network)


def spec_for_direction(name: str | Path, spec: ModelSpec, request: DirectionRequest) -> ModelSpec:
    """The spec of a model that amt saved, set to the direction that is asked for.

    A model with several targets gets the chosen one's tag. A direction that the model lacks is
    refused, unless fine-tuning is about to teach it.
    """
    if request.for_fine_tuning and (request.tgt or not spec.direction_sets):
        return spec
    has_one_direction = bool(spec.family) or not spec.direction_sets
    if has_one_direction:
        # There is nothing to choose, but this raises an error if another direction is asked for.
        choose_direction(str(name), [DirectionSet([spec.src], [spec.tgt])], request)
        return spec
    targets = list(dict.fromkeys(tgt for _, tgt in spec.directions))
    target = match_language(request.tgt, targets)
    sources = [src for src, tgt in spec.directions if tgt == target]
    # Only the target language has a tag, so any of its sources will do where none is given.
    if sources and (request.for_fine_tuning or not request.src):
        if len(sources) > 1 and not request.src:
            request.report(Note(f"{name} has several sources. With no --src, it is {sources[0]}."))
        request = request._replace(src=sources[0])
    direction = choose_direction(str(name), spec.direction_sets, request)
    return spec.for_direction(direction.model_src, direction.model_tgt)
