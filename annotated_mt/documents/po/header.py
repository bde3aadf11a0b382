"""The header of a translated catalogue, which must name its language, plurals and charset."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from babel.messages.plurals import DEFAULT_PLURAL, PLURALS

from annotated_mt.documents.passage import Job
from annotated_mt.formats.po import (
    SAMPLE_NUMBERS,
    Catalogue,
    header_field,
    language_of_path,
    plural_function,
)
from annotated_mt.languages import language_code


class PluralRule(NamedTuple):
    forms: int  # How many plural forms the language has.
    form_of: Callable[[int], int]  # The form that a number of things takes.


def target_header(catalogue: Catalogue, job: Job) -> str:
    """The catalogue's header with the fields that its translation needs. The other fields stay.

    A template gets the target's language and plural rule. A catalogue that is for some language
    already keeps both, and is refused if that language is not the model's target.
    """
    header = catalogue.header
    has_translations = any(any(entry.translations.values()) for entry in catalogue.entries)
    language = header_field(header, "Language")
    if not language and has_translations:
        language = language_of_path(Path(job.name))
    names_no_target = language in ("", "LANGUAGE") or job.is_source(language)
    is_template = names_no_target and not has_translations
    job.check_languages(
        catalogue.header_entry.start + 1 if catalogue.header_entry else 1,
        source=header_field(header, "X-Source-Language"),
        target="" if is_template else language,
    )

    header = with_field(header, "Content-Type", "text/plain; charset=UTF-8")
    if not header_field(header, "MIME-Version"):
        header = with_field(header, "MIME-Version", "1.0")
    header = with_field(header, "Content-Transfer-Encoding", "8bit")
    if is_template or not header_field(header, "Language"):
        header = with_field(header, "Language", job.tgt.replace("-", "_"))
    if is_template or plural_rule(header) is None:
        header = with_field(header, "Plural-Forms", plural_forms_for(job))
    return header


def with_field(header: str, name: str, value: str) -> str:
    """A PO header with this field replaced or added. A value that differs only in case stays."""
    if header_field(header, name).lower() == value.lower():
        return header
    changed, replacements = re.subn(rf"(?im)^{name}:.*", f"{name}: {value}", header)
    return changed if replacements else f"{header.rstrip()}\n{name}: {value}\n".lstrip()


def plural_forms_for(job: Job) -> str:
    """The `Plural-Forms` of the memory's first catalogue, or else the language's usual ones."""
    for header in job.memory.headers if job.memory else ():
        if plural_rule(header):
            return header_field(header, "Plural-Forms")
    return standard_plural_forms(job.tgt)


def standard_plural_forms(language: str) -> str:
    """The `Plural-Forms` of a language, from Babel's table.

    A language that is not in the table gets the rule of English, as it does in gettext.
    """
    with_region = PLURALS.get(language.replace("-", "_"))
    forms, expression = with_region or PLURALS.get(language_code(language), DEFAULT_PLURAL)
    return f"nplurals={forms}; plural={expression};"


def plural_rule(header: str) -> PluralRule | None:
    """The number of plural forms that a PO header declares, and the function that picks one.

    It is None if the header has no such rule, or one that picks a form which does not exist.
    """
    declared = re.search(r"nplurals\s*=\s*([1-9])\s*;", header_field(header, "Plural-Forms"))
    form_of = plural_function(header)
    if not declared or not form_of:
        return None
    forms = int(declared[1])
    if all(0 <= form_of(number) < forms for number in SAMPLE_NUMBERS):
        return PluralRule(forms, form_of)
    return None
