"""Tiny random models of each public family, built by transformers with its own tokenisers.

The settings are those of the real models' config.json, apart from the sizes.
"""

import json
from typing import NamedTuple

import sentencepiece
import torch
import transformers as hf
from tokenizers import ByteLevelBPETokenizer
from transformers.models.mbart.tokenization_mbart import FAIRSEQ_LANGUAGE_CODES as MBART_CODES
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES as CODES_50

SIZES = {"d_model": 16, "encoder_layers": 2, "decoder_layers": 2, "max_position_embeddings": 96}
SIZES |= {f"{side}_ffn_dim": 24 for side in ("encoder", "decoder")}
SIZES |= {f"{side}_attention_heads": 2 for side in ("encoder", "decoder")}
T5_SIZES = {"d_model": 16, "d_ff": 24, "num_layers": 2, "num_heads": 3, "d_kv": 4}
MARKERS = ["<s>", "<pad>", "</s>", "<unk>"]


class Built(NamedTuple):
    config: object
    tokenizer: object
    prefix: str = ""  # What a user of transformers writes before the source.
    forced: str = ""  # The tag that they force on the translation.
    direction: tuple = ("en", "de")


def pieces(folder, name, texts, kind="unigram", **settings):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_prefix=folder / name,
        vocab_size=90,
        model_type=kind,
        character_coverage=1.0,
        hard_vocab_limit=False,
        minloglevel=2,
        **settings,
    )
    model = sentencepiece.SentencePieceProcessor(str(folder / f"{name}.model"))
    return [(model.id_to_piece(n), model.get_score(n)) for n in range(len(model))]


def dump(path, table):
    path.write_text(json.dumps({piece: n for n, piece in enumerate(dict.fromkeys(table))}))
    return str(path)


def marian(folder, sources, targets):
    both = pieces(folder, "source", sources)[3:] + pieces(folder, "target", targets)[3:]
    table = ["</s>", "<unk>", ">>deu<<", ">>fra<<", *(piece for piece, _ in both), "<pad>"]
    models = (str(folder / f"{side}.model") for side in ("source", "target"))
    ids = dump(folder / "ids.json", table)
    tokenizer = hf.MarianTokenizer(*models, ids, source_lang="en", target_lang="mul")
    pad = tokenizer.pad_token_id
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0}
    settings = {"activation_function": "swish", "scale_embedding": True, "vocab_size": pad + 1}
    return Built(hf.MarianConfig(**SIZES, **ids, **settings), tokenizer, ">>deu<< ")


def m2m(folder, sources, targets):
    own = pieces(folder, "both", sources + targets, "bpe")[3:]
    ids = dump(folder / "ids.json", MARKERS + [piece for piece, _ in reversed(own)])
    tokenizer = hf.M2M100Tokenizer(ids, str(folder / "both.model"), src_lang="en", tgt_lang="de")
    config = hf.M2M100Config(**SIZES, vocab_size=len(own) + 4 + 100 + 8)
    return Built(config, tokenizer, forced="__de__")


def nllb(folder, sources, targets):
    own = [piece for piece, _ in pieces(folder, "both", sources + targets, "bpe")[3:]]
    tags = ["deu_Latn", "eng_Latn", "fra_Latn", "zho_Hans", "zho_Hant"]
    ids = {piece: n for n, piece in enumerate([*MARKERS, *own, *tags, "<mask>"])}
    cuts = [(p[:at], p[at:]) for p in own for at in range(1, len(p))]
    merges = [cut for cut in cuts if cut[0] in ids and cut[1] in ids]
    languages = {"src_lang": "eng_Latn", "tgt_lang": "deu_Latn", "extra_special_tokens": tags}
    tokenizer = hf.NllbTokenizer(ids, merges, **languages)
    return Built(hf.M2M100Config(**SIZES, vocab_size=len(ids) + 2), tokenizer, forced="deu_Latn")


