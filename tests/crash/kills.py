"""Kills the daemon at random moments while it ingests and answers: `kills.py KILLS SEED BYTES`.

After each kill the store must open, verify, and hold every row that a query had returned. The same
ingest is then run again, and must end with the tables of an unbroken run, and no other session.
"""

import collections
import contextlib
import gzip
import hashlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time

import zstandard

from dump import TABLES
from harness import TIMEOUT, Daemon, simulate, wait_until
from rpc import Client

# Later facts may change a row's other columns.
ROWS = " UNION ALL ".join(
    f"SELECT group_concat('{table[0]}' || id || '@' || ts) FROM {table}"
    for table in ("sched", "gpu_slice", "counter_sample")
)
WAYS = ["file", "named file", "pipe", "follow", "watch"]
MOST_KILLS_OF_ONE_INGEST = 6
PIECES = 40

Outcome = collections.namedtuple("Outcome", "tables rows packets")


def inputs(size):
    def trace(seed, *options, size=size):
        return simulate("--seed", seed, "--size", size, *options)

    half = size // 2
    return {
        "plain": trace(1),
        "gzip": gzip.compress(trace(2, "--order", "shuffle", "--profile", "plain"), 1),
        "zstd, cut short": zstandard.compress(trace(3, "--order", "bycpu"))[:-999],
        "compressed packets": trace(4, "--compress", "zstd", "--profile", "gpu"),
        "joined": trace(5, size=half) + gzip.compress(trace(6, size=half), 1) + trace(7, size=half),
    }


def sessions(daemon):
    with Client(daemon) as client:
        (table,) = client.call("sessions").tables
    return [dict(zip(table.names, row)) for row in table.rows]


def rows_of(client, name):
    answer = client.call("sql", session=name, query=ROWS)
    assert not answer.error or answer.error["code"] == "not_found", answer.error
    lists = [] if answer.error else [rows for (rows,) in answer.tables[0].rows if rows]
    return set(",".join(lists).split(",")) - {""}


def outcomes(daemon):
    script = "".join(f"SELECT * FROM {table};" for table in TABLES)
    found = []
    for session in sessions(daemon):
        assert session["state"] == "complete", session
        command = daemon.command("sql", "--format", "csv", "--session", session["name"], script)
        tables = subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT).stdout
        with Client(daemon) as client:
            rows = rows_of(client, session["name"])
        found.append(Outcome(hashlib.sha256(tables).digest(), rows, session["packets"]))
    return found


class Asker(threading.Thread):
    """Queries every session until the daemon dies, and keeps what came back."""

    def __init__(self, daemon, pause):
        super().__init__(daemon=True)
        self.target, self.pause, self.returned, self.failure = daemon, pause, {}, None
        self.start()

    def run(self):
        try:
            with Client(self.target) as client:
                while True:
                    time.sleep(self.pause)
                    for index, session in enumerate(sessions(self.target)):
                        rows = rows_of(client, session["name"])
                        self.returned.setdefault(index, set()).update(rows)
        except (OSError, TypeError):  # the connection ended
            pass
        except AssertionError as failure:
            self.failure = failure


