"""Reports over a whole session, against the SQL that gives the same in Perfetto."""
from statistics import median

import report
from processes import seconds_to_run
from reports_gpu import GPU_REPORTS
from reports_memory import MEMORY_REPORTS
from setting import Setting

SLICES = "FROM sched JOIN thread USING (utid) LEFT JOIN process USING (upid) WHERE dur >= 0"
CPU_TIME = "sum(dur) AS cpu_ns, count(*), avg(dur)"
# Perfetto's percentiles would add to its time, and are left out.
STATES = """
    SELECT pid, process.name, tid, thread.name, sum(dur * (state = 'Running')),
        sum(dur * (state = 'R')) AS runnable_ns, sum(dur * (state = 'R+')),
        sum(dur * (state GLOB '*D*')), sum(dur * (io_wait = 1)), sum(dur * (state IN ('S', 'I'))),
        count(waker_utid), max(dur * (waker_utid NOTNULL))
    FROM thread_state JOIN thread USING (utid) LEFT JOIN process USING (upid)
    WHERE dur >= 0 GROUP BY utid ORDER BY runnable_ns DESC"""
CPU_REPORTS = [
    ("compact", ["cpu"], f"""SELECT pid, process.name, {CPU_TIME} {SLICES} AND NOT is_idle
        GROUP BY upid ORDER BY cpu_ns DESC"""),
    ("compact", ["cpu", "--by", "thread"], f"""SELECT pid, process.name, tid, thread.name,
        {CPU_TIME} {SLICES} AND NOT is_idle GROUP BY utid ORDER BY cpu_ns DESC"""),
    ("compact", ["cpu", "--by", "cpu"], """SELECT cpu, sum(dur * NOT is_idle), sum(dur * is_idle),
        count(*) FROM sched JOIN thread USING (utid) WHERE dur >= 0 GROUP BY cpu"""),
    ("compact", ["sched"], STATES),
]


def measure_reports(setting: Setting) -> None:
    cases = CPU_REPORTS + GPU_REPORTS + MEMORY_REPORTS
    rows = []
    for profile in dict.fromkeys(profile for profile, _, _ in cases):
        trace = setting.traces.simulated(profile, setting.size)
        with setting.daemon() as daemon:
            daemon.ingest(trace)
            for arguments, sql in (case[1:] for case in cases if case[0] == profile):
                report.progress(" ".join(arguments))
                ours = median(seconds_to_run([*daemon.ctl, *arguments, "--format", "csv"])
                              for _ in range(setting.runs))
                theirs = setting.peer.seconds_to_answer(trace, sql, 1) if setting.peer else None
                rows.append({"Report": f"`{' '.join(arguments)}`", "Profile": profile,
                             "gtrace": report.duration(ours), "Perfetto": report.duration(theirs),
                             "Speed-up": report.ratio(theirs, ours)})
    report.table("Reports", f"Over a whole session of {report.size(setting.size)}, through "
                 "gtracectl. Perfetto's time is that of one run of the equivalent SQL, with the "
                 "trace already loaded.", rows)
