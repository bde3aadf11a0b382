"""Adding pieces to a vocabulary, for a new language or domain. The old pieces keep their ids."""

import re
from collections.abc import Iterable

import sentencepiece

from annotated_mt.config import DataConfig, TokenizerConfig
from annotated_mt.events import Note, Report, plural, silent
from annotated_mt.vocabulary.public import Conventions, PublicVocabulary
from annotated_mt.vocabulary.tokenizer import SPACE_MARK, Segmenter, train_segmenter
from annotated_mt.vocabulary.vocabulary import (
    SYNTHETIC_TAG,
    TARGET_TAG,
    SpecialIds,
    Vocabularies,
    Vocabulary,
)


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
    model = own_segmenter(old).parse()
    config = TokenizerConfig(
        vocab_size=min(len(old) + count, 1_000_000), algorithm=old.segmenter.algorithm
    )
    is_bpe = config.algorithm == "bpe"
    known = set(old.table)
    fresh = train_segmenter(texts, config, silent).parse().pieces
    missing = [each for each in fresh if each.type == each.NORMAL and each.piece not in known]
    added = sorted(missing, key=lambda each: len(each.piece) > 1)[:count]
    last = min(each.score for each in model.pieces)
    for rank, each in enumerate(added, start=1):  # In BPE, new merges come after all the old.
        model.pieces.add(piece=each.piece, score=last - rank if is_bpe else each.score)
    short = f", not {count:,}, because the text has no more" if len(added) < count else ""
    report(Note(f"The vocabulary has gained {plural(len(added), 'piece')}{short}."))
    return Vocabulary.of(Segmenter(model.SerializeToString()))


def with_tags(old: Vocabularies, data: DataConfig) -> Vocabularies:
    """With a piece for each tag that this run needs. They put none before a text by themselves."""
    has_targets = len(data.targets) > 1 or bool(old.source.targets)
    tags = [TARGET_TAG.format(tgt) for tgt in data.targets if has_targets]
    if not (tags := tags + [SYNTHETIC_TAG] * bool(data.synthetic)):
        return old
    source = Vocabulary.of(own_segmenter(old.source).with_markers(tags))
    return Vocabularies(source, source if old.joint else old.target)


def own_segmenter(vocabulary: Vocabulary) -> Segmenter:
    assert isinstance(vocabulary.segmenter, Segmenter)
    return vocabulary.segmenter


def spellings(new: Vocabulary, old: Vocabulary) -> list[list[int]]:
    """For each id of `new`, the ids that say the same in `old`."""
    model = own_segmenter(old).parse()
    model.normalizer_spec.add_dummy_prefix = False  # A piece may start inside a word.
    model.normalizer_spec.remove_extra_whitespaces = False
    speller = sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())
    ids = {TARGET_TAG.format(tgt): old.tags(tgt) or [*old.targets.values()] for tgt in new.targets}
    ids |= {name: [index] for index, name in enumerate(old.table)}
    return [
        ids.get(name) or speller.encode(name.replace(SPACE_MARK, " ")) or [old.special.unk]
        for name in new.table
    ]


def with_characters(
    old: Vocabularies, pairs: Iterable[tuple[str, str]], report: Report
) -> Vocabularies:
    """A public model's vocabularies, with a piece for each character that the corpus needs.

    One that the targets have, and that the tokeniser would rewrite, is kept as it is from now on.
    """
    source, target = old
    assert isinstance(source, PublicVocabulary) and isinstance(target, PublicVocabulary)
    sources, targets = set[str](), set[str]()
    for source, target in pairs:
        sources.update(source)
        targets.update(target)
    verbatim = sorted(filter(target.rewrites, targets))
    lacking = [source.lacking(sources), [*target.lacking(targets - {*verbatim}), *verbatim]]
    if not (added := sorted({*lacking[0], *lacking[1]})):
        return old
    shown = " ".join(added[:30]) + " ..." * (len(added) > 30)
    report(Note(f"The vocabulary has gained {plural(len(added), 'character')}: {shown}"))
    segmenters = {own.segmenter: own.segmenter.extended(added) for own in old}
    tables = {id(own.table): inserted(own.table, added) for own in old}

    def remade(own: PublicVocabulary) -> PublicVocabulary:
        table, (*rows, kept, _) = tables[id(own.table)], own.conventions
        ids = {piece: index for index, piece in enumerate(table)}
        special, prefix, suffix, markers = (
            [ids[own.table[index]] for index in each] for each in (own.special, *rows)
        )
        new = [ids[piece] for piece in added if piece not in own.ids]
        conventions = Conventions(prefix, suffix, markers, kept + "".join(verbatim), new)
        return PublicVocabulary(segmenters[own.segmenter], table, SpecialIds(*special), conventions)

    return Vocabularies(remade(source), remade(target))


def inserted(table: list[str], pieces: list[str]) -> list[str]:
    """At the end, or before M2M-100's tags, which transformers expects after all its pieces."""
    at = table.index("__en__") if "__en__" in table else len(table)
    while at < len(table) and re.fullmatch(r"__[a-z]+__", table[at - 1]):
        at -= 1
    known = set(table)
    return [*table[:at], *(piece for piece in pieces if piece not in known), *table[at:]]
