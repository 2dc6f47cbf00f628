"""ingest --follow, gtraced --watch and --keep-raw."""

import gzip
import json
import os
import random
import signal
import subprocess

import pytest

import ftrace
from dump import assert_same, dump
from harness import TIMEOUT, Daemon, Session, simulate, wait_until

VALUES = "SELECT value FROM counter"


@pytest.fixture
def watching(own_daemon):
    own_daemon.stop()
    inbox = own_daemon.folder / "inbox"
    inbox.mkdir()
    daemon = Daemon(own_daemon.folder, "--watch", inbox, "--keep-raw")
    daemon.inbox = inbox
    yield daemon
    if daemon.process.returncode is None:
        daemon.stop()


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def write_old(path, data):
    """As a file that was finished long ago."""
    hidden = path.with_name(".part")
    hidden.write_bytes(data)
    os.utime(hidden, (1e9, 1e9))
    hidden.rename(path)


def sessions(daemon):
    return {row["name"]: row for row in daemon.records("sessions")}


def wait_for(daemon, **packets):
    """Until exactly these sessions are complete, with that many packets."""
    expected = {name.replace("_", "-"): ("complete", count) for name, count in packets.items()}
    wait_until(lambda: expected == {name: (row["state"], row["packets"])
                                    for name, row in sessions(daemon).items()})


def raw_bytes(daemon, name):
    path = daemon.folder / "raw.out"
    daemon.ctl("export", "--raw", "--session", name, "-o", path)
    return path.read_bytes()


def follow(daemon, path):
    name = daemon.new_name()
    command = daemon.command("ingest", path, "--follow", "--name", name, "--format", "jsonl")
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: name in sessions(daemon))
    return Session(daemon, name), process


def test_follow_reads_a_file_as_it_grows_until_ctrl_c(daemon, tmp_path):
    path = tmp_path / "growing"
    path.touch()
    session, process = follow(daemon, path)
    second = ftrace.sample(20, 2)
    append(path, ftrace.sample(10, 1) + second[:4])
    assert session.column(VALUES) == [1]
    append(path, second[4:])
    assert session.column(VALUES) == [1, 2]
    process.send_signal(signal.SIGINT)
    row = json.loads(process.communicate(timeout=TIMEOUT)[0])
    assert process.returncode == 0
    assert (row["state"], row["packets"], row["losses"]) == ("complete", 2, 0)


@pytest.mark.parametrize("ending, note", [
    (lambda path: path.unlink(), ""),
    (lambda path: path.write_bytes(ftrace.sample(30, 3) * 5), "cut or overwritten"),
])
def test_follow_ends_with_the_file(daemon, tmp_path, ending, note):
    path = tmp_path / "growing"
    path.write_bytes(ftrace.sample(10, 1))
    session, process = follow(daemon, path)
    assert session.column(VALUES) == [1]
    ending(path)
    assert note in process.communicate(timeout=TIMEOUT)[1]
    assert process.returncode == 0
    assert session.column(VALUES) == [1]


def test_each_file_is_ingested_once_across_restarts(watching):
    write_old(watching.inbox / "a.pftrace", ftrace.sample(10, 1))
    (watching.inbox / "b.pftrace.gz").write_bytes(gzip.compress(ftrace.sample(10, 2)))
    (watching.inbox / ".hidden").write_bytes(ftrace.sample(10, 3))
    (watching.inbox / "folder").mkdir()
    write_old(watching.inbox / "notes.json", b'{"a": 1}')
    wait_until(lambda: "JSON" in watching.log.read_text())
    wait_for(watching, a=1, b=1)
    watching.stop()
    (watching.inbox / "a.pftrace").rename(watching.inbox / "a.pftrace.1")
    write_old(watching.inbox / "z.pftrace", ftrace.sample(10, 4))
    watching.start()
    wait_for(watching, a=1, b=1, z=1)
    watching.stop()
    assert watching.log.read_text().count("Session ended") == 3
    assert watching.log.read_text().count("JSON") == 1


def test_a_removed_session_does_not_come_back(watching):
    write_old(watching.inbox / "a", ftrace.sample(10, 1))
    wait_until(lambda: "Session ended" in watching.log.read_text())
    watching.ctl("rm", "a")
    watching.stop()
    write_old(watching.inbox / "z", ftrace.sample(10, 2))
    watching.start()
    wait_for(watching, z=1)


