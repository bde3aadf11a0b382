"""Text in one language, a sentence a line, which is cleaned like a corpus."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from annotated_mt.config import CleaningConfig, DataConfig
from annotated_mt.corpus.corpus import TABLES, Corpus
from annotated_mt.corpus.directions import language_of
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.corpus.survey import survey_corpora
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, plural
from annotated_mt.formats.text import ending_of, first_bytes, read_lines


def open_text(name: str, data: DataConfig) -> Corpus:
    """`FILE` or `LANG=FILE`, as a corpus of one language in which each line is its own pair."""
    language, _, file = name.partition("=")
    known = dict.fromkeys(data.sources + data.targets)
    if language not in known or not file:
        language, file = language_of(Path(name), data), name
    path = Path(file).expanduser()
    if not language:
        raise InputError(
            f"--mono {name} does not name one of this run's languages ({', '.join(known)}). Give "
            f"it such an ending, or write --mono {data.targets[0]}=FILE."
        )
    if not path.is_file():
        raise InputError(f"There is no file {path}. --mono takes a saved file, a sentence a line.")
    if not first_bytes(path):
        raise InputError(f"{path} is empty. Check that it is the right file.")
    if ending_of(path) in TABLES.keys() - {".txt", f".{language}"}:
        raise InputError(f"{path} is a file of pairs. --mono takes plain text, a sentence a line.")

    def pairs(report: Report) -> Iterator[Pair]:
        for number, line in enumerate(map(trim, read_lines(path, data.encoding)), start=1):
            yield Pair(line, line, number)

    return Corpus(file, f"{language}={path.absolute()}", [path], pairs, (language,))


def sources_of(corpus: Corpus) -> Corpus:
    def pairs(report: Report) -> Iterator[Pair]:
        return (Pair(pair.source, pair.source, pair.line) for pair in corpus.pairs(report))

    return replace(corpus, pairs=pairs, languages=corpus.languages[:1])


def clean_lines(
    texts: Sequence[Corpus], rules: CleaningConfig, scored: Collection[str], report: Report
) -> tuple[int, Iterator[str]]:
    """The lines that are kept, and how many they are. None is among the `scored` ones."""
    rules = rules.model_copy(update={"copies": False, "empty": True})
    survey = survey_corpora([replace(text, languages=()) for text in texts], rules, report, scored)
    kept, dropped = survey.kept, survey.dropped
    if survey.overlap:
        leaked = [index for index, _, pair in survey.select(kept) if pair.source in scored]
        kept[leaked], dropped["in the validation or test set"] = False, len(leaked)
    names, count = ", ".join(text.name for text in texts), int(kept.sum())
    reasons = ", ".join(f"{n:,} {reason}" for reason, n in dropped.items() if n)
    if not count:
        raise InputError(f"No line of {names} is left to translate ({reasons}). Give other text.")
    left_out = f" Dropped: {reasons}." if reasons else ""
    report(Note(f"{names}: read {plural(len(kept), 'line')} and kept {count:,}.{left_out}"))
    return count, (pair.source for _, _, pair in survey.select(kept))
