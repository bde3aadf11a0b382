"""A real server in a thread of the test's own process, whose model the test scripts."""

import socket
from contextlib import ExitStack, contextmanager
from threading import Event, Thread
from types import SimpleNamespace

from annotated_mt import Translator
from annotated_mt.decoding.options import Search
from annotated_mt.server.routes import make_app
from annotated_mt.server.running import new_server
from annotated_mt.server.service import Service
from annotated_mt.storage.spec import DirectionSet
from tests.support import Events
from tests.translation.scripted import Scripted


class Gated(Scripted):
    """It answers only while its `gate` is set, and sets `busy` once it has been asked."""

    def __init__(self, answer=lambda text: text):
        self.busy, self.gate = Event(), Event()
        self.gate.set()
        super().__init__(lambda text: (self.busy.set(), self.gate.wait(30), answer(text))[2])


@contextmanager
def scripted_server(engine, search=None, api_key=""):
    models = [(Translator(engine), [DirectionSet(["en"], ["de"])])]
    service = Service(models, search or Search(), None)
    server = new_server(make_app(service, api_key, Events()))
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as callers:
        address = listener.getsockname()

        def connect(sent):
            caller = callers.enter_context(socket.create_connection(address, timeout=30))
            caller.sendall(sent)
            return caller

        thread = Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            url = f"http://127.0.0.1:{address[1]}"
            yield SimpleNamespace(url=url, connect=connect, service=service)
        finally:
            server.should_exit = server.force_exit = True
            thread.join(30)
