"""From a packet's timestamp to trace time, on one machine and across several."""

import pytest

from ftrace import (
    BOOTTIME,
    MARKER,
    MONOTONIC,
    MONOTONIC_RAW,
    REALTIME,
    bundle,
    clock,
    kernel,
    process,
    process_tree,
    sample,
    samples,
    snapshot,
    switch,
    tracing_started,
)
from wire import NEEDS_STATE, STATE_CLEARED, message, packet

PRIVATE, CUSTOM = 64, 128
FTRACE_UNKNOWN, FTRACE_GLOBAL, FTRACE_LOCAL, FTRACE_MONO_RAW = 1, 2, 3, 4
GUEST = 77


def link(id, reading, boottime, **envelope):
    return snapshot(clock(BOOTTIME, boottime), clock(id, reading), **envelope)


def switch_times(session):
    return session.column("SELECT ts FROM sched ORDER BY ts")


def test_times_without_any_snapshot_are_taken_as_they_are(daemon):
    session = daemon.ingest(
        sample(10, 1), sample(20, 2, clock=BOOTTIME), bundle(0, switch(5, 0, 1))
    )
    assert (samples(session), switch_times(session)) == ([(10, 1), (20, 2)], [5])


@pytest.mark.parametrize("id", [1, 2, 3, 4, 5, 9, 10, 64, 127, 128, 2**32 - 1])
def test_every_kind_of_clock_converts_to_boottime(daemon, id):
    session = daemon.ingest(link(id, 5000, 1000), sample(5007, 1, clock=id), sample(7, 2))
    assert samples(session) == [(1007, 1), (7, 2)]


def test_conversion_uses_the_last_snapshot_at_or_before_else_the_first(daemon):
    readings = [150, 50, 300, 199, 200, 100, 999]
    session = daemon.ingest(
        link(MONOTONIC, 100, 1100) + link(MONOTONIC, 200, 5200) + link(MONOTONIC, 300, 5250),
        *(sample(ts, number, clock=MONOTONIC) for number, ts in enumerate(readings)),
    )
    assert [ts for ts, _ in samples(session)] == [1150, 1050, 5250, 1199, 5200, 1100, 5949]


def test_conversion_is_not_redone_for_a_later_snapshot(daemon):
    session = daemon.ingest(
        link(MONOTONIC, 100, 1100), sample(250, 1, clock=MONOTONIC), link(MONOTONIC, 200, 5200)
    )
    assert samples(session) == [(1250, 1)]


def test_primary_clock_becomes_the_trace_clock_and_the_default(daemon):
    session = daemon.ingest(
        link(MONOTONIC, 100, 1100, primary=MONOTONIC),
        sample(150, 1),
        sample(1160, 2, clock=BOOTTIME),
        bundle(0, switch(1170, 0, 1)),
    )
    assert (samples(session), switch_times(session)) == ([(150, 1), (160, 2)], [170])


def test_primary_clock_named_after_a_conversion_is_only_the_default(daemon):
    session = daemon.ingest(
        link(MONOTONIC, 100, 1100),
        sample(1150, 1),
        link(MONOTONIC, 200, 1200, primary=MONOTONIC),
        sample(250, 2),
    )
    assert samples(session) == [(1150, 1), (1250, 2)]


def test_route_takes_at_most_four_hops(daemon):
    chain = [snapshot(clock(id, 0), clock(id + 1, 10)) for id in range(CUSTOM, CUSTOM + 4)]
    session = daemon.ingest(
        link(CUSTOM, 0, 1000), *chain, sample(50, 1, clock=131), sample(50, 2, clock=132)
    )
    assert samples(session) == [(1020, 1)]
    assert session.column("SELECT cause FROM loss") == ["clock_sync_failure"]


def test_shortest_route_wins_and_then_the_lower_clock(daemon):
    session = daemon.ingest(
        link(131, 0, 2000) + snapshot(clock(140, 0), clock(131, 0)),
        link(130, 0, 1000) + snapshot(clock(140, 0), clock(130, 0)),
        sample(5, 1, clock=140),
        link(140, 0, 3000),
        sample(5, 2, clock=140),
    )
    assert samples(session) == [(1005, 1), (3005, 2)]


