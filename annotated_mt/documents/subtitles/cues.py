"""Subtitles (SRT and WebVTT). Only the text of the cues changes.

A cue may hold the words of two speakers, and a sentence may run over several cues. So cues are
split into turns, the turns are joined into sentences, and each sentence is translated whole. Its
translation is then shared out among its turns again, and wrapped into lines.
"""

import re
from collections.abc import Mapping
from functools import partial

from annotated_mt.documents.passage import Document, Job
from annotated_mt.documents.subtitles.rolling import as_repeat, repeated_lines
from annotated_mt.documents.subtitles.sentences import group_into_sentences, passage_of
from annotated_mt.documents.subtitles.structure import same_structure
from annotated_mt.documents.subtitles.turns import turns_of
from annotated_mt.documents.subtitles.writing import translated_places
from annotated_mt.formats.subtitles import EXAMPLE_TIMING, Cue, parse_subtitles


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
            for translation in new_texts.get(range(original, original + 1), []):
                new_texts[range(line, line + 1)] = [as_repeat(translation)]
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
