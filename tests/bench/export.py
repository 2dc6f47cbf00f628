"""Writing a session, and one second of it, as a Perfetto trace."""
from statistics import mean

import report
from processes import seconds_to_run
from setting import Setting

PROFILES = ("compact", "plain", "gpu", "mixed")
TABLES = ("sched", "thread_state", "gpu_slice", "frame_slice", "counter",
          "expected_frame_timeline_slice", "actual_frame_timeline_slice",
          "vulkan_memory_allocations")
COUNT_ROWS = "SELECT " + " + ".join(f"(SELECT count(*) FROM {table})" for table in TABLES)


def _measure(setting: Setting, profile: str) -> dict[str, str]:
    report.progress(f"export of {profile}")
    with setting.daemon() as daemon:
        daemon.ingest(setting.traces.simulated(profile, setting.size))
        [[rows]] = daemon.integer_rows(COUNT_ROWS)
        [[middle]] = daemon.integer_rows("SELECT (start_ts + end_ts) / 2 FROM trace_bounds")

        def seconds(*options: str) -> float:
            command = [*daemon.ctl, "export", "-o", "/dev/null", *options]
            return mean(seconds_to_run(command) for _ in range(setting.runs))

        whole = seconds()
        return {
            "Profile": profile,
            "Rows": f"{rows:,}",
            "Whole session": report.duration(whole),
            "Rows/s": f"{rows / whole:,.0f}",
            "One second": report.duration(seconds("--around", str(middle))),
        }


def measure_export(setting: Setting) -> None:
    method = (f"`gtracectl export` of traces of {report.size(setting.size)} to /dev/null, and of "
              "the second in their middle. These times are means.")
    report.table("Export", method, [_measure(setting, profile) for profile in PROFILES])
