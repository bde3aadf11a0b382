"""Where a system goes wrong: by sentence length, by word, and line by line."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from annotated_mt.evaluation.word_splitting import tokens_of, words_of

# The faults that `find_faults` looks for, each with its explanation on the page.
FAULTS = {
    "empty": "The output is blank.",
    "copied": "The output is the source, and the reference is not.",
    "looping": "Some words come three times in a row or more, and not so in the reference.",
    "numbers": "The output's numbers are neither those of the source nor of a reference.",
}
# Digits, with the marks that languages put before decimals and between thousands.
NUMBER = re.compile(r"\d+(?:[.,'\u00a0\u202f\u066b\u066c]\d+| \d{3}\b)*")
LONGEST_LOOP = 20  # In words. Longer phrases are not checked for repeats.
LOOP_IN_WORD = re.compile(r"([^\W\d]{2,20}?)\1{3}")  # The same letters four times in a row.
# difflib takes quadratic time. In a text of more tokens than this, it may skip the commonest.
LONGEST_EXACT_DIFF = 1000


class WordCount(NamedTuple):
    word: str
    in_output: int
    in_references: float  # The mean over the sets of references.

    @property
    def excess(self) -> float:
        """How many more times the output has the word than the references do."""
        return self.in_output - self.in_references


def length_groups(lines: Sequence[str], max_groups: int = 5) -> list[tuple[str, list[int]]]:
    """Divide lines by their length in words into groups of about equal size.

    Each group is a label, such as `8 to 11`, and the indices of its lines.
    """
    lengths = np.array([len(words_of(line)) for line in lines])
    shares = np.arange(1, max_groups + 1) / max_groups
    upper_bounds = np.unique(np.quantile(lengths, shares, method="lower"))
    group_of_line = upper_bounds.searchsorted(lengths)
    groups = []
    for group in range(len(upper_bounds)):
        indices = np.flatnonzero(group_of_line == group)
        shortest, longest = lengths[indices].min(), lengths[indices].max()
        label = f"{shortest}" if shortest == longest else f"{shortest} to {longest}"
        groups.append((label, indices.tolist()))
    return groups


def over_and_underused_words(
    outputs: Sequence[str], references: Sequence[Sequence[str | None]], max_words: int = 10
) -> tuple[list[WordCount], list[WordCount]]:
    """The words that a system uses more often than the references, and those it uses less often.

    Each list has the largest differences first. `references` has a list of lines for each set of
    references, with None where one is missing.
    """
    in_output = Counter(word for line in outputs for word in words_of(line))
    in_references: dict[str, float] = {}
    for line_references in zip(*references, strict=True):
        present = [reference for reference in line_references if reference is not None]
        for word in words_of(" ".join(present)):
            in_references[word] = in_references.get(word, 0) + 1 / len(present)
    counts = [
        WordCount(word, in_output[word], round(in_references.get(word, 0), 1))
        for word in {*in_output, *in_references}
    ]
    overused = [count for count in counts if count.excess > 0]
    underused = [count for count in counts if count.excess < 0]
    overused.sort(key=lambda count: (-count.excess, count.word))
    underused.sort(key=lambda count: (count.excess, count.word))
    return overused[:max_words], underused[:max_words]


def find_faults(output: str, source: str | None, references: Sequence[str]) -> list[str]:
    """Which faults one line of output has, of `empty`, `copied`, `looping` and `numbers`.

    `source` is None if it is not known.
    """
    if not output:
        return ["empty"]
    faults = []
    if output == source and output not in references:
        faults.append("copied")
    if has_loop(output) and not any(map(has_loop, references)):
        faults.append("looping")
    if changes_numbers(output, source, references):
        faults.append("numbers")
    return faults


def has_loop(text: str) -> bool:
    """Whether a phrase comes three times in a row, or some letters four times within a word.

    A decoder that is stuck repeats itself in this way.
    """
    words = words_of(text.casefold())
    for period in range(1, min(len(words) // 3, LONGEST_LOOP) + 1):
        run = 0  # The words in a row that are the same as the word `period` places earlier.
        for earlier, word in zip(words, words[period:], strict=False):
            run = run + 1 if word == earlier else 0
            if run == 2 * period:
                return True
    return bool(LOOP_IN_WORD.search(text))


def changes_numbers(output: str, source: str | None, references: Sequence[str]) -> bool:
    """Whether the output's numbers are neither those of the source nor those of a reference.

    A reference's numbers count too, because a translator may spell one out or convert a unit.
    """
    allowed = [numbers_in(text) for text in (source, *references) if text is not None]
    return numbers_in(output) not in allowed


def numbers_in(text: str) -> list[str]:
    """The text's numbers, sorted, each as bare ASCII digits: `10005` for `1,000.5`.

    Languages write one number with different marks and in different scripts, so only the values
    of its digits can be compared.
    """
    return sorted(
        "".join(str(unicodedata.decimal(digit)) for digit in number if digit.isdecimal())
        for number in NUMBER.findall(text)
    )


def mark_differences(reference: str, outputs: Sequence[str]) -> list[list[str]]:
    """Cut the reference and each output into parts, to highlight where they differ.

    The result has the reference's parts first, and then each output's. In each text, the parts
    agree and differ by turns, starting with one that agrees. A part of an output differs if the
    reference lacks it. A part of the reference differs if all the outputs lack it. A word that has
    only moved agrees.
    """
    reference_tokens = tokens_of(reference)
    reference_places = places_of_non_spaces(reference_tokens)
    in_some_output = np.zeros(len(reference_tokens), dtype=bool)
    reference_words = [reference_tokens[place] for place in reference_places]
    marked_outputs = []
    for output in outputs:
        tokens = tokens_of(output)
        places = places_of_non_spaces(tokens)
        in_reference = np.zeros(len(tokens), dtype=bool)
        partners = matching_words([tokens[place] for place in places], reference_words)
        for output_index, reference_index in partners.items():
            in_reference[places[output_index]] = True
            in_some_output[reference_places[reference_index]] = True
        marked_outputs.append(alternating_parts(tokens, in_reference.tolist()))
    return [alternating_parts(reference_tokens, in_some_output.tolist()), *marked_outputs]


def matching_words(output: list[str], reference: list[str]) -> dict[int, int]:
    """For each word of the output that the reference has too, the index of its partner there.

    Words in the same order are paired first, so that of a repeated word the stray one is left over.
    The rest may have moved, and one that has moved to or from the start may differ in its case.
    """
    matcher = SequenceMatcher(a=output, b=reference, autojunk=len(reference) > LONGEST_EXACT_DIFF)
    partners = {
        output_start + offset: reference_start + offset
        for output_start, reference_start, size in matcher.get_matching_blocks()
        for offset in range(size)
    }
    unpaired: dict[str, list[int]] = defaultdict(list)  # The reference's indices, by folded word.
    for index in sorted(set(range(len(reference))) - set(partners.values())):
        unpaired[reference[index].casefold()].append(index)
    for index, word in enumerate(output):
        candidates = [] if index in partners else unpaired[word.casefold()]
        for candidate in candidates:
            if reference[candidate] == word or (index == 0) != (candidate == 0):
                partners[index] = candidate
                candidates.remove(candidate)
                break
    return partners


def places_of_non_spaces(tokens: list[str]) -> list[int]:
    """The indices of the tokens that are not spaces, which would match anywhere in a diff."""
    return [index for index, token in enumerate(tokens) if not token.isspace()]


def alternating_parts(tokens: list[str], agrees: list[bool]) -> list[str]:
    """Join tokens into parts that agree and differ by turns. The first agrees, and may be empty.

    `agrees` says of each word or mark whether it agrees. A space differs only between two tokens
    that differ, so that a phrase is highlighted as a whole.
    """
    parts = [""]
    part_agrees = True
    for index, token in enumerate(tokens):
        token_agrees = agrees[index]
        if token.isspace():
            is_at_edge = index in (0, len(tokens) - 1)
            token_agrees = is_at_edge or agrees[index - 1] or agrees[index + 1]
        if token_agrees != part_agrees:
            parts.append("")
            part_agrees = token_agrees
        parts[-1] += token
    return parts
