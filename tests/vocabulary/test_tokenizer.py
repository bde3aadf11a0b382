import io

import pytest
import sentencepiece
from hypothesis import example, given
from hypothesis import strategies as st

from annotated_mt import InputError, Translator, train
from annotated_mt.batching.store import WordCache
from annotated_mt.config import TokenizerConfig
from annotated_mt.corpus.readers.synthetic import read_synthetic
from annotated_mt.vocabulary.tokenizer import Segmenter
from tests.support import Events, trained_vocabulary

TEXTS = [text for pair in read_synthetic("valid") for text in pair[:2]] + ["a <s> b </s> <pad>"] * 9


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def tokenizer(request):
    return trained_vocabulary(
        TEXTS, TokenizerConfig(vocab_size=400, algorithm=request.param), Events()
    )


@given(text=st.text(st.characters(codec="utf-8") | st.sampled_from(" \t▁ab⁇")))
@example(text="5 m²，می\u200cخواهم 👩‍👩‍👧 ተማሪ ﬁ")
@example(text="  two  spaces ")
@example(text="▁a ▁ b▁")
@example(text="<s> </s> <pad> <unk> <0x0A>")
def test_decoding_the_encoding_gives_the_text_back(tokenizer, text):
    [[*ids, end]] = tokenizer.encode([text])
    assert end == tokenizer.special.eos
    assert not {0, tokenizer.special.unk, tokenizer.special.bos, tokenizer.special.eos} & set(ids)
    assert tokenizer.decode(ids) == text


def test_the_word_cache_gives_sentencepieces_own_ids(monkeypatch):
    texts = [text.replace(" ", "  ", n % 2).replace("g ", "g\t") for n, text in enumerate(TEXTS)]
    tokenizer = trained_vocabulary(texts, TokenizerConfig(vocab_size=500), Events())
    monkeypatch.setattr(WordCache, "MOST_WORDS", 20)
    cache = WordCache(tokenizer)
    parts = st.sampled_from([" ", " ", "the", "dog", "s", "ai", ".", "▁", "\t", "猫", "<s>"])

    @given(lines=st.lists(st.lists(parts).map("".join)))
    @example(lines=texts)
    def check(lines):
        assert cache.encode(lines) == tokenizer.encode(lines)

    check()


def test_markers_and_line_breaks_are_banned_from_output(tokenizer):
    banned = {tokenizer.segmenter.processor.id_to_piece(index) for index in tokenizer.banned_ids()}
    assert banned >= {"<pad>", "<unk>", "<s>", "<0x0A>", "<0x0D>"}
    assert not banned & {"</s>", "▁the", "<0xC3>"}


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
@pytest.mark.parametrize(
    ("texts", "size"),
    [
        (["a b"], 8000),
        (TEXTS, 50_000),
        (TEXTS, 10),
        (["".join(chr(0x4E00 + (n * 7 + k) % 900) for k in range(20)) for n in range(300)], 500),
    ],
    ids=["tiny text", "too large", "below the bytes", "large alphabet"],
)
def test_an_impossible_size_is_adjusted_with_a_note(texts, size, algorithm):
    events = Events()
    tokenizer = trained_vocabulary(
        texts, TokenizerConfig(vocab_size=size, algorithm=algorithm), events
    )
    assert f"{len(tokenizer):,}" in events.notes and f"{size:,}" in events.notes
    assert tokenizer.decode(tokenizer.encode(texts[:1])[0]) == texts[0]


def test_long_lines_are_learned_from():
    tokenizer = trained_vocabulary(["zebra " * 2000], TokenizerConfig(vocab_size=300), Events())
    assert len(tokenizer.encode(["zebra"])[0]) == 2


def test_a_users_model_without_markers_or_bytes_trains_and_translates(tmp_path, tiny):
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text.replace("k", "") for text in TEXTS),
        model_writer=proto,
        model_type="bpe",
        vocab_size=100,
        bos_id=-1,
        eos_id=-1,
        minloglevel=2,
    )
    (tmp_path / "own.model").write_bytes(proto.getvalue())
    events, settings = Events(), tiny | {"tokenizer.model": str(tmp_path / "own.model")}
    train(out=tmp_path / "run", settings=settings, report=events)
    assert "<unk>" in events.warnings
    assert (tmp_path / "run/model/tokenizer.model").read_bytes() == proto.getvalue()
    [translation] = Translator.load(tmp_path / "run").translate(["The ☃."], raw=True, report=events)
    assert translation
    assert "⁇" not in translation
    assert "Line 1: " in events.warnings
    assert "☃" in Translator.load(tmp_path / "run").translate(["The ☃."], report=events)[0]


@pytest.mark.parametrize("content", [b"", b"<unk>\t0\n"])
def test_a_file_that_is_no_model_is_refused(tmp_path, content):
    (tmp_path / "own.vocab").write_bytes(content)
    with pytest.raises(InputError, match=r"own\.vocab .*\.model file"):
        Segmenter.load(tmp_path / "own.vocab")
