"""Adding pieces to a vocabulary, for a new language or domain. The old pieces keep their ids."""

from typing import Any, Literal

import sentencepiece

from annotated_mt.config import TokenizerConfig
from annotated_mt.data.tokenizer import SPACE_MARK, Segmenter, train_segmenter
from annotated_mt.data.vocabulary import Vocabularies, Vocabulary
from annotated_mt.events import Note, Report, plural, silent


def extend_vocabularies(
    old: Vocabularies, sources: list[str], targets: list[str], count: int, report: Report
) -> Vocabularies:
    if old.joint:
        joint = extend(old.source, sources + targets, count, report)
        return Vocabularies(joint, joint)
    return Vocabularies(
        extend(old.source, sources, count, report), extend(old.target, targets, count, report)
    )


def extend(old: Vocabulary, texts: list[str], count: int, report: Report) -> Vocabulary:
    """Learn a vocabulary from `texts`, and take the first `count` pieces that `old` lacks.

    Characters come first, since no longer piece can be built without them.
    """
    model = parse(old.segmenter)
    config = TokenizerConfig(vocab_size=min(len(old) + count, 1_000_000), algorithm=algorithm(old))
    is_bpe = config.algorithm == "bpe"
    known = set(old.table)
    fresh = parse(train_segmenter(texts, config, silent)).pieces
    missing = [each for each in fresh if each.type == each.NORMAL and each.piece not in known]
    added = sorted(missing, key=lambda each: len(each.piece) > 1)[:count]
    last = min(each.score for each in model.pieces)
    for rank, each in enumerate(added, start=1):  # In BPE, new merges come after all the old.
        model.pieces.add(piece=each.piece, score=last - rank if is_bpe else each.score)
    short = f", not {count:,}, because the text has no more" if len(added) < count else ""
    report(Note(f"The vocabulary has gained {plural(len(added), 'piece')}{short}."))
    return Vocabulary.of(Segmenter(model.SerializeToString()))


def spellings(new: Vocabulary, old: Vocabulary) -> list[list[int]]:
    """For each id of `new`, the ids that say the same in `old`."""
    model = parse(old.segmenter)
    model.normalizer_spec.add_dummy_prefix = False  # A piece may start inside a word.
    model.normalizer_spec.remove_extra_whitespaces = False
    speller = sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())
    ids = {name: [index] for index, name in enumerate(old.table)}
    return [
        ids.get(name) or speller.encode(name.replace(SPACE_MARK, " ")) or [old.special.unk]
        for name in new.table
    ]


def algorithm(vocabulary: Vocabulary) -> Literal["bpe", "unigram"]:
    settings = parse(vocabulary.segmenter).trainer_spec
    return "bpe" if settings.model_type == settings.BPE else "unigram"


def parse(segmenter: Segmenter) -> Any:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    return ModelProto.FromString(segmenter.proto)
