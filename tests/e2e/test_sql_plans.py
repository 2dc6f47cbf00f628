"""What the tables do to save SQLite work must not change an answer."""

import random
import time

import pytest

import ftrace
from harness import simulate
from live import LiveSession
from rpc import Client


@pytest.fixture(scope="module")
def trace():
    """Long enough for a grouping of thread_state to spill."""
    return simulate("--size", "16M", "--duration", "1h", "--seed", 3)


@pytest.fixture(scope="module")
def session(daemon, trace):
    return daemon.ingest(trace)


@pytest.mark.parametrize("query", [
    "SELECT {cpu}, count(*), sum(dur), max(ts_end) FROM sched GROUP BY 1",
    "SELECT {ucpu}, {cpu}, count(*) FROM sched WHERE ts > trace_end() - 1e9 GROUP BY 1, 2",
    "SELECT {state}, {io_wait}, count(DISTINCT id), sum(dur), max(waker_id) FROM thread_state"
    " GROUP BY 1, 2",
    "SELECT {waker_utid}, min(state), sum(ts / 999 + dur), sum(cpu), sum(irq_context),"
    " max(waker_id), max(utid) FROM thread_state GROUP BY 1",
    "SELECT {utid}, max(blocked_function) FROM thread_state GROUP BY 1",
    "SELECT {end_state}, count(*) FROM sched WHERE cpu = 3 GROUP BY 1 ORDER BY 1 DESC",
    "SELECT thread.name, sum(dur) FROM sched JOIN thread USING (utid)"
    " GROUP BY {utid} ORDER BY 2, 1",
    "SELECT {name}, count(*), sum(dur), max(end_state), max(sched.id) FROM sched"
    " JOIN thread USING (utid) GROUP BY 1",
    "SELECT {name}, count(*), max(waker_id), sum(dur) FROM thread LEFT JOIN"
    " thread_state USING (utid) WHERE tid % 7 = 0 GROUP BY 1",
    "SELECT {name}, count(*), max(value) FROM counter JOIN track t ON t.id = track_id GROUP BY 1",
    "SELECT {state}, {io_wait}, ts FROM thread_state ORDER BY 1, 2 DESC, ts LIMIT 9 OFFSET 999",
    "SELECT {name}, count(*) FROM thread GROUP BY 1 ORDER BY 1 DESC",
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


@pytest.mark.parametrize("query", [
    "SELECT utid, sum(dur) FROM sched GROUP BY utid",
    "SELECT name, sum(dur) FROM sched JOIN thread USING (utid) GROUP BY name",
    "SELECT cpu, sum(dur) FROM sched GROUP BY cpu ORDER BY 2 DESC",
])
def test_a_grouped_query_is_not_sorted_again(session, query):
    plan = session.rows(f"EXPLAIN QUERY PLAN {query}")
    assert not any("B-TREE FOR GROUP BY" in step[-1] for step in plan)


@pytest.mark.parametrize("table, owner", [
    ("sched", "utid"), ("thread_state", "utid"), ("spurious_sched_wakeup", "utid"),
    ("gpu_slice", "upid"), ("vulkan_memory_allocations", "upid"),
    ("expected_frame_timeline_slice", "upid"), ("actual_frame_timeline_slice", "upid"),
])
def test_skipping_segments_by_owner_misses_no_row(session, table, owner):
    counts = session.rows(f"SELECT +{owner}, count(*), max(id) FROM {table}"
                          f" WHERE {owner} NOTNULL GROUP BY 1 ORDER BY 2, 1")
    assert counts
    # A new connection each time, since a page that is cached is not skipped.
    for value, *found in {*counts[:4], *counts[-2:], *random.Random(1).choices(counts, k=2)}:
        assert session.rows(f"SELECT count(*), max(id) FROM {table}"
                            f" WHERE {owner} = {value}") == [tuple(found)]


@pytest.mark.parametrize("value, is_three", [
    ("3", True), ("3.0", True), ("'3'", True), ("'3.0'", True), ("3.5", False), ("'3.5'", False),
    ("'3x'", False), ("x'33'", False), ("NULL", False), ("1e300", False), ("-1e300", False),
    ("0x8000b7e151628aed", False),
])
def test_a_filter_takes_only_equal_values(session, value, is_three):
    query = "SELECT count(*) FROM thread_state WHERE ts < trace_start() + 1e9 AND "
    on_three = session.value(query + "+cpu = 3")
    assert on_three > 0
    assert session.value(query + f"cpu = {value}") == (on_three if is_three else 0)


@pytest.mark.parametrize("table, ts", [
    ("sched", "ts"), ("thread_state", "ts"), ("spurious_sched_wakeup", "ts"), ("gpu_slice", "ts"),
    ("counter", "ts"), ("counter_sample", "ts"), ("vulkan_memory_allocations", "timestamp"),
    ("frame_slice", "ts"), ("actual_frame_timeline_slice", "ts"),
])
def test_a_part_of_a_page_has_the_rows_of_the_whole(daemon, session, table, ts):
    generator = random.Random(table)
    times = session.column(f"SELECT {ts} FROM {table} WHERE (id >> 20) % 23 = 0 ORDER BY 1")
    windows = [(start, start + generator.choice([0, 10**5, 10**7, 10**8]))
               for start in generator.choices(times, k=12)]
    with Client(daemon) as whole:
        expected = whole.rows(session, f"SELECT {ts}, * FROM {table} WHERE " + " OR ".join(
            f"+{ts} BETWEEN {start} AND {end}" for start, end in windows))
    for start, end in windows:
        rows = [row for row in expected if start <= row[0] <= end]
        query = f"SELECT {ts}, * FROM {table} WHERE "
        with Client(daemon) as by_time, Client(daemon) as by_id:
            assert by_time.rows(session, query + f"{ts} BETWEEN {start} AND {end}") == rows
            assert by_id.rows(session, query + f"id = {rows[-1][1]}") == rows[-1:]
            assert by_id.rows(session, query + f"{ts} BETWEEN {start} AND {end}") == rows


@pytest.mark.parametrize("table", ["sched", "thread_state", "gpu_slice", "counter"])
def test_a_scan_gives_the_pages_that_are_replayed_one_by_one(daemon, session, trace, table):
    """Going backward, no page follows on from the last."""
    columns = [row["column"] for row in daemon.records("sql", "--session", session.name,
               f"SELECT name AS \"column\" FROM pragma_table_info('{table}')")]
    sums = ", ".join(f"sum(ifnull(id % 997 * (length({name}) + {name} % 991), 1))"
                     for name in columns)
    query = f"SELECT {sums} FROM (SELECT * FROM {table} ORDER BY ts {{}} LIMIT 1e9)"
    alone = session.rows(query.format("DESC"))
    assert session.rows(query.format("ASC")) == alone
    with LiveSession(daemon) as live:
        live.write(trace)
        live.wait_for(f"SELECT count(*) FROM {table}",
                      session.value(f"SELECT count(*) FROM {table}"))
        assert live.rows(query.format("ASC")) == live.rows(query.format("DESC"))


def test_reading_ahead_goes_on_after_the_client_has_kept_it_waiting(daemon, session):
    with Client(daemon) as client:
        request = client.request("sql", session=session.name, query="SELECT ts, dur FROM sched")
        for _ in range(30):
            client.receive()
        time.sleep(0.3)
        rest = []
        while (message := client.receive())[0] != 1:
            rest += message[2][0].get("rows", [])
        assert message[1:3] == [request, None]
    assert [(len(rest), sum(dur for _, dur in rest))] == session.rows(
        "SELECT count(*), sum(dur)"
        f" FROM (SELECT dur FROM sched ORDER BY ts DESC LIMIT {len(rest)})")


def test_a_thread_first_seen_in_a_waking_keeps_its_place_in_sched(daemon):
    """Wakings are left out of a replay of sched, except where they add threads."""
    def stretch(first, woken):
        switches = [ftrace.CompactSwitch(ts, 7 + ts % 2) for ts in range(first, first + 40_000)]
        return ftrace.bundle(0, *switches, ftrace.CompactWaking(first + 39_000, woken),
                             ftrace.CompactSwitch(first + 40_000, woken + 1000))

    woken = [7, 7, 50, 7, 7, 7, 7, 7, 7, 51, 52, 7]
    session = daemon.ingest(*(stretch(10 + i * 50_000, tid) for i, tid in enumerate(woken)))
    assert session.column("SELECT tid FROM sched CROSS JOIN thread USING (utid)"
                          " WHERE tid > 8 ORDER BY ts") == [tid + 1000 for tid in woken]
