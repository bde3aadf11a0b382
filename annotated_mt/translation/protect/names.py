"""A model turns a name that it does not know into the nearest word that it does know.

So "Dr. Venkataraman" becomes "Dr. Venedig". Such a name is made a span, which must come through
unchanged. A name that training had is left to the model, since it may have a translation, unless it
was rare there and was copied.
"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial

import regex

from annotated_mt.decoding.options import Search
from annotated_mt.languages import language_code, locale_of
from annotated_mt.lexicon.lexicon import Lexicon
from annotated_mt.lexicon.stems import plain_lower, stems_of
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.memory.stages import memory_translates
from annotated_mt.translation.protect.casing import (
    ANY_CAPITAL,
    CASED,
    LONGEST_WORD,
    pieces_of,
    starts_sentence,
)
from annotated_mt.translation.protect.span_finder import SpanFinder, restore_spans
from annotated_mt.translation.protect.spans import has_words, untranslatable
from annotated_mt.translation.protect.values.dates import calendar_words
from annotated_mt.translation.segment import Problem, Segment, StageOutput, answer_with, pass_on

# A word with case. "Jean-Luc" and "O'Brien" are one each, but "Tom's" ends before its apostrophe.
CASED_WORD = regex.compile(
    rf"(?<![{CASED}\p{{M}}\d]['’]?){CASED}[{CASED}\p{{M}}]*+(?:[-'’]\p{{Lu}}[{CASED}\p{{M}}]*+)*+",
    regex.V1,
)
INNER_CAPITAL = regex.compile(r"\p{L}\p{Lu}")
AFTER_TITLE = regex.compile(r"(?r)\b\p{Lu}\p{Ll}{1,3}\. ")
WORD_PART = regex.compile(r"[\p{L}\p{M}]{2,}")
LEAST_USES = 3  # A model has not learned a word that its training had less often than this.
RARE_USES = 10  # It still misspells a name that its training had less often than this.
COPIED_SHARE = 0.15  # Of such a name's translations. The lexicon gives much to chance neighbours.
# Without a lexicon, a word counts as unknown if it falls into this many pieces. The first word of a
# sentence needs one more, since its capital says nothing.
LEAST_PIECES = 3
SHORTEST_BASE = 5  # Letters of a known word that is still recognised inside a longer one.
LONGEST_ENDING = 2  # Letters, as in "Italians".
LONGEST_UNIT = 4  # Letters of an unknown word after a number that is taken for a unit: "5 sqm".
LEAST_SCRIPT_SHARE = 0.05  # Of the words of the targets, for a script in which names are copied.
CAPITALIZES_NOUNS = ("de", "gsw", "lb", "nds")  # In these languages, a capital shows no name.
ONLY_NAMES = Problem("unknown", "the model knows none of these words, so they were copied.")


def protect_names(
    segments: Sequence[Segment], spec: ModelSpec, search: Search
) -> list[StageOutput]:
    """The pipeline stage that protects the names and acronyms that the model does not know.

    An acronym in ASCII is copied into any language. Any other name is copied only if the target
    uses its script, since the model may be able to transliterate it. A word that the memory
    translates is no name.
    """
    unknown = [
        [
            word
            for word in unknown_names(segment, spec)
            if not memory_translates(word[0], segment, search)
        ]
        for segment in segments
    ]
    scripts = target_scripts(spec) if any(unknown) else set()

    def can_be_copied(name: str) -> bool:
        return script_of(name) in scripts or (name.isascii() and has_inner_capital(name))

    return [
        with_names_protected(segment, [word.span() for word in words if can_be_copied(word[0])])
        for segment, words in zip(segments, unknown, strict=True)
    ]


def with_names_protected(segment: Segment, places: list[tuple[int, int]]) -> StageOutput:
    """Make a span of the name at each of these places of a sentence, with a stand-in character.

    Names in a row are one span. A sentence with no other words is copied, with a warning.
    """
    if not places:
        return pass_on(segment)
    finder = SpanFinder(segment, escapes=())
    text = segment.text
    while places:  # From the right, so that the other offsets stay true.
        start, end = places.pop()
        while places and text[places[-1][1] : start] == " ":
            start, _ = places.pop()
        text = text[:start] + finder.add("name", text[start:end]) + text[end:]
    spans = {**segment.spans, **finder.spans}
    if not has_words(text, spans):
        return answer_with(untranslatable(segment, ONLY_NAMES))
    protected = segment._replace(text=text, spans=spans)
    return pass_on(protected, partial(restore_spans, spans=finder.spans))


def unknown_names(segment: Segment, spec: ModelSpec) -> list[regex.Match[str]]:
    """The words of a sentence that look like names or units, and that the model does not know.

    A word with a capital goes on with such a name, as in "Brightwater Garden Tools". That is not so
    in a heading, where every word has one.
    """
    lexicon = None if spec.family else spec.lexicon  # A public model knows more than its lexicon.
    words = list(CASED_WORD.finditer(segment.text))
    names: list[regex.Match[str]] = []
    for word in words:
        if word[0].islower():
            is_name = bool(lexicon and segment.spans and is_unknown_unit(word, segment, lexicon))
        elif len(word[0]) > LONGEST_WORD or not ANY_CAPITAL.search(word[0]):
            is_name = False
        elif names and continues_name(word, names[-1], words, spec.src):
            is_name = True
        elif lexicon:
            parts = WORD_PART.findall(word[0])
            is_name = any(is_name_by_lexicon(part, word, lexicon, spec.src) for part in parts)
        else:
            is_name = any(
                is_name_by_pieces(part, word, spec) for part in WORD_PART.findall(word[0])
            )
        if is_name:
            names.append(word)
    return names


def continues_name(
    word: regex.Match[str], name: regex.Match[str], words: Sequence[regex.Match[str]], src: str
) -> bool:
    """Whether a word with a capital, among the `words` of a sentence, belongs to the `name` that
    comes before it. "I" and "Monday" do not."""
    return (
        word.string[name.end() : word.start()] == " "
        and name[0].istitle()
        and len(word[0]) > 1
        and word[0] not in calendar_words(src)
        and language_code(src) not in CAPITALIZES_NOUNS
        and any(other[0].islower() for other in words)
    )


def is_unknown_unit(word: regex.Match[str], segment: Segment, lexicon: Lexicon) -> bool:
    """Whether a matched word is short, follows a number and a space, and was never in training."""
    before = segment.text[: word.start()][-2:]
    span = segment.spans.get(before[:1])
    follows_number = span and span.value and span.value.form in ("number", "range")
    is_short = 1 < len(word[0]) <= LONGEST_UNIT
    return bool(follows_number and is_short and before[1:] == " " and not uses_of(word[0], lexicon))


def is_name_by_lexicon(text: str, word: regex.Match[str], lexicon: Lexicon, src: str) -> bool:
    """Whether `text`, the matched `word` or a part of it, is a name that training did not teach.

    A known word with an ending is no name. Where any word may have a capital, one use in training
    is enough to leave a word to the model. So is a known start or end of a German noun, since the
    model may well piece the translation of a compound together.
    """
    uses = uses_of(text, lexicon)
    if has_inner_capital(text):
        return uses < LEAST_USES
    may_be_noun = language_code(src) in CAPITALIZES_NOUNS
    if uses >= RARE_USES or (uses and (may_be_noun or is_first_word(word))):
        return False
    if uses >= LEAST_USES:
        return was_copied(text, lexicon) and not has_translations(text, src)
    shortest = SHORTEST_BASE if may_be_noun else max(SHORTEST_BASE, len(text) - LONGEST_ENDING)
    related = [text[:length] for length in range(shortest, len(text))]
    if may_be_noun:
        related += [text[-length:] for length in range(SHORTEST_BASE, len(text))]
    return all(uses_of(other, lexicon) < LEAST_USES for other in related)


def is_first_word(word: regex.Match[str]) -> bool:
    """Whether a matched word starts a sentence. The dot of a title such as "Mr." ends none."""
    return starts_sentence(word) and not AFTER_TITLE.match(word.string, 0, word.start())


def was_copied(word: str, lexicon: Lexicon) -> bool:
    """Whether training often had a word's stem as its own translation."""
    stem = stems_of(word)[0]
    return stem in lexicon.source and lexicon.source[stem].translations.get(stem, 0) >= COPIED_SHARE


