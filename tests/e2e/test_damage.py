"""verify, repairs and backups."""

import json
import resource
import shutil

import pytest

import ftrace
import gpu_packets as gpu
from dump import assert_same, dump
from harness import Daemon, Session, simulate, wait_until
from limited import CAPPED, MIB, running, sessions, weighted
from live import LiveSession
from rpc import Client
from stored import damage, flip_byte, kind_of, records, type_of

N_SWITCHES = 60_000
SWITCHES = b"".join(
    ftrace.bundle(0, *(ftrace.switch(10 * i, 1 + i % 2, 2 - i % 2) for i in range(at, at + 1000)))
    for at in range(1, N_SWITCHES, 1000)
)
FTRACE_KIND, DERIVED_KINDS = 13, (0, 16)
TIMES = "SELECT ts FROM sched ORDER BY ts"


def findings(daemon, *options, status=1):
    return daemon.records("verify", *options, status=status)


@pytest.fixture
def damaged(own_daemon):
    """A session whose second block is damaged, with the first and last times that it had."""
    session = own_daemon.ingest(SWITCHES)
    own_daemon.stop()
    blocks = [key for key in records(own_daemon.store)
              if type_of(key) == "B" and kind_of(key) == FTRACE_KIND]
    assert len(blocks) > 2
    damage(own_daemon.store, blocks[1])
    own_daemon.start()
    session.after, session.last = (int.from_bytes(key[9:17], "big") for key in blocks[:2])
    session.kept = [ts for ts in range(10, 10 * N_SWITCHES + 1, 10)
                    if not session.after < ts <= session.last]
    return session


def test_a_sound_store_verifies_while_it_records(daemon):
    with LiveSession(daemon) as live:
        live.write(simulate("--duration", "200ms"))
        live.wait_for("SELECT count(*) > 0 FROM sched", 1)
        done = daemon.ctl("verify")
    assert done.stdout == "" and "all are sound" in done.stderr


def test_verify_places_a_damaged_block_and_changes_nothing(damaged):
    other = damaged.daemon.ingest(ftrace.sample(10, 1))
    for _ in range(2):
        (row,) = findings(damaged.daemon)
        assert row.items() >= {"session": damaged.name, "record": "block", "from_ts": damaged.after,
                               "to_ts": damaged.last, "repair": "becomes a loss"}.items()
    assert findings(damaged.daemon, "--session", other.name, status=0) == []
    assert [row["repair"] for row in findings(damaged.daemon, "--repair", status=0)] == ["lost"]
    assert findings(damaged.daemon, status=0) == []
    assert damaged.column(TIMES) == damaged.kept


def test_a_query_that_meets_a_damaged_block_answers_with_a_loss(damaged):
    done = damaged.sql("SELECT sum(ts) AS total FROM sched", "--format", "jsonl")
    assert json.loads(done.stdout) == {"total": sum(damaged.kept)}
    assert "data was lost" in done.stderr
    assert "outcome=lost" in damaged.daemon.log.read_text()
    damaged.daemon.kill()
    damaged.daemon.start()
    assert damaged.rows("SELECT cause, ts, ts + dur, cpu FROM loss") == [
        ("stored_data_damaged", damaged.after, damaged.last, 0)
    ]
    for window, is_noted in [("ts < 1000", False), (f"ts > {damaged.last + 10}", False),
                             (f"ts = {damaged.after + 500}", True)]:
        notes = damaged.sql(f"SELECT sum(dur) FROM sched WHERE {window}").stderr
        assert ("data was lost" in notes) == is_noted
    (row,) = damaged.daemon.records("sessions")
    assert (row["state"], row["losses"]) == ("complete", 1)
    assert "stored_data_damaged" in [row["finding"] for row in damaged.daemon.records("doctor")]


@pytest.mark.parametrize("script", [
    "VALUES (hex(zeroblob(50000))), (1); SELECT sum(ts) FROM sched",
    "CREATE TABLE t(a); SELECT sum(ts) FROM sched",
])
def test_a_query_that_cannot_be_repeated_says_to_ask_again(damaged, script):
    assert "ask again" in damaged.sql(script, status=1).stderr
    assert "data was lost" in damaged.sql(script).stderr


