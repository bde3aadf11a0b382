"""Reasons to distrust a score: tokenised text, markup, accents, the wrong tokeniser, shifts."""

import unicodedata
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np
import regex

from annotated_mt.corpus.line_shifts import SHIFTS, Slip, convincing_slips, describe_slips
from annotated_mt.corpus.residue import MARKS, Residue
from annotated_mt.evaluation.word_splitting import words_of

TOKENISED = regex.compile(r"\w \.$|\w , \w|&(apos|quot);")
SUBWORDS = regex.compile("\\w@@ |\u2581\\w")
# For each script without spaces between its words: its letters, and the tokenisers that suit it.
UNSPACED = {
    "Japanese": (r"[\p{Hiragana}\p{Katakana}]", ["ja-mecab", "char"]),
    "Chinese": (r"\p{Han}", ["zh", "char", "ja-mecab"]),
    "a script without spaces": (r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]", ["char"]),
}
SAMPLE = 2000


def find_caveats(
    texts: Sequence[tuple[str, Sequence[str]]], references: int, tokenizer: str
) -> Iterator[str]:
    """`texts` has the name and lines of each set of references, and then of each system."""
    for name, lines in texts:
        yield from looks_tokenised(name, lines, tokenizer)
        yield from holds_residue(name, lines, tokenizer)
    yield from mixed_accents(texts)
    yield from wrong_tokenizer(texts[0][1], tokenizer)
    first, wanted = texts[0]
    for index, (name, lines) in enumerate(texts[1:], start=1):
        if slips := find_shifts(lines, wanted):
            line, shift, _ = slips[0]
            what = "references" if index < references else "translations"
            yield (
                f"{name} seems out of step with {first} {describe_slips(slips, lambda n: n + 1)}. "
                f"Its line {line + 1:,} matches line {line + shift + 1:,} there. Look for a "
                f"missing or split line in the {what}."
            )


def looks_tokenised(name: str, lines: Sequence[str], tokenizer: str) -> Iterator[str]:
    sample = lines[:: 1 + len(lines) // SAMPLE]
    if sum(bool(SUBWORDS.search(line)) for line in sample) > 0.2 * len(sample):
        yield f"{name} still holds subword marks (@@ or \u2581). Join the pieces before scoring."
    elif tokenizer != "none" and sum(bool(TOKENISED.search(x)) for x in sample) > 0.3 * len(sample):
        yield (
            f"{name} looks tokenised, so its BLEU can't be compared with others'. Detokenise it, "
            "or use --tokenize none if the published scores are on tokenised text."
        )


def holds_residue(name: str, lines: Sequence[str], tokenizer: str) -> Iterator[str]:
    residue = Residue()
    for number, line in enumerate(lines, start=1):
        residue.see(number, line)
    if tokenizer == "none":  # The user has said that the text is tokenised.
        del residue.counts[MARKS]
    return residue.warnings(name, "lines")


def mixed_accents(texts: Sequence[tuple[str, Sequence[str]]]) -> Iterator[str]:
    """An accented letter may be one character or two. They look alike, and never match."""
    joined = [(name, "\n".join(lines)) for name, lines in texts]
    if all(unicodedata.is_normalized("NFD", text) for _, text in joined):
        return
    for name, text in joined:
        if unicodedata.is_normalized("NFD", text) and not unicodedata.is_normalized("NFC", text):
            yield (
                f"{name} stores accents apart from their letters (Unicode NFD), and another file "
                "does not, so such words can't match. Convert all to NFC, as `uconv -x nfc` does."
            )


def wrong_tokenizer(lines: Sequence[str], tokenizer: str) -> Iterator[str]:
    text = " ".join(lines[:: 1 + len(lines) // SAMPLE])
    letters = len(regex.findall(r"\p{L}", text))
    if tokenizer.startswith(("flores", "sp")) or not letters:  # Subwords suit any script.
        return
    for script, (pattern, suited) in UNSPACED.items():
        if len(regex.findall(pattern, text)) > 0.15 * letters:
            already_split = tokenizer == "none" and text.count(" ") > 0.2 * letters
            if tokenizer not in suited and not already_split:
                yield (
                    f"The references look like {script}, which the {tokenizer} tokeniser does not "
                    f"split into words, so BLEU means little. Use --tokenize {suited[0]}."
                )
            return
    own = {"zh": r"\p{Han}", "ja-mecab": r"\p{Han}", "ko-mecab": r"\p{Hangul}"}.get(tokenizer)
    if own and not regex.search(own, text):
        yield (
            f"The {tokenizer} tokeniser is for another language than the references'. Check "
            "--tgt, or use --tokenize 13a."
        )


def find_shifts(ours: Sequence[str], theirs: Sequence[str]) -> list[Slip]:
    """Stretches whose lines share more words with lines some way off than with their own."""

    def words(line: str) -> set[str]:
        return set(words_of(line.casefold()))

    # Sets of words are large, so only those of the lines within reach are kept.
    reach = max(SHIFTS)
    blanks: list[set[str]] = [set()] * reach
    coming = chain(blanks, map(words, theirs), blanks)
    near = deque(islice(coming, 2 * reach), maxlen=2 * reach + 1)
    shares = np.zeros((len(ours), 2 * reach + 1), dtype=np.float32)
    for row, a, following in zip(shares, map(words, ours), coming, strict=False):
        near.append(following)
        row[:] = [2 * len(a & b) / max(len(a) + len(b), 6) for b in near]
    # Unrelated lines share some words too, so a line must do clearly better to count.
    gains = ((shift, shares[:, reach + shift] - shares[:, reach] - 0.15) for shift in SHIFTS)
    return convincing_slips(gains, threshold=2)
