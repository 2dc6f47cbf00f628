"""Runs the real binaries, from $BUILD, on a store of their own."""

import itertools
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
TIMEOUT = 120
HELLO = b"\x94\x00\x01\xa5hello\x90"

# In a background job it is ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def simulate(*options):
    command = [BUILD / "gtrace-sim", *map(str, options)]
    return subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT).stdout


class Daemon:
    def __init__(self, folder, *flags):
        self.folder = Path(folder)
        self.store = self.folder / "store"
        self.socket = self.folder / "ctl.sock"
        self.log = self.folder / "daemon.log"
        self.flags = flags
        self.numbers = itertools.count(1)
        self.start()

    def start(self):
        command = [BUILD / "gtraced", "--store", self.store, "--socket", self.socket, *self.flags]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log)
        wait_until(self.is_listening)

    def is_listening(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket(socket.AF_UNIX) as probe:
            # The socket is there before the store is open; an answer means that all is ready.
            probe.settimeout(TIMEOUT)
            try:
                probe.connect(str(self.socket))
                probe.sendall(HELLO)
                return bool(probe.recv(1 << 16))
            except (FileNotFoundError, ConnectionError):
                return False

    def stop(self):
        """Fails unless the daemon exits cleanly, which in a sanitizer build means without leaks."""
        self.process.terminate()
        assert self.process.wait(TIMEOUT) == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def command(self, *arguments):
        return [BUILD / "gtracectl", "--socket", self.socket, *map(str, arguments)]

    def ctl(self, *arguments, input=b"", status=0):
        """Runs gtracectl and checks its exit status. Its output comes back as text."""
        done = subprocess.run(
            self.command(*arguments), input=input, capture_output=True, timeout=TIMEOUT
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == status, done.stderr + self.log.read_text()
        return done

    def records(self, *arguments, **options):
        """The rows that a command prints, as dicts."""
        output = self.ctl("--format", "jsonl", *arguments, **options).stdout
        return [json.loads(line) for line in output.split("\n") if line]

    def new_name(self):
        return f"trace{next(self.numbers)}"

    def ingest(self, *parts):
        name = self.new_name()
        notes = self.ctl("ingest", "-", "--name", name, input=b"".join(parts)).stderr
        return Session(self, name, notes)


class Session:
    def __init__(self, daemon, name, notes=""):
        self.daemon, self.name, self.notes = daemon, name, notes

    def sql(self, query, *options, **how):
        return self.daemon.ctl("sql", "--session", self.name, *options, "--", query, **how)

    def rows(self, query):
        records = self.daemon.records("sql", "--session", self.name, "--", query)
        return [tuple(record.values()) for record in records]

    def column(self, query):
        return [value for (value,) in self.rows(query)]

    def value(self, query):
        (value,) = self.column(query)
        return value

    def stat(self, name):
        return self.value(f"SELECT sum(value) FROM stats WHERE name = '{name}'")
