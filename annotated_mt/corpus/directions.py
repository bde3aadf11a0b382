"""Which directions a DATA holds, in a run with several languages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from annotated_mt.config import DataConfig, Languages
from annotated_mt.corpus.corpus import Corpus, find_side, open_corpus, two_files
from annotated_mt.corpus.pair import Pair
from annotated_mt.errors import InputError
from annotated_mt.events import Report, silent
from annotated_mt.languages import fold

COMPARED_PAIRS = 20


def label(languages: Sequence[str]) -> str:
    return "-".join(languages)


def by_direction(pairs: Sequence[Pair], data: DataConfig) -> dict[Languages, list[Pair]]:
    """In the run's order, and without those of which there is no pair."""
    groups = {own: [p for p in pairs if p.languages in ((), own)] for own in data.directions}
    return {languages: group for languages, group in groups.items() if group}


def open_directions(name: str, data: DataConfig, is_synthetic: bool = False) -> list[Corpus]:
    """A corpus for each of the run's directions that `name` holds."""
    if not data.has_lists:
        corpus = open_corpus(name, data)
        return [marked(corpus, (), is_synthetic) if is_synthetic else corpus]
    path = Path(name).expanduser()
    if any(find_side(path, language) for language in data.sources + data.targets):
        whole = (own for own in data.directions if all(find_side(path, each) for each in own))
        found = {own: open_corpus(name, data.towards(*own)) for own in whole}
        advice = "A prefix needs a file for each of the two languages."
    elif "," in name and not (path.exists() or name.startswith("hf:")):
        found = in_two_files(two_files(name), data)
        advice = "Two files must have their languages in their names, as in a.en,b.de."
    else:
        found, advice = in_table(name, data)
    if not found:
        wanted = ", ".join(map(label, data.directions))
        raise InputError(f"{name} holds none of this run's directions ({wanted}). {advice}")
    return [
        marked(replace(corpus, name=f"{name} ({label(own)})"), own, is_synthetic)
        for own, corpus in found.items()
    ]


def read_directions(corpora: Sequence[Corpus], report: Report) -> list[Pair]:
    """All pairs, to be scored. A record without one of two languages is of another direction."""
    return [
        pair
        for corpus in corpora
        for pair in corpus.read_whole(report)
        if (pair.source and pair.target) or not corpus.languages or len(corpus.files) == 2
    ]


def marked(corpus: Corpus, languages: tuple[str, ...], is_synthetic: bool) -> Corpus:
    def pairs(report: Report) -> Iterator[Pair]:
        for pair in corpus.pairs(report):
            yield pair._replace(languages=languages, is_synthetic=is_synthetic)

    return replace(corpus, pairs=pairs, languages=languages, is_synthetic=is_synthetic)


def language_of(path: Path, data: DataConfig) -> str:
    """The run's language that is last among the endings of `news.de.gz` or `film.de.srt`."""
    known = {fold(language): language for language in data.sources + data.targets}
    return next((known[x] for x in fold(path.name).split(".")[::-1] if x in known), "")


def in_two_files(files: list[Path], data: DataConfig) -> dict[Languages, Corpus]:
    named = {language_of(path, data): str(path) for path in files}
    return {
        (src, tgt): open_corpus(f"{named[src]},{named[tgt]}", data.towards(src, tgt))
        for src, tgt in data.directions
        if src in named and tgt in named
    }


def in_table(name: str, data: DataConfig) -> tuple[dict[Languages, Corpus], str]:
    """Those in which it can be read, and why it can't be in another."""
    found, starts, problem = {}, {}, "It has no pair with two sides."
    for own in data.directions:
        try:
            corpus = open_corpus(name, data.towards(*own))
            whole = (pair[:2] for pair in corpus.pairs(silent) if pair.source and pair.target)
            if start := list(islice(whole, COMPARED_PAIRS)):
                found[own], starts[own] = corpus, start
        except InputError as error:
            problem = str(error)
    # A table that does not name its languages gives the same text for any of them.
    sides = [
        (texts, language)
        for own, start in starts.items()
        for texts, language in zip(zip(*start, strict=True), own, strict=True)
    ]
    if len({*sides}) == len(dict(sides)):
        return found, problem
    if len(named := list(filter(partial(is_named, Path(name).name), found))) != 1:
        raise InputError(
            f"{name} does not say which of this run's languages it holds. Name them in its header, "
            f"or in its name, as in corpus.{label(data.directions[0])}.tsv."
        )
    return {named[0]: found[named[0]]}, problem


def is_named(file_name: str, languages: Languages) -> bool:
    return bool(re.search(rf"\b{re.escape(fold(label(languages)))}\b", fold(file_name)))
