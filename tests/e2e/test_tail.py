"""`tail`: each row once, closed, whatever order its facts came in. And `export`'s own checks."""

import concurrent.futures
import itertools
import random
import signal
import subprocess
import time

import pytest

import gpu_packets as gpu
from ftrace import bundle, sample, switch, waking
from harness import TIMEOUT, simulate
from live import LiveSession
from rpc import Client
from wire import message, packet

FOREVER = "1d"


class Tail(Client):
    """Subscribed by the time that it is made."""

    def __init__(self, session, table, **params):
        super().__init__(session.daemon)
        self.id = self.request("tail", session=session.name, table=table, **params)
        self.names = self.receive()[2][0]["names"]
        self.notes = []

    def next_rows(self):
        kind, name, (params,) = self.receive()
        assert kind == 2
        if name == "note":
            self.notes.append(params["text"])
        return params.get("rows", [])

    def take(self, count, columns):
        rows = []
        while len(rows) < count:
            rows += self.next_rows()
        return self.pick(rows, columns)

    def rest(self, columns):
        rows = []
        while (received := self.receive())[0] == 2:
            rows += received[2][0].get("rows", [])
            self.notes += [received[2][0]["text"]] if received[1] == "note" else []
        self.error = received[2]
        self.socket.close()
        return self.pick(rows, columns)

    def pick(self, rows, columns):
        places = [self.names.index(name) for name in columns.split(", ")]
        return [tuple(row[place] for place in places) for row in rows]


def begin(session, *parts):
    """Returns once the parts are stored."""
    session.write(*parts, sample(1, 1))
    session.wait_for("SELECT count(*) FROM counter WHERE ts = 1", 1)


def test_only_new_rows_even_if_they_are_earlier(daemon):
    with LiveSession(daemon) as session:
        begin(session, sample(100, 2))
        tail = Tail(session, "counter")
        session.write(sample(200, 3))
        assert tail.take(1, "ts, value") == [(200, 3)]
        session.write(sample(50, 4, seq=2), sample(200, 5))
        assert tail.take(2, "ts, value") == [(50, 4), (200, 5)]
    assert tail.rest("ts") == []
    assert tail.error is None
    assert tail.notes == [f"session '{session.name}' has ended (complete)"]


def test_a_long_sleep_holds_nothing_back_and_comes_when_it_ends(daemon):
    count = 70_000  # so that the sleep's row is pages behind
    busy = [switch(100 + i, *((0, 8) if i % 2 else (8, 0))) for i in range(count)]
    with LiveSession(daemon) as session:
        begin(session)
        tail = Tail(session, "thread_state", max_lag=FOREVER)
        session.write(bundle(0, switch(10, 0, 7), switch(20, 7, 8), *busy))
        assert (20, -1) not in tail.take(count + 1, "ts, dur")
        session.write(bundle(0, waking(500_000, 8, 7)))
        assert tail.take(1, "ts, dur, state") == [(20, 499_980, "S")]
    assert tail.rest("ts, dur, state") == [(99 + count, -1, "Running"), (500_000, -1, "R")]


def test_scheduling_rows_wait_for_every_cpu(daemon):
    with LiveSession(daemon) as session:
        begin(session, bundle(0, switch(10, 0, 7)), bundle(1, switch(25, 0, 8)))
        tail = Tail(session, "thread_state", from_start=True, patience=FOREVER)
        session.write(bundle(0, switch(20, 7, 0), switch(90, 0, 7)))
        assert tail.take(1, "ts, dur, state") == [(10, 10, "Running")]
        session.write(bundle(1, waking(60, 8, 7), waking(95, 8, 0)))
        assert tail.take(2, "ts, dur, state") == [(20, 40, "S"), (60, 30, "R")]
    assert tail.rest("ts, dur") == [(25, -1), (90, -1)]


def test_a_quiet_cpu_holds_rows_back_only_so_long(daemon):
    with LiveSession(daemon) as session:
        begin(session, bundle(1, switch(5, 8, 0)))
        with Tail(session, "sched", patience="1ms") as tail:
            session.write(bundle(0, switch(10, 0, 7), switch(20, 7, 0)))
            assert tail.take(1, "ts, dur, ts_end, ucpu") == [(10, 10, 20, 0)]


def test_samples_come_once_their_descriptor_and_their_value_have(daemon):
    with LiveSession(daemon) as session:
        begin(session)
        tail = Tail(session, "counter")
        session.write(gpu.samples(10, {1: 5}), gpu.samples(20, {1: 6}), sample(30, 9))
        assert tail.take(1, "ts, value") == [(30, 9)]
        session.write(gpu.describe_counters(gpu.counter_spec(1, "busy")))
        assert tail.take(1, "ts, value") == [(10, 6)]
    assert tail.rest("ts, value") == [(20, None)]
    assert tail.notes[0] == "data was lost in the recording (2 losses); doctor has the details"


