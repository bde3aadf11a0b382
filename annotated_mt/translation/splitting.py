"""A line may be a paragraph, but a model knows sentences. Split, and join again afterwards."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import sentencex

from annotated_mt.config import Split
from annotated_mt.languages import language_code
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.segment import Problem, Segment, Translation

# Where to cut what is too long, from the best place to the worst.
BREAKS = [r"[.!?]\s+|[。！？]", r"[,;:]\s+|[，、；：]", r"\s+"]
UNSPACED = {"zh", "yue", "ja"}  # These put no space between sentences.
CUT_UP = Problem(
    "cut", "a sentence is longer than the model can take, and was translated in pieces."
)
TOO_LONG = Problem(
    "long", "longer than any sentence in training, so the translation may leave parts out."
)


def split(segments: Sequence[Segment], spec: ModelSpec, mode: Split | None) -> list[Segment]:
    """Parts that the model can take. A blank segment has none."""
    encoded = spec.vocabularies.source.encode([segment.text for segment in segments])
    return [
        part
        for segment, ids in zip(segments, encoded, strict=True)
        if segment.text
        for part in split_one(segment, len(ids), spec, mode)
    ]


def join(
    segments: Sequence[Segment], parts: Sequence[Segment], language: str, nbest: int
) -> list[Segment]:
    """The inverse of `split`: each of the `segments`, with what became of its `parts`."""
    by_line = defaultdict(list)
    for part in parts:
        by_line[part.line, part.cell].append(part)
    return [
        replace(
            segment.warn(
                *(each for part in by_line[segment.line, segment.cell] for each in part.warnings)
            ),
            translations=best_joins(
                [p.translations for p in by_line[segment.line, segment.cell]], language, nbest
            ),
        )
        for segment in segments
    ]


def split_one(segment: Segment, length: int, spec: ModelSpec, mode: Split | None) -> list[Segment]:
    long, longest = max(spec.long_source, 8), max(spec.longest_source, 8)
    if mode == "never" and length <= spec.max_source:
        return [segment.warn(TOO_LONG) if length > longest else segment]
    if mode != "always" and length <= long:
        return [segment]

    def fits(text: str, most: int = long) -> bool:
        return len(spec.vocabularies.source.encode([text])[0]) <= most

    sentences = split_sentences(segment.text, spec.src)
    texts = [
        text
        for sentence in sentences
        for text in ([sentence] if fits(sentence, longest) else cut_to_fit(sentence, fits))
    ]
    is_cut = mode == "never" or len(texts) > len(sentences)
    segment = segment.warn(CUT_UP) if is_cut else segment
    return [replace(segment, text=text, part=part) for part, text in enumerate(texts)]


def split_sentences(text: str, language: str) -> list[str]:
    parts = [part.strip() for part in sentencex.segment(language_code(language), text)]
    lost = "".join("".join(parts).split()) != "".join(text.split())
    if lost or not all(part in text for part in parts):
        return [text]  # Better unsplit than with a character lost.
    return [part for part in parts if part]


def cut_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halve a sentence, at the best break near its middle, until each part fits."""
    if len(text) == 1 or fits(text):
        return [text]
    middle = cut = len(text) // 2
    for pattern in BREAKS:
        ends = (match.end() for match in re.finditer(pattern, text))
        if near := [end for end in ends if 0.15 < end / len(text) < 0.85]:
            cut = min(near, key=lambda end: abs(end - middle))
            break
    return cut_to_fit(text[:cut].strip(), fits) + cut_to_fit(text[cut:].strip(), fits)


def best_joins(
    parts: Sequence[Sequence[Translation]], language: str, nbest: int
) -> tuple[Translation, ...]:
    """The best ways to pick one translation of each part, by the mean of their scores."""
    if not parts:
        return (Translation("", 0.0),)
    if len(parts) == 1:
        return tuple(parts[0])
    best = parts[0]
    for part in parts[1:]:
        ways = sorted(((a, b) for a in best for b in part), key=lambda w: -w[0].score - w[1].score)
        best = [
            Translation(join_sentences(a.text, b.text, language), a.score + b.score)
            for a, b in ways[:nbest]
        ]
    return tuple(Translation(text, total / len(parts)) for text, total in best)


def join_sentences(first: str, second: str, language: str) -> str:
    unspaced = language_code(language) in UNSPACED and not (first[-1:] + second[:1]).isascii()
    return f"{first}{'' if unspaced else ' '}{second}"
