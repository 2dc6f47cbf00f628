"""The GPU's own counters, its memory totals and its frequency."""

import pytest

from gpu_packets import (
    BOOTTIME, COUNTERS, args_of, clear, counter_spec, describe_counters, descriptor, ftrace,
    intern, samples, series, snapshot,
)
from wire import message, packed, packet

BUSY = counter_spec(1, "busy", forward=True)


def by_gpu(session):
    return series(session, "t.gpu_id", tracks="gpu_counter_track")


def test_a_backward_counter_describes_the_time_before_each_sample(daemon):
    session = daemon.ingest(
        describe_counters(counter_spec(1, "cycles")),
        samples(30, {1: 9}), samples(10, {1: 5}), samples(20, {1: 7}),
    )
    assert series(session) == {"cycles": [(10, 7), (20, 9), (30, None)]}
    assert series(session, table="counter_sample") == {"cycles": [(10, 5), (20, 7), (30, 9)]}
    assert session.column("SELECT DISTINCT looks_backward FROM counter_sample") == [1]


def test_a_forward_counter_keeps_each_value_at_its_time(daemon):
    both = packet(30, f52=message(f2=[message(f1=1, f2=3, f3=0.5), message(f1=1), message(f2=8)]))
    session = daemon.ingest(
        describe_counters(BUSY), samples(10, {1: -5}), samples(20, {1: 0.25}), both
    )
    assert series(session) == {"busy": [(10, -5), (20, 0.25), (30, 3)]}
    assert session.column("SELECT DISTINCT looks_backward FROM counter_sample") == [0]


def test_pps_resends_its_untimed_descriptor_after_each_clear(daemon):
    driver_clock = 0x8000_1234
    specs = describe_counters(counter_spec(0, "load", units=37), counter_spec(1, "n", units=0))
    session = daemon.ingest(
        clear(), specs, snapshot({BOOTTIME: 1000, driver_clock: 0}),
        samples(10, {0: 1.5, 1: 0}, clock=driver_clock), samples(20, {0: 2.5}, clock=driver_clock),
        clear(), specs, samples(30, {0: 3.5, 1: 4}, clock=driver_clock),
    )
    assert series(session) == {
        "load": [(1010, 2.5), (1020, 3.5), (1030, None)], "n": [(1010, 4), (1030, None)]
    }
    assert session.rows("SELECT name, unit FROM gpu_counter_track ORDER BY name") == [
        ("load", "%"), ("n", "")
    ]
    assert session.value("SELECT count(*) FROM gpu_counter_group") == 2
    assert session.stat("gpu_counters_invalid_spec") == 0


def test_units_are_spelled_as_perfetto_does(daemon):
    units = {
        "none": (None, None, None), "rate": ([27], [21, 21], "Triangle/ms:ms"),
        "inverse": (None, [22], "/s"), "trailing": ([7, 0], None, "B:"),
        "leading": ([0, 7], [0], "B"), "unknown": ([99], None, "Unknown"),
        "packed": (packed([9, 40]), packed([22]), "MB:Instruction/s"),
    }
    session = daemon.ingest(describe_counters(*[
        counter_spec(i, name, units=above, per=below)
        for i, (name, (above, below, _)) in enumerate(units.items())
    ]))
    assert dict(session.rows("SELECT name, unit FROM gpu_counter_track")) == {
        name: spelling for name, (_, _, spelling) in units.items()
    }


def test_a_counter_has_a_track_even_if_it_is_never_sampled(daemon):
    session = daemon.ingest(describe_counters(counter_spec(1, "idle", description="why"), gpu=3))
    assert session.rows("SELECT name, type, description, gpu_id FROM gpu_counter_track") == [
        ("idle", "gpu_counter", "why", 3)
    ]
    assert args_of(session, "track", column="dimension_arg_set_id").items() >= {
        "gpu": 3, "name": "idle", "ugpu": session.value("SELECT ugpu FROM gpu WHERE gpu = 3")
    }.items()


def test_legacy_ids_belong_to_their_gpu(daemon):
    session = daemon.ingest(
        describe_counters(BUSY, gpu=2), describe_counters(BUSY, gpu=1, seq=2),
        samples(10, {1: 1}, gpu=1), samples(20, {1: 2}, gpu=2), samples(30, {1: 3}),
    )
    assert by_gpu(session) == {1: [(10, 1), (30, 3)], 2: [(20, 2)]}


def test_the_first_of_two_differing_specs_stands(daemon):
    session = daemon.ingest(
        describe_counters(BUSY, counter_spec(None, "no id"), counter_spec(2, None)),
        describe_counters(counter_spec(1, "other", groups=[5])), samples(10, {1: 4}),
    )
    assert series(session) == {"busy": [(10, 4)]}
    assert session.column("SELECT name FROM gpu_counter_track") == ["busy"]
    assert session.column("SELECT group_id FROM gpu_counter_group") == [0]
    assert session.stat("gpu_counters_invalid_spec") == 3


def test_ids_with_one_name_share_a_track(daemon):
    session = daemon.ingest(
        describe_counters(counter_spec(2, "busy", description="first", forward=True),
                          counter_spec(1, "busy", description="second", forward=True)),
        samples(10, {1: 1}), samples(20, {2: 2}),
    )
    assert series(session) == {"busy": [(10, 1), (20, 2)]}
    assert session.column("SELECT description FROM gpu_counter_track") == ["first"]


