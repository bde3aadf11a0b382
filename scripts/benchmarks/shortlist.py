"""The default Tatoeba model with its shortlist and its stages, against CTranslate2 by itself."""

import tempfile
from functools import partial
from pathlib import Path

import torch

from annotated_mt import Translator, train
from annotated_mt.convert.export import export
from annotated_mt.events import silent
from benchmarks.decoding import System, compare, native
from benchmarks.jobs import read_split


def shortlist(data: Path, out: Path) -> None:
    run = out / "tatoeba"
    if not (run / "summary.json").exists():
        files = {"data.train": data / "train", "data.valid": data / "val"}
        languages = {"data.src": "en", "data.tgt": "de"}
        train(out=run, settings=files | languages | {"training.time": "8m"}, report=silent)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "int8")
        export(run, "ctranslate2", folder, "int8")
        in_torch, in_int8 = (Translator.load(each, device="cpu") for each in (run, folder))
        direct = partial(native, folder, in_torch.engine.spec)
        settings = [(n, size) for n in {1, torch.get_num_threads()} for size in (32, 64, 128)]
        choices: dict[str, list[System]] = {
            "CTranslate2 int8": [direct(*setting) for setting in settings],
            "CTranslate2 int8, our shortlist": [direct(*each, use_vmap=True) for each in settings],
        }
        for name, translator in {"amt, int8": in_int8, "amt, torch": in_torch}.items():
            translate = partial(translator.translate, report=silent)
            choices[name] = [translate]
            choices[f"{name}, full vocabulary"] = [partial(translate, full_vocabulary=True)]
        compare(choices, *read_split(data, "test"))
