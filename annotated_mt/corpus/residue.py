"""Residue is what other tools leave in text: entities, a tokeniser's marks, and markup.

It may belong there, so the text is read as it stands. The residue is counted, for a warning.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

MARKS = "entities or a tokeniser's marks"
MARKUP = "markup"
WARNING_SHARE = 0.01  # The share of lines from which we warn. Any large corpus has a few.

NAME = r"[A-Za-z][\w:.-]{0,30}"  # The name of a tag or of an attribute.
MARK_PATTERNS = (
    r"&(?:[A-Za-z][A-Za-z0-9]{1,9}|#\d{2,7}|#[xX][0-9A-Fa-f]{2,6});",  # Entities
    r"@[-,.]@",  # Moses
    r"\w@@(?= )",  # subword-nmt
    r"\u2581\w",  # SentencePiece
    r"\uffed",  # OpenNMT
)
MARKUP_PATTERNS = (
    rf"</{NAME}>|<{NAME} ?/>|<{NAME}\s+{NAME}=[^<>]{{0,300}}>",  # Tags, but not a plain <word>
    r"<(?i:br|p|li|\?xml)(?:\s[^<>]{0,80})?>",  # Tags that are seldom closed
    r"\d --> \d",  # The times of a subtitle
    r"^msg(?:id|str) \"",  # PO
    r"\s\|\|\|\s",  # Both sides of a pair on one line
    r"^\{\"\w+\":",  # JSON
    r"\]\((?:https?:|[./#])",  # A Markdown link
    r"\{\\\w+",  # A style in RTF or in subtitles
)
# Each pattern needs one of these characters. Most lines have none, and so are quick to check.
SUSPECT_CHARACTER = re.compile(r'[&@<>|{\]"\u2581\uffed]')


class ResidueKind(NamedTuple):
    pattern: re.Pattern[str]
    remedy: str


KINDS = {
    MARKS: ResidueKind(re.compile("|".join(MARK_PATTERNS)), "Unescape and detokenise it"),
    MARKUP: ResidueKind(
        re.compile("|".join(MARKUP_PATTERNS)),
        "Take the markup out, or give the file in a form that amt knows",
    ),
}


class Residue:
    """Counts the lines or pairs of one file that hold each kind of residue."""

    def __init__(self) -> None:
        self.total = 0
        self.counts: Counter[str] = Counter()
        self.first_examples: dict[str, tuple[int, str]] = {}  # The line and the text, by kind.

    def see(self, line: int, *texts: str) -> None:
        """Check one line, or both sides of a pair, for what other tools left in it, and count it.

        Such residue is markup, entities or a tokeniser's marks. The first example of each kind is
        kept.
        """
        self.total += 1
        suspects = list(filter(SUSPECT_CHARACTER.search, texts))
        if not suspects:
            return
        for kind, (pattern, _) in KINDS.items():
            if match := next(filter(None, map(pattern.search, suspects)), None):
                self.counts[kind] += 1
                self.first_examples.setdefault(kind, (line, match[0][:40]))

    def warnings(self, name: str, unit: str) -> Iterator[str]:
        """Yield a warning for each kind of leftover, such as markup, that is common in a file.

        `name` is the file's, and `unit` is what was counted: "lines" or "pairs".
        """
        for kind, count in self.counts.items():
            if count >= WARNING_SHARE * self.total:
                line, example = self.first_examples[kind]
                yield (
                    f"{name}: {count:,} of the {self.total:,} {unit} hold {kind}, such as "
                    f"{example!r} on line {line:,}, and that is read as text. "
                    f"{KINDS[kind].remedy}, unless it belongs there."
                )