def test_samples_that_cannot_be_placed_are_recorded_as_losses(daemon):
    session = daemon.ingest(
        describe_counters(BUSY), samples(10, {1: 1}), samples(None, {1: 2}), samples(30, {9: 3})
    )
    assert series(session) == {"busy": [(10, 1)]}
    assert session.rows("SELECT ts, cause, count FROM loss ORDER BY ts") == [
        (10, "gpu_counters_missing_timestamp", 1), (30, "gpu_counters_missing_spec", 1)
    ]


def test_a_legacy_descriptor_may_follow_its_samples(daemon):
    session = daemon.ingest(samples(10, {1: 4}), describe_counters(BUSY, seq=2))
    assert series(session) == {"busy": [(10, 4)]}
    assert session.value("SELECT count(*) FROM loss") == 0


def test_an_interned_descriptor_may_follow_its_samples(daemon):
    session = daemon.ingest(
        clear(), samples(10, {1: 4}, iid=1), intern(COUNTERS, 1, descriptor(BUSY)),
        samples(20, {1: 5}, iid=1),
    )
    assert series(session) == {"busy": [(10, 4), (20, 5)]}


def test_interned_ids_belong_to_their_sequence_and_generation(daemon):
    def generation(seq, ts, name):
        spec = counter_spec(1, name, forward=True)
        return [clear(seq), intern(COUNTERS, 1, descriptor(spec), seq),
                samples(ts, {1: ts}, iid=1, seq=seq)]

    session = daemon.ingest(*generation(1, 10, "a"), *generation(2, 20, "b"),
                            *generation(1, 30, "c"), *generation(1, 40, "a"))
    assert series(session) == {"a": [(10, 10), (40, 40)], "b": [(20, 20)], "c": [(30, 30)]}
    assert session.value("SELECT count(*) FROM gpu_counter_group") == 3


def test_an_interned_descriptor_without_a_gpu_takes_the_events(daemon):
    session = daemon.ingest(
        clear(), intern(COUNTERS, 1, descriptor(BUSY), f3=1), intern(COUNTERS, 2, descriptor(BUSY)),
        samples(10, {1: 1}, iid=1, gpu=5), samples(20, {1: 2}, iid=2, gpu=2),
        samples(30, {1: 3}, iid=2, gpu=3),
    )
    assert by_gpu(session) == {1: [(10, 1)], 2: [(20, 2)], 3: [(30, 3)]}


@pytest.mark.parametrize("encode", [list, packed])
def test_a_counter_has_one_row_for_each_of_its_groups(daemon, encode):
    groups = [message(f1=5, f2="Memory", f3="traffic", f4=encode([1])),
              message(f1=100, f2="Mine", f4=encode([2, 9]))]
    specs = [counter_spec(1, "reads", groups=encode([5, 6])), counter_spec(2, "plain")]
    session = daemon.ingest(*[describe_counters(*specs, groups=groups)] * 2)
    assert session.rows(
        "SELECT t.name, group_id, g.name, g.description FROM gpu_counter_group g"
        " JOIN gpu_counter_track t ON t.id = g.track_id ORDER BY 1, 2"
    ) == [
        ("plain", 0, None, None), ("plain", 100, "Mine", None),
        ("reads", 5, "Memory", "traffic"), ("reads", 6, None, None),
    ]


def test_a_backward_row_gets_its_value_many_segments_later(daemon):
    count, step = 10_000, 200_000
    fast = range(2, 12)
    session = daemon.ingest(
        describe_counters(counter_spec(1, "rare"), *[counter_spec(i, f"fast{i}") for i in fast]),
        samples(1, {1: 5}),
        *[samples(i * step, dict.fromkeys(fast, i)) for i in range(count)],
        samples(count * step, {1: 7}),
    )
    assert session.rows("SELECT value FROM counter WHERE ts = 1") == [(7,)]
    assert session.rows(
        f"SELECT count(*), count(value), sum(value = ts / {step} + 1) FROM counter"
    ) == [(count * 10 + 2, (count - 1) * 10 + 1, (count - 1) * 10)]


def test_memory_totals_are_kept_for_the_gpu_and_for_each_process(daemon):
    def total(ts, pid, size):
        return packet(ts, f71=message(f1=0, f2=pid, f3=size))

    def kernel_total(ts, pid, size):
        return ftrace(ts, f340=message(f1=0, f2=pid, f3=size))

    session = daemon.ingest(
        total(10, 0, 2**40), total(10, 7, 100), kernel_total(20, 0, 5), kernel_total(20, 7, 200),
        kernel_total(30, 8, 300),
    )
    assert series(session, "t.type") == {
        "gpu_memory": [(10, 2**40), (20, 5)], "process_gpu_memory": [(10, 100), (20, 200)]
    }
    assert session.rows("SELECT name, unit FROM gpu_counter_track") == [("GPU Memory", "bytes")] * 2
    assert session.column("SELECT pid FROM process_counter_track JOIN process USING (upid)") == [7]


def test_every_source_of_frequency_is_in_kilohertz(daemon):
    session = daemon.ingest(
        ftrace(10, f332=message(f1=0, f2=100_000)), ftrace(20, f509=message(f1=200_000, f2=1)),
        packet(30, f129=message(f1=1, f2=300_000)), packet(40, f7=message(f17=[400, 500])),
        packet(50, f7=message(f17=packed([600, 700]))),
    )
    assert by_gpu(session) == {
        0: [(10, 100_000), (40, 400_000), (50, 600_000)],
        1: [(20, 200_000), (30, 300_000), (40, 500_000), (50, 700_000)],
    }
    assert session.rows("SELECT DISTINCT name, type, unit FROM gpu_counter_track") == [
        ("gpufreq", "gpu_frequency", "kHz")
    ]
