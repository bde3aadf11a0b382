"""Sharing a sentence's translation out among its cues, and writing it as their lines."""

import re
from collections.abc import Sequence

from annotated_mt.documents.codes import (
    Chunk,
    Code,
    merge_strings,
    pair_codes,
    plain_text,
    split_words,
)
from annotated_mt.documents.gaps import put_back_gaps
from annotated_mt.documents.passage import Passage
from annotated_mt.documents.subtitles.turns import Turn
from annotated_mt.documents.subtitles.wrapping import wrap
from annotated_mt.translation.segment import Problem

USUAL_CUE_LINES = 2  # A cue should have no more lines than this, unless its original had more.
TOO_MANY_LINES = Problem("length", "the translation needs more lines than a cue should have.")
END_REPEATED = Problem(
    "length", "the translation is too short for its cues, so its end is repeated."
)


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