def test_a_rotated_file_is_finished_and_its_successor_is_a_new_session(watching):
    path = watching.inbox / "run.pftrace"
    with path.open("wb", buffering=0) as file:
        file.write(ftrace.sample(10, 1))
        wait_until(lambda: "run" in sessions(watching))
        path.rename(watching.inbox / "run.old")
        path.write_bytes(ftrace.sample(30, 3))
        file.write(ftrace.sample(20, 2))
    wait_for(watching, run=2, run_2=1)
    assert Session(watching, "run").column(VALUES) == [1, 2]
    assert Session(watching, "run-2").column(VALUES) == [3]


def test_a_file_that_is_overwritten_in_place_is_a_new_session(watching):
    path = watching.inbox / "run"
    write_old(path, ftrace.sample(10, 1))
    wait_for(watching, run=1)
    path.write_bytes(ftrace.sample(20, 2) + ftrace.sample(30, 3))
    wait_for(watching, run=1, run_2=2)
    assert Session(watching, "run-2").column(VALUES) == [2, 3]


def test_a_longer_file_that_differs_only_in_the_middle_is_a_new_session(watching):
    path = watching.inbox / "run"
    ends = ftrace.sample(10, 1) * 1000
    write_old(path, ends + ftrace.sample(20, 2) + ends)
    wait_for(watching, run=2001)
    watching.stop()
    path.write_bytes(ends + ftrace.sample(20, 3) + ends + ends)
    watching.start()
    wait_for(watching, run=2001, run_2=3001)


def test_a_file_that_grows_after_its_end_takes_back_the_cut(watching):
    path = watching.inbox / "run"
    second = ftrace.sample(20, 2)
    write_old(path, ftrace.sample(10, 1) + second[:4])
    wait_for(watching, run=1)
    session = Session(watching, "run")
    assert session.column("SELECT cause FROM loss") == ["input_truncated"]
    append(path, second[4:])
    wait_for(watching, run=2)
    assert session.column(VALUES) == [1, 2]
    assert session.column("SELECT cause FROM loss") == []
    assert (session.stat("input_truncated"), sessions(watching)["run"]["losses"]) == (0, 0)


@pytest.mark.parametrize("seed, pack", [(1, bytes), (2, gzip.compress), (3, bytes)])
def test_kills_and_restarts_while_a_file_grows_lose_and_double_nothing(watching, seed, pack):
    chance = random.Random(seed)
    traces = [simulate("--seed", seed + number, "--duration", "300ms", "--order", "shuffle")
              for number in range(1 + (seed == 3))]
    data = pack(b"".join(traces))
    cuts = [0, *sorted(chance.sample(range(1000, len(data)), 8)), len(data)]
    for start, end in zip(cuts, cuts[1:]):
        append(watching.inbox / "run", data[start:end])
        if chance.random() < 0.7:
            wait_until(lambda: "run" in sessions(watching))
            Session(watching, "run").rows("SELECT count(*) FROM sched")
        chance.choice([watching.kill, watching.stop])()
        watching.start()
    names = ["run", "run-2"][:len(traces)]
    whole = [watching.ingest(trace) for trace in traces]
    counts = {session.name: sessions(watching)[session.name]["packets"] for session in whole}
    wait_for(watching, **counts, **dict(zip(names, counts.values())))
    for name, session in zip(names, whole):
        assert_same(dump(Session(watching, name)), dump(session))
    assert b"".join(raw_bytes(watching, name) for name in names) == data


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_raw_bytes_come_back_exactly(daemon, pack):
    data = pack(b"a log line\n" + simulate("--size", "3M") + b"\x0a\x7fcut")
    name = daemon.new_name()
    daemon.ctl("ingest", "-", "--name", name, "--keep-raw", input=data)
    assert raw_bytes(daemon, name) == data


def test_raw_bytes_that_were_not_kept_are_an_error(daemon, tmp_path):
    session = daemon.ingest(ftrace.sample(10, 1))
    done = daemon.ctl("export", "--raw", "--session", session.name, "-o", tmp_path / "x", status=1)
    assert "--keep-raw" in done.stderr
    assert list(tmp_path.iterdir()) == []
