"""Characters that look harmless to a reader, but that a model has seldom or never seen."""

import unicodedata

import regex

from annotated_mt.languages import UNSPACED
from annotated_mt.vocabulary.vocabulary import Vocabulary

PASTE_ARTEFACT = regex.compile(
    # A zero-width space parts the words of Khmer, and a joiner spells Persian, so those stay.
    rf"(?P<invisible>[\u00ad\u2060\ufeff]|(?<![{UNSPACED}])\u200b|(?<=\p{{Latin}})[\u200c-\u200f])"
    r"|(?P<space>[^\S \t\u3000])"
    r"|(?P<apostrophe>(?<=\p{Latin})’(?=\p{Latin}))"
    r"|(?P<ligature>[\ufb00-\ufb06])"
)
PLAIN_FORMS = {"invisible": "", "space": " ", "apostrophe": "'"}
ASCII_PUNCTUATION = {
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("‘’‚‹›", "'"),
    **dict.fromkeys("‐‑–—", "-"),
    "…": "...",
}


def without_paste_artefacts(text: str) -> str:
    """The text without soft hyphens, no-break spaces, ligatures and decomposed accents.

    Pasted text often has these, and the model has seldom seen them, so each gets its plain form.
    """
    if text.isascii() and text.isprintable():
        return text

    def plain_form(match: regex.Match[str]) -> str:
        if match["ligature"]:
            return unicodedata.normalize("NFKC", match[0])
        return PLAIN_FORMS[match.lastgroup]

    text = PASTE_ARTEFACT.sub(plain_form, text)
    # NFC composes accents, but it takes some letters apart, as in Hindi. Then we keep the text.
    composed = unicodedata.normalize("NFC", text)
    return composed if len(composed) < len(text) else text


def with_known_punctuation(text: str, vocabulary: Vocabulary) -> str:
    """Put ASCII quotes, dashes and dots in the place of those that the model does not know."""
    if vocabulary.knows_all(text):
        return text
    return "".join(
        sign if sign in vocabulary.alphabet else ASCII_PUNCTUATION.get(sign, sign) for sign in text
    )
