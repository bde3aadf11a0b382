"""Subtitles (SRT and WebVTT). Only the text of the cues changes.

A cue may hold the words of two speakers, and a sentence may run over several cues. So cues are
split into turns, the turns are joined into sentences, and each sentence is translated whole. Its
translation is then shared out among its turns again, and wrapped into lines.
"""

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
)
from annotated_mt.documents.passage import Document, Job, Passage
from annotated_mt.documents.subtitles.wrapping import wrap
from annotated_mt.formats.subtitles import CUE_MARKUP, EXAMPLE_TIMING, Cue, parse_subtitles
from annotated_mt.formats.text import unescape
from annotated_mt.translation.segment import Problem

# Any number of opening tags, styles and spaces.
STYLES = r"(?:<[A-Za-z][^<>]*>|\{\\[^{}]*\}|\s)*+"
# What shows that someone else speaks: a dash (but not a minus sign), `>>`, or a name as in `ANN:`.
SPEAKER = r"[-–—](?![-\d])|>>|&gt;&gt;|\p{Lu}[\p{Lu}\d .]{1,20}:(?=\s|\Z)"
# What may stand before a turn's words, and is not translated. A note or # marks a song.
TURN_OPENING = regex.compile(rf"{STYLES}(?:(?:{SPEAKER}){STYLES})*(?:[♪♫#]{STYLES})?")
# The start of a line with a new speaker, a song, a sound such as `[music]`, or WebVTT's voice tag.
NEW_TURN = regex.compile(rf"{STYLES}(?:{SPEAKER}|[♪♫\[(])|<v[ .]")
# The end of a sentence, of a song, of a sound's description, or of speech that is cut off.
SENTENCE_END = regex.compile(r"(?:[.!?…。！？؟।♪♫\])]|--|—)[\"'”’»」]*\Z")
ELLIPSES = ("...", "…")
MAX_PAUSE = 2000  # After a longer pause, in milliseconds, a cue starts a new sentence.
MAX_SENTENCE_CUES = 6  # Without this limit, subtitles with no full stops would be one sentence.
USUAL_CUE_LINES = 2  # A cue should have no more lines than this, unless its original had more.
TOO_MANY_LINES = Problem("length", "the translation needs more lines than a cue should have.")
END_REPEATED = Problem(
    "length", "the translation is too short for its cues, so its end is repeated."
)


@dataclass
class Turn:
    """What one speaker says in one cue. It starts on a line of its own."""

    cue: Cue
    opening: list[Chunk]  # What stays before the translation, such as a dash or an `<i>`.
    chunks: list[Chunk]  # What is translated.
    closing: list[Chunk]  # What stays after it, such as the `</i>`.
    starts_sentence: bool  # Something other than its words shows this, such as a speaker's dash.


def read_srt(text: str, job: Job) -> Document:
    return subtitle_document(text, "srt", job)


def read_vtt(text: str, job: Job) -> Document:
    """Parse a WebVTT file into a document, with a passage to translate for each sentence.

    If its header names a language, that must be the model's source, and is changed to its target.
    """
    header, blank_line, rest = text.partition("\n\n")
    if not re.match(r"\s*WEBVTT(\s|\Z)", header):
        raise job.error(1, "a WebVTT file starts with WEBVTT. For an SRT file, add --as srt.")
    if language := re.search(r"(?m)^Language: *(\S+)", header):
        job.check_languages(header.count("\n", 0, language.start()) + 1, source=language[1])
        header = header.replace(language[0], f"Language: {job.tgt}")
    return subtitle_document(header + blank_line + rest, "vtt", job)


