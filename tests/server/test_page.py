"""The server's page, in a real browser."""

import pytest

from tests.browsing import WIDTHS, is_in_sight, overflow
from tests.server.scripted_server import Gated, scripted_server

pytestmark = pytest.mark.xdist_group("browser")
LINES = [f"The dog sees the cat and runs with {number} children." for number in range(40)]


def model(text):
    """It copies, but for a sentence with a hat it writes so much that there is a warning."""
    return " ".join(map(str, range(50))) if "hat" in text else text


@pytest.fixture
def page(browser):
    page = browser.new_page()
    yield page
    page.close()


def settled(page):
    page.locator("#translation[aria-busy=false]").wait_for()
    return page.text_content("#translation").split("\n")


def test_typing_sends_only_changed_lines_and_one_request_at_a_time(page):
    engine, sent, open_requests, most_open = Gated(model), [], set(), []

    def note(request):
        if request.method == "POST":
            sent.append(request.post_data_json["q"])
            open_requests.add(request)
            most_open.append(len(open_requests))

    page.on("request", note)
    page.on("response", lambda response: open_requests.discard(response.request))
    page.on("requestfailed", lambda request: open_requests.discard(request))
    with scripted_server(engine) as server:
        page.goto(server.url)
        page.fill("#text", "\n".join(LINES))
        page.get_by_text(LINES[-1]).last.wait_for()
        assert settled(page) == LINES == [line for lines in sent for line in lines]

        sent.clear(), engine.gate.clear()
        for typed in ("\nTom", " waits."):  # The model is still at the first when the second comes.
            with page.expect_request("**/translate"):
                page.keyboard.type(typed)
        engine.gate.set()
        assert settled(page) == [*LINES, "Tom waits."]
        assert sent == [["Tom"], ["Tom waits."]] and max(most_open) == 1


def test_errors_and_warnings_are_in_sight_with_their_line_and_text_stays_text(page):
    lines, requests = (
        [*(f"Tom {n}." for n in range(30)), "A red hat.", "The dog sees <img src=x>.", "a" * 300],
        [],
    )
    page.on("request", lambda request: requests.append(request.url))
    with scripted_server(Gated(model), api_key="s3cret") as server:
        page.goto(server.url)
        page.fill("#text", "\n".join(lines))
        error = page.get_by_role("alert").filter(has_text="Key box")
        error.wait_for()
        assert "api_key" not in error.inner_text()
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 700})
            assert is_in_sight(error)

        page.fill("#key", "s3cret")
        assert settled(page)[31] == lines[31] and not page.locator("img").count()
        warning = page.get_by_role("button", name="Line 31").first
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 700})
            assert is_in_sight(warning) and not overflow(page) and not error.count()
        warning.click()
        selection = "box => box.value.slice(box.selectionStart, box.selectionEnd)"
        assert page.eval_on_selector("#text", selection) == "A red hat."
        page.evaluate("new Promise(requestAnimationFrame)")
        assert is_in_sight(page.locator("#translation .warned").first)
    assert all(url.startswith(server.url) for url in requests)
