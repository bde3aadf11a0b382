"""What a release promises, recorded through its public interface alone.

    python -m tests.promises.record formats FOLDER      tiny runs, stopped halfway, and exports
    python -m tests.promises.record interface FILE      flags, config keys, JSON keys, Python names

Record a new format version once, with the code that first writes it. Never remake an old one.
"""

import inspect
import json
import re
import shutil
import signal
import sys
import tempfile
import tomllib
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import typer

import annotated_mt
from annotated_mt import Interrupted, Translator, train
from annotated_mt.batching.store import TokenStore
from annotated_mt.cli import app
from annotated_mt.corpus.readers.synthetic import read_synthetic
from annotated_mt.run.closing.shortlisting import Width, make_shortlist, piece_translations
from annotated_mt.storage.spec_files import load_spec, save_spec
from tests.support import Events, amt, metrics

PAIRS = [
    ("The dog sees the cat.", "Bruno mikam videt."),
    ("Two old kings help the bird in the city.", "Urbo ke regoi vetoi duoi pipam juvant."),
]
SMALL = {
    "data.src": "en",
    "data.tgt": "toy",
    "data.train": "synthetic:train",
    "data.valid": "synthetic:valid",
    "tokenizer.vocab_size": 380,
    "model.d_model": 16,
    "model.d_ff": 16,
    "model.heads": 2,
    "model.encoder_layers": 1,
    "model.decoder_layers": 1,
    "training.steps": 200,
    "training.batch_tokens": 256,
    "training.device": "cpu",
    "training.precision": "fp32",
    "validation.every": 180,
}
RUNS = {
    "default": {},
    "variant": {
        "tokenizer.joint": False,
        "tokenizer.vocab_size": 330,
        "model.biases": True,
        "model.attention": "performer",
        "model.features": 8,
        "model.positions": "rotary",
        "model.norm_type": "rms",
        "model.activation": "swiglu",
        "model.dropout": 0.1,
        "training.optimizer": "adam",
        "training.learning_rate": 0.02,
        "training.rdrop": 1.0,
        "training.accumulate": 2,
        "decoding.beam": 3,
        "decoding.length_penalty": 1.5,
    },
    # The aids of a new model. Its corpus is so small that its token store is kept too.
    "counted": {
        "data.train": "synthetic:test",
        "training.counted_start": True,
        "training.curriculum": 0.3,
    },
}


def translations(model):
    found = Translator.load(model, device="cpu").search([a for a, _ in PAIRS], report=Events())
    return {
        "sources": [source for source, _ in PAIRS],
        "translations": [best[0].text for best in found],
        "scores": [best[0].score for best in found],
    }


def stop_after_the_first_validation(event):
    if getattr(event, "detail", "").startswith("step 181,"):
        signal.raise_signal(signal.SIGTERM)


def trim(run):
    for path in [*run.rglob(".lock"), *sorted(run.glob("checkpoints/step-*"))[:-1]]:
        path.unlink()


def staged_settings(folder):
    """Back-translation, from a file of plain text in `folder`."""
    lines = [pair.target for pair in islice(read_synthetic("train"), 20)]
    (folder / "plain.toy").write_text("\n".join(lines))
    text = {"data.train": "synthetic:test", "data.mono": folder / "plain.toy"}
    return SMALL | text | {"data.least_reverse_bleu": 0}


def record_stages(run):
    """It is stopped in its last stage. Its paths are made relative, as if its files had moved."""

    def stop_in_the_last_stage(event):
        if (run / "run.json").exists():
            stop_after_the_first_validation(event)

    with tempfile.TemporaryDirectory() as scratch:
        settings = staged_settings(Path(scratch))
        with suppress(Interrupted):
            train(out=run, settings=settings, report=stop_in_the_last_stage)
        copy = shutil.copytree(run, f"{scratch}/run")
        train(out=copy, settings=settings, report=Events())
        loss = metrics(Path(copy), "valid_loss")[-1]["valid_loss"]
        for path in [*run.rglob("*.json"), *run.rglob("*.toml")]:
            text = path.read_text().replace(f"{scratch}/", "")
            path.write_text(text.replace(f"{run.absolute()}/", ""))
    for large in ("stages/reverse/data", "stages/reverse/checkpoints"):
        shutil.rmtree(run / large)
    trim(run)
    write(run.with_suffix(".json"), {"loss": loss})


def add_shortlist(run):
    """Only a larger run than these would make one by itself."""
    spec, store = load_spec(run / "model"), TokenStore(next(run.glob("data/*/store.json")).parent)
    table = piece_translations(store, spec.vocabularies)
    frequencies = store.frequencies(len(spec.vocabularies.target), [1])
    shortlist = make_shortlist(table, frequencies, Width(40, 5), spec.vocabularies)
    save_spec(run / "model", replace(spec, shortlist=shortlist))


