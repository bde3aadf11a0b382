"""Translating lines with a memory."""

import pytest
import sacrebleu

from annotated_mt import Translator, evaluate
from annotated_mt.corpus.readers.synthetic import read_synthetic
from annotated_mt.events import silent
from annotated_mt.memory.memory import Memory, MemoryPair
from annotated_mt.translation.segment import InlineTag
from tests.translation.scripted import VOCABULARY, Scripted


def memory_of(*pairs):
    return Memory(MemoryPair(*pair) for pair in pairs)


@pytest.mark.parametrize("raw", [False, True])
def test_an_exact_match_is_used_as_it_is_on_one_line(raw):
    engine, memory = Scripted(), memory_of(("THE DOG, 2,500!", "ein\n„Hund“  2,500"))
    assert engine("THE DOG, 2,500! ", memory=memory, raw=raw).text == "ein „Hund“  2,500"
    assert not engine.asked


def test_a_sentence_of_a_line_is_looked_up_too_but_no_text_with_a_documents_tags():
    engine, memory = Scripted(), memory_of(("The dog sees 3 cats.", "Wau, drei."))
    text = engine("- The dog sees 3 cats. The cat runs.", memory=memory).text
    assert text == "- Wau, drei. The cat runs." and engine.asked == ["The cat runs."]
    tags = (InlineTag(4, "opening", 1), InlineTag(7, "closing", 1))
    assert engine("The dog sees 3 cats.", tags, memory=memory).tags == tags


class Listening(Scripted):
    def search(self, sources, sampling_seeds, search, guides=()):
        [guide] = guides
        self.voted = VOCABULARY.decode([piece for piece, vote in zip(*guide, strict=True) if vote])
        return super().search(sources, sampling_seeds, search)


def test_no_vote_goes_to_a_shortcuts_mark_or_to_the_numbers_and_placeholders_of_a_match():
    engine = Listening()
    engine("the dog sees 7 cats", memory=memory_of(("the ~dog sees 45 %s", "45 ~boy %s hat")))
    assert engine.voted.split() == ["boy", "hat"]


def test_a_word_that_the_memory_translates_is_not_hidden_as_a_name():
    engine = Scripted(lambda text: text.replace("Zymurgy", "hat").replace("Quixley", "cat"))
    memory = memory_of(("a Zymurgy", "a hat"), ("a Quixley", "a Quixley"))
    assert engine("the Zymurgy sees Quixley", memory=memory).text == "the hat sees Quixley"


def test_near_matches_improve_a_weak_model_whatever_the_batch(trained, toy):
    translator = Translator.load(trained)
    sources, references = zip(*(pair[:2] for pair in read_synthetic("test")[:30]), strict=True)
    pairs = list(zip([source.replace(".", "!") for source in sources], references, strict=True))
    memory = translator.load_memory(pairs)
    plain = translator.translate(sources, report=silent)
    guided = translator.translate(sources, memory=memory, report=silent)
    scores = [sacrebleu.corpus_chrf(lines, [references]).score for lines in (plain, guided)]
    assert scores[1] > scores[0] + 3
    assert translator.translate(sources[:2], memory=pairs, report=silent) == guided[:2]
    perfect = evaluate(translator, toy / "test", memory=toy / "test", report=silent)
    assert perfect["chrf"]["score"] == 100
