"""`gtracectl push`, against a real server."""

import pytest

import ftrace
from clickhouse import PASSWORD, USER
from harness import Session, simulate
from live import LiveSession
from rigs import TIMED

HOSTILE = "a'b\"c\\'); DROP TABLE x; -- é`"


def ingest(daemon, name, trace, *options):
    daemon.ctl("ingest", "-", "--name", name, *options, input=trace)
    return Session(daemon, name)


def test_every_cell_arrives_and_a_second_push_changes_nothing(rig, database):
    daemon = rig("--rig", "rig-7")
    session = ingest(daemon, "run", simulate("--duration", "300ms"),
                     "--label", "build=12", "--label", "note=a=b,c")
    [first] = daemon.records("push", database.url)
    [second] = daemon.records("push", database.url)
    assert first["rows"] == second["rows"] > 10000
    database.assert_holds(session)
    for table in ("sched", "thread_state", "gpu_slice", "frame_slice", "counter",
                  "vulkan_memory_allocations", "metrics"):
        assert database.rows(
            f"SELECT rig, session, session_id, label_keys, label_values FROM db.{table} LIMIT 1"
        ) == [("rig-7", "run", first["session_id"], ["build", "note"], ["12", "a=b,c"])]
    assert database.rows("SELECT state, is_sent, rows_expired, start_ts FROM db.sessions") == [
        ("complete", 1, 0, session.value("SELECT trace_start()"))]


def test_views_give_names(rig, database):
    daemon = rig()
    sessions = [ingest(daemon, f"s{seed}", simulate("--duration", "100ms", "--seed", seed))
                for seed in (1, 2)]
    for session in sessions:
        daemon.ctl("push", database.url, "--session", session.name)
    for table in TIMED[:-1]:
        assert (database.value(f"SELECT count() FROM db.{table}_with_names")
                == database.value(f"SELECT count() FROM db.{table}"))
    for view, names, query in [
        ("sched", "tid, thread_name, pid, process_name",
         "SELECT s.id, tid, t.name, pid, p.name FROM sched s JOIN thread t USING (utid) "
         "LEFT JOIN process p USING (upid)"),
        ("gpu_slice", "track_name, process_name",
         "SELECT s.id, t.name, p.name FROM gpu_slice s JOIN track t ON t.id = track_id "
         "LEFT JOIN process p USING (upid)"),
        ("counter", "track_name, unit, process_name",
         "SELECT c.id, t.name, _unit, p.name FROM counter c JOIN track t ON t.id = track_id "
         "LEFT JOIN process p ON upid = _upid"),
    ]:
        theirs = database.rows(f"SELECT id, {names} FROM db.{view}_with_names "
                               "WHERE session = 's2' ORDER BY id")
        assert theirs == sessions[1].rows(f"{query} ORDER BY 1")
        assert any(row[-1] for row in theirs)


def test_a_name_used_again_is_another_session(rig, database):
    daemon = rig()
    for values in ([1, 2, 3], [10]):
        ingest(daemon, "run", b"".join(ftrace.sample(value, value) for value in values))
        daemon.ctl("push", database.url)
        daemon.ctl("rm", "run")
        daemon.stop()
        daemon.start()
    assert database.rows("SELECT count(), sum(value) AS total FROM db.counter "
                         "GROUP BY session_id ORDER BY total") == [(3, 6), (1, 10)]


def test_text_stays_text(rig, database):
    daemon = rig("--rig", HOSTILE)
    name = HOSTILE.encode() + b"\n\0\xff" + b"x" * 300
    ingest(daemon, HOSTILE, ftrace.process_tree(1, [ftrace.process(7, 1)],
                                                [ftrace.thread(8, 7, name)]),
           "--label", f"k={HOSTILE}")
    for _ in range(2):
        daemon.ctl("push", database.url)
    assert database.rows("SELECT rig, session, label_values[1], hex(name) FROM db.thread "
                         "WHERE tid = 8") == [(HOSTILE, HOSTILE, HOSTILE, name.hex().upper())]


def test_pushing_a_live_session_again_withdraws_and_closes_rows(rig, database):
    daemon = rig()
    with LiveSession(daemon) as session:
        session.write(ftrace.bundle(0, ftrace.switch(10, 0, 5), ftrace.switch(20, 5, 6),
                                    ftrace.switch(60, 6, 7)))
        session.wait_for("SELECT count(*) FROM sched", 3)
        assert "is live" in daemon.ctl("push", database.url).stderr
        assert database.rows("SELECT ts, dur FROM db.sched ORDER BY ts") == [
            (10, 10), (20, 40), (60, -1)]
        assert database.rows("SELECT state, is_sent FROM db.sessions") == [("live", 0)]
        session.write(ftrace.tracing_started(50), ftrace.bundle(0, ftrace.switch(65, 7, 0)))
    daemon.ctl("push", database.url)
    assert database.rows("SELECT ts, dur FROM db.sched ORDER BY ts") == [(60, 5), (65, -1)]
    database.assert_holds(session)


@pytest.mark.parametrize("way", ["file", "environment", "url", "query"])
def test_credentials(rig, database, way, tmp_path, monkeypatch):
    daemon = rig()
    daemon.ingest(ftrace.sample(1, 1))

    def push(password, status):
        quoted = "".join(f"%{byte:02x}" for byte in password.encode())
        (tmp_path / "secret").write_text(f"{USER}:{password}\r\n")
        if way == "environment":
            monkeypatch.setenv("CLICKHOUSE_USER", USER)
            monkeypatch.setenv("CLICKHOUSE_PASSWORD", password)
        done = daemon.ctl("push", *{
            "file": [database.url, "--credentials", tmp_path / "secret"],
            "environment": [database.url],
            "url": [database.url.replace("//", f"//{USER}:{quoted}@")],
            "query": [f"{database.url}&user={USER}&password={quoted}"],
        }[way], status=status)
        shown = done.stdout + done.stderr + daemon.log.read_text()
        assert password not in shown and quoted not in shown
        return done

    assert "password" in push("hunter2", 1).stderr.lower()
    push(PASSWORD, 0)
    assert database.value("SELECT count() FROM db.counter") == 1
