import pytest

from annotated_mt.config import DataConfig
from annotated_mt.corpus.glossary import Glossary, count_uses, read_glossary
from annotated_mt.errors import InputError
from annotated_mt.events import silent
from annotated_mt.memory.reading import read_memory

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


@pytest.mark.parametrize("read", [read_glossary, read_memory])
@pytest.mark.parametrize("header", ["Begriff,Wort,Notiz", "en/de/Notiz", 'en,"de,Notiz'])
def test_an_unclear_table_gets_a_remedy_that_needs_no_flag(tmp_path, read, header):
    path, config = tmp_path / "terms.csv", DataConfig(src="en", tgt="de")
    path.write_text(f"{header}\nvalve,Ventil,x\n")
    with pytest.raises(InputError, match="names two of its columns en and de") as refusal:
        read(path, config, silent)
    assert "--" not in str(refusal.value).replace(str(path), "")
    path.write_text("en,de,Notiz\nvalve,Ventil,x\n")
    assert read(path, config, silent)
