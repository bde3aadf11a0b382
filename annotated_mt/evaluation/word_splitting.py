"""Words in any script, for looking at errors. Scores have sacreBLEU's tokenisers instead."""

import regex

from annotated_mt.languages import UNSPACED

TOKEN = regex.compile(rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--[{UNSPACED}]]+|\s+|\X", regex.V1)


def tokens_of(text: str) -> list[str]:
    """Words, marks and spaces, which join to the text again. Without spaces, a letter is a word."""
    return TOKEN.findall(text)


def words_of(text: str) -> list[str]:
    return [token for token in tokens_of(text) if token[0].isalnum()]
