"""A cue's text as turns, each of which is what one speaker says in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from annotated_mt.documents.codes import (
    Chunk,
    Code,
    Kind,
    has_letters,
    is_a,
    merge_strings,
    pair_codes,
    plain_text,
    split_words,
)
from annotated_mt.documents.gaps import Gap, take_out_gaps
from annotated_mt.documents.subtitles.rolling import shown_text
from annotated_mt.formats.subtitles import CUE_MARKUP, WORD_TIME, Cue
from annotated_mt.formats.text import unescape

# Any number of opening tags, styles and spaces.
STYLES = r"(?:<[A-Za-z][^<>]*>|\{\\[^{}]*\}|\s)*+"
# What shows that someone else speaks: a dash (but not a minus sign), `>>`, or a name as in `ANN:`.
SPEAKER = r"[-–—](?![-\d])|>>|&gt;&gt;|\p{Lu}[\p{Lu}\d .]{1,20}:(?=\s|\Z)"
# What may stand before a turn's words, and is not translated. A note or # marks a song.
TURN_OPENING = regex.compile(rf"{STYLES}(?:(?:{SPEAKER}){STYLES})*(?:[♪♫#]{STYLES})?")
# The start of a line with a new speaker, a song, a sound such as `[music]`, or WebVTT's voice tag.
NEW_TURN = regex.compile(rf"{STYLES}(?:{SPEAKER}|[♪♫\[(])|<v[ .]")
# A sound's description. In round brackets, it must not lie within a sentence.
SOUND_LABEL = regex.compile(r"\[[^\[\]]*\]|(?<=\A\W*|[.!?…]\s+)\([^()]*\)|\([^()]*\)(?=\s*\Z)")


@dataclass
class Turn:
    """What one speaker says in one cue. It starts on a line of its own."""

    cue: Cue
    place: range  # The indexes of the lines that it shares with the cue's other turns.
    opening: list[Chunk]  # What stays before the translation, such as a dash or an `<i>`.
    chunks: list[Chunk]  # What is translated.
    closing: list[Chunk]  # What stays after it, such as the `</i>`.
    starts_sentence: bool  # Something other than its words shows this, such as a speaker's dash.
    word_times: Sequence[Gap] = ()  # They are taken out, and put back into the turn's translation.


def turns_of(cue: Cue, place: range, lines: Sequence[str], kind: str) -> list[Turn]:
    """Split the lines at a `place` of a cue into turns, each of which is what one speaker says.

    A turn starts at a line with a new speaker, or after a song or a sound such as `[music]`.
    """
    texts: list[str] = []
    for index in place:
        line = lines[index].lstrip("\ufeff").strip()
        shown_before = shown_text(texts[-1]) if texts else ""
        follows_sound = shown_before.endswith(("]", "♪", "♫")) or SOUND_LABEL.fullmatch(
            shown_before.lstrip("-–— ")
        )
        if not texts or (shown_before and (NEW_TURN.match(line) or follows_sound)):
            texts.append(line)
        else:
            texts[-1] += f" {line}"
    return [
        make_turn(cue, place, text, kind, is_first=index == 0) for index, text in enumerate(texts)
    ]


def make_turn(cue: Cue, place: range, text: str, kind: str, is_first: bool) -> Turn:
    """Split what one speaker says in a cue into the words to translate and the marks around them.

    Those marks, such as a dash or an `<i>`, are copied. `is_first` says whether this is the cue's
    first speaker, as only that one can go on with a sentence from the cue before.
    """
    words_start = TURN_OPENING.match(text).end()
    opening = cue_chunks(text[:words_start], kind)
    chunks = cue_chunks(text[words_start:], kind)
    if WORD_TIME.search(text):  # Each word has tags then, which must keep their order.
        for code in [*opening, *chunks]:
            if isinstance(code, Code):
                code.kind = Kind.GAP
    # Codes at the end stay there, unless they close a style that starts among the words.
    closing: list[Chunk] = []
    while chunks and is_a(chunks[-1], Kind.CLOSE, Kind.GAP):
        if chunks[-1] in pair_codes(chunks).values():
            break
        closing.insert(0, chunks.pop())
    # Likewise, a style that ends among the words belongs to them, and must move with them.
    while opening and opening[-1] in pair_codes([opening[-1], *chunks]):
        chunks.insert(0, opening.pop())
    has_opening_mark = bool(plain_text(opening).strip())
    is_sound = text[words_start:].startswith(("[", "("))
    starts_sentence = not is_first or has_opening_mark or is_sound
    word_times: list[Gap] = []
    if WORD_TIME.search(text) and has_letters(chunks):
        chunks, word_times = take_out_gaps(split_words(chunks), [Kind.GAP])
    return Turn(cue, place, opening, merge_strings(chunks), closing, starts_sentence, word_times)


def cue_chunks(text: str, kind: str) -> list[Chunk]:
    """Split a subtitle's text into strings and a code for each tag or style, such as `<i>`.

    If `kind` is `vtt`, escapes such as `&amp;` are resolved. SRT has none.
    """
    chunks: list[Chunk] = []
    for index, part in enumerate(CUE_MARKUP.split(text)):
        is_markup = index % 2 == 1  # `split` returns text and matches in turn.
        tag = re.match(r"<(?P<slash>/?)(?P<name>[A-Za-z]+)", part)
        if not is_markup:
            chunks.append(unescape(part) if kind == "vtt" else part)
        elif tag and not part.startswith("<rt>"):
            chunks.append(
                Code(Kind.CLOSE if tag["slash"] else Kind.OPEN, part, tag["name"].lower())
            )
        else:  # This is a time, a style in braces or a whole ruby annotation, and has no partner.
            chunks.append(Code(Kind.GAP, part, ordered=True))
    return merge_strings(chunks)
