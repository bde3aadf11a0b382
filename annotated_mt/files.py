"""Writing files safely: a kill or a full disk leaves no half file, and no output replaces an
input or a model."""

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

PARTIAL = ".partial"  # The ending of a file or folder that is still being written.
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # A full disk, a quota, or a limit on size.
# What a run keeps in its folder.
RUN_FILES = {"run.json", "config.toml", "summary.json", "metrics.jsonl", "stages.json", ".lock"}
RUN_FOLDERS = {"model", "checkpoints", "data", "tensorboard", "stages"}
TEST_TRANSLATIONS = re.compile(r"test(\..+-.+)?\.txt")  # test.txt, or test.en-de.txt
# What a model keeps in its folder, whether amt or another library saved it.
MODEL_SUFFIXES = {".json", ".model", ".spm", ".safetensors", ".bin"}
MODEL_TEXT_FILES = {"merges.txt", "vocab.txt"}

# What this process is writing now. The handler of a stop signal deletes these before it exits.
partials_in_use: set[Path] = set()


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    """Turn the system's errors in writing `path` into messages with a remedy."""
    try:
        yield
    except BrokenPipeError:  # The reader has gone, which is no fault of the place written to.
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
def partial_path(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`, under which to write before renaming into place.

    Whatever still has that name at the end is deleted.
    """
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    partials_in_use.add(partial)
    try:
        yield partial
    finally:
        discard(partial)
        partials_in_use.discard(partial)


def discard(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on the disk.

    So a reader finds either the old file or the new one, whenever the writer is killed.
    """
    with explain_write_errors(path):
        is_device = path.parent in (Path("/dev"), Path("/dev/fd"))
        if path.exists() and (is_device or not path.is_file()):
            # A device or a pipe must not be replaced, so it is written directly.
            with path.open("ab") as file:
                yield file
            return
        path = path.resolve()
        with partial_path(path) as partial:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, partial)
            partial.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a new folder beside `path` to fill, and rename it to `path` once it is complete."""
    path = path.resolve()
    with explain_write_errors(path), partial_path(path) as partial:
        partial.mkdir(parents=True, exist_ok=True)
        yield partial
        if path.is_dir():
            path.rmdir()  # This fails unless the folder is empty, so nothing can be lost.
        partial.replace(path)


def write_bytes(path: Path, content: bytes) -> None:
    """Like `Path.write_bytes`, but atomic: the file is replaced whole or not at all."""
    with atomic_file(path) as file:
        file.write(content)


def write_json(path: Path, content: Any) -> None:
    """Write indented JSON in UTF-8, atomically."""
    write_bytes(path, (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode())


def remove_partials(folder: Path) -> None:
    """Delete what a killed writer left in `folder`."""
    for path in folder.glob(f".*{PARTIAL}"):
        discard(path)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write lines in UTF-8, each with an LF, atomically."""
    with atomic_file(path) as file:
        for line in lines:
            file.write(line.encode() + b"\n")


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output file that can't be written, or that would replace something of value.

    That is one of the `inputs`, a file of a run or a model, or a read-only file. Commands call
    this before their work, so that the work is not lost. It also makes the folders that the file
    needs, as the surest test of whether they can be made.
    """
    with explain_write_errors(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.is_file() and any(other.exists() and path.samefile(other) for other in inputs):
            raise InputError(f"{path} is also an input, and would be lost. Name another output.")
        # The models in Hugging Face's cache are made of links, so both ends of a link are checked.
        for location in (path.parent.resolve() / path.name, path.resolve()):
            if folder := owning_run(location) or owning_model(location):
                raise InputError(
                    f"{path} belongs to the model or run {folder}. Name another output."
                )
        # We write by renaming, which would replace a read-only file without an error. The mode is
        # checked as well as the access, because the superuser has access to every file.
        if path.is_file() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise InputError(f"{path} is read-only. Name another output, or make it writable.")
        path.parent.mkdir(parents=True, exist_ok=True)


def owning_run(path: Path) -> Path | None:
    """The folder of the run that has written this path or may yet write it, if there is one.

    Files under other names, such as a user's translations, may be kept in a run's folder.
    """
    for folder in path.parents:
        name = path.relative_to(folder).parts[0]
        is_run_name = name in RUN_FILES | RUN_FOLDERS or TEST_TRANSLATIONS.fullmatch(name)
        if is_run_name and ((folder / "run.json").is_file() or (folder / "stages.json").is_file()):
            return folder
    return None


def owning_model(path: Path) -> Path | None:
    """The folder of the model that writing to this path would damage, or None if there is none."""
    if path.suffix not in MODEL_SUFFIXES and path.name not in MODEL_TEXT_FILES:
        return None
    if path.suffix == ".json" and not path.exists():  # A new JSON file does a model no harm.
        return None
    folders = [path.parent]
    if path.parent.name == "amt":  # A Hugging Face export keeps our own files in this subfolder.
        folders.append(path.parent.parent)
    for folder in folders:
        has_settings = (folder / "settings.json").exists() or (folder / "config.json").exists()
        has_weights = any(folder.glob("*.safetensors")) or any(folder.glob("*model*.bin"))
        if has_settings and has_weights:
            return folder
    return None


def check_utf8(*names: Any) -> None:
    """Refuse any of these paths, or lists of paths, whose name is not valid UTF-8.

    Such a name can't be written into `config.toml`, and the libraries that open weights reject it.
    """
    for name in names:
        if isinstance(name, list):
            check_utf8(*name)
        elif str(name) != str(name).encode(errors="ignore").decode():
            raise InputError(f"The name {name} is not UTF-8, so a model can't use it. Rename it.")
