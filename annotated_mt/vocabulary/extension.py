"""Adding pieces to a trained model's vocabulary, for a new language or domain."""

import re
from collections.abc import Iterable, Sequence

import sentencepiece

from annotated_mt.config import DataConfig, TokenizerConfig
from annotated_mt.events import Note, Report, plural, silent
from annotated_mt.vocabulary.public import Conventions, PublicVocabulary
from annotated_mt.vocabulary.tokenizer import SPACE_MARK, Segmenter, train_segmenter
from annotated_mt.vocabulary.vocabulary import (
    SYNTHETIC_TAG,
    TARGET_TAG,
    AnySegmenter,
    SpecialIds,
    Vocabularies,
    Vocabulary,
)

LARGEST_VOCABULARY = 1_000_000  # The greatest `tokenizer.vocab_size` that the settings allow.
SHOWN_CHARACTERS = 30  # The number of new characters that a note lists.
M2M_LANGUAGE_TAG = re.compile(r"__[a-z]+__")


def extend_vocabularies(
    old: Vocabularies, sources: list[str], targets: list[str], count: int, report: Report
) -> Vocabularies:
    """Add `count` pieces from new text to a joint vocabulary, or to each of two separate ones."""
    if old.joint:
        joint = extend(old.source, sources + targets, count, report)
        return Vocabularies(joint, joint)
    return Vocabularies(
        extend(old.source, sources, count, report), extend(old.target, targets, count, report)
    )


def extend(old: Vocabulary, texts: list[str], count: int, report: Report) -> Vocabulary:
    """Learn a vocabulary from `texts`, and add the first `count` of its pieces that `old` lacks.

    Single characters come first, since no longer piece can be built without them. The old pieces
    keep their ids, so the model's embeddings stay valid.
    """
    algorithm = old.segmenter.algorithm
    size = min(len(old) + count, LARGEST_VOCABULARY)
    learned = train_segmenter(texts, TokenizerConfig(vocab_size=size, algorithm=algorithm), silent)
    missing = [
        entry
        for entry in learned.parse().pieces
        if entry.type == entry.NORMAL and entry.piece not in old.ids
    ]
    added = sorted(missing, key=lambda entry: len(entry.piece) > 1)[:count]

    model = sentencepiece_of(old).parse()
    lowest_score = min(entry.score for entry in model.pieces)
    for rank, entry in enumerate(added, start=1):
        # In BPE, the score is the order of merging, and the new merges come after all the old.
        score = lowest_score - rank if algorithm == "bpe" else entry.score
        model.pieces.add(piece=entry.piece, score=score)
    shortfall = f", not {count:,}, because the text has no more" if len(added) < count else ""
    report(Note(f"The vocabulary has gained {plural(len(added), 'piece')}{shortfall}."))
    return Vocabulary.of(Segmenter(model.SerializeToString()))


def with_tags(old: Vocabularies, data: DataConfig) -> Vocabularies:
    """Add the pieces for a run's tags to the source vocabulary, where it lacks them.

    Each target language needs a tag if there are several, or if the model already reads such tags.
    Back-translated corpora need one too. `Vocabularies.for_direction` puts a tag before a source.
    """
    tags = []
    if len(data.targets) > 1 or old.source.targets:
        tags += [TARGET_TAG.format(tgt) for tgt in data.targets]
    if data.synthetic:
        tags.append(SYNTHETIC_TAG)
    if not tags:
        return old
    source = Vocabulary.of(sentencepiece_of(old.source).with_markers(tags))
    return Vocabularies(source, source if old.joint else old.target)


def sentencepiece_of(vocabulary: Vocabulary) -> Segmenter:
    """A vocabulary's segmenter, asserted to be SentencePiece, as it is in all that we train."""
    assert isinstance(vocabulary.segmenter, Segmenter)
    return vocabulary.segmenter


