"""--max-size and --max-age: what goes, and that what stays is as if nothing had gone."""

import re
import socket
import time

import pytest

import ftrace
import gpu_packets as gpu
from dump import TIME_COLUMNS
from harness import Session, simulate, wait_until
from limited import (CAP, CAPPED, MIB, ballast, bytes_on_disk, is_being_read, restart, running,
                     sessions, status, weighted)
from live import LiveSession
from rpc import Client
from test_tail import Tail
from wire import message, packet

SECOND = 10**9
REPORTS = ["cpu", "cpu --by thread", "sched", "gpu", "counters", "memory", "frames", "log"]


@pytest.fixture
def capped():
    with running(*CAPPED) as daemon:
        yield daemon


def horizon(session):
    return session.value("SELECT start_ts FROM trace_bounds")


class Rig(LiveSession):
    """A live session that can let time pass."""

    now = 100 * SECOND

    def __enter__(self):
        wait_until(lambda: self.name in sessions(self.daemon))
        return self

    def expire_all_so_far(self):
        until = self.now
        self.write(gpu.gpu_log(until, "tick"))
        for _ in range(200):
            for _ in range(8):
                self.now += 10 * SECOND
                self.write(gpu.gpu_log(self.now, "tick"), ballast())
            if horizon(self) > until:
                return
        pytest.fail("nothing expires")


def assert_same_past_the_horizon(held, whole):
    start = horizon(held)
    assert start > horizon(whole)

    def assert_same(query):
        rows = held.sql(query, "--format", "csv").stdout.split("\n")
        expected = whole.sql(query, "--format", "csv").stdout.split("\n")
        for row, expected_row in zip(rows, expected):
            assert row == expected_row, query
        assert len(rows) == len(expected), query

    script = []
    for table, ts in TIME_COLUMNS.items():
        has_dur = "counter" not in table and table not in ("spurious_sched_wakeup",
                                                           "vulkan_memory_allocations")
        reaches = f"OR ts + dur > {start}" if has_dur else ""
        script.append(f"SELECT * FROM {table} WHERE {ts} >= {start} {reaches}")
    assert_same(";".join(script))
    assert_same(f"""
        SELECT * FROM thread WHERE utid IN (SELECT utid FROM thread_state WHERE ts >= {start});
        SELECT * FROM thread LEFT JOIN process USING (upid) WHERE thread.end_ts >= {start};
        SELECT * FROM track WHERE id IN (
            SELECT track_id FROM gpu_slice WHERE ts >= {start}
            UNION SELECT track_id FROM frame_slice WHERE ts >= {start}
            UNION SELECT track_id FROM counter WHERE ts >= {start});
        SELECT a.* FROM gpu_slice s JOIN args a USING (arg_set_id)
            WHERE ts + dur > {start} AND ts < {start + SECOND // 10};
        SELECT * FROM gpu_counter_group; SELECT * FROM stats; SELECT * FROM cpu""")
    for report in REPORTS:
        arguments = [*report.split(), "--since", start, "--session"]
        assert (held.daemon.records(*arguments, held.name) ==
                whole.daemon.records(*arguments, whole.name)), report


@pytest.mark.parametrize("seed, profile", [(1, "mixed"), (2, "plain")])
def test_what_is_held_is_what_a_store_without_limits_has(daemon, capped, seed, profile):
    trace = weighted(simulate("--seed", seed, "--profile", profile, "--duration", "3s"), 32 * MIB)
    held, whole = capped.ingest(trace), daemon.ingest(trace)
    assert bytes_on_disk(capped) <= CAP
    capped.ctl("pin", held.name)
    assert_same_past_the_horizon(held, whole)

    row = sessions(capped)[held.name]
    assert row["expired_ns"] == horizon(held) - horizon(whole) and row["losses"] == 0
    assert row["expired_ns"] + row["duration_ns"] == sessions(daemon)[whole.name]["duration_ns"]
    assert status(capped)["expired_bytes"] > 16 * MIB
    # Offsets still count from the session's first start.
    assert (capped.records("cpu", "--since", "2900ms") ==
            daemon.records("cpu", "--since", "2900ms", "--session", whole.name))
    assert "expired" in capped.ctl("export", "--raw", "-o", "-", status=1).stderr
    restart(capped)
    assert_same_past_the_horizon(held, whole)


