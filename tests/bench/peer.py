"""Perfetto's trace_processor_shell, which gtrace is measured against."""
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from processes import Command, MemoryWatch, Stream, finish, run, started


@dataclass(frozen=True)
class PeerRun:
    """The times are the peer's own figures, which leave out its start-up and exit."""

    load_seconds: float
    query_seconds: float
    peak_memory: int
    output: str


@dataclass(frozen=True)
class Peer:
    shell: str

    def version(self) -> str:
        return run([self.shell, "--version"]).splitlines()[0]

    def load_and_query(self, trace: Path, sql: str, stdout: Stream = subprocess.PIPE) -> PeerRun:
        with tempfile.NamedTemporaryFile("r") as timings:
            command: Command = [self.shell, "--no-ftrace-raw", "--perf-file", timings.name,
                                "--query-string", sql, trace]
            with started(command, stdout=stdout) as process, MemoryWatch(process.pid) as memory:
                output = finish(process, command)
            load_ns, query_ns = map(int, timings.read().split(","))
        return PeerRun(load_ns / 1e9, query_ns / 1e9, memory.peak_bytes, output)

    def seconds_to_answer(self, trace: Path, sql: str, runs: int) -> float:
        """The mean of several runs on one load of the trace."""
        repeated = ";\n".join([sql] * runs)
        return self.load_and_query(trace, repeated, subprocess.DEVNULL).query_seconds / runs
