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

SAMPLE_LINES = 2000  # Enough to tell a text's script, and whether it is tokenised.
# What Moses' tokeniser leaves: a space before a full stop or a comma, and escaped quotes.
TOKENISED = regex.compile(r"\w \.$|\w , \w|&(apos|quot);")
TOKENISED_SHARE = 0.3  # Of the lines. With more like that, the text is taken to be tokenised.
SUBWORD_MARKS = regex.compile("\\w@@ |\u2581\\w")  # Those of subword-nmt and of SentencePiece.
SUBWORD_SHARE = 0.2  # Of the lines.

# For each script without spaces between its words: its letters, and the tokenisers that suit it.
# Japanese comes first, because it uses Chinese characters too.
UNSPACED_SCRIPTS = {
    "Japanese": (r"[\p{Hiragana}\p{Katakana}]", ["ja-mecab", "char"]),
    "Chinese": (r"\p{Han}", ["zh", "char", "ja-mecab"]),
    "a script without spaces": (r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]", ["char"]),
}
SCRIPT_SHARE = 0.15  # Of the letters. With more in such a script, the text is taken to be in it.
SPACES_IF_SPLIT = 0.2  # For each letter. With more, such text has been split into words already.
# For each tokeniser that is made for one language, letters that any text in it has.
TOKENIZER_LETTERS = {"zh": r"\p{Han}", "ja-mecab": r"\p{Han}", "ko-mecab": r"\p{Hangul}"}

# The overlap of two lines is their shared words over their mean number of words, from 0 to 1.
LEAST_MEAN_WORDS = 3  # Shorter lines count as this long, so that one shared word proves little.
OVERLAP_MARGIN = 0.15  # Unrelated lines share some words too, so a shift must gain more than this.
SHIFT_EVIDENCE = 2  # The gains that a run of lines must add up to before a shift is reported.


def find_caveats(
    texts: Sequence[tuple[str, Sequence[str]]], reference_count: int, tokenizer: str
) -> Iterator[str]:
    """A warning for each sign that the scores of these texts would mislead.

    `texts` has the name and the lines of each of the `reference_count` sets of references, and then
    those of each system. `tokenizer` names BLEU's tokeniser.
    """
    for name, lines in texts:
        yield from tokenised_text_warnings(name, lines, tokenizer)
        yield from markup_warnings(name, lines, tokenizer)
    yield from accent_warnings(texts)
    reference_name, reference = texts[0]
    yield from wrong_tokenizer_warnings(reference, tokenizer)
    for index, (name, lines) in enumerate(texts[1:], start=1):
        if slips := find_shifts(lines, reference):
            start, shift, _ = slips[0]
            where = describe_slips(slips, lambda line_index: line_index + 1)
            kind = "references" if index < reference_count else "translations"
            yield (
                f"{name} seems out of step with {reference_name} {where}. Its line {start + 1:,} "
                f"matches line {start + shift + 1:,} there. Look for a missing or split line in "
                f"the {kind}."
            )


