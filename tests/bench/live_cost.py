"""What a live session costs beside the same bytes from a file, and what idling costs."""
import time

import report
from gtrace import Daemon
from processes import BenchError
from replay import replay
from setting import Setting

BYTES_PER_SECOND = 2_000_000
SETTLE_SECONDS = 3
IDLE_SECONDS = 4
TABLES = ("sched", "thread_state", "thread", "process", "gpu_slice", "counter", "frame_slice",
          "actual_frame_timeline_slice", "vulkan_memory_allocations")


def _digests(daemon: Daemon) -> dict[str, str]:
    return {table: daemon.digest(f"SELECT * FROM {table}") for table in TABLES}


def measure_cost(setting: Setting) -> None:
    report.progress("one device, then none")
    trace = setting.traces.simulated("mixed", setting.live_seconds * BYTES_PER_SECOND)
    with setting.listening_daemon() as daemon:
        replay(trace, daemon.trace_socket, 1, BYTES_PER_SECOND)
        daemon.await_complete(1)
        time.sleep(SETTLE_SECONDS)
        stored, written, cpu = daemon.stored_bytes(), daemon.written_bytes(), daemon.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        idle_written, idle_cpu = daemon.written_bytes() - written, daemon.cpu_seconds() - cpu
        live_digests = _digests(daemon)

    with setting.daemon() as daemon:
        daemon.ingest(trace)
        file_digests = _digests(daemon)
        file_stored = daemon.stored_bytes()
    if different := [table for table in TABLES if live_digests[table] != file_digests[table]]:
        raise BenchError(f"live and from a file, the rows differ in {', '.join(different)}")

    report.figures(
        "The cost of being live",
        f"One device sends the mixed profile at {report.size(BYTES_PER_SECOND)}/s for "
        f"{setting.live_seconds} s with no queries, and then the daemon is left alone. Every row "
        f"of {len(TABLES)} tables equals that of the same bytes from a file. Writes are "
        "`write_bytes` of `/proc/PID/io`, and CPU time comes in clock ticks.",
        [("Store, from a file", report.size(file_stored), ""),
         ("Store, live", report.size(stored), ""),
         ("Live / file", report.ratio(stored, file_stored), "at most 1.5x"),
         # A store in memory, as on tmpfs, counts no writes.
         ("Disk writes / store", report.ratio(written or None, stored), "at most 5x"),
         (f"CPU time in {IDLE_SECONDS} s of idling", report.duration(idle_cpu), "0"),
         (f"Writes in {IDLE_SECONDS} s of idling", f"{idle_written} bytes", "0")])
