"""Finding, in the model's output, the substitutes that it was shown for the spans."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import regex

from annotated_mt.corpus.glossary import count_uses
from annotated_mt.translation.protect.edits import Edit
from annotated_mt.translation.protect.masking import MaskedText, Method, Substitute
from annotated_mt.translation.protect.patterns import (
    ALNUM,
    DIGITS,
    LETTER,
    PLACEHOLDER,
    QUOTED_CODE,
)
from annotated_mt.translation.protect.values.value import DASH, NOT_AFTER_DIGITS, NOT_BEFORE_DIGITS
from annotated_mt.translation.segment import Span

MARKER = regex.compile(r"\bX\d\d?\b")
PLAIN_NUMBER = regex.compile(rf"(?<!\w){DIGITS}(?: ?{DASH} ?{DIGITS})?")
CODE = regex.compile(QUOTED_CODE)
# The share of characters that a miscopy has in common with its span. Three digits of four do.
LEAST_LIKENESS = 0.75


class Located(NamedTuple):
    edits: list[Edit]  # They put stand-ins where their substitutes are, and delete spare ones.
    lost: set[str]  # The stand-ins of the spans that the model left out or repeated.


def locate_spans(output: str, masked: MaskedText) -> Located:
    """Find the source's spans (numbers, placeholders and the like) in the model's output.

    `masked` says what the model was shown for each. The result has the edits that put each span's
    stand-in character where the model copied it, and the stand-ins of those that it lost or
    repeated.
    """
    edits: list[Edit] = []
    lost = missing_terms(output, masked)
    unclaimed = output  # What has been found is blanked out, so that it is not found twice.
    for pattern, stand_ins in group_by_pattern(masked):
        matches = list(regex.finditer(pattern, unclaimed, regex.V1))
        for match in matches:
            unclaimed = blanked(unclaimed, match)
        located = assign_matches(matches, stand_ins, masked)
        edits += located.edits
        lost |= located.lost
    for stand_in in sorted(lost - {edit.text for edit in edits}):
        if miscopy := find_miscopy(stand_in, unclaimed, masked):
            unclaimed = blanked(unclaimed, miscopy)
            edits.append(Edit(miscopy.start(), miscopy.end(), stand_in))
            lost.remove(stand_in)
    broken = broken_pairs(edits, lost, masked)
    edits = [edit for edit in edits if edit.text not in broken]
    return Located(edits + delete_inventions(unclaimed, masked), lost | broken)


def blanked(text: str, match: regex.Match[str]) -> str:
    """The text with NUL for each matched character, so that all offsets stay true."""
    return text[: match.start()] + "\0" * len(match[0]) + text[match.end() :]


def find_miscopy(stand_in: str, unclaimed: str, masked: MaskedText) -> regex.Match[str] | None:
    """Where the model tried to copy a number or a piece of code, and got a little of it wrong.

    It writes 1400 for 1490, for example. The place is then right, and to correct the text there
    costs no second search. `unclaimed` is the output, with the other spans blanked out.
    """
    span = masked.spans[stand_in]
    method, shown = masked.substitutes[stand_in]
    is_plain_number = span.value and span.value.form in ("number", "range")
    lookalike = PLAIN_NUMBER if is_plain_number else CODE
    if method is not Method.VERBATIM or not lookalike.fullmatch(shown):
        return None
    likeness = {
        match: SequenceMatcher(None, shown, match[0], autojunk=False).ratio()
        for match in lookalike.finditer(unclaimed)
        if match[0] not in masked.text
    }
    closest = max(likeness, key=likeness.__getitem__, default=None)
    return closest if closest and likeness[closest] >= LEAST_LIKENESS else None


def is_translated_term(span: Span, substitute: Substitute) -> bool:
    """Whether the span is a glossary term that the model saw as words, and not as a mask like X1.

    The model may then have inflected it, so the output can't be searched for an exact copy.
    """
    return span.kind == "term" and not substitute.is_mask


def missing_terms(output: str, masked: MaskedText) -> set[str]:
    """The glossary terms whose translation the output lacks, given by their stand-in characters.

    Only terms that the model saw as words are checked. One that the source has twice must come
    twice.
    """
    missing = set()
    needed: Counter[tuple[str, ...]] = Counter()
    for stand_in, substitute in masked.substitutes.items():
        span = masked.spans[stand_in]
        if is_translated_term(span, substitute):
            needed[span.targets] += 1
            if count_uses(output, span.targets) < needed[span.targets]:
                missing.add(stand_in)
    return missing


def group_by_pattern(masked: MaskedText) -> list[tuple[str, list[str]]]:
    """The regexes that find the spans in the model's output, each with the stand-ins of its spans.

    Spans that were shown to the model as the same text, such as two `%s`, share a regex. The
    longest texts come first, so that `%1` is not found inside `%1$s`.
    """
    groups = defaultdict(list)
    for stand_in, substitute in masked.substitutes.items():
        span = masked.spans[stand_in]
        if substitute.method is not Method.HIDDEN and not is_translated_term(span, substitute):
            groups[pattern_of(span, substitute)].append(stand_in)

    def substitute_length(group: tuple[str, list[str]]) -> int:
        _, stand_ins = group
        return len(masked.substitutes[stand_ins[0]].text)

    return sorted(groups.items(), key=substitute_length, reverse=True)


def pattern_of(span: Span, substitute: Substitute) -> str:
    """A regex that finds a span in the output, if the model was shown `substitute` for it.

    It matches no part of a longer word or number. A value that was shown as it is may come back in
    any form that means the same.
    """
    method, text = substitute
    if method is Method.PARENTHESIS:
        return r"[(（]" if span.opens else r"[)）]"
    if method is Method.VERBATIM and span.value:
        return span.value.pattern
    pattern = regex.escape(text)
    if text[0].isdigit():
        pattern = NOT_AFTER_DIGITS + pattern
    elif text[0].isalpha() and method is Method.VERBATIM:
        pattern = rf"(?<!{ALNUM}){pattern}"
    if text[-1].isdigit():
        pattern += NOT_BEFORE_DIGITS
    elif span.kind == "name" and method is Method.VERBATIM:
        pattern += rf"(?!{LETTER}{{2}})"  # One more letter is an ending, as in "Krzysztofs".
    elif text[-1].isalpha() and len(text) > 2:  # An ending may follow one as short as %s.
        pattern += rf"(?!{LETTER})"
    return pattern


def assign_matches(
    matches: Sequence[regex.Match[str]], stand_ins: list[str], masked: MaskedText
) -> Located:
    """Pair the matches of one regex in the output with the spans that it stands for, in order.

    The result has the edits that put each span's stand-in character in the place of its match, and
    the stand-ins of the lost spans.

    Spans that get no match are lost. If there are too many matches, we can't tell which are the
    right ones, so all the spans count as lost, and the spare matches are deleted. Only brackets
    may come more often than in the source, as a translation may add its own. So may digits that the
    source also has outside its spans, as in "3rd".
    """
    span = masked.spans[stand_ins[0]]
    value = span.value if masked.substitutes[stand_ins[0]].method is Method.VERBATIM else None
    edits = []
    for match, stand_in in zip(matches, stand_ins, strict=False):
        # The model may have spelled out a unit, for example. Then its words stay.
        written = masked.spans[stand_in].written
        rendering = value.corrected(match) if value else written
        edits.append(
            Edit(match.start(), match.end(), stand_in if rendering == written else rendering)
        )
    spare = matches[len(stand_ins) :]
    if spare and value:
        spare = spare[len(spare[0].re.findall(masked.text)) :]
    if span.kind == "bracket" or not spare:
        return Located(edits, set(stand_ins[len(matches) :]))
    edits = [edit._replace(text=stand_in) for edit, stand_in in zip(edits, stand_ins, strict=True)]
    deletions = [Edit(match.start(), match.end(), "") for match in spare]
    return Located(edits + deletions, set(stand_ins))


def swapped_placeholders(output_parts: Iterable[str], masked: MaskedText) -> set[str]:
    """The stand-ins of the unnamed placeholders that an output has in other places of their order.

    `output_parts` are the parts of the output from left to right, among which are the stand-ins.
    """
    unnamed = [stand_in for stand_in in masked.substitutes if masked.spans[stand_in].keeps_order]
    in_output = [part for part in output_parts if part in unnamed]
    in_source = [stand_in for stand_in in unnamed if stand_in in in_output]
    return {a for a, b in zip(in_source, in_output, strict=True) if a != b}


def broken_pairs(edits: Sequence[Edit], lost: set[str], masked: MaskedText) -> set[str]:
    """The stand-ins of the brackets and tags whose pair the model left incomplete or reversed.

    `edits` say where each stand-in character was found in the output, and `lost` which of them came
    too often or not at all. Only pairs that the model was shown are checked.
    """
    offsets = {edit.text: edit.start for edit in edits if edit.text not in lost}
    broken = set()
    for stand_in, substitute in masked.substitutes.items():
        span = masked.spans[stand_in]
        if span.partner and substitute.method is not Method.HIDDEN:
            opening, closing = (stand_in, span.partner) if span.opens else (span.partner, stand_in)
            is_whole = opening in offsets and closing in offsets
            if not is_whole or offsets[closing] <= offsets[opening]:
                broken.add(stand_in)
    return broken


def delete_inventions(unclaimed: str, masked: MaskedText) -> list[Edit]:
    """Edits that delete the placeholders and markers (such as X3) that the model made up.

    A model that was shown some tends to add others. `unclaimed` is its output, with those that
    belong to the source blanked out.
    """
    invented = []
    if any(masked.spans[stand_in].kind == "placeholder" for stand_in in masked.substitutes):
        invented += PLACEHOLDER.finditer(unclaimed)
    if any(substitute.method is Method.MARKER for substitute in masked.substitutes.values()):
        invented += MARKER.finditer(unclaimed)
    return [Edit(match.start(), match.end(), "") for match in invented]
