"""Which columns hold the source and the target, judged by their labels.

A label is a cell of a table's header, the name of a record's field, or the language of a text in
a translation memory.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import trim
from annotated_mt.errors import InputError, UnclearTable
from annotated_mt.languages import fits_language, fold, names_language

# The labels that say which side a column is, without naming its language.
SOURCE_LABELS = {"source", "src", "source text", "source-text", "original", "input"}
TARGET_LABELS = {
    "target",
    "tgt",
    "trg",
    "target text",
    "target-text",
    "translation",
    "output",
    "reference",
}


def asked_columns(config: DataConfig) -> list[str]:
    """The source's and the target's column, as the user named or numbered them in `--columns`.

    The list is empty if that flag was not given, and anything but two different columns is refused.
    """
    if not config.columns:
        return []
    asked = [column.strip() for column in config.columns.split(",")]
    if len(asked) != 2 or not all(asked) or asked[0] == asked[1]:
        raise InputError(
            f"--columns is {config.columns!r}, but should name two columns, the source first, "
            "as in --columns English,German or --columns 2,3."
        )
    return asked


def numbered_columns(config: DataConfig, width: int) -> tuple[int, int] | None:
    """The indices of source and target, if `--columns` gives two numbers from 1 to `width`."""
    asked = asked_columns(config)
    if asked and all(column.isdecimal() and 1 <= int(column) <= width for column in asked):
        return int(asked[0]) - 1, int(asked[1]) - 1
    return None


def candidate_columns(labels: Sequence[str], config: DataConfig) -> tuple[list[int], list[int]]:
    """The indices of the columns that may hold the source, and of those that may hold the target.

    `labels` are a table's header, or the names of a record's fields. They are matched against
    `--columns` if that was given, and else against the two languages.
    """
    if asked := asked_columns(config):
        sources = columns_named(labels, asked[0])
        targets = columns_named(labels, asked[1])
    else:
        sources = columns_in_language(labels, config.src, config.tgt, SOURCE_LABELS)
        targets = columns_in_language(labels, config.tgt, config.src, TARGET_LABELS)
    # From `pt` into `pt-BR`, the column `pt_BR` fits both sides. The only candidate of one side is
    # therefore no candidate for the other.
    if sources != targets:
        sources = [index for index in sources if [index] != targets]
        targets = [index for index in targets if [index] != sources]
    return sources, targets


def columns_named(labels: Sequence[str], name: str) -> list[int]:
    """The indices of the column labels that match `name`. Only the closest kind of match counts.

    The exact spelling is closest, then another case, then a nested field such as `translation.en`.
    """
    folded_name = fold(name)
    return (
        [index for index, label in enumerate(labels) if label == name]
        or [index for index, label in enumerate(labels) if fold(trim(label)) == folded_name]
        or [index for index, label in enumerate(labels) if innermost_name(label) == folded_name]
    )


def columns_in_language(
    labels: Sequence[str], language: str, other_language: str, side_labels: set[str]
) -> list[int]:
    """The indices of the column labels that stand for `language`, by the closest kind of match.

    The language as the user wrote it is closest. Next is another name for it, such as `German` or
    `de-AT`, which may be written in `other_language`. Last is one of `side_labels`, such as
    `target`.
    """
    if named := columns_named(labels, language):
        return named
    fitting = [
        index
        for index, label in enumerate(labels)
        if fits_language(fold(trim(label)), language, other_language)
    ]
    return fitting or [
        index for index, label in enumerate(labels) if innermost_name(label) in side_labels
    ]


def innermost_name(label: str) -> str:
    """A label in lower case, without the fields that it is nested in: `en` for `translation.EN`."""
    return fold(trim(label)).rpartition(".")[2]


def fits_either_side(label: str, config: DataConfig) -> bool:
    """Whether a column's label, such as `de-AT`, fits the run's source or its target language."""
    src, tgt = config.src, config.tgt
    return fits_language(label, src, tgt) or fits_language(label, tgt, src)


def other_varieties(labels: Iterable[str], config: DataConfig) -> list[str]:
    """The labels that name one of the two languages in an unwanted region or script.

    Under `--tgt zh-CN`, `zh-TW` is such a label.
    """
    src, tgt = config.src, config.tgt
    return [
        label
        for label in map(trim, labels)
        if (names_language(label, src, tgt) or names_language(label, tgt, src))
        and not fits_either_side(label, config)
    ]


def unclear_columns(
    name: str, line: int, labels: Iterable[str], config: DataConfig, further_advice: str = ""
) -> InputError:
    """The error for a file in which we can't tell the source's and the target's column.

    It lists the columns' `labels`, from this line of the file `name`, for the user to choose from.
    """
    numbered_labels = enumerate(islice(labels, 30), start=1)
    listing = ", ".join(f"{number} {label[:40]!r}" for number, label in numbered_labels)
    wanted = config.columns.replace(",", " and ") or f"{config.src} and {config.tgt}"
    return UnclearTable(
        f"{name}, line {line:,}: can't tell which columns hold {wanted}. The columns are: "
        f"{listing}.",
        f"Choose two by name or number, with --columns SOURCE,TARGET.{further_advice}",
    )
