"""How fast a trace becomes queryable, and what that costs in memory and disk."""
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import report
from processes import BenchError, seconds_to_run
from setting import Setting
from traces import COMPRESSORS, PROFILES, read_into_cache

# Thread states at the very end depend on the whole trace, so no work can be put off past this.
FIRST_QUERY = "SELECT count(*) FROM thread_state WHERE ts > trace_end() - 16000000"
ROW_COUNTS = ("SELECT (SELECT count(*) FROM sched) AS sched, "
              "(SELECT count(*) FROM gpu_slice) AS gpu_slice")
SMALL_TRACE_SIZE = 2_000_000


@dataclass(frozen=True)
class Load:
    seconds: float
    peak_memory: int
    row_counts: list[int]
    stored_bytes: int = 0


@dataclass(frozen=True)
class Comparison:
    """Median times and greatest sizes over all runs."""

    ours: Load
    peer_seconds: float | None
    peer_memory: int | None


def _load_in_gtrace(setting: Setting, trace: Path, piped: bool) -> Load:
    with setting.daemon() as daemon:
        if piped:
            daemon.ingest_from_pipe(trace)
        else:
            daemon.ingest(trace)
        daemon.integer_rows(FIRST_QUERY)
        seconds = time.perf_counter() - daemon.started_at
        peak_memory = daemon.peak_memory()
        return Load(seconds, peak_memory, daemon.integer_rows(ROW_COUNTS)[0], daemon.stored_bytes())


def _summary(loads: list[Load]) -> Load:
    return Load(median(load.seconds for load in loads), max(load.peak_memory for load in loads),
                loads[0].row_counts, max(load.stored_bytes for load in loads))


def _compare(setting: Setting, trace: Path, piped: bool = False) -> Comparison:
    """The two programs take turns, so that a busy spell on the machine slows both."""
    report.progress(f"ingesting {trace.name}{' from a pipe' if piped else ''}")
    read_into_cache(trace)
    ours, theirs = [], []
    for _ in range(setting.runs):
        ours.append(_load_in_gtrace(setting, trace, piped))
        if setting.peer and not piped:
            run = setting.peer.load_and_query(trace, ROW_COUNTS)
            counts = [int(cell) for cell in run.output.split()[-1].split(",")]
            theirs.append(Load(run.load_seconds, run.peak_memory, counts))
    if any(load.row_counts != ours[0].row_counts for load in ours + theirs):
        raise BenchError(f"{trace.name}: the counts of sched and gpu_slice rows differ: "
                         f"gtrace {[load.row_counts for load in ours]}, "
                         f"Perfetto {[load.row_counts for load in theirs]}")
    if not theirs:
        return Comparison(_summary(ours), None, None)
    peer = _summary(theirs)
    return Comparison(_summary(ours), peer.seconds, peer.peak_memory)


def _time_cells(result: Comparison) -> dict[str, str]:
    return {
        "gtrace": report.duration(result.ours.seconds),
        "Perfetto": report.duration(result.peer_seconds),
        "Speed-up": report.ratio(result.peer_seconds, result.ours.seconds),
    }


def measure_profiles(setting: Setting) -> None:
    speeds, sizes = [], []
    for profile in PROFILES:
        trace = setting.traces.simulated(profile, setting.size)
        trace_bytes = trace.stat().st_size
        zstd_bytes = setting.traces.compressed(trace, "zstd").stat().st_size
        result = _compare(setting, trace)
        sched_rows, gpu_rows = result.ours.row_counts
        speeds.append({
            "Profile": profile,
            "Trace": report.size(trace_bytes),
            "sched rows": f"{sched_rows:,}",
            "gpu_slice rows": f"{gpu_rows:,}",
            "gtrace MB/s": f"{trace_bytes / 1e6 / result.ours.seconds:.0f}",
            **_time_cells(result),
        })
        sizes.append({
            "Profile": profile,
            "gtrace memory": report.size(result.ours.peak_memory),
            "Perfetto memory": report.size(result.peer_memory),
            "Store": report.size(result.ours.stored_bytes),
            "Trace under zstd -3": report.size(zstd_bytes),
            "Store / zstd": report.ratio(result.ours.stored_bytes, zstd_bytes),
        })
    method = ("From starting gtraced on an empty store until `gtracectl ingest` has returned and "
              "a query on the last 16 ms of `thread_state` is answered.")
    if setting.peer:
        method += (" Perfetto's time is the load time that `trace_processor_shell --no-ftrace-raw` "
                   "reports, without its start-up and exit. Both counted the same rows.")
    report.table("Ingest", method, speeds)
    report.table("Memory and disk", "Peak anonymous memory (`RssAnon`, sampled every 10 ms) in "
                 "those runs, and the disk blocks of the store.", sizes)


def measure_inputs(setting: Setting) -> None:
    traces = setting.traces
    trace = traces.simulated("mixed", setting.size)
    from_file = _compare(setting, trace)

    def row(name: str, result: Comparison, unpacking: float | None = None,
            same_events: bool = True) -> dict[str, str]:
        if same_events and result.ours.row_counts != from_file.ours.row_counts:
            raise BenchError(f"{name}: {result.ours.row_counts} sched and gpu_slice rows, but the "
                             f"plain file gave {from_file.ours.row_counts}")
        return {
            "Input": name,
            **_time_cells(result),
            "Time / file's": report.ratio(result.ours.seconds if same_events else None,
                                          from_file.ours.seconds),
            "Decompressor alone": report.duration(unpacking),
            "gtrace memory": report.size(result.ours.peak_memory),
            "Store": report.size(result.ours.stored_bytes),
        }

    rows = [row("file", from_file), row("pipe", _compare(setting, trace, piped=True))]
    for compressor in COMPRESSORS:
        packed = traces.compressed(trace, compressor)
        result = _compare(setting, packed)
        unpacking = median(seconds_to_run([compressor, "-dc", packed]) for _ in range(setting.runs))
        rows.append(row(f"{compressor} file", result, unpacking))
    by_cpu = traces.simulated("mixed", setting.size, "bycpu")
    rows.append(row("one CPU after another", _compare(setting, by_cpu)))
    small = traces.simulated("mixed", SMALL_TRACE_SIZE)
    rows.append(row("a 2 MB trace", _compare(setting, small), same_events=False))
    report.table("Inputs", f"The mixed profile at {report.size(setting.size)}, arriving in other "
                 "ways, and then a small one. Timed from the start of gtraced to a first answer.",
                 rows)
