"""Both pages, in a real browser."""

import re
import shutil

import pytest
import sacrebleu

from annotated_mt.report.description import describe
from annotated_mt.report.trace import trace_sentence
from annotated_mt.runtime import choose_runtime
from tests.browsing import WIDTHS, cut_off, is_in_sight, overflow
from tests.support import Events, amt

MARKUP = "</script><img src=x onerror=window.ran=1><script>window.ran=1</script>{{7*7}}$x$"
ARABIC = "كلب يركض في الحقل"
pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture
def visit(browser):
    """Open a file. At the end, nothing may have gone wrong, been fetched, or run."""
    # Without the page's policy to stop it, markup that got through would really run.
    page, errors, requests = browser.new_page(bypass_csp=True), [], []
    guarded = browser.new_page()
    for each in (page, guarded):
        each.on("console", lambda message: errors.append(message.text))
        each.on("pageerror", errors.append)
        each.on("request", lambda request: requests.append(request.url))

    def go(path):
        for each in (guarded, page):
            each.goto(path.as_uri())
        assert guarded.inner_text("body") == page.inner_text("body")
        return page

    yield go
    assert errors == []
    assert set(requests) == {page.url}
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
    page.close(), guarded.close()


def column(page, number):
    return page.locator(f"#sentences tbody td:nth-child({number})").all_inner_texts()


def leave_and_come_back(page):
    page.goto("about:blank")
    page.go_back()


def contrast(page, selector):
    """WCAG's ratio of the luminances of an element's background and the page's."""

    def luminance(name):
        colour = page.eval_on_selector(name, "e => getComputedStyle(e).backgroundColor")
        channels = [int(value) / 255 for value in re.findall(r"\d+", colour)]
        weighted = zip((0.2126, 0.7152, 0.0722), channels, strict=True)
        return 0.05 + sum(weight * ((value + 0.055) / 1.055) ** 2.4 for weight, value in weighted)

    return luminance(selector) / luminance("body")


def test_the_eval_page(visit, toy, tmp_path):
    wanted = [
        MARKUP,
        ARABIC,
        "It costs 12 euros.",
        *(toy / "train.toy").read_text().splitlines()[:117],
    ]
    wanted[6] = "Tom’s cafe\u0301 is open today."
    sources = [f"{MARKUP} {number}" for number in range(120)]
    worse = [" ".join(line.split()[number % 3 :]) for number, line in enumerate(wanted)]
    worse[2:6] = ["It costs 13 euros.", "", sources[4], "la di la di la di"]
    worse[6] = "Today Tom's café is shut."
    files = {"src": sources, "ref": wanted, "<img src=x>": wanted, "worse": worse}
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
    flags = "--hyp", "<img src=x>", "--hyp", "worse", "--ref", "ref", "--source", "src"
    amt("eval", *flags, "--tgt", "de", "--html", "page.html", cwd=tmp_path)
    page = visit(tmp_path / "page.html")

    bleu = sacrebleu.corpus_bleu(worse, [wanted])
    assert f"{bleu.score:.2f}" in page.inner_text("#scores")
    assert f"{bleu.precisions[3]:.1f}%\t{bleu.ratio:.3f}\t{bleu.bp:.3f}" in page.inner_text(
        "#parts"
    )
    faults = " ".join(page.inner_text("#faults").split()[2:])
    assert faults.startswith("Empty 0 1 Copied 0 1 Looping 0 1 Changed numbers 0 1")
    assert faults.endswith("Broken tags 119 118")  # All sources have tags, and few outputs do.
    assert column(page, 1) == [str(line) for line in range(1, 51)]
    assert MARKUP in column(page, 2)[0]
    assert page.locator("#sentences tbody tr:nth-child(3) mark").all_inner_texts() == ["13"]
    assert page.get_by_text(ARABIC).first.evaluate("e => getComputedStyle(e).direction") == "rtl"
    page.click("#next"), page.get_by_role("button", name="Next").last.click()
    assert column(page, 1) == [str(line) for line in range(101, 121)]
    assert is_in_sight(page.locator("#sentences tbody td").first)
    above, below = (each.bounding_box()["y"] for each in page.get_by_text("Not in the ref").all())
    assert above < page.locator("#sentences").bounding_box()["y"] < below
    for width in reversed(WIDTHS):
        page.set_viewport_size({"width": width, "height": 700})
        assert (overflow(page), cut_off(page)) == (0, [])
        assert page.locator("#sentences td.text").first.bounding_box()["width"] > 0.6 * width
    page.set_viewport_size({"width": WIDTHS[-1], "height": 700})
    page.emulate_media(color_scheme="dark")
    assert contrast(page, "mark.reference") > 3  # What WCAG asks of a graphic.

    chrf = sorted(
        round(sacrebleu.sentence_chrf(a, [b]).score, 1) for a, b in zip(worse, wanted, strict=True)
    )
    page.click("[data-sort='1']")
    assert [*map(float, column(page, 4))] == chrf[:50]
    page.click("[data-sort='1']")
    assert [*map(float, column(page, 4))] == chrf[::-1][:50]
    page.fill("#search", "EUROS")
    assert column(page, 1) == ["3"]
    page.fill("#search", "TOM'S CAFÉ")
    hits = page.eval_on_selector_all(
        "#sentences .line:has(.hit)",
        "lines => lines.map(line => [...line.querySelectorAll('.hit')].map(e => e.textContent))",
    )
    assert ["".join(parts) for parts in hits] == [wanted[6][:11], wanted[6][:11], "Tom's café"]
    leave_and_come_back(page)
    assert (page.input_value("#search"), column(page, 1)) == ("TOM'S CAFÉ", ["7"])
    page.fill("#search", "")
    page.select_option("#fault", "looping")
    assert column(page, 1) == ["6"]