def record_formats(folder):
    record_stages(folder / "staged")
    for name, changes in RUNS.items():
        run = folder / name
        with suppress(Interrupted):
            train(out=run, settings=SMALL | changes, report=stop_after_the_first_validation)
        if name == "default":
            add_shortlist(run)
        expected = translations(run) | {"pairs": Translator.load(run, device="cpu").score(PAIRS)}
        with tempfile.TemporaryDirectory() as scratch:
            train(out=shutil.copytree(run, f"{scratch}/run"), report=Events())
            expected["loss"] = metrics(Path(scratch, "run"), "valid_loss")[-1]["valid_loss"]
        if name != "counted":
            shutil.rmtree(run / "data")  # It is large, and a run makes it again.
        trim(run)
        write(folder / f"{name}.json", expected)
    for target in ("ctranslate2", "huggingface"):
        amt("export", folder / "default", "--to", target, "--out", folder / target)
    write(folder / "ctranslate2.json", translations(folder / "ctranslate2"))


def flags():
    """For each command: each argument's place or flag's spelling, and what it takes."""
    found = {}
    for name, command in typer.main.get_command(app).commands.items():
        places, context = iter(range(10)), typer.Context(command)
        for each in command.params:
            is_flag = each.opts[0].startswith("-")
            for spelling in each.opts if is_flag else [f"argument {next(places)}"]:
                found[f"{name} {spelling}"] = {
                    "default": each.default,
                    "required": each.required,
                    "switch": bool(getattr(each, "is_flag", False)),
                    "repeats": each.multiple or each.nargs == -1,
                    "choices": re.findall(
                        r"\w+(?=\|)|(?<=\|)\w+", each.get_help_record(context)[0]
                    ),
                }
    return found


def python_names():
    """Each public name, with the parameters of those that are called."""

    def parameters(function):
        return [
            [each.name, each.kind.name, "" if callable(each.default) else repr(each.default)]
            for each in inspect.signature(function).parameters.values()
        ]

    found = {}
    for name in annotated_mt.__all__:
        value = getattr(annotated_mt, name)
        is_class = inspect.isclass(value)
        found[name] = [base.__name__ for base in value.__mro__] if is_class else parameters(value)
    methods = ("load", "translate", "search", "score")
    return found | {f"Translator.{name}": parameters(getattr(Translator, name)) for name in methods}


def keys_of(value, path=""):
    """Each path to a value in some JSON, with the kind of that value."""
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in keys_of(item, f"{path}.{name}")}
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, f"{path}[]")}
    return {f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"}


def outputs(folder):
    """The config of a default run, and the keys of all the JSON that the commands give."""
    table, run, tuned = folder / "pairs.tsv", folder / "run", folder / "tuned"
    table.write_text("".join(f"{a}\t{b}\n" for a, b in [*PAIRS, PAIRS[0]]))
    files = {"data.train": str(table), "data.valid": str(table), "data.test": str(table)}
    brief = SMALL | files | {"training.steps": 2}
    train(out=run, settings=brief, report=Events())
    train(out=tuned, settings=files | {"training.init": str(run), "training.steps": 2}, report=id)
    data = "data", table, "--src=en", "--tgt=toy"
    texts = {
        "summary.json": json.dumps(json.loads((tuned / "summary.json").read_text())),
        "metrics.jsonl": (tuned / "metrics.jsonl").read_text(),
        "translate": amt("translate", run, "--format=jsonl", stdin=b"The dog.").stdout,
        "score": amt("score", run, table, "--format=jsonl").stdout,
        "eval": amt("eval", run, tuned, "--test", table, "--json", "--ter", "--rouge").stdout,
        **{f"data {flag}": amt(*data, flag).stdout for flag in ("--json", "--pairs", "--dropped")},
    }
    keys = {
        name: sorted(key for key in keys_of([*map(json.loads, text.splitlines())]))
        for name, text in texts.items()
    }
    # Which faults a run has is no part of the format.
    keys["summary.json"] = [key for key in keys["summary.json"] if "diagnoses." not in key]
    config = tomllib.loads((run / "config.toml").read_text().replace(str(table), "pairs.tsv"))
    return {"config": config, "json": keys}


def write(path, content):
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    if sys.argv[1] == "formats":
        record_formats(Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            seen = {"flags": flags(), "python": python_names()} | outputs(Path(scratch))
        write(Path(sys.argv[2]), seen)
