"""Playing a stored trace into a listening daemon, as devices would send it."""
import contextlib
import os
import re
import select
import socket
import time
from dataclasses import dataclass
from pathlib import Path

from processes import BenchError

READ_PERIOD = 0.1
STALL_TIMEOUT = 30
# The packet with which gtrace-sim ends each reading of its buffers. The group is its timestamp.
END_OF_READ = re.compile(rb"\x0a[\x0c-\x15]\x40([\x80-\xff]*[\x00-\x7f])"
                         rb"\x18\x8f\x4e\x50\x01\xaa\x04\x02\x20\x01")


@dataclass(frozen=True)
class Read:
    """What a device hands over at once, and its clock at that moment."""

    data: bytes
    ts: int


def split_into_reads(trace: Path) -> list[Read]:
    data, start, reads = trace.read_bytes(), 0, []
    for end in END_OF_READ.finditer(data):
        ts = sum((byte & 0x7F) << 7 * index for index, byte in enumerate(end[1]))
        reads.append(Read(data[start:end.end()], ts))
        start = end.end()
    if not reads:
        raise BenchError(f"{trace.name} has no packets that end a read")
    return reads


def connect(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(path))
    return connection


def replay(trace: Path, path: Path, devices: int, bytes_per_second: float) -> float:
    """Sends the trace on `devices` connections, each in bursts and out of step with the others.

    A connection that is full holds up no other. Returns the most seconds that any fell behind.
    """
    size, burst = trace.stat().st_size, int(bytes_per_second * READ_PERIOD)
    with trace.open("rb") as file, contextlib.ExitStack() as stack:
        connections = [stack.enter_context(connect(path)) for _ in range(devices)]
        for connection in connections:
            connection.setblocking(False)
        sent, worst_lag, start = [0] * devices, 0.0, time.monotonic()
        while min(sent) < size:
            periods = (time.monotonic() - start) / READ_PERIOD
            full = []
            for index, connection in enumerate(connections):
                phase = index / devices
                due = min(size, int(periods - phase + 1) * burst)
                if sent[index] >= due:
                    continue
                worst_lag = max(worst_lag, (periods - phase - sent[index] // burst) * READ_PERIOD)
                with contextlib.suppress(BlockingIOError):
                    sent[index] += os.sendfile(connection.fileno(), file.fileno(), sent[index],
                                               due - sent[index])
                if sent[index] < due:
                    full.append(connection)
            if worst_lag > STALL_TIMEOUT:
                raise BenchError(f"gtraced fell {STALL_TIMEOUT} s behind {devices} devices")
            select.select([], full, [], READ_PERIOD / devices)
    return worst_lag