def test_rows_that_are_open_across_the_horizon_are_kept_and_closed(capped):
    query = "SELECT id, ts, dur, state FROM thread_state JOIN thread USING (utid) WHERE tid = 7"
    query = query.replace("SELECT id", "SELECT thread_state.id")
    with Rig(capped) as rig:
        rig.write(
            ftrace.bundle(0, ftrace.switch(10, 0, 7), ftrace.switch(20, 7, 8)),
            gpu.stage(30, 10**15, name="endless"), gpu.stage(40, 5, name="brief"),
            ftrace.bundle(0, ftrace.cpu_frequency(50, 0, 300), ftrace.cpu_frequency(60, 0, 900)),
        )
        (_, (sleep, *_)) = rig.rows(query)
        with Tail(rig, "thread_state", from_start=True, patience="1ms") as tail:
            assert tail.take(1, "ts, dur") == [(10, 10)]
            for _ in range(2):
                rig.expire_all_so_far()
            assert rig.rows(query) == [(sleep, 20, -1, "S")]
            assert rig.column("SELECT name FROM gpu_slice WHERE ts < 100") == ["endless"]
            assert rig.rows("SELECT ts, value FROM counter") == [(60, 900)]
            rig.write(ftrace.bundle(0, ftrace.waking(rig.now, 8, 7)))
            assert rig.rows(query)[0] == (sleep, 20, rig.now - 20, "S")
            assert rig.value(f"SELECT dur FROM thread_state WHERE id = {sleep}") == rig.now - 20
            assert tail.take(1, "id, dur") == [(sleep, rig.now - 20)]
        rig.expire_all_so_far()
        assert [state for *_, state in rig.rows(query)] == ["R"]
        assert rig.rows("SELECT ts, dur FROM sched") == [(20, -1)]


def test_the_living_keep_their_names_and_the_dead_go(capped):
    with Rig(capped) as rig:
        rig.write(
            ftrace.process_tree(1, [ftrace.process(10, 1, "game"), ftrace.process(20, 1, "gone")],
                                [ftrace.thread(11, 10, "render")]),
            gpu.object_name(2, 10, 18, 0xABC, "shadows"),
            gpu.vulkan(3, gpu.MEMORY, gpu.CREATE, pid=20, size=5, handle=1),
            ftrace.bundle(0, *(event for tid in range(1000, 1600) for event in (
                ftrace.new_thread(tid * 2, 10, tid), ftrace.free(tid * 2 + 1, tid)))),
            ftrace.bundle(0, ftrace.free(5000, 20)),
        )
        living = "SELECT utid, tid, name, upid FROM thread WHERE end_ts IS NULL"
        before = rig.rows(living)
        assert rig.value("SELECT count(*) FROM process_counter_track") == 1
        rig.expire_all_so_far()
        assert rig.rows("SELECT utid, tid, name, upid FROM thread") == before
        assert rig.rows("SELECT pid, name FROM process WHERE pid > 1") == [(10, "game")]
        assert rig.value("SELECT count(*) FROM process_counter_track") == 0
        rig.write(gpu.stage(rig.now, pid=10, more=message(f9=0xABC)),
                  ftrace.bundle(0, ftrace.new_thread(rig.now, 10, 12, "late")))
        assert rig.value("SELECT render_pass_name FROM gpu_slice WHERE dur = 5") == "shadows"
        assert rig.value("SELECT utid FROM thread WHERE name = 'late'") > 600


def test_allocations_outlive_the_horizon_however_many_they_are(capped):
    total = "SELECT value FROM counter ORDER BY ts DESC LIMIT 1"

    def change(operation, handles, start):
        return (gpu.vulkan(start + i, gpu.MEMORY, operation, handle=handle,
                           size=100 if operation == gpu.CREATE else None)
                for i, handle in enumerate(handles))

    with Rig(capped) as rig:
        rig.write(*change(gpu.CREATE, range(1, 40_001), 1))
        rig.expire_all_so_far()
        assert rig.value(total) == 4_000_000
        assert rig.value("SELECT count(*) FROM vulkan_memory_allocations") == 0
        rig.write(*change(gpu.DESTROY, range(1, 35_001), rig.now))
        rig.now += SECOND
        rig.expire_all_so_far()
        assert rig.value(total) == 500_000
        rig.write(*change(gpu.DESTROY, range(34_991, 35_011), rig.now))
        assert rig.value(total) == 499_000
        assert rig.stat("vulkan_memory_unmatched_frees") == 10


def launch(pid, ts):
    """An app that makes a GPU queue and many names and buffers, and exits."""
    return b"".join([
        ftrace.bundle(0, ftrace.new_process(ts, 1, pid, "app"), ftrace.free(ts + 9, pid)),
        *(gpu.object_name(ts + 1, pid, 18, pid << 16 | i, "pass") for i in range(4200)),
        gpu.stage(ts + 2, 3, queue=0, pid=pid),
        *(packet(ts + 5, f57=message(f1=message(f1=1, f2=1, f3=f"app#{pid}", f5=i)))
          for i in range(4200)),
    ])


