"""A real server, on a free port of the loopback interface."""

import gzip
import json
import re
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace
from urllib.parse import unquote

import httpx
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI

from annotated_mt import InputError, Translator
from annotated_mt.cli import serve
from annotated_mt.decoding.options import Search
from annotated_mt.server import downloads, routes, running, workload
from annotated_mt.server.request_queue import Batcher
from annotated_mt.server.running import bind, browser_origin
from annotated_mt.server.service import Service
from annotated_mt.storage.spec import DirectionSet
from tests.processes import start_amt
from tests.server.scripted_server import Gated, scripted_server
from tests.support import Events, amt
from tests.translation.scripted import Scripted

pytestmark = pytest.mark.xdist_group("server")
KEY, SENTENCE = "s3cret-key", "The dog sees the cat."
SITE = "https://shop.example"
FORM = {"content-type": "application/x-www-form-urlencoded"}
ASK = {"q": SENTENCE, "source": "en", "target": "toy", "api_key": KEY}


@contextmanager
def serving(model, folder, *flags):
    process = start_amt(["serve", model, "--port", 0, *flags], folder, AMT_API_KEY=KEY)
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
    with serving(
        trained, tmp_path_factory.mktemp("server"), "--allow-origin", f"{SITE}/"
    ) as server:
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


def test_utf8_is_read_as_utf8_however_it_is_sent(server):
    text = "€ 5 — 👍"  # It has no letters, so it comes back as the server read it.
    rest = {name: value for name, value in ASK.items() if name != "q"}
    for how in (
        {"content": f"q={text}".encode(), "headers": FORM, "params": rest},  # As by `curl -d`.
        {"data": {"q": text}, "params": rest},
        {"files": {"q": (None, text)}, "params": rest},
        {"params": rest | {"q": text}},
    ):
        assert server.client.post("/translate", **how).json()["translatedText"] == text


def test_one_broken_piece_of_html_does_not_fail_the_others():
    texts = ["<p>The dog runs.</p>", "The dog<the cat.", "<script>dog", "<p>The dog.</p> <!-- 2"]
    ask = {"q": texts, "source": "en", "target": "de", "format": "html"}
    with scripted_server(Scripted(lambda text: text.replace("dog", "hat"))) as server:
        answer = httpx.post(f"{server.url}/translate", json=ask, trust_env=False).json()
    assert answer["translatedText"] == [
        "<p>The hat runs.</p>",
        "The hat&lt;the cat.",
        "<script>dog",
        "<p>The hat.</p> &lt;!-- 2",
    ]
    [warning] = answer["warnings"][2]
    assert warning["kind"] == "html" and "<script>" in warning["message"]


def test_alternatives_are_the_next_best_translations(server, trained):
    [nbest] = Translator.load(trained).search([SENTENCE], nbest=3)
    best, *others = dict.fromkeys(text for text, _ in nbest)
    answer = server.client.post("/translate", data=ASK | {"alternatives": "2"}).json()
    assert others and (answer["translatedText"], answer["alternatives"]) == (best, others)
    several = ASK | {"q": [f"{SENTENCE}\n\n42", ""], "alternatives": 2}
    answer = server.client.post("/translate", json=several).json()
    assert answer["alternatives"] == [[f"{other}\n\n42" for other in others], []]


def test_a_warning_has_its_line_in_its_own_text(server):
    texts = [SENTENCE, f"{SENTENCE}\n\n{'dog' * 60}"]
    warnings = server.client.post("/translate", json=ASK | {"q": texts}).json()["warnings"]
    assert [{warning["line"] for warning in each} for each in warnings] == [set(), {3}]


def upload(server, name, content, **fields):
    return server.client.post("/translate_file", data=ASK | fields, files={"file": (name, content)})


@pytest.mark.parametrize(
    ("name", "translated_name", "layout"),
    [
        ("Tür 1.txt", "Tür 1.toy.txt", "{0}\n\n{0}\n"),
        ("../film.en.srt", "film.toy.srt", "1\r\n00:00:01,000 --> 00:00:04,000\r\n{0}\r\n"),
        ("page.html", "page.toy.html", "<p>{0}</p><script>dog</script>"),
    ],
)
def test_a_file_is_translated_and_then_fetched(server, wanted, name, translated_name, layout):
    address = upload(server, name, layout.format(SENTENCE)).json()["translatedFileUrl"]
    download = server.client.get(address)
    assert download.text == layout.format(wanted)
    disposition = unquote(download.headers["content-disposition"])
    assert disposition.startswith("attachment") and disposition.endswith(f"'{translated_name}")
    assert server.client.get(address.replace("file/", "file/0")).status_code == 404
    settings = server.client.get("/frontend/settings").json()
    assert (
        settings["filesTranslation"]
        and name[name.rindex(".") :] in settings["supportedFilesFormat"]
    )


def test_a_bad_file_is_refused_with_a_remedy_that_works(server):
    assert upload(server, "a.txt", "dog", api_key="").status_code == 403
    assert server.client.post("/translate_file", data=ASK).status_code == 400
    assert ".srt" in upload(server, "a.docx", b"PK").json()["error"]
    assert "Unpack" in upload(server, "a.txt", gzip.compress(b"dog")).json()["error"]
    assert "a.srt, line 1" in upload(server, "a.srt", "dog").json()["error"]
    old_text = "1\n5 €".encode("cp1252")
    assert re.search("line 2.*encoding=cp1252", upload(server, "a.txt", old_text).json()["error"])
    address = upload(server, "a.txt", old_text, encoding="cp1252").json()["translatedFileUrl"]
    assert server.client.get(address).text == "1\n5 €"


