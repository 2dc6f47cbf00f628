"""Rows of sched, thread_state and spurious_sched_wakeup, the CPUs, and the trace's bounds."""

import itertools

import pytest

from ftrace import (
    BLOCKED,
    FTRACE_SEQUENCE,
    RUNNABLE,
    SLEEPING,
    CompactSwitch,
    CompactWaking,
    blocked_reason,
    bundle,
    compact_sched,
    cpu_frequency,
    cpu_idle,
    event,
    free,
    kernel,
    kernel_symbols,
    mark,
    new_thread,
    process,
    process_tree,
    rename,
    sample,
    switch,
    thread,
    tracing_started,
    waking,
)
from wire import STATE_CLEARED, message, packed, packet

PREEMPTED_BEFORE_4_8 = 0x800


def sched(session, where="1"):
    return session.rows(
        "SELECT ts, dur, cpu, tid, end_state FROM sched JOIN thread USING (utid)"
        f" WHERE {where} ORDER BY ts, cpu, sched.id"
    )


def states(session, tid, columns="ts, dur, state"):
    return session.rows(
        f"SELECT {columns} FROM thread_state JOIN thread USING (utid) WHERE tid = {tid}"
        " ORDER BY ts, thread_state.id"
    )


def wakeups(session):
    """(ts, tid, the waker's tid, the ts of the waker's row, irq_context)"""
    return session.rows(
        "SELECT s.ts, t.tid, w.tid, (SELECT ts FROM thread_state WHERE id = s.waker_id),"
        " s.irq_context FROM thread_state s JOIN thread t USING (utid)"
        " JOIN thread w ON w.utid = s.waker_utid ORDER BY 1, 2"
    )


def spurious(session):
    """(ts, tid, the waker's tid, the ts of the thread's row, irq_context)"""
    return session.rows(
        "SELECT s.ts, t.tid, w.tid, (SELECT ts FROM thread_state WHERE id = s.thread_state_id),"
        " s.irq_context FROM spurious_sched_wakeup s JOIN thread t USING (utid)"
        " JOIN thread w ON w.utid = s.waker_utid ORDER BY 1, 2"
    )


def bounds(session):
    (row,) = session.rows("SELECT start_ts, end_ts FROM trace_bounds")
    return row


def test_plain_switch_closes_one_row_and_opens_the_next(daemon):
    events = switch(10, 1, 2, priority=-1), switch(30, 2, 0, BLOCKED)
    session = daemon.ingest(bundle(3, *events, switch(70, 0, 1, RUNNABLE, priority=98)))
    assert sched(session) == [(10, 20, 3, 2, "D"), (30, 40, 3, 0, "R"), (70, -1, 3, 1, None)]
    assert session.column("SELECT priority FROM sched_slice ORDER BY ts") == [-1, 120, 98]
    assert states(session, 1, "dur, state, cpu") == [(60, "S", None), (-1, "Running", 3)]
    assert states(session, 2) == [(10, 20, "Running"), (30, -1, "D")]
    assert states(session, 0) == []


def test_first_compact_switch_only_sets_the_current_thread(daemon):
    session = daemon.ingest(
        bundle(0, CompactSwitch(10, 1, name="one"), CompactSwitch(30, 2, BLOCKED, priority=-1)),
        bundle(0, CompactSwitch(70, 0, RUNNABLE)),
    )
    assert sched(session) == [(30, 40, 0, 2, "R"), (70, -1, 0, 0, None)]
    assert session.column("SELECT priority FROM sched ORDER BY ts") == [-1, 120]
    assert states(session, 1, "ts, dur, state, name") == [(30, -1, "D", "one")]
    assert session.stat("compact_sched_switch_skipped") == 1


def test_plain_and_compact_switches_share_a_cpu(daemon):
    session = daemon.ingest(bundle(0, switch(10, 0, 1), CompactSwitch(20, 2), switch(30, 2, 0)))
    assert sched(session) == [(10, 10, 0, 1, "S"), (20, 10, 0, 2, "S"), (30, -1, 0, 0, None)]


