"""A public model's `tokenizer.json`, or one made from the older files that it has instead."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from annotated_mt.convert.hub import FETCH_AGAIN, Repository
from annotated_mt.errors import InputError
from annotated_mt.vocabulary.tokenizer import Segmenter
from annotated_mt.vocabulary.tokenizer_json import JsonSegmenter

FAIRSEQ_MARKERS = ["<s>", "<pad>", "</s>", "<unk>"]  # The first four ids of BART, mBART and NLLB.


@lru_cache(maxsize=2)  # Loading is slow, and each direction of a model asks for the same one.
def json_segmenter(repository: Repository, older_file: str, *tags: str) -> JsonSegmenter:
    """Load a model's tokenizer.json or, if it has none, make the same from its `older_file`.

    That is BART's merges.txt, or a SentencePiece model. The ids of the `tags` follow those of a
    SentencePiece model, which does not hold them.
    """
    path = repository.need("tokenizer.json", older_file)
    if path.name == "tokenizer.json":
        return JsonSegmenter.load(path)
    if older_file == "merges.txt":
        return from_merges(str(repository.need("vocab.json")), str(path))
    is_fairseq = older_file != "spiece.model"  # Only T5, whose file that is, is not from fairseq.
    return from_sentencepiece(Segmenter.load(path), is_fairseq, tags)


def from_merges(vocabulary_path: str, merges_path: str) -> JsonSegmenter:
    """BART's byte-level BPE, from the paths of its vocab.json and merges.txt."""
    from tokenizers import ByteLevelBPETokenizer

    try:
        tokenizer = ByteLevelBPETokenizer.from_file(vocabulary_path, merges_path)
    except Exception as error:  # `tokenizers` has no class of its own for its errors.
        raise InputError(
            f"{vocabulary_path} or {merges_path} is damaged ({error}). {FETCH_AGAIN}"
        ) from error
    tokenizer.add_special_tokens([*FAIRSEQ_MARKERS, "<mask>"])
    return JsonSegmenter(tokenizer.to_str().encode())


def from_sentencepiece(
    segmenter: Segmenter, is_fairseq: bool, tags: Sequence[str]
) -> JsonSegmenter:
    """A tokeniser that splits text as this SentencePiece model does, with the public model's ids.

    fairseq puts its four markers in the place of SentencePiece's first three pieces. The `tags`
    come after the last piece.
    """
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

    if is_fairseq:
        table = [*FAIRSEQ_MARKERS, *segmenter.pieces[3:], *tags]
        markers = [*FAIRSEQ_MARKERS, *tags]
    else:
        table = [*segmenter.pieces, *tags]
        markers = [*segmenter.markers(), "<unk>", *tags]
    ids = {piece: index for index, piece in enumerate(table)}
    proto = segmenter.parse()
    subword_model: Any
    if segmenter.algorithm == "bpe":
        merges = bpe_merges([piece for piece in segmenter.pieces if piece not in markers], ids)
        subword_model = models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True)
    else:
        scores = {entry.piece: entry.score for entry in proto.pieces}
        scored = [(piece, scores.get(piece, 0.0)) for piece in table]
        subword_model = models.Unigram(scored, ids["<unk>"], byte_fallback=segmenter.has_bytes)
    tokenizer = Tokenizer(subword_model)
    if rules := proto.normalizer_spec.precompiled_charsmap:
        tokenizer.normalizer = normalizers.Precompiled(rules)
    into_words = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(into_words)
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Metaspace()])
    tokenizer.add_special_tokens(markers)
    return JsonSegmenter(tokenizer.to_str().encode())


def bpe_merges(pieces: Iterable[str], ids: dict[str, int]) -> list[tuple[str, str]]:
    """The list of merges with which `tokenizers` splits text as SentencePiece's BPE does.

    SentencePiece stores no merges. It joins any two neighbours that make a piece, the earliest
    piece first. So the merges are all the ways of cutting each piece into two others, in order.
    """
    cuts = ((piece[:cut], piece[cut:]) for piece in pieces for cut in range(1, len(piece)))
    return [(left, right) for left, right in cuts if left in ids and right in ids]
