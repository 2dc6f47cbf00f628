"""The metrics of sessions and of marked ranges."""

import pytest

from harness import simulate, wait_until
from live import LiveSession
from rigs import wait_until_sent


def assert_metrics(database, session, mark="", number=0):
    options = ["--mark", f"{mark}#{number}"] if mark else []
    ours = {(row["metric"], row["subject"], row["unit"], row["lossy"]): row["value"]
            for row in session.daemon.records("metrics", "--session", session.name, *options)}
    theirs = database.rows("SELECT metric, subject, unit, lossy, value FROM db.metrics "
                           f"WHERE mark = '{mark}' AND mark_number = {number}")
    assert len(theirs) == len(ours) > 20
    assert {row[:-1]: row[-1] for row in theirs} == pytest.approx(ours)


def test_a_mark_is_sent_when_it_ends_and_the_session_when_that_does(rig, database):
    daemon = rig("--clickhouse", database.url)
    trace = simulate("--duration", "600ms")
    quarter = len(trace) // 4
    marks = "SELECT DISTINCT mark, mark_number FROM db.metrics ORDER BY mark, mark_number"
    with LiveSession(daemon) as session:
        session.write(trace[:quarter])
        wait_until(lambda: daemon.records("sessions"))
        daemon.ctl("mark", "begin", "level", "--label", "map=docks")
        session.write(trace[quarter:2 * quarter])
        wait_until_sent(daemon)
        assert database.rows(marks) == []
        daemon.ctl("mark", "end", "level")
        wait_until_sent(daemon)
        assert database.rows(marks) == [("level", 1)]
        assert_metrics(database, session, "level", 1)
        daemon.ctl("mark", "begin", "level")
        session.write(trace[2 * quarter:])
    wait_until(lambda: database.value("SELECT is_sent FROM db.sessions"))
    assert database.rows(marks) == [("", 0), ("level", 1), ("level", 2)]
    for run in database.rows(marks):
        assert_metrics(database, session, *run)
    assert database.rows("SELECT DISTINCT mark_number FROM db.metrics "
                         "WHERE label_values[indexOf(label_keys, 'map')] = 'docks'") == [(1,)]
    daemon.ctl("push", database.url)
    assert_metrics(database, session)
