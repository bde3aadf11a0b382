"""Where the sentences of a text begin.

sentencex knows each language's marks and abbreviations, but it never splits a quotation, and a
small model drops all but one sentence of whatever it gets. So we also look inside quotations, and
part a label such as "[door slams]" from the sentence after it.
"""

from collections.abc import Collection, Iterator
from itertools import pairwise

import regex
import sentencex

from annotated_mt.languages import language_code
from annotated_mt.translation.protect.final_marks import ends_sentence
from annotated_mt.translation.segment import STAND_IN, STAND_INS, Spans

# sentencex takes these everyday words for abbreviations, as "me." for Maine. A run learns such
# words of any language from its corpus, and these are for the models that have no such record.
LAST_WORDS = {
    "en": {"me", "no", "No", "ill", "art", "may", "May", "miss", "fed", "I", "OK", "ID"},
    "de": {"mich", "mag", "Bart", "Art", "OK"},
    "fr": {"art", "vol", "sec"},
}
# And it lacks these abbreviations, after which a small letter or a number goes on.
ABBREVIATIONS = {"en": {"approx", "avg", "est", "excl", "incl", "lit", "max", "resp", "tel", "vol"}}

LONGEST_QUOTATION = 5_000  # Characters. This bounds the search for a partner that never comes.
QUOTATION_MARKS = ['""', "“”", "„“", "„”", "””", "«»", "»«", "「」", "『』", "()", "（）", "[]"]
INSIDE = f"{{1,{LONGEST_QUOTATION}}}"
# A pair of quotes or brackets. Single quotes are also apostrophes, so they must be outside words.
QUOTATION = regex.compile(
    "|".join(
        rf"{regex.escape(marks[0])}[^{regex.escape(marks)}]{INSIDE}+{regex.escape(marks[1])}"
        for marks in QUOTATION_MARKS
    )
    + rf"|(?<!\w)['‘‚](?=\w).{INSIDE}?(?<=\p{{Terminal_Punctuation}})['’‘](?!\w)"
)
QUOTE = regex.compile(r"\p{Quotation_Mark}")
# Brackets, which may hold one more pair.
BRACKETS = regex.compile(r"[(（](?:[^()（）]++|[(（][^()（）]*+[)）])*+[)）]")
# sentencex is shown these in the place of marks that open and close, and takes them for text.
OPENER = "\ue000"
CLOSER = "\ue001"
# Most lines have no mark before their end, and so no boundary. Greek asks with a semicolon.
INNER_MARK = regex.compile(rf"[\p{{Sentence_Terminal}};…།។]\W{{0,20}}?[\w{STAND_INS}]")
CLOSERS_AFTER_MARK = regex.compile(rf"[{CLOSER}{STAND_INS}]++(?=\s|\Z)|\s?{CLOSER}++")
# After a quotation, a sentence goes on with a comma, a small letter or a particle of Japanese.
AFTER_QUOTATION = rf"(?<=[{CLOSER}\p{{Quotation_Mark}}])(?:\s*[,、，\p{{Ll}}]|\p{{Hiragana}})"
# A dot with no space after it is inside a name such as ASP.NET, unless it parts two plain words.
INSIDE_NAME = r"(?<=\.)(?!(?<=\p{Ll}{3}\.)\p{Lu}(?:\p{Ll}|\s))[\p{Cased}\d]"
SENTENCE_GOES_ON = regex.compile(f"{AFTER_QUOTATION}|{INSIDE_NAME}")
# A word and its full stop, before a capital that is no initial.
BEFORE_CAPITAL = regex.compile(r"(?<![\w.'’])([\w'’]++)\.(?=\s+\p{P}?\p{Lu}[^.])")
BEFORE_NO_CAPITAL = regex.compile(r"(?<!\w)(\w++)\.(?=\s+[^\p{Lu}\p{P}])")
CONTRACTION = regex.compile(r"\w['’]\w")
AFTER_REPORTING_CLAUSE = regex.compile(rf"(?<=\w(?:[,:] |：)){OPENER}")
# Words in brackets before a sentence. "(a)" and "(iv)" only number it, and are no label.
LABEL = regex.compile(
    rf"[\s{OPENER}\p{{Pd}}]*+[(\[（【](?![ivxIVX]++[)\]])"
    r"(?=[^()\[\]]{0,80}?\p{L}{2})(?P<words>[^()\[\]（）【】]{1,80})(?P<bracket>[)\]）】])"
    r"(?:\s++|(?<=[）】]))(?=[^\p{Terminal_Punctuation}\p{Hiragana}])(?=\P{L}{0,40}+\p{L})"
)


