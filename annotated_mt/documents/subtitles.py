"""SRT and WebVTT. Only the text of cues changes. A sentence that runs over several cues is
translated whole, and shared out among them again."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import regex

from annotated_mt.documents.codes import Code, Kind, Piece, has_letters, is_a, joined, pairs, plain
from annotated_mt.documents.cues import Cue, read_cues, wrap
from annotated_mt.documents.passage import Document, Job, Passage
from annotated_mt.formats.text import unescape
from annotated_mt.translation.segment import Problem

STYLE = regex.compile(r"(<rt>[^<]*(?:</rt>)?|</?[A-Za-z][^<>]*>|<\d[\d:.]*>|\{\\[^{}]*\})")
# Styles, and a dash, a speaker's name, a note or an ellipsis. None of these is translated.
TAGS = r"(?:<[A-Za-z][^<>]*>|\{\\[^{}]*\}|\s)*+"
SPEAKER = r"[-–—](?![-\d])|>>|&gt;&gt;|\p{Lu}[\p{Lu}\d .]{1,20}:(?=\s|\Z)"
OPENING = regex.compile(rf"{TAGS}(?:(?:{SPEAKER}){TAGS})*(?:[♪♫#]{TAGS})?")
NEW_TURN = regex.compile(rf"{TAGS}(?:{SPEAKER}|[♪♫\[(])|<v[ .]")
CLOSED = regex.compile(r"(?:[.!?…。！？؟।♪♫\])]|--|—)[\"'”’»」]*\Z")
ELLIPSIS = ("...", "…")
LONGEST_PAUSE, MOST_CUES = 2000, 6  # Milliseconds between two cues of a sentence, and how many.
CROWDED = Problem("length", "the translation needs more lines than a cue should have.")
REPEATED = Problem("length", "the translation is too short for its cues, so its end is repeated.")


@dataclass
class Turn:
    """What one speaker says in one cue. It starts a line."""

    cue: Cue
    opening: list[Piece]
    pieces: list[Piece]
    closing: list[Piece]
    is_new: bool  # Something other than its words shows that it starts a sentence.
    translation: list[Piece] = field(default_factory=list)


def read_srt(text: str, job: Job) -> Document:
    return read_subtitles(text, "srt", job)


def read_vtt(text: str, job: Job) -> Document:
    head, blank, rest = text.partition("\n\n")
    if not re.match(r"\s*WEBVTT(\s|\Z)", head):
        raise job.error(1, "a WebVTT file starts with WEBVTT. For an SRT file, add --as srt.")
    if language := re.search(r"(?m)^Language: *(\S+)", head):
        job.check_languages(head.count("\n", 0, language.start()) + 1, language[1])
        head = head.replace(language[0], f"Language: {job.tgt}")
    return read_subtitles(head + blank + rest, "vtt", job)


def read_subtitles(text: str, kind: str, job: Job) -> Document:
    lines = text.split("\n")
    cues = read_cues(lines, kind, job)
    sentences: list[list[Turn]] = []
    for turn in (turn for cue in cues for turn in turns_of(cue, kind)):
        if sentences and len(sentences[-1]) < MOST_CUES and goes_on(sentences[-1][-1], turn):
            drop_ellipses(sentences[-1][-1], turn)
            sentences[-1].append(turn)
        else:
            sentences.append([turn])
    passages = [passage_of(turns) for turns in sentences]

    def write() -> str:
        bodies: dict[int, list[str]] = {}
        for turns, passage in zip(sentences, passages, strict=True):
            share_out(passage, turns)
            for turn in turns:
                body = bodies.setdefault(turn.cue.first, [])
                wrapped = wrap([*turn.opening, *turn.translation, *turn.closing])
                body += [written(line, kind) for line in wrapped]
                if len(body) > max(2, len(turn.cue.text)):
                    passage.problems.append(CROWDED)
        old = {index for cue in cues if cue.text for index in range(cue.first, cue.last)}
        each = (bodies.get(n, [] if n in old else [line]) for n, line in enumerate(lines))
        return "\n".join(line for body in each for line in body)

    return Document(passages, write)


def turns_of(cue: Cue, kind: str) -> list[Turn]:
    texts: list[str] = []
    for line in cue.text:
        before = STYLE.sub("", texts[-1]).strip() if texts else ""
        if not texts or (before and (NEW_TURN.match(line) or before.endswith(("]", "♪", "♫")))):
            texts.append(line)
        else:
            texts[-1] += f" {line}"
    turns: list[Turn] = []
    for text in texts:
        start = OPENING.match(text).end()
        pieces, closing = pieces_of(text[start:], kind), list[Piece]()
        while pieces and is_a(last := pieces[-1], Kind.CLOSE, Kind.GAP):
            if last in pairs(pieces).values():
                break
            closing.insert(0, pieces.pop())
        opening = pieces_of(text[:start], kind)
        # A style that ends within the text belongs to the sentence, and not to the whole turn.
        while opening and pairs([opening[-1], *pieces]).get(opening[-1]):  # type: ignore[arg-type]
            pieces.insert(0, opening.pop())
        is_new = bool(turns) or bool(plain(opening).strip()) or text[start:].startswith(("[", "("))
        turns.append(Turn(cue, opening, pieces, closing, is_new))
    return turns


def pieces_of(text: str, kind: str) -> list[Piece]:
    pieces: list[Piece] = []
    for index, part in enumerate(STYLE.split(text)):
        if index % 2 == 0:
            pieces.append(unescape(part) if kind == "vtt" else part)
        elif (tag := re.match(r"<(/?)([A-Za-z]+)", part)) and not part.startswith("<rt>"):
            pieces.append(Code(Kind.CLOSE if tag[1] else Kind.OPEN, part, tag[2].lower()))
        else:
            pieces.append(Code(Kind.GAP, part, ordered=True))
    return joined(pieces)


def goes_on(turn: Turn, following: Turn) -> bool:
    if following.is_new or following.cue.start - turn.cue.end > LONGEST_PAUSE:
        return False
    voices = [
        [p.data for p in t.opening if isinstance(p, Code) and p.name == "v"]
        for t in (turn, following)
    ]
    if voices[1] not in ([], voices[0]):
        return False
    before, after = plain(turn.pieces).strip(), plain(following.pieces).strip()
    if not (has_letters([before]) and has_letters([after])):
        return False
    if before.endswith(ELLIPSIS):
        return after.startswith(ELLIPSIS) or after[0].islower()
    return not CLOSED.search(before)


def drop_ellipses(turn: Turn, following: Turn) -> None:
    """Those that only say that a sentence goes on are kept from the model."""
    last, first = turn.pieces[-1], following.pieces[0]
    if isinstance(last, str) and last.endswith(ELLIPSIS):
        turn.pieces[-1] = kept = last.rstrip(".…")
        turn.closing.insert(0, last[len(kept) :])
    if isinstance(first, str) and first.startswith(ELLIPSIS):
        following.pieces[0] = kept = first.lstrip(".…")
        following.opening.append(first.removesuffix(kept))


def passage_of(turns: list[Turn]) -> Passage:
    pieces = list(turns[0].pieces)
    for turn in turns[1:]:
        pieces += [" ", Code(Kind.GAP, None), *turn.pieces]
    first, last = turns[0].cue, turns[-1].cue
    label = f"cue {first.name}" if first is last else f"cues {first.name} to {last.name}"
    return Passage(pieces, first.first + 1, label)


def share_out(passage: Passage, turns: list[Turn]) -> None:
    """A style that now runs over the end of a cue is closed there, and opened again."""
    pieces = passage.translation
    partners = pairs(pieces)
    opened: list[Code] = []
    shares: list[list[Piece]] = [[]]
    for piece in pieces:
        if isinstance(piece, Code) and piece.data is None:
            shares[-1] += [partners[code] for code in reversed(opened)]
            shares.append(list(opened))
            continue
        shares[-1].append(piece)
        if isinstance(piece, Code) and piece in partners:
            opened.append(piece)
        elif opened and piece is partners[opened[-1]]:
            opened.pop()
    for turn, share in zip(turns, shares, strict=True):
        turn.translation = share
    for before, turn in pairwise(turns):
        if not plain(turn.translation).strip():  # Players drop an empty cue.
            turn.translation = [plain(before.translation), *turn.translation]
            passage.problems.append(REPEATED)


def written(line: list[Piece], kind: str) -> str:
    return "".join(escape(p, kind) if isinstance(p, str) else p.data for p in joined(line))


def escape(text: str, kind: str) -> str:
    if kind == "vtt":
        return text.replace("&", "&amp;").replace("<", "&lt;").replace("-->", "--&gt;")
    # SRT has no escapes, so what a player would take for markup or times gets a look-alike.
    text = re.sub(
        r"<(?=/?[A-Za-z]|\d[\d:.]*>)([^<>]*)(>?)", lambda m: f"‹{m[1]}{'›' * len(m[2])}", text
    )
    return re.sub("--+ ?>", "→", text).replace("{\\", "{ \\")
