"""A gtraced on an empty store, driven through gtracectl."""
import contextlib
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from processes import BenchError, Command, MemoryWatch, run, seconds_to_run, started

START_TIMEOUT = 10


@dataclass(frozen=True)
class Daemon:
    ctl: Command
    store: Path
    memory: MemoryWatch
    started_at: float

    def ingest(self, trace: Path) -> None:
        run([*self.ctl, "ingest", trace])

    def ingest_from_pipe(self, trace: Path) -> None:
        with started(["cat", trace]) as cat:
            assert cat.stdout
            run([*self.ctl, "ingest", "-"], stdin=cat.stdout)

    def integer_rows(self, sql: str) -> list[list[int]]:
        output = run([*self.ctl, "sql", "--format", "jsonl", sql])
        return [list(json.loads(line).values()) for line in output.splitlines()]

    def seconds_to_answer(self, sql: str, output_format: str = "csv") -> float:
        return seconds_to_run([*self.ctl, "sql", "--format", output_format, sql])

    def peak_memory(self) -> int:
        self.memory.sample()
        return self.memory.peak_bytes

    def stored_bytes(self) -> int:
        return sum(path.stat().st_blocks * 512 for path in self.store.rglob("*") if path.is_file())


@contextlib.contextmanager
def fresh_daemon(build: Path, scratch: Path) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        store, control, log = (Path(name, leaf) for leaf in ("store", "socket", "log"))
        command: Command = [build / "gtraced", "--store", store, "--socket", control]
        started_at = time.perf_counter()
        with (log.open("wb") as log_file,
              started(command, stdout=log_file, stderr=log_file) as process,
              MemoryWatch(process.pid) as memory):
            _await_socket(process, control, log)
            yield Daemon([build / "gtracectl", "--socket", control], store, memory, started_at)


def _await_socket(process: "subprocess.Popen[bytes]", control: Path, log: Path) -> None:
    deadline = time.monotonic() + START_TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(control)) == 0:
                return
        time.sleep(0.001)
    raise BenchError(f"gtraced did not start: {log.read_text(errors='replace').strip()}")
