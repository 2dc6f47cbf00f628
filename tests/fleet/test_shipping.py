"""`gtraced --clickhouse`: rows that change after they were sent, outages and restarts."""

import random
import time

import pytest

import ftrace
from harness import Session, simulate, wait_until
from live import LiveSession
from rigs import status, wait_until_sent
from wire import message, varint

SCHEDULING = ["sched", "thread_state", "thread", "process"]
SEGMENT = 32768


def pieces(data, rng, count):
    cuts = [0, *sorted(rng.sample(range(len(data)), count - 1)), len(data)]
    return [data[start:end] for start, end in zip(cuts, cuts[1:])]


def busy_cpu(start, count):
    """Switches on CPU 1, one each nanosecond, which only fill segments."""
    return b"".join(
        ftrace.bundle(1, *(ftrace.CompactSwitch(ts, 900 + ts % 2)
                           for ts in range(first, first + 4096)))
        for first in range(start, start + count, 4096))


def idle_wakings(start, count):
    """These fill segments too, but make no rows that are sent."""
    body = ftrace.compact_sched([], [ftrace.CompactWaking(ts, 901) for ts in range(4096)], f7=None)
    return b"".join(
        ftrace.bundle(3, f4=body + message(f7=varint(first) + b"\1" * 4095))
        for first in range(start, start + count, 4096))


def feed(session, *parts):
    session.write(*parts)
    wait_until(lambda: session.daemon.records("sessions"))
    return wait_until_sent(session.daemon)


@pytest.mark.parametrize("seed, order", enumerate(["stream", "shuffle", "bycpu"]))
def test_any_order_and_pace_leaves_the_rigs_rows(rig, database, seed, order):
    daemon = rig("--clickhouse", database.url)
    trace = simulate("--seed", seed, "--duration", "400ms", "--order", order)
    with LiveSession(daemon) as session:
        for piece in pieces(trace, random.Random(seed), 8):
            feed(session, piece)
    assert wait_until_sent(daemon)["expired_rows"] == 0
    wait_until(lambda: database.value("SELECT is_sent FROM db.sessions"))
    database.assert_holds(session)


def test_a_row_closed_much_later_is_sent_again_alone(rig, database):
    daemon = rig("--clickhouse", database.url)
    open_row = "SELECT dur FROM db.sched WHERE ts = 10 AND cpu = 0"
    with LiveSession(daemon) as session:
        before = feed(session, ftrace.bundle(0, ftrace.switch(10, 0, 5)),
                      busy_cpu(100, 3 * SEGMENT))
        assert database.value(open_row) == -1
        after = feed(session, ftrace.bundle(0, ftrace.switch(200010, 5, 0)))
        assert database.value(open_row) == 200000
        assert after["rows"] - before["rows"] < 1000


def amendment_taken_back(gap):
    """Thread 5 seems to be woken and renamed, until a late event shows that it was another."""
    woken = 100 + 2 * SEGMENT + 50
    first = [ftrace.bundle(0, ftrace.switch(10, 0, 5, next_name="old"), ftrace.switch(20, 5, 0),
                           ftrace.waking(woken, 900, 5, name="new"),
                           ftrace.switch(woken + 1, 0, 5, next_name="new")),
             busy_cpu(100, 3 * SEGMENT), idle_wakings(4 * SEGMENT, gap * SEGMENT)]
    return first, ftrace.bundle(2, ftrace.new_process(woken - 5, 900, 5, "new"))


SLEEP = "SELECT dur, thread_name FROM db.thread_state_with_names WHERE ts = 20 AND tid = 5"


@pytest.mark.parametrize("restarts", [False, True])
def test_a_late_event_takes_an_amendment_back(rig, database, tmp_path, restarts):
    first, late = amendment_taken_back(0)
    trace = tmp_path / "run.pftrace"
    trace.write_bytes(b"".join(first))
    daemon = rig("--clickhouse", database.url, "--watch", tmp_path)
    wait_until(lambda: status(daemon)["rows"] > 8 * SEGMENT)
    sent = wait_until_sent(daemon)["rows"]
    assert database.rows(SLEEP) == [(2 * SEGMENT + 130, "new")]
    if restarts:
        daemon.kill()
    with trace.open("ab") as file:
        file.write(late)
    if restarts:
        daemon.start()
    session = Session(daemon, "run")
    wait_until(lambda: session.value("SELECT count(*) FROM thread WHERE tid = 5") == 2)
    assert wait_until_sent(daemon)["rows"] - (0 if restarts else sent) < 4 * SEGMENT
    assert database.rows(SLEEP) == [(-1, "old")]