def test_switch_away_from_another_thread_leaves_rows_open(daemon):
    session = daemon.ingest(bundle(0, switch(10, 2, 1), switch(20, 2, 0, BLOCKED)))
    assert sched(session) == [(10, -1, 0, 1, None), (20, -1, 0, 0, None)]
    assert states(session, 2) == [(10, -1, "S"), (20, -1, "D")]
    assert session.stat("mismatched_sched_switch_tids") == 1


def test_switch_in_closes_a_running_row_on_another_cpu(daemon):
    session = daemon.ingest(bundle(0, switch(10, 0, 1)), bundle(1, switch(25, 0, 1)))
    assert states(session, 1, "ts, dur, cpu") == [(10, 15, 0), (25, -1, 1)]


def test_rows_of_no_length_are_kept(daemon):
    session = daemon.ingest(bundle(0, switch(10, 0, 1), switch(10, 1, 1), switch(10, 1, 0)))
    assert sched(session) == [(10, 0, 0, 1, "S"), (10, 0, 0, 1, "S"), (10, -1, 0, 0, None)]
    assert sorted(states(session, 1)) == [
        (10, -1, "S"),
        (10, 0, "Running"),
        (10, 0, "Running"),
        (10, 0, "S"),
    ]


def test_events_are_taken_in_time_order_whatever_their_arrival(daemon):
    session = daemon.ingest(
        bundle(0, switch(30, 2, 0), switch(10, 0, 1)), bundle(0, switch(20, 1, 2))
    )
    assert sched(session) == [(10, 10, 0, 1, "S"), (20, 10, 0, 2, "S"), (30, -1, 0, 0, None)]


def test_rows_run_across_lost_events_and_the_gap_is_recorded(daemon):
    session = daemon.ingest(bundle(2, switch(10, 0, 1)), bundle(2, switch(90, 1, 0), lost=True))
    assert sched(session) == [(10, 80, 2, 1, "S"), (90, -1, 2, 0, None)]
    assert session.rows("SELECT cause, ts, dur, cpu, count FROM loss") == [
        ("ftrace_cpu_has_data_loss", 10, 80, 2, None)
    ]


@pytest.mark.parametrize(
    "damaged",
    [
        bundle(None, switch(20, 1, 2)),
        bundle(1024, switch(20, 1, 2)),
        bundle(0, switch(None, 1, 2)),
        bundle(0, event(20, None, f4=message(f2=1, f6=2))),
        bundle(0, event(20, 1)),
    ],
    ids=["no cpu", "cpu too high", "no time", "no emitter", "no payload"],
)
def test_incomplete_bundle_or_event_is_the_only_loss(daemon, damaged):
    session = daemon.ingest(bundle(0, switch(10, 0, 1)), damaged, bundle(0, switch(30, 1, 0)))
    assert sched(session) == [(10, 20, 0, 1, "S"), (30, -1, 0, 0, None)]
    assert session.column("SELECT cause FROM loss") == ["ftrace_bundle_tokenizer_errors"]


@pytest.mark.parametrize(
    "damage", [{"f3": packed([1, 2])}, {"f6": packed([0, 0, 1])}], ids=["short", "unknown name"]
)
def test_compact_entries_before_a_mismatch_stand(daemon, damage):
    switches = [CompactSwitch(10, 1), CompactSwitch(20, 2), CompactSwitch(30, 3)]
    session = daemon.ingest(bundle(0, f4=compact_sched(switches, [], **damage)))
    assert sched(session) == [(20, -1, 0, 2, None)]
    assert session.stat("compact_sched_has_parse_errors") == 1


ANY_KERNEL = {0: "R", 1: "S", 2: "D", 4: "T", 8: "t", 16: "X", 32: "Z", 0x3F: "SDT", 0x10001: "S"}
BEFORE_4_14 = {0x40: "x", 0x82: "DK", 0x100: "W", 0x240: "Px", 0x402: "I", 0x403: "SDN"}
BEFORE_4_8 = ANY_KERNEL | BEFORE_4_14 | {0x800: "R+", 0x801: "S", 0x1000: "R", 0x2000: "R"}
FROM_4_8 = ANY_KERNEL | BEFORE_4_14 | {0x800: "R", 0x1000: "R+", 0x1002: "D"}
FROM_4_14 = ANY_KERNEL | {0x40: "P", 0x80: "I", 0x100: "R+", 0x101: "S", 0x200: None, 0x8001: None}
KERNELS = {
    "unknown": (b"", BEFORE_4_8),
    "unparsable": (kernel("new"), BEFORE_4_8),
    "not Linux": (kernel("23.1.0", "Darwin"), BEFORE_4_8),
    "3.18": (kernel("3.18.140"), BEFORE_4_8),
    "4.7": (kernel("4.7.0"), BEFORE_4_8),
    "4.8": (kernel("4.8.0"), FROM_4_8),
    "4.13": (kernel("4.13.9"), FROM_4_8),
    "4.14": (kernel("4.14.0"), FROM_4_14),
    "6.1": (kernel("6.1.25-android14-11"), FROM_4_14),
}


