"""A run's input files: found, checked and fingerprinted before any long work."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from annotated_mt.config import Config, DataConfig
from annotated_mt.corpus.corpus import Corpus, file_digest
from annotated_mt.corpus.directions import label, open_directions, read_directions
from annotated_mt.corpus.legacy import reading_settings
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.residue import Residue
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn
from annotated_mt.vocabulary.vocabulary import Vocabularies, supplied_vocabularies


@dataclass(frozen=True)
class Inputs:
    train: list[Corpus]  # One for each DATA and direction, the synthetic ones last.
    origins: list[int]  # Of each, its DATA's place in `data.train`.
    valid: list[Pair]
    test: list[Pair]
    vocabularies: Vocabularies | None  # The user's own.
    config: Config  # With absolute paths, so that it works from anywhere.
    digests: dict[str, list[str]]


def open_inputs(config: Config, report: Report) -> Inputs:
    data = reading_settings(config)
    has_text = data.train or (data.mono and config.training.teacher)
    for flag, value in (("src", data.src), ("tgt", data.tgt), ("train", has_text)):
        if not value:
            raise InputError(
                f"--{flag} is missing. A run needs its languages and its text, as in: "
                "amt train --src en --tgt de --train corpus/train --out runs/en-de"
            )
    if data.weights and len(data.weights) != len(data.train):
        raise InputError(
            f"data.weights needs one number for each training corpus, so {len(data.train)} and "
            f"not {len(data.weights)}."
        )
    vocabularies = supplied_vocabularies(config.tokenizer)
    paths, digests, train, origins = dict[str, Any](), {}, [], []
    for key in ("train", "synthetic")[: 1 + bool(data.synthetic)]:
        held = [open_directions(name, data, key == "synthetic") for name in getattr(data, key)]
        paths[key] = [corpora[0].spec for corpora in held]
        digests[f"data.{key}"] = [corpus.digest() for corpora in held for corpus in corpora]
        train += [corpus for corpora in held for corpus in corpora]
        origins += [index for index, corpora in enumerate(held) for _ in corpora]
    if not config.training.teacher:
        check_directions({c.languages for c in train if not c.is_synthetic}, data, "--train")
    pairs: dict[str, list[Pair]] = {"valid": [], "test": []}
    for key in pairs:
        if name := getattr(data, key):
            corpora = open_directions(name, data)
            pairs[key], residue = read_directions(corpora, report), Residue()
            for pair in pairs[key]:
                residue.see(pair.line, pair.source, pair.target)
            for warning in residue.warnings(name, "pairs"):
                report(Warn(warning))
            paths[key], digests[f"data.{key}"] = corpora[0].spec, [c.digest() for c in corpora]
    if data.general:
        paths["general"] = open_directions(data.general, data)[0].spec
    if data.store:
        paths["store"] = str(Path(data.store).absolute())
    models = {}
    for key in ("model", "target_model"):
        if name := getattr(config.tokenizer, key):
            models[key] = str(Path(name).absolute())
            digests[f"tokenizer.{key}"] = [file_digest(Path(name))]
    config = config.update(data=paths, tokenizer=models)
    return Inputs(train, origins, pairs["valid"], pairs["test"], vocabularies, config, digests)


def check_directions(held: Collection[tuple[str, ...]], data: DataConfig, flags: str) -> None:
    if data.has_lists and (missing := [own for own in data.directions if own not in held]):
        raise InputError(
            f"No {flags} holds {', '.join(map(label, missing))}. A run has each direction from "
            "one of --src to another of --tgt. Add such text, or name fewer languages."
        )
