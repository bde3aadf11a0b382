from collections import Counter, defaultdict
from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.lexicon import ibm1
from annotated_mt.lexicon.ibm1 import LEAST_PROBABILITY, PRIOR, ROUNDS, TRANSLATED
from annotated_mt.lexicon.sentences import Sentences, find

sentence = st.lists(st.integers(0, 7), max_size=5, unique=True)
corpora = st.lists(st.tuples(sentence, sentence), min_size=1, max_size=10)


def as_arrays(pairs):
    return [
        Sentences(np.array([id for ids in side for id in ids], int), np.array([*map(len, side)]))
        for side in zip(*pairs, strict=True)
    ]


def expectation(pairs, chance, frequency):
    counts = Counter()
    for source, target in pairs:
        for t in target:
            terms = {s: TRANSLATED * chance[s, t] / len(source) for s in source}
            for s, term in terms.items():
                counts[s, t] += term / (sum(terms.values()) + (1 - TRANSLATED) * frequency[t])
    return counts


def model_one(pairs):
    """p(t | s) and p(t), by the equations and with plain loops."""
    uses = Counter(t for _, target in pairs for t in target)
    frequency = defaultdict(float, {t: count / uses.total() for t, count in uses.items()})
    chance = {(s, t): frequency[t] for source, target in pairs for s in source for t in target}
    for _ in range(ROUNDS):
        counts, totals = expectation(pairs, chance, frequency), Counter()
        for (s, _), count in counts.items():
            totals[s] += count
        chance = {(s, t): count / (totals[s] + PRIOR) for (s, t), count in counts.items()}
    return defaultdict(
        float, {k: p for k, p in chance.items() if p >= LEAST_PROBABILITY}
    ), frequency


@given(corpora, st.sampled_from([1, 7, 1000]))
def test_the_estimate_and_its_counts_are_those_of_model_one_written_out(pairs, at_once):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ibm1, "LINKS_AT_ONCE", at_once)
        table, backward = ibm1.estimate(*as_arrays(pairs), 8)
        counts = ibm1.count(table, *as_arrays(pairs[::2]))
    chance, frequency = model_one(pairs)
    entries = list(zip(table.sources, table.targets, strict=True))
    assert dict(zip(entries, table.probabilities, strict=True)) == pytest.approx(chance)
    reverse = {(s, t): p for s, t, p in zip(*backward[:3], strict=True)}
    assert reverse == pytest.approx(model_one([pair[::-1] for pair in pairs])[0])
    expected = expectation(pairs[::2], chance, frequency)
    assert counts.links.tolist() == pytest.approx([expected[entry] for entry in entries])


@given(corpora, st.lists(st.integers(0, 11), min_size=1, unique=True), sentence)
def test_evidence_is_the_log_of_how_much_likelier_the_source_makes_a_word(pairs, source, target):
    chance, frequency = model_one(pairs)

    def smoothed(s, t):
        return chance[s, t] + (1 - sum(chance[s, other] for other in range(8))) * frequency[t]

    def ratio(t):
        mean = sum(smoothed(s, t) for s in source) / len(source)
        return (TRANSLATED * mean + (1 - TRANSLATED) * frequency[t]) / frequency[t]

    target = [*target, 12]  # This word is unknown.
    table, _ = ibm1.estimate(*as_arrays(pairs), 8)
    found = ibm1.evidence(table, *as_arrays([(source, target)]))
    assert found.tolist() == pytest.approx([log(ratio(t)) if frequency[t] else 0 for t in target])


@given(st.lists(st.integers(0, 300)), st.lists(st.integers(0, 300), unique=True))
def test_find_gives_what_a_list_does(keys, among):
    present, places = find(np.array(keys, int), np.array(among, int))
    expected = [(place, among.index(key)) for place, key in enumerate(keys) if key in among]
    assert list(zip(present, places, strict=True)) == expected
