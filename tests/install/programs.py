"""Runs a copy of gtrace from wherever it lies, with nothing of this user's in its environment."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
TIMEOUT = 300


def run(*command: str | Path, cwd: Path | None = None, **variables: str) -> str:
    """Gives both outputs. The variables of the make that runs the tests are left out."""
    done = subprocess.run(
        command, cwd=cwd, env={"PATH": os.environ["PATH"], "LANG": "C.UTF-8", **variables},
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        timeout=TIMEOUT)
    assert done.returncode == 0, done.stdout
    return done.stdout


@dataclass(frozen=True)
class Programs:
    folder: Path
    emulator: tuple[str | Path, ...] = ()

    @contextlib.contextmanager
    def serving(self, home: Path) -> Iterator[None]:
        """Does not wait for the daemon, as the README does not."""
        command: list[str | Path] = [*self.emulator, self.folder / "gtraced"]
        environment = {"HOME": str(home), "GTRACE_SOCKET": str(home / "socket")}
        with subprocess.Popen(command, cwd=home, env=environment) as daemon:
            try:
                yield
            finally:
                daemon.terminate()
        assert daemon.returncode == 0

    def ctl(self, home: Path, *arguments: str | Path) -> str:
        return run(*self.emulator, self.folder / "gtracectl", "--format", "csv", *arguments,
                   cwd=home, GTRACE_SOCKET=str(home / "socket"))


def simulate(path: Path, *options: str) -> Path:
    run(BUILD / "gtrace-sim", "-o", path, *options)
    return path