class Ingest:
    """One input, sent in one way, as often as it takes."""

    def __init__(self, daemon, way, data):
        self.daemon, self.way, self.data = daemon, way, data
        self.path = daemon.folder / ("inbox" if way == "watch" else "") / "run.pftrace"
        self.grows = way in ("follow", "watch")
        self.path.write_bytes(b"" if self.grows else data)

    def start(self, seconds):
        """Whatever is paced takes about that long."""
        arguments = {
            "file": [self.path], "named file": [self.path, "--name", "run"],
            "pipe": ["-", "--name", "run"], "follow": [self.path, "--follow"],
        }.get(self.way)
        self.process = arguments and subprocess.Popen(
            self.daemon.command("ingest", *arguments), bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
        )
        self.has_stopped = False
        self.writer = threading.Thread(target=self.write, args=[seconds / PIECES], daemon=True)
        self.writer.start()

    def write(self, pause):
        if not self.grows and self.way != "pipe":
            return
        file = self.path.open("ab", 0) if self.grows else self.process.stdin
        step = len(self.data) // PIECES + 1
        with contextlib.suppress(BrokenPipeError), file:
            for at in range(file.tell() if self.grows else 0, len(self.data), step):
                if self.has_stopped:
                    break
                file.write(self.data[at:at + step])
                time.sleep(pause)

    def end(self):
        self.writer.join()
        if self.process:
            with self.process:
                return self.process.stderr.read().decode()

    def abandon(self):
        self.has_stopped = True
        self.end()

    def finish(self, packets):
        self.start(0)
        self.writer.join()
        if self.way == "watch":
            os.utime(self.path, (1e9, 1e9))
        if self.way == "follow":
            # Its last session is live again, and has been read to the end.
            wait_until(lambda: [(len(self.data), "reading")] == [
                (row["read_bytes"], row["state"].replace("waiting", "reading"))
                for row in self.daemon.records("status")[1:]
            ], TIMEOUT)
            self.process.send_signal(signal.SIGINT)
        notes = self.end()
        assert not self.process or self.process.returncode == 0, notes
        expected = [("complete", count) for count in packets]
        wait_until(lambda: self.process or expected == [
            (each["state"], each["packets"]) for each in sessions(self.daemon)
        ], TIMEOUT)


@contextlib.contextmanager
def new_daemon(commit_interval):
    with tempfile.TemporaryDirectory(prefix="gtrace-") as folder:
        os.mkdir(f"{folder}/inbox")
        daemon = Daemon(folder, "--watch", f"{folder}/inbox", "--commit-interval", commit_interval)
        try:
            yield daemon
            daemon.stop()
        finally:
            daemon.kill()


def unbroken_run(data):
    with new_daemon("2s") as daemon:
        started = time.monotonic()
        daemon.ctl("ingest", "-", input=data)
        return time.monotonic() - started, outcomes(daemon)


def kill_once(daemon, ingest, seconds, expected, chance, counts):
    ingest.start(seconds)
    asker = Asker(daemon, chance.choice([0, seconds / 4, seconds]))
    time.sleep(chance.uniform(0, 1.5 * seconds))
    daemon.kill()
    asker.join()
    ingest.abandon()
    assert not asker.failure, asker.failure
    # Out of the watcher's sight, or it would bring back what the kill had lost.
    hidden = ingest.path.rename(daemon.folder / "hidden")
    daemon.start()
    daemon.ctl("verify")
    stored = sessions(daemon)
    counts["kills"] += 1
    counts["kills that left a session unfinished"] += any(s["state"] != "complete" for s in stored)
    with Client(daemon) as client:
        for index, returned in asker.returned.items():
            # A late fact may rightly take a row away, and an unbroken run then lacks it too.
            lasting = returned & expected[index].rows
            assert not lasting or lasting <= rows_of(client, stored[index]["name"]), "rows are lost"
            counts["returned rows found again"] += len(lasting)
    hidden.rename(ingest.path)


def main(n_kills, seed, size):
    chance = random.Random(seed)
    counts = collections.Counter()
    traces = {kind: (data, *unbroken_run(data)) for kind, data in inputs(size).items()}
    while counts["kills"] < n_kills:
        kind, way = chance.choice(list(traces)), WAYS[counts["ingests"] % len(WAYS)]
        data, seconds, expected = traces[kind]
        kills = min(chance.randint(1, MOST_KILLS_OF_ONE_INGEST), n_kills - counts["kills"])
        print(f"{counts['kills']:5} {way}, {kind}", file=sys.stderr)
        with new_daemon(chance.choice(["1ms", "10ms", "2s"])) as daemon:
            ingest = Ingest(daemon, way, data)
            for _ in range(kills):
                kill_once(daemon, ingest, seconds, expected, chance, counts)
            ingest.finish([each.packets for each in expected])
            is_same = outcomes(daemon) == expected
            assert is_same, f"not the tables of an unbroken run: {sessions(daemon)}"
        counts["ingests"] += 1
    print(", ".join(f"{count} {what}" for what, count in counts.items()))
    print("Nothing was lost or doubled")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
