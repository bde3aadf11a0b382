"""The forms that a file's ending does not show, told by how the file starts."""

import re
from itertools import islice
from pathlib import Path

from annotated_mt.formats.text import ending_of, explain_read_errors, first_text, read_lines

PROLOG = r"(?:\s|<\?[^>]*>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\]\s*)?>)*+"
ROOT = re.compile(rf"{PROLOG}<(?:\w+:)?(\w+)[\s>]", re.DOTALL | re.IGNORECASE)
TRIPLE_BAR = re.compile(r"(?<!\|)\|\|\|(?!\|)")


def root_element(path: Path, encoding: str) -> str:
    """Its name in lower case, or nothing if the file is not markup or can be read only once."""
    with explain_read_errors(path):
        found = path.is_file() and ROOT.match(first_text(path, encoding))
    return found[1].lower() if found else ""


def wmt_form(path: Path, encoding: str) -> str:
    """`xml`, `sgml`, or nothing if this is not a WMT test set."""
    root = root_element(path, encoding)
    if root == "dataset":
        return "xml"
    is_sgml = root in ("srcset", "refset", "tstset", "mteval")
    return "sgml" if is_sgml or (root and ending_of(path) in (".sgm", ".sgml")) else ""


def has_triple_bars(path: Path, encoding: str, *, may_be_table: bool) -> bool:
    """Whether most lines are `source ||| target`. In a table, bars may be text or empty cells."""
    lines = [line for line in islice(read_lines(path, encoding), 200) if line.strip()]
    if not may_be_table:
        return sum(bool(TRIPLE_BAR.search(line)) for line in lines) > len(lines) / 2
    barred = [" ||| " in f" {line} " and "\t" not in line.strip() for line in lines]
    return sum(barred) > len(lines) / 2 and barred[0]  # A first line without them is a header.
