import pytest

from annotated_mt.corpus.glossary import Glossary, count_uses

GLOSSARY = Glossary(
    [("US", "USA"), ("valve", "Ventil"), ("safety valve", "Sicherheitsventil"), ("猫", "Katze")]
)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Tell us about the US.", ["US"]),
        ("A VALVE, a Safety  valve and bivalves.", ["VALVE", "Safety  valve"]),
        ("两只猫在跑", ["猫"]),
    ],
)
def test_terms_are_whole_words_and_the_longer_wins(text, terms):
    assert [text[match.start : match.end] for match in GLOSSARY.find(text)] == terms


@pytest.mark.parametrize(
    ("translation", "term", "count"),
    [
        ("Ein Sicherheitsventil und zwei Ventile.", "Ventil", 2),
        ("Zwei Eier am Seil.", "Ei", 1),
        ("Die Eisenbahn.", "Ei", 0),
    ],
)
def test_only_a_long_term_counts_inside_a_compound(translation, term, count):
    assert count_uses(translation, (term,)) == count
