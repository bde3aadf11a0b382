"""What is known of a model: from its own folder, and from its run if that is at hand."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.config import Config, DataConfig, ModelConfig
from annotated_mt.convert.language_names import DirectionRequest
from annotated_mt.convert.loading import is_huggingface, open_model
from annotated_mt.evaluation.scores import METRIC_LABELS
from annotated_mt.events import plural
from annotated_mt.run.diagnoses import diagnose
from annotated_mt.storage.run_folder import RunFolder
from annotated_mt.storage.spec import Model, ModelSpec
from annotated_mt.storage.spec_files import WEIGHTS, find_model
from annotated_mt.storage.weights import read_tensors

SectionRows = dict[str, str]  # One section of the description: the text beside each label.
# The modules of a layer whose parameters are counted apart, each with its label.
SUBLAYER_LABELS = {
    "self_attention": "self-attention",
    "source_attention": "source attention",
    "feed_forward": "feed-forward",
}


class Description(NamedTuple):
    model: Model | None  # A run has none before its first validation.
    sections: dict[str, SectionRows]  # By title.
    metrics: list[dict[str, Any]]  # The lines of the run's metrics.jsonl.
    diagnoses: list[str]


def describe(path: Path, request: DirectionRequest | None = None) -> Description:
    """Gather all that `amt inspect` shows of a model or a run, apart from a traced sentence.

    The run may still be training. A model that is not in a run's folder has no training to show.
    """
    run = RunFolder.around(path)
    record = run.read_record()
    request = request or DirectionRequest(any_direction=True)
    model: Model | None
    if record:
        model = open_model(path, request) if run.model.exists() else None
        config = record.config
        metrics = run.read_metrics()
        summary = run.read_summary()
    else:
        model = open_model(path, request)
        config = config_of_spec(model.spec)
        metrics = []
        summary = None
    scores = {}
    if model and not is_huggingface(path):  # Only our own files of weights hold scores.
        scores = score_rows(path, summary or {})
    sections = {
        "Architecture": architecture_rows(config.model, model),
        "Parameters": parameter_rows(model) if model else {},
        "Data": data_rows(config.data, config.training.init, model, summary),
        "Scores": scores,
        "Run": progress_rows(metrics, summary) if record else {},
        "Settings": setting_rows(config),
    }
    sections = {title: rows for title, rows in sections.items() if rows}
    diagnoses = diagnose(
        metrics, config.training, config.model.dropout, finished=summary is not None
    )
    return Description(model, sections, metrics, list(diagnoses.values()))


def config_of_spec(spec: ModelSpec) -> Config:
    """The settings that a model knows without its run: its languages, shape and search."""
    languages = DataConfig(src=spec.src, tgt=spec.tgt)
    return Config(data=languages, model=spec.shape, decoding=spec.search)


def architecture_rows(shape: ModelConfig, model: Model | None) -> SectionRows:
    """The rows of `amt inspect` on a model's shape, and on its vocabulary if there is a `model`."""
    norm = {"layer": "LayerNorm", "rms": "RMSNorm"}.get(shape.norm_type, shape.norm_type)
    rows = {
        "Layers": f"{shape.encoder_layers} in the encoder, {shape.decoder_layers} in the decoder",
        "Width": f"d_model {shape.d_model}, d_ff {shape.d_ff} with {shape.activation}",
        "Attention": f"{shape.attention}, {plural(shape.heads, 'head')} of {shape.d_k}",
        "Positions": shape.positions,
        "Norm": f"{shape.norm}-norm, {norm}",
    }
    if model:
        if model.spec.family:
            rows["Family"] = model.spec.family
        source_size, target_size = model.spec.vocabularies.sizes
        target_text = f"and {target_size:,}" if target_size else "joint"
        rows["Vocabulary"] = f"{source_size:,} pieces, {target_text}"
    return rows


def parameter_rows(model: Model) -> SectionRows:
    """The number of parameters in each part of the model. A tied matrix counts once."""
    counts: Counter[str] = Counter()
    for name, parameter in model.network.named_parameters():
        counts[part_label(name)] += parameter.numel()
    total = counts.total()
    counts["Total"] = total
    return {part: f"{count:,} ({count / total:.0%})" for part, count in counts.items()}


