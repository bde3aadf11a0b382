"""Whatever MODEL names: a run, a model folder, `hf:NAME`, or a folder that transformers saved."""

from pathlib import Path

from annotated_mt.convert.directions import Request, choose_direction
from annotated_mt.convert.hub import Repository, is_on_hub
from annotated_mt.convert.huggingface import is_export, read_huggingface
from annotated_mt.convert.public import read_public
from annotated_mt.storage.model_files import SETTINGS, load_model
from annotated_mt.storage.spec import Model, ModelSpec, Offer


def is_huggingface(name: str | Path) -> bool:
    folder = Path(name)
    is_saved = (folder / "config.json").is_file() and not (folder / SETTINGS).exists()
    return is_on_hub(name) or is_saved


def open_model(name: str | Path, request: Request) -> Model:
    if not is_huggingface(name):
        model = load_model(Path(name))
    elif is_export(repository := Repository(name)):
        model = read_huggingface(repository)
    else:
        return read_public(repository, request)
    check_direction(name, model.spec, request)
    return model


def check_direction(name: str | Path, spec: ModelSpec, request: Request) -> None:
    """For a model that has only the direction of its spec."""
    if not request.to_learn:
        choose_direction(str(name), [Offer([spec.src], [spec.tgt])], request)
