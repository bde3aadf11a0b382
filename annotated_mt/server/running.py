"""Opening the server's socket, and running uvicorn on it."""

import asyncio
import ipaddress
import logging
import re
import signal
import socket

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

from annotated_mt.errors import STOP_SIGNALS, InputError
from annotated_mt.events import Note, Report, Warn

SECONDS_TO_SEND_HEADERS = 10  # They fit in a packet or two, so this is ample on any network.


class HeaderTimeoutProtocol(H11Protocol):
    """uvicorn's HTTP, but it closes a connection on which a request's headers don't arrive in time.

    uvicorn waits for them for ever, so idle callers could use up all of the server's sockets.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.await_next_request()

    def on_response_complete(self) -> None:
        self.await_next_request()
        super().on_response_complete()

    def await_next_request(self) -> None:
        """Close the connection soon, unless uvicorn has begun another request's cycle by then."""
        last_cycle = self.cycle

        def close_if_still_waiting() -> None:
            if self.cycle is last_cycle:
                self.transport.close()

        self.loop.call_later(SECONDS_TO_SEND_HEADERS, close_if_still_waiting)


def browser_origin(given: str) -> str:
    """A value of --allow-origin as browsers spell it, since only an exact match lets a page in."""
    if given == "*":
        return given
    origin = given.lower().removesuffix("/")
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/?#*@\s]+", origin):
        raise InputError(
            f"--allow-origin {given} is not an origin. Give a scheme and a host with no path, as "
            "in https://example.org or http://localhost:8080, or '*' for every site."
        )
    default_port = ":443" if origin.startswith("https:") else ":80"
    return origin.removesuffix(default_port)


def bind(host: str, port: int, has_key: bool, report: Report) -> socket.socket:
    """Return a socket bound to this address, and warn if it is open to others with no API key.

    The socket takes no connection yet. So this can come before the models are loaded, and a port
    that is in use is reported at once.
    """
    try:
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = addresses[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Can't listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from error
    if not has_key and not ipaddress.ip_address(address[0]).is_loopback:
        report(
            Warn(f"Anyone who can reach {host} can use this server. Set AMT_API_KEY or --api-key.")
        )
    return listener


def new_server(app: FastAPI) -> uvicorn.Server:
    """A server that logs nothing, so that neither a text nor a key can reach a log."""
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # It quotes damaged forms.
    config = uvicorn.Config(
        app, http=HeaderTimeoutProtocol, ws="none", log_level="critical", access_log=False
    )
    return uvicorn.Server(config)


def serve(app: FastAPI, listener: socket.socket, report: Report) -> None:
    """Serve until a stop signal comes, and then answer the requests that have already begun."""
    server = new_server(app)
    for number in STOP_SIGNALS:
        is_ignored = signal.getsignal(number) == signal.SIG_IGN  # As by `nohup`. It must stay so.
        if not is_ignored:
            signal.signal(number, server.handle_exit)
    listener.listen()
    host, port = listener.getsockname()[:2]
    if ":" in host:  # In a URL, an IPv6 address stands in brackets.
        host = f"[{host}]"
    report(Note(f"Serving on http://{host}:{port}"))
    server.run([listener])
