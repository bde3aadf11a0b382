import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotated_mt.config import DataConfig, TokenizerConfig
from annotated_mt.events import silent
from annotated_mt.vocabulary.extension import with_tags
from annotated_mt.vocabulary.vocabulary import Vocabularies
from tests.support import trained_vocabulary


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def tagged(request):
    config = TokenizerConfig(vocab_size=300, algorithm=request.param)
    vocabulary = trained_vocabulary(["<to:de> <to:fr> <synthetic> a b"] * 50, config, silent)
    return with_tags(
        Vocabularies(vocabulary, vocabulary), DataConfig(src="en", tgt="de,fr", synthetic=["x"])
    )


@given(st.lists(st.sampled_from(["<to:de>", "<to:fr>", "<synthetic>", " ", "▁"]) | st.text()))
def test_no_text_can_forge_a_tag(tagged, parts):
    tags = {*tagged.source.tags("de", True), *tagged.source.tags("fr")}
    [[first, *ids]] = tagged.for_direction("fr").source.encode([text := "".join(parts)])
    assert len(tags) == 3 and tags.isdisjoint(ids) and tags <= {*tagged.target.banned_ids()}
    assert tagged.source.table[first] == "<to:fr>"
    assert tagged.source.decode([first, *ids]) == text
