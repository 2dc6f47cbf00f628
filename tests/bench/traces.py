"""Simulated traces, made on first use."""
import os
from dataclasses import dataclass
from pathlib import Path

from processes import Command, run

PROFILES = ("compact", "plain", "gpu", "mixed")
COMPRESSORS: dict[str, Command] = {"gzip": ["gzip", "-6"], "zstd": ["zstd", "-q", "-3"]}


@dataclass(frozen=True)
class Traces:
    simulator: Path
    folder: Path
    seed: int

    def simulated(self, profile: str, size: int, order: str = "stream") -> Path:
        path = self.folder / f"{profile}-{size}-{order}-seed{self.seed}.pftrace"
        _derive(path, self.simulator, [self.simulator, "--seed", str(self.seed), "--profile",
                                       profile, "--size", str(size), "--order", order])
        return path

    def compressed(self, trace: Path, compressor: str) -> Path:
        path = trace.with_name(f"{trace.name}.{compressor}")
        _derive(path, trace, [*COMPRESSORS[compressor], "-c", trace])
        return path


def _derive(path: Path, source: Path, command: Command) -> None:
    """Saves the command's output, unless `path` is already newer than `source`."""
    if path.exists() and path.stat().st_mtime >= source.stat().st_mtime:
        return
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            run(command, stdout=file)
            # Otherwise the kernel would be writing it back during the first measurement.
            os.fsync(file.fileno())
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)


def read_into_cache(trace: Path) -> None:
    """So that whichever program goes first does not pay for the disk."""
    with trace.open("rb", buffering=0) as file:
        while file.read(1 << 20):
            pass
