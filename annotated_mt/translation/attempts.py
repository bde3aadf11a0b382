"""What the model is shown of a sentence, and what it is shown next if its answer will not do.

`first_attempt` is the most natural form of the sentence. Each function in `RETRIES` looks for one
fault in the answer, and if it finds it, proposes another attempt.
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from annotated_mt.storage.spec import ModelSpec
from annotated_mt.storage.usage import Usage
from annotated_mt.translation.protect import final_marks
from annotated_mt.translation.protect.casing import is_in_lower_case, truecase
from annotated_mt.translation.protect.locating import locate_spans, swapped_placeholders
from annotated_mt.translation.protect.masking import (
    MaskedText,
    Method,
    mask,
    methods_by_span,
    show,
)
from annotated_mt.translation.segment import Segment
from annotated_mt.vocabulary.vocabulary import Vocabulary

# For each stand-in, the method by which its span is shown now, and then those still to try.
Fallbacks = Mapping[str, tuple[Method, ...]]

MOST_PIECES_PER_CHARACTER = 4  # An unknown character is spelled in its UTF-8 bytes.
# In pieces. On KFTT and pydocs, a third attempt mended one in five of the sentences this long.
LONG_SENTENCE = 30


class Sentence(NamedTuple):
    """A segment that the stages have left for the model, with its final mark taken off."""

    segment: Segment
    text: str
    final_mark: str
    usage: Usage  # What is usual in the text that the model was trained on.

    @property
    def is_lowercase(self) -> bool:
        """Whether the sentence was typed with no capital at all, and so lacks its first one.

        A sentence that starts with a span, such as a number, needs none, and does not count.
        """
        return is_in_lower_case(self.text) and self.text[0] not in self.segment.spans


class Attempt(NamedTuple):
    """One way to put a sentence to the model."""

    sentence: Sentence
    shown_mark: str  # The final mark that the model sees, which may not be the sentence's own.
    fallbacks: Fallbacks
    masked: MaskedText
    source: str  # The text that the model gets.


def make_attempt(
    sentence: Sentence, shown_mark: str, fallbacks: Fallbacks, vocabulary: Vocabulary
) -> Attempt:
    """Build one attempt at a sentence, including the source text that the model will get.

    Each span (a number, tag or other protected part) is shown by the first method that `fallbacks`
    lists for it. The source ends with the punctuation `shown_mark`.
    """
    text = sentence.text
    knows_lower_case = "lower" in (sentence.usage.casings or ())
    if sentence.is_lowercase and final_marks.ends_sentence(shown_mark) and not knows_lower_case:
        text = truecase(text, vocabulary)  # The sentences in training had their capitals.
    methods = {stand_in: remaining[0] for stand_in, remaining in fallbacks.items()}
    masked = mask(text, sentence.segment.spans, methods)
    if shown_mark != sentence.final_mark:
        text = text.removeprefix("¡")  # In Spanish, this goes with the "!" that was replaced.
    source = show(text, masked.substitutes, vocabulary) + shown_mark
    return Attempt(sentence, shown_mark, fallbacks, masked, source)


def first_attempt(segment: Segment, vocabulary: Vocabulary, usage: Usage) -> Attempt:
    """The form in which a sentence is first shown to the model.

    Each span (a number, tag or other protected part) is shown in its most natural way. The
    sentence's final punctuation is set aside, and the model sees a neutral mark, such as "." for
    "!".
    """
    spans = segment.spans
    fallbacks = methods_by_span(segment, vocabulary, usage)
    # The model does not see paired tags, so the mark in "<b>Stop!</b>" is final all the same.
    hidden_tags = "".join(
        stand_in
        for stand_in, methods in fallbacks.items()
        if spans[stand_in].kind == "tag" and methods[0] is Method.HIDDEN
    )
    before_tags = segment.text.rstrip(hidden_tags)
    mark = final_marks.final_mark(before_tags)
    text = before_tags.removesuffix(mark) + segment.text[len(before_tags) :]
    shown_mark = final_marks.neutral_mark(mark, text, usage)
    return make_attempt(Sentence(segment, text, mark, usage), shown_mark, fallbacks, vocabulary)


def retry_with_final_mark(attempt: Attempt, output: str, vocabulary: Vocabulary) -> Attempt | None:
    """A new attempt with a final mark, if the source has none and the model expects one.

    The mark is taken off the translation afterwards. None means that this retry would not help.
    """
    mark = final_marks.missing_mark(attempt.source, output, attempt.sentence.usage)
    return make_attempt(attempt.sentence, mark, attempt.fallbacks, vocabulary) if mark else None


def retry_lost_spans(attempt: Attempt, output: str, vocabulary: Vocabulary) -> Attempt | None:
    """A new attempt if the output lost or repeated a span, such as a number or a placeholder.

    Those spans are then shown in the next way on their list, for example as the marker X1. The
    result is None if no span was lost, or if those that were have no way left to try.
    """
    if not attempt.fallbacks:
        return None
    lost = locate_spans(output, attempt.masked).lost
    retried = {stand_in for stand_in in lost if len(attempt.fallbacks[stand_in]) > 1}
    if retried and len(vocabulary.encode([attempt.source])[0]) >= LONG_SENTENCE:
        retried &= worth_another_search(attempt, vocabulary)
    return with_next_methods(attempt, retried, vocabulary) if retried else None


def worth_another_search(attempt: Attempt, vocabulary: Vocabulary) -> set[str]:
    """The stand-ins of those spans of a long sentence that get another attempt if they are lost.

    There, a span that is lost for the second time has mostly gone with its whole clause. No mask
    brings that back, and such searches are the slowest. Terms and pairs get all their attempts.
    """
    segment = attempt.sentence.segment
    at_first = methods_by_span(segment, vocabulary, attempt.sentence.usage)
    return {
        stand_in
        for stand_in, methods in attempt.fallbacks.items()
        if methods == at_first[stand_in]
        or segment.spans[stand_in].partner
        or segment.spans[stand_in].kind == "term"
    }


def retry_swapped_placeholders(
    attempt: Attempt, output: str, vocabulary: Vocabulary
) -> Attempt | None:
    """A new attempt if the output has unnamed placeholders, such as `%s`, in another order.

    A program would then fill each with the other's value. With other masks, the model often chooses
    another order of words. To hide them would only hide the swap, so that is not tried.
    """
    if sum(attempt.masked.spans[stand_in].keeps_order for stand_in in attempt.fallbacks) < 2:
        return None
    edits = sorted(locate_spans(output, attempt.masked).edits)
    swapped = swapped_placeholders([edit.text for edit in edits], attempt.masked)
    retried = {stand_in for stand_in in swapped if len(attempt.fallbacks[stand_in]) > 2}
    return with_next_methods(attempt, retried, vocabulary) if retried else None


Retry = Callable[[Attempt, str, Vocabulary], Attempt | None]
RETRIES: list[Retry] = [retry_with_final_mark, retry_lost_spans, retry_swapped_placeholders]


def next_attempt(attempt: Attempt, output: str, vocabulary: Vocabulary) -> Attempt | None:
    """Another attempt at the sentence if the model's output has a fault, or None to accept it.

    Each function in `RETRIES` looks for one fault, and the first that proposes an attempt wins.
    """
    for retry in RETRIES:
        if proposed := retry(attempt, output, vocabulary):
            return proposed
    return None


def has_kept_spans(attempt: Attempt, output: str) -> bool:
    """Whether the output has each span once, and the unnamed placeholders in their order."""
    edits, lost = locate_spans(output, attempt.masked)
    parts = [edit.text for edit in sorted(edits)]
    return not lost and not swapped_placeholders(parts, attempt.masked)


def with_next_methods(
    attempt: Attempt, stand_ins: Collection[str], vocabulary: Vocabulary
) -> Attempt:
    """A copy of the attempt in which some spans are shown to the model in their next, safer way.

    `stand_ins` are the characters that take the place of those spans in the sentence.
    """
    fallbacks = {
        stand_in: methods[1:] if stand_in in stand_ins else methods
        for stand_in, methods in attempt.fallbacks.items()
    }
    return make_attempt(attempt.sentence, attempt.shown_mark, fallbacks, vocabulary)


def shortened_to_fit(attempt: Attempt, spec: ModelSpec) -> Attempt:
    """The attempt, with its spans masked or hidden as far as is needed to fit the model's limit.

    The sentence was cut to size while each span (a link, a number and so on) was one character, so
    to show the spans can make it too long again. Glossary terms are words of the sentence, and
    stay.
    """
    vocabulary = spec.vocabularies.source
    while is_too_long(attempt.source, spec):
        shown = {
            stand_in
            for stand_in, methods in attempt.fallbacks.items()
            if methods[0] is not Method.HIDDEN and attempt.masked.spans[stand_in].kind != "term"
        }
        if not shown:
            break
        attempt = with_next_methods(attempt, shown, vocabulary)
    return attempt


def is_too_long(source: str, spec: ModelSpec) -> bool:
    """Whether the source has more pieces than the model takes. A short one is not even encoded."""
    if len(source) * MOST_PIECES_PER_CHARACTER <= spec.max_source:
        return False
    [ids] = spec.vocabularies.source.encode([source])
    return len(ids) > spec.max_source