def test_apps_that_come_and_go_leave_nothing_behind():
    sizes = []
    with running("--max-age", "100ms") as daemon, Rig(daemon) as rig:
        daemon.ctl("pin", rig.name)
        rig.write(gpu.object_name(1, 5, 18, 7, "lasting"), gpu.stage(2, 10**15, queue=1, pid=5))
        for pid in range(100, 107):
            rig.write(launch(pid, pid * 10))
            wait_until(lambda: rig.value("SELECT count(*) FROM frame_slice"
                                         f" WHERE ts > {pid * 10}") == 8400)
            daemon.ctl("pin", "--off", rig.name)
            wait_until(lambda: horizon(rig) > pid * 10 + 5)
            sizes.append(daemon.records("pin", rig.name)[0]["stored_bytes"])
        # What an app left goes with the next move of the horizon at the latest.
        assert min(sizes[-3:]) < 200_000
        assert rig.value("SELECT count(*) FROM track") < 2 * 8500
        rig.write(gpu.stage(10**6, queue=1, pid=5, more=message(f9=7)),
                  packet(10**6, f57=message(f1=message(f1=2, f2=1, f3="app#100", f5=0))))
        # The second stage finds the queue's first track still taken.
        assert rig.rows("SELECT count(DISTINCT track_id), max(render_pass_name) FROM gpu_slice"
                        " WHERE hw_queue_id = 1") == [(2, "lasting")]
        assert rig.column("SELECT t.name FROM frame_slice JOIN track t ON t.id = track_id"
                          " WHERE ts = 1e6") == ["Buffer: 0 app#100", "APP_0 app#100"]


def test_a_fact_behind_the_horizon_is_a_loss(capped):
    with Rig(capped) as rig:
        rig.expire_all_so_far()
        capped.ctl("pin", rig.name)
        start = horizon(rig)
        rig.write(gpu.stage(start - 1, name="late"), gpu.stage(5, name="late"),
                  gpu.stage(start, name="in time"))
        assert rig.column("SELECT name FROM gpu_slice WHERE dur = 5") == ["in time"]
        assert rig.rows("SELECT ts, cause, count FROM loss") == [
            (start, "events_behind_horizon", 2)]
        assert sessions(capped)[rig.name]["losses"] == 1
        assert "--max-size" in capped.ctl("doctor", "--format", "json").stdout
        capped.ctl("pin", "--off", rig.name)
        rig.expire_all_so_far()
        assert rig.rows("SELECT * FROM loss") == [] and rig.stat("events_behind_horizon") == 2


def test_what_changes_how_all_facts_read_still_does_after_the_horizon_has_moved(capped):
    groups = "SELECT t.name, group_id FROM gpu_counter_group JOIN track t ON t.id = track_id"
    with Rig(capped) as rig:
        rig.write(gpu.clear(), gpu.describe_counters(gpu.counter_spec(5, "old", groups=[2])),
                  gpu.samples(1, {5: 1}), ftrace.bundle(0, ftrace.switch(2, 0, 7, next_name="app")))
        rig.expire_all_so_far()
        rig.write(gpu.samples(rig.now, {1: 42, 5: 2}), gpu.stage(rig.now, kind_iid=3, queue=0))
        assert rig.value("SELECT cause FROM loss") == "gpu_counters_missing_spec"
        rig.write(gpu.describe_counters(gpu.counter_spec(1, "new", groups=[3])),
                  gpu.intern(gpu.QUEUE_OR_STAGE, 3, "blit"), ftrace.kernel("6.1.0"))
        assert gpu.series(rig, table="counter_sample") == {
            "old": [(1, 1), (rig.now, 2)], "new": [(rig.now, 42)]}
        assert rig.value("SELECT name FROM gpu_slice WHERE dur = 5") == "blit"
        for _ in range(2):
            assert sorted(rig.rows(groups)) == [("new", 3), ("old", 2)]
            assert rig.rows("SELECT tid, name FROM thread") == [(0, "swapper"), (7, "app")]
            assert rig.rows("SELECT * FROM loss") == []
            rig.expire_all_so_far()


def test_the_wall_clock_is_known_at_the_horizon(capped):
    with Rig(capped) as rig:
        rig.write(gpu.snapshot({gpu.BOOTTIME: 0, ftrace.REALTIME: 1_000_000 * SECOND}))
        rig.expire_all_so_far()
        rows = capped.records("log", "--since", f"@{1_000_000 + rig.now // SECOND}")
        assert [row["ts"] for row in rows] == [rig.now]


