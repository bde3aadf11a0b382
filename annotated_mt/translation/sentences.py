"""One sentence as people type it: what the model is shown, and what becomes of its answer."""

from dataclasses import replace

from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation import faults as checks
from annotated_mt.translation.protect import casing, frames, markers
from annotated_mt.translation.protect import tag_alignment as alignment
from annotated_mt.translation.protect.markers import Edit
from annotated_mt.translation.protect.spans import typewritten
from annotated_mt.translation.protect.tag_alignment import Pair
from annotated_mt.translation.segment import STAND_IN, Problem, Segment, Spans, Translation

MOST_PAIRS = 64  # In a sentence with more, they are placed by position.


class Sentence:
    """`source` is for the model. If `accept` refuses the answer, there is a new `source` to try."""

    def __init__(self, segment: Segment, spec: ModelSpec) -> None:
        self.segment, self.spec, self.spans = segment, spec, segment.spans or Spans()
        self.vocabulary = spec.vocabularies.source
        self.before, text, self.after = frames.take_frame(segment.text, self.spans)
        text, self.form = casing.ordinary(text, self.vocabulary, spec.tgt)
        own = STAND_IN.findall(text) if self.spans else []
        self.ladders = {each: markers.ladder(self.spans[each], self.vocabulary) for each in own}
        # The model does not see tags, so a final mark inside some is final all the same.
        bare = text.rstrip(
            "".join(e for e in own if self.spans[e].kind == "tag" and not self.ladders[e])
        )
        self.mark = frames.final_mark(bare)
        self.text = bare.removesuffix(self.mark) + text[len(bare) :]
        self.is_lower = self.text.islower() and self.text[0] not in self.spans
        self.needs_model = any(map(str.isalpha, self.text))
        if not self.needs_model and any(self.spans[e].readable != self.spans[e].text for e in own):
            self.form = "capitals"  # It is only a term, and that was in capitals.
        self.answer = replace(segment, translations=(Translation("", 0.0),))
        is_emphatic = self.mark and not self.mark.strip("!！")
        is_trailing_off = self.mark in ("…", "...", "……")
        self.show(
            frames.full_stop(self.text) if is_emphatic else "" if is_trailing_off else self.mark
        )

    def show(self, mark: str) -> None:
        self.shown_mark, text = mark, self.text
        if self.is_lower and frames.is_ended(mark):
            text = self.text = casing.truecase(text, self.vocabulary)
        self.ways = {each: "".join(ways[:1]) for each, ways in self.ladders.items()}
        self.forms = markers.choose_forms(text, self.spans, self.ways) if self.ways else {}
        self.source = self.as_shown(text.removeprefix("¡") if mark != self.mark else text) + mark

    def as_shown(self, text: str) -> str:
        return markers.shown(typewritten(text, self.vocabulary), self.forms, self.ways)

    def question(self) -> Segment:
        """Spans that are shown as they are can make a sentence longer than the model takes."""
        while len(self.source) > self.spec.max_source / 4 and self.is_too_long():
            self.climb([each for each in self.ways if self.ways[each] and not self.is_term(each)])
        return replace(self.segment, text=self.source)

    def is_too_long(self) -> bool:
        can_shrink = any(way and not self.is_term(each) for each, way in self.ways.items())
        return can_shrink and len(self.vocabulary.encode([self.source])[0]) > self.spec.max_source

    def accept(self, answer: Segment, rounds_left: int) -> bool:
        self.answer, output = answer, answer.translations[0].text
        if not rounds_left:
            return True
        if self.insists_on_sentences(output):
            self.show("?" if output.endswith(("?", "？")) else frames.full_stop(self.text))
            return False
        if not self.forms:
            return True
        # A term that no way brings is at least translated freely.
        _, lost = markers.locate(output, self.spans, self.forms, self.ways)
        failed = [
            each for each in lost if self.ladders[each] != ("itself",) or not self.is_term(each)
        ]
        self.climb(failed)
        return not failed

    def climb(self, failed: list[str]) -> None:
        for each in failed:
            self.ladders[each] = self.ladders[each][1:] or ("itself",) * self.is_term(each)
        if failed:
            self.show(self.shown_mark)

    def is_term(self, stand_in: str) -> bool:
        return self.spans[stand_in].kind == "term"

    def insists_on_sentences(self, output: str) -> bool:
        """Then it does better if it is given one. Thai and Lao have no final marks."""
        has_marks = not "\u0e00" <= self.text[-1:] <= "\u0eff"
        return has_marks and frames.is_ended(output) and not frames.is_ended(self.source)

    def pairs(self) -> list[Pair]:
        """The tags and brackets that the model has not seen."""
        found = []
        for each in self.ways:
            if (partner := self.spans[each].partner) and not self.ways[each]:
                here, there = self.text.find(each), self.text.find(partner)
                if there < 0:
                    opens = self.spans[each].opens
                    found.append(
                        Pair(each, "", here, len(self.text)) if opens else Pair("", each, -1, here)
                    )
                elif here < there:
                    found.append(Pair(each, partner, here, there))
        return found

    def questions(self) -> list[str]:
        """The sources on which each translation must be scored to place the pairs."""
        if not 0 < len(pairs := self.pairs()) <= MOST_PAIRS or not self.needs_model:
            return []
        sources = [self.source]
        for _, _, start, end in pairs:
            inside, rest = self.text[start + 1 : end], self.text[: max(start, 0)] + self.text[end:]
            sources += [self.as_shown(inside), self.as_shown(rest) + self.shown_mark]
        return sources

    def finish(self, scores: list[list[list[float]]]) -> Segment:
        """`scores` has, for each translation and each of the `questions`, those of its pieces."""
        if not self.needs_model:
            text = STAND_IN.sub(lambda found: self.written(found[0]), self.segment.text)
            return replace(self.segment, translations=(Translation(text, 0.0),))
        translations, problems = [], []
        for (output, score), own in zip(self.answer.translations, scores, strict=True):
            text, found = self.with_spans(output, own) if self.ways else (output, [])
            text = checks.without_stutter(self.text, text)
            if self.shown_mark != self.mark:
                text = frames.with_mark(text, self.mark, self.spec.tgt)
            if self.is_lower and not self.mark and self.shown_mark:
                text = casing.without_capital(text, self.spec.vocabularies.target)
            problems.append(found + checks.problems_of(self.source, text))
            text = casing.recase(text, self.form, self.spec.tgt)
            if self.ways:
                text = STAND_IN.sub(lambda found: self.written(found[0]), text)
            translations.append(Translation(self.before + text + self.after, score))
        answer = replace(self.answer, text=self.segment.text, translations=tuple(translations))
        return answer.warn(*problems[0])

    def written(self, stand_in: str) -> str:
        """Terms and numbers change on their way. The other spans stay as they are."""
        span = self.spans[stand_in]
        if span.kind == "number" and self.needs_model:
            return markers.localized(span.text, self.spec.src, self.spec.tgt)
        return (
            casing.recase(span.targets[0], self.form, self.spec.tgt) if span.targets else stand_in
        )

    def with_spans(self, output: str, scores: list[list[float]]) -> tuple[str, list[Problem]]:
        edits, failed = markers.locate(output, self.spans, self.forms, self.ways)
        units, pairs = alignment.units_of(output, edits), self.pairs()
        placed = {edit.text for edit in edits} | {each for pair in pairs for each in pair[:2]}
        missing = [each for each in self.ways if each in failed or not self.ways[each]]
        missing = [each for each in missing if each not in placed]
        strays, added = markers.stray_numbers(output, self.source, edits), []
        for each in (each for each in missing if not self.is_term(each)):
            if strays and self.spans[each].kind == "number":
                edits.append(Edit(*strays.pop(0), each))
            else:
                is_prefix = self.spans[each].kind == "prefix"
                added.append(alignment.by_position(each, self.text, output, units, is_prefix))
        if pairs:
            shares = [(pair.end - pair.start - 1) / len(self.text) for pair in pairs]
            evidence = self.evidence(output, scores, pairs, units, edits)
            added = alignment.place_pairs(pairs, evidence, units, shares) + added
        text = markers.in_order(alignment.edited(output, added + edits), self.spans)
        return text, [checks.lost(self.spans[e]) for e in missing if self.spans[e].kind != "prefix"]

    def evidence(
        self,
        output: str,
        scores: list[list[float]],
        pairs: list[Pair],
        units: list[alignment.Unit],
        edits: list[Edit],
    ) -> list[list[float]]:
        """For each pair and each unit. Position breaks ties, and a span that was found is proof."""
        target, rows = self.spec.vocabularies.target, []
        owned = (
            alignment.owners(output, target.encode([output])[0], units, target) if scores else []
        )
        for n, pair in enumerate(pairs):
            row = [0.0] * len(units)
            if scores:
                whole, alone, without = scores[0], scores[2 * n + 1], scores[2 * n + 2]
                row = alignment.evidence(whole, alone, without, owned, len(units))
            for at, unit in enumerate(units):
                place = (unit.start + unit.end) / 2 / len(output) * len(self.text)
                row[at] -= 3 * max(pair.start - place, place - pair.end, 0) / len(self.text)
                row[at] -= 2 * (not output[unit.start].isalnum())
                for edit in edits:
                    if edit.text and unit.start <= edit.start < unit.end:
                        row[at] = 20 if pair.start < self.text.index(edit.text) < pair.end else -20
            rows.append(row)
        return rows