@pytest.mark.parametrize("system_info, strings", KERNELS.values(), ids=KERNELS)
def test_state_strings_follow_a_kernel_version_that_comes_last(daemon, system_info, strings):
    events = [switch(tid, tid, tid + 1, state) for tid, state in enumerate(strings, 2)]
    session = daemon.ingest(bundle(0, switch(1, 0, 2), *events), system_info)
    expected = list(strings.values())
    assert session.column("SELECT end_state FROM sched WHERE dur > 0 ORDER BY ts") == expected
    query = "SELECT state FROM thread_state WHERE state IS NOT 'Running' ORDER BY ts"
    assert session.column(query) == expected
    assert session.stat("task_state_invalid") == expected.count(None)


def test_plain_waking_ends_a_wait_and_names_its_waker(daemon):
    session = daemon.ingest(
        bundle(0, switch(10, 1, 2), waking(20, 2, 1), switch(50, 2, 1)),
        bundle(1, waking(30, 0, 3), waking(40, 9, 4), waking(60, 2, 5)),
    )
    assert states(session, 1) == [(10, 10, "S"), (20, 30, "R"), (50, -1, "Running")]
    assert wakeups(session) == [
        (20, 1, 2, 10, None),
        (30, 3, 0, None, None),
        (40, 4, 9, None, None),
        (60, 5, 2, None, None),
    ]


def test_compact_waking_comes_from_the_current_thread_and_knows_interrupts(daemon):
    flags = [0, 0x01, 0x08, 0x10]
    wakings = [CompactWaking(30 + i, 5 + i, each) for i, each in enumerate(flags)]
    session = daemon.ingest(
        bundle(0, CompactWaking(5, 9), CompactSwitch(10, 1), CompactSwitch(20, 2), *wakings)
    )
    assert wakeups(session) == [
        (30, 5, 2, 20, 0),
        (31, 6, 2, 20, 0),
        (32, 7, 2, 20, 1),
        (33, 8, 2, 20, 1),
    ]
    assert session.stat("compact_sched_waking_skipped") == 1


def test_missing_waking_flags_are_zero(daemon):
    wakings = [CompactWaking(20, 5), CompactWaking(30, 6)]
    session = daemon.ingest(
        bundle(0, switch(10, 0, 1), f4=compact_sched([], wakings, f12=packed([0x08])))
    )
    assert wakeups(session) == [(20, 5, 1, 10, 1), (30, 6, 1, 10, 0)]


def test_waking_a_running_or_runnable_thread_is_spurious(daemon):
    events = switch(10, 1, 2, RUNNABLE), waking(20, 2, 1), CompactWaking(30, 2, 0x08)
    session = daemon.ingest(bundle(0, *events, waking(40, 2, 0)))
    assert states(session, 1) == [(10, -1, "R")]
    assert wakeups(session) == []
    assert spurious(session) == [(20, 1, 2, 10, None), (30, 2, 2, 10, 1)]


def test_preempted_thread_counts_as_waiting(daemon):
    events = switch(10, 1, 2, PREEMPTED_BEFORE_4_8), blocked_reason(15, 1, 1), waking(20, 2, 1)
    session = daemon.ingest(bundle(0, *events))
    assert states(session, 1, "ts, state, io_wait") == [(10, "R+", 1), (20, "R", None)]


def test_new_task_is_runnable_with_its_parent_as_waker(daemon):
    session = daemon.ingest(bundle(0, switch(10, 0, 1), new_thread(20, 1, 2), switch(50, 1, 2)))
    assert states(session, 2) == [(20, 30, "R"), (50, -1, "Running")]
    assert wakeups(session) == [(20, 2, 1, 10, 0)]


