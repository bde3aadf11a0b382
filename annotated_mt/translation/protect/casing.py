"""Text in capitals or in title case is translated as ordinary text, and then recased.

This needs no list of words. A vocabulary knows how each word is usually written, because that
spelling has the fewest pieces. A casing that was common in training is left to the model.
"""

from functools import lru_cache, partial
from typing import Literal

import regex

from annotated_mt.decoding.options import Search
from annotated_mt.languages import language_code
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.storage.usage import Casing, Usage
from annotated_mt.translation.segment import Segment, StageOutput, pass_on
from annotated_mt.vocabulary.vocabulary import Vocabulary

FAR_RARER = 8  # A piece is far rarer than another if its rank is this many times as high.
LONGEST_WORD = 60  # Characters. Anything longer is no word, and is not worth a place in the cache.
LONGEST_ACRONYM = 3  # Characters. A text in capitals that is longer is taken for words.
# Unicode counts Cherokee as upper case and Georgian as lower case, but both have one case in use.
# Folding leaves the first unchanged, and title-casing the second, and that tells them from others.
CAPITAL = r"[\p{Lu}&&\p{Changes_When_Casefolded}]"
SMALL_LETTER = r"[\p{Ll}&&\p{Changes_When_Titlecased}]"
CASED = f"[{CAPITAL}{SMALL_LETTER}]"
# A word with case, which is not the t of "don't". It ends where a script without case begins.
WORD = regex.compile(rf"(?<![{CASED}\p{{M}}]['’]?){CASED}[{CASED}\p{{M}}]*+", regex.V1)
ANY_CAPITAL = regex.compile(CAPITAL, regex.V1)
# The ordinal signs and the modifier letters, such as Hawaiian's okina, go with words in any case.
CASELESS_LETTER = regex.compile(rf"[\p{{L}}--{CASED}--\p{{Lm}}--[ªº]]", regex.V1)
BEFORE_SENTENCE = regex.compile(
    r"(?r)(?:\A|\p{Sentence_Terminal}\p{Quotation_Mark}? |[,:] (?=\p{Quotation_Mark}))"
    r"[\p{Quotation_Mark}\p{Ps}¿¡ -]{0,4}"
)
LONG_LOWERCASE_WORD = regex.compile(r"(?<![\p{L}\p{M}'’-])\p{Ll}\p{L}{4}")


