"""How the model gets to see a span, and how the span is found again in what it writes.

Each kind has a ladder of ways, from the most natural to the safest. A span that does not come
through moves one step up. Past the top, the model does not see it, and it is put in afterwards.
"""

import re
from collections import Counter
from itertools import count
from typing import NamedTuple

import regex
from babel import Locale, UnknownLocaleError
from babel.numbers import get_decimal_symbol, get_group_symbol

from annotated_mt.batching.augmentation import marker
from annotated_mt.corpus.glossary import uses
from annotated_mt.languages import language_code
from annotated_mt.translation.protect.patterns import ALNUM, DIGITS, LETTER, PLACEHOLDER, UNNAMED
from annotated_mt.translation.segment import STAND_IN, Span, Spans
from annotated_mt.vocabulary.vocabulary import Vocabulary

LADDERS = {
    "number": ("itself", "figure", "marker"),
    "term": ("itself", "target", "marker", "figure"),
    "bracket": ("round",),
    "prefix": (),
}
LONGEST_SHOWN = 24  # Characters. A longer span only distracts the model.
FIGURES = [n for n in range(23, 99) if n % 10 > 2 and n % 11]  # Seldom written out as words.
NUMBER, MARKER = regex.compile(DIGITS), regex.compile(r"\bX\d\d?\b")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def ladder(span: Span, vocabulary: Vocabulary) -> tuple[str, ...]:
    if span.kind == "tag" and span.partner:
        return ()
    ways = LADDERS.get(span.kind, ("itself", "marker", "figure"))
    is_opaque = span.kind in ("link", "path", "emoji", "unknown", "tag", "target")
    is_opaque |= span.kind != "term" and len(span.text) > LONGEST_SHOWN
    unreadable = {
        "itself": is_opaque or not is_readable(span.text, vocabulary),
        "target": not is_readable("".join(span.targets[:1]), vocabulary),
    }
    return tuple(way for way in ways if not unreadable.get(way))


def is_readable(text: str, vocabulary: Vocabulary) -> bool:
    return vocabulary.knows_all(text) or not vocabulary.lacks(text)


def choose_forms(text: str, spans: Spans, ways: dict[str, str]) -> dict[str, str]:
    """What the model sees for each stand-in. No marker is anything that the sentence has."""
    own = text + " ".join(spans[each].text + "".join(spans[each].targets) for each in ways)
    markers = (each for each in map(marker, count(1)) if each.lower() not in own.lower())
    figures = (str(n) for each in (FIGURES, count(123)) for n in each if str(n) not in own)
    forms = {}
    for stand_in, way in ways.items():
        span = spans[stand_in]
        if way in ("marker", "figure"):
            forms[stand_in] = next(markers if way == "marker" else figures)
        elif way == "round":
            forms[stand_in] = "(" if span.opens else ")"
        else:
            forms[stand_in] = span.targets[0] if way == "target" else span.readable * bool(way)
    return forms


def shown(text: str, forms: dict[str, str], ways: dict[str, str]) -> str:
    """The text for the model. A marker is kept apart from any word or number that it touches."""
    if not forms:
        return text

    def form(found: re.Match[str]) -> str:
        is_apart = ways[found[0]] in ("marker", "figure")
        return f"\0{forms[found[0]]}\0" if is_apart else forms[found[0]]

    text = STAND_IN.sub(form, text.replace("\0", " "))
    text = regex.sub(rf"(?V1)(?<={ALNUM})\0+(?={ALNUM})", " ", text).replace("\0", "")
    return regex.sub(r" +(?=[ ,.])", "", text).strip() if "" in forms.values() else text


