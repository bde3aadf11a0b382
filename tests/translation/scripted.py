"""Engines whose answers a test decides, so that it can say exactly what the stages must do."""

import re
from types import SimpleNamespace

from annotated_mt.config import DecodingConfig, ModelConfig, TokenizerConfig
from annotated_mt.decoding.options import Search
from annotated_mt.decoding.values import Hypothesis
from annotated_mt.events import silent
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.pipeline import translate_segments
from annotated_mt.translation.segment import Segment, Translated, Translation
from annotated_mt.vocabulary.vocabulary import Vocabularies
from tests.support import trained_vocabulary

WORDS = (
    "the a red dog sees cat and runs is playing in park with children boy hat NASA Tom waits for"
)
TEXTS = [f"The {word} {WORDS[n:]} (0123456789) X!" for n, word in enumerate(WORDS.split())] * 5
VOCABULARY = trained_vocabulary(TEXTS, TokenizerConfig(vocab_size=450), silent)


def backwards(text):
    """A language whose words are ours, spelled backwards and in the opposite order."""
    body = text.rstrip(".")
    words = (word if re.search(r"\d|%", word) else word[::-1] for word in reversed(body.split()))
    return " ".join(words) + text[len(body) :]


def echo(segments):
    """For `run_stages`: each segment is its own translation."""
    return [Translated((Translation(segment.text, 0.0),)) for segment in segments]


class Scripted:
    """It answers each source with `answer(source)`, and keeps the sources in `asked`.

    A piece of a target is likely only if the source has its word, read backwards or not.
    """

    def __init__(self, answer=lambda text: text, tgt="de"):
        both = Vocabularies(VOCABULARY, VOCABULARY)
        self.spec = ModelSpec(ModelConfig(), both, "en", tgt, 100, 500, DecodingConfig())
        self.answer, self.asked = answer, []

    def search(self, sources, sampling_seeds, search, guides=()):
        for index, ids in enumerate(sources):
            self.asked.append(VOCABULARY.decode(ids))
            [answer] = VOCABULARY.encode([self.answer(self.asked[-1])])
            yield index, [Hypothesis(answer[:-1], -1.0, True)]

    def piece_scores(self, sources, targets):
        def scores(source, target):
            known, text = VOCABULARY.decode(source).lower(), VOCABULARY.decode(target).lower()
            for n in range(len(target)):
                at = len(VOCABULARY.decode(target[:n]))
                word_so_far = "" if text[at : at + 1] == " " else text[:at].rpartition(" ")[2]
                word = (word_so_far + text[at:].strip().partition(" ")[0]).strip(".")
                yield 0.0 if word in known or word[::-1] in known else -8.0

        return [list(scores(*pair)) for pair in zip(sources, targets, strict=True)]

    def __call__(self, text, tags=(), **options):
        segment = Segment(text, 1, tuple(tags))
        [result] = translate_segments([segment], self, Search(**options), lambda _: None)
        # Most scripts answer in the source's language on purpose. `result` has all the warnings.
        kinds = [warning.kind for warning in result.warnings if warning.kind != "untranslated"]
        return SimpleNamespace(text=result.best, kinds=kinds, tags=result.tags, result=result)
