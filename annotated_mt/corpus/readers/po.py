"""Pairs from gettext catalogues (PO files), alone or in a folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.corpus.readers.orientation import Orientation, orientation_of
from annotated_mt.corpus.readers.tally import Tally
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn
from annotated_mt.formats.po import (
    PO_ENCODING,
    Catalogue,
    Entry,
    header_field,
    language_of_path,
    parse_po,
    plural_function,
)
from annotated_mt.formats.text import declared_encoding, read_all_lines


def read_po(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    return read_catalogues(str(path), [path], config, report)


def read_catalogues(
    name: str, paths: Sequence[Path], config: DataConfig, report: Report
) -> Iterator[Pair]:
    """Stream the pairs of those PO files that are in the run's two languages, and report the rest.

    A catalogue seldom names the language of its msgids. By convention it is English, so that is
    tried first. Only if no catalogue fits that way are the msgids taken to be in whichever of the
    run's languages the translations are not in.
    """
    for msgid_language in ("en", ""):  # An empty language fits any.
        tally = Tally(name, config)
        orientations: set[Orientation] = set()
        for path in paths:
            catalogue = read_catalogue(path, config)
            source, target = catalogue_languages(catalogue, path)
            orientation = orientation_of(source or msgid_language, target, config)
            if not orientation:
                tally.left_out[f"in {target}"] += len(catalogue.entries)
                continue
            orientations.add(orientation)
            if not msgid_language and len(orientations) > 1:
                raise InputError(
                    f"{name} has catalogues in both {config.src} and {config.tgt}, so their msgids "
                    "are in neither. Give the msgids' language, usually en, as --src or --tgt."
                )
            if not target:
                report(Note(f"{path} names no language, so it is taken to be of this pair."))
            for line, texts in translated_texts(catalogue, tally):
                yield tally.take((source, target), texts, orientation, path, line)
        if orientations:
            break
    tally.refuse_if_nothing_taken("message")
    tally.report_counts("message", report)
    if orientations and not msgid_language:
        assumed = config.src if Orientation.AS_WRITTEN in orientations else config.tgt
        report(
            Warn(
                f"{name}: each msgid is read as {assumed}, though most catalogues' are English. "
                "Check --src and --tgt."
            )
        )


def read_catalogue(path: Path, config: DataConfig) -> Catalogue:
    """Parse a PO file, in the encoding that the user named or else the one that it declares."""
    encoding = config.encoding or declared_encoding(path, PO_ENCODING)
    return parse_po(read_all_lines(path, encoding), str(path))


def catalogue_languages(catalogue: Catalogue, path: Path) -> tuple[str, str]:
    """The languages of a PO file's originals and of its translations, or "" where none is named."""
    source = header_field(catalogue.header, "X-Source-Language")
    target = header_field(catalogue.header, "Language").replace("@", "-")  # As in `sr@latin`.
    return source, target or language_of_path(path)


def translated_texts(catalogue: Catalogue, tally: Tally) -> Iterator[tuple[int, tuple[str, str]]]:
    """Yield (line number, (original, translation)) for each translated message of a PO file.

    The other entries are counted in `tally`. A fuzzy translation is among those, because no
    translator has yet approved it.
    """
    if catalogue.obsolete:
        tally.left_out["obsolete"] += catalogue.obsolete
    singular = singular_form(catalogue.header)
    for entry in catalogue.entries:
        if "fuzzy" in entry.flags:
            tally.left_out["fuzzy"] += 1
        elif not any(map(trim, entry.translations.values())):
            tally.left_out["untranslated"] += 1
        else:
            for texts in texts_of_forms(entry, singular):
                yield entry.line_number("msgid"), texts


def texts_of_forms(entry: Entry, singular: int | None) -> Iterator[tuple[str, str]]:
    """Yield (original, translation) for each plural form of a PO entry, up to its last translated.

    The form numbered `singular` translates the msgid, and all others the msgid_plural.
    """
    msgid = entry.strings["msgid"]
    msgid_plural = entry.strings.get("msgid_plural", msgid)
    translations = entry.translations
    last_form = max(form for form, translation in translations.items() if translation)
    for form in range(last_form + 1):
        original = msgid if form == singular else msgid_plural
        yield original, translations.get(form, "")


def singular_form(header: str) -> int | None:
    """The index of the plural form that a PO header's rule gives to the number 1.

    It is 0 in German and 1 in Arabic. It is None in a language with no singular, such as Chinese.
    """
    form_of = plural_function(header)
    if form_of is None:
        return 0  # As in English, which is gettext's default.
    has_singular = form_of(1) != form_of(2) or form_of(1) != form_of(5)
    return form_of(1) if has_singular else None
