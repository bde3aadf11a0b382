"""Our SentencePiece model as a Hugging Face tokeniser, which needs no SentencePiece."""

from typing import Any

from annotated_mt.errors import InputError
from annotated_mt.vocabulary.extension import sentencepiece_of
from annotated_mt.vocabulary.tokenizer import SPACE_MARK
from annotated_mt.vocabulary.vocabulary import Vocabulary

PROBES = ["A dog runs, and 12 cats (or more) don't.", "  m² ﬁ，\u200c猫\t😀 <s> </s> <0x41> "]


def convert_tokenizer(ours: Vocabulary, transformers: Any, max_length: int) -> Any:
    """Rebuild it, and check on some awkward text that it gives the same ids."""
    theirs = transformers.PreTrainedTokenizerFast(
        tokenizer_object=rebuild(ours),
        **{f"{role}_token": ours.table[index] for role, index in ours.special._asdict().items()},
        split_special_tokens=True,  # So that "<s>" in a sentence stays text.
        clean_up_tokenization_spaces=False,
        model_input_names=["input_ids", "attention_mask"],
        model_max_length=max_length,
    )
    probes = [*PROBES, "".join(ours.segmenter.markers())]
    if theirs(probes)["input_ids"] == ours.encode(probes):
        return theirs
    raise InputError(
        "This model's own tokenizer.model rewrites or splits text in a way that the export can't "
        "express. Export to ctranslate2, or let amt train the tokeniser."
    )


def rebuild(ours: Vocabulary) -> Any:
    """SentencePiece's vocabulary, as a tokeniser of the `tokenizers` library."""
    from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers, processors
    from tokenizers import Tokenizer as Pipeline

    names, (unk, _, eos, _), own = ours.table, ours.special, sentencepiece_of(ours).processor
    scores = [own.get_score(index) for index in range(len(own))]
    if all(score.is_integer() for score in scores):  # BPE's scores are ranks.
        # SentencePiece merges any two neighbours that make a piece, the earliest piece first.
        ids = {name: index for index, name in enumerate(names)}
        special = own.is_control, own.is_byte, own.is_unknown
        ordinary = (names[i] for i in range(len(own)) if not any(test(i) for test in special))
        cuts = ((name[:at], name[at:]) for name in ordinary for at in range(1, len(name)))
        merges = [cut for cut in cuts if cut[0] in ids and cut[1] in ids]
        theirs = Pipeline(models.BPE(ids, merges, unk_token=names[unk], byte_fallback=True))
    else:
        pieces = list(zip(names, [*scores, 0.0], strict=False))
        theirs = Pipeline(models.Unigram(pieces, unk, byte_fallback=True))
        # Text must not match one of these.
        like_a_marker = Regex("<(?=/?s>|pad>|unk>|0x[0-9A-F]{2}>|to:|synthetic>)")
        theirs.pre_tokenizer = pre_tokenizers.Split(like_a_marker, "isolated")
    theirs.normalizer = normalizers.Sequence(
        [normalizers.Prepend(SPACE_MARK), normalizers.Replace(" ", SPACE_MARK)]
    )
    around = {"tags": list(ours.prefix), "end": [eos]}
    theirs.post_processor = processors.TemplateProcessing(
        single="tags $A end" if ours.prefix else "$A end",
        special_tokens=[
            {"id": role, "ids": marks, "tokens": [names[index] for index in marks]}
            for role, marks in around.items()
            if marks
        ],
    )
    steps = [decoders.Replace(SPACE_MARK, " "), decoders.ByteFallback(), decoders.Fuse()]
    theirs.decoder = decoders.Sequence([*steps, decoders.Strip(" ", left=1)])
    return theirs
