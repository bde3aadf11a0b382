"""Mojibake: text that some program decoded with the wrong encoding and saved again, before it got
here. "Tür" has then become "TÃ¼r". The file itself is valid, so reading it raises no error."""

from collections.abc import Iterator
from contextlib import suppress

# The encodings that programs wrongly assume for UTF-8: Western, Cyrillic and Central European.
MISTAKEN_ENCODINGS = ("cp1252", "latin-1", "cp1251", "cp1250")
CHECKED_PAIRS = 2000  # All of these first pairs are checked,
LATER_STEP = 50  # and after them one in so many.
WARNING_SHARE = 0.005  # Of the checked pairs. Any large corpus has a few.
FEWEST_DAMAGED = 3  # A short word can look damaged by chance, as the Ukrainian for "no" does.


class Mojibake:
    """Counts the pairs of one corpus that were decoded wrongly."""

    def __init__(self) -> None:
        self.seen = self.checked = self.damaged = 0
        self.example = ""

    def see(self, line: int, *texts: str) -> None:
        """Check the sides of a pair, if it is its turn, and keep the first example."""
        self.seen += 1
        if self.seen > CHECKED_PAIRS and self.seen % LATER_STEP:
            return
        self.checked += 1
        for text in texts:
            if damage := describe_damage(text):
                self.damaged += 1
                self.example = self.example or f"line {line:,} has {damage}"
                return

    def warnings(self, name: str) -> Iterator[str]:
        """Yield a warning if such damage is common in the corpus `name`."""
        if self.damaged >= max(FEWEST_DAMAGED, WARNING_SHARE * self.checked):
            yield (
                f"{name}: this text was decoded wrongly before it got here, in {self.damaged:,} of "
                f"the {self.checked:,} pairs that were checked: {self.example}. Export it again "
                "from its origin, as UTF-8. Or repair it, after `pip install ftfy`, with "
                "`ftfy --preserve-entities FILE -o NEW`."
            )


def describe_damage(text: str) -> str:
    """What is wrong with a text that was decoded wrongly, in a few words, or else "".

    We undo the mistake. The bytes of ordinary text in such an encoding are seldom valid UTF-8.
    """
    if text.isascii():
        return ""
    if "\ufffd" in text:
        return "\ufffd, which stands for a lost character"
    for encoding in MISTAKEN_ENCODINGS:
        with suppress(UnicodeError):
            repaired = text.encode(encoding).decode()
            words = zip(text.split(" "), repaired.split(" "), strict=True)
            wrong, right = next(pair for pair in words if pair[0] != pair[1])
            if right.isprintable():
                return f"{wrong[:40]!r} for {right[:40]!r}"
    return ""