def test_one_wild_timestamp_does_not_move_the_horizon(capped):
    with Rig(capped) as rig:
        rig.write(gpu.stage(10**18, name="wild"))
        for _ in range(2):
            rig.expire_all_so_far()
        assert horizon(rig) < rig.now and rig.stat("events_behind_horizon") == 0


def heavy(daemon, mebibytes):
    return daemon.ingest(*(gpu.gpu_log(i + 1) + ballast() for i in range(4 * mebibytes))).name


def test_the_oldest_session_goes_first_unless_it_is_pinned(capped):
    pinned, old = heavy(capped, 3), heavy(capped, 3)
    assert capped.records("pin", pinned)[0]["pinned"] == 1
    restart(capped, *CAPPED)
    young = [heavy(capped, 3) for _ in range(3)]
    wait_until(lambda: old not in sessions(capped))
    held = sessions(capped)
    assert held[pinned]["expired_ns"] == held[young[-1]]["expired_ns"] == 0
    assert f"Session expired: name={old}" in capped.log.read_text()
    assert capped.records("pin", "--off", pinned)[0]["pinned"] == 0
    heavy(capped, 4)
    wait_until(lambda: pinned not in sessions(capped))
    assert "no session named" in capped.ctl("pin", pinned, status=1).stderr


def test_age_counts_from_arrival_and_nothing_goes_without_a_limit(own_daemon):
    old, pinned = own_daemon.ingest(gpu.gpu_log(10**18)), own_daemon.ingest(gpu.gpu_log(1))
    own_daemon.ctl("pin", pinned.name)
    restart(own_daemon, "--max-age", "1h")
    assert len(sessions(own_daemon)) == 2
    restart(own_daemon, "--max-age", "700ms")
    wait_until(lambda: old.name not in sessions(own_daemon))
    with Rig(own_daemon) as rig:
        began = time.monotonic()
        rig.write(*(gpu.gpu_log(ts) for ts in range(1, 100)))
        wait_until(lambda: rig.value("SELECT count(*) FROM gpu_slice") == 0)
        assert time.monotonic() - began >= 0.7
        own_daemon.ctl("pin", rig.name)
        rig.write(gpu.gpu_log(100))
        assert rig.column("SELECT ts FROM gpu_slice") == [100]
    assert pinned.column("SELECT ts FROM gpu_slice") == [1]


def test_a_reader_is_told_when_its_session_expires_under_it(capped):
    logs = (gpu.gpu_log(i + 1, "x" * 300) + (ballast() if i % 2500 == 0 else b"")
            for i in range(60_000))
    session = capped.ingest(*logs)
    with Client(capped) as slow, Client(capped) as idle:
        count = {"session": session.name, "query": "SELECT count(*) FROM gpu_slice"}
        assert idle.call("sql", **count).tables[0].rows == [[60_000]]
        request = slow.request("sql", session=session.name,
                               query="SELECT ts, printf('%200d', ts) FROM gpu_slice")
        # Until it lets go of the store, it would finish from its snapshot.
        slow.socket.recv(1, socket.MSG_PEEK)
        wait_until(lambda: not is_being_read(capped))
        while sessions(capped)[session.name]["expired_ns"] == 0:
            heavy(capped, 1)
        capped.ctl("pin", session.name)
        answer = slow.answer(request)
        assert "expired while" in str(answer.error)
        times = [ts for ts, _ in answer.tables[0].rows]
        assert times == list(range(1, len(times) + 1))
        assert idle.call("sql", **count).tables[0].rows == [[60_001 - horizon(session)]]


def test_a_store_that_is_over_a_new_cap_is_shrunk_at_the_start():
    with running("--keep-raw") as daemon:
        old, young = heavy(daemon, 10), heavy(daemon, 20)
        daemon.ctl("pin", young)
        restart(daemon, *CAPPED)
        assert re.search("stays larger than --max-size.*pinned", daemon.log.read_text())
        assert list(sessions(daemon)) == [young] != [old]
        assert Session(daemon, young).value("SELECT count(*) FROM gpu_slice") == 80
        daemon.ctl("pin", "--off", young)
        restart(daemon, *CAPPED)
        assert "has been shrunk" in daemon.log.read_text() and bytes_on_disk(daemon) <= CAP
        times = Session(daemon, young).column("SELECT ts FROM gpu_slice")
        assert 0 < len(times) < 80 and times == list(range(81 - len(times), 81))
