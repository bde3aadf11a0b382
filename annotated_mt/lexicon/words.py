"""A small dictionary of whole words: those that the corpus clearly translates one to one."""

from collections.abc import Sequence

import numpy as np
import regex

from annotated_mt.languages import UNSPACED
from annotated_mt.lexicon.ibm1 import Sentences, estimate
from annotated_mt.vocabulary.vocabulary import Vocabulary

WORD = regex.compile(r"(?<![\w'’-])\p{L}[\p{L}\p{M}]*+(?![\w'’-])")
HAS_NO_SPACES = regex.compile(f"[{UNSPACED}]")
LEAST_SHARE = 0.25  # Of each word's uses, at least this share must go to the other word.
LEAST_COUNT = 2  # The two must be expected to translate each other at least this often.


def words_of(text: str, vocabulary: Vocabulary) -> list[str]:
    """The words of a text. In a script without spaces, the pieces serve as words."""
    if not HAS_NO_SPACES.search(text):
        return WORD.findall(text)
    pieces = (vocabulary.texts[index].strip() for index in vocabulary.encode([text])[0])
    return [piece for piece in pieces if piece.isalpha()]


def learn_lexicon(sources: Sequence[list[str]], targets: Sequence[list[str]]) -> dict[str, str]:
    """Source words with their translations, from the words of each pair. No word is used twice."""
    source_words, source_sentences = numbered(sources)
    target_words, target_sentences = numbered(targets)
    source, target, counts, _ = estimate(source_sentences, target_sentences, len(target_words))
    uses = np.maximum(np.bincount(source, counts)[source], np.bincount(target, counts)[target])
    shares = counts / uses
    reliable = np.flatnonzero((shares >= LEAST_SHARE) & (counts >= LEAST_COUNT))
    lexicon: dict[str, str] = {}
    taken = set()
    for entry in reliable[np.argsort(-shares[reliable], kind="stable")]:
        word, translation = source_words[source[entry]], target_words[target[entry]]
        if word not in lexicon and translation not in taken:
            lexicon[word] = translation
            taken.add(translation)
    return lexicon


def numbered(sentences: Sequence[list[str]]) -> tuple[list[str], Sentences]:
    """Give each distinct word an id. Returns the words by id, and the sentences as ids."""
    ids: dict[str, int] = {}
    tokens = [ids.setdefault(word, len(ids)) for sentence in sentences for word in sentence]
    lengths = np.array([len(sentence) for sentence in sentences], dtype=np.int64)
    return list(ids), Sentences(np.array(tokens, np.int64), lengths.cumsum() - lengths, lengths)
