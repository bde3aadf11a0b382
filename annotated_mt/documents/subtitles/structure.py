"""What translated subtitles must share with their source."""

from annotated_mt.errors import InputError
from annotated_mt.formats.subtitles import parse_subtitles


def same_structure(source: str, output: str, kind: str) -> bool:
    """Whether two subtitle files have the same cues, at the same times, and none lost its text."""
    try:
        return outline(source, kind) == outline(output, kind)
    except InputError:
        return False


def outline(text: str, kind: str) -> list[tuple[str, str, int]]:
    """Each cue's name, its timing line, and the number of its blocks of text."""
    lines = text.split("\n")
    cues = parse_subtitles(lines, kind, "file").cues
    return [(cue.name, lines[cue.line - 1], len(cue.blocks)) for cue in cues]
