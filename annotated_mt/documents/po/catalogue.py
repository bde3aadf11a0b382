"""gettext catalogues and templates (PO files).

Empty translations are filled and marked fuzzy, which is gettext's flag for "to be reviewed". Only
their lines and the header change.
"""

from typing import NamedTuple

from annotated_mt.documents.codes import Chunk, split_strings
from annotated_mt.documents.passage import Document, Job, Passage, with_layout_codes
from annotated_mt.documents.po.accelerators import Accelerators, with_accelerator
from annotated_mt.documents.po.directives import Directives
from annotated_mt.documents.po.header import PluralRule, plural_rule, target_header
from annotated_mt.documents.po.sphinx import sphinx_chunks, with_markup_set_apart
from annotated_mt.documents.po.structure import same_structure
from annotated_mt.formats.po import (
    SAMPLE_NUMBERS,
    Entry,
    header_field,
    parse_po,
    statement_lines,
    unescape_high_bytes,
)
from annotated_mt.translation.segment import Problem

LABEL_LENGTH = 40  # A warning names an entry by this many characters of its original.
OTHER_DIRECTIVES = Problem(
    "placeholder", "the translation has other format directives, so the entry is left untranslated."
)


class Message:
    """A msgid or a msgid_plural that is being translated.

    The model sees neither its accelerator, such as the & of `&File`, nor its format directives,
    such as `%s`. Both are put back into the translation.
    """

    def __init__(self, entry: Entry, keyword: str, accelerators: Accelerators) -> None:
        """Make a passage of a PO entry's original, whose `keyword` is `msgid` or `msgid_plural`.

        Its mark for a keyboard shortcut is set aside, and its placeholders become codes.
        """
        self.original = entry.strings[keyword]
        self.directives = Directives(entry.flags)
        text, self.accelerator = accelerators.take_out(self.original)
        chunks: list[Chunk] = [text]
        for split in (sphinx_chunks, self.directives.chunks, with_layout_codes):
            chunks = split_strings(chunks, split)
        self.passage = Passage(chunks, entry.line_number(keyword), label_of(self.original))

    def translation(self) -> str:
        """The translated text for a msgstr, with its placeholders and its shortcut's mark put back.

        If its placeholders, such as `%s`, differ from the original's, that could crash the program.
        Then it is "", and the passage gets a warning. It is also "" if the passage was rejected.
        """
        if self.passage.is_rejected:
            return ""
        chunks = with_markup_set_apart(self.passage.translation)
        if self.accelerator:
            chunks = with_accelerator(chunks, self.accelerator)
        text = "".join(
            self.directives.escaped(chunk) if isinstance(chunk, str) else chunk.data
            for chunk in chunks
        )
        if self.directives.signature(text) != self.directives.signature(self.original):
            self.passage.problems.append(OTHER_DIRECTIVES)
            return ""
        return text


class UntranslatedEntry(NamedTuple):
    entry: Entry
    originals: dict[str, str]  # For each empty msgstr, whether it is made of msgid or msgid_plural.
    messages: dict[str, Message]  # Those originals, by their keyword.


class CatalogueEditor:
    """Changes statements and flags in the text of a PO file, and leaves all other lines alone."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.replacements: dict[int, list[str]] = {}  # By the index of the line that they replace.

    def set(self, entry: Entry, keyword: str, text: str) -> None:
        """Set a PO entry's `msgstr` or other keyword to this text, adding it if it is missing."""
        if keyword in entry.places:
            self.delete(entry, keyword)
            self.replacements[entry.places[keyword][0]] = statement_lines(keyword, text)
        else:
            ending = self.replacements.setdefault(entry.end, [self.lines[entry.end]])
            ending.extend(statement_lines(keyword, text))

    def delete(self, entry: Entry, keyword: str) -> None:
        """Remove the lines of one keyword, such as `msgstr[1]`, and its string from a PO entry."""
        for index in entry.places[keyword]:
            self.replacements[index] = []

    def mark_fuzzy(self, entry: Entry) -> None:
        """Give a PO entry the flag `fuzzy`, by which gettext asks for a translation to be reviewed.

        It joins the entry's line of flags, or gets a new line where gettext would put one.
        """
        if "fuzzy" in entry.flags:
            return
        for index in entry.comments:
            line = self.lines[index].strip()
            if line.startswith("#,"):
                self.replacements[index] = ["#, fuzzy," + line.removeprefix("#,")]
                return
        # Flags come after all comments but those with `#|`, which quote an earlier msgid.
        earlier_msgid = (index for index in entry.comments if self.lines[index].startswith("#|"))
        index = next(earlier_msgid, entry.start)
        self.replacements[index] = ["#, fuzzy", self.lines[index]]

    def text(self) -> str:
        """The whole PO file, with the changes made so far."""
        edited: list[str] = []
        for index, line in enumerate(self.lines):
            edited += self.replacements.get(index, [line])
        return "\n".join(edited)


