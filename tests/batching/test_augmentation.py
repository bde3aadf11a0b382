import re
from itertools import pairwise, permutations
from random import Random

import numpy as np

from annotated_mt.batching.augmentation import TypedText, reverse_pairs
from annotated_mt.batching.inventions import name_material
from annotated_mt.batching.store import EncodedPairs
from annotated_mt.config import TokenizerConfig
from annotated_mt.events import silent
from annotated_mt.vocabulary.vocabulary import Vocabularies
from tests.support import sentences, trained_vocabulary


def encoded(sources, targets):
    lengths = np.array([[len(s), len(t)] for s, t in zip(sources, targets, strict=True)], "<u4")
    ids = [np.concatenate(side).astype("<u2") for side in (sources, targets)]
    return EncodedPairs(ids, lengths.cumsum(axis=0, dtype=np.int64), lengths)


def listed(pairs):
    batches = (pairs.batch(np.array([index]), 2) for index in range(len(pairs.lengths)))
    return [(batch.source[0].tolist(), batch.labels.tolist()) for batch in batches]


def test_half_of_the_pairs_are_turned_and_the_rest_stay():
    whole = encoded(sentences(1000, 1), sentences(1000, 2))
    both = list(
        zip(listed(whole), listed(reverse_pairs(whole, np.random.default_rng(0))), strict=True)
    )
    assert all(after in (before, before[::-1]) for before, after in both)
    assert 450 < sum(before != after for before, after in both) < 550


def test_turning_pairs_copies_no_tokens():
    whole = encoded(sentences(50, 1), sentences(50, 2))
    turned = reverse_pairs(whole, np.random.default_rng(0))
    assert all(a is b for a, b in zip(whole.ids, turned.ids, strict=True))


def typed_text(share):
    nouns = {"dog": "Hund", "cat": "Katze", "house": "Haus", "tree": "Baum", "king": "König"}
    pairs = [
        (f"Tom has {n} {a} near a {b}.", f"Tom hat bei {nouns[b]} {n} {nouns[a]}.")
        for n in range(10, 40)
        for a, b in permutations(nouns, 2)
    ]
    pairs.append(("A " * 60, "B " * 60))
    own = trained_vocabulary([x for p in pairs for x in p], TokenizerConfig(vocab_size=340), silent)
    store = encoded(*(own.encode(side) for side in zip(*pairs, strict=True)))
    typed = TypedText(store, np.arange(len(store.ends)), Vocabularies(own, own), share, None)
    assert nouns.items() <= typed.dictionary.items()
    return typed, store, own, pairs


def test_later_epochs_replace_one_group_of_changes_and_need_no_earlier_epoch(monkeypatch):
    monkeypatch.setattr("annotated_mt.batching.augmentation.GROUP_SIZE", 100)
    typed, store, _, _ = typed_text(0.5)
    epochs = [listed(typed(store, 1, epoch)) for epoch in range(9)]
    renewed = [{n % 3 for n in range(601) if a[n] != b[n]} for a, b in pairwise(epochs)]
    assert renewed == [{0, 1, 2}] * 3 + [{1}, {2}, {0}, {1}, {2}]
    assert listed(typed_text(0.5)[0](store, 1, 7)) == epochs[7]


def test_decoding_many_sentences_at_once_gives_each_ones_text():
    _, _, vocabulary, _ = typed_text(0.1)
    texts = ["Tom has 12 dogs.", "", "  two  spaces ", "日本 ▁ <s>", "a\nb"]
    ids = vocabulary.encode(texts)
    assert vocabulary.decode_all(ids) == [*map(vocabulary.decode, ids)] == texts


def test_typed_text_changes_its_share_and_both_sides_alike():
    typed, store, own, pairs = typed_text(0.5)

    def epoch(seed):
        return [tuple(map(own.decode, p)) for p in listed(typed(store, 1, seed))]

    changed = [new for new, old in zip(epoch(0), pairs, strict=True) if new != old]
    assert 0.3 < len(changed) / len(pairs) <= 0.5
    assert epoch(0) == epoch(0) != epoch(1)
    assert all(
        sorted(re.findall(r"X?\d+", a)) == sorted(re.findall(r"X?\d+", b)) for a, b in changed
    )
    assert ("Dog.", "Hund.") in changed
    assert any("X1" in a for a, _ in changed) and any(a.startswith("tom") for a, _ in changed)


def test_made_up_names_and_values_are_the_same_on_both_sides():
    typed, _, _, _ = typed_text(0.5)
    pair, random = ("Tom has a king.", "Tom hat einen König."), Random(0)
    typed.dictionary = {"Tom": "Tom", "king": "König"}
    names = set()
    for _ in range(50):
        source, target = typed.names(pair, random)
        name, thing = re.fullmatch(r"(.+) has a (.+)\.", source).groups()
        assert target == f"{name} hat einen {'König' if thing == 'king' else thing}."
        assert name[0].isupper() and name != "Tom"
        names.add(name)
        source, target = typed.value(("A king.", "Ein König."), random)
        assert re.search(r"\d", source) and source.removeprefix("A") == target.removeprefix("Ein")
    assert len(names) > 40


def test_a_time_becomes_another_time_and_a_counted_word_a_unit():
    typed, _, _, _ = typed_text(0.5)
    random = Random(0)
    typed.with_numbers = [("At 2:30.", "Um 2.30 Uhr.")]
    for source, target in (typed.numbers(("", ""), random) for _ in range(20)):
        hour, minute = re.fullmatch(r"At (\d+):([0-5]\d)\.", source).groups()
        assert int(hour) < 24 and target == f"Um {hour}.{minute} Uhr."
    typed.with_numbers = [("Take 12 house.", "Nimm 12 Haus.")]
    changed = [typed.numbers(("", ""), random) for _ in range(20)]
    assert all(a[4:].replace("house", "Haus") == b[4:] for a, b in changed)
    assert any("house" not in source for source, _ in changed)


def test_no_names_are_made_up_for_a_target_in_another_script():
    english = ["Tom", "has", "a", "hat"]
    assert "tom" in name_material(english, ["Tom", "hat", "das"])
    assert name_material(english, ["Том", "носит", "шляпу"] * 1000 + ["Tom"]) == []