def test_other_clients_do_not_answer_from_before_a_repair(damaged):
    with Client(damaged.daemon) as client:
        assert client.rows(damaged, "SELECT count(*) FROM loss") == [[0]]
        damaged.daemon.ctl("verify", "--repair")
        assert client.rows(damaged, "SELECT count(*) FROM loss") == [[1]]


def test_verify_sees_a_damaged_key(own_daemon):
    own_daemon.ingest(ftrace.sample(10, 1))
    own_daemon.stop()
    key, (at, _, _) = next(each for each in records(own_daemon.store).items()
                           if type_of(each[0]) == "B")
    flip_byte(own_daemon.store, at + len(key) - 9)
    own_daemon.start()
    assert [row["record"] for row in findings(own_daemon)] == ["block"]


def test_each_kind_of_record_is_rebuilt_or_lost_in_the_open(own_daemon):
    session = own_daemon.ingest(simulate("--duration", "60ms", "--cpus", 2, "--threads", 40))
    whole = dump(session)
    own_daemon.stop()
    sound = shutil.copy(own_daemon.store / "data.mdb", own_daemon.folder)
    # One of each type, and of each kind of fact, sheet or view.
    keys = {key[:5] + (bytes([kind_of(key)]) if type_of(key) == "B" else key[5:6] * (
        type_of(key) == "H")): key for key in records(own_daemon.store) if key[:4] != bytes(4)}
    assert {*"BHLNRcjpstw"} <= set(map(type_of, keys.values()))
    for key in keys.values():
        shutil.copy(sound, own_daemon.store)
        damage(own_daemon.store, key)
        own_daemon.start()
        (row,) = findings(own_daemon, "--repair", status=0)
        assert row["key"] == key.hex()
        tables = dump(session)
        if row["repair"] == "lost":
            assert type_of(key) in "BH" and "stored_data_damaged" in tables["loss"]
        else:
            assert_same(tables, whole)
        own_daemon.stop()


