"""A run's input files: found, checked and fingerprinted before any long work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from annotated_mt.config import Config
from annotated_mt.data.corpus import Corpus, file_digest, open_corpus
from annotated_mt.data.legacy import reading_settings
from annotated_mt.data.pair import Pair
from annotated_mt.data.residue import Residue
from annotated_mt.data.vocabulary import Vocabularies, supplied_vocabularies
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn


@dataclass(frozen=True)
class Inputs:
    train: list[Corpus]
    valid: list[Pair]
    test: list[Pair]
    vocabularies: Vocabularies | None  # The user's own.
    config: Config  # With absolute paths, so that it works from anywhere.
    digests: dict[str, list[str]]


def open_inputs(config: Config, report: Report) -> Inputs:
    data = reading_settings(config)
    for flag, value in (("src", data.src), ("tgt", data.tgt), ("train", data.train)):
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
    train = [open_corpus(name, data) for name in data.train]
    paths: dict[str, Any] = {"train": [corpus.spec for corpus in train]}
    digests = {"data.train": [corpus.digest() for corpus in train]}
    pairs: dict[str, list[Pair]] = {"valid": [], "test": []}
    for key in pairs:
        if name := getattr(data, key):
            corpus = open_corpus(name, data)
            pairs[key], residue = corpus.read_whole(report), Residue()
            for pair in pairs[key]:
                residue.see(pair.line, pair.source, pair.target)
            for warning in residue.warnings(name, "pairs"):
                report(Warn(warning))
            paths[key], digests[f"data.{key}"] = corpus.spec, [corpus.digest()]
    if data.general:
        paths["general"] = open_corpus(data.general, data).spec
    if data.store:
        paths["store"] = str(Path(data.store).absolute())
    models = {}
    for key in ("model", "target_model"):
        if name := getattr(config.tokenizer, key):
            models[key] = str(Path(name).absolute())
            digests[f"tokenizer.{key}"] = [file_digest(Path(name))]
    config = config.update(data=paths, tokenizer=models)
    return Inputs(train, pairs["valid"], pairs["test"], vocabularies, config, digests)
