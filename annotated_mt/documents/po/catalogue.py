"""gettext catalogues and templates (PO files).

Empty and stale translations are filled. They are marked fuzzy, which is gettext's flag for "to be
reviewed", unless the memory has them for that very entry. Only those entries and the header change.
"""

from collections.abc import Mapping
from typing import NamedTuple

from annotated_mt.documents.codes import Chunk, split_strings
from annotated_mt.documents.origins import ReusedPassage, origin_note, stale_notes
from annotated_mt.documents.passage import Document, Job, Passage, with_layout_codes
from annotated_mt.documents.po.accelerators import Accelerators, with_accelerator
from annotated_mt.documents.po.directives import Directives
from annotated_mt.documents.po.editor import CatalogueEditor
from annotated_mt.documents.po.header import PluralRule, plural_rule, target_header
from annotated_mt.documents.po.reuse import (
    approved_forms,
    approved_match,
    is_safe_to_approve,
    with_ends_of,
)
from annotated_mt.documents.po.sphinx import sphinx_chunks, with_markup_set_apart
from annotated_mt.documents.po.stale import StaleEntries
from annotated_mt.documents.po.structure import markup_of, same_structure
from annotated_mt.formats.po import (
    SAMPLE_NUMBERS,
    Entry,
    escape_string,
    header_field,
    parse_po,
    statement_lines,
    unescape_high_bytes,
)
from annotated_mt.memory.memory import Memory
from annotated_mt.translation.segment import Problem

LABEL_LENGTH = 40  # A warning names an entry by this many characters of its original.
OTHER_DIRECTIVES = Problem(
    "placeholder", "the translation has other format directives, so the entry is left untranslated."
)
UNSAFE_MATCH = Problem(
    "placeholder",
    "the memory's translation has other format directives or final line breaks, and is not used.",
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


class ReusedMessage(NamedTuple):
    """A msgid or a msgid_plural whose translation the memory has."""

    passage: ReusedPassage

    def translation(self) -> str:
        return self.passage.reused


class Filling(NamedTuple):
    """An entry that gets new translations."""

    entry: Entry
    messages: Mapping[str, Message | ReusedMessage]  # By the msgstr that each is written to.
    is_approved: bool  # All of it was approved for this very entry, so it needs no review.
    earlier_msgid: str | None  # If the entry is stale, what its translation was made for.

    @property
    def passages(self) -> list[Passage]:
        """Those of its messages. Several plural forms may share one."""
        return list(dict.fromkeys(message.passage for message in self.messages.values()))


def read_po(text: str, job: Job) -> Document:
    """Parse a PO file into a document: the passages to translate, and a way to write them back.

    There is a passage for each original whose translation is empty or stale. A file for other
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
    memory = job.memory or Memory([])
    stale_entries = StaleEntries(catalogue, lines, memory)

    fillings = []
    fuzzy_left = 0
    for entry in catalogue.entries:
        earlier_msgid = stale_entries.earlier_msgid(entry)
        if filling := plan_filling(entry, earlier_msgid, rule, accelerators, memory):
            fillings.append(filling)
        elif "fuzzy" in entry.flags:
            fuzzy_left += 1

    def write() -> str:
        """The PO file with the new translations, and with a header for the target language."""
        editor = CatalogueEditor(lines)
        for filling in fillings:
            fill_entry(editor, filling, rule.forms)
        if not catalogue.header_entry:
            return "\n".join(['msgid ""', *statement_lines("msgstr", header), "", editor.text()])
        if header != catalogue.header:
            editor.set(catalogue.header_entry, "msgstr", header)
        return editor.text()

    return Document(
        [passage for filling in fillings for passage in filling.passages],
        write,
        same_structure,
        left_alone=len(catalogue.entries) - len(fillings),
        fuzzy_left=fuzzy_left,
    )


def plan_filling(
    entry: Entry,
    earlier_msgid: str | None,
    rule: PluralRule,
    accelerators: Accelerators,
    memory: Memory,
) -> Filling | None:
    """Decide where each missing translation of an entry comes from. None means that none is.

    If there is an `earlier_msgid`, the entry is stale, and all its translations count as missing.
    """
    all_originals = originals_of_forms(entry, rule)
    originals = {
        msgstr: keyword
        for msgstr, keyword in all_originals.items()
        if earlier_msgid is not None or not entry.strings.get(msgstr)
    }
    if not originals:
        return None
    match = approved_match(entry, memory)
    forms = approved_forms(entry, match, rule) if match else None
    if forms and is_safe_to_approve(entry, forms, rule):
        reused = {
            msgstr: reused_message(entry, keyword, forms[msgstr])
            for msgstr, keyword in originals.items()
        }
        return Filling(entry, reused, originals == all_originals, earlier_msgid)
    drafts = {
        keyword: draft_message(entry, keyword, accelerators, memory)
        for keyword in sorted(set(originals.values()))
    }
    if forms:
        next(iter(drafts.values())).passage.problems.append(UNSAFE_MATCH)
    messages = {msgstr: drafts[keyword] for msgstr, keyword in originals.items()}
    return Filling(entry, messages, False, earlier_msgid)


def draft_message(
    entry: Entry, keyword: str, accelerators: Accelerators, memory: Memory
) -> Message | ReusedMessage:
    """The memory's translation of an original in some other context, or else one by the model."""
    original = entry.strings[keyword]
    if match := memory.exact_match(original):
        translation = with_ends_of(original, match)
        if markup_of(translation, entry) == markup_of(original, entry):
            return reused_message(entry, keyword, translation)
    return Message(entry, keyword, accelerators)


def reused_message(entry: Entry, keyword: str, translation: str) -> ReusedMessage:
    original = entry.strings[keyword]
    line = entry.line_number(keyword)
    return ReusedMessage(ReusedPassage(original, translation, line, label_of(original)))


def fill_entry(editor: CatalogueEditor, filling: Filling, plural_forms: int) -> None:
    """Write a PO entry's new translations with a note of their origin, and perhaps mark it fuzzy.

    If one of them has other placeholders than its original, none is written, and a stale entry
    stays as it was. Forms beyond the language's number of `plural_forms` are deleted, unless they
    hold a person's translation.
    """
    entry = filling.entry
    is_stale = filling.earlier_msgid is not None
    translations = {msgstr: message.translation() for msgstr, message in filling.messages.items()}
    is_safe = all(translations.values())
    if is_stale and not is_safe:
        return
    for msgstr, translation in translations.items():
        editor.set(entry, msgstr, translation if is_safe else "")
    if is_safe:
        notes = [origin_note(filling.passages)]
        old_texts = [text for text in entry.translations.values() if text]
        if filling.earlier_msgid is not None and old_texts != list(translations.values()):
            quoted = [f'"{escape_string(text)}"' for text in (filling.earlier_msgid, *old_texts)]
            notes += stale_notes(*quoted)
        editor.set_comments(entry, notes, is_fuzzy=not filling.is_approved)
    # A template has two plural forms, which is one too many for a language such as Chinese.
    for form, translation in entry.translations.items():
        if form >= plural_forms and (is_stale or not translation):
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
