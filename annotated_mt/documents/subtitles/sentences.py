"""Joining the turns of consecutive cues into sentences, each of which becomes a passage."""

from collections.abc import Sequence
from itertools import count, pairwise

import regex

from annotated_mt.documents.codes import (
    Chunk,
    Code,
    Kind,
    has_letters,
    merge_strings,
    plain_text,
    split_strings,
)
from annotated_mt.documents.passage import Passage
from annotated_mt.documents.subtitles.turns import SOUND_LABEL, Turn

# The end of a sentence, of a song, of a sound's description, or of speech that is cut off.
SENTENCE_END = regex.compile(r"(?:[.!?…。！？؟।♪♫\])]|--|—)[\"'”’»」]*\Z")
ELLIPSES = ("...", "…")
MAX_PAUSE = 2000  # After a longer pause, in milliseconds, a cue starts a new sentence.
MAX_SENTENCE_CUES = 6  # More cues than this with no full stop are taken to lack their punctuation.
MIN_PUNCTUATED_SHARE = 0.2  # So is a whole file in which fewer of the turns end a sentence.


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
