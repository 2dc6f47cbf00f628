"""Threads and processes: their lifetimes, their names and who belongs to whom."""

import pytest

from ftrace import (
    CompactSwitch,
    CompactWaking,
    bundle,
    cpu_frequency,
    event,
    free,
    mark,
    new_process,
    new_thread,
    process,
    process_tree,
    rename,
    switch,
    thread,
    waking,
)
from wire import message, packet


def threads(session, tid, columns="t.name, t.start_ts, t.end_ts, pid"):
    """The holders of a tid, oldest first."""
    return session.rows(
        f"SELECT {columns} FROM thread t LEFT JOIN process USING (upid) WHERE tid = {tid}"
        " ORDER BY utid"
    )


def processes(session, pid, columns="p.name, p.start_ts, p.end_ts, parent.pid"):
    return session.rows(
        f"SELECT {columns} FROM process p LEFT JOIN process parent ON parent.upid = p.parent_upid"
        f" WHERE p.pid = {pid} ORDER BY p.upid"
    )


def names(session, tid):
    return [name for (name,) in threads(session, tid, "t.name")]


def descriptor(ts, **fields):
    return packet(ts, seq=4, f60=message(f1=ts, **fields))


def test_one_idle_thread_serves_every_cpu_and_keeps_its_name(daemon):
    session = daemon.ingest(
        bundle(0, switch(10, 1, 0, next_name="swapper/0")),
        bundle(1, switch(20, 2, 0, next_name="swapper/1")),
    )
    columns = "utid, upid, t.name, is_main_thread, is_idle, pid, process.name"
    assert threads(session, 0, columns) == [(0, 0, "swapper", 1, 1, 0, None)]
    assert session.column("SELECT utid FROM sched") == [0, 0]


def test_any_event_creates_its_emitter_with_nothing_known(daemon):
    session = daemon.ingest(bundle(0, event(10, 5, f24=b""), cpu_frequency(20, 0, 300, emitter=6)))
    assert session.rows(
        "SELECT tid, name, start_ts, end_ts, upid, is_main_thread, is_idle FROM thread WHERE tid"
    ) == [(tid, None, None, None, None, None, 0) for tid in (5, 6)]


def test_ids_are_unsigned(daemon):
    session = daemon.ingest(bundle(0, switch(10, 0, -2), CompactSwitch(20, -3)))
    assert session.column("SELECT tid FROM thread ORDER BY tid") == [0, 2**32 - 3, 2**32 - 2]


def test_latest_ftrace_name_wins_and_only_an_absent_one_is_no_name(daemon):
    session = daemon.ingest(
        bundle(0, switch(10, 1, 2, prev_name="one", next_name="two"), waking(20, 2, 3, "three")),
        bundle(0, switch(30, 2, 1, prev_name=""), CompactWaking(40, 3, name="ignored")),
        bundle(1, CompactSwitch(5, 4, name="old"), rename(50, 4, "four")),
    )
    assert [names(session, tid) for tid in (1, 2, 3, 4)] == [["one"], [""], ["three"], ["four"]]


def test_descriptor_outranks_process_tree_which_outranks_ftrace(daemon):
    session = daemon.ingest(
        descriptor(5, f4=message(f1=1, f2=3, f5="descriptor")),
        descriptor(6, f4=message(f1=1, f2=4, f5="")),
        process_tree(10, threads=[thread(tid, 1, "tree") for tid in (2, 3, 4)]),
        bundle(0, *(rename(20, tid, "ftrace") for tid in (2, 3, 4))),
    )
    assert [names(session, tid) for tid in (2, 3, 4)] == [["tree"], ["descriptor"], ["tree"]]


def test_process_tree_outranks_a_process_descriptor(daemon):
    session = daemon.ingest(
        process_tree(10, [process(5, 1, "tree")]),
        descriptor(20, f3=message(f1=5, f6="descriptor", f7=3)),
        descriptor(30, f3=message(f1=6, f6="descriptor")),
    )
    assert processes(session, 5) == [("tree", 3, None, 1)]
    assert processes(session, 6) == [("descriptor", None, None, None)]


def test_renaming_a_main_thread_renames_its_process_even_if_outranked(daemon):
    session = daemon.ingest(
        process_tree(10, [process(5, 1, "/bin/app")], [thread(5, 5, "main"), thread(6, 5)]),
        bundle(0, rename(20, 5, "comm"), rename(30, 6, "worker")),
        process_tree(5, [process(5, 1, "earlier")]),
    )
    assert (names(session, 5), names(session, 6)) == (["main"], ["worker"])
    assert processes(session, 5, "p.name, p.cmdline") == [("comm", "/bin/app")]


