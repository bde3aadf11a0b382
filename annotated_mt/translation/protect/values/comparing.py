"""Whether a finished translation has each value of its source, and has it once."""

from collections import Counter
from typing import NamedTuple

import regex

from annotated_mt.storage.usage import Usage
from annotated_mt.translation.protect.span_finder import spans_of


class ChangedValue(NamedTuple):
    text: str  # As the source has it.
    in_source: int  # How often it is there.
    in_translation: int


def changed_values(source: str, translation: str, usage: Usage) -> list[ChangedValue]:
    """The values of a source that its translation lacks, or has too often. Both are plain text.

    Whatever means the same counts: "19.30 Uhr" for "7:30 PM", and "3,5 Kilogramm" for "3.5 kg".
    """
    spans = spans_of(source, usage)
    values = {span.value.pattern: span for span in spans if span.value}
    if not values:
        return []
    expected = Counter(span.value.pattern for span in spans if span.value)
    unclaimed = translation
    unclaimed_source = source
    for span in spans:
        unclaimed_source = unclaimed_source.replace(span.text, "\0", 1)
        if not span.value and not span.partner:  # The digits of a link or a code are no value.
            unclaimed = unclaimed.replace(span.text, "\0", 1)
    changed = []
    # The longest come first, so that the 5 of "5 mg" is not taken for another value.
    for pattern, span in sorted(values.items(), key=lambda item: -len(item[1].text)):
        unclaimed, count = regex.subn(pattern, "\0", unclaimed, flags=regex.V1)
        # The source may have the same digits where they are no value, as in "3rd".
        spare = len(regex.findall(pattern, unclaimed_source, flags=regex.V1))
        if not expected[pattern] <= count <= expected[pattern] + spare:
            changed.append(ChangedValue(span.text, expected[pattern], count))
    return changed
