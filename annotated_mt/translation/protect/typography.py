"""Characters that look harmless to a reader, but that a model has seldom or never seen."""

import unicodedata
from functools import lru_cache

import regex

from annotated_mt.languages import UNSPACED
from annotated_mt.vocabulary.vocabulary import Vocabulary

# What takes up no room in print: direction marks, soft hyphens, control characters and so on.
INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\p{Cc}--\s]"
# Some of those are spelling. A zero-width space parts the words of Khmer, a joiner or a non-joiner
# shapes the letters of Persian and Hindi, and Mongolian selects its letters' variants.
SPELLING = (
    rf"(?<=[{UNSPACED}])\u200b|(?<=[\p{{L}}\p{{M}}--\p{{Cased}}])[\u200c\u200d]|[\u180b-\u180f]"
)
PASTE_ARTEFACT = regex.compile(
    rf"(?P<spelling>{SPELLING})|(?P<invisible>{INVISIBLE})"
    r"|(?P<space>[^\S \t\u3000])"
    r"|(?P<apostrophe>(?<=\p{Latin})’(?=\p{Latin}))"
    r"|(?P<ligature>[\ufb00-\ufb06])",
    regex.V1,
)
PLAIN_FORMS = {"invisible": "", "space": " ", "apostrophe": "'"}
SPACES_AROUND_INVISIBLE = regex.compile(rf" {INVISIBLE}++ ", regex.V1)
# Signs that mean the same, with the plainest first. Each has its opening and its closing form.
DOUBLE_QUOTES = ['""', "“”", "„“", "«»", "「」"]
SINGLE_QUOTES = ["''", "‘’", "‚‘", "‹›"]
DASHES = ["--", "––", "——", "‐‐", "‑‑", "――"]
VARIANTS = {
    sign: family for family in (DOUBLE_QUOTES, SINGLE_QUOTES, DASHES) for sign in "".join(family)
}
DOUBLE_QUOTE = regex.compile(f"[{''.join(DOUBLE_QUOTES)}]")
SINGLE_QUOTATION = regex.compile("‘([^‘’]+)’")
FULL_WIDTH_OFFSET = 0xFEE0  # From a character of ASCII to its full-width form.
# Where a quote opens: at the start, or after a space, a bracket or a colon, and before a word.
OPENING_PLACE = regex.compile(r"(?<![^\s\p{Ps}\p{Pd}:：]).(?=\S)|[„‚「«‹]")
TYPOGRAPHIC_QUOTE_OR_DASH = regex.compile("[“”„«»‘’‚‹›‐‑–—]")


def without_paste_artefacts(text: str, vocabulary: Vocabulary | None = None) -> str:
    """The text without invisible characters, no-break spaces, ligatures and decomposed accents.

    Pasted text often has these, and the model has seldom seen them, so each gets its plain form. An
    invisible character that is a part of a script's spelling stays, unless `vocabulary` lacks it.
    """
    if text.isascii() and text.isprintable():
        return text

    def plain_form(match: regex.Match[str]) -> str:
        if match["spelling"]:
            return match[0] if not vocabulary or vocabulary.knows_all(match[0]) else ""
        if match["ligature"]:
            return unicodedata.normalize("NFKC", match[0])
        return PLAIN_FORMS[match.lastgroup]

    text = PASTE_ARTEFACT.sub(plain_form, SPACES_AROUND_INVISIBLE.sub(" ", text))
    # NFC composes accents, but it takes some letters apart, as in Hindi. Then we keep the text.
    composed = unicodedata.normalize("NFC", text)
    return composed if len(composed) < len(text) else text


def with_known_punctuation(text: str, vocabulary: Vocabulary) -> str:
    """The text with each sign that the model does not know in a form that it does know.

    So a model of English may get straight quotes for curly ones, and one of Japanese gets its
    corner brackets for either.
    """
    known = familiar_characters(vocabulary)
    if known.issuperset(text):
        return text
    if "‘" not in known and not DOUBLE_QUOTE.search(text):  # ASCII's would pass for apostrophes.
        text = SINGLE_QUOTATION.sub(r"“\1”", text)
    return "".join(
        sign if sign in known else known_form(text, index, known) for index, sign in enumerate(text)
    )


def known_form(text: str, index: int, known: frozenset[str]) -> str:
    """A `known` sign that means the same as the one at `index`, or else its plainest form."""
    sign = text[index]
    if sign in VARIANTS:
        side = 0 if OPENING_PLACE.match(text, index) else 1
        pairs = VARIANTS[sign]
        return next((pair for pair in pairs if known.issuperset(pair)), pairs[0])[side]
    if sign == "…":
        return "..."
    if sign.isascii():
        full_width = chr(ord(sign) + FULL_WIDTH_OFFSET)
        return full_width if full_width in known and not sign.isalnum() else sign
    narrow = ord(sign) - FULL_WIDTH_OFFSET
    return chr(narrow) if ord("!") <= narrow <= ord("~") and chr(narrow) in known else sign


@lru_cache(maxsize=32)
def familiar_characters(vocabulary: Vocabulary) -> frozenset[str]:
    """The characters that the model's sources had, or for a model with no such record, a guess.

    A joint vocabulary can't tell whether the sources had curly quotes, or only the targets. So the
    guess leaves those out if ASCII's form was frequent: if it has been merged into longer pieces.
    """
    if vocabulary.seen_characters is not None:
        return vocabulary.alphabet
    frequent = set("".join(piece for piece in vocabulary.table if len(piece) > 1))
    doubtful = filter(TYPOGRAPHIC_QUOTE_OR_DASH.match, vocabulary.alphabet)
    return vocabulary.alphabet - {sign for sign in doubtful if VARIANTS[sign][0][0] in frequent}
