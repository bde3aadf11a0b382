"""A public model's `tokenizer.json`, or one made from the older files that it has instead."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from annotated_mt.convert.hub import AGAIN, Repository
from annotated_mt.errors import InputError
from annotated_mt.vocabulary.tokenizer import Segmenter
from annotated_mt.vocabulary.tokenizer_json import JsonSegmenter

FAIRSEQ_MARKERS = ["<s>", "<pad>", "</s>", "<unk>"]


@lru_cache(maxsize=2)  # Each direction of a model asks again.
def json_segmenter(repository: Repository, older: str, *tags: str) -> JsonSegmenter:
    """`tags` follow the pieces of the `older` file, which does not hold them."""
    path = repository.need("tokenizer.json", older)
    if path.name != older:
        return JsonSegmenter.load(path)
    if older == "merges.txt":
        return from_merges(str(repository.need("vocab.json")), str(path))
    return from_sentencepiece(Segmenter.load(path), older != "spiece.model", tags)


def from_merges(vocabulary: str, merges: str) -> JsonSegmenter:
    from tokenizers import ByteLevelBPETokenizer

    try:
        tokenizer = ByteLevelBPETokenizer.from_file(vocabulary, merges)
    except Exception as error:  # `tokenizers` has no class of its own for its errors.
        raise InputError(f"{vocabulary} or {merges} is damaged ({error}). {AGAIN}") from error
    tokenizer.add_special_tokens([*FAIRSEQ_MARKERS, "<mask>"])
    return JsonSegmenter(tokenizer.to_str().encode())


def from_sentencepiece(own: Segmenter, is_fairseq: bool, tags: Sequence[str]) -> JsonSegmenter:
    """fairseq puts its four markers in the place of SentencePiece's three."""
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

    model = own.parse()
    scores = {each.piece: each.score for each in model.pieces}
    table = [*(FAIRSEQ_MARKERS + own.pieces[3:] if is_fairseq else own.pieces), *tags]
    markers = [*(FAIRSEQ_MARKERS if is_fairseq else [*own.markers(), "<unk>"]), *tags]
    ids = {piece: index for index, piece in enumerate(table)}
    cutter: Any
    if own.algorithm == "bpe":
        merges = merges_of([piece for piece in own.pieces if piece not in markers], ids)
        cutter = models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True)
    else:
        pieces = [(piece, scores.get(piece, 0.0)) for piece in table]
        cutter = models.Unigram(pieces, ids["<unk>"], byte_fallback=own.has_bytes)
    tokenizer = Tokenizer(cutter)
    if rules := model.normalizer_spec.precompiled_charsmap:
        tokenizer.normalizer = normalizers.Precompiled(rules)
    words = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(words)
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Metaspace()])
    tokenizer.add_special_tokens(markers)
    return JsonSegmenter(tokenizer.to_str().encode())


def merges_of(pieces: Sequence[str], ids: dict[str, int]) -> list[tuple[str, str]]:
    """SentencePiece merges any two neighbours that make a piece, the earliest piece first."""
    cuts = ((piece[:at], piece[at:]) for piece in pieces for at in range(1, len(piece)))
    return [cut for cut in cuts if cut[0] in ids and cut[1] in ids]