def test_process_tree_restores_a_name_that_a_rename_replaced(daemon):
    app = [process(5, 1, "/bin/app")]
    session = daemon.ingest(
        process_tree(10, app), bundle(0, rename(20, 5, "comm")), process_tree(30, app)
    )
    assert processes(session, 5, "p.name") == [("/bin/app",)]


def test_fork_starts_a_process_and_clone_a_thread(daemon):
    session = daemon.ingest(
        process_tree(5, [process(1, 0, "init")]),
        bundle(0, new_process(10, 1, 5, "app"), new_thread(20, 5, 6, "worker")),
    )
    assert processes(session, 5) == [("app", 10, None, 1)]
    columns = "t.name, t.start_ts, pid, is_main_thread"
    assert threads(session, 5, columns) == [("app", 10, 5, 1)]
    assert threads(session, 6, columns) == [("worker", 20, 5, 0)]


def test_new_task_with_id_zero_only_creates_its_emitter(daemon):
    session = daemon.ingest(bundle(0, new_process(10, 1, 0, "x"), new_thread(20, 2, 0, "y")))
    assert session.rows("SELECT tid, name FROM thread") == [(0, "swapper"), (1, None), (2, None)]


@pytest.mark.parametrize("bound", [5, 6, 7])
def test_binding_one_thread_binds_those_cloned_with_it_and_their_children(daemon, bound):
    session = daemon.ingest(
        bundle(0, new_thread(10, 5, 6), new_thread(20, 6, 7), new_thread(21, 6, 8), free(25, 8)),
        bundle(0, new_process(30, 7, 9, "child")),
        process_tree(40, threads=[thread(bound, 4)]),
    )
    assert session.column(
        "SELECT tid FROM thread JOIN process USING (upid) WHERE pid = 4 ORDER BY tid"
    ) == [4, 5, 6, 7, 8]
    assert processes(session, 9) == [("child", 30, None, 4)]


def test_freed_tid_names_a_new_thread_and_its_last_row_stays_open(daemon):
    events = switch(10, 5, 0, 0x10, prev_name="old"), free(20, 5), free(25, 5)
    session = daemon.ingest(bundle(0, *events, waking(30, 0, 5, "new")))
    assert threads(session, 5) == [("old", None, 20, None), ("new", None, None, None)]
    assert session.rows(
        "SELECT name, state, dur FROM thread_state JOIN thread USING (utid) ORDER BY ts"
    ) == [("old", "X", -1), ("new", "R", -1)]


def test_compact_switch_takes_out_the_thread_that_ran_even_if_freed(daemon):
    session = daemon.ingest(
        bundle(0, switch(10, 0, 5), CompactSwitch(30, 0, 0x10)), bundle(1, free(20, 5))
    )
    assert threads(session, 5, "t.end_ts") == [(20,)]
    assert session.rows("SELECT ts, dur, state FROM thread_state") == [
        (10, 20, "Running"),
        (30, -1, "X"),
    ]


def test_process_ends_with_its_main_thread_and_takes_the_others_along(daemon):
    session = daemon.ingest(
        bundle(0, new_process(10, 0, 5, "app"), new_thread(20, 5, 6, "worker"), free(30, 5)),
        bundle(0, waking(40, 0, 6, "stranger"), mark(50, 7, "B|5|x")),
    )
    assert processes(session, 5) == [("app", 10, 30, 0), (None, None, None, None)]
    assert threads(session, 6) == [("worker", 20, None, 5), ("stranger", None, None, None)]


def test_fork_forgets_earlier_holders_of_the_pid_without_ending_them(daemon):
    session = daemon.ingest(
        bundle(0, new_process(10, 0, 5, "old"), new_process(20, 0, 5, "new"), free(30, 5)),
        bundle(0, waking(40, 0, 5, "third")),
    )
    assert processes(session, 5) == [("old", 10, None, 0), ("new", 20, 30, 0)]
    assert names(session, 5) == ["old", "new", "third"]


def test_older_thread_comes_back_when_the_one_that_reused_its_tid_ends(daemon):
    events = waking(10, 0, 5), new_thread(20, 1, 5, "new"), free(30, 5), rename(40, 5, "back")
    session = daemon.ingest(bundle(0, *events))
    assert threads(session, 5) == [("back", None, None, None), ("new", 20, 30, None)]


def test_tid_seen_in_another_process_is_a_new_thread(daemon):
    session = daemon.ingest(
        process_tree(10, threads=[thread(7, 5, "first")]),
        process_tree(20, threads=[thread(7, 6, "second")]),
        process_tree(30, threads=[thread(7, 6)]),
    )
    assert threads(session, 7, "t.name, pid") == [("first", 5), ("second", 6)]