def normalize_case(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that gives text in capitals or title case its usual case.

    The model translates that better, and `recase` gives the translation the source's style. Every
    stage gets `search`, and this one does not need it.
    """
    text, casing = to_ordinary_case(segment.text, spec.vocabularies.source, spec.usage)
    undo = None if casing == "ordinary" else partial(recase, casing=casing, language=spec.tgt)
    return pass_on(segment._replace(text=text), undo)


def recase(text: str, casing: Casing, language: str) -> str:
    """Write a translation in the source's style: in capitals, in title case, or as it is."""
    if casing == "title":
        return WORD.sub(lambda word: to_upper(word[0][0], language) + word[0][1:], text)
    return to_upper(text, language) if casing == "capitals" else text


def to_upper(text: str, language: str) -> str:
    """The text in capitals. In Turkish and Azerbaijani, the capital of i keeps its dot."""
    if language_code(language) in ("tr", "az"):
        text = text.replace("i", "İ")
    return text.upper()


def has_case(text: str) -> bool:
    """Whether all letters of a text have case. A line of Chinese with an acronym in it has none."""
    return text.isascii() or not CASELESS_LETTER.search(text)


def is_in_capitals(text: str) -> bool:
    """Whether a text has several letters, and all of them are capitals."""
    return text.isupper() and has_case(text) and sum(map(str.isupper, text)) > 1


def is_in_lower_case(text: str) -> bool:
    """Whether a text has letters, and all of them are small ones that could be capitals."""
    return text.islower() and has_case(text)


def apparent_casing(text: str) -> Casing:
    """A text's casing by its look alone. Names in a row pass for title case."""
    if is_in_capitals(text):
        return "capitals"
    if not ANY_CAPITAL.search(text):
        return "lower"
    may_be_title = has_case(text) and not LONG_LOWERCASE_WORD.search(text)
    words = WORD.findall(text) if may_be_title else []
    is_title = len(words) > 1 and sum(map(str.istitle, words)) > max(1, 0.7 * len(words))
    return "title" if is_title else "ordinary"


def to_ordinary_case(text: str, vocabulary: Vocabulary, usage: Usage) -> tuple[str, Casing]:
    """The text as it would stand in prose, and the casing that its translation should get.

    "THE DOG RUNS" gives ("The dog runs", "capitals"). The source `vocabulary` shows how each word
    is usually written, and `usage` which casings the model knows.
    """
    known = usage.casings or ("ordinary",)
    if not has_case(text):
        return text, "ordinary"
    if known == ("capitals",):
        return to_upper(text, usage.src), "ordinary"
    if known == ("lower",) and not ANY_CAPITAL.search("".join(vocabulary.alphabet)):
        return text.lower(), "capitals" if is_in_capitals(text) else "ordinary"
    if is_in_capitals(text):
        if "capitals" in known or is_acronym(text, vocabulary):
            return text, "ordinary"
        return truecase(text, vocabulary), "capitals"
    style = None if "title" in known else title_style(text, vocabulary)
    if style is None:
        return text, "ordinary"
    # Capitals on the long words alone are a habit of English headings, which others don't share.
    keeps_title_case = style == "every word" or language_code(usage.tgt) == "en"
    casing: Casing = "title" if keeps_title_case else "ordinary"
    return truecase(text, vocabulary, keep_inner_capitals=True), casing


def is_acronym(text: str, vocabulary: Vocabulary) -> bool:
    """Whether a text in capitals is probably an acronym, such as "PDF", and must keep them.

    It is if it is very short, and its lower-case form is not a single piece of the vocabulary.
    """
    if len(text) > LONGEST_ACRONYM:
        return False
    return len(pieces_of(text.lower(), vocabulary)) > 1 and knows_capitals(vocabulary)


def title_style(text: str, vocabulary: Vocabulary) -> Literal["every word", "long words"] | None:
    """Which words of a text in title case have a capital. None if it is not in title case.

    Names and the first words of sentences have capitals anyway, so only the other words count as
    evidence: those that are usually in lower case.
    """
    if LONG_LOWERCASE_WORD.search(text):
        return None
    matches = list(WORD.finditer(text))
    words = [match[0] for match in matches]
    inner_words = [match[0] for match in matches[1:] if not starts_sentence(match)]
    capitalized = [word for word in inner_words if word.istitle() and len(word) > 1]
    usually_lower = [
        word
        for word in capitalized
        if usual_case(word.lower()[:LONGEST_WORD], vocabulary).islower()
    ]
    if not usually_lower:
        return None
    all_have_capitals = all(word[0].isupper() for word in words)
    if all_have_capitals and text.endswith((".", "!", "?")):
        return "every word"
    # With no final mark it may be a name, such as "Golden Gate Bridge", so we ask for more.
    if len(usually_lower) < 3 or len(capitalized) <= len(words) / 2:
        return None
    has_short_word = any(len(word) <= 3 for word in usually_lower)
    return "every word" if all_have_capitals and has_short_word else "long words"


def starts_sentence(word: regex.Match[str]) -> bool:
    """Whether a matched word is the first of its text, of a sentence or of a quotation."""
    return BEFORE_SENTENCE.match(word.string, 0, word.start()) is not None


def truecase(text: str, vocabulary: Vocabulary, keep_inner_capitals: bool = False) -> str:
    """Give each word its usual case, and the first word of each sentence a capital.

    With `keep_inner_capitals`, words such as "iPhone" and "NASA" stay as they are.
    """
    if not knows_capitals(vocabulary):
        return text.lower()

    def truecase_word(match: regex.Match[str]) -> str:
        """The matched word in its usual case, with a capital if it starts a sentence."""
        word = match[0]
        has_inner_capital = word[1:] != word[1:].lower()
        if len(word) > LONGEST_WORD or (keep_inner_capitals and has_inner_capital):
            return word
        word = usual_case(word.lower(), vocabulary)
        return word[0].upper() + word[1:] if starts_sentence(match) else word

    return WORD.sub(truecase_word, text if keep_inner_capitals else text.lower())


@lru_cache(maxsize=100_000)
def usual_case(word: str, vocabulary: Vocabulary) -> str:
    """The usual spelling of a word given in lower case: itself, with one capital, or with all.

    That is the one with the fewest pieces, since frequent spellings were merged into long pieces.
    """
    spellings = [word, word.capitalize(), word.upper()]
    encoded = [pieces_of(spelling, vocabulary) for spelling in spellings]
    if len(word) == 1:  # The space before a single letter may be a piece of its own.
        encoded = [ids[-1:] for ids in encoded]
    lower, capitalized, upper = encoded
    if len(lower) == len(capitalized) == 1:
        # "tom" is one piece too, but only for "tomorrow". After the bytes, pieces are listed by
        # their frequency, so their ids show that "Tom" is far more common.
        last_byte = vocabulary.ids.get("<0xFF>", 0)
        if FAR_RARER * (capitalized[0] - last_byte) < lower[0] - last_byte:
            return word.capitalize()
    # An unknown word falls into pieces however it is written, and that makes it no acronym.
    upper_cost = len(upper) + 1 if len(upper) > 1 else len(upper)
    costs = [len(lower), len(capitalized), upper_cost]
    return spellings[costs.index(min(costs))]


def pieces_of(text: str, vocabulary: Vocabulary) -> list[int]:
    """The ids of a text, without the language tags and the end marker that a sentence gets."""
    [ids] = vocabulary.encode([text])
    return ids[len(vocabulary.prefix) : -1 - len(vocabulary.suffix)]


@lru_cache(maxsize=32)
def knows_capitals(vocabulary: Vocabulary) -> bool:
    """Whether the model was trained on text with capitals, as far as its vocabulary shows.

    If the corpus was in lower case, hardly a piece starts with a capital.
    """
    pieces = [text.strip() for text in vocabulary.texts if len(text.strip()) > 1]
    return sum(piece[0].isupper() for piece in pieces) > len(pieces) / 200


def without_capital(text: str, vocabulary: Vocabulary) -> str:
    """Lower the first letter of a translation, unless its word usually has a capital.

    This is for a phrase in lower case that the model was shown as a sentence.
    """
    first_word = WORD.match(text)
    if not first_word or not first_word[0].istitle():
        return text
    lower, capitalized = vocabulary.encode([first_word[0].lower(), first_word[0]])
    return text[0].lower() + text[1:] if len(lower) < len(capitalized) else text
