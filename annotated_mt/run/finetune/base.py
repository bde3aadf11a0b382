"""Starting from another model: its shape, its tokeniser and its weights, and nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, cycle
from pathlib import Path
from typing import Any
from unicodedata import normalize

import torch
from torch import Tensor

from annotated_mt.config import Config, DataConfig, Languages
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.loading import open_model
from annotated_mt.corpus.lexicon_sample import lexicon_of
from annotated_mt.corpus.pair import Pair
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn, silent
from annotated_mt.languages import language_code
from annotated_mt.lexicon.lexicon import Lexicon
from annotated_mt.settings import Settings, flatten
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.storage.weights import weights_of
from annotated_mt.training.freezing import freeze_rows
from annotated_mt.vocabulary.extension import spellings
from annotated_mt.vocabulary.public import PublicVocabulary
from annotated_mt.vocabulary.vocabulary import Vocabulary

DROPOUTS = {"dropout", "attention_dropout", "ff_dropout"}  # Unlike the shape, these may change.
ONE_ROW_FOR_EACH_PIECE = ("pieces.weight", "generator.weight", "generator.bias")


def load_base(name: str, data: DataConfig, report: Report = silent) -> Model:
    """Load the model that `--init` names, set up for the run's first direction. Refuses a public
    model for a run with several directions."""
    request = DirectionRequest(*data.directions[0], for_fine_tuning=True, report=report)
    base = open_model(name, request)
    if base.spec.family and data.has_lists:
        raise InputError("A public model is fine-tuned in one direction. Give one --src and --tgt.")
    return base


def knows_directions(base: ModelSpec, data: DataConfig) -> bool:
    """Whether the base already translates in each direction of this run."""
    return all(matching_direction(direction, base.directions) for direction in data.directions)


def matching_direction(wanted: Languages, known: Sequence[Languages]) -> Languages | None:
    """The `known` direction that is the `wanted` one, if need be under other names of the same
    languages, as `de` is for `German`."""
    if wanted in known:
        return wanted
    codes = [*map(language_code, wanted)]
    return next((other for other in known if [*map(language_code, other)] == codes), None)


def inherit(config: Config, base: ModelSpec, report: Report) -> Config:
    """`config`, with the shape, tokeniser, languages and search of the `base` model that is to be
    fine-tuned, where it gives none. Refuses settings that do not suit that model."""
    for name in ("tokenizer.extend", "training.two_way_epochs", "training.augmentation"):
        if base.family and config[name]:
            raise InputError(
                f"{name} is for models that amt trained from the start. Leave it out. A public "
                "model gains the characters that it lacks without being asked."
            )
    if config.training.two_way_epochs and base.vocabularies.source.targets:
        raise InputError(
            "training.two_way_epochs is not for a model with language tags. Set it to 0."
        )
    target = base.vocabularies.target
    fixed: dict[str, dict[str, Any]] = {
        "model": base.shape.model_dump(exclude={"preset", *DROPOUTS}),
        "tokenizer": {
            "vocab_size": len(target),
            "algorithm": target.segmenter.algorithm,
            "joint": base.vocabularies.joint,
            "model": "",
            "target_model": "",
        },
    }
    check_against_base(config, flatten(fixed), report)
    fixed["model"]["preset"] = base.shape.nearest_preset
    config = config.with_defaults(**fixed, data={"src": base.src, "tgt": base.tgt})
    search = base.search.model_dump()
    if not knows_directions(base, config.data):  # Other languages have another ratio of lengths.
        del search["max_length_ratio"]
    return config.with_defaults(decoding=search)


def check_against_base(config: Config, fixed: Settings, report: Report) -> None:
    """Refuse a setting that clashes with one that the base model has `fixed`.

    A vocabulary may not have come out at the size that its run asked for, and that run's config
    must serve again. So we accept what the base's run asked too, and only warn if it is gone.
    """
    record = RunFolder.around(Path(config.training.init)).read_record()
    clashes = []
    for name, value in fixed.items():
        asked_by_base = record.config[name] if record and value != "" else value
        if config.gives(name) and config[name] not in (value, asked_by_base):
            has = "its own" if value == "" else repr(value)
            clash = f"{name}: the model has {has}, but this run asks for {config[name]!r}"
            if not record and name in ("tokenizer.vocab_size", "tokenizer.algorithm"):
                report(Warn(f"{clash}. It stays as it is; tokenizer.extend adds pieces."))
            else:
                clashes.append(clash)
    if clashes:
        raise InputError(
            f"{config.training.init} has another shape:\n  " + "\n  ".join(clashes) + "\n"
            "Leave these settings out, and model.preset too, since --init supplies them. To add "
            "pieces to the vocabulary, set tokenizer.extend."
        )


def with_known_lengths(model: Model, base_lengths: list[int]) -> Model:
    """The fine-tuned model, whose record of its sources' lengths also covers those of its base.

    Fine-tuning on short strings does not make it forget how to read a sentence. `base_lengths` has
    the base's `long_source` and `longest_source`, or is empty if there is no base.
    """
    if not base_lengths:
        return model
    spec = model.spec
    base_long, base_longest = base_lengths
    long = max(base_long, spec.long_source)
    longest = max(base_longest, spec.longest_source)
    if spec.family:  # A public model has no positions beyond its longest source.
        long = min(long, base_longest)
        longest = base_longest
    return model._replace(spec=replace(spec, long_source=long, longest_source=longest))


def with_base_lexicons(
    lexicons: Mapping[Languages, Lexicon], base: ModelSpec, general: Sequence[Pair]
) -> dict[Languages, Lexicon]:
    """The `lexicons` of the new pairs, each merged with what the base has learned in its direction.

    If the base has no lexicon, its `general` pairs give one. Without those the direction gets none,
    since the new pairs alone would make all other words seem unknown to the model.
    """
    merged = {}
    for direction, lexicon in lexicons.items():
        base_direction = matching_direction(direction, base.directions)
        pairs = [pair for pair in general if pair.languages in ((), direction)]
        if base_direction is None:
            merged[direction] = lexicon
        elif base_direction in base.lexicons:
            merged[direction] = lexicon.merged(base.lexicons[base_direction])
        elif pairs:
            merged[direction] = lexicon.merged(lexicon_of(pairs))
    return merged


def keep_pieces(model: Model) -> None:
    """Freeze the embeddings and the generator, except the rows of characters that were added.

    Most pieces are not in the new text, and training would teach the model never to write them.
    """
    network = model.network
    source, target = model.spec.vocabularies
    tables: dict[Any, Vocabulary] = {  # A tied table is one key.
        network.encoder.embed.pieces.weight: source,
        network.decoder.embed.pieces.weight: target,
        network.generator.weight: target,
    }
    for table, vocabulary in tables.items():
        added = vocabulary.conventions.added if isinstance(vocabulary, PublicVocabulary) else ()
        if added and table.requires_grad:
            freeze_rows(table, but=added)
        else:
            table.requires_grad_(False)


@torch.no_grad()
def copy_weights(base: Model, model: Model, base_name: str) -> None:
    """Give `model` the base's weights, with new rows for any pieces that its vocabulary gained.
    Raises if they don't fit, in a message that calls the base `base_name`."""
    base_weights = weights_of(base.network)
    with_new_rows = new_characters if base.spec.family else new_pieces
    for name, weight in weights_of(model.network).items():
        start = base_weights.get(name)
        if start is not None and name.endswith(ONE_ROW_FOR_EACH_PIECE):
            side = 0 if name.startswith("encoder.") else 1
            new, old = model.spec.vocabularies[side], base.spec.vocabularies[side]
            if new.table != old.table:
                start = with_new_rows(start, new, old)
        if start is None or start.shape != weight.shape:
            raise InputError(
                f"{base_name} has changed since this run began, and no longer "
                f"fits it in {name}. Start again with another --out."
            )
        weight.copy_(start)


