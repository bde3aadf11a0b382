import math
import shutil

import pytest

from annotated_mt import InputError, Translator, train
from annotated_mt.events import Progress
from annotated_mt.report.description import describe
from annotated_mt.report.inspect_page import write_inspect_page
from annotated_mt.report.trace import trace_sentence
from annotated_mt.runtime import choose_runtime
from annotated_mt.storage.checkpoints import WRITER
from annotated_mt.storage.run_folder import RunFolder
from tests.support import ROOT, Events, amt, contents

TEXT = "The old dog sees two cats."
CPU = choose_runtime("cpu", "fp32", Events(), training=False)


def test_the_terminal_shows_the_model_and_a_sentence(trained):
    summary, done = RunFolder(trained).read_summary(), amt("inspect", trained, "--text", TEXT)
    for fact in (
        f"{summary['parameters']:,} (100%)",
        f"greedy BLEU {summary['best']['valid_bleu']:.2f}",
        f"BLEU {summary['test']['bleu']['score']:.2f}",
        "en to toy",
        "d_model=32",
        "▁The ▁old",
        Translator.load(trained).translate([TEXT])[0],
    ):
        assert fact in done.stdout
    assert "warning" not in done.stderr


def test_a_trace_has_the_translation_of_the_stages_and_what_they_showed_the_model(trained):
    model, text = describe(trained).model, "- THE OLD DOG SEES TWO CATS. | The king calls."
    traced = trace_sentence(model, text, CPU)
    assert [traced.translated.best] == Translator.load(trained).translate([text], report=Events())
    assert traced.shown == [TEXT, "The king calls."]
    copied = trace_sentence(model, "12 + 3", CPU)
    assert (copied.translated.best, copied.shown, copied.maps) == ("12 + 3", [], {})


def test_the_parts_have_the_sizes_that_the_shape_implies(trained):
    sizes = describe(trained).sections["Parameters"]
    assert sizes["Embeddings"].startswith(f"{400 * 32:,} ")
    assert sizes["Decoder source attention"].startswith(f"{4 * 32 * 32:,} ")
    assert sizes["Encoder feed-forward"].startswith(f"{2 * 32 * 64:,} ")


def test_the_pieces_probabilities_make_the_translations_score(trained):
    traced = trace_sentence(describe(trained).model, TEXT, CPU)
    [[best]] = Translator.load(trained).search([TEXT])
    total = sum(math.log(choices[0].probability) for choices in traced.choices)
    assert total * 6 / (5 + len(traced.choices)) == pytest.approx(best.score, abs=1e-4)
    assert all(len({piece for piece, _ in choices}) == 5 for choices in traced.choices)


def test_a_run_that_is_still_training_is_read_and_left_alone(tiny, tmp_path):
    run, seen = tmp_path / "run", {}

    def look(event):
        if isinstance(event, Progress) and (step := event.detail.partition(",")[0]) in (
            "step 7",
            "step 17",
        ):
            WRITER.submit(int).result()  # A checkpoint may be on its way.
            before = contents(run)
            seen[step] = describe(run)
            write_inspect_page(tmp_path / f"{step}.html", "run", seen[step], None)
            assert contents(run) == before

    train(out=run, settings=tiny | {"training.log_every": 2}, report=look)
    assert (seen["step 7"].model, len(seen["step 7"].metrics)) == (None, 3)
    assert "at step 10" in seen["step 17"].sections["Scores"]["Validation"]
    assert [(tmp_path / f"{step}.html").read_text().count("<svg") for step in seen] == [3, 4]


def test_half_a_last_line_is_passed_over_and_a_damaged_one_is_named(trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    lines = len(describe(run).metrics)
    with (run / "metrics.jsonl").open("a") as file:
        file.write('{"step": 310, "lo')
        file.flush()
        assert len(describe(run).metrics) == lines
        file.write("\n")
    with pytest.raises(InputError, match=rf"metrics.jsonl, line {lines + 1}: "):
        describe(run)


def test_a_copied_model_and_every_older_format_can_be_inspected(trained, tmp_path):
    assert "Run" not in describe(shutil.copytree(trained / "model", tmp_path / "model")).sections
    runs = [path.parent for path in (ROOT / "tests/promises/formats").rglob("run.json")]
    assert runs
    assert all(describe(run).metrics for run in runs)


@pytest.mark.parametrize("text", ["", " ", "dog " * 200, "\udcff"])
def test_a_text_that_cannot_be_shown_is_refused(trained, text):
    with pytest.raises(InputError, match="--text"):
        trace_sentence(describe(trained).model, text, CPU)


def test_a_page_never_replaces_a_file_of_the_model(trained):
    done = amt("inspect", trained, "--html", trained / "model/settings.json", status=2)
    assert "settings.json" in done.stderr and "another output" in done.stderr
