"""Our SentencePiece model as a Hugging Face tokeniser, which needs no SentencePiece."""

from typing import Any

from annotated_mt.convert.segmenters import bpe_merges
from annotated_mt.errors import InputError
from annotated_mt.vocabulary.extension import sentencepiece_of
from annotated_mt.vocabulary.tokenizer import SPACE_MARK
from annotated_mt.vocabulary.vocabulary import Vocabulary

# Text on which tokenisers tend to differ: spaces, rare characters, and what looks like a marker.
PROBES = ["A dog runs, and 12 cats (or more) don't.", "  m² ﬁ，\u200c猫\t😀 <s> </s> <0x41> "]


def convert_tokenizer(vocabulary: Vocabulary, transformers: Any, max_length: int) -> Any:
    """Our vocabulary as a tokeniser of transformers', for sources of up to `max_length` pieces.

    A SentencePiece model that the user supplied may have rules that the copy lacks. So both are
    tried on some awkward text, and different ids raise an error.
    """
    marker_ids = vocabulary.special._asdict()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=build_tokenizer(vocabulary),
        **{f"{role}_token": vocabulary.table[index] for role, index in marker_ids.items()},
        split_special_tokens=True,  # So that "<s>" in a sentence stays text.
        clean_up_tokenization_spaces=False,
        model_input_names=["input_ids", "attention_mask"],
        model_max_length=max_length,
    )
    probes = probes_for(vocabulary)
    if tokenizer(probes)["input_ids"] == vocabulary.encode(probes):
        return tokenizer
    raise InputError(
        "This model's own tokenizer.model rewrites or splits text in a way that the export can't "
        "express. Export to ctranslate2, or let amt train the tokeniser."
    )


def can_be_converted(vocabulary: Vocabulary) -> bool:
    """Whether `convert_tokenizer` would accept this vocabulary. This needs no transformers."""
    probes = probes_for(vocabulary)
    tokenizer = build_tokenizer(vocabulary)
    return [tokenizer.encode(probe).ids for probe in probes] == vocabulary.encode(probes)


def probes_for(vocabulary: Vocabulary) -> list[str]:
    """Awkward texts on which to compare a vocabulary with its copy, its own markers among them."""
    return [*PROBES, "".join(vocabulary.segmenter.markers())]


def build_tokenizer(vocabulary: Vocabulary) -> Any:
    """A tokeniser of the `tokenizers` library that encodes and decodes as our vocabulary does."""
    from tokenizers import decoders, normalizers, processors

    tokenizer = subword_tokenizer(vocabulary)
    # SentencePiece puts a space before the text, and writes each space as a visible mark.
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend(SPACE_MARK), normalizers.Replace(" ", SPACE_MARK)]
    )
    # The target language's tag, if there is one, goes before the text, and the end marker after.
    added_ids = {"tags": list(vocabulary.prefix), "end": [vocabulary.special.eos]}
    tokenizer.post_processor = processors.TemplateProcessing(
        single="tags $A end" if vocabulary.prefix else "$A end",
        special_tokens=[
            {"id": role, "ids": ids, "tokens": [vocabulary.table[index] for index in ids]}
            for role, ids in added_ids.items()
            if ids
        ],
    )
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace(SPACE_MARK, " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", left=1),
        ]
    )
    return tokenizer


def subword_tokenizer(vocabulary: Vocabulary) -> Any:
    """A tokeniser that only cuts text into our pieces, by BPE or by the unigram model, as we do."""
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers

    table = vocabulary.table
    unk = vocabulary.special.unk
    processor = sentencepiece_of(vocabulary).processor
    scores = [processor.get_score(index) for index in range(len(processor))]
    if all(score.is_integer() for score in scores):  # BPE's scores are ranks.
        text_pieces = [
            table[index]
            for index in range(len(processor))
            if not processor.is_control(index)
            and not processor.is_byte(index)
            and not processor.is_unknown(index)
        ]
        merges = bpe_merges(text_pieces, vocabulary.ids)
        return Tokenizer(
            models.BPE(vocabulary.ids, merges, unk_token=table[unk], byte_fallback=True)
        )
    # The table has one more row if we had to add an end marker, and that gets a score of 0.
    scored = list(zip(table, [*scores, 0.0], strict=False))
    tokenizer = Tokenizer(models.Unigram(scored, unk, byte_fallback=True))
    # This unigram model would match a marker's name in the text, so we cut such text after its <.
    like_a_marker = Regex("<(?=/?s>|pad>|unk>|0x[0-9A-F]{2}>|to:|synthetic>)")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(like_a_marker, "isolated")
    return tokenizer
