"""The socket, and uvicorn on it."""

import ipaddress
import signal
import socket

import uvicorn
from fastapi import FastAPI

from annotated_mt.errors import STOP_SIGNALS, InputError
from annotated_mt.events import Note, Report, Warn


def bind(host: str, port: int, has_key: bool, report: Report) -> socket.socket:
    """It takes no connection yet, so this can come before the models are loaded."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        server = socket.socket(family, kind, protocol)
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.bind(address)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Can't listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from error
    if not has_key and not ipaddress.ip_address(address[0]).is_loopback:
        report(
            Warn(f"Anyone who can reach {host} can use this server. Set AMT_API_KEY or --api-key.")
        )
    return server


def serve(app: FastAPI, listener: socket.socket, report: Report) -> None:
    """Until a signal comes, and then until the requests in hand are answered."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", access_log=False, ws="none"))
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, server.handle_exit)
    listener.listen()
    host, port = listener.getsockname()[:2]
    report(Note(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}"))
    server.run([listener])