def new_pieces(rows: Tensor, new: Vocabulary, old: Vocabulary) -> Tensor:
    """Embeddings for an extended vocabulary, given the `rows` of the old one. Each piece of `new`
    gets the mean of the rows of the old pieces that spell it."""
    return torch.stack([rows[ids].mean(dim=0) for ids in spellings(new, old)])


def new_characters(rows: Tensor, new: Vocabulary, old: Vocabulary) -> Tensor:
    """Embeddings for a vocabulary that has gained characters: the `rows` of the old vocabulary's
    pieces, and a row for each character that `new` adds.

    No old pieces spell such a character. It starts halfway between <unk>, for which the model took
    it before, and a similar character, or else a spare symbol that tells it from the others. Its
    logit is then the mean of two others, and so never the largest, as that of a random row can be.
    """
    symbols = [index for piece, index in old.ids.items() if len(piece) == 1 and not piece.isalnum()]
    spare_symbols = cycle(symbols[::-1] or [old.special.unk])
    parents = []
    for piece in new.table:
        if piece in old.ids:
            parents.append([old.ids[piece]] * 2)
        else:
            variants = (piece.swapcase(), normalize("NFKD", piece)[0])
            similar = (old.ids[variant] for variant in variants if variant in old.ids)
            parents.append([old.special.unk, next(chain(similar, spare_symbols))])
    first, second = zip(*parents, strict=True)
    return rows[list(first)].lerp_(rows[list(second)], 0.5)
