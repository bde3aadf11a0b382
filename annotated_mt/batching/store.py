"""Text is tokenised once, into files that training maps into memory.

source.ids, target.ids   all sentences end to end, each with its tags and its end marker
lengths.bin              the two lengths of each pair, as uint32
scores.bin               the filter's score of each pair as float32, or NaN; it may be missing
held-out.jsonl           the pairs held out for validation, if any
store.json               the format version, the type of the ids, and the size of each corpus
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotated_mt.batching.batches import Batch, Ints
from annotated_mt.batching.mixture import CorpusPart
from annotated_mt.corpus.pair import Pair
from annotated_mt.events import Report, Warn
from annotated_mt.files import atomic_file, write_bytes, write_json
from annotated_mt.lexicon.sentences import ranges
from annotated_mt.vocabulary.tokenizer import SPACE_MARK
from annotated_mt.vocabulary.vocabulary import Vocabularies, Vocabulary

STORE_VERSION = 1
MOST_COUNTED = 8_000_000  # Statistics of a side rest on at most this many of its tokens,
EXCERPT = 10_000  # which are taken in excerpts of this many.


@dataclass(eq=False)
class EncodedPairs:
    """Tokenised pairs. Side 0 is the source, and side 1 the target."""

    ids: list[NDArray[np.integer]]  # Of the sources and of the targets, end to end.
    ends: Ints  # (pairs, 2): where in those each sentence ends.
    lengths: NDArray[np.integer]  # (pairs, 2)
    # (pairs, 2): which of `ids` holds each sentence, if a view has swapped or replaced some.
    arrays: NDArray[np.integer] | None = None

    def sentences(self, pairs: Ints, side: int) -> list[NDArray[np.integer]]:
        """The ids of the sources (side 0) or the targets (side 1) of the pairs with these numbers.
        Each sentence has any tags before it, and its end marker."""
        ends, lengths = self.ends[pairs, side].tolist(), self.lengths[pairs, side].tolist()
        places = zip(self.array_numbers()[pairs, side].tolist(), ends, lengths, strict=True)
        return [self.ids[array][end - length : end] for array, end, length in places]

    def batch(self, pairs: Ints, bos: int) -> Batch:
        """The padded batch of the pairs with these numbers. `bos` is the id of the start marker."""
        return Batch.of(self.sentences(pairs, 0), self.sentences(pairs, 1), bos)

    def joined(self, side: int) -> NDArray[np.integer]:
        """The ids of all the sources (side 0) or all the targets (side 1), end to end."""
        lengths = self.lengths[:, side].astype(np.int64)
        array_starts = np.cumsum([0, *map(len, self.ids)])
        starts = array_starts[self.array_numbers()[:, side]] + self.ends[:, side] - lengths
        return np.concatenate(self.ids)[ranges(starts, lengths)]

    def with_replaced(
        self, pairs: Ints, ids: list[NDArray[np.integer]], lengths: Ints, longest: Ints
    ) -> "EncodedPairs":
        """A view in which the pairs with these numbers have other sentences. `ids` holds the new
        sources and the new targets end to end, and `lengths` has both lengths of each new pair.

        A pair with a side that would outgrow `longest` stays as it was, so that batches keep their
        shapes.
        """
        fits = (lengths <= longest).all(axis=1)
        ends, all_lengths = np.array(self.ends), np.array(self.lengths)  # These are copies.
        arrays = np.array(self.array_numbers())
        ends[pairs[fits]] = lengths.cumsum(axis=0)[fits]
        all_lengths[pairs[fits]] = lengths[fits]
        arrays[pairs[fits]] = len(self.ids), len(self.ids) + 1
        return EncodedPairs([*self.ids, *ids], ends, all_lengths, arrays)

    def array_numbers(self) -> NDArray[np.integer]:
        """(pairs, 2): the index of the array in `ids` that holds each source and each target. That
        is 0 and 1, unless a pair has been reversed or replaced."""
        if self.arrays is not None:
            return self.arrays
        return np.broadcast_to(np.array([0, 1], np.uint8), self.ends.shape)


class TokenStore(EncodedPairs):
    """The training pairs in a store's folder. `open` is for a folder that may be damaged."""

    def __init__(self, folder: Path) -> None:
        """Map the tokenised pairs in `folder` into memory. Raises if a file is missing or short."""
        self.folder = folder
        self.info = json.loads((folder / "store.json").read_bytes())
        # `parts` and `replayed` are optional. By default all pairs are real, in one direction.
        sizes = enumerate(self.info["corpus_sizes"])
        parts = self.info.get("parts", [(pairs, origin, (), False) for origin, pairs in sizes])
        self.parts = [
            CorpusPart(pairs, origin, tuple(languages), is_synthetic)
            for pairs, origin, languages, is_synthetic in parts
        ]
        self.replayed: int = self.info.get("replayed", 0)  # General pairs, after all the corpora.
        self.lengths = np.fromfile(folder / "lengths.bin", dtype="<u4").reshape(-1, 2)
        self.ends = self.lengths.cumsum(axis=0, dtype=np.int64)
        self.ids = [
            np.asarray(np.memmap(folder / name, dtype=self.info["dtype"], mode="r"))
            for name in ("source.ids", "target.ids")
        ]
        held_out = map(json.loads, (folder / "held-out.jsonl").read_bytes().splitlines())
        self.held_out = [Pair(**x | {"languages": tuple(x.get("languages", ()))}) for x in held_out]
        has_all_ids = [len(ids) for ids in self.ids] == self.ends[-1].tolist()
        if not has_all_ids or len(self.held_out) != self.info["held_out"]:
            raise ValueError("a file of the store was cut short")

    @cached_property
    def scores(self) -> NDArray[np.float32]:
        """The filter's score of each pair of the corpora, or NaN where it has none."""
        path = self.folder / "scores.bin"
        if not path.exists():
            return np.full(len(self.lengths) - self.replayed, np.nan, np.float32)
        return np.fromfile(path, dtype="<f4")

    def digest(self) -> str:
        """A fingerprint of the tokenised pairs."""
        digest = hashlib.sha256(self.lengths.tobytes())
        for ids in self.ids:
            digest.update(ids.data)
        return digest.hexdigest()

    @cached_property
    def figures(self) -> dict[str, Any]:
        """What `summary.json` says of the data."""
        return {
            "read": self.info["read"],
            "dropped": self.info["dropped"],
            "held_out": len(self.held_out),
            "pairs": len(self.lengths) - self.replayed,
            "longest_source": int(self.lengths[:, 0].max()),
            "long_source": int(np.percentile(self.lengths[:, 0], 95)),
        }

    def sample(self, side: int, most: int = MOST_COUNTED) -> NDArray[np.integer]:
        """The ids of all sources (side 0) or all targets (side 1) end to end, to be counted. If
        there are more than `most`, we take evenly spaced excerpts."""
        ids = self.ids[side]
        if len(ids) <= most:
            return ids
        starts = np.linspace(0, len(ids) - EXCERPT, most // EXCERPT, dtype=np.int64)
        return np.concatenate([ids[start : start + EXCERPT] for start in starts])

    def frequencies(self, pieces: int, sides: Sequence[int]) -> NDArray[np.float32]:
        """For each of the vocabulary's `pieces`, its share of the tokens on these `sides`, where 0
        is the source and 1 the target."""
        counts = np.sum([np.bincount(self.sample(s), minlength=pieces) for s in sides], axis=0)
        return (counts / counts.sum()).astype(np.float32)

    def real_pairs(self, languages: tuple[str, ...]) -> Ints:
        """The numbers of the pairs of one direction that are not back-translated. In a run with
        only one direction, `languages` is empty, and the replayed pairs are included."""
        wanted = [part.languages == languages and not part.is_synthetic for part in self.parts]
        sizes = [*(part.pairs for part in self.parts), self.replayed]
        return np.flatnonzero(np.repeat([*wanted, not languages], sizes))

    @classmethod
    def open(cls, folder: Path) -> "TokenStore | None":
        """The store in `folder`, or None if it is missing or damaged. It can always be made
        again."""
        try:
            return cls(folder)
        except (OSError, ValueError, KeyError, IndexError, TypeError):
            return None


class WordCache:
    """Encodes a corpus several times as fast, by asking SentencePiece about each word once.

    That is exact for the BPE models that we train, in which no piece spans a space.
    """

    MOST_WORDS = 500_000

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.known: dict[str, tuple[int, ...]] = {}

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, with the end marker. Only new words go to SentencePiece."""
        if len(self.known) > self.MOST_WORDS:
            self.known.clear()
        lines = [text.split(" ") for text in texts]
        new = list(set(chain.from_iterable(lines)).difference(self.known))
        for word, ids in zip(new, self.vocabulary.encode(new), strict=True):
            self.known[word] = tuple(ids[:-1])
        look_up = self.known.__getitem__
        end = self.vocabulary.special.eos
        encoded = []
        for text, words in zip(texts, lines, strict=True):
            if "" in words or SPACE_MARK in text:  # Spaces that are not between words need context.
                encoded.append(self.vocabulary.encode([text])[0])
            else:
                encoded.append([*chain.from_iterable(map(look_up, words)), end])
        return encoded


def write_store(
    folder: Path,
    pairs: Iterable[Pair],
    held_out: Sequence[Pair],
    vocabularies: Vocabularies,
    by_word: bool,
    info: dict[str, Any],
    report: Report,
    tags: Callable[[Pair], list[int]] | None = None,
) -> None:
    """Tokenise `pairs` into a new store in `folder`, and warn if any text became <unk>.

    The `held_out` pairs are kept as text, for validation. `by_word` tokenises each distinct word
    only once, `tags` gives the ids that go before a pair's source, and `info` is added to
    `store.json`.
    """
    dtype = "<u2" if max(map(len, vocabularies)) <= 1 << 16 else "<u4"
    encoders = [WordCache(side).encode if by_word else side.encode for side in vocabularies]
    pairs = iter(pairs)
    unknown = 0
    with ExitStack() as stack:
        *id_files, lengths_file = (
            stack.enter_context(atomic_file(folder / name))
            for name in ("source.ids", "target.ids", "lengths.bin")
        )
        while chunk := list(islice(pairs, 5000)):
            lengths = []
            for side, (vocabulary, file) in enumerate(zip(vocabularies, id_files, strict=True)):
                encoded = encoders[side]([pair.target if side else pair.source for pair in chunk])
                if tags and side == 0:
                    encoded = [tags(pair) + ids for pair, ids in zip(chunk, encoded, strict=True)]
                ids = np.fromiter(chain.from_iterable(encoded), dtype=dtype)
                file.write(ids.tobytes())
                lengths.append([len(sentence) for sentence in encoded])
                unknown += int((ids == vocabulary.special.unk).sum())
            lengths_file.write(np.array(lengths, dtype="<u4").T.tobytes())
    if unknown:
        report(
            Warn(
                f"The model's tokeniser has no piece for some of this text, which became <unk> "
                f"{unknown:,} times. A SentencePiece model with byte_fallback loses nothing."
            )
        )
    fields = ("source", "target", "line", "languages")
    lines = (json.dumps({name: getattr(pair, name) for name in fields}) + "\n" for pair in held_out)
    write_bytes(folder / "held-out.jsonl", "".join(lines).encode())
    facts = {"format_version": STORE_VERSION, "dtype": dtype, "held_out": len(held_out)}
    write_json(folder / "store.json", facts | info)