def test_an_event_later_than_is_remembered_is_put_right_at_the_end(rig, database):
    first, late = amendment_taken_back(66)
    daemon = rig("--clickhouse", database.url)
    with LiveSession(daemon) as session:
        feed(session, *first)
        assert database.rows(SLEEP) == [(2 * SEGMENT + 130, "new")]
        session.write(late)
    wait_until(lambda: database.value("SELECT is_sent FROM db.sessions"), 120)
    assert database.rows(SLEEP) == [(-1, "old")]


def test_rows_that_a_late_packet_voids_are_withdrawn(rig, database):
    daemon = rig("--clickhouse", database.url)
    with LiveSession(daemon) as session:
        feed(session, busy_cpu(100, 4096))
        assert database.rows("SELECT count(), min(ts) FROM db.sched") == [(4095, 101)]
        feed(session, ftrace.tracing_started(4000))
        assert database.rows("SELECT count(), min(ts) FROM db.sched") == [(195, 4001)]
        feed(session, busy_cpu(5000, 4096))
        database.assert_holds(session, SCHEDULING)
        assert "already" in daemon.ctl("push", database.url, status=1).stderr


def test_a_restart_sends_nothing_again_unless_the_server_is_another(rig, database):
    daemon = rig("--clickhouse", database.url)
    session = daemon.ingest(simulate("--duration", "100ms"))
    wait_until(lambda: "Session sent" in daemon.log.read_text())
    daemon.kill()
    daemon.start()
    assert status(daemon)["pending_sessions"] == 0
    assert wait_until_sent(daemon)["rows"] == 0
    daemon.stop()
    database.server.run(f"DROP DATABASE {database.name}")
    daemon.flags = ("--clickhouse", database.url.replace("127.0.0.1", "localhost"))
    daemon.start()
    wait_until(lambda: status(daemon)["state"] == "idle")
    database.assert_holds(session, SCHEDULING)


def test_a_session_removed_during_an_outage_is_reported(rig, database):
    database.server.kill()
    try:
        daemon = rig("--clickhouse", database.url)
        session = daemon.ingest(ftrace.sample(1, 1))
        daemon.ctl("rm", session.name)
        wait_until(lambda: status(daemon)["removed_sessions"] == 1)
        assert status(daemon)["state"] == "retrying"
    finally:
        database.server.start()
    wait_until(lambda: status(daemon)["state"] == "idle")
    assert database.rows("SELECT session, state, is_sent FROM db.sessions") == [
        (session.name, "removed", 0)]
    log = daemon.log.read_text()
    assert log.count("Cannot send") == log.count("removed before") == log.count("again") == 1


def test_rows_that_expire_during_an_outage_are_counted(rig, database):
    trace = simulate("--duration", "1s", "--profile", "compact")
    third = len(trace) // 3
    daemon = rig("--clickhouse", database.url, "--max-age", "2s")
    with LiveSession(daemon) as session:
        feed(session, trace[:third])
        database.server.kill()
        try:
            session.write(trace[third:2 * third])
            time.sleep(0.2)
            unsent = session.value("SELECT ts FROM sched ORDER BY ts DESC LIMIT 1 OFFSET 2000")
            wait_until(lambda: session.write(ftrace.MARKER)
                       or session.value("SELECT trace_start()") > unsent)
            daemon.ctl("pin", session.name)
            session.write(trace[2 * third:])
        finally:
            database.server.start()
    wait_until(lambda: database.value("SELECT is_sent FROM db.sessions"), 60)
    # The rows of these are numbered from 0, so the highest key says how many there were.
    missing = sum(database.value(f"SELECT max(row_key) % {2**44} + 1 - count() "
                                 f"FROM db.{table}_rows FINAL WHERE row_removed = 0")
                  for table in ("sched", "thread_state", "counter"))
    expired = database.value("SELECT rows_expired FROM db.sessions")
    assert 1000 < missing <= expired < missing + 1000
    assert status(daemon)["expired_rows"] == expired
    assert f"rows={expired}" in daemon.log.read_text()
    held = "SELECT id, ts, dur, utid, state FROM {}thread_state"
    assert set(session.rows(held.format(""))) < set(database.rows(held.format("db.")))
    assert "retention has removed" in daemon.ctl("push", database.url).stderr