@pytest.mark.parametrize("payload", ["f17", "f114", "f238"], ids=["wakeup", "wakeup_new", "exit"])
def test_other_scheduler_events_change_no_state(daemon, payload):
    other = event(20, 2, **{payload: message(f1="name", f2=1)})
    session = daemon.ingest(bundle(0, switch(10, 1, 2), other))
    assert states(session, 1, "ts, dur, state, name, end_ts") == [(10, -1, "S", None, None)]


def test_blocked_reason_amends_the_last_wait_until_the_thread_runs(daemon):
    session = daemon.ingest(
        kernel_symbols({1: "read", 2: "lock"}, flags=STATE_CLEARED),
        bundle(0, switch(10, 1, 0, BLOCKED), waking(20, 0, 1), blocked_reason(21, 1, 7, 1)),
        bundle(0, switch(30, 0, 1), blocked_reason(31, 1, 0, 2), switch(40, 1, 0, BLOCKED)),
        bundle(0, blocked_reason(41, 1, 1, 1), blocked_reason(42, 1, 0, 2)),
    )
    assert states(session, 1, "ts, state, io_wait, blocked_function") == [
        (10, "D", 1, "read"),
        (20, "R", None, None),
        (30, "Running", None, None),
        (40, "D", 0, "lock"),
    ]


@pytest.mark.parametrize("arrival", [list, reversed])
def test_ties_go_to_compact_switches_then_compact_wakings_then_plain_events(daemon, arrival):
    bundles = [
        bundle(0, waking(20, 9, 1)),
        bundle(1, switch(10, 0, 2), CompactWaking(20, 1)),
        bundle(2, switch(10, 0, 1), CompactSwitch(20, 0)),
    ]
    session = daemon.ingest(*arrival(bundles))
    assert wakeups(session) == [(20, 1, 2, 10, 0)]
    assert spurious(session) == [(20, 1, 9, 20, None)]


@pytest.mark.parametrize("arrival", [list, reversed])
def test_ties_within_a_kind_go_to_the_lower_cpu(daemon, arrival):
    session = daemon.ingest(*arrival([bundle(3, waking(20, 8, 1)), bundle(4, waking(20, 7, 1))]))
    assert wakeups(session) == [(20, 1, 8, None, None)]


EARLY_EVENTS = bundle(0, switch(10, 0, 1), mark(15, 7, "x"), switch(20, 1, 2), switch(30, 2, 0))


@pytest.mark.parametrize("arrival", [list, reversed])
def test_events_before_the_latest_start_of_tracing_vanish(daemon, arrival):
    session = daemon.ingest(tracing_started(5), *arrival([tracing_started(20), EARLY_EVENTS]))
    assert sched(session) == [(20, 10, 0, 2, "S"), (30, -1, 0, 0, None)]
    assert session.column("SELECT tid FROM thread ORDER BY tid") == [0, 1, 2]
    assert session.stat("ftrace_packet_before_tracing_start") == 2
    assert bounds(session) == (20, 30)


def test_preserved_buffer_keeps_events_before_the_start_of_tracing(daemon):
    preserve = packet(f34=message(f1=1, f8=True))
    for parts in itertools.permutations([tracing_started(25), preserve, EARLY_EVENTS]):
        assert daemon.ingest(*parts).column("SELECT ts FROM sched") == [10, 20, 30]


@pytest.mark.parametrize("arrival", [list, reversed])
@pytest.mark.parametrize("start", [{"whole_from": 20}, {"f9": 20}, {"whole_from": 20, "f9": 30}])
def test_rows_start_once_every_cpu_has_data(daemon, arrival, start):
    session = daemon.ingest(*arrival([EARLY_EVENTS, bundle(1, **start)]))
    assert sched(session) == [(20, 10, 0, 2, "S"), (30, -1, 0, 0, None)]
    assert session.column("SELECT tid FROM thread ORDER BY tid") == [0, 1, 2, 7]
    assert bounds(session) == (15, 30)


def test_only_the_first_bundle_of_a_cpu_says_when_its_data_starts(daemon):
    session = daemon.ingest(EARLY_EVENTS, bundle(0, whole_from=30))
    assert session.column("SELECT ts FROM sched") == [10, 20, 30]


