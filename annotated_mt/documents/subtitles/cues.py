"""Subtitles (SRT and WebVTT). Only the text of the cues changes.

A cue may hold the words of two speakers, and a sentence may run over several cues. So cues are
split into turns, the turns are joined into sentences, and each sentence is translated whole. Its
translation is then shared out among its turns again, and wrapped into lines.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, pairwise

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
    split_strings,
    split_words,
)
from annotated_mt.documents.gaps import Gap, put_back_gaps, take_out_gaps
from annotated_mt.documents.passage import Document, Job, Passage
from annotated_mt.documents.subtitles.rolling import repeated_lines, shown_text
from annotated_mt.documents.subtitles.structure import same_structure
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
# A sound's description. In round brackets, it must not lie within a sentence.
SOUND_LABEL = regex.compile(r"\[[^\[\]]*\]|(?<=\A\W*|[.!?…]\s+)\([^()]*\)|\([^()]*\)(?=\s*\Z)")
WORD_TIME = re.compile(r"<\d[\d:.]*>")  # The time at which the next word is shown.
ELLIPSES = ("...", "…")
MAX_PAUSE = 2000  # After a longer pause, in milliseconds, a cue starts a new sentence.
MAX_SENTENCE_CUES = 6  # More cues than this with no full stop are taken to lack their punctuation.
MIN_PUNCTUATED_SHARE = 0.2  # So is a whole file in which fewer of the turns end a sentence.
USUAL_CUE_LINES = 2  # A cue should have no more lines than this, unless its original had more.
TOO_MANY_LINES = Problem("length", "the translation needs more lines than a cue should have.")
END_REPEATED = Problem(
    "length", "the translation is too short for its cues, so its end is repeated."
)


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
    repeats = repeated_lines(cues)
    turns = [
        turn
        for cue in cues
        for place in new_text_places(cue, repeats)
        for turn in turns_of(cue, place, lines, kind)
    ]
    sentences = group_into_sentences(turns)
    passages = [passage_of(turns) for turns in sentences]

    def write() -> str:
        """The file with each translated sentence shared among its cues."""
        new_texts = translated_places(sentences, passages, kind, is_rolling=bool(repeats))
        for line, original in repeats.items():
            if translation := new_texts.get(range(original, original + 1)):
                has_markup = CUE_MARKUP.search(lines[line]) and not WORD_TIME.search(
                    lines[original]
                )
                new_texts[range(line, line + 1)] = [
                    translation[0] if has_markup else shown_text(translation[0])
                ]
        new_lines = list(lines)
        # We go from the end, so that the other places stay valid.
        for place in sorted(new_texts, key=lambda place: place.start, reverse=True):
            new_lines[place.start : place.stop] = new_texts[place]
        return "\n".join(new_lines)

    return Document(passages, write, partial(same_structure, kind=kind))


def new_text_places(cue: Cue, repeats: Mapping[int, int]) -> list[range]:
    """The runs of a cue's lines to translate. Rolling captions go line by line, without repeats."""
    if not repeats:
        return cue.blocks
    return [range(line, line + 1) for block in cue.blocks for line in block if line not in repeats]


def translated_places(
    sentences: Sequence[Sequence[Turn]], passages: Sequence[Passage], kind: str, is_rolling: bool
) -> dict[range, list[str]]:
    """The new lines for each place in a subtitle file at which a text has been translated.

    They are wrapped, except in rolling captions, where each line must stay one line.
    """
    new_texts: dict[range, list[str]] = {}
    changed_places = set()
    for turns, passage in zip(sentences, passages, strict=True):
        for turn, share in zip(turns, share_out(passage), strict=True):
            if turn.word_times:
                share = put_back_gaps(
                    split_words(trimmed(share)), turn.word_times, keep_spaces=True
                )
            chunks = [*turn.opening, *share, *turn.closing]
            lines = new_texts.setdefault(turn.place, [])
            if is_rolling:
                lines[:] = [" ".join([*lines, written_line(chunks, kind).strip()])]
            else:
                lines += [written_line(line, kind) for line in wrap(chunks)]
            if passage.is_changed:
                changed_places.add(turn.place)
                if len(lines) > max(USUAL_CUE_LINES, len(turn.cue.text)):
                    passage.problems.append(TOO_MANY_LINES)
    return {place: new_texts[place] for place in changed_places}


def trimmed(chunks: Sequence[Chunk]) -> list[Chunk]:
    """A text's chunks without the white space at its ends."""
    merged = merge_strings(chunks)
    if merged and isinstance(merged[0], str):
        merged[0] = merged[0].lstrip()
    if merged and isinstance(merged[-1], str):
        merged[-1] = merged[-1].rstrip()
    return merged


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


def group_into_sentences(turns: Sequence[Turn]) -> list[list[Turn]]:
    """Group consecutive turns (one speaker's words in one subtitle cue) into whole sentences.

    Each group is translated as one text. Ellipses between its turns are moved out of their words.
    Without punctuation we can't tell where a sentence ends, and a model would drop most of a long
    run of words. So there each turn is translated alone.
    """
    if sum(map(ends_sentence, turns)) < MIN_PUNCTUATED_SHARE * len(turns):
        return [[turn] for turn in turns]
    runs: list[list[Turn]] = []
    for turn in turns:
        if runs and sentence_goes_on(runs[-1][-1], turn):
            runs[-1].append(turn)
        else:
            runs.append([turn])
    sentences = []
    for run in runs:
        if len(run) <= MAX_SENTENCE_CUES and ends_sentence(run[-1]):
            for turn, following in pairwise(run):
                set_ellipses_aside(turn, following)
            sentences.append(run)
        else:
            sentences += [[turn] for turn in run]
    return sentences


def ends_sentence(turn: Turn) -> bool:
    """Whether a turn ends in a mark that ends a sentence."""
    return bool(SENTENCE_END.search(plain_text(turn.chunks).strip()))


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
    return not ends_sentence(turn)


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
    chunks = with_sound_labels_apart(chunks)
    first = turns[0].cue
    last = turns[-1].cue
    label = f"cue {first.name}" if first is last else f"cues {first.name} to {last.name}"
    return Passage(chunks, first.line + 1, label)  # The text starts below the timing line.


def with_sound_labels_apart(chunks: Sequence[Chunk]) -> list[Chunk]:
    """Turn the brackets of each label such as `(whispering)` into codes that end a sentence.

    The label is then translated by itself, and the model can't drop it.
    """
    labels = SOUND_LABEL.finditer(plain_text(chunks))
    brackets = {offset for label in labels for offset in (label.start(), label.end() - 1)}
    offsets = count()

    def split(text: str) -> list[Chunk]:
        """The characters of the next string, with a code for each that is such a bracket."""
        return [
            Code(Kind.STOP, character) if next(offsets) in brackets else character
            for character in text
        ]

    return merge_strings(split_strings(chunks, split))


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
