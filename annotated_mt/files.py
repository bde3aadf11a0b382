"""Writing files so that a kill or a full disk never leaves half of one."""

import errno
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from annotated_mt.errors import InputError, RunError

PARTIAL = ".partial"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
RUN_FILES = {"run.json", "config.toml", "summary.json", "metrics.jsonl", "stages.json", ".lock"}
RUN_FOLDERS = {"model", "checkpoints", "data", "tensorboard", "stages"}
MODEL_SUFFIXES = {".json", ".model", ".spm", ".safetensors", ".bin"}
unfinished: set[Path] = set()  # For a process that must end at once to discard.


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.errno in NO_ROOM:
            raise RunError(
                f"There is no room to write {path} ({error.strerror}). What was saved before is "
                "whole. Free some space and run the same command again."
            ) from error
        raise InputError(
            f"Can't write {path}: {error.strerror}. Choose a place that you may write to."
        ) from error


@contextmanager
def beside(path: Path) -> Iterator[Path]:
    """A place to prepare `path`. Whatever is still there at the end is deleted."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    unfinished.add(partial)
    try:
        yield partial
    finally:
        discard(partial)
        unfinished.discard(partial)


def discard(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, flush to the disk, and only then rename."""
    with explain_write_errors(path):
        is_stream = path.parent in (Path("/dev"), Path("/dev/fd")) or not path.is_file()
        if is_stream and path.exists():  # A device or a pipe must not be replaced.
            with path.open("ab") as file:
                yield file
            return
        path = path.resolve()
        with beside(path) as partial:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, partial)
            partial.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Fill a folder beside `path`, and give it that name once it is complete."""
    path = path.resolve()
    with explain_write_errors(path), beside(path) as partial:
        partial.mkdir(parents=True, exist_ok=True)
        yield partial
        if path.is_dir():
            path.rmdir()  # Only an empty folder gives way.
        partial.replace(path)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode())


def remove_partials(folder: Path) -> None:
    """Delete what a killed writer left in `folder`."""
    for path in folder.glob(f".*{PARTIAL}"):
        discard(path)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with atomic_file(path) as file:
        for line in lines:
            file.write(line.encode() + b"\n")


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before the work, an output that can't be written or that would cost something."""
    with explain_write_errors(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if not path.parent.is_dir():
            raise InputError(f"There is no folder {path.parent} to write {path.name} in. Make it.")
        if path.is_file() and any(other.exists() and path.samefile(other) for other in inputs):
            raise InputError(f"{path} is also an input, and would be lost. Name another output.")
        # Hugging Face's cache is made of links, so both ends of a link count.
        if folder := owner(path.parent.resolve() / path.name) or owner(path.resolve()):
            raise InputError(f"{path} belongs to the model or run {folder}. Name another output.")
        # A rename would replace it all the same, and so would the superuser.
        if path.is_file() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise InputError(f"{path} is read-only. Name another output, or make it writable.")


def owner(path: Path) -> Path | None:
    """The run or model folder to which a file of this name belongs, whoever's it is."""
    for folder in path.parents:
        first = path.relative_to(folder).parts[0]
        is_named = first in RUN_FILES | RUN_FOLDERS or re.fullmatch(r"test(\..+-.+)?\.txt", first)
        if is_named and any((folder / name).is_file() for name in ("run.json", "stages.json")):
            return folder
    is_part = path.suffix in MODEL_SUFFIXES or path.name in ("merges.txt", "vocab.txt")
    for folder in path.parents[: 2 if path.parent.name == "amt" else 1] if is_part else ():
        has_settings = (folder / "settings.json").exists() or (folder / "config.json").exists()
        has_weights = any(folder.glob("*.safetensors")) or any(folder.glob("*model*.bin"))
        if has_settings and has_weights and (path.exists() or path.suffix != ".json"):
            return folder
    return None


def check_utf8(*names: Any) -> None:
    """Neither `config.toml` nor the libraries that open weights can take a path of other bytes."""
    for each in names:
        if isinstance(each, list):
            check_utf8(*each)
        elif (name := str(each)) != name.encode(errors="ignore").decode():
            raise InputError(f"The name {name} is not UTF-8, so a model can't use it. Rename it.")
