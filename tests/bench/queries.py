"""SQL that reads a whole session."""
from statistics import mean

import report
from setting import Setting

AGGREGATES = {
    "Scan `sched`": "SELECT count(*), sum(dur) FROM sched",
    "Group `sched` by CPU": "SELECT cpu, count(*), sum(dur) FROM sched GROUP BY cpu",
    "Join `sched` with `thread`": """
        SELECT thread.name, sum(dur) AS total FROM sched JOIN thread USING (utid)
        GROUP BY thread.name ORDER BY total DESC LIMIT 10""",
    "Group `thread_state` by state":
        "SELECT state, count(*), sum(dur) FROM thread_state GROUP BY state",
    "Group `gpu_slice` by name": "SELECT name, count(*), sum(dur) FROM gpu_slice GROUP BY name",
    "Group `counter` by track": "SELECT track_id, avg(value) FROM counter GROUP BY track_id",
}
ALL_ROWS = "SELECT ts, dur, cpu, utid, end_state, priority FROM sched"


def measure_queries(setting: Setting) -> None:
    trace = setting.traces.simulated("mixed", setting.size)
    with setting.daemon() as daemon:
        daemon.ingest(trace)
        [[sched_rows]] = daemon.integer_rows("SELECT count(*) FROM sched")

        def row(name: str, sql: str, output_format: str = "csv") -> dict[str, str]:
            report.progress(name)
            ours = mean(daemon.seconds_to_answer(sql, output_format) for _ in range(setting.runs))
            theirs = None
            if setting.peer and output_format == "csv":
                theirs = setting.peer.seconds_to_answer(trace, sql, setting.runs)
            return {
                "Query": name,
                "gtrace": report.duration(ours),
                "Perfetto": report.duration(theirs),
                "Speed-up": report.ratio(theirs, ours),
                "gtrace rows/s":
                    f"{sched_rows / ours:,.0f}" if sql == ALL_ROWS else report.NOT_MEASURED,
            }

        rows = [row(name, sql) for name, sql in AGGREGATES.items()]
        rows += [row(f"All of `sched` as {name}", ALL_ROWS, name) for name in ("csv", "jsonl")]
    method = (f"The mixed profile at {report.size(setting.size)} ({sched_rows:,} `sched` rows), "
              "through gtracectl. These times are means.")
    if setting.peer:
        method += " Perfetto's is the query time that it reports with the trace already loaded."
    report.table("Whole-session SQL", method, rows)
