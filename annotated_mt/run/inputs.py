"""A run's input files: found, checked and fingerprinted before any long work."""

from dataclasses import dataclass
from pathlib import Path

from annotated_mt.config import Config
from annotated_mt.data.corpus import Corpus, file_digest, open_corpus
from annotated_mt.data.pair import Pair
from annotated_mt.data.tokenizer import Tokenizers, supplied_tokenizers
from annotated_mt.errors import InputError
from annotated_mt.events import Report
from annotated_mt.settings import Settings


@dataclass(frozen=True)
class Inputs:
    train: list[Corpus]
    valid: list[Pair]
    test: list[Pair]
    tokenizers: Tokenizers | None  # The user's own.
    paths: Settings  # Made absolute, so that the run's config works from anywhere.
    digests: dict[str, list[str]]


def open_inputs(config: Config, report: Report) -> Inputs:
    data = config.data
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
    tokenizers = supplied_tokenizers(config.tokenizer)
    train = [open_corpus(name, data) for name in data.train]
    paths: Settings = {"data.train": [corpus.spec for corpus in train]}
    digests = {"data.train": [corpus.digest() for corpus in train]}
    pairs = {}
    for key, name in (("data.valid", data.valid), ("data.test", data.test)):
        if name:
            corpus = open_corpus(name, data)
            pairs[key] = corpus.read_whole(report)
            paths[key], digests[key] = corpus.spec, [corpus.digest()]
    for key, name in (
        ("tokenizer.model", config.tokenizer.model),
        ("tokenizer.target_model", config.tokenizer.target_model),
    ):
        if name:
            paths[key], digests[key] = str(Path(name).absolute()), [file_digest(Path(name))]
    if data.store:
        paths["data.store"] = str(Path(data.store).absolute())
    valid, test = pairs.get("data.valid", []), pairs.get("data.test", [])
    return Inputs(train, valid, test, tokenizers, paths, digests)
