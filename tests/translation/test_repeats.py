import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.decoding.options import Search
from annotated_mt.run.usage import with_base_usage
from annotated_mt.storage.spec_files import load_spec
from annotated_mt.translation.pipeline import translate_segments
from annotated_mt.translation.repeats import has_repeat, needless_repeat
from annotated_mt.translation.segment import Segment
from tests.translation.scripted import VOCABULARY, Scripted


@given(ids=st.lists(st.integers(0, 2), max_size=12), length=st.integers(1, 5))
def test_a_repeat_is_what_brute_force_finds(ids, length):
    starts = range(len(ids) - length + 1)
    found = any(ids[a : a + length] == ids[b : b + length] for a in starts for b in starts[:a])
    assert has_repeat(ids, length) == found


def twice(length):
    return [*range(length), -1, *range(length)]


def test_the_limit_is_the_shortest_repeat_that_the_targets_hardly_have_without_cause():
    plain = [[1, 2, 3]] * 1000
    assert needless_repeat(plain, plain) == 4
    assert needless_repeat(plain, [twice(6)] * 10 + plain[10:]) == 4
    assert needless_repeat(plain, [twice(6)] * 11 + plain[11:]) == 7
    assert needless_repeat([twice(4)] * 1000, [twice(6)] * 1000) == 4
    assert needless_repeat(plain, [twice(20)] * 1000) == 0
    assert needless_repeat(plain[:100], plain[:100]) == 0


class Recording(Scripted):
    def __init__(self, **usage):
        super().__init__()
        usage = self.spec.usage.model_copy(update={"needless_repeat": 4} | usage)
        self.spec, self.limits = self.spec.with_usages([usage]), {}

    def search(self, sources, sampling_seeds, search, guides=()):
        self.limits |= {VOCABULARY.decode(ids): search.no_repeat for ids in sources}
        return super().search(sources, sampling_seeds, search, guides)


LINES = ["The dog runs.", "The boy sees a red hat and a red cat.", "The cat waits."]


@pytest.mark.parametrize(
    ("usage", "options", "limits"),
    [
        ({}, {}, [4, 0, 4]),
        ({}, {"no_repeat": 9}, [9, 9, 9]),
        ({}, {"raw": True}, [0, 0, 0]),
        ({}, {"temperature": 1.0}, [0, 0, 0]),
        ({"needless_repeat": 0}, {}, [0, 0, 0]),
        ({"skipped_stages": ("repeats",)}, {}, [0, 0, 0]),
    ],
)
def test_only_a_source_with_no_repeat_of_its_own_gets_the_limit(usage, options, limits):
    engine = Recording(**usage)
    segments = [Segment(text, line) for line, text in enumerate(LINES, 1)]
    results = translate_segments(segments, engine, Search(**options), lambda _: None)
    assert [result.best for result in results] == LINES
    assert [engine.limits[text] for text in LINES] == limits


def test_a_run_stores_its_limit_and_fine_tuning_never_tightens_it(trained):
    usage = load_spec(trained / "model").usage
    assert 4 <= usage.needless_repeat < 12

    def after_base_with(limit):
        return with_base_usage(usage, [usage.model_copy(update={"needless_repeat": limit})])

    assert after_base_with(12).needless_repeat == 12
    assert after_base_with(0).needless_repeat == with_base_usage(usage, []).needless_repeat == 0
