"""gettext catalogues and templates. Empty translations are filled, and marked fuzzy."""

import gettext
import re
from collections.abc import Callable
from pathlib import Path

from babel.messages.plurals import DEFAULT_PLURAL, PLURALS

from annotated_mt.corpus.readers.po import language_of_path
from annotated_mt.documents import po_accelerators as accelerators
from annotated_mt.documents.catalogue import Catalogue, Entry, statement
from annotated_mt.documents.codes import Piece
from annotated_mt.documents.passage import Document, Job, Passage, laid_out
from annotated_mt.documents.po_directives import Directives
from annotated_mt.languages import language_code
from annotated_mt.translation.segment import Problem

UNSAFE = Problem(
    "placeholder", "the translation has other format directives, so the entry is left untranslated."
)


class Message:
    """A msgid or a msgid_plural."""

    def __init__(self, entry: Entry, keyword: str, marks: accelerators.Accelerators) -> None:
        self.original, self.directives = entry.strings[keyword], Directives(entry.flags)
        text, self.accelerator = marks.take_out(self.original)
        pieces = [
            part
            for piece in self.directives.pieces(text)
            for part in (laid_out(piece) if isinstance(piece, str) else [piece])
        ]
        start = " ".join(self.original.split())
        label = f'"{start[:40]}{"…" * (len(start) > 40)}"'
        self.passage = Passage(pieces, entry.places[keyword][0] + 1, label)

    def translation(self) -> str:
        """Empty if it would not be safe to use."""
        pieces: list[Piece] = self.passage.translation
        if self.accelerator:
            pieces = accelerators.put_back(pieces, self.accelerator)
        text = "".join(self.directives.escaped(p) if isinstance(p, str) else p.data for p in pieces)
        if self.directives.signature(text) != self.directives.signature(self.original):
            self.passage.problems.append(UNSAFE)
            return ""
        return text


def read_po(text: str, job: Job) -> Document:
    catalogue = Catalogue(text, job)
    if not catalogue.entries:
        raise job.error(1, "there is no msgid in this file. Check that it is the right one.")
    headers = [e for e in catalogue.entries if not e.strings["msgid"] and "msgctxt" not in e.places]
    entries = [entry for entry in catalogue.entries if entry.strings["msgid"]]
    old = headers[0].strings.get("msgstr", "") if headers else ""
    is_begun = any(entry.is_translated for entry in entries)
    header = fitted_header(old, is_begun, headers[0].start + 1 if headers else 1, job)
    rule = plural_rule(header)
    assert rule is not None
    originals = [entry.strings["msgid"] for entry in entries]
    marks = accelerators.Accelerators(originals, field(header, "X-Accelerator-Marker"))

    work: list[tuple[Entry, dict[str, str], dict[str, Message]]] = []
    for entry in entries:
        forms = {k: v for k, v in forms_of(entry, *rule).items() if not entry.strings.get(k)}
        if forms:
            messages = {key: Message(entry, key, marks) for key in sorted(set(forms.values()))}
            work.append((entry, forms, messages))

    def write() -> str:
        for entry, forms, messages in work:
            texts = {keyword: message.translation() for keyword, message in messages.items()}
            for keyword, original in forms.items():
                catalogue.set(entry, keyword, texts[original] if all(texts.values()) else "")
            if all(texts.values()):
                catalogue.mark_fuzzy(entry)
            for (
                keyword,
                places,
            ) in entry.places.items():  # A template has two, whatever the language.
                if (
                    keyword[6:7] == "["
                    and int(keyword[7]) >= rule[0]
                    and not entry.strings[keyword]
                ):
                    catalogue.replace(places, [])
        if not headers:
            return "\n".join(['msgid ""', *statement("msgstr", header), "", catalogue.text()])
        if header != old:
            catalogue.set(headers[0], "msgstr", header)
        return catalogue.text()

    passages = [message.passage for _, _, messages in work for message in messages.values()]
    return Document(passages, write, len(entries) - len(work))


def forms_of(entry: Entry, count: int, form_of: Callable[[int], int]) -> dict[str, str]:
    """The original that each msgstr is made from."""
    if "msgid_plural" not in entry.strings:
        return {"msgstr": "msgid"}
    forms = {f"msgstr[{form}]": "msgid_plural" for form in range(count)}
    directives = Directives(entry.flags)
    (order, names), (plural_order, plural_names) = (
        directives.signature(entry.strings[keyword]) for keyword in ("msgid", "msgid_plural")
    )
    # "One file" will do only where its form is not also that of 21 files, as it is in Russian.
    is_only_one = all(form_of(n) != form_of(1) for n in (0, *range(2, 122)))
    is_alike = (order, names) == (plural_order, plural_names)
    may_lack = order == plural_order or (not order and "python-format" not in entry.flags)
    if count > 1 and (is_alike or (is_only_one and may_lack and names <= plural_names)):
        forms[f"msgstr[{form_of(1)}]"] = "msgid"
    return forms


def fitted_header(header: str, is_begun: bool, line: int, job: Job) -> str:
    """With the target's language and plural rule. The rest stays."""
    language = field(header, "Language")
    if not language and is_begun:
        language = language_of_path(Path(job.name))
    is_template = not is_begun and (language in ("", "LANGUAGE") or job.is_source(language))
    # A catalogue seldom names the language of its originals. By convention it is English, so
    # only a Language that is not the model's target shows a slip.
    job.check_languages(line, field(header, "X-Source-Language"), "" if is_template else language)
    fields = {"Content-Type": "text/plain; charset=UTF-8"}
    fields |= {} if field(header, "MIME-Version") else {"MIME-Version": "1.0"}
    fields["Content-Transfer-Encoding"] = "8bit"
    if is_template or not field(header, "Language"):
        fields["Language"] = job.tgt.replace("-", "_")
    if is_template or plural_rule(header) is None:
        fields["Plural-Forms"] = plural_forms(job.tgt)
    for name, value in fields.items():
        if field(header, name).lower() != value.lower():
            header, found = re.subn(rf"(?im)^{name}:.*", f"{name}: {value}", header)
            if not found:
                header = f"{header.rstrip()}\n{name}: {value}\n".lstrip()
    return header


def plural_forms(language: str) -> str:
    """From Babel's table. A language that is not in it gets the rule of English, as in gettext."""
    rules = (PLURALS.get(code) for code in (language.replace("-", "_"), language_code(language)))
    count, rule = next(filter(None, rules), DEFAULT_PLURAL)
    return f"nplurals={count}; plural={rule};"


def field(header: str, name: str) -> str:
    found = re.search(rf"(?im)^{name}:(.*)", header)
    return found[1].strip() if found else ""


def plural_rule(header: str) -> tuple[int, Callable[[int], int]] | None:
    """How many forms there are, and which one a number takes."""
    found = re.search(
        r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)", field(header, "Plural-Forms")
    )
    try:
        if found and all(0 <= gettext.c2py(found[2])(n) < int(found[1]) for n in range(122)):
            return int(found[1]), gettext.c2py(found[2])
    except (ValueError, ArithmeticError):  # A template has `plural=EXPRESSION`.
        pass
    return None
