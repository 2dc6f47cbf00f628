"""How soon the first answer comes: from a small trace, and from a large store."""
import time
from pathlib import Path
from statistics import median

import report
from gtrace import fresh_daemon
from ingest import FIRST_QUERY
from processes import run, seconds_to_run
from reports import CPU_REPORTS
from setting import Setting

SMALL_TRACE_SIZE = 2_000_000
RUNS = 9
STORE_PER_TRACE_BYTE = 50


def _first_report(setting: Setting, trace: Path) -> dict[str, str]:
    ours, theirs = [], []
    for _ in range(RUNS):
        with setting.daemon() as daemon:
            start = time.perf_counter()
            daemon.ingest(trace)
            run([*daemon.ctl, "cpu"])
            ours.append(time.perf_counter() - start)
        if setting.peer:
            theirs.append(seconds_to_run(
                [setting.peer.shell, "--no-ftrace-raw", "--query-string", CPU_REPORTS[0][2],
                 trace]))
    peer = median(theirs) if theirs else None
    return {"Trace": trace.name, "Size": report.size(trace.stat().st_size),
            "gtrace": report.duration(median(ours)), "Perfetto": report.duration(peer),
            "Speed-up": report.ratio(peer, median(ours))}


def measure_small(setting: Setting) -> None:
    traces = [setting.traces.simulated("mixed", SMALL_TRACE_SIZE), *setting.own_traces]
    report.table("Small traces", "From `gtracectl ingest`, on a running daemon, until `gtracectl "
                 "cpu` has printed. Perfetto's time is its whole run with the equivalent SQL. "
                 f"Medians of {RUNS} runs.", [_first_report(setting, trace) for trace in traces])


def measure_start(setting: Setting) -> None:
    trace = setting.traces.simulated("compact", setting.size)
    store = setting.scratch / "large-store"
    count = 0
    with fresh_daemon(setting.build, setting.scratch, old_store=store) as daemon:
        report.progress("filling a large store")
        while daemon.stored_bytes() < setting.size * STORE_PER_TRACE_BYTE:
            count += 1
            run([*daemon.ctl, "ingest", trace, "--name", f"copy{count}"])
        stored_bytes = daemon.stored_bytes()
    seconds = []
    for _ in range(RUNS):
        with fresh_daemon(setting.build, setting.scratch, old_store=store) as daemon:
            daemon.integer_rows(FIRST_QUERY)
            seconds.append(time.perf_counter() - daemon.started_at)
    report.table("Start", "From starting gtraced until a query on 16 ms of `thread_state` is "
                 f"answered, over {RUNS} starts.",
                 [{"Store": report.size(stored_bytes), "Sessions": str(count),
                   "Median": report.duration(median(seconds)),
                   "Worst": report.duration(max(seconds))}])