def part_label(parameter_name: str) -> str:
    """The part that a parameter counts towards, such as `Encoder feed-forward`."""
    stack, *modules = parameter_name.split(".")
    if stack == "generator":
        return "Generator"
    if "embed" in modules:
        return "Embeddings"
    for module, label in SUBLAYER_LABELS.items():
        if module in modules:
            return f"{stack.capitalize()} {label}"
    return f"{stack.capitalize()} norms"


def data_rows(
    data: DataConfig, base_model: str, model: Model | None, summary: dict[str, Any] | None
) -> SectionRows:
    """The rows of `amt inspect` on what a model was trained on, without those that are empty.

    `base_model` names the model that it was fine-tuned from, if any. Only a finished run has a
    `summary`, which has the counts of pairs.
    """
    rows = {
        "Languages": f"{data.src} to {data.tgt}",
        "Started from": base_model,
        "Training": ", ".join(data.train),
        "Validation": data.valid,
        "Test": data.test,
    }
    if summary:
        corpus = summary["data"]
        dropped = [f"{count:,} {reason}" for reason, count in corpus["dropped"].items() if count]
        rows["Pairs"] = f"{corpus['pairs']:,} trained on, of {corpus['read']:,} read"
        rows["Held out"] = f"{corpus['held_out']:,}" if corpus["held_out"] else ""
        rows["Dropped"] = ", ".join(dropped)
    if model:
        if model.spec.direction_sets:
            rows["Languages"] = "; ".join(map(str, model.spec.direction_sets))
        rows["Longest source"] = plural(model.spec.longest_source, "piece")
    return {label: text for label, text in rows.items() if text}


def score_rows(path: Path, summary: dict[str, Any]) -> SectionRows:
    """The rows of `amt inspect` on the scores of the model at `path`.

    Its validation scores are stored with its weights. The others come from the run's `summary`,
    which is empty until the run has finished.
    """
    _, best = read_tensors(find_model(path) / WEIGHTS)
    rows = {}
    if before := summary.get("before"):
        rows["Before fine-tuning"] = validation_text(before)
    if best:
        rows["Validation"] = validation_text(best)
        for direction, scores in best.get("directions", {}).items():
            rows[f"Validation, {direction}"] = f"greedy BLEU {scores['valid_bleu']:.2f}"
    if test := summary.get("test"):
        rows["Test"] = ", ".join(
            f"{METRIC_LABELS[metric]} {result['score']:.2f}" for metric, result in test.items()
        )
    if general := summary.get("general"):
        rows["General text"] = (
            f"greedy BLEU {general['before']:.2f} before, and {general['after']:.2f} now"
        )
    if best:
        rows["Signature"] = best["signature"]
    return rows


def validation_text(validation: dict[str, Any]) -> str:
    """One validation of metrics.jsonl in words: its BLEU, its loss and its step."""
    return (
        f"greedy BLEU {validation['valid_bleu']:.2f}, loss {validation['valid_loss']:.3f}, "
        f"at step {validation['step']:,}"
    )


def progress_rows(metrics: list[dict[str, Any]], summary: dict[str, Any] | None) -> SectionRows:
    """The rows of `amt inspect` on how far a run has come. Only a finished run has a `summary`."""
    rows = {"State": "finished" if summary else "still training, or stopped"}
    if metrics:
        last = metrics[-1]
        rows["Length"] = (
            f"{plural(last['step'], 'step')}, {last['epoch']:.1f} epochs, "
            f"{last['target_tokens']:,} target tokens, {last['seconds']:,.0f} s"
        )
    if summary:
        rows["Device"] = f"{summary['device']}, {summary['precision']}"
    return rows


def setting_rows(config: Config) -> SectionRows:
    """A row of `key=value ...` for each section that was set in the config, except `[data]`.

    `amt inspect` shows `[data]` in rows of its own.
    """
    sections = config.model_dump(include=config.model_fields_set - {"data"})
    return {
        name: " ".join(f"{key}={value}" for key, value in section.items() if value not in ("", []))
        for name, section in sections.items()
    }