def spellings(new: Vocabulary, old: Vocabulary) -> list[list[int]]:
    """For each piece of an extended vocabulary, the ids that spell it in the `old` one.

    A new piece's embedding can then start as the mean of theirs. A new language's tag gets the tag
    of the same language, or else those of all the old languages.
    """
    model = sentencepiece_of(old).parse()
    # A piece may start inside a word, or be a space, so no space is added to it or taken from it.
    model.normalizer_spec.add_dummy_prefix = False
    model.normalizer_spec.remove_extra_whitespaces = False
    speller = sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())
    known = {
        TARGET_TAG.format(tgt): old.tags(tgt) or [*old.targets.values()] for tgt in new.targets
    }
    known |= {piece: [index] for piece, index in old.ids.items()}
    return [
        known.get(piece) or speller.encode(piece.replace(SPACE_MARK, " ")) or [old.special.unk]
        for piece in new.table
    ]


def with_characters(
    old: Vocabularies, pairs: Iterable[tuple[str, str]], report: Report
) -> Vocabularies:
    """A public model's vocabularies, with a piece for each character of `pairs` that they lack.

    The model could never write a character that its normaliser rewrites, such as a full-width
    comma. So each such character of the targets gets a piece too, and is kept verbatim from now on.

    Fine-tuning needs this. A note lists the new characters.
    """
    source, target = old
    assert isinstance(source, PublicVocabulary) and isinstance(target, PublicVocabulary)
    source_characters: set[str] = set()
    target_characters: set[str] = set()
    for source_text, target_text in pairs:
        source_characters.update(source_text)
        target_characters.update(target_text)
    verbatim = sorted(filter(target.rewrites, target_characters))
    added = sorted(
        {
            *source.missing_characters(source_characters),
            *target.missing_characters(target_characters - set(verbatim)),
            *verbatim,
        }
    )
    if not added:
        return old
    listing = " ".join(added[:SHOWN_CHARACTERS]) + (" ..." if len(added) > SHOWN_CHARACTERS else "")
    report(Note(f"The vocabulary has gained {plural(len(added), 'character')}: {listing}"))

    # A table or a segmenter that the two sides shared must still be shared.
    source_table = table_with(source.table, added)
    target_table = source_table if old.joint else table_with(target.table, added)
    source_segmenter = source.segmenter.extended(added)
    is_shared = source.segmenter is target.segmenter
    target_segmenter = source_segmenter if is_shared else target.segmenter.extended(added)
    return Vocabularies(
        on_larger_table(source, source_segmenter, source_table, added, verbatim),
        on_larger_table(target, target_segmenter, target_table, added, verbatim),
    )


def on_larger_table(
    old: PublicVocabulary,
    segmenter: AnySegmenter,
    table: list[str],
    added: list[str],
    verbatim: list[str],
) -> PublicVocabulary:
    """A copy of a public model's vocabulary, whose segmenter and table have the `added` pieces.

    New rows may have pushed its tags and special pieces to other ids, so those are looked up again.
    The `verbatim` characters join those that it does not normalise.
    """
    ids = {piece: index for index, piece in enumerate(table)}

    def renumbered(old_ids: Sequence[int]) -> list[int]:
        """The ids that the same pieces have in the larger table."""
        return [ids[old.table[index]] for index in old_ids]

    conventions = Conventions(
        prefix=renumbered(old.conventions.prefix),
        suffix=renumbered(old.conventions.suffix),
        markers=renumbered(old.conventions.markers),
        verbatim=old.conventions.verbatim + "".join(verbatim),
        added=[ids[piece] for piece in added if piece not in old.ids],
    )
    return PublicVocabulary(segmenter, table, SpecialIds(*renumbered(old.special)), conventions)


def table_with(table: list[str], pieces: list[str]) -> list[str]:
    """A copy of a vocabulary's list of pieces, with those of `pieces` that it lacks at its end.

    In M2M-100's list they go before the block of language tags instead, because transformers
    expects those tags after all the pieces.
    """
    position = len(table)
    if "__en__" in table:
        position = table.index("__en__")
        while M2M_LANGUAGE_TAG.fullmatch(table[position - 1]):
            position -= 1
    known = set(table)
    new_pieces = [piece for piece in pieces if piece not in known]
    return table[:position] + new_pieces + table[position:]
