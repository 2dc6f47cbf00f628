"""Daemons with little room, and ways to use that up."""

import contextlib
import os
import random
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import TIMEOUT, Daemon
from wire import packet

MIB = 1 << 20
CAP = 16 * MIB
CAPPED = ("--max-size", str(CAP), "--keep-raw")
NOISE = random.Random(0)


def ballast(size=MIB // 4):
    """A packet that makes no rows, but takes its size in a store that keeps raw bytes."""
    return packet(seq=4000, f900=NOISE.randbytes(size))


def records_of(trace):
    at = 0
    while at < len(trace):
        start, size, shift = at, 0, 0
        while True:
            at += 1
            size |= (trace[at] & 0x7F) << shift
            shift += 7
            if trace[at] < 0x80:
                break
        at += 1 + size
        yield trace[start:at]


def weighted(trace, total):
    """The trace with that many bytes of ballast spread evenly through it."""
    parts, read, added = [], 0, 0
    for record in records_of(trace):
        parts.append(record)
        read += len(record)
        while added < total * read // len(trace):
            parts.append(ballast())
            added += len(parts[-1])
    return b"".join(parts)


def bytes_on_disk(daemon):
    files = [os.stat(path) for path in daemon.store.iterdir()]
    return sum(max(file.st_size, file.st_blocks * 512) for file in files)


def status(daemon):
    return daemon.records("status")[0]


def sessions(daemon):
    return {row["name"]: row for row in daemon.records("sessions")}


def is_being_read(daemon):
    """Whether LMDB's table of readers has a transaction in it."""
    table = subprocess.run(["mdb_stat", "-r", daemon.store], capture_output=True, text=True)
    assert "Reader Table Status" in table.stdout, table.stderr
    return re.search(r"(?m)^ *\d+ \w+ \d+$", table.stdout) is not None


def restart(daemon, *flags):
    daemon.stop()
    daemon.flags = flags
    daemon.start()


@contextlib.contextmanager
def running(*flags, store=None):
    with tempfile.TemporaryDirectory(prefix="gtrace-") as folder:
        if store:
            Path(folder, "store").symlink_to(store)
        daemon = Daemon(folder, *flags)
        try:
            yield daemon
        except BaseException:
            daemon.kill()
            raise
        if daemon.process.returncode is None:
            daemon.stop()


@contextlib.contextmanager
def small_disk(size):
    """A tmpfs that only this test sees, through the process that holds its namespace."""
    with tempfile.TemporaryDirectory() as folder:
        script = f'mount -t tmpfs -o size={size} gtrace "$0" && echo mounted && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as holder:
            if not holder.stdout.readline():
                pytest.skip(f"cannot mount a tmpfs: {holder.communicate(timeout=TIMEOUT)[1]}")
            yield Path(f"/proc/{holder.pid}/root{folder}")
