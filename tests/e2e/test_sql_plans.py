"""What the tables do to save SQLite work must not change an answer."""

import pytest

from harness import simulate


@pytest.fixture(scope="module")
def session(daemon):
    """Long enough for a grouping of thread_state to spill."""
    return daemon.ingest(simulate("--size", "16M", "--duration", "1h", "--seed", 3))


@pytest.mark.parametrize("query", [
    "SELECT {cpu}, count(*), sum(dur), max(ts_end) FROM sched GROUP BY 1",
    "SELECT {ucpu}, {cpu}, count(*) FROM sched WHERE ts > trace_end() - 1e9 GROUP BY 1, 2",
    "SELECT {state}, {io_wait}, count(DISTINCT id), sum(dur), max(waker_id) FROM thread_state"
    " GROUP BY 1, 2",
    "SELECT {waker_utid}, min(state), sum(ts / 999 + dur), sum(cpu), sum(irq_context),"
    " max(waker_id), max(utid) FROM thread_state GROUP BY 1",
    "SELECT {utid}, max(blocked_function) FROM thread_state GROUP BY 1",
    "SELECT {end_state}, count(*) FROM sched WHERE cpu = 3 GROUP BY 1 ORDER BY 1 DESC",
    "SELECT thread.name, sum(dur) FROM sched JOIN thread USING (utid) GROUP BY {utid} ORDER BY 2, 1",
    "SELECT ts, rowid, dur FROM sched ORDER BY {cpu}, ts DESC LIMIT 50 OFFSET 30000",
    "SELECT {upid}, count(*), sum(dur) FROM gpu_slice GROUP BY 1",
    "SELECT ts FROM sched WHERE ts < trace_start() + 1e8 AND cpu IN (SELECT 1 UNION SELECT 2)"
    " AND ts IN (SELECT ts FROM thread_state) ORDER BY {cpu}, ts",
    "SELECT sum(gap % 1000) FROM (SELECT lead(ts) OVER (PARTITION BY {track_id} ORDER BY ts) - ts"
    " AS gap FROM counter)",
])
def test_grouping_gives_what_sorting_does(session, query):
    class Columns(dict):
        def __missing__(self, name):
            return self["prefix"] + name

    rows = session.rows(query.format_map(Columns(prefix="")))
    assert rows and rows == session.rows(query.format_map(Columns(prefix="+")))


def test_a_grouped_query_is_not_sorted_again(session):
    plan = session.rows("EXPLAIN QUERY PLAN SELECT utid, sum(dur) FROM sched GROUP BY utid")
    assert not any("B-TREE" in step[-1] for step in plan)
