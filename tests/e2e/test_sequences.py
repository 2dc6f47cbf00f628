"""The state of a sequence: clears, loss, defaults and interned data."""

import pytest

from ftrace import (
    BLOCKED,
    BOOTTIME,
    FTRACE_SEQUENCE,
    MONOTONIC,
    blocked_reason,
    bundle,
    bundle_body,
    clock,
    kernel_symbols,
    sample,
    samples,
    snapshot,
    switch,
)
from wire import NEEDS_STATE, STATE_CLEARED, message, packet

SKIPPED = "packet_skipped_seq_needs_incremental_state_invalid"
CLEAR = packet(seq=FTRACE_SEQUENCE, flags=STATE_CLEARED)
LOSS = packet(seq=FTRACE_SEQUENCE, f42=1)
MONOTONIC_IS_1000_BEHIND = snapshot(clock(BOOTTIME, 1000), clock(MONOTONIC, 0))
IN_MONOTONIC = message(f58=MONOTONIC)


def needy(ts, value, seq=FTRACE_SEQUENCE):
    return sample(ts, value, seq=seq, flags=NEEDS_STATE)


def block(ts, caller):
    """A thread of its own blocks in the function whose interned id is `caller`."""
    return switch(ts, ts, 0, BLOCKED), blocked_reason(ts + 1, ts, caller=caller)


def functions(session):
    return session.column("SELECT blocked_function FROM thread_state WHERE state = 'D' ORDER BY ts")


@pytest.mark.parametrize("clear", [{"flags": STATE_CLEARED}, {"f41": True}], ids=["flag", "bool"])
def test_packet_that_needs_state_is_dropped_until_the_first_clear(daemon, clear):
    session = daemon.ingest(needy(10, 1), packet(seq=FTRACE_SEQUENCE, **clear), needy(20, 2))
    assert samples(session) == [(20, 2)]
    assert session.stat(SKIPPED) == 1


def test_first_packet_flag_does_not_make_state_valid(daemon):
    session = daemon.ingest(packet(seq=FTRACE_SEQUENCE, f87=True), needy(10, 1))
    assert (samples(session), session.stat(SKIPPED)) == ([], 1)


def test_clear_applies_to_its_own_packet_and_outweighs_its_loss(daemon):
    session = daemon.ingest(sample(10, 1, flags=STATE_CLEARED | NEEDS_STATE, f42=1))
    assert samples(session) == [(10, 1)]


def test_loss_drops_only_packets_that_need_state_until_the_next_clear(daemon):
    session = daemon.ingest(
        CLEAR + needy(10, 1),
        LOSS + needy(20, 2) + sample(30, 3, seq=FTRACE_SEQUENCE),
        CLEAR + needy(40, 4),
    )
    assert samples(session) == [(10, 1), (30, 3), (40, 4)]
    assert session.stat(SKIPPED) == 1


def test_sequences_do_not_share_state(daemon):
    session = daemon.ingest(CLEAR, packet(seq=5, f42=1), needy(10, 1), needy(20, 2, seq=5))
    assert samples(session) == [(10, 1)]


def test_loss_spans_the_gap_in_its_sequence(daemon):
    before = sample(100, 1, seq=5) + sample(900, 2, seq=6)
    session = daemon.ingest(before, sample(400, 3, seq=5, f42=64))
    assert session.rows("SELECT cause, ts, dur, count, sequence_id, byte_offset FROM loss") == [
        ("previous_packet_dropped", 100, 300, None, 5, len(before))
    ]


def test_dropped_flag_on_a_first_packet_is_a_loss_only_with_a_reason(daemon):
    session = daemon.ingest(sample(10, 1, seq=5, f42=1), sample(20, 2, seq=6, f42=1 | 64))
    assert session.rows("SELECT ts, sequence_id FROM loss") == [(20, 6)]


def test_buffer_totals_become_losses_of_what_they_add(daemon):
    def totals(overwritten):
        return packet(f35=message(f1=[b"", message(f3=overwritten)]))

    session = daemon.ingest(sample(10, 1), totals(3), totals(3), sample(20, 2), totals(10))
    cause = "traced_buf_chunks_overwritten"
    assert session.rows("SELECT cause, ts, count FROM loss") == [(cause, 10, 3), (cause, 20, 7)]
    assert session.rows(f"SELECT idx, value FROM stats WHERE name = '{cause}' AND value") == [
        (1, 10)
    ]


def test_state_fields_are_ignored_without_a_sequence_id(daemon):
    session = daemon.ingest(
        MONOTONIC_IS_1000_BEHIND, sample(10, 1, seq=None, flags=STATE_CLEARED, f59=IN_MONOTONIC)
    )
    assert samples(session) == [(10, 1)]


