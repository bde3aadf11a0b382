"""The real pairs of a run made of runs. They are read, cleaned and split once, into plain files,
so that all stages have the same ones, in either direction."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from annotated_mt.config import Languages
from annotated_mt.corpus.directions import label
from annotated_mt.corpus.pair import Pair
from annotated_mt.files import atomic_folder, write_lines
from annotated_mt.run.inputs import Inputs
from annotated_mt.run.preparation import Preparation

# A model's translations are for one direction, so their files name it and their records don't.
ROLES = ("source", "target")


class CorpusCopy(NamedTuple):
    """The file for one of the training corpora."""

    path: Path
    languages: Languages
    weight: float
    is_synthetic: bool


def copies_of(inputs: Inputs, folder: Path) -> list[CorpusCopy]:
    """For each training corpus, the file in `folder` that its cleaned pairs will be copied to, with
    its direction and its weight. Nothing is written yet."""
    data = inputs.config.data
    copies = []
    for number, (corpus, origin) in enumerate(zip(inputs.train, inputs.origins, strict=True), 1):
        src, tgt = corpus.languages or data.directions[0]
        weight = data.weights[origin] if data.weights and not corpus.is_synthetic else 1.0
        path = folder / f"train-{number}.{label((src, tgt))}.jsonl"
        copies.append(CorpusCopy(path, (src, tgt), weight, corpus.is_synthetic))
    return copies


def translations_name(stage: str, languages: Languages) -> str:
    """The name of the file into which a stage translates, for one of the run's directions."""
    return f"{stage}.{label(languages)}.jsonl"


def write_pairs(preparation: Preparation, back: Sequence[Languages], path: Path) -> None:
    """Write the cleaned pairs into a new folder at `path`, for all the stages of a run to read.

    It gets a file for each training corpus, `valid.jsonl` and `test.jsonl`. The model that
    back-translates gets `valid-reverse.jsonl`, with the directions that are listed in `back`.
    """
    inputs = preparation.inputs
    only_direction = preparation.config.data.directions[0]  # For pairs that name no languages.

    def record(pair: Pair) -> str:
        keys = ROLES if pair.is_synthetic else (pair.languages or only_direction)
        return json_record(keys, pair.source, pair.target)

    def write(path: Path, pairs: Iterable[Pair]) -> None:
        write_lines(path, map(record, pairs))

    with atomic_folder(path) as folder:
        valid = list(inputs.valid)
        if inputs.train:
            copies = dict(zip(map(id, inputs.train), copies_of(inputs, folder), strict=True))
            selected = preparation.survey.select(preparation.trained_on)
            for corpus, rows in groupby(selected, key=lambda row: id(row[1])):
                write(copies[corpus].path, (pair for _, _, pair in rows))
            valid += preparation.held_out_pairs()
        reverse = [pair for pair in valid if (pair.languages or only_direction) in back]
        for name, pairs in (("valid", valid), ("valid-reverse", reverse), ("test", inputs.test)):
            if pairs:
                write(folder / f"{name}.jsonl", pairs)


def scored_lines(folder: Path) -> set[str]:
    """Every source and target of the validation and test pairs that are saved in `folder`. They
    must be kept out of the text from which synthetic pairs are made."""
    files = (folder / f"{key}.jsonl" for key in ("valid", "test"))
    lines = (line for path in files if path.exists() for line in path.read_bytes().splitlines())
    return {text for line in lines for text in json.loads(line).values()}


def json_record(keys: Sequence[str], source: str, target: str) -> str:
    """One line of a JSON Lines file, with the pair's two sides under these two keys."""
    return json.dumps(dict(zip(keys, (source, target), strict=True)), ensure_ascii=False)
