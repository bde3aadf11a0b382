"""What a translated catalogue must share with its source."""

from annotated_mt.documents.po.directives import Directives
from annotated_mt.documents.po.sphinx import sphinx_markup
from annotated_mt.errors import InputError
from annotated_mt.formats.po import Entry, parse_po


def same_structure(source: str, output: str) -> bool:
    """Whether a catalogue still has the entries of its source, and safe translations in them."""
    before = parse_po(source.split("\n"), "source").entries
    try:
        after = parse_po(output.split("\n"), "output").entries
    except InputError:
        return False
    return len(before) == len(after) and all(map(is_same_entry, before, after))


def is_same_entry(before: Entry, after: Entry) -> bool:
    """Whether an entry has its originals, and each new draft in it has the markup of one of them.

    A translation that is not fuzzy was approved by a person, who may have changed the markup.
    """
    keywords = ("msgctxt", "msgid", "msgid_plural")
    if any(before.strings.get(keyword) != after.strings.get(keyword) for keyword in keywords):
        return False
    drafts = set(after.translations.values()) - {"", *before.translations.values()}
    if not drafts or "fuzzy" not in after.flags:
        return True
    originals = [text for key, text in after.strings.items() if key.startswith("msgid")]
    markups = [markup_of(original, after) for original in originals]
    return all(markup_of(draft, after) in markups for draft in drafts)


def markup_of(message: str, entry: Entry) -> tuple[object, ...]:
    """The placeholders, markup of Sphinx and final line break in one of an entry's texts."""
    signature = Directives(entry.flags).signature(message)
    return signature, sphinx_markup(message), message.endswith("\n")
