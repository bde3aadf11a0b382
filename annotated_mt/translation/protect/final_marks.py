"""The punctuation at the end of a sentence.

It should not change the words of the translation, but to a small model it does. So the model may
be shown another mark, and the translation then gets the sentence's own. Each side writes its marks
as its corpus did, or else as its script does.
"""

import regex

from annotated_mt.languages import language_code
from annotated_mt.storage.usage import Usage, Writing

FULL_WIDTH_MARKS = dict(zip(".?!:;,", "。？！：；，", strict=True))
# The scripts that have marks of their own, and what each writes for ASCII's.
MARKS_BY_SCRIPT = {
    regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]"): FULL_WIDTH_MARKS,
    regex.compile(r"\p{Arabic}"): {"?": "؟", ";": "؛", ",": "،"},
    regex.compile(r"[\p{Devanagari}\p{Bengali}\p{Gurmukhi}\p{Oriya}]"): {".": "।"},
    regex.compile(r"\p{Armenian}"): {".": "։"},
    regex.compile(r"\p{Ethiopic}"): {".": "።", ";": "፤", ",": "፣"},
    regex.compile(r"\p{Myanmar}"): {".": "။"},
    regex.compile(r"\p{Khmer}"): {".": "។"},
    regex.compile(r"\p{Tibetan}"): {".": "།"},
}
ASCII_MARKS = {
    written: mark for marks in MARKS_BY_SCRIPT.values() for mark, written in marks.items()
} | {"、": ",", "፧": "?"}
SENTENCE_ENDS = r"\p{Sentence_Terminal}…།។"
MARKS = rf"{SENTENCE_ENDS}:;,{''.join(ASCII_MARKS)}"
CLOSERS = r"\p{Quotation_Mark}\p{Pe}"  # Quotes and brackets may close after a sentence's mark.
FINAL_MARK = regex.compile(rf"(?r)(?:\s?[{MARKS}]++)?\Z")
LAST_MARK = regex.compile(rf"(?r)\s?[{MARKS}](?=[{CLOSERS}]*+\Z)")
END_OF_SENTENCE = regex.compile(rf"(?r)[{SENTENCE_ENDS}][{CLOSERS}]*+\Z")
START_OF_LAST_SENTENCE = regex.compile(r"(?r)\A|[.!?] ")
THAI_OR_LAO = regex.compile(r"[\p{Thai}\p{Lao}]")  # Their sentences end with no mark.
ELLIPSES = ("…", "...", "……")


def final_mark(text: str) -> str:
    """The punctuation with which the text ends, such as "?!" or " :". It may be empty."""
    return FINAL_MARK.search(text)[0]


def ends_sentence(text: str) -> bool:
    """Whether the text ends as a sentence does, also if quotes or brackets close after the mark."""
    return END_OF_SENTENCE.search(text) is not None


def ascii_mark(mark: str) -> str:
    """ASCII's form of one mark of any script. Any that our table lacks is a full stop."""
    if mark.isascii():
        return mark
    return ASCII_MARKS.get(mark, ".")


def ending_of(text: str) -> str:
    """ASCII's form of the text's last mark, inside any closing quotes, or "" if it has none."""
    last = LAST_MARK.search(text)
    return ascii_mark(last[0].strip()) if last else ""


def written_mark(mark: str, text: str, writing: Writing) -> str:
    """One of ASCII's marks as it is written after `text`, by the corpus or else by the script."""
    if mark in writing.marks:
        return writing.marks[mark]
    for script, marks in MARKS_BY_SCRIPT.items():
        if script.search(text):
            return marks.get(mark, mark)
    return mark


def neutral_mark(mark: str, text: str, usage: Usage) -> str:
    """The punctuation to show the model in the place of `mark`, with which `text` ended.

    That is a full stop for "!", nothing for "…", and any other mark as it is. A small model has
    seldom seen those two, and they would change the words of its translation.
    """
    if "final_marks" in usage.skipped_stages:
        return mark
    if mark and not mark.strip().strip("!！"):
        return written_mark(".", text, usage.source)
    return "" if mark.strip() in ELLIPSES else mark


def missing_mark(source: str, output: str, usage: Usage) -> str:
    """The mark that would make a source look like those of training, or "" if it needs none.

    A model that was trained on whole sentences translates a fragment better if the fragment ends
    like one. The corpus says how its sources ended. Without a record of that, the sign of such a
    model is that its `output` ends a sentence although the source does not.
    """
    if ends_sentence(source) or "final_marks" in usage.skipped_stages:
        return ""
    if usage.endings is None:
        needs_mark = ends_sentence(output) and not THAI_OR_LAO.search(source)
    elif ending_of(source) in usage.endings:
        needs_mark = "." in usage.endings and ends_sentence(output)
    else:
        needs_mark = "." in usage.endings
    if not needs_mark:
        return ""
    return written_mark("?" if ending_of(output) == "?" else ".", source, usage.source)


def with_final_mark(translation: str, mark: str, usage: Usage) -> str:
    """The translation with its final punctuation replaced by the source's `mark`, or by nothing.

    The mark is written as the target does: in full width in Chinese, for example, after a space in
    French, and with an opening "¡" in Spanish.
    """
    words = translation.removesuffix(final_mark(translation)).rstrip()
    mark = mark.strip()
    if not mark:
        return words or translation
    if mark in ELLIPSES or len(mark) > 1:
        return words + mark
    mark = ascii_mark(mark)
    language = language_code(usage.tgt)
    if language == "fr" and mark in "!?:;" and mark not in usage.target.marks:
        words += " "
    if language == "es" and mark == "!" and "¡" not in words:
        start = START_OF_LAST_SENTENCE.search(words).end()
        words = f"{words[:start]}¡{words[start:]}"
    return words + written_mark(mark, words, usage.target)