def uses_of(word: str, lexicon: Lexicon) -> int:
    """How often the sources of training had this word, in any case."""
    return lexicon.source_words.get(plain_lower(word), 0)


def is_name_by_pieces(text: str, word: regex.Match[str], spec: ModelSpec) -> bool:
    """Whether `text`, the matched `word` or a part of it, seems to be a name that is new to a model
    with no lexicon.

    A word that was common in training has few pieces, with its capital or without.
    Countries, languages and months may have more, but they have translations. So may a rare first
    word, to a public model.
    """
    least = min(LEAST_PIECES, len(text))
    if not has_inner_capital(text):
        if language_code(spec.src) in CAPITALIZES_NOUNS or has_translations(text, spec.src):
            return False
        if is_first_word(word):
            if spec.family:
                return False
            least += 1
    vocabulary = spec.vocabularies.source
    return all(len(pieces_of(spelling, vocabulary)) >= least for spelling in (text, text.lower()))


def has_translations(word: str, language: str) -> bool:
    """Whether the word, with or without an ending, is a name that differs between languages."""
    return any(word[: len(word) - cut] in cldr_names(language) for cut in range(LONGEST_ENDING + 1))


@cache
def cldr_names(language: str) -> frozenset[str]:
    """The words of the language's names for countries, languages, months and days."""
    locale = locale_of(language)
    names = [*locale.territories.values(), *locale.languages.values(), *calendar_words(language)]
    return frozenset(word for word in " ".join(names).split() if len(word) > LONGEST_ENDING + 1)


def has_inner_capital(word: str) -> bool:
    """Whether a capital follows a letter, as in "NASA", "iPhone" and "PostgreSQL"."""
    return INNER_CAPITAL.search(word) is not None


def script_of(word: str) -> str:
    """The script of a word's first letter, such as "LATIN", with which its Unicode name starts."""
    return unicodedata.name(word[0], "").partition(" ")[0]


def target_scripts(spec: ModelSpec) -> set[str]:
    """The scripts that are common in the target language, by the corpus or else by the CLDR.

    A language of which neither knows anything is taken to use the Latin script.
    """
    if not spec.lexicon:
        return {script_of(locale_of(spec.tgt).display_name or "Latin")}
    initials: Counter[str] = Counter()
    for stem, entry in spec.lexicon.target.items():
        initials[stem[0]] += entry.pairs
    scripts: Counter[str] = Counter()
    for initial, count in initials.items():
        if initial.isalpha():
            scripts[script_of(initial)] += count
    least = LEAST_SCRIPT_SHARE * scripts.total()
    return {script for script, count in scripts.items() if count >= least}
