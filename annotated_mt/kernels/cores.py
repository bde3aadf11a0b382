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

INTERVAL = 0.5  # Seconds between measurements.
CONTENDED = 0.2  # The cores are contended once our threads wait for this share of the time,
FREE = 0.08  # and are free again once they wait for less than this share.


class CoreSharing:
    """Keeps OpenMP's threads from spinning for as long as other programs want the cores."""

    def __init__(self) -> None:
        self.measured_at = monotonic()
        self.waited = seconds_waited()
        self.release: Event | None = None  # Setting it ends the extra threads, if there are any.

    def adapt(self) -> None:
        """Start some idle threads if other programs now compete for the cores, or end them if not.

        GNU's OpenMP stops spinning between operations while it has more threads than there are
        CPUs, which is faster on contended cores. Call this between training steps.
        """
        now = monotonic()
        if now - self.measured_at < INTERVAL or torch.get_num_threads() == 1:
            return
        waited = seconds_waited()
        waiting_share = (waited - self.waited) / (now - self.measured_at)
        self.measured_at = now
        self.waited = waited
        if waiting_share > CONTENDED and not self.release:
            self.release = Event()
            cpus = len(os.sched_getaffinity(0))
            threads_per_holder = torch.get_num_threads() - 1
            for _ in range(cpus // threads_per_holder):
                Thread(target=hold_threads, args=[self.release], daemon=True).start()
        elif 0 <= waiting_share < FREE:  # It is negative if a thread has ended.
            self.close()

    def close(self) -> None:
        """End the idle threads that `adapt` has started, if there are any."""
        if self.release:
            self.release.set()
        self.release = None


def hold_threads(release: Event) -> None:
    """Make OpenMP start one more team of threads, and keep it asleep until `release` is set. With
    more threads than there are CPUs, OpenMP stops spinning on cores that others need."""
    torch.zeros(1 << 20).add_(1)  # OpenMP gives each caller threads of its own, until it ends.
    release.wait()


def seconds_waited() -> float:
    """For how long our threads have been ready to run with no core to run on. Only Linux says."""
    nanoseconds = 0
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):
            nanoseconds += int(path.read_text().split()[1])
    return nanoseconds / 1e9
