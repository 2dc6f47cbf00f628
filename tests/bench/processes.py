"""Starting, timing, watching and stopping child processes."""
import contextlib
import shlex
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

Command = Sequence[str | Path]
Stream = IO[Any] | int
T = TypeVar("T")

WAIT_TIMEOUT = 30


class BenchError(Exception):
    """A failure that the user can act on, so it is printed without a traceback."""


def describe(command: Command) -> str:
    return shlex.join(map(str, command))


@contextlib.contextmanager
def started(command: Command, stdin: Stream = subprocess.DEVNULL,
            stdout: Stream = subprocess.PIPE,
            stderr: Stream = subprocess.PIPE) -> Iterator["subprocess.Popen[bytes]"]:
    """Yields a running process, which is gone by the end of the block."""
    with subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(timeout=10)
            except subprocess.TimeoutExpired:
                process.kill()


def finish(process: "subprocess.Popen[bytes]", command: Command) -> str:
    """Waits for a process to succeed, and returns its output if that was piped."""
    output, errors = process.communicate()
    if process.returncode != 0:
        complaint = errors.decode(errors="replace").strip()[-1000:]
        raise BenchError(f"{describe(command)} exited with {process.returncode}: {complaint}")
    return (output or b"").decode(errors="replace")


def run(command: Command, stdin: Stream = subprocess.DEVNULL,
        stdout: Stream = subprocess.PIPE) -> str:
    with started(command, stdin, stdout) as process:
        return finish(process, command)


def seconds_to_run(command: Command) -> float:
    """The output is thrown away unread."""
    start = time.perf_counter()
    run(command, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def wait_until(attempt: Callable[[], T], awaited: str, interval: float = 0.02) -> T:
    """Returns the first result that is true."""
    deadline = time.monotonic() + WAIT_TIMEOUT
    while not (result := attempt()):
        if time.monotonic() > deadline:
            raise BenchError(f"waited {WAIT_TIMEOUT} s in vain for {awaited}")
        time.sleep(interval)
    return result


class MemoryWatch:
    """Samples a process's anonymous memory during a `with` block.

    The kernel's own high-water mark will not do: it includes the mapped pages of the store, which
    are page cache.
    """

    INTERVAL = 0.01

    def __init__(self, pid: int) -> None:
        self.peak_bytes = 0
        self._status = Path(f"/proc/{pid}/status")
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> "MemoryWatch":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._stop.wait(self.INTERVAL):
            self.sample()

    def sample(self) -> None:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for line in self._status.read_text().splitlines():
                if line.startswith("RssAnon:"):
                    self.peak_bytes = max(self.peak_bytes, int(line.split()[1]) * 1024)