def read_po(text: str, job: Job) -> Document:
    """Parse a PO file into a document: the passages to translate, and a way to write them back.

    There is a passage for each original whose translation is still empty. A file for other
    languages than the model's is refused.
    """
    lines = text.split("\n")
    catalogue = parse_po(lines, job.name)
    if not catalogue.entries and not catalogue.header_entry:
        raise job.error(1, "there is no msgid in this file. Check that it is the right one.")
    lines = [unescape_high_bytes(line, catalogue.charset) for line in lines]
    header = target_header(catalogue, job)
    rule = plural_rule(header)
    assert rule is not None  # `target_header` has replaced a rule that is not usable.
    accelerators = Accelerators(
        [entry.strings["msgid"] for entry in catalogue.entries],
        declared_marks=header_field(header, "X-Accelerator-Marker"),
    )

    untranslated: list[UntranslatedEntry] = []
    for entry in catalogue.entries:
        originals = {
            msgstr: original
            for msgstr, original in originals_of_forms(entry, rule).items()
            if not entry.strings.get(msgstr)
        }
        if originals:
            keywords = sorted(set(originals.values()))
            messages = {keyword: Message(entry, keyword, accelerators) for keyword in keywords}
            untranslated.append(UntranslatedEntry(entry, originals, messages))

    def write() -> str:
        """The PO file with the new translations, and with a header for the target language."""
        editor = CatalogueEditor(lines)
        for untranslated_entry in untranslated:
            fill_entry(editor, untranslated_entry, rule.forms)
        if not catalogue.header_entry:
            return "\n".join(['msgid ""', *statement_lines("msgstr", header), "", editor.text()])
        if header != catalogue.header:
            editor.set(catalogue.header_entry, "msgstr", header)
        return editor.text()

    passages = [message.passage for entry in untranslated for message in entry.messages.values()]
    return Document(
        passages, write, same_structure, left_alone=len(catalogue.entries) - len(untranslated)
    )


def fill_entry(editor: CatalogueEditor, untranslated: UntranslatedEntry, plural_forms: int) -> None:
    """Write a PO entry's new translations and mark it fuzzy, which asks for a review.

    If one of them has other placeholders than its original, they all stay empty. Empty forms beyond
    the language's number of `plural_forms` are deleted.
    """
    entry, originals, messages = untranslated
    translations = {keyword: message.translation() for keyword, message in messages.items()}
    is_safe = all(translations.values())
    for msgstr, original in originals.items():
        editor.set(entry, msgstr, translations[original] if is_safe else "")
    if is_safe:
        editor.mark_fuzzy(entry)
    # A template has two plural forms, which is one too many for a language such as Chinese.
    for form, translation in entry.translations.items():
        if form >= plural_forms and not translation:
            editor.delete(entry, f"msgstr[{form}]")


def originals_of_forms(entry: Entry, rule: PluralRule) -> dict[str, str]:
    """Map each msgstr that a PO entry needs to the original to translate: msgid or msgid_plural.

    A model can't inflect for a given number, so all plural forms are made of the msgid_plural.
    Only the form for one thing is made of the msgid, where that is safe.
    """
    if "msgid_plural" not in entry.strings:
        return {"msgstr": "msgid"}
    originals = {f"msgstr[{form}]": "msgid_plural" for form in range(rule.forms)}
    if rule.forms > 1 and msgid_suits_singular(entry, rule):
        originals[f"msgstr[{rule.form_of(1)}]"] = "msgid"
    return originals


def msgid_suits_singular(entry: Entry, rule: PluralRule) -> bool:
    """Whether the translation of a PO entry's msgid can be the plural form that the number 1 takes.

    It can if it has the same placeholders as the msgid_plural. If it lacks the number, as "One
    file" does beside "%d files", the form must be for 1 alone. In Russian it is also the form for
    21.
    """
    directives = Directives(entry.flags)
    singular = directives.signature(entry.strings["msgid"])
    plural = directives.signature(entry.strings["msgid_plural"])
    if singular == plural:
        return True
    if any(rule.form_of(number) == rule.form_of(1) for number in SAMPLE_NUMBERS if number != 1):
        return False
    # C ignores arguments that no directive takes, but Python's `%` raises an error for them.
    may_drop_arguments = not singular.unnamed and "python-format" not in entry.flags
    unnamed_fit = singular.unnamed == plural.unnamed or may_drop_arguments
    return unnamed_fit and singular.named <= plural.named


def label_of(original: str) -> str:
    """The start of an original, on one line and in quotes, by which a warning names its entry."""
    text = " ".join(original.split())
    if len(text) > LABEL_LENGTH:
        text = text[:LABEL_LENGTH] + "…"
    return f'"{text}"'
