"""Telling the formats that have no ending of their own, by how a file starts."""

import re
from itertools import islice
from pathlib import Path

from annotated_mt.formats.delimited import TRIPLE_BAR
from annotated_mt.formats.text import ending_of, explain_read_errors, first_text, read_lines

# What may stand before the root element: space, an XML declaration, comments and a DOCTYPE.
PROLOG = r"(?:\s|<\?[^>]*>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\]\s*)?>)*+"
ROOT_TAG = re.compile(rf"{PROLOG}<(?:\w+:)?(\w+)[\s>]", re.DOTALL | re.IGNORECASE)
SGML_ROOTS = ("srcset", "refset", "tstset", "mteval")
SGML_ENDINGS = (".sgm", ".sgml")
SAMPLED_LINES = 200  # The number of lines in which triple bars are looked for.


def root_element(path: Path, encoding: str) -> str:
    """The name of an XML or SGML file's outermost element in lower case, or "" for other files.

    A pipe also gives "", because looking at its start would use that up.
    """
    with explain_read_errors(path):
        if not path.is_file():
            return ""
        root = ROOT_TAG.match(first_text(path, encoding))
    return root[1].lower() if root else ""


def wmt_form(path: Path, encoding: str) -> str:
    """Which of the formats of WMT's test sets a file is in: "xml", "sgml", or "" for neither."""
    root = root_element(path, encoding)
    if root == "dataset":
        return "xml"
    if root in SGML_ROOTS or (root and ending_of(path) in SGML_ENDINGS):
        return "sgml"
    return ""


def has_triple_bars(path: Path, encoding: str, *, may_be_table: bool) -> bool:
    """Whether most of a file's first lines have the form `source ||| target`.

    In a file that may be a TSV or CSV table, bars could be text or the delimiters of empty cells.
    There they count only with spaces around them and in lines without tabs, and the first line
    must have them, since it would otherwise be a header.
    """
    lines = [line for line in islice(read_lines(path, encoding), SAMPLED_LINES) if line.strip()]
    if not may_be_table:
        return sum(bool(TRIPLE_BAR.search(line)) for line in lines) > len(lines) / 2
    has_bars = [" ||| " in f" {line} " and "\t" not in line.strip() for line in lines]
    return sum(has_bars) > len(lines) / 2 and has_bars[0]
