"""Monolingual text, a sentence a line, for back-translation and distillation.

Each line is treated as a pair of itself with itself, so that it can be cleaned like a corpus.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from annotated_mt.config import CleaningConfig, DataConfig
from annotated_mt.corpus.corpus import Corpus
from annotated_mt.corpus.directions import language_of_file
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.corpus.readers.by_format import READERS_BY_ENDING
from annotated_mt.corpus.survey import describe_dropped, survey_corpora
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, plural
from annotated_mt.formats.text import ending_of, first_bytes, read_lines


def open_text(name: str, data: DataConfig) -> Corpus:
    """Open monolingual text, named as `FILE` or `LANG=FILE` after `--mono`, as a corpus.

    Each line is paired with itself, so that it can be cleaned like a parallel corpus. A file that
    is missing, is empty or holds pairs is refused.
    """
    language, file = language_and_file(name, data)
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}. --mono takes a saved file, a sentence a line.")
    if not first_bytes(path):
        raise InputError(f"{path} is empty. Check that it is the right file.")
    ending = ending_of(path)
    if ending in READERS_BY_ENDING and ending not in (".txt", f".{language}"):
        raise InputError(f"{path} is a file of pairs. --mono takes plain text, a sentence a line.")

    def pairs(_report: Report) -> Iterator[Pair]:
        for number, line in enumerate(map(trim, read_lines(path, data.encoding)), start=1):
            yield Pair(line, line, number)

    return Corpus(file, f"{language}={path.absolute()}", [path], pairs, (language,))


def language_and_file(name: str, data: DataConfig) -> tuple[str, str]:
    """Split a `--mono` argument `LANG=FILE`. Without `LANG=`, the file's name must give it."""
    languages = dict.fromkeys(data.sources + data.targets)
    language, _, file = name.partition("=")
    if language in languages and file:
        return language, file
    if language := language_of_file(Path(name), data):
        return language, name
    raise InputError(
        f"--mono {name} does not name one of this run's languages ({', '.join(languages)}). Give "
        f"it such an ending, or write --mono {data.targets[0]}=FILE."
    )


def sources_of(corpus: Corpus) -> Corpus:
    """The source side of a parallel corpus as monolingual text, each line paired with itself."""

    def pairs(report: Report) -> Iterator[Pair]:
        return (Pair(pair.source, pair.source, pair.line) for pair in corpus.pairs(report))

    return replace(corpus, pairs=pairs, languages=corpus.languages[:1])


def clean_lines(
    texts: Sequence[Corpus], rules: CleaningConfig, scored: Collection[str], report: Report
) -> tuple[int, Iterator[str]]:
    """Clean monolingual texts, and give the number of lines that are kept and a stream of them.

    The `scored` sentences are those of the validation and test sets. They are dropped too, since
    training on them would inflate the scores.

    A note says what was dropped, and it is an error if no line is left.
    """
    # Each line is paired with itself, so copies must be kept. An empty line is never of use.
    rules = rules.model_copy(update={"copies": False, "empty": True})
    # With no languages to tell them apart, a line that is in two of the texts is a duplicate.
    survey = survey_corpora([replace(text, languages=()) for text in texts], rules, report, scored)
    kept = survey.kept
    dropped = survey.dropped
    if survey.overlap:
        leaked = [index for index, _, pair in survey.select(kept) if pair.source in scored]
        kept[leaked] = False
        dropped["in the validation or test set"] = len(leaked)

    names = ", ".join(text.name for text in texts)
    kept_count = int(kept.sum())
    reasons = describe_dropped(dropped)
    if not kept_count:
        raise InputError(f"No line of {names} is left to translate ({reasons}). Give other text.")
    summary = f"{names}: read {plural(len(kept), 'line')} and kept {kept_count:,}."
    report(Note(f"{summary} Dropped: {reasons}." if reasons else summary))
    return kept_count, (pair.source for _, _, pair in survey.select(kept))
