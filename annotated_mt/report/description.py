"""What is known of a model: from its own folder, and from its run if that is at hand."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.config import Config, DataConfig, ModelConfig
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.loading import is_huggingface, open_model
from annotated_mt.evaluation.scores import LABELS
from annotated_mt.events import plural
from annotated_mt.run.diagnoses import diagnose
from annotated_mt.storage.model_files import WEIGHTS, find_model
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.storage.spec import Model
from annotated_mt.storage.weights import read_tensors

Rows = dict[str, str]
PARTS = {
    "embed": "embeddings",
    "self_attention": "self-attention",
    "source_attention": "source attention",
    "feed_forward": "feed-forward",
}


class Description(NamedTuple):
    model: Model | None  # A run has none before its first validation.
    sections: dict[str, Rows]
    metrics: list[dict[str, Any]]
    diagnoses: list[str]


def describe(path: Path, request: DirectionRequest | None = None) -> Description:
    run = RunFolder.around(path)
    plan = run.read_record()
    model = (
        None
        if plan and not run.model.exists()
        else open_model(path, request or DirectionRequest(any_direction=True))
    )
    metrics, summary = (run.read_metrics(), run.read_summary()) if plan else ([], None)
    if plan:
        config = plan.config
    else:  # Only its run knows how a model was trained.
        assert model
        spec, languages = model.spec, DataConfig(src=model.spec.src, tgt=model.spec.tgt)
        config = Config(data=languages, model=spec.shape, decoding=spec.search)
    sections = {
        "Architecture": architecture(config.model, model),
        "Parameters": parameters(model) if model else {},
        "Data": data(config, model, summary),
        "Scores": scores(path, summary) if model and not is_huggingface(path) else {},
        "Run": progress(metrics, summary) if plan else {},
        "Settings": {
            name: " ".join(
                f"{key}={value}" for key, value in table.items() if value not in ("", [])
            )
            for name, table in config.model_dump(include=config.model_fields_set - {"data"}).items()
        },
    }
    found = diagnose(metrics, config, finished=summary is not None)
    sections = {title: rows for title, rows in sections.items() if rows}
    return Description(model, sections, metrics, list(found.values()))


def architecture(shape: ModelConfig, model: Model | None) -> Rows:
    norm = {"layer": "LayerNorm", "rms": "RMSNorm"}.get(shape.norm_type, shape.norm_type)
    rows = {
        "Layers": f"{shape.encoder_layers} in the encoder, {shape.decoder_layers} in the decoder",
        "Width": f"d_model {shape.d_model}, d_ff {shape.d_ff} with {shape.activation}",
        "Attention": f"{shape.attention}, {plural(shape.heads, 'head')} of {shape.d_k}",
        "Positions": shape.positions,
        "Norm": f"{shape.norm}-norm, {norm}",
    }
    if model:
        source, target = model.spec.vocabularies.sizes
        rows |= {"Family": model.spec.family} if model.spec.family else {}
        rows["Vocabulary"] = f"{source:,} pieces" + (f", and {target:,}" if target else ", joint")
    return rows


def parameters(model: Model) -> Rows:
    counts: Counter[str] = Counter()
    for name, parameter in model.network.named_parameters():
        stack, *path = name.split(".")
        part = next((label for key, label in PARTS.items() if key in path), "norms")
        alone = {"generator": "Generator"} | ({} if part != "embeddings" else {stack: "Embeddings"})
        counts[alone.get(stack, f"{stack.capitalize()} {part}")] += parameter.numel()
    total = counts["Total"] = counts.total()
    return {part: f"{count:,} ({count / total:.0%})" for part, count in counts.items()}


def data(config: Config, model: Model | None, summary: dict[str, Any] | None) -> Rows:
    rows = {
        "Languages": f"{config.data.src} to {config.data.tgt}",
        "Started from": config.training.init,
        "Training": ", ".join(config.data.train),
        "Validation": config.data.valid,
        "Test": config.data.test,
    }
    if summary:
        corpus = summary["data"]
        dropped = [f"{count:,} {why}" for why, count in corpus["dropped"].items() if count]
        rows["Pairs"] = f"{corpus['pairs']:,} trained on, of {corpus['read']:,} read"
        rows["Held out"] = f"{corpus['held_out']:,}" if corpus["held_out"] else ""
        rows["Dropped"] = ", ".join(dropped)
    if model:
        rows["Languages"] = "; ".join(map(str, model.spec.offers)) or rows["Languages"]
        rows["Longest source"] = plural(model.spec.longest_source, "piece")
    return {label: text for label, text in rows.items() if text}


def scores(path: Path, summary: dict[str, Any] | None) -> Rows:
    _, best = read_tensors(find_model(path) / WEIGHTS)
    rows = {}
    for label, line in ("Before fine-tuning", (summary or {}).get("before")), ("Validation", best):
        if line:
            rows[label] = (
                f"greedy BLEU {line['valid_bleu']:.2f}, loss {line['valid_loss']:.3f}, "
                f"at step {line['step']:,}"
            )
    for name, own in (best or {}).get("directions", {}).items():
        rows[f"Validation, {name}"] = f"greedy BLEU {own['valid_bleu']:.2f}"
    if test := (summary or {}).get("test"):
        rows["Test"] = ", ".join(f"{LABELS[name]} {test[name]['score']:.2f}" for name in test)
    if general := (summary or {}).get("general"):
        rows["General text"] = "greedy BLEU {before:.2f} before, and {after:.2f} now".format(
            **general
        )
    return rows | ({"Signature": best["signature"]} if best else {})


def progress(metrics: list[dict[str, Any]], summary: dict[str, Any] | None) -> Rows:
    rows = {"State": "finished" if summary else "still training, or stopped"}
    if metrics:
        last = metrics[-1]
        rows["Length"] = (
            f"{plural(last['step'], 'step')}, {last['epoch']:.1f} epochs, "
            f"{last['target_tokens']:,} target tokens, {last['seconds']:,.0f} s"
        )
    return rows | ({"Device": f"{summary['device']}, {summary['precision']}"} if summary else {})
