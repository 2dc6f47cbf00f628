"""Streams a simulated day through a store with a cap, as fast as it goes, with readers running.
Fails unless memory, disk, query time and the span that is held all stay flat."""

import argparse
import concurrent.futures
import signal
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "e2e"))

from harness import BUILD, TIMEOUT, Daemon, Session, wait_until  # noqa: E402
from limited import MIB, bytes_on_disk, running, sessions, status  # noqa: E402
from rpc import Client  # noqa: E402
from usage import anonymous_bytes  # noqa: E402

SECOND = 10**9
STEPS = 24
NAME = "soak"
BY_THREAD = ("SELECT name, sum(dur) FROM sched JOIN thread USING (utid)"
             " WHERE ts BETWEEN {0} AND {0} + 1000000000 GROUP BY utid")
PROBES = {
    "newest": ("sql", BY_THREAD.format("(SELECT end_ts - 1000000000 FROM trace_bounds)")),
    "oldest": ("sql", BY_THREAD.format("(SELECT start_ts FROM trace_bounds)")),
    "names": ("sql", "SELECT count(*), count(DISTINCT name) FROM thread"),
    "cpu": ("cpu", "10s"),
    "frames": ("frames", "10s"),
}


class Sample(NamedTuple):
    hours: float
    memory: int
    disk: int
    expired: int
    held_s: float
    threads: int
    query_ms: list[float]


def ask(client: Client, method: str, text: str) -> float:
    began = time.perf_counter()
    params = {"query" if method == "sql" else "last": text}
    answer = client.call(method, session=NAME, **params)
    assert not answer.error, answer.error
    return (time.perf_counter() - began) * 1000


class Soak:
    def __init__(self, daemon: Daemon, cap: int) -> None:
        self.daemon, self.cap = daemon, cap
        self.session = Session(daemon, NAME)
        self.has_ended = threading.Event()
        self.turn = threading.Lock()  # probes are timed alone
        self.peak_memory = self.peak_disk = 0

    def read_all_along(self) -> int:
        count = 0
        with Client(self.daemon) as client:
            while not self.has_ended.wait(0.1):
                with self.turn:
                    ask(client, *list(PROBES.values())[count % len(PROBES)])
                count += 1
        return count

    def wait_for(self, seconds: float, source: "subprocess.Popen[bytes]") -> None:
        while source.poll() is None:
            self.peak_memory = max(self.peak_memory, anonymous_bytes(self.daemon))
            self.peak_disk = max(self.peak_disk, bytes_on_disk(self.daemon))
            row = sessions(self.daemon)[NAME]
            if row["expired_ns"] + (row["duration_ns"] or 0) >= seconds * SECOND:
                return
            time.sleep(0.1)

    def sample(self, seconds: float) -> Sample:
        with self.turn, Client(self.daemon) as client:
            times = [min(ask(client, *probe) for _ in range(5)) for probe in PROBES.values()]
        sample = Sample(seconds / 3600, self.peak_memory, self.peak_disk,
                        status(self.daemon)["expired_bytes"],
                        sessions(self.daemon)[NAME]["duration_ns"] / SECOND,
                        self.session.value("SELECT count(*) FROM thread"), times)
        self.peak_memory = 0
        print(f"{sample.hours:6.2f} {sample.memory / MIB:10.1f} {sample.disk / MIB:8.1f}"
              f" {sample.expired / MIB:11.0f} {sample.held_s:7.0f} {sample.threads:7}",
              *(f"{ms:9.1f}" for ms in times), flush=True)
        return sample

    def run(self, seconds: float, phone: list[str]) -> list[Sample]:
        simulator = [str(BUILD / "gtrace-sim"), *phone, "--duration", f"{seconds}s"]
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        samples = []
        with (subprocess.Popen(simulator, stdout=pipe) as source,
              subprocess.Popen(self.daemon.command("ingest", "-", "--name", NAME),
                               stdin=source.stdout, stdout=nowhere) as ingest,
              concurrent.futures.ThreadPoolExecutor() as pool):
            try:
                wait_until(lambda: NAME in sessions(self.daemon))
                reader = pool.submit(self.read_all_along)
                tail = pool.submit(lambda: subprocess.run(self.daemon.command("tail", "loss"),
                                                          capture_output=True))
                print(" hours memory_MiB disk_MiB expired_MiB  held_s threads",
                      *(f"{name + '_ms':>9}" for name in PROBES))
                for step in range(1, STEPS + 1):
                    self.wait_for(seconds * step / STEPS, source)
                    source.send_signal(signal.SIGSTOP)
                    samples.append(self.sample(seconds * step / STEPS))
                    source.send_signal(signal.SIGCONT)
                assert source.wait(TIMEOUT) == 0 and ingest.wait(TIMEOUT) == 0
            finally:
                self.has_ended.set()
                source.kill()
        row = sessions(self.daemon)[NAME]
        assert tail.result().returncode == 0 and row["losses"] == 0, row
        print(f"{row['input_bytes'] / 1e9:.1f} GB read; {reader.result()} queries meanwhile")
        return samples


def find_faults(samples: list[Sample], cap: int, judges_speed: bool) -> list[str]:
    """Compares the last third of the time since the cap was reached with its first third."""
    full = [sample for sample in samples if sample.expired > 0]
    if len(full) < STEPS // 2 or full[-1].expired < 3 * cap:
        return ["the store did not turn over often enough to tell"]
    early, late = full[:len(full) // 3], full[-(len(full) // 3):]
    faults = ["the store outgrew its cap"] if full[-1].disk > cap else []

    def check(what: str, before: list[float], after: list[float], factor: float,
              slack: float) -> None:
        first, last = statistics.median(before), statistics.median(after)
        if last > first * factor + slack:
            faults.append(f"{what} went from {abs(first):.1f} to {abs(last):.1f}")

    check("memory", [s.memory / MIB for s in early], [s.memory / MIB for s in late], 1.15, 8)
    check("threads", [s.threads for s in early], [s.threads for s in late], 1.3, 20)
    # If anything were never freed, it would crowd out the data.
    check("the span held", [-s.held_s for s in early], [-s.held_s for s in late], 0.8, 0)
    for i, name in enumerate(PROBES if judges_speed else ()):
        check(f"query time ({name})", [s.query_ms[i] for s in early],
              [s.query_ms[i] for s in late], 1.5, 5)
    return faults


def soak(seconds: float, cap: int, phone: str, judges_speed: bool = True) -> list[str]:
    with running("--max-size", str(cap)) as daemon:
        return find_faults(Soak(daemon, cap).run(seconds, phone.split()), cap, judges_speed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--cap", type=int, default=10**9, help="in bytes")
    parser.add_argument("--phone", default="--profile mixed --cpus 2 --threads 60",
                        help="options for gtrace-sim")
    options = parser.parse_args()
    began = time.monotonic()
    faults = soak(options.hours * 3600, options.cap, options.phone)
    print(f"{time.monotonic() - began:.0f} s:", "; ".join(faults) or "flat")
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
