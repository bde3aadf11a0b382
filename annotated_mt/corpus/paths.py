"""Finding the files that a DATA argument stands for: a prefix, two files, or a folder."""

from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.readers.by_format import READERS_BY_ENDING
from annotated_mt.errors import InputError
from annotated_mt.formats.text import COMPRESSIONS, ending_of, explain_read_errors

MOST_LISTED = 8  # The number of a folder's files that an error message names.


def find_side(prefix: Path, language: str) -> Path | None:
    """The file of one language under a prefix, such as `train.de` or `train.de.gz` for `train`."""
    paths = (Path(f"{prefix}.{language}{ending}") for ending in ("", *COMPRESSIONS))
    with explain_read_errors(prefix):
        return next((path for path in paths if path.is_file()), None)


def split_two_files(name: str) -> list[Path]:
    """Split `SOURCE,TARGET` at the comma that gives two files, since paths can hold commas.

    It is an error if either file does not exist.
    """
    commas = [index for index, character in enumerate(name) if character == ","]
    splits = [
        [Path(half.strip()).expanduser() for half in (name[:comma], name[comma + 1 :])]
        for comma in commas
    ]
    files = max(splits, key=lambda paths: sum(path.is_file() for path in paths))
    for path in files:
        if not path.is_file():
            problem = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}. Give two saved files, as SOURCE,TARGET.")
    return files


def find_catalogues(folder: Path) -> list[Path]:
    """The PO files in a folder and its subfolders, except in hidden ones such as `.venv`."""

    def is_hidden(path: Path) -> bool:
        return any(part.startswith(".") for part in path.relative_to(folder).parts)

    paths = (path for path in folder.rglob("*") if ending_of(path) == ".po")
    return sorted(path for path in paths if path.is_file() and not is_hidden(path))


def no_such_data(path: Path, config: DataConfig) -> InputError:
    """The error for a corpus with no files. It says what was sought, and what is there."""
    if path.suffix.lower() in READERS_BY_ENDING:
        missing = [str(path)]
    else:
        languages = config.src, config.tgt
        missing = [f"{path}.{language}" for language in languages if not find_side(path, language)]
    return InputError(
        f"There is no file {' or '.join(missing)}.{describe_neighbours(path)}\nCheck the path, "
        "--src and --tgt. DATA is a prefix with one file per language, two files as SOURCE,TARGET, "
        "a file of pairs, a folder of PO files, or hf:NAME:CONFIG:SPLIT."
    )


def describe_neighbours(path: Path) -> str:
    """A sentence that lists the files which the user may have meant by `path`, or "" if none.

    Those are the files in its folder that start with its name, or else all the files there.
    """
    folder = path if path.is_dir() else path.parent
    names = sorted(file.name for file in folder.iterdir()) if folder.is_dir() else []
    names = [name for name in names if name.startswith(path.name)] or names
    if not names:
        return ""
    ellipsis = " ..." if len(names) > MOST_LISTED else ""
    return f" {folder} holds: {', '.join(names[:MOST_LISTED])}{ellipsis}."
