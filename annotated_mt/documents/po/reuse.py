"""Filling the entries of a catalogue with the memory's exact matches."""

from collections import Counter

from annotated_mt.documents.po.directives import Directives
from annotated_mt.documents.po.header import PluralRule, plural_rule
from annotated_mt.formats.po import SAMPLE_NUMBERS, Entry
from annotated_mt.memory.memory import ApprovedEntry, Memory, MemoryPair

FEWEST_NUMBERS_TO_NAME = 5  # To msgfmt, a form for so many numbers can't leave the number out.


def approved_match(entry: Entry, memory: Memory) -> MemoryPair | None:
    """What the memory has for this very entry: the same msgid, plural and context."""
    strings = entry.strings
    return memory.match_in_context(
        strings.get("msgctxt"), strings["msgid"], strings.get("msgid_plural")
    )


def approved_forms(entry: Entry, match: MemoryPair, rule: PluralRule) -> dict[str, str] | None:
    """The translations of a match by their keywords in the entry, such as `msgstr[1]`.

    It is None if the match lacks one of the plural forms that `rule` asks for.
    """
    if match.entry is None:
        return {"msgstr": with_ends_of(entry.strings["msgid"], match.target)}
    if match.entry.msgid_plural is None:
        return {"msgstr": match.entry.forms[0]}
    forms = {f"msgstr[{form}]": form_for(form, rule, match.entry) for form in range(rule.forms)}
    return forms if all(forms.values()) else None


def form_for(form: int, rule: PluralRule, old_entry: ApprovedEntry) -> str:
    """The translation in an old entry for the numbers that take `form` by `rule`, or "".

    Its catalogue may have another rule, which counts the forms differently.
    """
    old_rule = plural_rule(old_entry.header) or rule
    numbers = [number for number in SAMPLE_NUMBERS if rule.form_of(number) == form]
    # Some rules have a form for fractions or millions, which none of our numbers takes.
    old_forms = set(map(old_rule.form_of, numbers)) or {min(form, old_rule.forms - 1)}
    texts = {dict(enumerate(old_entry.forms)).get(old_form, "") for old_form in old_forms}
    return texts.pop() if len(texts) == 1 else ""


def with_ends_of(original: str, translation: str) -> str:
    """A trimmed translation, with the white space that its original has at either end."""
    before, _, after = original.partition(original.strip())
    return before + translation + after


def is_safe_to_approve(entry: Entry, forms: dict[str, str], rule: PluralRule) -> bool:
    """Whether these translations of an entry would pass `msgfmt --check-format`.

    They must take the arguments of the original, and start and end with a line break if it does.
    A plural form for a few numbers may take fewer, as "One file" does.
    """
    directives = Directives(entry.flags)
    msgid = entry.strings["msgid"]
    expected = directives.arguments(entry.strings.get("msgid_plural", msgid))
    numbers_of_form = Counter(f"msgstr[{rule.form_of(number)}]" for number in SAMPLE_NUMBERS)
    for keyword, text in forms.items():
        arguments = directives.arguments(text)
        is_rare_form = keyword != "msgstr" and numbers_of_form[keyword] < FEWEST_NUMBERS_TO_NAME
        if not (arguments <= expected if is_rare_form else arguments == expected):
            return False
        if any((text[end] == "\n") != (msgid[end] == "\n") for end in (0, -1)):
            return False
    return True
