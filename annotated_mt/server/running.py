"""Opening the server's socket, and running uvicorn on it."""

import ipaddress
import signal
import socket

import uvicorn
from fastapi import FastAPI

from annotated_mt.errors import STOP_SIGNALS, InputError
from annotated_mt.events import Note, Report, Warn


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


def serve(app: FastAPI, listener: socket.socket, report: Report) -> None:
    """Serve until a stop signal comes, and then answer the requests that have already begun."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", access_log=False, ws="none"))
    for number in STOP_SIGNALS:
        if (
            signal.getsignal(number) != signal.SIG_IGN
        ):  # One that `nohup` ignores must stay ignored.
            signal.signal(number, server.handle_exit)
    listener.listen()
    host, port = listener.getsockname()[:2]
    if ":" in host:  # In a URL, an IPv6 address stands in brackets.
        host = f"[{host}]"
    report(Note(f"Serving on http://{host}:{port}"))
    server.run([listener])