def test_private_clocks_belong_to_their_sequence_and_custom_ones_to_all(daemon):
    session = daemon.ingest(
        link(PRIVATE, 0, 1000, seq=5) + link(PRIVATE, 0, 2000, seq=6),
        link(CUSTOM, 0, 3000, seq=5),
        sample(1, 1, seq=5, clock=PRIVATE) + sample(2, 2, seq=6, clock=PRIVATE),
        sample(3, 3, seq=7, clock=PRIVATE) + sample(4, 4, seq=7, clock=CUSTOM),
    )
    assert samples(session) == [(1001, 1), (2002, 2), (3004, 4)]
    assert session.rows("SELECT cause, sequence_id FROM loss") == [("clock_sync_failure", 7)]


def test_unit_scales_readings_and_timestamps(daemon):
    microseconds = snapshot(clock(BOOTTIME, 500), clock(PRIVATE, 2, unit=1000))
    assert samples(daemon.ingest(microseconds, sample(5, 1, clock=PRIVATE))) == [(3500, 1)]


def test_incremental_clock_sums_the_packets_that_are_converted(daemon):
    def restart(reading, boottime):
        return snapshot(clock(BOOTTIME, boottime), clock(PRIVATE, reading, True, unit=10))

    session = daemon.ingest(
        restart(10, 1000),
        sample(1, 1, clock=PRIVATE),
        sample(500, 9, clock=PRIVATE, flags=NEEDS_STATE),
        packet(2, clock=PRIVATE, f39=b""),
        sample(4, 2, clock=PRIVATE, flags=STATE_CLEARED),
        restart(100, 5000),
        sample(1, 3, clock=PRIVATE),
    )
    assert samples(session) == [(1010, 1), (1070, 2), (5010, 3)]


def test_clock_that_went_back_is_no_longer_a_source(daemon):
    session = daemon.ingest(
        link(REALTIME, 5000, 100) + sample(5010, 1, clock=REALTIME),
        link(REALTIME, 4000, 200) + sample(4010, 2, clock=REALTIME),
    )
    assert samples(session) == [(110, 1)]
    assert session.column("SELECT cause FROM loss") == ["clock_sync_failure"]


INVALID_SNAPSHOTS = {
    "repeats a clock": [clock(BOOTTIME, 9000), clock(CUSTOM, 10), clock(CUSTOM, 10)],
    "shared clock is incremental": [clock(BOOTTIME, 9000), clock(129, 10, True), clock(CUSTOM, 10)],
    "changes a unit": [clock(BOOTTIME, 9000), clock(CUSTOM, 10, unit=2)],
    "scales the trace clock": [clock(BOOTTIME, 9000, unit=2), clock(CUSTOM, 10)],
    "moves the trace clock back": [clock(BOOTTIME, 900), clock(CUSTOM, 10)],
}


@pytest.mark.parametrize("clocks", INVALID_SNAPSHOTS.values(), ids=INVALID_SNAPSHOTS)
def test_invalid_snapshot_is_counted_and_changes_no_time(daemon, clocks):
    session = daemon.ingest(link(CUSTOM, 0, 1000), snapshot(*clocks), sample(50, 1, clock=CUSTOM))
    assert samples(session) == [(1050, 1)]
    assert session.stat("invalid_clock_snapshots") == 1


@pytest.mark.parametrize("id, seq", [(MONOTONIC, 1), (PRIVATE, 5), (CUSTOM, 6)])
def test_packet_before_its_snapshot_is_put_in_its_place(daemon, id, seq):
    session = daemon.ingest(
        snapshot(clock(BOOTTIME, 0)),
        sample(10, 1, seq=5, clock=id),
        sample(2000, 2, seq=5),
        link(id, 100, 1100, seq=seq),
    )
    assert session.rows("SELECT ts, value FROM counter") == [(1010, 1), (2000, 2)]
    assert session.rows("SELECT cause FROM loss") == []


