"""A line may be a paragraph, but a model knows sentences. Split, and join again afterwards."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import regex

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.boundaries import split_sentences
from annotated_mt.translation.segment import (
    STAND_INS,
    Problem,
    Segment,
    StageOutput,
    Translated,
    Translation,
    all_from_memory,
    answer_with,
    joint_confidence,
    pass_on,
)

# Where to cut a sentence that is too long, from the best place to the worst.
CUT_PLACES = [r"[.!?]\s+|[。！？]", r"[,;:]\s+|[，、；：]", r"\s+"]
SMALLEST_SHARE = 0.15  # Of the sentence, that a cut must leave on either side.
LOWEST_LIMIT = 8  # Pieces. Even a model that was trained on single words gets this many at once.
# Pieces. A model with no record whose `long_source` is above this was trained on paragraphs.
LONGEST_SENTENCE = 200
ENDS_IN_CHINESE_OR_JAPANESE = regex.compile(
    rf"(?r)[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}。！？，、；：][\p{{P}}{STAND_INS}]*\Z"
)
CUT_UP = Problem(
    "cut", "a sentence is longer than the model can take, and was translated in pieces."
)
LONGER_THAN_TRAINED = Problem(
    "long", "longer than any sentence in training, so the translation may leave parts out."
)


def split_paragraphs(
    segments: Sequence[Segment], spec: ModelSpec, search: Search
) -> list[StageOutput]:
    """The pipeline stage that splits texts into sentences, by `split_paragraph`.

    It takes all the segments at once, because to count their pieces in one call is several times
    faster.
    """
    encoded = spec.vocabularies.source.encode([segment.text for segment in segments])
    return [
        split_paragraph(segment, len(ids), spec, search)
        for segment, ids in zip(segments, encoded, strict=True)
    ]


def split_paragraph(segment: Segment, length: int, spec: ModelSpec, search: Search) -> StageOutput:
    """Split a text of `length` pieces into parts that the model can take, as `--split` says.

    "auto" splits every text into its sentences. With a model of paragraphs, it splits only a text
    that is longer than most sources in training (`long_source`). Even "never" splits one that is
    longer than the model can take at all (`max_source`), and it warns of one that is longer than
    any in training (`longest_source`). The result also holds the function that joins the parts'
    translations.
    """
    if not segment.text:
        return answer_with(Translated((Translation("", 0.0),)))
    if search.split == "never" and length <= spec.max_source:
        if length <= max(spec.longest_source, LOWEST_LIMIT):
            return pass_on(segment)
        return StageOutput([segment], partial(join_sentences, spec, search, [LONGER_THAN_TRAINED]))
    is_short = length <= max(spec.long_source, LOWEST_LIMIT)
    if is_short and not splits_every_line(spec, search):
        return pass_on(segment)
    sentences = split_sentences(segment.text, spec.src, segment.spans, spec.usage.last_words)
    if is_short and sentences == [segment.text]:
        return pass_on(segment)
    texts = [text for sentence in sentences for text in cut_if_too_long(sentence, spec)]
    warnings = [CUT_UP] if search.split == "never" or len(texts) > len(sentences) else []
    parts = [segment._replace(text=text, sentence=number) for number, text in enumerate(texts)]
    return StageOutput(parts, partial(join_sentences, spec, search, warnings))


def splits_every_line(spec: ModelSpec, search: Search) -> bool:
    """Whether even a short line is split: if asked, or by default for a model of sentences."""
    if search.split != "auto":
        return search.split == "always"
    if "sentences" in spec.usage.skipped_stages:
        return False
    if spec.usage.has_paragraphs is None:
        return spec.long_source <= LONGEST_SENTENCE
    return not spec.usage.has_paragraphs


def join_sentences(
    spec: ModelSpec, search: Search, split_warnings: list[Problem], results: list[Translated]
) -> Translated:
    """Join the results for a paragraph's sentences into one, which undoes `split_paragraph`.

    It has the warnings from splitting, and then those of each sentence.
    """
    gap = spec.usage.target.sentence_gap
    translations = best_joins([result.translations for result in results], gap, search.nbest)
    part_warnings = (problem for result in results for problem in result.warnings)
    joined = Translated(translations, is_from_memory=all_from_memory(results))
    return joined.warn(*split_warnings, *part_warnings)


def count_pieces(text: str, spec: ModelSpec) -> int:
    """The length of a text as a source for the model, with its end marker and any language tags."""
    [ids] = spec.vocabularies.source.encode([text])
    return len(ids)


def cut_if_too_long(sentence: str, spec: ModelSpec) -> list[str]:
    """Cut a sentence that is longer than any in training into parts of an ordinary length."""
    if count_pieces(sentence, spec) <= max(spec.longest_source, LOWEST_LIMIT):
        return [sentence]
    ordinary_length = max(spec.long_source, LOWEST_LIMIT)
    return cut_to_fit(sentence, lambda text: count_pieces(text, spec) <= ordinary_length)


def cut_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halve a sentence, at the best place near its middle, until each part fits."""
    if len(text) == 1 or fits(text):
        return [text]
    middle = len(text) // 2
    cut = middle
    for pattern in CUT_PLACES:
        ends = (match.end() for match in re.finditer(pattern, text))
        central = [end for end in ends if SMALLEST_SHARE < end / len(text) < 1 - SMALLEST_SHARE]
        if central:
            cut = min(central, key=lambda end: abs(end - middle))
            break
    return cut_to_fit(text[:cut].strip(), fits) + cut_to_fit(text[cut:].strip(), fits)


def best_joins(
    nbest_lists: Sequence[Sequence[Translation]], gap: str | None, nbest: int
) -> tuple[Translation, ...]:
    """The `nbest` best translations of a paragraph, from the n-best lists of its sentences.

    Each joins one translation of every sentence, and has the mean of their scores. This is a beam
    search over the sentences. It is exact, since their scores just add up.
    """
    if not nbest_lists:
        return (Translation("", 0.0),)
    best = nbest_lists[0]
    for following in nbest_lists[1:]:
        joins = [(start, sentence) for start in best for sentence in following]
        joins.sort(key=lambda join: -join[0].score - join[1].score)
        best = [
            Translation(
                concatenate(start.text, sentence.text, gap),
                start.score + sentence.score,
                joint_confidence([start, sentence]),
                start.exchanges + sentence.exchanges,
            )
            for start, sentence in joins[:nbest]
        ]
    return tuple(join._replace(score=join.score / len(nbest_lists)) for join in best)


def concatenate(first: str, second: str, gap: str | None) -> str:
    """Join two sentences with the `gap` that the corpus had between its sentences.

    Where that is not known, they get a space, except after Chinese or Japanese. Two characters of
    ASCII always need one.
    """
    if gap is None:
        gap = "" if ENDS_IN_CHINESE_OR_JAPANESE.search(first) else " "
    meet_in_ascii = (first[-1:] + second[:1]).isascii()
    return first + (" " if meet_in_ascii else gap) + second
