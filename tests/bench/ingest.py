"""How fast a trace becomes queryable, and what that costs in memory and disk."""
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import report
from full_traced import prepare_replies
from gtrace import Daemon
from processes import BenchError, seconds_to_run
from setting import Setting
from traces import COMPRESSORS, PROFILES, read_into_cache

# Thread states at the very end depend on the whole trace, so no work can be put off past this.
FIRST_QUERY = "SELECT count(*) FROM thread_state WHERE ts > trace_end() - 16000000"
ROW_COUNTS = ("SELECT (SELECT count(*) FROM sched) AS sched, "
              "(SELECT count(*) FROM gpu_slice) AS gpu_slice")
WAYS_IN = {"file": Daemon.ingest, "pipe": Daemon.ingest_from_pipe,
           "socket": Daemon.ingest_from_socket, "attach": Daemon.ingest_from_traced}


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

    def time_cells(self) -> dict[str, str]:
        return {
            "gtrace": report.duration(self.ours.seconds),
            "Perfetto": report.duration(self.peer_seconds),
            "Speed-up": report.ratio(self.peer_seconds, self.ours.seconds),
        }


def _load_in_gtrace(setting: Setting, trace: Path, way: str) -> Load:
    with setting.listening_daemon() if way == "socket" else setting.daemon() as daemon:
        WAYS_IN[way](daemon, trace)
        daemon.integer_rows(FIRST_QUERY)
        seconds = time.perf_counter() - daemon.started_at
        peak_memory = daemon.peak_memory()
        return Load(seconds, peak_memory, daemon.integer_rows(ROW_COUNTS)[0], daemon.stored_bytes())


def _summary(loads: list[Load]) -> Load:
    return Load(median(load.seconds for load in loads), max(load.peak_memory for load in loads),
                loads[0].row_counts, max(load.stored_bytes for load in loads))


def compare_loads(setting: Setting, trace: Path, way: str = "file") -> Comparison:
    """The two programs take turns, so that a busy spell on the machine slows both."""
    report.progress(f"ingesting {trace.name} by {way}")
    read_into_cache(trace)
    if way == "attach":
        prepare_replies(trace)
    ours, theirs = [], []
    for _ in range(setting.runs):
        ours.append(_load_in_gtrace(setting, trace, way))
        if setting.peer and way == "file":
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


def measure_profiles(setting: Setting) -> None:
    speeds, sizes = [], []
    for profile in PROFILES:
        trace = setting.traces.simulated(profile, setting.size)
        trace_bytes = trace.stat().st_size
        zstd_bytes = setting.traces.compressed(trace, "zstd").stat().st_size
        result = compare_loads(setting, trace)
        sched_rows, gpu_rows = result.ours.row_counts
        speeds.append({
            "Profile": profile,
            "Trace": report.size(trace_bytes),
            "sched rows": f"{sched_rows:,}",
            "gpu_slice rows": f"{gpu_rows:,}",
            "gtrace MB/s": f"{trace_bytes / 1e6 / result.ours.seconds:.0f}",
            **result.time_cells(),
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
    from_file = compare_loads(setting, trace)

    def row(name: str, result: Comparison, unpacking: float | None = None) -> dict[str, str]:
        if result.ours.row_counts != from_file.ours.row_counts:
            raise BenchError(f"{name}: {result.ours.row_counts} sched and gpu_slice rows, but the "
                             f"plain file gave {from_file.ours.row_counts}")
        return {
            "Input": name,
            **result.time_cells(),
            "Time / file's": report.ratio(result.ours.seconds, from_file.ours.seconds),
            "Decompressor alone": report.duration(unpacking),
            "gtrace memory": report.size(result.ours.peak_memory),
            "Store": report.size(result.ours.stored_bytes),
        }

    rows = [row(way, from_file if way == "file" else compare_loads(setting, trace, way))
            for way in WAYS_IN]
    for compressor in COMPRESSORS:
        packed = traces.compressed(trace, compressor)
        result = compare_loads(setting, packed)
        unpacking = median(seconds_to_run([compressor, "-dc", packed]) for _ in range(setting.runs))
        rows.append(row(f"{compressor} file", result, unpacking))
    report.table("Inputs", f"The mixed profile at {report.size(setting.size)}, arriving in other "
                 "ways. For `attach`, a stand-in for traced has it all ready to be read.", rows)
