"""Sending sessions to a ClickHouse server on this machine."""
import json
import tempfile
from pathlib import Path
from statistics import median

import report
from clickhouse import PROGRAM, Server, ServerError
from processes import BenchError, MemoryWatch, run
from setting import Setting

GOAL = "1 million rows a second or more, in flat memory"


def _measure_size(setting: Setting, size: int) -> dict[str, str]:
    report.progress(f"pushing a session of {report.size(size)}")
    trace = setting.traces.simulated("mixed", size)
    with setting.daemon() as daemon:
        daemon.ingest(trace)
        answers = []
        cpu_before = daemon.cpu_seconds()
        with MemoryWatch(daemon.pid) as memory:
            for _ in range(setting.runs):
                # A new server each time, so that none is still merging the last run's rows.
                with (tempfile.TemporaryDirectory(dir=setting.scratch) as folder,
                      Server(Path(folder, "server")) as server):
                    answers.append(json.loads(
                        run([*daemon.ctl, "push", server.url, "--format", "jsonl"])))
                    arrived = server.value("SELECT count() FROM gtrace.thread_state")
        cpu_seconds = (daemon.cpu_seconds() - cpu_before) / setting.runs
        if [[arrived]] != daemon.integer_rows("SELECT count(*) FROM thread_state"):
            raise BenchError(f"ClickHouse has {arrived} thread states, and the daemon does not")
    rows = answers[0]["rows"]
    seconds = median(answer["elapsed_ns"] for answer in answers) / 1e9
    return {
        "Trace size": report.size(size),
        "Rows": f"{rows / 1e6:.1f} M",
        "Time": report.duration(seconds),
        "Rows a second": f"{rows / seconds / 1e6:.2f} M",
        "Daemon's CPU time": report.duration(cpu_seconds),
        "Sent": report.size(answers[0]["sent_bytes"]),
        "Peak anonymous memory": report.size(memory.peak_bytes),
    }


def measure_push(setting: Setting) -> None:
    if not PROGRAM:
        print("\n## Push\n\nSkipped: there is no clickhouse-server. `tests/setup.sh fleet` "
              "installs it.", flush=True)
        return
    try:
        rows = [_measure_size(setting, size) for size in (setting.size // 10, setting.size)]
    except ServerError as error:
        raise BenchError(str(error)) from error
    report.table(
        "Push",
        "`gtracectl push` of the mixed profile, metrics included, into an empty ClickHouse server "
        f"that shares this machine's cores. The goal is {GOAL}.", rows)
