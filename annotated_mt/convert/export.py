"""Writing a model for another runtime."""

from dataclasses import replace
from pathlib import Path

from annotated_mt.convert.ctranslate2 import write_ctranslate2
from annotated_mt.convert.huggingface import write_huggingface
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.loading import open_model
from annotated_mt.convert.public_models import write_public
from annotated_mt.errors import InputError
from annotated_mt.files import atomic_folder, check_utf8, explain_write_errors


def export(
    model: Path,
    target: str,
    out: Path,
    quantize: str | None = None,
    request: DirectionRequest | None = None,
) -> None:
    """Write a model into the new folder `out`, for the `target` "ctranslate2" or "huggingface".

    An export is for one direction, which `request` chooses if the model has several.
    """
    check_utf8(out.resolve())
    with explain_write_errors(out):
        if out.exists() and (not out.is_dir() or any(out.iterdir()) or out.samefile(".")):
            raise InputError(f"{out} is in use. Give --out a new folder.")
    if quantize and target != "ctranslate2":
        raise InputError("--quantize is for --to ctranslate2. Leave it out.")
    loaded = open_model(model, request or DirectionRequest())
    if not loaded.spec.family:  # The export must not claim the other directions of our model.
        loaded = loaded._replace(spec=replace(loaded.spec, direction_sets=()))
    with atomic_folder(out) as folder:
        if target == "ctranslate2":
            write_ctranslate2(loaded, folder, quantize)
        elif loaded.spec.family:
            write_public(loaded, folder)
        else:
            write_huggingface(loaded, folder)
