"""The files of a model that transformers saved: in a folder, or on the hub as `hf:NAME`.

Only JSON, tokenisers and weights are fetched and read, so no code of a repository ever runs.
"""

import json
import logging
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annotated_mt.errors import InputError
from annotated_mt.storage.spec_files import SETTINGS

if TYPE_CHECKING:
    from torch import Tensor

# In the order of our preference. An index lists the shards of weights that are in several files.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
AMT_FOLDER = "amt"  # The folder inside an export that has our settings and tokeniser, for --init.
EXPORTED_BY = "amt"  # What a T5 export of ours says in its config.json.
FETCH_AGAIN = "Fetch or copy the model again."


def is_on_hub(name: str | Path) -> bool:
    """Whether a model's name is `hf:NAME`, which stands for a model on the Hugging Face hub."""
    return str(name).startswith("hf:")


class Repository:
    """A model's files. Those of a model on the hub are fetched when they are first asked for."""

    def __init__(self, name: str | Path) -> None:
        """Open the model `name`, which is a folder, `hf:NAME`, or `hf:NAME@REVISION`.

        For a model on the hub this fetches config.json, so a wrong name raises an error at once.
        """
        # On Windows, a name that has been through `Path` has backslashes.
        self.name = Path(name).as_posix() if is_on_hub(name) else str(name)
        self.repo_id, _, revision = self.name.removeprefix("hf:").partition("@")
        self.revision = revision or None
        self.folder = Path(name)
        if is_on_hub(name):
            # The cache has a folder for each commit, so the other files will lie beside this one.
            with self.explain_hub_errors("config.json"):
                self.folder = self.download("config.json").parent

    def download(self, file: str) -> Path:
        """Fetch a file into Hugging Face's cache, unless it is there, and return its path."""
        from huggingface_hub import hf_hub_download

        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # It logs every retry.
        return Path(hf_hub_download(self.repo_id, file, revision=self.revision))

    def find(self, file: str) -> Path | None:
        """The path of a file of the model's, fetched if need be, or None if it has no such file."""
        if (self.folder / file).is_file():
            return self.folder / file
        if not is_on_hub(self.name):
            return None
        from huggingface_hub import errors, is_offline_mode, try_to_load_from_cache

        # The cache also remembers which files a commit lacks. This file is not in the cache, so
        # any answer but None is such a record, and the hub need not be asked again.
        commit = self.folder.name
        if try_to_load_from_cache(self.repo_id, file, revision=commit) is not None:
            return None
        if is_offline_mode():
            return None
        with self.explain_hub_errors(file):
            try:
                return self.download(file)
            except errors.RemoteEntryNotFoundError:
                return None

    def need(self, *files: str) -> Path:
        """The first of these files that the model has. It is an error if it has none of them."""
        for file in files:
            if path := self.find(file):
                return path
        remedy = FETCH_AGAIN
        if is_on_hub(self.name):
            remedy = "Fetch or copy the model again, without HF_HUB_OFFLINE."
        raise InputError(f"{self.name} has no {' or '.join(files)}. {remedy}")

    def json(self, file: str, needed: bool = False) -> dict[str, Any]:
        """The object in a JSON file. A missing file counts as empty, unless it is `needed`."""
        path = self.need(file) if needed else self.find(file)
        if not path:
            return {}
        try:
            # The unpacking raises a TypeError if the JSON is not an object.
            return {**json.loads(path.read_text("utf-8-sig"))}
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{path} is damaged ({error}). {FETCH_AGAIN}") from error

    def weight_files(self) -> list[Path]:
        """The paths of the model's one file of weights or of all its shards, fetched if need be."""
        path = self.need(*WEIGHT_FILES)
        if path.suffix != ".json":
            return [path]
        shard_of_weight = self.json(path.name).get("weight_map")
        if not isinstance(shard_of_weight, dict):
            raise InputError(f"{path} is damaged: it has no weight_map. {FETCH_AGAIN}")
        shards = set(map(str, shard_of_weight.values()))
        # Only a shard's name is used, so that an index can't point outside the model's folder.
        return [self.need(Path(shard).name) for shard in sorted(shards)]

    def weights(self) -> dict[str, "Tensor"]:
        """All the model's weights, under transformers' names."""
        weights: dict[str, Tensor] = {}
        for path in self.weight_files():
            weights |= read_weights(path)
        return weights

    @contextmanager
    def explain_hub_errors(self, file: str) -> Iterator[None]:
        """Turn each way in which fetching `file` can fail into a message with a remedy."""
        from huggingface_hub import errors

        try:
            yield
        except errors.GatedRepoError as error:
            raise InputError(
                f"{self.name} is gated. Accept its terms on its page of the Hugging Face hub, and "
                "then run `hf auth login` or set HF_TOKEN."
            ) from error
        except errors.RevisionNotFoundError as error:
            raise InputError(
                f"{self.name} has no such revision. After the @, give a branch, a tag or a commit."
            ) from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise InputError(
                f"The Hugging Face hub has no model {self.repo_id!r}. Write it like "
                "hf:google-t5/t5-small. For a private model, run `hf auth login`."
            ) from error
        except errors.RemoteEntryNotFoundError as error:
            raise InputError(
                f"{self.name} has no {file}, so transformers did not save it. Give the repository "
                "of the model that it was made from."
            ) from error
        except errors.LocalEntryNotFoundError as error:
            raise InputError(
                f"{self.name}: the Hugging Face hub can't be reached, or does not offer it, and "
                f"its {file} is not in the cache. Check the name, your connection and "
                "HF_HUB_OFFLINE, or give a folder."
            ) from error
        except Exception as error:  # The disk's and the HTTP client's have no other common class.
            raise InputError(
                f"Can't fetch {file} of {self.name}: {error}\nCheck your connection and the room "
                "in the cache (HF_HOME), and run the same command again."
            ) from error


def read_weights(path: Path) -> dict[str, "Tensor"]:
    """The tensors in a safetensors file, or in a pickle of torch's, without running its code."""
    import safetensors.torch
    import torch

    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        tensors = torch.load(path, map_location="cpu", weights_only=True)
        return {name: value for name, value in tensors.items() if isinstance(value, torch.Tensor)}
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or holds more than weights, and reading the rest would run its "
            "code. Use a copy of the model that has model.safetensors."
        ) from error
    except (safetensors.SafetensorError, OSError, RuntimeError, EOFError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error}). {FETCH_AGAIN}") from error


def is_export(repository: Repository) -> bool:
    """Whether `amt export` wrote these files from a model of ours, rather than a public model.

    Such a folder may have been put on the hub. A T5 of ours says what it is in its config.json, so
    that the hub need not be asked whether each public T5 has files of ours.
    """
    config = repository.json("config.json")
    if config.get("exported_by") == EXPORTED_BY:
        return True
    if config.get("model_type") not in ("pegasus", "marian"):
        return False
    return repository.find(f"{AMT_FOLDER}/{SETTINGS}") is not None
