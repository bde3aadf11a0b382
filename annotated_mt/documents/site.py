"""What the translation of one page must know about the other pages in its folder."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

# The target of a link, of a link's definition or of an `href`, if it has an id and no scheme.
LINK_TO_ID = re.compile(
    r"""(?:\]\(|\]:|\bhref=)\s*["'<]?(?P<path>[^\s:#()"'<>]*)#(?P<id>[^\s()"'<>]+)"""
)
# What only MyST, the Markdown of Sphinx, has: one of these directives or roles, or a target.
MYST_SYNTAX = re.compile(
    r"^(?:`{3,}|:{3,})\{(?:toctree|eval-rst|include)\}|(?<!`)\{(?:ref|doc)\}`|^\(\S+\)=$",
    re.MULTILINE,
)


class LinkTarget(NamedTuple):
    page: str  # The name of its file, without folders and ending. It is "" within the same page.
    id: str


class Site(NamedTuple):
    """The pages that are translated together. By default there are none but the one at hand."""

    targets: frozenset[LinkTarget] = frozenset()  # Of the links from one page into another.
    is_sphinx: bool = False


def site_of(pages: Iterable[str]) -> Site:
    """Describe a site by the texts of its pages, in Markdown or HTML."""
    targets: set[LinkTarget] = set()
    is_sphinx = False
    for text in pages:
        targets.update(target for target in link_targets(text) if target.page)
        is_sphinx = is_sphinx or is_myst(text)
    return Site(frozenset(targets), is_sphinx)


def link_targets(text: str) -> set[LinkTarget]:
    """The places within the site's pages that the links in some Markdown or HTML point at."""
    return {
        LinkTarget(PurePosixPath(unquote(link["path"])).stem or link["path"], unquote(link["id"]))
        for link in LINK_TO_ID.finditer(text)
    }


def is_myst(text: str) -> bool:
    return bool(MYST_SYNTAX.search(text))
