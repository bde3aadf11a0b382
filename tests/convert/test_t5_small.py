"""The real t5-small, which is fetched from the hub. Without a network, this is skipped."""

import pytest
import torch
import transformers as hf
from torch.testing import assert_close

from annotated_mt import InputError, Translator
from tests.support import Events

NAME = "google-t5/t5-small"
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("t5-small")]
LINES = ["A dog runs across the field.", "The old man's hat, which is red, lies on 2 chairs."]


@pytest.fixture(scope="module")
def t5():
    try:
        return Translator.load(f"hf:{NAME}", src="en", tgt="de", device="cpu")
    except InputError as error:
        if "can't be reached" not in str(error):
            raise
        pytest.skip(str(error))


def test_it_translates_and_scores_as_in_transformers(t5):
    tokenizer = hf.AutoTokenizer.from_pretrained(NAME)
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(NAME)
    texts = [f"translate English to German: {line}" for line in LINES]
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    ids = model.generate(**batch, num_beams=4, early_stopping=True, max_length=60)
    wanted = tokenizer.batch_decode(ids, skip_special_tokens=True)
    assert t5.translate(LINES, report=Events()) == wanted
    labels = tokenizer(wanted[1:], return_tensors="pt")["input_ids"]
    loss = model(**tokenizer(texts[1:], return_tensors="pt"), labels=labels).loss
    [(score, tokens)] = t5.score([(LINES[1], wanted[1])])
    assert_close(torch.tensor(-score / tokens), loss, atol=1e-4, rtol=0)
