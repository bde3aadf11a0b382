"""Training beside other programs.

Between two operations, OpenMP's threads spin rather than sleep. On idle cores that is a quarter
faster. But once another program takes a core, one thread spins away its turn while it waits for
another that isn't running, and two thirds of the speed are lost.

GNU's OpenMP fixes its habit at start-up, with one exception: it all but stops spinning while it
has more threads than there are CPUs. So for as long as the cores are contended, we keep some more
of its threads asleep. Unlike using fewer threads, that changes no result.
"""

import os
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from time import monotonic

import torch

INTERVAL = 0.5  # Seconds between looks.
CONTENDED, FREE = 0.2, 0.08  # Seconds that our threads wait for a core, in a second.


class CoreSharing:
    def __init__(self) -> None:
        self.looked, self.waited = monotonic(), seconds_waited()
        self.release: Event | None = None  # While there is one, the extra threads are there.

    def adapt(self) -> None:
        """Call this between steps."""
        if (now := monotonic()) - self.looked < INTERVAL or torch.get_num_threads() == 1:
            return
        waited = seconds_waited()
        share = (waited - self.waited) / (now - self.looked)
        self.looked, self.waited = now, waited
        if share > CONTENDED and not self.release:
            self.release = Event()
            for _ in range(len(os.sched_getaffinity(0)) // (torch.get_num_threads() - 1)):
                Thread(target=hold_threads, args=[self.release], daemon=True).start()
        elif 0 <= share < FREE:  # It is negative if a thread has ended.
            self.close()

    def close(self) -> None:
        if self.release:
            self.release.set()
        self.release = None


def hold_threads(release: Event) -> None:
    torch.zeros(1 << 20).add_(1)  # OpenMP gives each caller threads of its own, until it ends.
    release.wait()


def seconds_waited() -> float:
    """For how long our threads have been ready to run with no core to run on. Only Linux says."""
    nanoseconds = 0
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):
            nanoseconds += int(path.read_text().split()[1])
    return nanoseconds / 1e9