@pytest.mark.parametrize("change", [{"flags": STATE_CLEARED}, {"f59": message(f58=REALTIME)}])
def test_packet_before_its_snapshot_keeps_the_default_clock_it_arrived_under(daemon, change):
    session = daemon.ingest(
        link(REALTIME, 0, 5000),
        sample(10, 1, seq=5, f59=message(f58=MONOTONIC)),
        packet(seq=5, **change),
        link(MONOTONIC, 100, 6100),
    )
    assert samples(session) == [(6010, 1)]


def test_packet_without_a_timestamp_takes_the_latest_of_its_sequence(daemon):
    session = daemon.ingest(
        sample(50, 1, seq=5) + sample(40, 2, seq=5) + sample(900, 3, seq=6),
        sample(None, 4, seq=5) + sample(None, 5, seq=7),
    )
    assert samples(session)[3:] == [(50, 4), (0, 5)]


def test_negative_time_is_dropped_and_recorded(daemon):
    session = daemon.ingest(
        link(MONOTONIC, 1000, 100),
        sample(899, 1, clock=MONOTONIC) + sample(900, 2, clock=MONOTONIC) + sample(2**63, 3),
        bundle(0, switch(2**64 - 1, 0, 1), switch(5, 0, 1)),
    )
    assert (samples(session), switch_times(session)) == ([(0, 2)], [5])
    assert session.stat("trace_sorter_negative_timestamp_dropped") == 3


def test_ftrace_ignores_the_clock_of_its_packet(daemon):
    defaults = packet(seq=2, f59=message(f58=MONOTONIC))
    session = daemon.ingest(link(MONOTONIC, 0, 1000), defaults, bundle(0, switch(5, 0, 1)))
    assert switch_times(session) == [5]


@pytest.mark.parametrize("ftrace_clock", [FTRACE_GLOBAL, FTRACE_LOCAL, FTRACE_MONO_RAW])
def test_bundle_brings_the_snapshot_for_its_own_clock(daemon, ftrace_clock):
    session = daemon.ingest(
        snapshot(clock(BOOTTIME, 0)),
        bundle(0, switch(110, 0, 1), f5=ftrace_clock, f6=100, f7=1100),
        bundle(0, switch(120, 1, 2), f5=ftrace_clock, f6=100, f7=9999),
        bundle(0, switch(190, 2, 3), switch(210, 3, 4), f5=ftrace_clock, f6=200, f7=2200),
    )
    assert switch_times(session) == [1110, 1120, 1190, 2210]


def test_bundle_before_its_snapshot_is_kept(daemon):
    session = daemon.ingest(
        snapshot(clock(BOOTTIME, 0)),
        bundle(0, switch(10, 0, 1), f5=FTRACE_MONO_RAW),
        link(MONOTONIC_RAW, 100, 1100),
    )
    assert switch_times(session) == [1010]


def test_bundle_on_an_unknown_clock_is_the_only_loss(daemon):
    session = daemon.ingest(
        bundle(0, switch(10, 0, 1), f5=FTRACE_UNKNOWN), bundle(0, switch(20, 1, 2))
    )
    assert switch_times(session) == [20]
    assert session.column("SELECT cause FROM loss") == ["ftrace_bundle_tokenizer_errors"]


def test_start_of_tracing_is_converted_to_the_trace_clock(daemon):
    session = daemon.ingest(
        link(MONOTONIC, 0, 1000, primary=MONOTONIC),
        tracing_started(1100),
        bundle(0, switch(1099, 0, 1), switch(1100, 1, 2)),
    )
    assert switch_times(session) == [100]


def test_start_of_a_process_is_converted_from_boottime(daemon):
    session = daemon.ingest(
        link(MONOTONIC, 0, 1000, primary=MONOTONIC),
        process_tree(500, [process(10, 1, "app", f7=1200)]),
    )
    assert session.value("SELECT start_ts FROM process WHERE pid = 10") == 200