def test_defaults_apply_from_their_own_packet_to_their_own_sequence(daemon):
    session = daemon.ingest(
        MONOTONIC_IS_1000_BEHIND,
        sample(10, 1, seq=5, f59=IN_MONOTONIC),
        sample(20, 2, seq=5),
        sample(30, 3, seq=6),
        sample(40, 4, seq=5, clock=BOOTTIME),
        sample(50, 5, seq=5, clock=0),
    )
    assert samples(session) == [(1010, 1), (1020, 2), (30, 3), (40, 4), (1050, 5)]


@pytest.mark.parametrize(
    "change, ts",
    [({"f42": 1}, 1010), ({"flags": STATE_CLEARED}, 10), ({"f59": b""}, 10)],
    ids=["loss keeps", "clear removes", "new defaults replace"],
)
def test_defaults_outlast_a_loss_but_not_a_clear_or_other_defaults(daemon, change, ts):
    session = daemon.ingest(
        MONOTONIC_IS_1000_BEHIND, packet(seq=5, f59=IN_MONOTONIC), sample(10, 1, seq=5, **change)
    )
    assert samples(session) == [(ts, 1)]


def test_first_definition_of_an_id_wins(daemon):
    session = daemon.ingest(
        CLEAR, kernel_symbols({1: "first"}), kernel_symbols({1: "second"}), bundle(0, *block(10, 1))
    )
    assert functions(session) == ["first"]


def test_definition_applies_to_its_own_packet(daemon):
    events = bundle_body(0, *block(10, 1))
    session = daemon.ingest(kernel_symbols({1: "own"}, flags=STATE_CLEARED, f1=events))
    assert functions(session) == ["own"]


def test_each_generation_has_its_own_definitions(daemon):
    session = daemon.ingest(
        CLEAR + kernel_symbols({1: "old", 2: "gone"}) + bundle(0, *block(10, 1)),
        CLEAR + kernel_symbols({1: "new"}) + bundle(0, *block(20, 1), *block(30, 2)),
    )
    assert functions(session) == ["old", "new", None]


def test_definition_reaches_earlier_uses_in_its_generation_only(daemon):
    session = daemon.ingest(
        CLEAR + bundle(0, *block(10, 1)),
        CLEAR + bundle(0, *block(20, 1)) + bundle(1, *block(30, 1)),
        kernel_symbols({1: "elsewhere"}, seq=9, flags=STATE_CLEARED),
        kernel_symbols({1: "late"}),
        CLEAR + kernel_symbols({1: "too late"}),
    )
    assert functions(session) == [None, "late", "late"]


def test_loss_keeps_old_definitions_and_refuses_new_ones(daemon):
    session = daemon.ingest(
        CLEAR + kernel_symbols({1: "kept"}),
        LOSS + kernel_symbols({2: "refused"}),
        bundle(0, *block(10, 1), *block(20, 2)),
    )
    assert functions(session) == ["kept", None]
    assert session.stat("interned_data_skipped_incremental_state_invalid") == 1


def test_undefined_caller_leaves_the_function_as_it_was(daemon):
    events = *block(10, 1), blocked_reason(15, 10, caller=2)
    assert functions(daemon.ingest(CLEAR, kernel_symbols({1: "f"}), bundle(0, *events))) == ["f"]


def test_only_the_low_half_of_a_caller_is_its_id(daemon):
    events = block(10, 7 << 32 | 1)
    assert functions(daemon.ingest(CLEAR, kernel_symbols({1: "f"}), bundle(0, *events))) == ["f"]


def test_loss_and_clear_leave_scheduling_state_alone(daemon):
    session = daemon.ingest(bundle(0, switch(10, 0, 1)), LOSS, CLEAR, bundle(0, switch(30, 1, 0)))
    assert session.rows("SELECT ts, dur FROM sched") == [(10, 20), (30, -1)]


def test_interning_past_the_limit_is_a_recorded_loss(daemon):
    large = (kernel_symbols({iid: chr(64 + iid) * (1 << 20)}) for iid in range(2, 20))
    session = daemon.ingest(
        CLEAR + kernel_symbols({1: "kept"}),
        *large,
        kernel_symbols({20: "refused"}) + bundle(0, *block(10, 1), *block(20, 20)),
        CLEAR + kernel_symbols({20: "fresh"}) + bundle(0, *block(30, 20)),
    )
    assert functions(session) == ["kept", None, "fresh"]
    assert session.column("SELECT DISTINCT cause FROM loss") == ["interned_data_limit_exceeded"]


def test_busy_sequence_keeps_its_state_among_very_many_short_ones(daemon):
    crowds = (
        b"".join(packet(seq=seq) for seq in range(first, first + 1000)) + needy(first, 1)
        for first in range(1000, 71000, 1000)
    )
    session = daemon.ingest(CLEAR, *crowds)
    assert len(samples(session)) == 70
    assert session.rows("SELECT cause FROM loss") == []
