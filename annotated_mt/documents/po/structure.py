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
    directives = Directives(after.flags)

    def markup(message: str) -> tuple[object, ...]:
        """The placeholders, the markup of Sphinx and the final line break, which msgfmt checks."""
        return directives.signature(message), sphinx_markup(message), message.endswith("\n")

    originals = [markup(text) for key, text in after.strings.items() if key.startswith("msgid")]
    return all(markup(draft) in originals for draft in drafts)
