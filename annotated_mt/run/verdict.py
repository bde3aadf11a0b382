"""The last words of a run: what its score means, what limits the model, and what to try next."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from annotated_mt.config import Config, DataConfig
from annotated_mt.events import plural
from annotated_mt.languages import are_two_languages
from annotated_mt.run.diagnoses import MetricsLine
from annotated_mt.storage.run_folder import RunFolder

Summary = Mapping[str, Any]
# What translations are usually like from each BLEU upwards. This is only a rule of thumb.
MEANINGS = {
    30: "most translations should be understandable, though many will need corrections",
    15: "the gist often comes through, with many errors",
    0: "most translations will be wrong",
}
DIRT = ("mismatch", "language", "copy")
DIRTY_SHARE = 0.05  # A corpus that lost this share of its pairs as dirt has more that we missed.
FEW_EPOCHS = 4  # Before this many, a model has not used up its data, whatever its curve says.
MANY_EPOCHS = 30  # After this many, it has.
LEAST_GAIN = 0.03  # The share by which the validation loss falls in the second half of a good run.
LONGER = 4  # The next budget is this many times the last. Twice would gain too little to notice.


def verdict(summary: Summary, folder: RunFolder) -> Iterator[str]:
    """Yield the lines of the verdict on the finished run in `folder`, commands among them."""
    record = folder.read_record()
    if not record:
        return
    config, bleu = record.config, summary["best"]["valid_bleu"]
    if are_two_languages(*config.data.directions[0]):
        meaning = next(text for least, text in MEANINGS.items() if bleu >= least)
        yield f"At that validation score, on text like your own, {meaning}."
    data = summary["data"]
    dirt = sum(data["dropped"].get(reason, 0) for reason in DIRT)
    if dirt >= DIRTY_SHARE * data["read"]:
        yield (
            f"Dirt limits this model: {dirt / data['read']:.0%} of the pairs were dropped as not "
            "being translations, and some like them will have got through. See what is wrong with "
            "them, and mend it where the corpus was made:"
        )
        yield f"  {dropped_pairs_command(config.data)}"
    passes = f"{summary['epochs']:.1f} passes over its {plural(data['pairs'], 'pair')}"
    out = str(folder.path)
    if has_used_up_its_data(summary, folder.read_metrics()):
        yield (
            f"The amount of data limits this model: after {passes}, more time would gain little. "
            "Add pairs to the corpus, and teach it those:"
        )
        command = ["--init", out, "--train", "LARGER_CORPUS", "--out", f"{out}-2"]
    else:
        yield f"Time limits this model: it has made only {passes}. To train it for longer:"
        command = ["--out", out, *larger_budget(summary, config)]
    yield f"  {shlex.join(['amt', 'train', *command])}"


def has_used_up_its_data(summary: Summary, metrics: Sequence[MetricsLine]) -> bool:
    """Whether more passes over the same pairs would be in vain, by the validation loss's curve."""
    if summary["epochs"] < FEW_EPOCHS:
        return False
    if summary["epochs"] >= MANY_EPOCHS or summary["stopped_by"] == "patience":
        return True
    validations = [line for line in metrics if "valid_loss" in line and line["step"]]
    first_half = [line for line in validations if line["step"] <= summary["steps"] / 2]
    if not first_half:
        return False
    halfway = min(line["valid_loss"] for line in first_half)
    return min(line["valid_loss"] for line in validations) > (1 - LEAST_GAIN) * halfway


def larger_budget(summary: Summary, config: Config) -> list[str]:
    """The flag that extends a run. It is in minutes, unless the run's own budget was not a time."""
    if not config.training.time:
        return ["--steps", str(LONGER * summary["steps"])]
    seconds = sum(stage["seconds"] for stage in summary.get("stages", ())) or summary["seconds"]
    return ["--time", f"{math.ceil(LONGER * seconds / 60)}m"]


def dropped_pairs_command(data: DataConfig) -> str:
    """The command that lists the pairs which cleaning drops from the run's corpora."""
    words = ["amt", "data", *data.train, "--src", data.src, "--tgt", data.tgt, "--dropped"]
    for key in ("columns", "encoding", "delimiter", "quotes", "sheet"):
        if getattr(data, key) != getattr(DataConfig(), key):
            words += ["--set", f"data.{key}={getattr(data, key)}"]
    return shlex.join(words)