def test_machines_have_their_own_threads_cpus_kernels_and_thresholds(daemon):
    def events(name):
        return switch(10, 0, 5, next_name=name), switch(20, 5, 0, 0x80), switch(30, 0, 5)

    session = daemon.ingest(
        snapshot(clock(BOOTTIME, 0)) + kernel("6.1"),
        snapshot(clock(BOOTTIME, 0), machine=GUEST) + tracing_started(15, machine=GUEST),
        bundle(1, *events("host")),
        bundle(1, *events("guest"), machine=GUEST),
    )
    assert session.rows(
        "SELECT ts, ucpu, name, state, machine_id FROM thread_state JOIN thread USING (utid)"
        " ORDER BY machine_id, ts"
    ) == [
        (10, 1, "host", "Running", 0),
        (20, None, "host", "I", 0),
        (30, 1, "host", "Running", 0),
        (20, None, None, "K", 1),
        (30, 4097, None, "Running", 1),
    ]
    assert session.rows("SELECT id, raw_id FROM machine") == [(0, 0), (1, GUEST)]


def test_machines_have_their_own_sequences_and_clocks(daemon):
    session = daemon.ingest(
        link(CUSTOM, 0, 1000) + packet(seq=5, flags=STATE_CLEARED),
        link(CUSTOM, 0, 2000, machine=GUEST),
        sample(1, 1, seq=5, clock=CUSTOM, flags=NEEDS_STATE),
        sample(2, 2, seq=5, clock=CUSTOM, flags=NEEDS_STATE, machine=GUEST),
        sample(3, 3, seq=5, clock=CUSTOM, machine=GUEST),
    )
    assert samples(session) == [(1001, 1), (2003, 3)]


def test_first_machine_stands_in_for_the_host(daemon):
    session = daemon.ingest(MARKER, bundle(1, switch(10, 0, 5), machine=GUEST))
    assert session.rows("SELECT ts, ucpu FROM sched") == [(10, 1)]


def test_machines_are_linked_by_their_wall_clocks(daemon):
    session = daemon.ingest(
        link(REALTIME, 50000, 1000),
        link(REALTIME, 50100, 300, machine=GUEST),
        sample(310, 1, machine=GUEST),
        bundle(0, switch(320, 0, 1), machine=GUEST),
    )
    assert (samples(session), switch_times(session)) == ([(1110, 1)], [1120])


def test_start_of_tracing_on_another_machine_is_converted_like_its_events(daemon):
    session = daemon.ingest(
        link(REALTIME, 50000, 1000),
        link(REALTIME, 50000, 9000, machine=GUEST) + tracing_started(9100, machine=GUEST),
        bundle(0, switch(9099, 0, 1), switch(9100, 1, 2), machine=GUEST),
    )
    assert switch_times(session) == [1100]


@pytest.mark.parametrize(
    "guest_snapshot", [link(REALTIME, 50100, 1100, machine=GUEST), b""], ids=["snapshot", "none"]
)
def test_measured_offset_links_machines_and_outweighs_wall_clocks(daemon, guest_snapshot):
    def exchange(guest, host):
        return message(f2=message(f1=clock(BOOTTIME, guest)), f3=message(f1=clock(BOOTTIME, host)))

    rounds = [exchange(1000, 8010), exchange(1020, 8030)]
    session = daemon.ingest(
        link(REALTIME, 50000, 1000),
        packet(machine=GUEST, f107=message(f1=rounds)),
        guest_snapshot,
        sample(2000, 1, machine=GUEST),
        bundle(0, switch(2100, 0, 1), machine=GUEST),
    )
    assert (samples(session), switch_times(session)) == ([(9000, 1)], [9100])


def test_machine_past_the_limit_is_a_recorded_loss(daemon):
    session = daemon.ingest(*(sample(10, id, machine=id) for id in range(33)))
    assert samples(session) == [(10, id) for id in range(32)]
    assert session.column("SELECT cause FROM loss") == ["machine_limit_exceeded"]
