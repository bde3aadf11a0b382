"""Requests that arrive together share a batch.

Each request goes through the usual stages in a thread of its own. Only its searches come here, a
sentence at a time, to the one thread that runs the models. That takes a sentence from each waiting
request in turn, so a short request waits for one batch, and not for all of a long request.
"""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from threading import Condition, Thread
from typing import Any, NamedTuple

from annotated_mt.decoding.options import Search
from annotated_mt.decoding.step import Hypothesis
from annotated_mt.runtime import release_freed_memory
from annotated_mt.translation.engines.engine import Engine

BATCHES_BETWEEN_TRIMS = 200


class Item(NamedTuple):
    source: list[int]
    detail: Any  # The key of a search, or the target to score.
    result: Future[Any]


class Queue(NamedTuple):
    engine: Engine
    search: Search | None  # None asks for scores.
    items: deque[Item]


class Batcher:
    def __init__(self, batch_tokens: int) -> None:
        self.batch_tokens, self.queues, self.changed = batch_tokens, deque[Queue](), Condition()
        Thread(target=self.work, name="amt-batcher", daemon=True).start()

    def submit(
        self,
        engine: Engine,
        search: Search | None,
        sources: list[list[int]],
        details: Sequence[Any],
    ) -> list[Any]:
        items = [Item(*each, Future()) for each in zip(sources, details, strict=True)]
        if items:
            with self.changed:
                by_length = sorted(items, key=lambda item: len(item.source))
                self.queues.append(Queue(engine, search, deque(by_length)))
                self.changed.notify()
        return [item.result.result() for item in items]

    def next_batch(self) -> Queue:
        """For the engine of the request that has waited longest. Those served go to the back."""
        with self.changed:
            self.changed.wait_for(lambda: self.queues)
            batch, tokens = Queue(*self.queues[0][:2], deque()), 0
            alike = deque(queue for queue in self.queues if queue[:2] == batch[:2])
            others = [queue for queue in self.queues if queue[:2] != batch[:2]]
            while alike and tokens < self.batch_tokens:
                queue = alike.popleft()
                batch.items.append(queue.items.popleft())
                tokens += len(batch.items[-1].source)
                alike.extend([queue] if queue.items else [])
            self.queues = deque([*others, *alike])
            return batch

    def work(self) -> None:
        while True:
            for _ in range(BATCHES_BETWEEN_TRIMS):
                run(self.next_batch())
            release_freed_memory()


def run(batch: Queue) -> None:
    """A batch that fails is tried again item by item, so one request's fault stays its own."""
    engine, search, items = batch
    sources, details = [item.source for item in items], [item.detail for item in items]
    try:
        if search:
            results: dict[int, Any] = dict(engine.search(sources, details, search))
        else:
            results = dict(enumerate(engine.piece_scores(sources, details)))
    except Exception as error:
        for item in items:
            if len(items) == 1:
                item.result.set_exception(error)
            else:
                run(batch._replace(items=deque([item])))
        return
    for index, item in enumerate(items):
        item.result.set_result(results[index])


class SharedEngine:
    """To the stages, it is the engine. But it hands its work to the batcher, and waits."""

    def __init__(self, engine: Engine, batcher: Batcher) -> None:
        self.engine, self.batcher, self.spec = engine, batcher, engine.spec

    def search(
        self, sources: list[list[int]], keys: Sequence[Sequence[int]], search: Search
    ) -> Generator[tuple[int, list[Hypothesis]], None, None]:
        yield from enumerate(self.batcher.submit(self.engine, search, sources, keys))

    def piece_scores(self, sources: list[list[int]], targets: list[list[int]]) -> list[list[float]]:
        return self.batcher.submit(self.engine, None, sources, targets)