def test_process_tree_goes_before_ftrace_events_of_its_nanosecond(daemon):
    session = daemon.ingest(bundle(0, free(10, 5)), process_tree(10, [process(5, 1, "app")]))
    assert processes(session, 5) == [("app", None, 10, 1)]


@pytest.mark.parametrize(
    "ppid, cmdline, expected",
    [
        (1, ["/bin/my app", "-v"], ("/bin/my app", "/bin/my app -v")),
        (1, ["chrome --type=gpu"], ("chrome", "chrome --type=gpu")),
        (2, ["kworker/0:1-events"], ("kworker/0:1", "kworker/0:1")),
        (2, ["kworker/u8:2+flush-8"], ("kworker/u8:2", "kworker/u8:2")),
        (1, ["kworker/0:1-events"], ("kworker/0:1-events", "kworker/0:1-events")),
        (2, ["irq/9-acpi"], ("irq/9-acpi", "irq/9-acpi")),
    ],
)
def test_name_and_cmdline_come_from_the_arguments(daemon, ppid, cmdline, expected):
    session = daemon.ingest(process_tree(10, [process(5, ppid, *cmdline)]))
    assert processes(session, 5, "p.name, p.cmdline") == [expected]


def test_kernel_worker_thread_loses_its_job_too(daemon):
    name = "kworker/0:1-events"
    session = daemon.ingest(process_tree(10, [process(5, 2, name)], [thread(5, 5, name)]))
    assert names(session, 5) == ["kworker/0:1"]


def test_cmdline_that_is_the_comm_names_the_main_thread(daemon):
    tree = process_tree(10, [process(5, 2, "ksoftirqd/0", f9=True), process(6, 1, "app")])
    session = daemon.ingest(tree)
    assert (names(session, 5), names(session, 6)) == (["ksoftirqd/0"], [None])


def test_process_without_a_cmdline_is_skipped(daemon):
    session = daemon.ingest(process_tree(10, [process(5, 1)]))
    assert session.column("SELECT pid FROM process") == [0]


def test_later_process_tree_keeps_parent_and_start_but_replaces_the_rest(daemon):
    session = daemon.ingest(
        process_tree(10, [process(5, 1, "zygote", uid=0, f7=3)]),
        process_tree(20, [process(5, 2, "app", uid=1010123, f7=4)]),
        process_tree(30, [process(5, 2, "app", "-v")]),
    )
    columns = "p.name, p.cmdline, p.start_ts, parent.pid, p.uid, p.android_appid, p.android_user_id"
    assert processes(session, 5, columns) == [("app", "app -v", 3, 1, 1010123, 10123, 10)]


@pytest.mark.parametrize("text", ["B|5|draw\n", "E|5", "E|5\n\0", "I|5|tick"])
def test_slice_mark_binds_its_emitter(daemon, text):
    assert threads(daemon.ingest(bundle(0, mark(10, 6, text))), 6, "pid") == [(5,)]


@pytest.mark.parametrize(
    "text", ["C|5|n|1", "S|5|n|1", "F|5|n|1", "N|5|track|n", "G|5|track|n|1", "H|5|track|1"]
)
def test_other_mark_creates_its_process_but_binds_no_emitter(daemon, text):
    session = daemon.ingest(bundle(0, mark(10, 6, text)))
    assert (threads(session, 5, "pid"), threads(session, 6, "pid")) == ([(5,)], [(None,)])


def test_mark_without_a_process_of_its_own_creates_none(daemon):
    texts = ["hello", "E", "B|0|x", "B|x|y", "C|5|n", "C|5|ScreenState|1", "C|5|battery_stats.x|1"]
    session = daemon.ingest(bundle(0, *(mark(10, 6, text) for text in texts)))
    assert session.column("SELECT pid FROM process") == [0]


def test_gpu_memory_total_binds_only_a_living_thread(daemon):
    totals = [event(20, 0, f340=message(f1=0, f2=pid, f3=4096)) for pid in (5, 6)]
    session = daemon.ingest(bundle(0, waking(10, 0, 5), *totals))
    assert (threads(session, 5, "pid"), threads(session, 6, "pid")) == ([(5,)], [])


def test_too_many_living_threads_is_a_recorded_loss(daemon):
    count = 170_000
    switches = (
        bundle(0, *(CompactSwitch(tid, tid) for tid in range(first, first + 1000)))
        for first in range(1, count, 1000)
    )
    session = daemon.ingest(*switches)
    assert session.value("SELECT count(*) FROM thread WHERE tid") == count
    assert session.value("SELECT count(*) FROM sched") == count - 1
    assert session.column("SELECT cause FROM loss") == ["thread_limit_exceeded"]
