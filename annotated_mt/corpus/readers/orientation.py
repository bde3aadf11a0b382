"""Which way round a file is read, where it names its own languages as PO and XLIFF do."""

from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.readers.columns import asked_columns
from annotated_mt.events import Report, Warn
from annotated_mt.languages import fits_language, language_in_name


class Orientation(Enum):
    AS_WRITTEN = auto()  # The file's sources are the user's sources.
    SWAPPED = auto()  # The file's targets are the user's sources.


def orientation_of(source: str, target: str, config: DataConfig) -> Orientation | None:
    """Whether to read a file from `source` into `target` as it is or with its sides swapped.

    Its languages must fit `--src` and `--tgt`, or else the two labels of `--columns`, and the
    result is None if they fit neither way. A language that the file does not name is empty, and
    fits anything.
    """

    def fits(label: str, language: str, other_language: str) -> bool:
        return not label or fits_language(label, language, other_language)

    wanted_directions = [[config.src, config.tgt]]
    if columns := asked_columns(config):
        wanted_directions.append(columns)
    for src, tgt in wanted_directions:
        if fits(source, src, tgt) and fits(target, tgt, src):
            return Orientation.AS_WRITTEN
        if fits(target, src, tgt) and fits(source, tgt, src):
            return Orientation.SWAPPED
    return None


def warn_of_other_languages(
    paths: Sequence[Path], labels: Sequence[str], config: DataConfig, report: Report
) -> None:
    """Warn if a source file or a target file is labelled with another language than it is read as.

    Two files are always read in the order given, so the user may have swapped them by mistake.
    """
    for path, label, language in zip(paths, labels, (config.src, config.tgt), strict=True):
        # A label that is no language's tag, such as SGML's `any`, says nothing.
        is_language_tag = bool(language_in_name(f"{label}.txt"))
        if is_language_tag and not fits_language(label, language, ""):
            report(
                Warn(
                    f"{path} seems to be in {label}, but is read as {language}. Check --src and "
                    "--tgt, and give the source first."
                )
            )
