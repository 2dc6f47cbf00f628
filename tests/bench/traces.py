"""Simulated traces, made on first use."""
import inspect
import os
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from processes import Command, run

PROFILES = ("compact", "plain", "gpu", "mixed")
COMPRESSORS: dict[str, Command] = {"gzip": ["gzip", "-6"], "zstd": ["zstd", "-q", "-3"]}


@dataclass(frozen=True)
class Traces:
    simulator: Path
    folder: Path
    seed: int

    def simulated(self, profile: str, size: int, order: str = "stream", *options: str) -> Path:
        path = self.folder / f"{profile}-{size}-{order}{''.join(options)}-seed{self.seed}.pftrace"
        _derive(path, self.simulator, [self.simulator, "--seed", str(self.seed), "--profile",
                                       profile, "--size", str(size), "--order", order, *options])
        return path

    def odd(self, shape: Callable[[int, random.Random], Iterator[bytes]], count: int) -> Path:
        path = self.folder / f"{shape.__name__}-{count}-seed{self.seed}.pftrace"
        _save(path, Path(inspect.getfile(shape)),
              lambda file: file.writelines(shape(count, random.Random(self.seed))))
        return path

    def compressed(self, trace: Path, compressor: str) -> Path:
        path = trace.with_name(f"{trace.name}.{compressor}")
        _derive(path, trace, [*COMPRESSORS[compressor], "-c", trace])
        return path


def _derive(path: Path, source: Path, command: Command) -> None:
    _save(path, source, lambda file: run(command, stdout=file))


def _save(path: Path, source: Path, write: Callable[[BinaryIO], object]) -> None:
    """Saves what is written, unless `path` is already newer than `source`."""
    if path.exists() and path.stat().st_mtime >= source.stat().st_mtime:
        return
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            write(file)
            file.flush()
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
