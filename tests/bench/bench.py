#!/usr/bin/python3
"""Measures gtrace on simulated traces and prints the results as Markdown.

$BUILD is the folder with gtraced, gtracectl and gtrace-sim (default: build). If $TRACE_PROCESSOR
names Perfetto's trace_processor_shell, that is measured alongside. If $TRACEBOX names its tracebox
and tracefs is writable, the live section also records this kernel. Traces and stores go in $TMPDIR,
which should be on a disk with room for 70 times --size.
"""
import argparse
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import report
from export import measure_export
from ingest import measure_inputs, measure_profiles
from live_cost import measure_cost
from live_fleet import measure_fleet
from live_latency import measure_latency
from peer import Peer
from processes import BenchError
from push import measure_push
from queries import measure_queries
from reports import measure_reports
from scale import measure_scale
from setting import Setting
from shapes import measure_shapes
from starting import measure_small, measure_start
from traces import Traces


def measure_live(setting: Setting) -> None:
    measure_latency(setting)
    measure_fleet(setting)
    measure_cost(setting)


SECTIONS: dict[str, tuple[Callable[[Setting], None], str]] = {
    "ingest": (measure_profiles, "time, memory and store size for each kind of trace"),
    "inputs": (measure_inputs, "a pipe, a socket, attach, gzip and zstd"),
    "small": (measure_small, "from ingest to the first report, on 2 MB and on each --trace"),
    "shapes": (measure_shapes, "odd traces, at two sizes"),
    "reports": (measure_reports, "each report over a whole session"),
    "scale": (measure_scale, "memory, windows and lookups at 0.1, 1 and 10 times --size"),
    "sql": (measure_queries, "whole-session queries, and rows out as csv and jsonl"),
    "export": (measure_export, "a session, and one second of it, as a Perfetto trace"),
    "push": (measure_push, "a session to a ClickHouse server, if one is installed"),
    "start": (measure_start, "from the daemon's start to an answer, on a store of 50 times --size"),
    "live": (measure_live, "latency, 32 devices at once, disk writes and idling"),
}
SIZE_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9}


def size_argument(text: str) -> int:
    match = re.fullmatch(r"(\d+)([KMG]?)", text)
    size = int(match[1]) * SIZE_UNITS[match[2]] if match else 0
    if size < 10**6:
        raise argparse.ArgumentTypeError("expected a size of at least 1M, such as 200M or 2G")
    return size


def parse_arguments() -> argparse.Namespace:
    listing = "".join(f"  {name:8}{summary}\n" for name, (_, summary) in SECTIONS.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"sections:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="default: all")
    parser.add_argument("--size", type=size_argument, default="200M",
                        help="of each trace (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="per figure (default: %(default)s)")
    parser.add_argument("--live-seconds", type=int, default=20, metavar="N",
                        help="of each live recording (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--traces", type=Path, metavar="DIR",
                        help="keep the traces here, and reuse them next time")
    parser.add_argument("--trace", type=Path, action="append", default=[], metavar="FILE",
                        help="a trace of your own, for the section `small`; may be repeated")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"no section '{unknown[0]}'; choose from {', '.join(SECTIONS)}")
    if min(arguments.runs, arguments.live_seconds) < 1:
        parser.error("--runs and --live-seconds must be at least 1")
    return arguments


def measure(arguments: argparse.Namespace, scratch: Path) -> None:
    build = Path(os.environ.get("BUILD") or "build").resolve()
    for program in ("gtraced", "gtracectl", "gtrace-sim"):
        if not (build / program).exists():
            raise BenchError(f"{build / program} is missing: run `make bench`, or set $BUILD")
    shell = os.environ.get("TRACE_PROCESSOR")
    traces = Traces(build / "gtrace-sim", (arguments.traces or scratch).resolve(), arguments.seed)
    traces.folder.mkdir(parents=True, exist_ok=True)
    setting = Setting(build, scratch, traces, Peer(shell) if shell else None, arguments.size,
                      arguments.runs, arguments.live_seconds, arguments.trace)

    peer = setting.peer.version() if setting.peer else "none; set TRACE_PROCESSOR to compare"
    print(f"# gtrace benchmark\n\n- Hardware: {report.hardware()}\n- Peer: {peer}\n"
          f"- Seed {arguments.seed}; times are medians of {arguments.runs} runs unless noted, "
          "with the trace in the page cache", flush=True)
    for name in arguments.sections or SECTIONS:
        SECTIONS[name][0](setting)


def main() -> None:
    arguments = parse_arguments()
    # Leaving by an exception stops the children and removes the scratch folder.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        with tempfile.TemporaryDirectory(prefix="gtrace-bench.") as scratch:
            measure(arguments, Path(scratch))
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
