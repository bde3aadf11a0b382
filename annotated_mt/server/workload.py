"""The requests that are being translated: how many may be, and what ends one early."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from fastapi import Request
from starlette.exceptions import HTTPException

from annotated_mt.errors import InputError
from annotated_mt.events import Report, Warn
from annotated_mt.server.request_queue import CallerLeft

T = TypeVar("T")

# Beyond these two limits the server answers that it is busy, so that its memory stays bounded.
MOST_REQUESTS = 128  # The requests that are being translated at once.
MOST_PENDING_CHARACTERS = 2_000_000  # In all of those together. The largest file takes half.


class Workload:
    """Runs each request's work in a thread, so that the server can take other calls meanwhile."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.threads = ThreadPoolExecutor(MOST_REQUESTS, "amt-request")
        self.pending_sizes: list[int] = []  # The characters of each request that is in hand.

    async def run(self, request: Request, size: int, work: Callable[[Event], T]) -> T:
        """Do the work of a request with `size` characters, and turn its errors into HTTP errors.

        `work` gets an event, which is set if the caller hangs up. The request's body must have
        been read already.
        """
        is_full = len(self.pending_sizes) >= MOST_REQUESTS
        if is_full or sum(self.pending_sizes) + size > MOST_PENDING_CHARACTERS:
            raise HTTPException(429, "The server is busy. Try again soon.", {"Retry-After": "1"})
        self.pending_sizes.append(size)
        caller_left = Event()
        watcher = asyncio.create_task(watch_for_hang_up(request, caller_left))
        try:
            return await asyncio.wrap_future(self.threads.submit(work, caller_left))
        except InputError as error:
            # Messages about files name the command's flag, for which a request has a field.
            raise HTTPException(400, str(error).replace("--encoding ", "encoding=")) from None
        except CallerLeft:
            raise HTTPException(400, "The caller hung up.") from None
        except Exception as error:
            # Only the error's type is logged, because its message might quote the text.
            self.report(Warn(f"A request failed with {type(error).__name__}."))
            raise HTTPException(500, f"The translation failed: {error!r}") from None
        finally:
            watcher.cancel()
            self.pending_sizes.remove(size)


async def watch_for_hang_up(request: Request, caller_left: Event) -> None:
    """Set the event when the request's connection closes."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    caller_left.set()
