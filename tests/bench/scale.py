"""Whether memory and small queries stay flat as a session grows."""
import random
import time
from collections.abc import Sequence
from statistics import median

import report
from gtrace import Daemon
from processes import BenchError, seconds_to_run
from setting import Setting
from traces import read_into_cache

TABLES = ("sched", "thread_state", "gpu_slice")
WINDOW_NS = 16_000_000
PLACES = 50


def _latency(daemon: Daemon, questions: Sequence[str | list[str]]) -> str:
    """Each is SQL, or the arguments of a report."""
    seconds = [daemon.seconds_to_answer(question) if isinstance(question, str)
               else seconds_to_run([*daemon.ctl, *question]) for question in questions]
    return f"{report.duration(median(seconds))} ({report.duration(max(seconds))})"


def _random_windows(daemon: Daemon, generator: random.Random) -> list[str]:
    [[start, end]] = daemon.integer_rows("SELECT start_ts, end_ts FROM trace_bounds")
    starts = [generator.randint(start, max(start, end - WINDOW_NS)) for _ in range(PLACES)]
    return [f"ts BETWEEN {ts} AND {ts + WINDOW_NS}" for ts in starts]


def _random_ids(daemon: Daemon, generator: random.Random, table: str) -> list[int]:
    """Ids are not dense, so they have to come from rows."""
    ids = []
    for window in _random_windows(daemon, generator):
        if rows := daemon.integer_rows(f"SELECT id FROM {table} WHERE {window}"):
            ids.append(generator.choice(rows)[0])
    if not ids:
        raise BenchError(f"none of {PLACES} random windows holds a row of {table}")
    return ids


def _measure_size(setting: Setting, size: int) -> dict[str, str]:
    report.progress(f"querying a session of {report.size(size)}")
    trace = setting.traces.simulated("mixed", size)
    read_into_cache(trace)
    generator = random.Random(setting.traces.seed)
    with setting.daemon() as daemon:
        daemon.ingest(trace)
        cells = {
            "Ingest": report.duration(time.perf_counter() - daemon.started_at),
            "Store": report.size(daemon.stored_bytes()),
            "`SELECT 1`": _latency(daemon, ["SELECT 1"] * PLACES),
        }
        # Ids first and lookups last, so that a lookup does not find its row freshly cached.
        ids = {table: _random_ids(daemon, generator, table) for table in TABLES}
        for table in TABLES:
            cells[f"16 ms of `{table}`"] = _latency(daemon, [
                f"SELECT * FROM {table} WHERE {window}"
                for window in _random_windows(daemon, generator)])
        for table in TABLES:
            cells[f"`{table}` by id"] = _latency(daemon, [
                f"SELECT * FROM {table} WHERE id = {row_id}" for row_id in ids[table]])
        [[start, end]] = daemon.integer_rows("SELECT start_ts, end_ts FROM trace_bounds")
        times = [str(generator.randint(start, end - WINDOW_NS)) for _ in range(PLACES)]
        cells["One wakeup: `sched --at`"] = _latency(daemon, [
            ["sched", "--cpu", "1", "--at", ts] for ts in times])
        for command in ("cpu", "gpu"):
            cells[f"16 ms of the `{command}` report"] = _latency(daemon, [
                [command, "--until", ts, "--last", "16ms"] for ts in times])
        cells["The `cpu` report, whole"] = _latency(daemon, [["cpu"]] * setting.runs)
        cells["Peak anonymous memory"] = report.size(daemon.peak_memory())
    return cells


def measure_scale(setting: Setting) -> None:
    sizes = (setting.size // 10, setting.size, setting.size * 10)
    columns = {report.size(size): _measure_size(setting, size) for size in sizes}
    measures = next(iter(columns.values()))
    report.table(
        "Scale",
        f"The mixed profile at three sizes. Latencies are the median (and the worst) at {PLACES} "
        "random places, and include starting gtracectl, as `SELECT 1` does.",
        [{"Trace size": measure, **{size: cells[measure] for size, cells in columns.items()}}
         for measure in measures])
