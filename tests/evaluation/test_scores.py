import pytest
from sacrebleu.tokenizers import tokenizer_ja_mecab, tokenizer_ko_mecab

from annotated_mt import InputError, train
from annotated_mt.evaluation.scores import Scorer
from tests.support import Events


@pytest.fixture
def no_extras(monkeypatch):
    for module in (tokenizer_ja_mecab, tokenizer_ko_mecab):
        monkeypatch.setattr(module, "MeCab", None)


@pytest.mark.parametrize(
    ("language", "tokenizer"),
    [("de", "13a"), ("summary", "13a"), ("th", "char")]
    + [(name, "zh") for name in ("zh", "zh-CN", "ZH_tw", "zho_Hans", "cmn", "Chinese")],
)
def test_the_tokenizer_suits_the_language(language, tokenizer):
    assert f"tok:{tokenizer}|" in Scorer(language).score(["a"], [["a"]])["bleu"]["signature"]


@pytest.mark.parametrize(("language", "extra"), [("ja", "ja"), ("jpn", "ja"), ("ko-KR", "ko")])
def test_scoring_without_an_extra_says_what_to_install(no_extras, language, extra):
    with pytest.raises(InputError, match=rf"sacrebleu\[{extra}\].*--tokenize char"):
        Scorer(language)


def test_a_missing_extra_never_stops_training(no_extras, tmp_path, tiny, toy):
    files, events = f"{toy}/valid.en,{toy}/valid.toy", Events()
    data = {"data.tgt": "ja", "data.train": files, "data.valid": files, "data.test": files}
    summary = train(out=tmp_path, settings=tiny | data, report=events)
    assert "sacrebleu[ja]" in events.warnings
    assert "tok:char" in summary["best"]["signature"]
    assert "tok:char" in summary["test"]["bleu"]["signature"]
