"""The files of a model that transformers saved: in a folder, or on the hub as `hf:NAME`.

Only JSON, tokenisers and weights are fetched and read, so no code of a repository ever runs.
"""

import json
import logging
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from annotated_mt.errors import InputError

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
AGAIN = "Fetch or copy the model again."


def is_on_hub(name: str | Path) -> bool:
    return str(name).startswith("hf:")


class Repository:
    def __init__(self, name: str | Path) -> None:
        self.name = Path(name).as_posix() if is_on_hub(name) else str(name)
        self.repo_id, _, revision = self.name.removeprefix("hf:").partition("@")
        self.folder, self.revision = Path(name), revision or None
        if is_on_hub(name):
            with self.explaining("config.json"):
                self.folder = self.download("config.json").parent  # The others will lie beside it.

    def download(self, file: str) -> Path:
        from huggingface_hub import hf_hub_download

        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # It logs every retry.
        return Path(hf_hub_download(self.repo_id, file, revision=self.revision))

    def find(self, file: str) -> Path | None:
        """The file, fetched if need be. None if the model has none of that name."""
        if (self.folder / file).is_file() or not is_on_hub(self.name):
            return self.folder / file if (self.folder / file).is_file() else None
        from huggingface_hub import errors, is_offline_mode, try_to_load_from_cache

        if try_to_load_from_cache(self.repo_id, file, revision=self.folder.name) is not None:
            return None  # The cache remembers what a commit lacks.
        with self.explaining(file):
            try:
                return None if is_offline_mode() else self.download(file)
            except errors.RemoteEntryNotFoundError:
                return None

    def need(self, *files: str) -> Path:
        """The first of these that the model has."""
        if path := next(filter(None, map(self.find, files)), None):
            return path
        offline = ", without HF_HUB_OFFLINE" if is_on_hub(self.name) else ""
        raise InputError(f"{self.name} has no {' or '.join(files)}. {AGAIN[:-1]}{offline}.")

    def json(self, file: str, needed: bool = False) -> dict[str, Any]:
        if not (path := self.need(file) if needed else self.find(file)):
            return {}
        try:
            return {**json.loads(path.read_text("utf-8-sig"))}
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{path} is damaged ({error}). {AGAIN}") from error

    def weight_files(self) -> list[Path]:
        path = self.need(*(name + end for name in WEIGHT_FILES for end in ("", ".index.json")))
        if path.suffix != ".json":
            return [path]
        shards = set(self.json(path.name)["weight_map"].values())
        return [self.need(Path(shard).name) for shard in sorted(shards)]

    def weights(self) -> dict[str, Tensor]:
        return {name: x for path in self.weight_files() for name, x in read_weights(path).items()}

    @contextmanager
    def explaining(self, file: str) -> Iterator[None]:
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
        except Exception as error:  # Those of the disk and of the HTTP client have no common class.
            raise InputError(
                f"Can't fetch {file} of {self.name}: {error}\nCheck your connection and the room "
                "in the cache (HF_HOME), and run the same command again."
            ) from error


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        tensors = torch.load(path, map_location="cpu", weights_only=True)
        return {name: x for name, x in tensors.items() if isinstance(x, Tensor)}
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or holds more than weights, and reading the rest would run its "
            "code. Use a copy of the model that has model.safetensors."
        ) from error
    except (safetensors.SafetensorError, OSError, RuntimeError, EOFError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error}). {AGAIN}") from error
