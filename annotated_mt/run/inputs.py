"""A run's input files: found, checked and fingerprinted before any long work."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import Config, DataConfig, Languages
from annotated_mt.convert.loading import defining_files
from annotated_mt.corpus.corpus import Corpus, file_digest
from annotated_mt.corpus.directions import by_direction, label, open_directions, read_directions
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.residue import Residue
from annotated_mt.errors import InputError
from annotated_mt.evaluation.scores import Scorer
from annotated_mt.events import Report, Warn, silent
from annotated_mt.files import check_utf8
from annotated_mt.run.finetune.replay import ReplayData
from annotated_mt.run.tensorboard import require_tensorboard
from annotated_mt.settings import flatten
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.vocabulary.vocabulary import Vocabularies, supplied_vocabularies


@dataclass(frozen=True)
class Inputs:
    train: list[Corpus]  # One for each DATA and direction, the synthetic ones last.
    origins: list[int]  # For each of those, its DATA's place in `data.train`.
    valid: list[Pair]
    test: list[Pair]
    vocabularies: Vocabularies | None  # Those that the user supplied, if any.
    config: Config  # With absolute paths, so that it works from anywhere.
    digests: dict[str, list[str]]  # Of the files' content, by the key that names them.


def open_inputs(config: Config, report: Report) -> Inputs:
    """Find every file that the config names, and refuse now whatever would fail hours later."""
    data, teacher = config.data, config.training.teacher
    check_required(data, has_teacher=bool(teacher))
    if config.training.tensorboard:
        require_tensorboard()
    vocabularies = supplied_vocabularies(config.tokenizer)
    paths: dict[str, Any] = {}
    digests = model_digests(config)

    train: list[Corpus] = []
    origins: list[int] = []
    for key in ("train", "synthetic") if data.synthetic else ("train",):
        opened = [open_directions(name, data, key == "synthetic") for name in getattr(data, key)]
        paths[key] = [corpora[0].spec for corpora in opened]
        digests[f"data.{key}"] = [corpus.digest() for corpora in opened for corpus in corpora]
        train += [corpus for corpora in opened for corpus in corpora]
        origins += [index for index, corpora in enumerate(opened) for _ in corpora]
    if not teacher:
        check_directions({c.languages for c in train if not c.is_synthetic}, data, "--train")

    scored: dict[str, list[Pair]] = {"valid": [], "test": []}
    for key in scored:
        if name := getattr(data, key):
            corpora = open_directions(name, data)
            scored[key] = read_scored_pairs(name, corpora, report)
            paths[key] = corpora[0].spec
            digests[f"data.{key}"] = [corpus.digest() for corpus in corpora]
    if data.general:
        corpora = open_directions(data.general, data)
        paths["general"] = corpora[0].spec
        digests["data.general"] = [corpus.digest() for corpus in corpora]
    if data.store:
        paths["store"] = str(Path(data.store).absolute())
    segmenters = {}
    for key in ("model", "target_model"):
        if name := getattr(config.tokenizer, key):
            segmenters[key] = str(Path(name).absolute())
            digests[f"tokenizer.{key}"] = [file_digest(Path(name))]

    config = config.update(data=paths, tokenizer=segmenters)
    check_utf8(*flatten(config.model_dump()).values())
    for tgt in data.targets:  # This refuses a scoring tokeniser that is unknown or not installed.
        Scorer(tgt, config.validation.tokenize, report_fallback=report)
    return Inputs(train, origins, scored["valid"], scored["test"], vocabularies, config, digests)


def model_digests(config: Config) -> dict[str, list[str]]:
    """The fingerprints of the base model and the teacher. One that can't be read gets none: the run
    may have finished with it, and if not, loading it will say what is wrong."""
    digests = {}
    for key in ("training.init", "training.teacher"):
        if config[key]:
            with suppress(InputError):
                digests[key] = [file_digest(path) for path in defining_files(config[key])]
    return digests


def check_required(data: DataConfig, has_teacher: bool) -> None:
    """Refuse a run that lacks its languages or its text, or whose weights don't match its corpora.
    With a teacher, plain text is enough."""
    has_text = data.train or (data.mono and has_teacher)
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


def read_scored_pairs(name: str, corpora: list[Corpus], report: Report) -> list[Pair]:
    """Read validation or test pairs, and warn of entities or a tokeniser's marks left in them."""
    pairs, residue = read_directions(corpora, report), Residue()
    for pair in pairs:
        residue.see(pair.line, pair.source, pair.target)
    for warning in residue.warnings(name, "pairs"):
        report(Warn(warning))
    return pairs


def check_directions(held: Collection[tuple[str, ...]], data: DataConfig, flags: str) -> None:
    """Refuse a multilingual run if one of its directions is not among those `held` by its text.
    `flags` names the flags that give the text, for the message."""
    missing = [direction for direction in data.directions if direction not in held]
    if data.has_lists and missing:
        raise InputError(
            f"No {flags} holds {', '.join(map(label, missing))}. A run has each direction from "
            "one of --src to another of --tgt. Add such text, or name fewer languages."
        )


def validation_corpus(model: Path, languages: Languages) -> Corpus:
    """The pairs on which the run of a `model` was validated, in one of its directions. Refuses a
    model whose run, or whose validation pairs, are not at hand."""
    run = RunFolder.around(model)
    record = run.read_record()
    if not record:
        raise InputError(f"{model} is not a run, and so has no validation pairs. Give --test DATA.")
    data = record.config.data
    gone = f"The validation pairs of {model} are gone. Give --test DATA."
    try:
        corpora = open_directions(data.valid, data) if data.valid else []
    except InputError as error:
        raise InputError(gone) from error
    pairs = read_directions(corpora, silent) if corpora else []
    if store := TokenStore.open(run.stores(data) / record.store):
        pairs += store.held_out
    if store and record.config.training.init:
        pairs += ReplayData.load(run).scored_without(pairs)
    pairs = by_direction(pairs, data).get(languages, [])
    if not pairs:
        raise InputError(gone)
    files = [path for corpus in corpora for path in corpus.files]
    return Corpus(f"the validation pairs of {model}", "", files, lambda _: iter(pairs))