def bart(folder, sources, targets):
    learner = ByteLevelBPETokenizer()
    learner.train_from_iterator(sources, 300, show_progress=False, special_tokens=MARKERS)
    model = json.loads(learner.to_str())["model"]
    tokenizer = hf.BartTokenizer(model["vocab"], [tuple(each) for each in model["merges"]])
    config = hf.BartConfig(**SIZES, vocab_size=len(tokenizer))
    return Built(config, tokenizer, forced="<s>", direction=("article", "summary"))


def mbart(folder, sources, targets, kind=hf.MBartTokenizer, codes=MBART_CODES):
    own = pieces(folder, "both", sources + targets)[3:]
    table = [(p, 0.0) for p in MARKERS] + own + [(p, 0.0) for p in [*codes, "<mask>"]]
    tokenizer = kind(table, src_lang="en_XX", tgt_lang="de_DE")
    start = 2 if codes is CODES_50 else tokenizer.convert_tokens_to_ids("de_DE")
    settings = {"scale_embedding": True, "vocab_size": len(table), "decoder_start_token_id": start}
    return Built(
        hf.MBartConfig(**SIZES, **settings), tokenizer, forced="de_DE" if start == 2 else ""
    )


def mbart50(folder, sources, targets):
    return mbart(folder, sources, targets, hf.MBart50Tokenizer, CODES_50)


def t5_tokenizer(folder, texts, tags=()):
    texts = texts + ["translate English to German French: "] * 20
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "user_defined_symbols": list(tags)}
    return hf.T5Tokenizer(pieces(folder, "both", texts, **ids), extra_ids=0)


def t5(folder, sources, targets, **changes):
    tokenizer = t5_tokenizer(folder, sources + targets)
    tasks = {
        f"translation_en_to_{code}": {"prefix": f"translate English to {name}: "}
        for code, name in (("de", "German"), ("fr", "French"))
    }
    settings = {"task_specific_params": tasks, "decoder_start_token_id": 0} | changes
    config = hf.T5Config(**T5_SIZES, vocab_size=len(tokenizer) + 3, **settings)
    return Built(config, tokenizer, "translate English to German: ")


def flan(folder, sources, targets):
    return t5(folder, sources, targets, feed_forward_proj="gated-gelu", tie_word_embeddings=False)


def mt5(folder, sources, targets):
    tokenizer = t5_tokenizer(folder, sources + targets)
    return Built(hf.MT5Config(**T5_SIZES, vocab_size=len(tokenizer)), tokenizer)


def madlad(folder, sources, targets):
    tokenizer = t5_tokenizer(folder, sources + targets, ["<2de>", "<2fr>"])
    settings = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    config = hf.T5Config(
        **T5_SIZES, vocab_size=len(tokenizer), decoder_start_token_id=0, **settings
    )
    return Built(config, tokenizer, "<2de> ")


FAMILIES = {f.__name__: f for f in (marian, m2m, nllb, bart, mbart, mbart50, t5, flan, mt5, madlad)}


def build(name, folder, toy):
    """Saves it in `folder / name`. Every weight matters, and a sentence is likely to end."""
    texts = ((toy / f"few.{side}").read_text().splitlines() for side in ("en", "toy"))
    built = FAMILIES[name](folder, *texts)
    torch.manual_seed(0)
    model = hf.AutoModelForSeq2SeqLM.from_config(built.config).eval()
    with torch.no_grad():
        if name in ("flan", "mt5", "madlad"):  # The real ones have an output matrix of their own.
            model.lm_head.weight = torch.nn.Parameter(0.3 * torch.randn_like(model.lm_head.weight))
        for key, weight in model.named_parameters():
            weight += 0.15 * torch.randn_like(weight) * weight.requires_grad * (".q." not in key)
        if name == "marian":
            model.final_logits_bias.normal_()
    model.generation_config.forced_eos_token_id = None
    if name == "bart":
        model.generation_config.forced_bos_token_id = 0
    model.save_pretrained(folder / name)
    built.tokenizer.save_pretrained(folder / name)
    return built, model