def test_compact_switch_before_every_cpu_has_data_still_sets_the_current_thread(daemon):
    early = CompactSwitch(10, 1), CompactSwitch(12, 2, name="two"), CompactWaking(14, 9)
    session = daemon.ingest(
        bundle(0, *early, cpu_frequency(16, 0, 300), CompactSwitch(30, 3)), bundle(1, whole_from=20)
    )
    assert sched(session) == [(30, -1, 0, 3, None)]
    assert states(session, 2, "ts, state, name") == [(30, "S", "two")]
    assert session.column("SELECT tid FROM thread ORDER BY tid") == [0, 1, 2, 3]
    assert session.rows("SELECT ts FROM counter") == []
    assert bounds(session) == (12, 30)


def test_frequency_and_idle_samples_go_to_the_cpu_that_they_name(daemon):
    session = daemon.ingest(
        bundle(0, cpu_frequency(10, 2, 300), cpu_frequency(20, 2, 300), cpu_idle(30, 1, 2**32 - 1)),
        sample(40, [500, 0, 700]),
    )
    assert session.rows(
        "SELECT ts, name, cpu, value FROM counter JOIN cpu_counter_track t ON t.id = track_id"
        " ORDER BY ts, cpu"
    ) == [
        (10, "cpufreq", 2, 300),
        (20, "cpufreq", 2, 300),
        (30, "cpuidle", 1, 4294967295),
        (40, "cpufreq", 0, 500),
        (40, "cpufreq", 1, 0),
        (40, "cpufreq", 2, 700),
    ]
    assert session.value("SELECT count(*) FROM cpu_counter_track") == 4
    assert session.column("SELECT cpu FROM cpu ORDER BY cpu") == [0, 1, 2]


def cpu_info(*cpus):
    entries = [message(f1="arm", f2=khz, f3=capacity) for capacity, khz in cpus]
    return packet(f67=message(f1=entries))


def clusters(session):
    return session.rows(
        "INCLUDE PERFETTO MODULE android.cpu.cluster_type;"
        " SELECT cluster_id, cluster_type FROM cpu JOIN android_cpu_cluster_mapping USING (ucpu)"
        " ORDER BY ucpu"
    )


@pytest.mark.parametrize(
    "capacities, expected",
    [
        ([5, 5], [(0, None), (0, None)]),
        ([9, 5, 5], [(1, "big"), (0, "little"), (0, "little")]),
        ([1, 2, 3], [(0, "little"), (1, "medium"), (2, "big")]),
        ([1, 2, 3, 4], [(0, "little"), (1, "medium"), (2, "medium"), (3, "big")]),
        ([1, 2, 3, 4, 5], [(id, None) for id in range(5)]),
    ],
)
def test_clusters_rank_cpus_by_capacity(daemon, capacities, expected):
    assert clusters(daemon.ingest(cpu_info(*((each, [100]) for each in capacities)))) == expected


def test_clusters_fall_back_on_the_highest_frequency_and_then_on_one(daemon):
    by_frequency = daemon.ingest(cpu_info((1, [100, 900]), (None, [300, 500])))
    assert clusters(by_frequency) == [(1, "big"), (0, "little")]
    assert clusters(daemon.ingest(cpu_info((1, [100]), (None, [])))) == [(0, None), (0, None)]


def test_cpu_that_is_not_listed_is_in_the_first_cluster(daemon):
    session = daemon.ingest(bundle(5, switch(10, 0, 1)), cpu_info((1, []), (2, [])))
    assert session.rows("SELECT cpu, cluster_id, capacity FROM cpu ORDER BY cpu") == [
        (0, 0, 1),
        (1, 1, 2),
        (5, 0, None),
    ]


@pytest.mark.parametrize(
    "trace, expected",
    [
        (tracing_started(5) + process_tree(50, [process(1, 0, "init")]), (0, 0)),
        (bundle(0, switch(10, 0, 1)), (10, 11)),
        (bundle(0, switch(10, 0, 1), event(99, 1, f24=b"")) + sample(5, 1), (5, 99)),
        (bundle(0, CompactWaking(5, 1), CompactSwitch(10, 1), CompactSwitch(20, 2)), (20, 21)),
    ],
    ids=["no rows", "one instant", "any event", "skipped compact events"],
)
def test_bounds_span_the_events_that_are_kept(daemon, trace, expected):
    assert bounds(daemon.ingest(trace)) == expected