def subtitle_document(text: str, kind: str, job: Job) -> Document:
    """Parse subtitles into a document, with a passage to translate for each sentence.

    A sentence may run over several cues. `kind` is `srt` or `vtt`. Text with no times is refused,
    and so is an SRT file with no cues.
    """
    lines = text.split("\n")
    cues, untimed_lines = parse_subtitles(lines, kind, job.name)
    if not cues and kind == "srt":  # A WebVTT file has shown by its header that it is one.
        raise job.error(1, "there are no subtitles in this file. Check that it is the right one.")
    if untimed_lines:  # Rewriting them as a part of the cue above could destroy a cue.
        raise job.error(
            untimed_lines[0], f"this has no times. Add them, as in {EXAMPLE_TIMING[kind]}."
        )
    sentences = group_into_sentences([turn for cue in cues for turn in turns_of(cue, kind)])
    passages = [passage_of(turns) for turns in sentences]

    def write() -> str:
        """The file with each translated sentence shared among its cues, and wrapped into lines."""
        new_texts: dict[range, list[str]] = {}  # The lines of each cue, by its place in the file.
        for turns, passage in zip(sentences, passages, strict=True):
            for turn, share in zip(turns, share_out(passage), strict=True):
                cue_lines = new_texts.setdefault(turn.cue.place, [])
                for line in wrap([*turn.opening, *share, *turn.closing]):
                    cue_lines.append(written_line(line, kind))
                if len(cue_lines) > max(USUAL_CUE_LINES, len(turn.cue.text)):
                    passage.problems.append(TOO_MANY_LINES)
        new_lines = list(lines)
        for place in reversed(new_texts):  # From the end, so that the other places stay valid.
            new_lines[place.start : place.stop] = new_texts[place]
        return "\n".join(new_lines)

    return Document(passages, write)


def turns_of(cue: Cue, kind: str) -> list[Turn]:
    """Split a subtitle cue into turns, each of which is what one speaker says in it.

    A turn starts at a line with a new speaker, or after a song or a sound such as `[music]`.
    """
    texts: list[str] = []
    for line in cue.text:
        shown_before = CUE_MARKUP.sub("", texts[-1]).strip() if texts else ""
        is_new_turn = NEW_TURN.match(line) or shown_before.endswith(("]", "♪", "♫"))
        if not texts or (shown_before and is_new_turn):
            texts.append(line)
        else:
            texts[-1] += f" {line}"
    return [make_turn(cue, text, kind, is_first=index == 0) for index, text in enumerate(texts)]


def make_turn(cue: Cue, text: str, kind: str, is_first: bool) -> Turn:
    """Split what one speaker says in a cue into the words to translate and the marks around them.

    Those marks, such as a dash or an `<i>`, are copied. `is_first` says whether this is the cue's
    first speaker, as only that one can go on with a sentence from the cue before.
    """
    words_start = TURN_OPENING.match(text).end()
    opening = cue_chunks(text[:words_start], kind)
    chunks = cue_chunks(text[words_start:], kind)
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
    return Turn(cue, opening, chunks, closing, starts_sentence)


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


def group_into_sentences(turns: Sequence[Turn]) -> list[list[Turn]]:
    """Group consecutive turns (one speaker's words in one subtitle cue) into whole sentences.

    Each group is translated as one text. Ellipses between its turns are moved out of their words.
    """
    sentences: list[list[Turn]] = []
    for turn in turns:
        sentence = sentences[-1] if sentences else []
        if 0 < len(sentence) < MAX_SENTENCE_CUES and sentence_goes_on(sentence[-1], turn):
            set_ellipses_aside(sentence[-1], turn)
            sentence.append(turn)
        else:
            sentences.append([turn])
    return sentences


def sentence_goes_on(turn: Turn, following: Turn) -> bool:
    """Whether `following` continues the sentence of `turn`, in the same voice and without a pause.

    A turn is what one speaker says in one subtitle cue.
    """
    if following.starts_sentence or following.cue.start - turn.cue.end > MAX_PAUSE:
        return False
    if voice_tags(following) and voice_tags(following) != voice_tags(turn):
        return False
    before = plain_text(turn.chunks).strip()
    after = plain_text(following.chunks).strip()
    if not (has_letters([before]) and has_letters([after])):
        return False
    if before.endswith(ELLIPSES):  # It may mean "to be continued", or that the speaker trails off.
        return after.startswith(ELLIPSES) or after[0].islower()
    return not SENTENCE_END.search(before)


