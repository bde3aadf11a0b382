"""What other tools leave in text: entities, a tokeniser's marks, and markup.

Such text is read as it stands, so all that we do is count it and say so.
"""

import re
from collections import Counter
from collections.abc import Iterator

MARKS = "entities or a tokeniser's marks"
TAG = r"[A-Za-z][\w:.-]{0,30}"
# For each kind: how to find it, and the remedy.
KINDS = {
    MARKS: (
        re.compile(
            r"&(?:[A-Za-z][A-Za-z0-9]{1,9}|#\d{2,7}|#[xX][0-9A-Fa-f]{2,6});"
            r"|@[-,.]@|\w@@(?= )|\u2581\w|\uffed"  # Moses, subword-nmt, SentencePiece, OpenNMT
        ),
        "Unescape and detokenise it",
    ),
    "markup": (
        re.compile(
            rf"</{TAG}>|<{TAG} ?/>|<{TAG}\s+{TAG}=[^<>]{{0,300}}>"
            r"|<(?i:br|p|li|\?xml)(?:\s[^<>]{0,80})?>"
            r"|\d --> \d|^msg(?:id|str) \"|\s\|\|\|\s|^\{\"\w+\":"  # Subtitles, PO, pairs, JSON
            r"|\]\((?:https?:|[./#])|\{\\\w+"  # Markdown's links; RTF and subtitles' styles
        ),
        "Take the markup out, or give the file in a form that amt knows",
    ),
}
SUSPECT = re.compile(r'[&@<>|{\]"\u2581\uffed]')  # Most lines have none, and cost little.
SHARE = 0.01  # Any large corpus has a few.


class Residue:
    def __init__(self) -> None:
        self.total = 0
        self.counts: Counter[str] = Counter()
        self.first: dict[str, tuple[int, str]] = {}

    def see(self, line: int, *texts: str) -> None:
        """Count one line, or the two sides of one pair."""
        self.total += 1
        if not (suspects := list(filter(SUSPECT.search, texts))):
            return
        for kind, (pattern, _) in KINDS.items():
            if found := next(filter(None, map(pattern.search, suspects)), None):
                self.counts[kind] += 1
                self.first.setdefault(kind, (line, found[0][:40]))

    def warnings(self, name: str, unit: str) -> Iterator[str]:
        for kind, count in self.counts.items():
            if count >= SHARE * self.total:
                line, example = self.first[kind]
                yield (
                    f"{name}: {count:,} of the {self.total:,} {unit} hold {kind}, such as "
                    f"{example!r} on line {line:,}, and that is read as text. {KINDS[kind][1]}, "
                    "unless it belongs there."
                )
