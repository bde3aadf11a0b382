"""Starting from another model: its shape, its tokeniser and its weights, and nothing else."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, cycle
from pathlib import Path
from typing import Any
from unicodedata import normalize

import torch
from torch import Tensor

from annotated_mt.config import Config, Languages
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.loading import open_model
from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn, silent
from annotated_mt.languages import language_code
from annotated_mt.settings import flatten
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.storage.weights import weights_of
from annotated_mt.training.freezing import freeze_rows
from annotated_mt.vocabulary.extension import spellings
from annotated_mt.vocabulary.public import PublicVocabulary
from annotated_mt.vocabulary.vocabulary import Vocabulary

DROPOUTS = {"dropout", "attention_dropout", "ff_dropout"}


def load_base(config: Config, report: Report = silent) -> Model:
    request = DirectionRequest(*config.data.directions[0], for_fine_tuning=True, report=report)
    base = open_model(config.training.init, request)
    if base.spec.family and config.data.has_lists:
        raise InputError("A public model is fine-tuned in one direction. Give one --src and --tgt.")
    return base


def is_same_pair(config: Config, base: ModelSpec) -> bool:
    """Whether the base knows each direction of this run."""
    return all(known_as(own, base.directions) for own in config.data.directions)


def known_as(languages: Languages, known: Sequence[Languages]) -> Languages | None:
    """The same direction, perhaps under other names."""
    alike = (own for own in known if [*map(language_code, own)] == [*map(language_code, languages)])
    return languages if languages in known else next(alike, None)


def inherit(config: Config, base: ModelSpec, report: Report) -> Config:
    """`config`, with the base's settings where it has none. One that clashes is refused."""
    for name in ("tokenizer.extend", "training.two_way_epochs", "training.augmentation"):
        if base.family and config[name]:
            raise InputError(
                f"{name} is for models that amt trained from the start. Leave it out. A public "
                "model gains the characters that it lacks without being asked."
            )
    target = base.vocabularies.target
    learned = {"vocab_size": len(target), "algorithm": target.segmenter.algorithm}
    fixed: dict[str, dict[str, Any]] = {
        "model": base.shape.model_dump(exclude=DROPOUTS),
        "tokenizer": learned | {"joint": base.vocabularies.joint, "model": "", "target_model": ""},
    }
    plan, differences = RunFolder.around(Path(config.training.init)).read_record(), []
    for name, value in flatten(fixed).items():
        # A vocabulary may not have come out as its run asked, and the same config must serve again.
        asked = plan.config[name] if plan and value != "" else value
        if config.gives(name) and config[name] not in (value, asked):
            has = "its own" if value == "" else repr(value)
            difference = f"{name}: the model has {has}, but this run asks for {config[name]!r}"
            if not plan and name.removeprefix("tokenizer.") in learned:
                report(Warn(f"{difference}. It stays as it is; tokenizer.extend adds pieces."))
            else:
                differences.append(difference)
    if differences:
        raise InputError(
            f"{config.training.init} has another shape:\n  " + "\n  ".join(differences) + "\n"
            "Leave these settings out, since --init supplies them. To add pieces to the "
            "vocabulary, set tokenizer.extend."
        )
    config = config.with_defaults(**fixed, data={"src": base.src, "tgt": base.tgt})
    if config.training.two_way_epochs and base.vocabularies.source.targets:
        raise InputError(
            "training.two_way_epochs is not for a model with language tags. Set it to 0."
        )
    keeps_ratio = is_same_pair(config, base)
    search = base.search.model_dump(exclude=set() if keeps_ratio else {"max_length_ratio"})
    return config.with_defaults(decoding=search)


def with_known_lengths(model: Model, base_lengths: list[int]) -> Model:
    """Fine-tuning on short strings does not make a model forget how to read a sentence."""
    spec, (long, longest) = model.spec, base_lengths or (0, 0)
    long, longest = max(long, spec.long_source), max(longest, spec.longest_source)
    if spec.family and base_lengths:  # Its positions end there.
        long, longest = min(long, base_lengths[1]), base_lengths[1]
    return model._replace(spec=replace(spec, long_source=long, longest_source=longest))


def keep_pieces(model: Model) -> None:
    """Most pieces are not in the new text. Training would teach the model not to write them."""
    network, (source, target) = model.network, model.spec.vocabularies
    owners: dict[Any, Vocabulary] = {network.encoder.embed.pieces.weight: source}
    owners |= dict.fromkeys((network.decoder.embed.pieces.weight, network.generator.weight), target)
    for weight, own in owners.items():
        added = own.conventions.added if isinstance(own, PublicVocabulary) else ()
        if added and weight.requires_grad:
            freeze_rows(weight, but=added)
        else:
            weight.requires_grad_(False)


@torch.no_grad()
def copy_weights(config: Config, model: Model) -> ModelSpec:
    """Returns the base's spec."""
    base, init = load_base(config), config.training.init
    old, new = weights_of(base.network), weights_of(model.network)
    for name, weight in new.items():
        start = old.get(name)
        if start is not None and name.endswith(
            ("pieces.weight", "generator.weight", "generator.bias")
        ):
            side = 0 if name.startswith("encoder.") else 1
            ours, theirs = model.spec.vocabularies[side], base.spec.vocabularies[side]
            if ours.table != theirs.table:
                start = (new_characters if base.spec.family else new_pieces)(start, ours, theirs)
        if start is None or start.shape != weight.shape:
            raise InputError(
                f"{init} has changed since this run began, and no longer "
                f"fits it in {name}. Start again with another --out."
            )
        weight.copy_(start)
    return base.spec


def new_pieces(rows: Tensor, new: Vocabulary, old: Vocabulary) -> Tensor:
    """A new piece starts as the mean of the old pieces that spell it."""
    return torch.stack([rows[ids].mean(dim=0) for ids in spellings(new, old)])


def new_characters(rows: Tensor, new: Vocabulary, old: Vocabulary) -> Tensor:
    """Nothing spells these. Each starts halfway between <unk>, for which the model took it before,
    and a character like it, or else a symbol of its own, so that the model can tell them apart.

    Its logit is then the mean of two others, and never the largest. That of a random row can be.
    """
    symbols = [at for piece, at in old.ids.items() if len(piece) == 1 and not piece.isalnum()]
    spare, halves = cycle(symbols[::-1] or [old.special.unk]), []
    for piece in new.table:
        alike = (piece.swapcase(), normalize("NFKD", piece)[0])
        if piece in old.ids:
            halves.append([old.ids[piece]] * 2)
        else:
            similar = chain((old.ids[each] for each in alike if each in old.ids), spare)
            halves.append([old.special.unk, next(similar)])
    first, second = zip(*halves, strict=True)
    return rows[list(first)].lerp_(rows[list(second)], 0.5)
