"""How soon a query returns what a device has just recorded."""
import os
import random
import time

import report
from gtrace import Daemon
from processes import wait_until
from replay import Read, connect, split_into_reads
from setting import Setting
from traced import private_traced, tracefs_is_usable

MIXED_BYTES_PER_SECOND = 1_150_000
FLUSH_PERIOD = 0.1
POLL_INTERVAL = 0.002


def _await_switch(daemon: Daemon, condition: str) -> int:
    """Asks until a context switch meets the condition, and returns the time of the first."""
    sql = f"SELECT ts FROM sched WHERE {condition} ORDER BY ts LIMIT 1"
    return wait_until(lambda: daemon.integer_rows(sql), f"a switch with {condition}",
                      POLL_INTERVAL)[0][0]


def _last_switches(daemon: Daemon, reads: list[Read]) -> list[int]:
    script = "".join(f"SELECT max(ts) FROM sched WHERE ts >= {before.ts} AND ts < {read.ts};"
                     for before, read in zip(reads, reads[1:]))
    return [ts for [ts] in daemon.integer_rows(script)]


def _from_socket(setting: Setting) -> list[float]:
    report.progress("latency from a socket")
    trace = setting.traces.simulated("mixed", setting.live_seconds * MIXED_BYTES_PER_SECOND)
    reads = split_into_reads(trace)
    with setting.daemon() as daemon:
        daemon.ingest(trace)
        last_switches = _last_switches(daemon, reads)

    latencies = []
    with setting.listening_daemon() as daemon, connect(daemon.trace_socket) as device:
        device.sendall(reads[0].data)
        wait_until(daemon.sessions, "the connection's session")
        start = time.perf_counter()
        for read, last_switch in zip(reads[1:], last_switches):
            time.sleep(max(0, start + (read.ts - reads[0].ts) / 1e9 - time.perf_counter()))
            written_at = time.perf_counter()
            device.sendall(read.data)
            _await_switch(daemon, f"ts = {last_switch}")
            latencies.append(time.perf_counter() - written_at)
    return latencies


def _boot_time() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def _from_kernel(setting: Setting, tracebox: str) -> list[float]:
    report.progress("latency under traced")
    pauses = random.Random(setting.traces.seed)
    latencies = []
    with private_traced(tracebox, setting.scratch) as consumer, setting.daemon() as daemon:
        daemon.attach(f"unix:{consumer}", "sched")
        _await_switch(daemon, "ts > 0")
        end = time.monotonic() + setting.live_seconds
        while time.monotonic() < end:
            # Otherwise every sample would start just after a flush.
            time.sleep(pauses.uniform(0, FLUSH_PERIOD))
            # Waiting for gtracectl is itself a context switch.
            switched_at = _await_switch(daemon, f"ts >= {_boot_time()}")
            latencies.append((_boot_time() - switched_at) / 1e9)
        daemon.detach()
    return latencies


def _row(name: str, latencies: list[float], goal: float) -> dict[str, str]:
    return {"From": name, "Samples": str(len(latencies)), **report.percentiles(latencies),
            "Goal for p99": report.duration(goal)}


def measure_latency(setting: Setting) -> None:
    rows = [_row("a write on a socket", _from_socket(setting), 0.1)]
    method = ("Until `gtracectl sql`, started over and over, has returned the `sched` row and "
              "exited. On the socket, a simulated phone (mixed profile) writes a read about every "
              "100 ms; the time runs from before that write, and the row is its newest switch. ")
    tracebox = os.environ.get("TRACEBOX")
    if not tracebox:
        method += "Set TRACEBOX to Perfetto's `tracebox` to measure under a real traced too."
    elif not tracefs_is_usable():
        method += "Not measured under a real traced: tracefs is not mounted, or not writable."
    else:
        rows.append(_row("a context switch under traced", _from_kernel(setting, tracebox), 0.25))
        method += ("Under traced, it runs from the kernel's timestamp of the switch, with "
                   "`gtracectl attach --preset sched`.")
    report.table("Live latency", method, rows)
