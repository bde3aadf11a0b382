"""Sample pairs, and ways to save them that use none of the package's code."""

import csv
import io
import json
from xml.sax.saxutils import escape

import openpyxl
import pyarrow
import pyarrow.parquet

PAIRS = [
    ("A dog, running.", "Ein Hund; er läuft."),
    ('"Stop," she said.', '"Halt", sagte sie.'),
    ("NA", "null"),
    ("None", "007"),
    ("Two\nlines", "Zwei\tZellen"),
    ("<b>1.50 & more</b>", "1,50"),
]
RECORDS = [{"en": source, "de": target} for source, target in PAIRS]


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def tmx(body, prolog=""):
    return f'<?xml version="1.0"?>\n{prolog}<tmx><header/><body>\n{body}</body></tmx>'


def unit(**texts):
    variants = (
        f'<tuv xml:lang="{k.replace("_", "-")}"><seg>{v}</seg></tuv>' for k, v in texts.items()
    )
    return f"<tu>{''.join(variants)}</tu>\n"


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def write(path, pairs):
    """Save pairs by the path's ending, with a writer that is not ours."""
    records = [{"en": source, "de": target} for source, target in pairs]
    rows = [("en", "de"), *pairs]
    if path.suffix == ".xlsx":
        workbook(path, pairs=rows)
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    else:
        text = {
            ".csv": delimited(rows),
            ".tsv": delimited(rows, delimiter="\t"),
            ".json": json.dumps(records, indent=1),
            ".jsonl": "".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records),
            ".tmx": tmx("".join(unit(en=escape(a), de=escape(b)) for a, b in pairs)),
        }[path.suffix]
        path.write_bytes(text.encode())
    return path