def test_a_slow_subscriber_is_told_what_it_missed(daemon):
    count = 150_000
    with LiveSession(daemon) as session:
        begin(session)
        tail = Tail(session, "sched", max_lag="1ms")
        session.write(bundle(0, *(switch(10 + i, i % 2, 1 - i % 2) for i in range(count + 1))))
        session.wait_for("SELECT count(*) FROM sched", count + 1)
        rows = []
        while not tail.notes:
            rows += tail.next_rows()
        assert tail.pick(rows, "ts") == [(10 + i,) for i in range(len(rows))]
        assert tail.notes == [
            f"skipped {count - len(rows)} rows with times from {10 + len(rows)} to {9 + count},"
            " because the output was read too slowly; sql still has them"
        ]
    assert tail.rest("ts, dur") == [(10 + count, -1)]


def name_cpus_at_once(trace):
    """Nothing can wait for a CPU that it has not heard of. Before the config, though, the packet
    would be a trace of its own."""
    end = 0
    while end <= trace.index(b"gtrace-sim"):
        size = 0
        for shift in itertools.count(0, 7):
            end += 1
            size |= (trace[end] & 0x7F) << shift
            if trace[end] < 0x80:
                break
        end += 1 + size
    return trace[:end] + packet(seq=999, f67=message(f1=[b""] * 8)) + trace[end:]


# Without the columns that number threads and tracks, which a late fact may number anew.
STABLE_COLUMNS = {
    "sched": "id, ts, dur, cpu, end_state, priority",
    "thread_state": "id, ts, dur, cpu, state",
    "gpu_slice": "id, ts, dur, submission_id",
    "counter_sample": "id, ts, looks_backward",
    "actual_frame_timeline_slice": "id, ts, dur, jank_type",
    "vulkan_memory_allocations": "id, timestamp, memory_size",
}


@pytest.mark.parametrize("seed, order", [(1, "shuffle"), (2, "stream"), (3, "bycpu")])
def test_the_rows_of_a_shuffled_stream_are_the_tables(daemon, seed, order):
    trace = simulate("--seed", seed, "--order-seed", seed, "--order", order, "--duration", "1s")
    trace = name_cpus_at_once(trace)
    cuts = sorted(random.Random(seed).sample(range(len(trace)), 7))
    with concurrent.futures.ThreadPoolExecutor(len(STABLE_COLUMNS)) as pool:
        with LiveSession(daemon) as session:
            session.write(trace[:cuts[0]])
            session.wait_for("SELECT 1", 1)
            options = dict(from_start=True, patience=FOREVER, max_lag=FOREVER)
            tails = {
                table: pool.submit(Tail(session, table, **options).rest, columns)
                for table, columns in STABLE_COLUMNS.items()
            }
            for start, end in zip(cuts, cuts[1:] + [len(trace)]):
                session.write(trace[start:end])
                time.sleep(0.2)  # so that most pieces are a round of their own
        for table, columns in STABLE_COLUMNS.items():
            stored = session.rows(f"SELECT {columns} FROM {table} ORDER BY id")
            assert stored and sorted(tails[table].result()) == stored, table


@pytest.mark.parametrize("table", ["sched", "gpu_slice", "frame_slice", "counter", "loss"])
def test_an_ended_session_prints_as_select_does(daemon, table):
    session = daemon.ingest(simulate("--duration", "200ms"), b"\n\x05")
    tail = ["tail", table, "--session", session.name, "--format", "csv"]
    selected = session.sql(f"SELECT * FROM {table}", "--format", "csv").stdout
    assert daemon.ctl(*tail, "--from-start").stdout == selected
    assert daemon.ctl(*tail).stderr == (
        f"note: session '{session.name}' has ended (complete); --from-start prints its rows\n"
    )


@pytest.mark.parametrize("format, lines", [("table", 3), ("csv", 2), ("json", 1), ("jsonl", 1)])
def test_every_format_prints_at_once_and_ctrl_c_is_success(daemon, format, lines):
    with LiveSession(daemon) as session:
        begin(session)
        arguments = ["tail", "counter", "--session", session.name, "--format", format]
        with subprocess.Popen(
            daemon.command(*arguments, "--from-start"),
            stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            early = b"".join(process.stdout.readline() for _ in range(lines))
            process.send_signal(signal.SIGINT)
            late = process.stdout.read()
            assert (process.wait(TIMEOUT), process.stderr.read()) == (0, b"")
    selected = session.sql("SELECT * FROM counter", "--format", format).stdout
    assert (early + late).decode() == selected


def test_wrong_usage(daemon):
    refusal = daemon.ctl("tail", "thread", status=2).stderr
    assert "cannot follow 'thread'; the tables with times are sched, thread_state," in refusal
    assert "not 'soon'" in daemon.ctl("tail", "sched", "--max-lag", "soon", status=2).stderr


def test_a_failed_export_leaves_the_old_file(daemon, tmp_path):
    old = tmp_path / "old.pftrace"
    old.write_text("precious")
    assert "-o FILE" in daemon.ctl("export", "--raw", status=2).stderr
    for path in old, tmp_path / "new.pftrace", tmp_path / "no" / "folder", tmp_path:
        daemon.ctl("export", "--raw", "-o", path, "--session", "absent", status=1)
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(old, "precious")]
