"""A gtraced on an empty store, driven through gtracectl."""
import contextlib
import hashlib
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from full_traced import full_traced
from processes import BenchError, Command, MemoryWatch, run, seconds_to_run, started, wait_until

START_TIMEOUT = 10


@dataclass(frozen=True)
class Daemon:
    ctl: Command
    store: Path
    memory: MemoryWatch
    started_at: float
    pid: int
    trace_socket: Path  # if it listens

    def of_session(self, name: str) -> "Daemon":
        return replace(self, ctl=[*self.ctl, "--session", name])

    def ingest(self, trace: Path) -> None:
        run([*self.ctl, "ingest", trace])

    def ingest_from_pipe(self, trace: Path) -> None:
        with started(["cat", trace]) as cat:
            assert cat.stdout
            run([*self.ctl, "ingest", "-"], stdin=cat.stdout)

    def ingest_from_socket(self, trace: Path) -> None:
        with socket.socket(socket.AF_UNIX) as device, trace.open("rb") as file:
            device.connect(str(self.trace_socket))
            device.sendfile(file)
            device.shutdown(socket.SHUT_WR)
            device.recv(1)

    def ingest_from_traced(self, trace: Path) -> None:
        with full_traced(trace, self.trace_socket):
            self.attach(f"unix:{self.trace_socket}", "sched")
            self.detach()

    def attach(self, target: str, preset: str) -> None:
        run([*self.ctl, "attach", target, "--preset", preset])

    def detach(self) -> None:
        run([*self.ctl, "detach"])

    def sessions(self) -> list[dict[str, Any]]:
        output = run([*self.ctl, "sessions", "--format", "jsonl"])
        return [json.loads(line) for line in output.splitlines()]

    def await_complete(self, count: int) -> list[dict[str, Any]]:
        def have_ended() -> bool:
            states = [session["state"] for session in self.sessions()]
            return len(states) == count and "live" not in states

        wait_until(have_ended, f"{count} sessions to end")
        sessions = self.sessions()
        for session in sessions:
            if session["state"] != "complete":
                raise BenchError(f"session {session['name']} ended as {session['state']}")
        return sessions

    def digest(self, sql: str) -> str:
        answer = run([*self.ctl, "sql", "--format", "csv", sql])
        return hashlib.sha256(answer.encode()).hexdigest()

    def integer_rows(self, sql: str) -> list[list[int]]:
        output = run([*self.ctl, "sql", "--format", "jsonl", sql])
        return [list(json.loads(line).values()) for line in output.splitlines()]

    def seconds_to_answer(self, sql: str, output_format: str = "csv") -> float:
        return seconds_to_run([*self.ctl, "sql", "--format", output_format, sql])

    def peak_memory(self) -> int:
        self.memory.sample()
        return self.memory.peak_bytes

    def cpu_seconds(self) -> float:
        after_name = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2]
        user_ticks, system_ticks = after_name.split()[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")

    def written_bytes(self) -> int:
        lines = Path(f"/proc/{self.pid}/io").read_text().splitlines()
        return int(dict(line.split(": ") for line in lines)["write_bytes"])

    def stored_bytes(self) -> int:
        return sum(path.stat().st_blocks * 512 for path in self.store.rglob("*") if path.is_file())


@contextlib.contextmanager
def fresh_daemon(build: Path, scratch: Path, listens: bool = False,
                 old_store: Path | None = None) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        control, device, log = (Path(name, leaf) for leaf in ("socket", "device", "log"))
        store = old_store or Path(name, "store")
        command: Command = [build / "gtraced", "--store", store, "--socket", control]
        if listens:
            command = [*command, "--listen", f"unix:{device}"]
        started_at = time.perf_counter()
        with (log.open("wb") as log_file,
              started(command, stdout=log_file, stderr=log_file) as process,
              MemoryWatch(process.pid) as memory):
            _await_socket(process, control, log)
            if listens:
                wait_until(device.exists, "gtraced to listen")
            yield Daemon([build / "gtracectl", "--socket", control], store, memory, started_at,
                         process.pid, device)


def _await_socket(process: "subprocess.Popen[bytes]", control: Path, log: Path) -> None:
    deadline = time.monotonic() + START_TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(control)) == 0:
                return
        time.sleep(0.001)
    raise BenchError(f"gtraced did not start: {log.read_text(errors='replace').strip()}")
