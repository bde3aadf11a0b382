"""Translated files, which wait in memory until their clients fetch them."""

import secrets
from time import monotonic
from typing import NamedTuple

SECONDS_KEPT = 30 * 60  # Long enough for a person to click a link.
MOST_KEPT_BYTES = 100_000_000  # A hundred of the largest files. Past this, the oldest one goes.
MOST_KEPT_FILES = 10_000  # So that tiny files can't fill the memory with their names.


class Download(NamedTuple):
    name: str
    content: bytes
    expires: float  # By the monotonic clock.


class Downloads:
    """The waiting files, each under a token that only its client knows. Nothing goes to disk."""

    def __init__(self) -> None:
        self.by_token: dict[str, Download] = {}  # The oldest comes first.

    def add(self, name: str, content: bytes) -> str:
        """Keep a file, and return its token. That can't be guessed, so it stands in for the key."""
        token = secrets.token_hex(16)
        self.by_token[token] = Download(name, content, monotonic() + SECONDS_KEPT)
        self.drop_old_files()
        return token

    def get(self, token: str) -> Download | None:
        """The file with this token, or None if there never was one or it has been dropped."""
        self.drop_old_files()
        return self.by_token.get(token)

    def drop_old_files(self) -> None:
        """Drop the files that have expired, and then the oldest until the rest are few enough."""
        kept_bytes = sum(len(download.content) for download in self.by_token.values())
        for token, download in list(self.by_token.items()):
            has_room = kept_bytes <= MOST_KEPT_BYTES and len(self.by_token) <= MOST_KEPT_FILES
            if has_room and download.expires > monotonic():
                return
            kept_bytes -= len(download.content)
            del self.by_token[token]