def test_the_inspect_page(visit, trained, tmp_path):
    run, text = (
        shutil.copytree(trained, tmp_path / "<img src=x>"),
        "</script><img src=x> The dog sees the old king and two red cats.",
    )
    amt("inspect", run, "--text", text, "--html", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    traced = trace_sentence(
        describe(run).model, text, choose_runtime("cpu", "fp32", Events(), training=False)
    )

    def shown():
        titles = page.eval_on_selector_all("#map td", "cells => cells.map(cell => cell.title)")
        return [int(title.partition("%")[0]) for title in titles]

    assert page.locator(".curves svg").count() == 4
    assert text in page.inner_text("body")
    assert page.locator("#map thead bdi").all_text_contents() == traced.source
    assert page.locator("#choices tr").count() == 1 + len(traced.choices)
    for kind, head in ("source", 1), ("source", 0), ("encoder", 1), ("decoder", 1):
        page.select_option("#kind", kind)
        page.click(f"[title='Layer 1, head {head + 1}']")
        assert shown() == pytest.approx(
            (100 * traced.maps[kind][0, head]).flatten().tolist(), abs=0.51
        )

    page.select_option("#kind", "encoder"), page.click("[title='Layer 1, head 2']")
    before = shown()
    leave_and_come_back(page)
    assert (page.input_value("#kind"), shown()) == ("encoder", before)
    assert [int(text or 0) for text in page.locator("#map td").all_inner_texts()] == before
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 700})
        assert (overflow(page), cut_off(page)) == (0, [])
        page.eval_on_selector(".scrolls", "box => box.scrollIntoView()")
        page.locator("#map td").last.click()  # On a phone, the map has to scroll for this.
        assert is_in_sight(page.locator("#map tbody th bdi").last)
        assert is_in_sight(page.locator("#map thead bdi").last)
        assert page.inner_text("#cell").startswith(f"{before[-1]}%")

    label = "getComputedStyle(document.querySelector('svg text')).fill"
    colours = f"[getComputedStyle(document.body).color, {label}]"
    light = page.evaluate(colours)
    page.emulate_media(color_scheme="dark")
    dark = page.evaluate(colours)
    assert light[0] == light[1] != dark[0] == dark[1]
