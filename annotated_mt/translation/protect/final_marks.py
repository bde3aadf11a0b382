"""The punctuation at the end of a sentence.

It should not change the words of the translation, but to a small model it does. So the model may
be shown another mark, and the translation then gets the sentence's own.
"""

import regex

from annotated_mt.languages import language_code

SENTENCE_ENDS = ".!?…。！？｡।؟։።"
FINAL_MARK = regex.compile(rf"(?r)[{SENTENCE_ENDS}:;,：]*+\Z")
END_OF_SENTENCE = regex.compile(rf"(?r)[{SENTENCE_ENDS}][\"'”“’»」』)\]]*+\Z")
START_OF_LAST_SENTENCE = regex.compile(r"(?r)\A|[.!?] ")
ELLIPSES = ("…", "...", "……")
CHINESE_OR_JAPANESE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
TO_FULL_WIDTH = str.maketrans("!?:;,.", "！？：；，。")
TO_HALF_WIDTH = str.maketrans("！？：；，。", "!?:;,.")


def final_mark(text: str) -> str:
    """The punctuation with which the text ends, such as "?!" or ":". It may be empty."""
    return FINAL_MARK.search(text)[0]


def ends_sentence(text: str) -> bool:
    """Whether the text ends as a sentence does, also if quotes or brackets close after the mark."""
    return END_OF_SENTENCE.search(text) is not None


def uses_final_marks(text: str) -> bool:
    """Whether the text ends in a script whose sentences have a final mark: any but Thai and Lao."""
    ends_in_thai_or_lao = "\u0e00" <= text[-1:] <= "\u0eff"
    return not ends_in_thai_or_lao


def takes_full_width_marks(text: str) -> bool:
    """Whether the text ends in Chinese or Japanese, whose marks are as wide as a character."""
    return CHINESE_OR_JAPANESE.search(text[-3:]) is not None


def full_stop(text: str) -> str:
    """The full stop that suits the script in which the text ends."""
    return "。" if takes_full_width_marks(text) else "."


def neutral_mark(mark: str, text: str) -> str:
    """The punctuation to show the model in the place of `mark`, with which `text` ended.

    That is a full stop for "!", nothing for "…", and any other mark as it is. A small model has
    seldom seen those two, and they would change the words of its translation.
    """
    if mark and not mark.strip("!！"):
        return full_stop(text)
    return "" if mark in ELLIPSES else mark


def with_final_mark(translation: str, mark: str, language: str) -> str:
    """The translation with its final punctuation replaced by `mark`, which may be empty.

    The mark is written as `language` does: in full width in Chinese and Japanese, after a space in
    French, and with an opening "¡" in Spanish.
    """
    words = translation.removesuffix(final_mark(translation))
    if not mark:
        return words.rstrip() or translation
    if len(mark) == 1:
        mark = mark.translate(TO_FULL_WIDTH if takes_full_width_marks(words) else TO_HALF_WIDTH)
    if language_code(language) == "fr" and mark[0] in "!?:;":
        words = words.rstrip() + " "
    if language_code(language) == "es" and mark[0] == "!" and "¡" not in words:
        start = START_OF_LAST_SENTENCE.search(words).end()
        words = f"{words[:start]}¡{words[start:]}"
    return words + mark
