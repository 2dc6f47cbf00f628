"""Many devices at once, with queries running."""
import itertools
import time
from concurrent.futures import Future, ThreadPoolExecutor

import report
from gtrace import Daemon
from ingest import ROW_COUNTS
from processes import BenchError, wait_until
from replay import replay
from setting import Setting
from traces import read_into_cache

DEVICES = 32
BYTES_PER_SECOND = 4_000_000
QUERY_PAUSE = 0.05
RECENT = "ts > trace_end() - 100000000"
QUERIES = (
    f"SELECT cpu, sum(dur) FROM sched WHERE {RECENT} GROUP BY cpu",
    f"SELECT state, count(*) FROM thread_state WHERE {RECENT} GROUP BY state",
    f"SELECT name, sum(dur) FROM gpu_slice WHERE {RECENT} GROUP BY name",
)


def _query_during(sending: "Future[float]", daemon: Daemon) -> list[float]:
    wait_until(lambda: sending.done() or len(daemon.sessions()) == DEVICES, f"{DEVICES} sessions")
    names = [session["name"] for session in daemon.sessions()]
    latencies = []
    for name, sql in zip(itertools.cycle(names), itertools.cycle(QUERIES)):
        latencies.append(daemon.of_session(name).seconds_to_answer(sql))
        if sending.done():
            break
        time.sleep(QUERY_PAUSE)
    return latencies


def measure_fleet(setting: Setting) -> None:
    report.progress(f"{DEVICES} devices")
    trace = setting.traces.simulated("mixed", setting.live_seconds * BYTES_PER_SECOND)
    read_into_cache(trace)
    with setting.daemon() as daemon:
        daemon.ingest(trace)
        [file_counts] = daemon.integer_rows(ROW_COUNTS)

    with ThreadPoolExecutor(1) as pool, setting.listening_daemon() as daemon:
        start = time.perf_counter()
        sending = pool.submit(replay, trace, daemon.trace_socket, DEVICES, BYTES_PER_SECOND)
        latencies = _query_during(sending, daemon)
        worst_lag = sending.result()
        sessions = daemon.await_complete(DEVICES)
        seconds = time.perf_counter() - start
        peak_memory, cpu_seconds = daemon.peak_memory(), daemon.cpu_seconds()
        for session in sessions:
            [counts] = daemon.of_session(session["name"]).integer_rows(ROW_COUNTS)
            if counts != file_counts:
                raise BenchError(f"{session['name']}: {counts} sched and gpu_slice rows, but the "
                                 f"file gave {file_counts}")

    stored_rate = DEVICES * trace.stat().st_size / seconds
    report.figures(
        f"{DEVICES} devices",
        f"Each sends the mixed profile to `--listen` at {report.size(BYTES_PER_SECOND)}/s for "
        f"{setting.live_seconds} s, while gtracectl asks one session after another about its last "
        "100 ms. The rate counts until every session is complete. Each has as many `sched` and "
        "`gpu_slice` rows as the same bytes from a file.",
        [("Rate", f"{report.size(stored_rate)}/s", f"{report.size(DEVICES * BYTES_PER_SECOND)}/s"),
         ("Furthest that a device fell behind", report.duration(worst_lag), ""),
         ("Losses", str(sum(session["losses"] for session in sessions)), "0"),
         ("Peak anonymous memory", report.size(peak_memory), "at most 256 MB"),
         ("Cores that gtraced used", f"{cpu_seconds / seconds:.2f}", ""),
         *((f"Query time, {name} of {len(latencies)}", cell, "")
           for name, cell in report.percentiles(latencies).items())])
