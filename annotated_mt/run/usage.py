"""Counting what is usual in a run's training text, for the stages around its model."""

from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from annotated_mt.batching.store import TokenStore
from annotated_mt.config import Config, DataConfig, Languages
from annotated_mt.languages import language_code
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.storage.usage import Casing, Usage, Writing, usage_by_unicode
from annotated_mt.translation.boundaries import split_sentences
from annotated_mt.translation.protect.casing import apparent_casing
from annotated_mt.translation.protect.final_marks import LAST_MARK, ascii_mark, ending_of
from annotated_mt.translation.protect.markup import markup_form
from annotated_mt.translation.protect.span_finder import spans_of
from annotated_mt.translation.repeats import needless_repeat
from annotated_mt.vocabulary.vocabulary import Vocabulary

COUNTED_PAIRS = 10_000  # Of each direction. More would take longer, and hardly change the shares.
PARSED_PAIRS = 1_000  # Finding spans and sentences is slower, so they get only this many of those.
FEWEST_EXAMPLES = 5  # Less evidence than this says nothing of a habit.
LINES_PER_KNOWN_SIGN = 2_000  # A sign is known if it comes at least once in so many lines.
# The next three are shares of the sources. Multi30k has 6% with no final mark, and its models
# translate those badly. KFTT has 19%, and its models translate them well.
COMMON_SHARE = 0.1
COMMON_MARK_SHARE = 0.02  # A written mark is a piece of its own, and so is learned from less.
COMMON_MARKUP_SHARE = 0.01
COPIED_SHARE = 0.8  # Markup is learned if the targets have at least this share of it unchanged.

# The first separator of a number with groups of thousands, and one that can only be a decimal.
GROUP = regex.compile(r"(?<![\d.,])[1-9]\d{0,2}([.,'’ \u00a0\u202f\u066c])\d{3}(?!\d)")
DECIMAL = regex.compile(r"(?<![\d.,])\d+([.,\u066b])\d\d?(?![.,]?\d)")
# After a full stop in ASCII, a letter with no space before it is a part of a name or an address.
SENTENCE_GAP = regex.compile(r"(?:[\p{Sentence_Terminal}--.]|\.(?= ))( ?) *\p{L}", regex.V1)
LAST_WORD = regex.compile(r"(?<= )(\p{L}{2,}+)\.\n")
WORD_BEFORE_INNER_STOP = regex.compile(r"\b(\p{L}{2,}+)\. ")


def with_learned_usages(
    spec: ModelSpec, store: TokenStore, config: Config, base_usages: Sequence[Usage]
) -> ModelSpec:
    """The spec of a run's model, with a record of what is usual in the text that it is trained on.

    `base_usages` are those of the model that the run fine-tunes, if it does.
    """
    usages = learn_usages(spec, store, config.data)
    if config.training.init:
        usages = tuple(with_base_usage(usage, base_usages) for usage in usages)
    return spec.with_usages(usages)


