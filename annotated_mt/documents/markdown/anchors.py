"""Links to headings, which must still lead there when the headings are translated.

A generator makes a heading's id of its words, as `fresh-water` of "Fresh water", and each has its
own rules for that. So we don't work out new ids. A heading that a link points at gets an empty
anchor with the id that the link uses, and the link stays as it is.
"""

import html
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from markdown_it.token import Token

from annotated_mt.documents.passage import Job
from annotated_mt.documents.site import is_myst, link_targets

# The two forms of anchor. Sphinx does not look into HTML, so it needs a target of MyST.
ANCHOR = re.compile(r'<a id="[^"]*"></a>|^\(\S+\)=\n', re.MULTILINE)
# An id that a page gives explicitly: in an attribute, after a heading, or as a target of MyST.
EXPLICIT_ID = re.compile(
    r"""(?:\s(?:id|name)=["']?|\{(?::|/\*)? *#|^\((?=\S+\)=))([^\s"'<>})]+)""", re.MULTILINE
)
HEADING_ID = re.compile(r"\{[^{}]*#[^{}]+\}\Z")  # It replaces the id that the words would give.
FINAL_ATTRIBUTES = re.compile(r"(?: *\{[^{}]*\})?\Z")  # They must stay at the end of a heading.


def is_for_sphinx(text: str, job: Job) -> bool:
    return job.site.is_sphinx or is_myst(text)


def linked_ids(text: str, job: Job) -> set[str]:
    """The ids in a page that its own links, or those of its site, may point at."""
    targets = link_targets(text) | job.site.targets
    # Most generators can give a page an address that is unlike its file's name, so any link counts.
    # Sphinx can't, and warns of a target that two pages have.
    if is_for_sphinx(text, job):
        return {target.id for target in targets if target.page in ("", Path(job.name).stem)}
    return {target.id for target in targets}


def anchors_of_headings(
    tokens: Sequence[Token], text: str, ids: Iterable[str]
) -> dict[int, list[str]]:
    """Find the headings that these ids stand for, unless the page's `text` defines them explicitly.

    The result maps the index of the token with a heading's text to its ids.
    """
    ids_by_letters = defaultdict(list)
    for linked in sorted(set(ids) - set(EXPLICIT_ID.findall(text))):
        ids_by_letters[letters_of(linked)].append(linked)
    anchors = {}
    earlier = Counter[str]()
    for index, token in enumerate(tokens, start=1):
        if token.type == "heading_open" and not HEADING_ID.search(tokens[index].content):
            letters = heading_letters(tokens[index].children or [])
            # Generators number the headings that repeat an earlier one, as in `usage-1`.
            number = str(earlier[letters] or "")
            earlier[letters] += 1
            anchors[index] = ids_by_letters.pop(letters + number, [])
    return anchors


def heading_letters(tokens: Sequence[Token]) -> str:
    """The letters and digits from which a generator makes the id of a heading with these tokens."""
    parts = []
    for token in tokens:
        if token.type in ("text", "text_special", "code_inline"):
            parts.append(letters_of(token.content))
        elif token.type == "span":
            parts.append(heading_letters(token.children or []))
        elif token.type == "copied" and "`" in token.content:  # A role shows its content.
            parts.append(letters_of(token.content.partition("`")[2]))
    return "".join(parts)


def letters_of(text: str) -> str:
    """A text's letters and digits, in lower case and without accents. All generators keep those."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


def with_anchors(heading: str, ids: Iterable[str]) -> str:
    """A heading's Markdown with an anchor for each id after its words."""
    anchors = "".join(f'<a id="{html.escape(linked)}"></a>' for linked in ids)
    return FINAL_ATTRIBUTES.sub(lambda attributes: anchors + attributes[0], heading, count=1)


def myst_targets(ids: Iterable[str]) -> str:
    """The lines that give these ids to the heading below them, in Sphinx."""
    return "".join(f"({linked})=\n" for linked in ids)
