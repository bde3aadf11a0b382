"""Files that are plainly not lines of text, which a translation line by line would destroy."""

import re
from pathlib import Path

from annotated_mt.errors import InputError
from annotated_mt.formats.text import ending_of, read_text

# The formats that we can't translate, each with its endings.
ENDINGS = {
    "XML": ".xml .tmx .tbx .ts .resx .resw .svg .dita .ditamap .ttml .dfxp .plist .stringsdict",
    "JSON": ".json .jsonl .ndjson .json5 .arb .xcstrings .ipynb",
    "a file of settings or messages": ".yaml .yml .toml .ini .properties .strings .ftl .mo",
    "in a markup language": ".rst .adoc .asciidoc .tex .org .rtf",
    "an office document": ".doc .docx .odt .xls .xlsx .ods .ppt .pptx .odp .pdf .epub .idml",
    "in a format of subtitles other than SRT and WebVTT": ".ass .ssa .sbv .sub .smi",
}
# How a file in each format starts, whatever its ending. The first that matches counts. A line of
# text may start with a tag or a bracket too, so these ask for more.
STARTS = {
    "xliff": r"(?:<[?!][^>]*>\s*)*<xliff\b",
    "html": r"(?i:(?:<[?!][^>]*>\s*)*?<(?:!doctype html|html)\b)",
    "vtt": r"WEBVTT\b",
    "srt": r"\d+\s+\d+:\d\d:\d\d[,.]\d+ --> ",
    "po": r'(?:#.*\n|\r?\n)*+(?:msgctxt|msgid) "',
    "XML": r"<\?xml\b|<!DOCTYPE\b|<[\w:.-]+(?:\s[^<>]*)?>\s*\n\s*<[\w!]|<[^<>]*\sxmlns\b",
    "JSON": r'(?:\[\s*)*\{\s*"(?:[^"\\]|\\.)*"\s*:|\[\s*"(?:[^"\\]|\\.)*"\s*(?:,\s*"|\]\s*\Z)',
    "in a markup language": r"\{\\rtf|(?:%.*\n|\r?\n)*+\\documentclass\b",
    "an office document": r"%PDF-",
}


def refuse_other_format(path: Path, encoding: str) -> None:
    """Refuse to translate a file line by line if its ending or start forbids it."""
    for description, endings in ENDINGS.items():
        if ending_of(path) in endings.split():
            raise refusal(path, description)
    start = next(read_text(path, encoding), "").lstrip()
    for description, pattern in STARTS.items():
        if re.match(pattern, start):
            raise refusal(path, description)


def refusal(path: Path, description: str) -> InputError:
    """The error for a file in another format, which is a key of `STARTS` or of `ENDINGS`."""
    if description in ENDINGS:
        remedy = "Convert it to PO, XLIFF, HTML or Markdown"
    else:
        remedy = f"Add --as {description}"
        description = f"a document in the format {description}"
    return InputError(
        f"{path} is {description}, which a translation line by line would break. {remedy}, or "
        "add --as text to translate its lines all the same."
    )