def learn_usages(spec: ModelSpec, store: TokenStore, data: DataConfig) -> tuple[Usage, ...]:
    """What is usual in each direction of a run, by an even sample of its real training pairs."""
    usages = []
    for src, tgt in data.directions:
        numbers = store.real_pairs((src, tgt) if data.has_lists else ())
        numbers = numbers[:: max(1, len(numbers) // COUNTED_PAIRS)]
        vocabularies = spec.vocabularies.for_direction(tgt)
        ids = [
            [
                sentence[len(vocabulary.prefix) :].tolist()
                for sentence in store.sentences(numbers, side)
            ]
            for side, vocabulary in enumerate(vocabularies)
        ]
        sources, targets = map(Vocabulary.decode_all, vocabularies, ids)
        usage = learn_usage(sources, targets, (src, tgt))
        usages.append(usage.model_copy(update={"needless_repeat": needless_repeat(*ids)}))
    # One encoder reads all the source languages, and it is not told which one it has before it.
    characters = united(usage.characters or "" for usage in usages)
    return tuple(usage.model_copy(update={"characters": "".join(characters)}) for usage in usages)


def learn_usage(sources: Sequence[str], targets: Sequence[str], languages: Languages) -> Usage:
    """What is usual in these pairs. Where they have too few examples, Unicode's data stands."""
    src, tgt = languages
    fallback = usage_by_unicode(src, tgt)
    step = max(1, len(sources) // PARSED_PAIRS)
    parsed = sources[::step]
    paragraphs = sum(len(split_sentences(source, src)) > 1 for source in parsed)
    return Usage(
        src=src,
        tgt=tgt,
        source=learn_writing(sources, fallback.source),
        target=learn_writing(targets, fallback.target),
        characters=known_characters(sources),
        endings=common_endings(sources),
        last_words=last_words(sources, src),
        casings=common_casings(parsed),
        has_paragraphs=paragraphs > len(parsed) / 2,
        markup=copied_markup(parsed, targets[::step]),
    )


def learn_writing(lines: Sequence[str], fallback: Writing) -> Writing:
    """The final marks, the gap between sentences and the separators of numbers on one side."""
    written = [match[0] for match in map(LAST_MARK.search, lines) if match]
    forms: dict[str, list[str]] = {}
    for mark in written:
        forms.setdefault(ascii_mark(mark.strip()), []).append(mark)
    marks = {mark: usual for mark in sorted(forms) if (usual := majority(forms[mark]))}
    text = "\n".join(lines)
    group = majority(GROUP.findall(text)) or fallback.group
    # Versions and times of day look like decimals, so the separator of thousands decides first.
    decimal = {",": ".", ".": ","}.get(group) or fallback.decimal or majority(DECIMAL.findall(text))
    gap = majority(SENTENCE_GAP.findall(text))
    return Writing(marks=marks, sentence_gap=gap, group=group, decimal=decimal or "")


def majority(examples: Sequence[str]) -> str | None:
    """The form that over half of the examples have, or None if none has or they are too few."""
    if len(examples) < FEWEST_EXAMPLES:
        return None
    [(form, count)] = Counter(examples).most_common(1)
    return form if count > len(examples) / 2 else None


def known_characters(sources: Sequence[str]) -> str:
    """Every letter and digit of the sources, and each other sign that is not very rare in them."""
    counts = Counter("".join(sources))
    fewest = len(sources) / LINES_PER_KNOWN_SIGN
    return "".join(sorted(sign for sign in counts if sign.isalnum() or counts[sign] >= fewest))


def common_endings(sources: Sequence[str]) -> tuple[str, ...]:
    """The final marks that are common among the sources, with "" if many have none."""
    counts = Counter(map(ending_of, sources))
    return tuple(
        mark
        for mark in sorted(counts)
        if counts[mark] >= len(sources) * (COMMON_MARK_SHARE if mark else COMMON_SHARE)
    )


def last_words(sources: Sequence[str], language: str) -> tuple[str, ...]:
    """The words that the sentence splitter takes for abbreviations, although they mostly stand at
    the end of a source. Single letters are left out, since they may be initials."""
    text = "\n".join(sources) + "\n"
    at_end = Counter(LAST_WORD.findall(text))
    inside = Counter(WORD_BEFORE_INNER_STOP.findall(text))
    frequent = (word for word in sorted(at_end) if at_end[word] > max(1, 2 * inside[word]))
    return tuple(word for word in frequent if len(split_sentences(f"{word}. Xy", language)) == 1)


def common_casings(sources: Sequence[str]) -> tuple[Casing, ...]:
    """The casings that are common among the sources, which the model has therefore learned."""
    counts = Counter(map(apparent_casing, sources))
    return tuple(name for name in sorted(counts) if counts[name] >= COMMON_SHARE * len(sources))


def copied_markup(sources: Sequence[str], targets: Sequence[str]) -> tuple[str, ...]:
    """The forms of markup that are common in the sources, and that their targets copy."""
    seen: Counter[str] = Counter()
    copied: Counter[str] = Counter()
    for source, target in zip(sources, targets, strict=True):
        for span in spans_of(source):
            if form := markup_form(span):
                seen[form] += 1
                copied[form] += span.text in target
    fewest = max(FEWEST_EXAMPLES, COMMON_MARKUP_SHARE * len(sources))
    return tuple(
        form for form in sorted(seen) if copied[form] >= max(fewest, COPIED_SHARE * seen[form])
    )


def with_base_usage(usage: Usage, base_usages: Sequence[Usage]) -> Usage:
    """The usage of a fine-tuned model, which still knows all that its base knew.

    It writes as the new corpus does. `base_usages` has one usage for each direction of the base.
    """
    alphabets = [base.characters for base in base_usages]
    characters = None
    if alphabets and None not in alphabets:  # A base with no record may know any character.
        characters = "".join(united(text or "" for text in [usage.characters, *alphabets]))
    # The model also translates text unlike its new corpus, which may need longer repeats.
    limits = [each.needless_repeat for each in (usage, *base_usages)]
    repeat = max(limits) if base_usages and all(limits) else 0
    usage = usage.model_copy(update={"characters": characters, "needless_repeat": repeat})
    for base in base_usages:
        if language_code(base.src) == language_code(usage.src):
            # A base with no record is taken for a model of sentences in ordinary case.
            known = {
                "endings": united([usage.endings or (), base.endings or (".", "?")]),
                "casings": united([usage.casings or (), base.casings or ("ordinary",)]),
                "last_words": united([usage.last_words, base.last_words]),
                "markup": united([usage.markup, base.markup]),
            }
            usage = usage.model_copy(update=known)
    return usage


def united(collections: Iterable[Iterable[str]]) -> tuple[str, ...]:
    """All that is in any of the collections, once each and in order."""
    return tuple(sorted(set().union(*collections)))
