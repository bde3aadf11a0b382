"""A real server, on a free port of the loopback interface."""

import re
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import httpx
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI

from annotated_mt import InputError, Translator
from annotated_mt.cli import serve
from annotated_mt.decoding.options import Search
from annotated_mt.server import routes
from annotated_mt.server.request_queue import Batcher
from annotated_mt.server.running import bind
from annotated_mt.server.service import Service
from annotated_mt.storage.spec import DirectionSet
from tests.processes import start_amt
from tests.support import Events, amt
from tests.translation.scripted import Scripted

pytestmark = pytest.mark.xdist_group("server")
KEY, SENTENCE = "s3cret-key", "The dog sees the cat."
ASK = {"q": SENTENCE, "source": "en", "target": "toy", "api_key": KEY}


@contextmanager
def serving(model, folder):
    process = start_amt(["serve", model, "--port", 0], folder, AMT_API_KEY=KEY)
    log, deadline = folder / "2", time.monotonic() + 60
    try:
        while not (found := log.exists() and re.search(r"http://\S+", log.read_text())):
            assert process.is_alive() and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        with httpx.Client(base_url=found[0], trust_env=False, timeout=60) as client:
            yield SimpleNamespace(url=found[0], client=client, process=process, log=log)
    finally:
        process.kill()


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    with serving(trained, tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture(scope="module")
def wanted(trained):
    return Translator.load(trained).translate([SENTENCE])[0]


def test_libretranslates_client_gets_what_the_command_gives(server, trained, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert server.url.startswith("http://127.0.0.1:")
    client, text = LibreTranslateAPI(server.url, KEY), f"{SENTENCE}\n\nTWO KINGS SEE %s!"
    assert (
        client.translate(text, "en", "toy") + "\n"
        == amt("translate", trained, stdin=text.encode()).stdout
    )
    assert client.languages()[0] == {"code": "en", "name": "English", "targets": ["toy"]}
    assert client.detect(SENTENCE)[0]["language"] == "en"


def test_a_request_may_take_any_form(server, wanted):
    post = server.client.post
    parts = {name: (None, value) for name, value in ASK.items()}
    for how in ({"json": ASK}, {"data": ASK}, {"params": ASK}, {"files": parts}):
        answer = post("/translate", **how).json()
        assert answer == {"translatedText": wanted, "confidence": answer["confidence"]}
        assert 0 < answer["confidence"] <= 1
    confidence = pytest.approx(answer["confidence"], abs=1e-3)
    several = post("/translate", json=ASK | {"q": [SENTENCE, ""], "source": "auto"}).json()
    assert several["translatedText"] == [wanted, ""]
    assert several["confidence"] == [confidence, 1]
    page = post("/translate", json=ASK | {"q": f"<p>{SENTENCE}</p>", "format": "html"}).json()
    assert page == {"translatedText": f"<p>{wanted}</p>", "confidence": confidence}
    assert server.client.get("/health").status_code == 200


@pytest.mark.parametrize(
    ("how", "status"),
    [
        ({"json": ASK | {"api_key": "é"}}, 403),
        ({"json": ASK | {"q": None}}, 400),
        ({"json": ASK | {"q": [1]}}, 400),
        ({"json": ASK | {"target": "fr"}}, 400),
        ({"json": ASK | {"format": "pdf"}}, 400),
        ({"json": ASK | {"format": "html", "q": "<script>"}}, 400),
        ({"json": [1]}, 400),
        ({"content": b'{"q": "\\ud800"}', "params": ASK}, 400),
        ({"content": b'{"q":' + b"[" * 100_000}, 400),
        ({"content": b"\xff", "headers": {"content-type": "multipart/form-data"}}, 400),
        ({"json": ASK | {"q": "a" * 100_001}}, 413),
        ({"content": b"a" * 1_000_001}, 413),
    ],
)
def test_a_bad_request_gets_a_message_and_nothing_is_logged(server, how, status):
    answer = server.client.post("/translate", **how)
    assert (answer.status_code, list(answer.json())) == (status, ["error"])
    assert server.client.post("/translate", params=ASK).status_code == 200
    assert not re.search(
        f"{KEY}|dog|Traceback", server.log.read_text() + server.log.with_name("1").read_text()
    )


@given(
    st.dictionaries(
        st.sampled_from([*ASK, "format"]),
        st.none() | st.text() | st.lists(st.text() | st.integers()),
    )
)
def test_no_request_is_the_servers_fault(server, changes):
    assert server.client.post("/translate", json=ASK | changes).status_code in (200, 400, 403)


def test_callers_at_once_each_get_their_own_answer(server, trained, toy):
    lines = (toy / "test.en").read_text().splitlines()

    def ask(line):
        return server.client.post("/translate", json=ASK | {"q": line}).json()["translatedText"]

    with ThreadPoolExecutor(30) as pool:
        assert list(pool.map(ask, lines)) == Translator.load(trained).translate(
            lines, report=Events()
        )


class Held(Scripted):
    """Its first batch waits to be let go, so that a test can fill the queue."""

    def __init__(self):
        super().__init__()
        self.busy, self.go, self.batches = Event(), Event(), []

    def search(self, sources, sampling_seeds, search, guides=()):
        self.busy.set(), self.go.wait(30)
        self.batches.append([ids[0] for ids in sources])
        if [13] in sources:
            raise ValueError("unlucky")
        return ((index, ids) for index, ids in enumerate(sources))


def test_short_requests_share_the_next_batch_with_a_long_one_and_keep_their_faults():
    engine, batcher = Held(), Batcher(4)
    with ThreadPoolExecutor(4) as pool:
        long = pool.submit(batcher.submit, engine, Search(), [[1]] * 20, range(20))
        engine.busy.wait(30)
        short = [pool.submit(batcher.submit, engine, Search(), [[n]], [0]) for n in (2, 13)]
        while len(batcher.queues) < 3:
            time.sleep(0.01)
        engine.go.set()
    assert sorted(engine.batches[1]) == [1, 1, 2, 13]
    assert (long.result(), short[0].result()) == ([[1]] * 20, [[2]])
    assert str(short[1].exception()) == "unlucky"


def test_a_full_queue_answers_429_and_directions_find_their_models(monkeypatch):
    monkeypatch.setattr(routes, "MOST_REQUESTS", 1)
    busy, go = Event(), Event()
    slow = Scripted(lambda text: (busy.set(), go.wait(30), "langsam")[2])
    models = [Translator(slow), Translator(Scripted(lambda _: "vite", "fr"))]
    service = Service([(m, [DirectionSet([m.src], [m.tgt])]) for m in models], Search(), None)
    with (
        TestClient(routes.make_app(service, "", Events())) as client,
        ThreadPoolExecutor(1) as pool,
    ):

        def ask(target):
            return client.post("/translate", json={"q": "Tom", "source": "en", "target": target})

        first = pool.submit(ask, "de")
        busy.wait(30)
        assert ask("fr").status_code == 429
        go.set()
        assert [each.json()["translatedText"] for each in (first.result(), ask("fr-CA"))] == [
            "langsam",
            "vite",
        ]


def test_sigterm_finishes_the_work_in_hand(trained, tmp_path, wanted):
    with serving(trained, tmp_path) as server:
        body = httpx.Request("POST", server.url, json=ASK).content
        with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as caller:
            head = f"POST /translate HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n"
            caller.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert b"100" in caller.recv(1000)  # The request is in hand.
            server.process.terminate()
            time.sleep(0.3)
            caller.sendall(body)
            assert wanted.encode() in caller.makefile("rb").read()
        server.process.join(30)
        assert server.process.exitcode == 0


def test_an_open_address_warns_and_a_taken_port_or_a_missing_extra_is_explained(
    server, monkeypatch
):
    for has_key in (False, True):
        events = Events()
        bind("0.0.0.0", 0, has_key, events).close()  # It is bound, but never listens.
        assert ("--api-key" in events.warnings) != has_key
    with pytest.raises(InputError, match="another --host or --port"):
        bind("127.0.0.1", int(server.url.rpartition(":")[2]), False, Events())
    monkeypatch.setitem(sys.modules, "fastapi", None)
    with pytest.raises(InputError, match=r"pip install .*\[serve\]"):
        serve.command([])


def test_the_page_translates_what_is_typed_and_shows_text_as_text(server, browser, wanted):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(server.url)
    page.fill("#text", SENTENCE)
    page.get_by_text("Invalid API key").wait_for()
    page.fill("#key", KEY)
    page.locator("#translation", has_text=wanted).wait_for()
    page.fill("#text", "The dog sees <img src=x>.")
    page.locator("#warnings", has_text="<img src=x>").wait_for()
    assert "<img src=x>" in page.inner_text("#translation") and not page.locator("img").count()
    assert page.input_value("#target") == "toy"
    assert all(url.startswith(server.url) for url in requests)
