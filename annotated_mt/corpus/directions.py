"""Which directions a DATA argument holds, in a run with several languages.

A direction is a source language and a target language. `--src en --tgt de,fr` has two, and a file
may hold pairs of either or of both.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from annotated_mt.config import DataConfig, Languages
from annotated_mt.corpus.corpus import Corpus, open_corpus
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.paths import find_side, split_two_files
from annotated_mt.errors import InputError
from annotated_mt.events import Report, silent
from annotated_mt.languages import fold

COMPARED_PAIRS = 20  # So many pairs are read to see whether two languages give the same text.


def label(languages: Sequence[str]) -> str:
    """A source and a target language as messages and file names write them, such as `en-de`."""
    return "-".join(languages)


def by_direction(pairs: Sequence[Pair], data: DataConfig) -> dict[Languages, list[Pair]]:
    """Group pairs by their direction, in the run's order. A direction without pairs is left out.

    In a run with one direction, pairs don't name their languages, and all belong to that one.
    """
    groups = {
        direction: [pair for pair in pairs if pair.languages in ((), direction)]
        for direction in data.directions
    }
    return {direction: group for direction, group in groups.items() if group}


def open_directions(name: str, data: DataConfig, is_synthetic: bool = False) -> list[Corpus]:
    """Open the data that the user named, as a corpus for each language pair of the run that it has.

    In a run with one source and one target language, that is a single corpus. `is_synthetic` marks
    the pairs as back-translated.
    """
    if not data.has_lists:  # --src and --tgt each name one language.
        corpus = open_corpus(name, data)
        return [with_direction(corpus, (), is_synthetic) if is_synthetic else corpus]
    path = Path(name).expanduser()
    if any(find_side(path, language) for language in data.sources + data.targets):
        corpora = directions_of_prefix(name, data)
    elif "," in name and not (path.exists() or name.startswith("hf:")):
        corpora = directions_of_two_files(name, data)
    else:
        corpora = directions_of_table(name, data)
    return [
        with_direction(
            replace(corpus, name=f"{name} ({label(direction)})"), direction, is_synthetic
        )
        for direction, corpus in corpora.items()
    ]


def read_directions(corpora: Sequence[Corpus], report: Report) -> list[Pair]:
    """All the pairs of some validation or test corpora, uncleaned.

    In a file of several directions, a record that lacks a side belongs to another direction, and
    is skipped. In two aligned files an empty line is part of the test set, and stays.
    """
    pairs = []
    for corpus in corpora:
        may_mix_directions = bool(corpus.languages) and len(corpus.files) != 2
        for pair in corpus.read_whole(report):
            if (pair.source and pair.target) or not may_mix_directions:
                pairs.append(pair)
    return pairs


def with_direction(corpus: Corpus, languages: tuple[str, ...], is_synthetic: bool) -> Corpus:
    """The same corpus, whose pairs say their languages and whether they are back-translated."""

    def pairs(report: Report) -> Iterator[Pair]:
        for pair in corpus.pairs(report):
            yield pair._replace(languages=languages, is_synthetic=is_synthetic)

    return replace(corpus, pairs=pairs, languages=languages, is_synthetic=is_synthetic)


def language_of_file(path: Path, data: DataConfig) -> str:
    """The run's language that a file's name gives, as `news.de.gz` gives `de`, or else "".

    If the name has several between its dots, the last one counts.
    """
    languages = {fold(language): language for language in data.sources + data.targets}
    parts = reversed(fold(path.name).split("."))
    return next((languages[part] for part in parts if part in languages), "")


def directions_of_prefix(name: str, data: DataConfig) -> dict[Languages, Corpus]:
    """A corpus for each of the run's language pairs that has both its files, `name.en` and so on.

    It is an error if no pair has.
    """
    prefix = Path(name).expanduser()
    corpora = {
        (src, tgt): open_corpus(name, data.for_direction(src, tgt))
        for src, tgt in data.directions
        if find_side(prefix, src) and find_side(prefix, tgt)
    }
    if not corpora:
        raise no_direction_error(name, data, "A prefix needs a file for each of the two languages.")
    return corpora


def directions_of_two_files(name: str, data: DataConfig) -> dict[Languages, Corpus]:
    """Open two parallel files as a corpus for each of the run's directions that they can serve.

    `name` is both paths with a comma between them, such as `a.en,b.de`. The paths give the files'
    languages, and it is an error if those fit no direction.
    """
    files = {language_of_file(path, data): path for path in split_two_files(name)}
    corpora = {
        (src, tgt): open_corpus(f"{files[src]},{files[tgt]}", data.for_direction(src, tgt))
        for src, tgt in data.directions
        if src in files and tgt in files
    }
    if not corpora:
        advice = "Two files must have their languages in their names, as in a.en,b.de."
        raise no_direction_error(name, data, advice)
    return corpora


def directions_of_table(name: str, data: DataConfig) -> dict[Languages, Corpus]:
    """A corpus for each of the run's language pairs that one file, such as a table, holds.

    We try to read it as each pair in turn, and it is an error if none works. A table that does not
    name its languages can be read as any pair. Then its file name must say which one it holds.
    """
    corpora = {}
    first_pairs = {}
    problem = "It has no pair with two sides."
    for direction in data.directions:
        try:
            corpus = open_corpus(name, data.for_direction(*direction))
            complete_pairs = (pair for pair in corpus.pairs(silent) if pair.source and pair.target)
            if sample := list(islice(complete_pairs, COMPARED_PAIRS)):
                corpora[direction] = corpus
                first_pairs[direction] = sample
        except InputError as error:
            problem = str(error)
    if not corpora:
        raise no_direction_error(name, data, problem)
    if not gives_one_text_as_two_languages(first_pairs):
        return corpora
    named = [direction for direction in corpora if names_direction(Path(name).name, direction)]
    if len(named) != 1:
        raise InputError(
            f"{name} does not say which of this run's languages it holds. Name them in its header, "
            f"or in its name, as in corpus.{label(data.directions[0])}.tsv."
        )
    return {named[0]: corpora[named[0]]}


def gives_one_text_as_two_languages(first_pairs: dict[Languages, list[Pair]]) -> bool:
    """Whether trial readings of a file took the same sentences for two different languages.

    `first_pairs` has the first pairs that it gave in each direction. If so, the file does not name
    its languages, and its columns were taken by position.
    """
    languages_by_text: dict[tuple[str, ...], set[str]] = {}
    for (src, tgt), pairs in first_pairs.items():
        languages_by_text.setdefault(tuple(pair.source for pair in pairs), set()).add(src)
        languages_by_text.setdefault(tuple(pair.target for pair in pairs), set()).add(tgt)
    return any(len(languages) > 1 for languages in languages_by_text.values())


def names_direction(file_name: str, direction: Languages) -> bool:
    """Whether a file's name has the direction in it, as `corpus.en-de.tsv` has."""
    return bool(re.search(rf"\b{re.escape(fold(label(direction)))}\b", fold(file_name)))


def no_direction_error(name: str, data: DataConfig, advice: str) -> InputError:
    """The error for the data `name`, if it holds none of the run's language pairs."""
    wanted = ", ".join(map(label, data.directions))
    return InputError(f"{name} holds none of this run's directions ({wanted}). {advice}")
