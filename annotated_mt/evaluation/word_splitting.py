"""Words in any script, for looking at errors. Scores have sacreBLEU's tokenisers instead."""

import regex

from annotated_mt.languages import UNSPACED

# A run of letters, digits and joiners of scripts that use spaces; a run of spaces; or any other
# character with its combining marks.
TOKEN = regex.compile(rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--[{UNSPACED}]]+|\s+|\X", regex.V1)


def tokens_of(text: str) -> list[str]:
    """The text's words, punctuation marks and spaces, which join to the same text again.

    In a script without spaces, such as Chinese, each character counts as a word.
    """
    return TOKEN.findall(text)


def words_of(text: str) -> list[str]:
    """The text's words and numbers, without its punctuation and spaces."""
    return [token for token in tokens_of(text) if token[0].isalnum()]
