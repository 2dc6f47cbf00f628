"""Markdown on standard output, progress on standard error."""
import math
import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path

# A cell that was not measured. A column of nothing else is left out.
NOT_MEASURED = "-"


def progress(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr, flush=True)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOT_MEASURED
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.1f} ms"


def size(count: float | None) -> str:
    if count is None:
        return NOT_MEASURED
    return f"{count / 1e9:.2f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def ratio(numerator: float | None, denominator: float | None) -> str:
    if numerator is None or not denominator:
        return NOT_MEASURED
    return f"{numerator / denominator:.2f}x"


def percentiles(seconds: Sequence[float]) -> dict[str, str]:
    ordered = sorted(seconds)
    return {name: duration(ordered[math.ceil(share * len(ordered)) - 1])
            for name, share in (("p50", 0.5), ("p99", 0.99), ("worst", 1))}


def table(title: str, method: str, rows: Sequence[dict[str, str]]) -> None:
    """Each row maps column headings to cells."""
    headings = [name for name in rows[0] if any(row[name] != NOT_MEASURED for row in rows)]
    widths = [max(3, len(name), *(len(row[name]) for row in rows)) for name in headings]

    def line(cells: Sequence[str]) -> str:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths)]
        return "| " + " | ".join([cells[0].ljust(widths[0]), *padded[1:]]) + " |"

    print(f"\n## {title}\n\n{method}\n")
    print(line(headings))
    print(line(["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]))
    for row in rows:
        print(line([row[name] for name in headings]), flush=True)


def figures(title: str, method: str, rows: Sequence[tuple[str, str, str]]) -> None:
    """A table of single figures, each with its name and any goal."""
    table(title, method, [dict(zip(("Figure", "Measured", "Goal"), row)) for row in rows])


def hardware() -> str:
    models = [line.partition(":")[2].strip()
              for line in Path("/proc/cpuinfo").read_text().splitlines()
              if line.startswith("model name")]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (f"{models[0] if models else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
            f"{memory / 2**30:.0f} GiB, Linux {platform.release()}, "
            f"load {os.getloadavg()[0]:.1f} at the start")
