"""transformers' pre-norm translation model in a lean loop, on amt's own batches."""

import time
from functools import partial
from itertools import count
from typing import Any

import torch

from annotated_mt.batching.batches import epoch_batches, pad
from annotated_mt.config import Config
from annotated_mt.events import silent
from annotated_mt.runtime import choose_runtime
from annotated_mt.vocabulary.vocabulary import Vocabulary
from benchmarks.jobs import WARM_STEPS, Job, Result, bleu, peak_gib, translated_test


def train_transformers(job: Job, attention: str = "sdpa") -> Result:
    config, tokenizer, store = job.example()
    runtime = choose_runtime("cpu", "auto", silent, training=True)
    torch.manual_seed(1)
    model, lengths = build(config, tokenizer, attention), store.lengths
    optimizer = torch.optim.AdamW(
        model.parameters(), betas=(0.9, 0.98), weight_decay=config.training.weight_decay, fused=True
    )
    plans = (epoch_batches(lengths, config.training.batch_tokens, 1, epoch) for epoch in count())
    log, curve, seconds, tokens, spent = [], [], 0.0, 0, 0.0
    for step, pairs in enumerate((pairs for plan in plans for pairs in plan), start=1):
        began, batch = time.perf_counter(), store.batch(pairs, tokenizer.special.bos)
        source, _, target, real, labels = map(torch.from_numpy, batch.arrays())
        labels = torch.full_like(target, -100).flatten().index_copy_(0, real, labels)
        with runtime.autocast():
            logits = model(source, attention_mask=source != 0, decoder_input_ids=target).logits
            loss = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1), labels, label_smoothing=0.1
            )
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        share = min(spent / job.warmup, (1 - spent) / (1 - job.warmup))  # Up, and down to zero.
        optimizer.param_groups[0]["lr"] = job.rate * share
        optimizer.step()
        seconds, tokens = seconds + time.perf_counter() - began, tokens + batch.tokens
        spent = min(1, step / job.steps if job.steps else seconds / job.seconds)
        if step % WARM_STEPS == 0:
            log.append((seconds, tokens))
        if spent * job.validations >= len(curve) + 1:
            curve.append((seconds, bleu(partial(translate, model, tokenizer, 1), job.data, "val")))
        if spent == 1:
            break
    result = {"log": log, "curve": curve, "gib": peak_gib()}
    if job.test:
        result["test"] = translated_test(partial(translate, model, tokenizer, 4), job.data)
    return result


def build(config: Config, tokenizer: Vocabulary, attention: str) -> Any:
    from transformers import PegasusConfig, PegasusForConditionalGeneration

    shape = config.model
    theirs = PegasusConfig(
        vocab_size=len(tokenizer),
        d_model=shape.d_model,
        encoder_layers=shape.encoder_layers,
        decoder_layers=shape.decoder_layers,
        encoder_attention_heads=shape.heads,
        decoder_attention_heads=shape.heads,
        encoder_ffn_dim=shape.d_ff,
        decoder_ffn_dim=shape.d_ff,
        dropout=shape.dropout,
        activation_function="relu",
        scale_embedding=True,
        pad_token_id=0,
        decoder_start_token_id=tokenizer.special.bos,
        eos_token_id=tokenizer.special.eos,
        use_cache=False,
        attn_implementation=attention,
    )
    model = PegasusForConditionalGeneration(theirs).train()
    model.generation_config.update(use_cache=True, forced_eos_token_id=None)
    return model


def translate(model: Any, tokenizer: Vocabulary, beam: int, lines: list[str]) -> list[str]:
    sources, outputs = tokenizer.encode(lines), {}
    order = sorted(range(len(lines)), key=lambda index: len(sources[index]))
    model.eval()
    for start in range(0, len(order), 64):
        batch = order[start : start + 64]
        source = torch.from_numpy(pad([sources[index] for index in batch])[0])
        limit = 10 + 2 * source.size(1)
        ids = model.generate(source, attention_mask=source != 0, num_beams=beam, max_length=limit)
        outputs |= zip(batch, map(tokenizer.decode, ids.tolist()), strict=True)
    model.train()
    return [outputs[index] for index in range(len(lines))]
