"""Capitals and title case are translated as ordinary text, and the form is restored afterwards.

A vocabulary knows how each word is usually written: that spelling has the fewest pieces.
"""

from functools import lru_cache
from typing import Literal

import regex

from annotated_mt.languages import language_code
from annotated_mt.vocabulary.vocabulary import Vocabulary

Form = Literal["", "capitals", "title"]
FAR_RARER = 8
WORD = regex.compile(r"(?<![\p{L}\p{M}]['’]?)\p{Cased}[\p{L}\p{M}]*+")  # Not the t of "don't".
STARTS_SENTENCE = regex.compile(r"(?r)(?:\A|[.!?] )[\"'“‘„«(¿¡]*\Z")
LONG_AND_LOWER = regex.compile(r"(?<![\p{L}\p{M}'’-])\p{Ll}\p{L}{4}")


@lru_cache(maxsize=100_000)
def usual(word: str, vocabulary: Vocabulary) -> str:
    """Of a word in lower case: itself, or its form with one capital or with all."""
    forms = [word, word.capitalize(), word.upper()]
    spelled = [
        ids[len(vocabulary.prefix) : -1 - len(vocabulary.suffix)]
        for ids in vocabulary.encode(forms)
    ]
    if len(word) == 1:  # Its space may be a piece of its own.
        spelled = [ids[-1:] for ids in spelled]
    lower, capital, upper = spelled
    # Pieces are listed by how common they are. "tom" is one too, but only as in "tomorrow".
    first = vocabulary.ids.get("<0xFF>", 0)
    if len(lower) == len(capital) == 1 and FAR_RARER * (capital[0] - first) < lower[0] - first:
        return forms[1]
    # A word that nothing knows is in bits however it is written, and is no acronym for that.
    costs = [len(ids) + (ids is upper and len(ids) > 1) for ids in spelled]
    return forms[costs.index(min(costs))]


@lru_cache(maxsize=32)
def has_capitals(vocabulary: Vocabulary) -> bool:
    """False if the model learned from text in lower case."""
    words = [text.strip() for text in vocabulary.texts if len(text.strip()) > 1]
    return sum(word[0].isupper() for word in words) > len(words) / 200


def ordinary(text: str, vocabulary: Vocabulary, tgt: str) -> tuple[str, Form]:
    """The text as it would stand in prose, and the form that its translation should get."""
    if text.isupper() and sum(map(str.isupper, text)) > 1:
        [ids], [bare] = vocabulary.encode([text.lower()]), vocabulary.encode([""])
        is_acronym = len(text) <= 3 and len(ids) > len(bare) + 1 and has_capitals(vocabulary)
        return (text, "") if is_acronym else (truecase(text, vocabulary), "capitals")
    if LONG_AND_LOWER.search(text) or len(words := WORD.findall(text)) < 2:
        return text, ""
    raised = [word for word in words[1:] if word.istitle() and len(word) > 1]
    common = [word for word in raised if usual(word.lower()[:60], vocabulary).islower()]
    is_every_word = all(word[0].isupper() for word in words)
    is_sentence = is_every_word and text.endswith((".", "!", "?"))
    if not (common and (is_sentence or (len(common) >= 3 and len(raised) > len(words) / 2))):
        return text, ""
    # Capitals on the long words alone are a habit of English headings, which others don't share.
    is_meant = is_sentence or (is_every_word and any(len(word) <= 3 for word in common))
    return truecase(text, vocabulary, keep=True), "title" if is_meant or language_code(
        tgt
    ) == "en" else ""


def truecase(text: str, vocabulary: Vocabulary, keep: bool = False) -> str:
    """To `keep` is to trust the words that have a capital after their first letter."""
    if not has_capitals(vocabulary):
        return text.lower()

    def one(found: regex.Match[str]) -> str:
        if len(found[0]) > 60 or (keep and found[0][1:] != found[0][1:].lower()):
            return found[0]
        word = usual(found[0].lower(), vocabulary)
        before = text[max(0, found.start() - 6) : found.start()]
        return word[0].upper() + word[1:] if STARTS_SENTENCE.search(before) else word

    return WORD.sub(one, text if keep else text.lower())


def without_capital(text: str, vocabulary: Vocabulary) -> str:
    """For a phrase that was given a capital only to look like a sentence."""
    first = WORD.match(text)
    if first and first[0].istitle():
        lower, capital = map(len, vocabulary.encode([first[0].lower(), first[0]]))
        return text[0].lower() + text[1:] if lower < capital else text
    return text


def recase(text: str, form: Form, language: str) -> str:
    def upper(text: str) -> str:
        return (text.replace("i", "İ") if language_code(language) in ("tr", "az") else text).upper()

    if form == "title":
        return WORD.sub(lambda found: upper(found[0][0]) + found[0][1:], text)
    return upper(text) if form else text