def test_ledgers_that_have_spilled_are_rebuilt(own_daemon):
    count = 70_000
    session = own_daemon.ingest(
        *(gpu.vulkan(10 + i, 1, 1, address=16 + 16 * i, size=8, scope=1) for i in range(count)),
        *(gpu.vulkan(10**6 + i, 1, 2, address=16 + 32 * i, scope=1) for i in range(count // 2)))
    whole = own_daemon.records("memory")
    assert whole[0]["end_bytes"] == 8 * count // 2
    for kind in "ef":
        own_daemon.stop()
        damage(own_daemon.store, min(k for k in records(own_daemon.store) if type_of(k) == kind))
        own_daemon.start()
        assert [row["repair"] for row in findings(own_daemon, "--repair", status=0)] == ["rebuilt"]
        assert own_daemon.records("memory", "--session", session.name) == whole


def test_a_query_rebuilds_all_that_was_derived(own_daemon):
    session = own_daemon.ingest(simulate("--duration", "300ms"))
    whole = dump(session)
    own_daemon.stop()
    damage(own_daemon.store, *(
        key for key in records(own_daemon.store)
        if type_of(key).islower() or type_of(key) in "BR" and kind_of(key) in DERIVED_KINDS
    ))
    own_daemon.start()
    assert_same(dump(session), whole)
    own_daemon.ctl("verify")


def test_a_session_whose_start_has_expired_is_rebuilt_from_its_horizon():
    with running(*CAPPED) as daemon:
        session = daemon.ingest(weighted(simulate("--duration", "600ms"), 20 * MIB))
        daemon.stop()
        daemon.flags = ()
        daemon.start()
        whole = dump(session)
        daemon.stop()
        keys = records(daemon.store)
        assert "h" in map(type_of, keys)
        damage(daemon.store, *(key for key in keys if type_of(key) in "scjpw"))
        daemon.start()
        assert_same(dump(session), whole)


def test_the_store_opens_with_a_damaged_catalog(own_daemon):
    _, second = [own_daemon.ingest(ftrace.sample(10, value)) for value in (1, 2)]
    own_daemon.stop()
    catalog = [key for key in records(own_daemon.store) if key[:4] == bytes(4)]
    damage(own_daemon.store, *(key for key in catalog if type_of(key) != "F" and key[-1] != 2))
    own_daemon.start()
    assert ftrace.samples(Session(own_daemon, "recovered-1")) == [(10, 1)]
    assert ftrace.samples(second) == [(10, 2)]
    assert "session" in [row["record"] for row in findings(own_daemon, "--repair", status=0)]
    own_daemon.ctl("verify")


def test_retention_repairs_a_session_rather_than_remove_it():
    with running("--keep-raw") as daemon:
        session = daemon.ingest(weighted(simulate("--duration", "600ms"), 60 * MIB))
        end = session.value("SELECT trace_end()")
        daemon.stop()
        damage(daemon.store, *(key for key in records(daemon.store) if type_of(key) == "s"))
        daemon.flags = ("--max-size", "64M")
        daemon.start()
        wait_until(lambda: sessions(daemon)[session.name]["expired_ns"] > 10_000_000)
        assert session.value("SELECT trace_end()") == end


def test_a_file_is_resumed_past_damage_in_its_last_block(own_daemon, tmp_path):
    path = tmp_path / "run"
    path.write_bytes(ftrace.sample(10, 1))
    own_daemon.ctl("ingest", path)
    own_daemon.stop()
    damage(own_daemon.store, *(key for key in records(own_daemon.store) if type_of(key) == "B"))
    own_daemon.start()
    path.write_bytes(ftrace.sample(10, 1) + ftrace.sample(20, 2))
    assert [row["state"] for row in own_daemon.records("ingest", path)] == ["complete"]
    session = Session(own_daemon, "run")
    assert ftrace.samples(session) == [(20, 2)]
    assert session.rows("SELECT cause, ts FROM loss") == [("stored_data_damaged", 10)]


@pytest.mark.parametrize("exists", [False, True])
def test_a_backup_of_a_live_store_is_a_store(own_daemon, exists):
    whole = own_daemon.ingest(simulate("--duration", "200ms"))
    folder = own_daemon.folder / "copy" / "store"
    (folder if exists else folder.parent).mkdir(parents=True)
    with LiveSession(own_daemon) as live:
        live.write(ftrace.sample(10, 1))
        live.wait_for("SELECT count(*) FROM counter", 1)
        live.write(ftrace.sample(20, 2))
        (row,) = own_daemon.records("backup", f"{folder}/")
        live.write(ftrace.sample(30, 3))
    (data,) = folder.iterdir()
    assert row == {"sessions": 2, "bytes": data.stat().st_size}
    assert data.stat().st_mode & 0o77 == 0
    copy = Daemon(folder.parent)
    try:
        copy.ctl("verify")
        assert_same(dump(Session(copy, whole.name)), dump(whole))
        assert ftrace.samples(Session(copy, live.name)) == [(10, 1), (20, 2)]
        assert [each["state"] for each in copy.records("sessions")] == ["complete", "interrupted"]
    finally:
        copy.stop()


def test_a_backup_never_replaces_a_store(daemon):
    session = daemon.ingest(ftrace.sample(10, 1))
    assert "holds a store" in daemon.ctl("backup", daemon.store, status=1).stderr
    assert "is a file" in daemon.ctl("backup", daemon.log, status=1).stderr
    assert ftrace.samples(session) == [(10, 1)]


def test_a_backup_that_fails_leaves_nothing(own_daemon, tmp_path):
    own_daemon.ingest(simulate("--size", "8M"))
    limits = resource.prlimit(own_daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(own_daemon.process.pid, resource.RLIMIT_FSIZE, (50_000, limits[1]))
    failed = own_daemon.ctl("backup", tmp_path / "copy", status=1)
    resource.prlimit(own_daemon.process.pid, resource.RLIMIT_FSIZE, limits)
    assert "cannot write the backup: File too large" in failed.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_backup_overwrites_nothing_through_its_descriptor(daemon, tmp_path):
    (tmp_path / "file").write_bytes(b"kept")
    with Client(daemon) as client, (tmp_path / "file").open("r+b") as file:
        assert client.call("backup", [file.fileno()]).error["code"] == "usage"
        assert client.call("backup").error["code"] == "usage"
    assert (tmp_path / "file").read_bytes() == b"kept"
