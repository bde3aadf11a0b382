"""Requests that arrive together share a batch.

Each request goes through the translation pipeline in a thread of its own. Only the work for the
model comes here, to the one thread that runs the models. That thread fills a batch by taking a
sentence from each waiting request in turn, so a short request waits for one batch, and not for
all of a long request. A request whose caller has hung up gets no further batch.
"""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from threading import Condition, Event, Thread
from typing import Any, NamedTuple

from annotated_mt.decoding.options import Search
from annotated_mt.decoding.values import Guide, Hypothesis
from annotated_mt.host import release_freed_memory
from annotated_mt.translation.engines.engine import Engine

# Freed memory is kept for reuse, which is fast. After this many batches it goes back to the
# system, so that an idle server does not hold all that its largest request needed.
BATCHES_BETWEEN_RELEASES = 200


class CallerLeft(Exception):
    """Nobody waits for the request's answer any more, so its work has been dropped."""


class QueuedSentence(NamedTuple):
    source: list[int]
    seed_or_target: Any  # For a search, its sampling seed. For scoring, its target's ids.
    guide: Guide
    result: Future[Any]
    caller_left: Event  # All the sentences of a request share one.


class SentenceQueue(NamedTuple):
    """Sentences that go to one engine with one search: those of a request, or of a batch."""

    engine: Engine
    search: Search | None  # None means that the targets are to be scored.
    sentences: deque[QueuedSentence]

    def can_share_batch(self, other: "SentenceQueue") -> bool:
        """Whether both queues have the same engine and search, as a batch's sentences must."""
        return self.engine is other.engine and self.search == other.search


class Batcher:
    """Runs the models in a thread of its own, on batches of about `batch_tokens` source pieces."""

    def __init__(self, batch_tokens: int) -> None:
        """Start the thread that runs the models. It waits for work until the process ends."""
        self.batch_tokens = batch_tokens
        self.queues: deque[SentenceQueue] = deque()  # One for each waiting request, oldest first.
        self.queues_changed = Condition()
        Thread(target=self.run_forever, name="amt-batcher", daemon=True).start()

    def submit(
        self,
        engine: Engine,
        search: Search | None,
        sources: list[list[int]],
        seeds_or_targets: Sequence[Any],
        caller_left: Event,
        guides: Sequence[Guide] = (),
    ) -> list[Any]:
        """Queue one request's sentences, wait for them, and return their results in order.

        With a `search`, each source comes with its sampling seed, and its result is its hypotheses.
        With None, each comes with a target's ids, and its result is their log-probabilities.
        If `caller_left` is set meanwhile, this raises `CallerLeft`.
        `guides` are as for `Engine.search`.
        """
        guides = guides or [Guide() for _ in sources]
        sentences = [
            QueuedSentence(source, seed_or_target, guide, Future(), caller_left)
            for source, seed_or_target, guide in zip(sources, seeds_or_targets, guides, strict=True)
        ]
        if sentences:
            # Sentences of like length come into one batch, which then needs little padding.
            by_length = sorted(sentences, key=lambda sentence: len(sentence.source))
            with self.queues_changed:
                self.queues.append(SentenceQueue(engine, search, deque(by_length)))
                self.queues_changed.notify()
        return [sentence.result.result() for sentence in sentences]

    def next_batch(self) -> SentenceQueue:
        """Wait for work, and fill a batch from the oldest request and those that can join it.

        These requests give one sentence each, in turn. Those that have sentences left then go to
        the back of the line, so that a request for another model is served next.
        """
        with self.queues_changed:
            self.drop_abandoned_requests()
            while not self.queues:
                self.queues_changed.wait()
                self.drop_abandoned_requests()
            oldest = self.queues[0]
            joining = deque(queue for queue in self.queues if queue.can_share_batch(oldest))
            others = [queue for queue in self.queues if not queue.can_share_batch(oldest)]
            batch = SentenceQueue(oldest.engine, oldest.search, deque())
            tokens = 0
            while joining and tokens < self.batch_tokens:
                queue = joining.popleft()
                sentence = queue.sentences.popleft()
                batch.sentences.append(sentence)
                tokens += len(sentence.source)
                if queue.sentences:
                    joining.append(queue)
            self.queues = deque([*others, *joining])
            return batch

    def drop_abandoned_requests(self) -> None:
        """Take the requests whose callers have left out of the line, and wake their threads."""
        waiting: deque[SentenceQueue] = deque()
        for queue in self.queues:
            if queue.sentences[0].caller_left.is_set():
                for sentence in queue.sentences:
                    sentence.result.set_exception(CallerLeft())
            else:
                waiting.append(queue)
        self.queues = waiting

    def run_forever(self) -> None:
        """Run each batch as it comes, and now and then give freed memory back to the system."""
        while True:
            for _ in range(BATCHES_BETWEEN_RELEASES):
                run_batch(self.next_batch())
            release_freed_memory()


def run_batch(batch: SentenceQueue) -> None:
    """Run the engine on a batch, and hand each sentence's result to the request that waits for it.

    If the batch fails, its sentences are run one by one, so that only the request that caused
    the error gets it.
    """
    engine, search, sentences = batch
    sources = [sentence.source for sentence in sentences]
    seeds_or_targets = [sentence.seed_or_target for sentence in sentences]
    guides = [sentence.guide for sentence in sentences]
    try:
        if search:
            results: dict[int, Any] = dict(engine.search(sources, seeds_or_targets, search, guides))
        else:
            results = dict(enumerate(engine.piece_scores(sources, seeds_or_targets)))
    except Exception as error:
        if len(sentences) == 1:
            sentences[0].result.set_exception(error)
        else:
            for sentence in sentences:
                run_batch(SentenceQueue(engine, search, deque([sentence])))
        return
    for index, sentence in enumerate(sentences):
        sentence.result.set_result(results[index])


class SharedEngine:
    """An `Engine` for the pipeline of one request. It hands its work to the batcher, and waits."""

    def __init__(self, engine: Engine, batcher: Batcher, caller_left: Event) -> None:
        self.engine = engine
        self.batcher = batcher
        self.caller_left = caller_left
        self.spec = engine.spec

    def search(
        self,
        sources: list[list[int]],
        sampling_seeds: Sequence[Sequence[int]],
        search: Search,
        guides: Sequence[Guide] = (),
    ) -> Generator[tuple[int, list[Hypothesis]], None, None]:
        """Translate the sources in batches shared with other requests, and wait for all of them.

        This yields each source's index and hypotheses. `sampling_seeds` seed each source's random
        numbers, if the search samples.
        """
        results = self.batcher.submit(
            self.engine, search, sources, sampling_seeds, self.caller_left, guides
        )
        yield from enumerate(results)

    def piece_scores(self, sources: list[list[int]], targets: list[list[int]]) -> list[list[float]]:
        """The log-probability of each piece of each target, from batches that requests share."""
        return self.batcher.submit(self.engine, None, sources, targets, self.caller_left)
