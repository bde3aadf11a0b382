"""Requests a second from one caller and from 32, and then a soak with bad requests mixed in.

It starts `amt serve` on a free port of the loopback interface. Memory is read as Linux gives it.
"""

import argparse
import http.client
import json
import random
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from annotated_mt.formats.text import read_lines


def call(port: int, requests: list[tuple[bytes, int]], seconds: float, seed: int) -> list[tuple]:
    """For each request sent: the status that it should get, the one that it got, and its time."""
    chance, end, results = random.Random(seed), time.monotonic() + seconds, []
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    while (began := time.monotonic()) < end:
        body, wanted = chance.choice(requests)
        try:
            connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
            answer = connection.getresponse()
            has = "translatedText" if answer.status == 200 else "error"
            status = answer.status if has in json.loads(answer.read()) else 0
        except (OSError, http.client.HTTPException):
            status = 0
            connection.close()
        results.append((wanted, status, time.monotonic() - began))
    return results


def load(port: int, requests: list[tuple[bytes, int]], callers: int, seconds: float) -> list[tuple]:
    with ThreadPoolExecutor(callers) as pool:
        seeds = [random.randrange(1 << 30) for _ in range(callers)]
        each = pool.map(lambda seed: call(port, requests, seconds, seed), seeds)
        return [result for results in each for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("text", type=Path, help="a sentence a line")
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    parser.add_argument("--soak", type=int, default=10, metavar="MINUTES")
    arguments = parser.parse_args()
    lines = list(read_lines(arguments.text, ""))

    def body(text: object) -> bytes:
        return json.dumps({"q": text, "source": arguments.src, "target": arguments.tgt}).encode()

    good = [(body(line), 200) for line in lines]
    odd = [(b"{", 400), (body(7), 400), (body("a" * 200_000), 413), (b" " * 2_000_000, 413)] * 20
    odd += [(body(f"{n} %s <b>{line.upper()}</b> 😀"), 200) for n, line in enumerate(lines[:100])]
    odd += [(body(lines[:300]), 200)]
    command = [sys.executable, "-m", "annotated_mt", "serve", arguments.model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(
                int(m[1]) for line in server.stderr if (m := re.search(r"//.*:(\d+)", line))
            )
            load(port, good, 32, 2)
            rounds = [{n: load(port, good, n, 5) for n in (1, 32)} for _ in range(3)]
            for n in (1, 32):
                rate = median(len(each[n]) / 5 for each in rounds)
                wait = median(result[2] for each in rounds for result in each[n])
                print(f"{n} at once: {rate:.0f} requests a second, each in {wait * 1000:.0f} ms")
            for minute in range(1, arguments.soak + 1):
                counts = Counter(result[:2] for result in load(port, good + odd, 32, 60))
                wrong = sum(n for (wanted, got), n in counts.items() if wanted != got)
                memory = re.search(
                    r"VmRSS:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text()
                )
                print(
                    f"Minute {minute}: {counts.total():,} requests, {wrong} lost or wrong, "
                    f"{int(memory[1]) / 1024:.0f} MiB",
                    flush=True,
                )
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