def split_sentences(
    text: str, language: str, spans: Spans | None = None, last_words: Collection[str] = ()
) -> list[str]:
    """The sentences of a text, with no space around them.

    `spans` explain the text's stand-ins. `last_words` end a sentence if a full stop and a capital
    follow them, even if they look like abbreviations.
    """
    readable = with_marks_of(spans, text) if spans else text
    starts = sentence_starts(readable, language, last_words)
    parts = (text[start:end].strip() for start, end in pairwise([*starts, len(text)]))
    return [part for part in parts if part]


def with_marks_of(spans: Spans, text: str) -> str:
    """The text with its quotes and brackets back in the place of their stand-ins, and with `CLOSER`
    for each closing tag. Its length stays the same."""

    def mark(stand_in: str) -> str:
        span = spans[stand_in]
        if span.kind == "bracket" or (span.partner and QUOTE.fullmatch(span.text)):
            return span.text
        return CLOSER if span.partner and not span.opens else stand_in

    return STAND_IN.sub(lambda match: mark(match[0]), text)


def sentence_starts(text: str, language: str, last_words: Collection[str]) -> list[int]:
    """The offset of each sentence and each label in a text, in order. The first is 0."""
    starts = {0}
    if INNER_MARK.search(text):
        characters = list(text)
        for opening, closing in long_quotations(text, language, last_words):
            characters[opening], characters[closing] = OPENER, CLOSER
        text = "".join(characters)
        starts.update(boundaries(text, language, last_words))
        starts.update(match.start() for match in AFTER_REPORTING_CLAUSE.finditer(text))
    for start in list(starts):
        while (label := LABEL.match(text, start)) and stands_alone(label):
            start = label.end()
            starts.add(start)
    return sorted(starts)


def stands_alone(label: regex.Match[str]) -> bool:
    """Whether words in brackets are no part of the sentence after them.

    They are a part of it in "(Most) dogs bark" and "[Tom] went home", but not in "[music] go on".
    """
    if not label.string[label.end()].islower():
        return True
    return label["bracket"] == "]" and not label["words"].istitle()


def long_quotations(
    text: str, language: str, last_words: Collection[str]
) -> Iterator[tuple[int, int]]:
    """The offsets of the two marks of each quotation that holds several sentences.

    Brackets count too if they hold whole sentences, and not just an aside such as "(b. 1901)".
    """
    for match in QUOTATION.finditer(text):
        inside = match[0][1:-1]
        is_aside = not QUOTE.match(match[0]) and not ends_sentence(inside)
        if is_aside or not INNER_MARK.search(inside):
            continue
        nested = list(long_quotations(inside, language, last_words))
        if nested or boundaries(inside, language, last_words):
            yield match.start(), match.end() - 1
            first = match.start() + 1
            yield from ((first + opening, first + closing) for opening, closing in nested)


def boundaries(text: str, language: str, last_words: Collection[str]) -> set[int]:
    """The offsets between a text's sentences, apart from those inside quotes or brackets."""
    code = language_code(language)
    ends = set(sentence_ends(text, code))
    for match in BEFORE_CAPITAL.finditer(text):
        word = match[1]
        if word in last_words or word in LAST_WORDS.get(code, ()) or CONTRACTION.search(word):
            ends.add(match.end())
    for match in BEFORE_NO_CAPITAL.finditer(text):
        if match[1].lower() in ABBREVIATIONS.get(code, ()):
            ends.discard(match.end())
    if ends:
        for match in BRACKETS.finditer(text):
            ends.difference_update(range(match.start() + 1, match.end()))
    return ends


def sentence_ends(text: str, code: str) -> Iterator[int]:
    """Where sentencex ends each sentence but the last, with the tags and quotes that close it."""
    length = len(text.rstrip())
    end = 0
    for sentence in filter(None, map(str.strip, sentencex.segment(code, text))):
        start = text.find(sentence, end)
        if start < 0:  # It has changed a character, so we can't tell where we are.
            return
        end = start + len(sentence)
        closers = CLOSERS_AFTER_MARK.match(text, end)
        boundary = closers.end() if closers else end
        if boundary < length and not SENTENCE_GOES_ON.match(text, boundary):
            yield boundary