def test_translated_files_expire_and_make_room(monkeypatch):
    monkeypatch.setattr(downloads, "MOST_KEPT_BYTES", 10)
    kept = downloads.Downloads()
    tokens = [kept.add("a.txt", b"four") for _ in range(3)]
    assert [bool(kept.get(token)) for token in tokens] == [False, True, True]
    later = time.monotonic() + downloads.SECONDS_KEPT
    monkeypatch.setattr(downloads, "monotonic", lambda: later)
    assert not kept.get(tokens[2])


def test_only_the_pages_of_allowed_sites_may_read_answers(server):
    def allowed(client, site):
        asking = {"access-control-request-method": "POST", "origin": site}
        before = client.options("/translate", headers=asking)
        refusal = client.post("/translate", json={}, headers={"origin": site})
        return [answer.headers.get("access-control-allow-origin") for answer in (before, refusal)]

    assert allowed(server.client, SITE) == [SITE, SITE]
    assert allowed(server.client, "https://other.example") == [None, None]
    with (
        scripted_server(Scripted()) as default,
        httpx.Client(base_url=default.url, trust_env=False) as client,
    ):
        assert allowed(client, SITE) == [None, None]
    assert browser_origin("HTTPS://Shop.example:443/") == SITE
    for no_origin in ("shop.example", f"{SITE}/cart"):
        with pytest.raises(InputError, match="no path"):
            browser_origin(no_origin)


def test_a_connection_without_whole_headers_is_closed_but_a_slow_answer_is_not(monkeypatch):
    monkeypatch.setattr(running, "SECONDS_TO_SEND_HEADERS", 0.3)
    engine, half = Gated(), b"GET /health HTTP/1.1\r\nHost: a\r\n"
    with scripted_server(engine) as server:
        engine.gate.clear()
        patient = server.connect(translate_request("Tom"))
        silent, halting, second_time = map(server.connect, (b"", half, half + b"\r\n"))
        assert b"200" in second_time.recv(1000)
        second_time.sendall(half)
        for caller in (silent, halting, second_time):
            caller.makefile("rb").read()  # It ends when the server closes, or else times out.
        engine.gate.set()
        assert b"200" in patient.recv(1000)


def translate_request(text):
    body = json.dumps({"q": text, "source": "en", "target": "de"})
    return (
        f"POST /translate HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    )


def test_the_work_of_a_caller_who_has_gone_is_dropped():
    engine = Gated()
    with scripted_server(engine, Search(batch_tokens=1)) as server:
        engine.gate.clear()
        with server.connect(translate_request("The dog runs.\nThe cat runs.\nThe boy runs.")):
            assert engine.busy.wait(30)
        assert server.service.batcher.queues[0].sentences[0].caller_left.wait(30)
        engine.gate.set()
        assert b"200" in server.connect(translate_request("Tom waits.")).recv(1000)
    assert len(engine.asked) == 2  # The sentence that was in hand, and the next caller's.


@pytest.mark.parametrize(
    ("how", "status"),
    [
        ({"json": ASK | {"api_key": "é"}}, 403),
        ({"json": ASK | {"q": None}}, 400),
        ({"json": ASK | {"q": [1]}}, 400),
        ({"json": ASK | {"target": "fr"}}, 400),
        ({"json": ASK | {"format": "pdf"}}, 400),
        ({"json": ASK | {"format": "html", "q": "<script>"}}, 400),
        ({"json": ASK | {"alternatives": -1}}, 400),
        ({"json": ASK | {"alternatives": "many"}}, 400),
        ({"json": [1]}, 400),
        ({"content": "q=café".encode("latin-1"), "params": ASK, "headers": FORM}, 400),
        ({"content": b"q=caf%E9", "params": ASK, "headers": FORM}, 400),
        ({"files": {"q": (None, "café".encode("latin-1"))}, "params": ASK}, 400),
        ({"files": {"q": ("dog.txt", b"dog")}, "params": ASK}, 400),
        ({"content": b"dog", "headers": {"content-type": "multipart/form-data; boundary=a"}}, 400),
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
        st.sampled_from([*ASK, "format", "alternatives"]),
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
        long = pool.submit(batcher.submit, engine, Search(), [[1]] * 20, range(20), Event())
        engine.busy.wait(30)
        short = [
            pool.submit(batcher.submit, engine, Search(), [[n]], [0], Event()) for n in (2, 13)
        ]
        while len(batcher.queues) < 3:
            time.sleep(0.01)
        engine.go.set()
    assert sorted(engine.batches[1]) == [1, 1, 2, 13]
    assert (long.result(), short[0].result()) == ([[1]] * 20, [[2]])
    assert str(short[1].exception()) == "unlucky"


def test_a_full_queue_answers_429_and_directions_find_their_models(monkeypatch):
    monkeypatch.setattr(workload, "MOST_REQUESTS", 1)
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