def voice_tags(turn: Turn) -> list[str]:
    """The tags, such as `<v Ann>`, by which WebVTT names the speaker of a turn."""
    return [chunk.data for chunk in turn.opening if isinstance(chunk, Code) and chunk.name == "v"]


def set_ellipses_aside(turn: Turn, following: Turn) -> None:
    """Move the ellipses between two cues of one sentence out of the text to translate, in place.

    They only tell the viewer that the sentence goes on, and the model would take them for its end.
    They join the marks that are copied around each cue's translation.
    """
    last = turn.chunks[-1]
    if isinstance(last, str) and last.endswith(ELLIPSES):
        words = last.rstrip(".…")
        turn.chunks[-1] = words
        turn.closing.insert(0, last.removeprefix(words))
    first = following.chunks[0]
    if isinstance(first, str) and first.startswith(ELLIPSES):
        words = first.lstrip(".…")
        following.chunks[0] = words
        following.opening.append(first.removesuffix(words))


def passage_of(turns: Sequence[Turn]) -> Passage:
    """Join the parts of a sentence that runs over several subtitle cues into one passage.

    A code with no data marks where each cue ends, so that the translation can be split there.
    """
    chunks = list(turns[0].chunks)
    for turn in turns[1:]:
        chunks += [" ", Code(Kind.GAP, None), *turn.chunks]
    first = turns[0].cue
    last = turns[-1].cue
    label = f"cue {first.name}" if first is last else f"cues {first.name} to {last.name}"
    return Passage(chunks, first.line + 1, label)  # The text starts below the timing line.


def share_out(passage: Passage) -> list[list[Chunk]]:
    """Split a sentence's translation into a part for each of the subtitle cues that it ran over.

    Players drop a cue with no text, so one that would get no words repeats those before it, and the
    passage gets a warning.
    """
    shares = split_at_cue_ends(passage.translation)
    for index in range(1, len(shares)):
        if not plain_text(shares[index]).strip():
            shares[index].insert(0, plain_text(shares[index - 1]))
            passage.problems.append(END_REPEATED)
    return shares


def split_at_cue_ends(chunks: Sequence[Chunk]) -> list[list[Chunk]]:
    """Split a translated sentence where its subtitle cues end, which codes with no data mark.

    A style such as `<i>` can't reach from one cue into the next, so it is closed there and opened
    again.
    """
    closing_of = pair_codes(chunks)
    open_styles: list[Code] = []
    shares: list[list[Chunk]] = [[]]
    for chunk in chunks:
        if isinstance(chunk, Code) and chunk.data is None:
            shares[-1] += [closing_of[style] for style in reversed(open_styles)]
            shares.append(list(open_styles))
            continue
        shares[-1].append(chunk)
        if isinstance(chunk, Code) and chunk in closing_of:
            open_styles.append(chunk)
        elif open_styles and chunk is closing_of[open_styles[-1]]:
            open_styles.pop()
    return shares


def written_line(line: Sequence[Chunk], kind: str) -> str:
    """One translated line of a subtitle as text for the file, whose `kind` is `srt` or `vtt`.

    Its tags are written as they were, and its words are escaped, so that they can't pass for
    markup.
    """
    escape = escape_vtt if kind == "vtt" else escape_srt
    return "".join(
        escape(chunk) if isinstance(chunk, str) else chunk.data for chunk in merge_strings(line)
    )


def escape_vtt(text: str) -> str:
    """Escape what a WebVTT player would take for an entity, a tag or a timing line's arrow."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace("-->", "--&gt;")


def escape_srt(text: str) -> str:
    """Replace what an SRT player would take for a tag, a style or a timing arrow by a look-alike.

    SRT has no escapes, so a tag's angle brackets become guillemets, and `-->` becomes `→`.
    """

    def in_guillemets(tag: re.Match[str]) -> str:
        return f"‹{tag['inside']}›" if tag["end"] else f"‹{tag['inside']}"

    text = re.sub(r"<(?=/?[A-Za-z]|\d[\d:.]*>)(?P<inside>[^<>]*)(?P<end>>?)", in_guillemets, text)
    text = re.sub("--+ ?>", "→", text)
    return text.replace("{\\", "{ \\")