def test_one_nanosecond_may_hold_more_events_than_a_checkpoint(daemon):
    crowd = bundle(0, *(CompactSwitch(20, 1 + number % 2) for number in range(1000)))
    session = daemon.ingest(bundle(0, switch(10, 0, 2)), crowd * 70, bundle(0, switch(30, 2, 0)))
    assert session.rows("SELECT dur, count(*) FROM sched WHERE ts = 20 GROUP BY dur") == [
        (0, 69_999),
        (10, 1),
    ]
    assert sched(session, "ts + dur = 30") == [(20, 10, 0, 2, "S")]


LONG = 2_000_000


@pytest.fixture(scope="module", params=["in order", "quiet CPU last"])
def long_rows(daemon, request):
    """CPU 1 is quiet while CPU 0 fills several checkpoints' worth of time with switches."""
    busy = [
        bundle(0, *(CompactSwitch(ts, 100 + ts // 10 % 7) for ts in range(at, at + 10_000, 10)))
        for at in range(1000, 1_400_000, 10_000)
    ]
    opening = bundle(
        1, switch(10, 0, 1), new_thread(15, 1, 3), switch(20, 1, 2, BLOCKED), waking(30, 2, 4)
    )
    middle = bundle(1, waking(700_001, 2, 1))
    closing = bundle(
        1,
        blocked_reason(LONG, 1, io_wait=1, caller=1),
        waking(LONG + 1, 2, 4),
        waking(LONG + 2, 2, 5),
        switch(LONG + 10, 2, 1, SLEEPING),
        rename(LONG + 20, 2, "late"),
        free(LONG + 30, 3),
    )
    if request.param == "in order":
        parts = [opening, *busy[:70], middle, *busy[70:], closing]
    else:
        parts = [*busy, closing, middle, opening]
    return daemon.ingest(
        packet(seq=FTRACE_SEQUENCE, flags=STATE_CLEARED),
        *parts,
        kernel_symbols({1: "read"}),
        process_tree(LONG + 40, threads=[thread(1, 50)]),
    )


def test_row_is_closed_long_after_it_opened(long_rows):
    row = (20, LONG - 10, 1, 2, "S")
    assert sched(long_rows, "cpu = 1") == [(10, 10, 1, 1, "D"), row, (LONG + 10, -1, 1, 1, None)]
    assert sched(long_rows, "ts = 20") == [row]
    assert sched(long_rows, f"ts + dur = {LONG + 10}") == [row]
    assert sched(long_rows, "cpu = 1 AND ts < 900000 AND ts + dur > 899000") == [row]


def test_closed_row_is_amended_long_after_it_closed(long_rows):
    columns = "ts, dur, state, io_wait, blocked_function"
    wait = (20, 699_981, "D", 1, "read")
    assert states(long_rows, 1, columns)[1:3] == [wait, (700_001, LONG - 699_991, "R", None, None)]
    assert long_rows.rows(f"SELECT {columns} FROM thread_state WHERE ts = 20 AND io_wait") == [wait]


def test_rows_refer_to_rows_that_opened_long_before(long_rows):
    assert wakeups(long_rows)[2:] == [(700_001, 1, 2, 20, None), (LONG + 2, 5, 2, 20, None)]
    assert spurious(long_rows) == [(LONG + 1, 4, 2, 30, None)]


def test_threads_learn_their_names_and_processes_long_after_they_start(long_rows):
    assert long_rows.rows(
        "SELECT tid, t.name, t.end_ts, pid FROM thread t LEFT JOIN process USING (upid)"
        " WHERE tid IN (1, 2, 3) ORDER BY tid"
    ) == [(1, None, None, 50), (2, "late", None, None), (3, None, LONG + 30, 50)]


def test_every_switch_of_a_long_trace_has_its_row(long_rows):
    assert long_rows.rows(
        "SELECT dur, count(*), count(DISTINCT id) FROM sched WHERE cpu = 0 GROUP BY dur"
    ) == [(-1, 1, 1), (10, 139_998, 139_998)]