def locate(
    output: str, spans: Spans, forms: dict[str, str], ways: dict[str, str]
) -> tuple[list[Edit], set[str]]:
    """The edits that put the stand-ins back, and the spans that were lost or repeated."""
    edits, failed, rest = [], set(), output
    groups: dict[str, list[str]] = {}
    terms = Counter[tuple[str, ...]]()
    for stand_in in filter(forms.get, forms):
        span = spans[stand_in]
        if span.kind == "term" and ways[stand_in] in ("itself", "target"):
            terms[span.targets] += 1
            failed |= {stand_in} if uses(output, span.targets) < terms[span.targets] else set()
        else:
            groups.setdefault(pattern_of(forms[stand_in], span, ways[stand_in]), []).append(
                stand_in
            )
    for pattern in sorted(groups, key=lambda each: -len(forms[groups[each][0]])):
        found, wanted = list(regex.finditer(pattern, rest, regex.V1)), groups[pattern]
        is_loose = spans[wanted[0]].kind == "bracket" or (
            ways[wanted[0]] == "itself" and spans[wanted[0]].kind == "number"
        )
        failed.update(wanted[len(found) :] if is_loose or len(found) <= len(wanted) else wanted)
        for n, match in enumerate(found):
            rest = rest[: match.start()] + "\0" * len(match[0]) + rest[match.end() :]
            is_as_written = is_loose and ways[wanted[0]] == "itself"
            if n < len(wanted) and not is_as_written:
                edits.append(Edit(match.start(), match.end(), wanted[n]))
            elif not is_loose:
                edits.append(Edit(match.start(), match.end(), ""))
    places = {edit.text: edit.start for edit in edits}
    for stand_in in (each for each in forms if ways[each] == "round"):
        first, last = sorted([stand_in, spans[stand_in].partner])
        if not places.get(first, len(output)) < places.get(last, -1):
            failed.add(stand_in)
    edits = [edit for edit in edits if not (edit.text in failed and ways[edit.text] == "round")]
    if any(spans[each].kind == "placeholder" for each in forms):  # It may have made up others.
        edits += [Edit(found.start(), found.end(), "") for found in PLACEHOLDER.finditer(rest)]
    if "marker" in ways.values():
        edits += [Edit(found.start(), found.end(), "") for found in MARKER.finditer(rest)]
    return edits, failed


def pattern_of(form: str, span: Span, way: str) -> str:
    if way == "round":
        return r"[(（]" if form == "(" else r"[)）]"
    if way == "itself" and span.kind == "number":  # Its separators may become the target's.
        groups = regex.findall(r"\d+", form)
        between = (r"[^\w\0]" + "?" * (len(group) == 3) for group in groups[1:])
        digits = groups[0] + "".join(a + b for a, b in zip(between, groups[1:], strict=True))
        digits = r"[.,' \u00a0\u202f]?".join(digits) if len(groups) == 1 else digits
        sign = r"[-−–] ?\p{Sc}?" if form[0] in "-−" else ""
        return rf"(?<!\d[.,]?){sign}{digits}(?![.,]?\d)"
    before = (
        r"(?<!\d[.,]?)"
        if form[0].isdigit()
        else rf"(?<!{ALNUM})" * (form[0].isalpha() and way == "itself")
    )
    after = (
        r"(?![.,]?\d)"
        if form[-1].isdigit()
        else rf"(?!{LETTER})" * (len(form) > 2 and form[-1].isalpha())
    )
    return before + regex.escape(form) + after


def stray_numbers(output: str, source: str, edits: list[Edit]) -> list[tuple[int, int]]:
    """Numbers that the source has not. Such a one is most likely a number that was garbled."""
    return [
        found.span()
        for found in NUMBER.finditer(output)
        if regex.sub(r"\D", "", found[0])
        not in {regex.sub(r"\D", "", n) for n in NUMBER.findall(source)}
        and not any(edit.start < found.end() and found.start() < edit.end for edit in edits)
    ]


def in_order(text: str, spans: Spans) -> str:
    """`%s` and `{}` have no names, so only their order says which is which."""
    unnamed = {each for each in STAND_IN.findall(text) if UNNAMED.fullmatch(spans[each].text)}
    ordered = iter(sorted(unnamed))
    return STAND_IN.sub(lambda found: next(ordered) if found[0] in unnamed else found[0], text)


def localized(number: str, src: str, tgt: str) -> str:
    """`3,300.5` as `3.300,5`. A number with no groups may be a version or a date, and stays."""
    try:
        locales = [Locale.parse(language_code(each)) for each in (src, tgt)]
    except (ValueError, UnknownLocaleError):
        return number
    theirs, ours = (get_group_symbol(each) + get_decimal_symbol(each) for each in locales)
    group, point = map(regex.escape, theirs)
    is_grouped = regex.fullmatch(rf"\D*[1-9]\d?\d?(?:{group}\d{{3}})+(?:{point}\d+)?%?", number)
    return number.translate(str.maketrans(theirs, ours)) if is_grouped else number