def sample_of(lines: Sequence[str]) -> Sequence[str]:
    """At most `SAMPLE_LINES` lines, evenly spread over the text."""
    return lines[:: 1 + len(lines) // SAMPLE_LINES]


def tokenised_text_warnings(name: str, lines: Sequence[str], tokenizer: str) -> Iterator[str]:
    """Yield a warning if a text is still in subwords or tokens, which would inflate its BLEU.

    If BLEU's `tokenizer` is "none", the user has said that the text is in tokens.
    """
    sample = sample_of(lines)
    with_subwords = sum(1 for line in sample if SUBWORD_MARKS.search(line))
    tokenised = sum(1 for line in sample if TOKENISED.search(line))
    if with_subwords > SUBWORD_SHARE * len(sample):
        yield f"{name} still holds subword marks (@@ or \u2581). Join the pieces before scoring."
    elif tokenizer != "none" and tokenised > TOKENISED_SHARE * len(sample):
        yield (
            f"{name} looks tokenised, so its BLEU can't be compared with others'. Detokenise it, "
            "or use --tokenize none if the published scores are on tokenised text."
        )


def markup_warnings(name: str, lines: Sequence[str], tokenizer: str) -> Iterator[str]:
    """Warnings of entities, tags and a tokeniser's marks in a text, which would score as words."""
    residue = Residue()
    for number, line in enumerate(lines, start=1):
        residue.see(number, line)
    if tokenizer == "none":  # The user has said that the text is tokenised.
        del residue.counts[MARKS]
    return residue.warnings(name, "lines")


def accent_warnings(texts: Sequence[tuple[str, Sequence[str]]]) -> Iterator[str]:
    """Yield a warning for each text that stores accents apart from letters, unless all do.

    An accented letter as one character and as two look alike, and never match. `texts` has each
    text's name and lines.
    """
    whole_texts = [(name, "\n".join(lines)) for name, lines in texts]
    if all(unicodedata.is_normalized("NFD", text) for _, text in whole_texts):
        return
    for name, text in whole_texts:
        if unicodedata.is_normalized("NFD", text) and not unicodedata.is_normalized("NFC", text):
            yield (
                f"{name} stores accents apart from their letters (Unicode NFD), and another file "
                "does not, so such words can't match. Convert all to NFC, as `uconv -x nfc` does."
            )


def wrong_tokenizer_warnings(references: Sequence[str], tokenizer: str) -> Iterator[str]:
    """Yield a warning if BLEU's tokeniser does not suit the script of the references."""
    text = " ".join(sample_of(references))
    letters = len(regex.findall(r"\p{L}", text))
    if tokenizer.startswith(("flores", "sp")) or not letters:  # Subwords suit any script.
        return
    for script, (pattern, suitable) in UNSPACED_SCRIPTS.items():
        if len(regex.findall(pattern, text)) > SCRIPT_SHARE * letters:
            already_split = tokenizer == "none" and text.count(" ") > SPACES_IF_SPLIT * letters
            if tokenizer not in suitable and not already_split:
                yield (
                    f"The references look like {script}, which the {tokenizer} tokeniser does not "
                    f"split into words, so BLEU means little. Use --tokenize {suitable[0]}."
                )
            return
    if tokenizer in TOKENIZER_LETTERS and not regex.search(TOKENIZER_LETTERS[tokenizer], text):
        yield (
            f"The {tokenizer} tokeniser is for another language than the references'. Check "
            "--tgt, or use --tokenize 13a."
        )


def find_shifts(lines: Sequence[str], references: Sequence[str]) -> list[Slip]:
    """The runs of lines that share more words with references a few lines off than with their own.

    That is the sign of a missing or split line, after which every line is scored against the
    wrong reference.
    """
    reach = max(SHIFTS)
    # Sets of words are large, so a window slides over the references, and only its sets are kept.
    padding: list[set[str]] = [set()] * reach
    reference_words = chain(padding, map(word_set, references), padding)
    window = deque(islice(reference_words, 2 * reach), maxlen=2 * reach + 1)
    # Column `reach + shift` has each line's overlap with the reference `shift` lines later.
    overlaps = np.zeros((len(lines), 2 * reach + 1), dtype=np.float32)
    for row, words, next_reference in zip(
        overlaps, map(word_set, lines), reference_words, strict=False
    ):
        window.append(next_reference)
        row[:] = [
            len(words & other) / max((len(words) + len(other)) / 2, LEAST_MEAN_WORDS)
            for other in window
        ]
    unshifted = overlaps[:, reach]
    gains = ((shift, overlaps[:, reach + shift] - unshifted - OVERLAP_MARGIN) for shift in SHIFTS)
    return convincing_slips(gains, threshold=SHIFT_EVIDENCE)


def word_set(line: str) -> set[str]:
    """The distinct words of a line in lower case, for measuring its overlap with another line."""
    return set(words_of(line.casefold()))
