"""Writing a model for another runtime."""

from dataclasses import replace
from pathlib import Path

from annotated_mt.convert.ctranslate2 import write_ctranslate2
from annotated_mt.convert.huggingface import write_huggingface
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.loading import open_model
from annotated_mt.convert.public_weights import write_public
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

    The written model serves one direction, which `request` chooses if there are several. `quantize`
    is "int8" or None. An `out` that is in use raises an error.
    """
    check_utf8(out.resolve())
    with explain_write_errors(out):
        if out.exists() and (not out.is_dir() or any(out.iterdir()) or out.samefile(".")):
            raise InputError(f"{out} is in use. Give --out a new folder.")
    if quantize and target != "ctranslate2":
        raise InputError("--quantize is for --to ctranslate2. Leave it out.")
    loaded = open_model(model, request or DirectionRequest())
    is_public = bool(loaded.spec.family)  # A model that was fine-tuned from a public one is too.
    if not is_public:  # The written model must not claim the other directions of our model.
        loaded = loaded._replace(spec=replace(loaded.spec, direction_sets=()))
    with atomic_folder(out) as folder:
        if target == "ctranslate2":
            write_ctranslate2(loaded, folder, quantize)
        elif is_public:
            write_public(loaded, folder)
        else:
            write_huggingface(loaded, folder)
