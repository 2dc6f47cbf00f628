"""Whether time and memory grow no faster than the input, whatever its shape."""
from collections.abc import Callable
from pathlib import Path

import odd_traces
import report
from ingest import compare_loads
from processes import seconds_to_run
from setting import Setting

USUAL_SIZE = 200_000_000


def measure_shapes(setting: Setting) -> None:
    traces = setting.traces

    def scaled(count: int) -> int:
        return count * setting.size // USUAL_SIZE

    size = setting.size // 10
    shapes: dict[str, tuple[Callable[[int], Path], str]] = {
        "128 CPUs, 20,000 threads": (lambda times: traces.simulated(
            "compact", size * times, "stream", "--cpus=128", "--threads=20000"), "sched"),
        f"{scaled(10**5):,} short-lived threads": (
            lambda times: traces.odd(odd_traces.short_lived_threads, scaled(10**5) * times), "cpu"),
        "500 counters": (lambda times: traces.odd(
            odd_traces.many_counters, scaled(2 * 10**6) * times), "counters"),
        f"{scaled(10**6):,} unique slice names": (
            lambda times: traces.odd(odd_traces.unique_names, scaled(10**6) * times), "gpu"),
        f"A leak of {scaled(10**6):,} allocations": (
            lambda times: traces.odd(odd_traces.leak, scaled(10**6) * times), "leaks"),
        "One CPU after another": (
            lambda times: traces.simulated("compact", size * times, "bycpu"), "sched"),
        "Events in reverse order": (lambda times: traces.odd(
            odd_traces.reversed_events, scaled(500_000) * times), "sched"),
    }
    rows = []
    for name, (make, command) in shapes.items():
        for times in (1, 10):
            trace = make(times)
            result = compare_loads(setting, trace)
            with setting.daemon() as daemon:
                daemon.ingest(trace)
                answer_seconds = seconds_to_run([*daemon.ctl, command])
                answer_memory = daemon.peak_memory()
            rows.append({
                "Shape": name if times == 1 else "... 10 times as much",
                "Trace": report.size(trace.stat().st_size),
                **result.time_cells(),
                "Memory": report.size(result.ours.peak_memory),
                "Store": report.size(result.ours.stored_bytes),
                "Report": f"`{command}` {report.duration(answer_seconds)}",
                "Memory with it": report.size(answer_memory),
            })
    report.table("Odd shapes", "Timed like ingest. The report is over the whole session.", rows)
