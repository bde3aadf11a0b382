"""Writing a model for another runtime."""

from pathlib import Path

from annotated_mt.convert.ctranslate2 import write_ctranslate2
from annotated_mt.convert.huggingface import write_huggingface
from annotated_mt.errors import InputError
from annotated_mt.files import atomic_folder, check_utf8, explain_write_errors
from annotated_mt.storage.model_files import load_model


def export(model: Path, target: str, out: Path, quantize: str | None = None) -> None:
    check_utf8(out.resolve())
    with explain_write_errors(out):
        if out.exists() and (not out.is_dir() or any(out.iterdir()) or out.samefile(".")):
            raise InputError(f"{out} is in use. Give --out a new folder.")
    if quantize and target != "ctranslate2":
        raise InputError("--quantize is for --to ctranslate2. Leave it out.")
    loaded = load_model(model)
    with atomic_folder(out) as folder:
        if target == "ctranslate2":
            write_ctranslate2(loaded, folder, quantize)
        else:
            write_huggingface(loaded, folder)
