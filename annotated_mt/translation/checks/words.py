"""The last check of a sentence: is each of its words, and each of its sentences, translated?"""

from collections.abc import Sequence
from difflib import SequenceMatcher

import regex

from annotated_mt.languages import are_two_languages
from annotated_mt.lexicon.stems import SPELLED_WORD
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.boundaries import split_sentences
from annotated_mt.translation.checks.comparison import Comparison
from annotated_mt.translation.checks.contrast import omitted_parts
from annotated_mt.translation.checks.counterparts import lone_words
from annotated_mt.translation.engines.engine import Engine
from annotated_mt.translation.protect.typography import DOUBLE_QUOTE
from annotated_mt.translation.protect.values.units import replaced_units
from annotated_mt.translation.segment import Exchange, Problem

SHORT = 0.8  # Of the usual length. About one in forty good translations is shorter.
LONG = 1.5  # Of the usual length. Hardly a good translation is longer.
SHORTEST_COPIED_RUN = 3  # In words with no capital. Two languages may share fewer by chance.
MOST_QUOTED_WORDS = 8
INNER_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}\P{L}*\p{L}")

FEWER_SENTENCES = Problem("omission", "the translation has fewer sentences than the source.")
LONE_QUOTE = Problem("omission", "the translation has only one of a pair of quotation marks.")
MORE_SENTENCES = Problem(
    "length", "the translation has more sentences than the source, and one may be made up."
)


def check_words(sentences: Sequence[Comparison], engine: Engine) -> list[list[Problem]]:
    """For each translation, warnings of what it omits, leaves untranslated or adds.

    The model's lexicon finds the words. A model with none is asked for its scores instead, but only
    about translations that are short, since that takes as long as to translate them.
    """
    spec = engine.spec
    problems = [
        check_sentence_count(sentence, spec)
        + check_quotes(sentence)
        + (check_units(sentence, spec) or check_each_word(sentence, spec))
        for sentence in sentences
    ]
    suspects = {
        index: (sentence.exchange.source, sentence.exchange.output)
        for index, sentence in enumerate(sentences)
        if not sentence.links
        and sentence.relative_length < SHORT
        and has_few_pieces(sentence.exchange, spec)
    }
    for index, part in zip(suspects, omitted_parts([*suspects.values()], engine), strict=True):
        if part:
            problems[index].append(omission_warning([part]))
    return problems


def check_each_word(sentence: Comparison, spec: ModelSpec) -> list[Problem]:
    """Warnings of words with no counterpart. Without a lexicon, only a copied run can be seen."""
    if not sentence.links:
        words = copied_run(sentence)
        is_fault = words and are_two_languages(spec.src, spec.tgt)
        return [untranslated_warning(words)] if is_fault else []
    omitted, untranslated = lone_words(sentence.source, sentence.translation, sentence.links)
    problems = []
    # If the translation is also short, less is needed to show that something is missing.
    tolerance = 0.5 if sentence.relative_length < SHORT else 1
    if omitted.letters > tolerance * spec.calibration.omitted_letters:
        problems.append(omission_warning(omitted.words))
    if untranslated.letters > spec.calibration.untranslated_letters:
        problems.append(untranslated_warning(untranslated.words))
    return problems


def check_quotes(sentence: Comparison) -> list[Problem]:
    """A warning if the source's quotation marks come in pairs, and the translation's do not."""
    in_source = len(DOUBLE_QUOTE.findall(sentence.source))
    is_fault = in_source and in_source % 2 < len(DOUBLE_QUOTE.findall(sentence.translation)) % 2
    return [LONE_QUOTE] if is_fault else []


def check_units(sentence: Comparison, spec: ModelSpec) -> list[Problem]:
    """A warning if a unit has become another. A lexicon may well link "miles" to "Kilometer"."""
    names = replaced_units(sentence.source, sentence.translation, spec.src, spec.tgt)
    if not names:
        return []
    return [Problem("omission", f"the translation seems to have another unit for {quoted(names)}.")]


def has_few_pieces(exchange: Exchange, spec: ModelSpec) -> bool:
    """Whether the output has fewer pieces than its source, without end markers and language tags.

    Languages differ less in pieces than in characters, and a public model's ratio is not known.
    """
    bare, source = spec.vocabularies.source.encode(["", exchange.source])
    output_pieces = len(exchange.output_ids) - len(spec.vocabularies.target.prefix)
    return output_pieces < len(source) - len(bare)


def check_sentence_count(sentence: Comparison, spec: ModelSpec) -> list[Problem]:
    """A warning if the translation has another number of sentences, and a length that suits that.

    Translators do join and split sentences, so the numbers alone would say too little.
    """
    length = sentence.relative_length
    if SHORT <= length <= LONG:
        return []
    in_source = count_sentences(sentence.source, spec.src)
    in_translation = count_sentences(sentence.translation, spec.tgt)
    if length < SHORT and in_translation < in_source:
        return [FEWER_SENTENCES]
    if length > LONG and in_translation > in_source:
        return [MORE_SENTENCES]
    return []


def count_sentences(text: str, language: str) -> int:
    return len(split_sentences(text, language)) if INNER_SENTENCE_END.search(text) else 1


def copied_run(sentence: Comparison) -> list[str]:
    """The longest run of source words that the translation repeats, if it is too long for chance.

    Words with a capital don't count towards its length, since they may be names. A source that is
    repeated whole needs only one that has none.
    """
    source_words = SPELLED_WORD.findall(sentence.source)
    written_words = SPELLED_WORD.findall(sentence.translation)
    if not any(word.islower() for word in set(source_words).intersection(written_words)):
        return []
    match = SequenceMatcher(None, source_words, written_words, autojunk=False).find_longest_match()
    run = source_words[match.a : match.a + match.size]
    is_whole = run == source_words and len(run) > 1
    return run if is_whole or sum(map(str.islower, run)) >= SHORTEST_COPIED_RUN else []


def omission_warning(words: Sequence[str]) -> Problem:
    return Problem("omission", f"the translation seems to have nothing for {quoted(words)}.")


def untranslated_warning(words: Sequence[str]) -> Problem:
    return Problem("untranslated", f"the model seems to have left {quoted(words)} untranslated.")


def quoted(words: Sequence[str]) -> str:
    """Some words for a warning, each once and in quotation marks. A long list is cut short."""
    distinct = list(dict.fromkeys(words))
    listed = ", ".join(f"“{word}”" for word in distinct[:MOST_QUOTED_WORDS])
    return f"{listed} and more" if len(distinct) > MOST_QUOTED_WORDS else listed
