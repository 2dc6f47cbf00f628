"""The memory and leaks reports."""

import random

import pytest

import ftrace
from gpu_packets import (
    BIND, BUFFER, CREATE, DESTROY, DESTROY_BOUND, DRIVER, MEMORY, gpu_log, object_name,
    process_exit, vulkan,
)
from harness import simulate
from levels import gpu_memory, pick, random_window, report
from memory_model import Model
from terminal import Terminal
from wire import packet

MIB = 1 << 20
LEVELS = "start_bytes end_bytes peak_bytes mean_bytes allocs frees unmatched_frees"
LEAKS = "verdict growth_bytes bytes_per_s live_count live_bytes"
LISTED = "ts pid process kind type handle size_bytes age_ns function name"


def allocate(ts, handle, size, **fields):
    return vulkan(ts, MEMORY, CREATE, handle=handle, size=size, **{"kind": 1, **fields})


def free(ts, handle, **fields):
    return vulkan(ts, MEMORY, DESTROY, handle=handle, **fields)


def by_key(rows, key, values):
    found = dict(zip(pick(rows, key), pick(rows, values)))
    assert len(found) == len(rows)
    return found


def of_pid(expected, pid):
    return {key: values for key, values in expected.items() if pid in (None, key[0])}


def check_memory(session, model, window, options, rng):
    by_type, gpu = rng.random() < 0.5, rng.choice([None, None, None, 1])
    rows = report(session, "memory", by="type" if by_type else None, gpu=gpu, **options)
    got = by_key([{"type": None, **row} for row in rows], "pid process kind type", LEVELS)
    assert got == of_pid(model.memory(window, by_type, gpu), options["pid"]), options
    assert pick(rows, "end_bytes") == sorted(pick(rows, "end_bytes"), reverse=True)


def check_leaks(session, model, window, options, rng):
    freed_by = rng.choice([None, None, rng.randint(window.until, model.ts)])
    name, min_growth = rng.choice([None] * 4 + ["name3"]), rng.choice([None, 1, 50 * MIB])
    survivors = [
        (each, named) for each, named
        in model.survivors(window, window.limit if freed_by is None else freed_by + 1)
        if name in (None, named) and options["pid"] in (None, each.process[0])
    ]
    options = {**options, "freed_by": freed_by, "name": name}
    rows = report(session, "leaks", min_growth=min_growth, **options)
    expected = of_pid(model.leaks(window, survivors, min_growth or MIB), options["pid"])
    assert by_key(rows, "pid process kind", LEAKS) == {
        key: pytest.approx(values, rel=1e-12) for key, values in expected.items()
    }, options
    limit = rng.choice([None, 20, 20])
    listed = sorted(
        ((each.ts, *each.process, each.kind, each.type, each.handle, each.size,
          (freed_by or window.until) - each.ts, each.function, named) for each, named in survivors),
        key=lambda row: (-row[6], row[:6]),
    )
    assert pick(report(session, "leaks", list=True, limit=limit, **options), LISTED) == (
        listed[:limit]
    ), options


@pytest.mark.parametrize("seed, steps, pool_size, turns", [
    (1, 3000, 12, 40),
    (2, 24000, 3000, 10),  # too many live allocations for a checkpoint to carry
])
def test_they_equal_a_plain_computation_over_random_windows(daemon, seed, steps, pool_size, turns):
    rng = random.Random(seed)
    model = Model(rng, steps, pool_size)
    session = daemon.ingest(*model.parts, gpu_log(model.ts), gpu_log(1000))
    assert session.value("SELECT count(*) FROM counter") > steps * 6
    instants = [each.ts for each in model.allocations[::37]] + list(model.ended.values()) * 20
    for turn in range(turns):
        options, window = random_window(rng, 1000, model.ts, instants)
        if turn == 0:
            options, window = {}, window._make((1000, model.ts, model.ts + 1))
        options.update(pid=rng.choice([None, None, 10, 12]), trend=rng.choice([None, True]))
        check_memory(session, model, window, options, rng)
        check_leaks(session, model, window, options, rng)


def test_the_simulator_s_leak_is_found_and_its_tidy_process_is_not(daemon):
    session = daemon.ingest(simulate("--profile", "gpu", "--duration", "20s"))
    rows = [row for row in report(session, "leaks") if row["verdict"] != "no_growth"]
    assert pick(rows, "process kind verdict") == [
        ("com.example.maps", "bound", "growing"), ("com.example.maps", "device", "growing"),
        ("com.example.maps", "total", "growing"), (None, "total", "growing"),
    ]


def test_a_process_s_peak_is_of_the_sum_of_its_types(daemon):
    session = daemon.ingest(allocate(0, 1, 100), free(10, 1), allocate(20, 2, 70, kind=2),
                            allocate(30, 3, 40), free(35, 9), gpu_log(40))
    assert pick(report(session, "memory"), "kind " + LEVELS) == [
        ("device", 0, 110, 110, 70, 3, 1, 1)
    ]
    assert pick(report(session, "memory", by="type"), "type end_bytes peak_bytes") == [
        ("2", 70, 70), ("1", 40, 100), (None, 0, 0)
    ]


def test_a_total_is_unknown_before_its_first_sample_and_ends_with_its_process(daemon):
    session = daemon.ingest(gpu_log(0), gpu_memory(40, 10, 600), gpu_memory(40, 0, 900),
                            process_exit(60, 10), gpu_log(100))
    assert pick(report(session, "memory"), "pid kind " + LEVELS) == [
        (None, "total", None, 900, 900, 900, None, None, None),
        (10, "total", None, 0, 600, 200, None, None, None),
    ]
    assert pick(report(session, "memory", since=61), "pid start_bytes") == [(None, 900)]
    assert report(session, "memory", until=40) == []


def test_whole_gpus_of_different_machines_stay_apart(daemon):
    session = daemon.ingest(gpu_memory(10, 0, 5), gpu_memory(10, 0, 7, machine=9, seq=7))
    assert pick(report(session, "memory"), "end_bytes") == [(7,), (5,)]
    assert pick(report(session, "memory", machine=0), "end_bytes") == [(5,)]


@pytest.mark.parametrize("levels, verdict, growth", [
    ([9, 9, 1, 2, 2, 3, 3, 4], "growing", 2),
    ([0, 0, 1, 5, 2, 5, 3, 5], "no_growth", 2),  # a sawtooth, whose troughs stay under its peaks
    ([0, 0, 1, 1, 1, 1, 9, 9], "no_growth", 8),  # one step is a load, not a leak
    ([0, 0, 1, 1, 9, 9, 9, 9], "no_growth", 8),
    ([9, 8, 7, 6, 5, 4, 3, 2], "no_growth", -4),
])
def test_the_verdict_follows_the_lowest_levels(daemon, levels, verdict, growth):
    session = daemon.ingest(
        *[gpu_memory(i * 10**9, 10, level * MIB) for i, level in enumerate(levels)],
        gpu_log(8 * 10**9),
    )
    assert pick(report(session, "leaks"), LEAKS) == [
        (verdict, growth * MIB, growth * MIB / 4, None, None)
    ]
    assert pick(report(session, "leaks", min_growth="1025KiB"), "verdict") == [("no_growth",)]


def test_there_is_no_verdict_on_too_little(daemon):
    session = daemon.ingest(
        gpu_memory(0, 10, 5), gpu_memory(0, 11, 5), gpu_memory(30, 12, 5), gpu_memory(40, 12, 6),
        gpu_memory(0, 13, 5), process_exit(150, 13), gpu_memory(200, 11, 6),
    )
    assert pick(report(session, "leaks", until=100), "pid verdict growth_bytes") == [
        (10, "unknown", 0), (11, "no_growth", 0), (13, "unknown", 0), (12, "unknown", None)
    ]


def test_live_is_what_the_window_made_and_nothing_released(daemon):
    session = daemon.ingest(
        allocate(0, 1, 1), allocate(10, 2, 2), object_name(11, 10, 8, 2, "old"), free(12, 2),
        allocate(14, 2, 4), allocate(15, 3, 8), object_name(16, 10, 8, 3, "atlas"), free(30, 3),
        allocate(35, 4, 16), gpu_log(40),
    )

    def listed(**options):
        rows = report(session, "leaks", list=True, since=10, until=20, **options)
        return pick(rows, "ts handle size_bytes age_ns name")

    assert listed() == [(15, 3, 8, 5, "atlas"), (14, 2, 4, 6, None)]
    assert listed(freed_by=29, name="at*") == [(15, 3, 8, 14, "atlas")]
    assert listed(freed_by=30) == [(14, 2, 4, 16, None)]


def test_allocations_without_an_identity_are_neither_counted_live_nor_listed(daemon):
    session = daemon.ingest(
        vulkan(0, BUFFER, BIND, address=64, size=8, pid=10),
        vulkan(1, BUFFER, BIND, address=64, size=8, kind=1, pid=11),
        vulkan(2, BUFFER, BIND, address=72, size=4, kind=1, pid=11),
        vulkan(3, BUFFER, DESTROY_BOUND, address=72, size=4, kind=1, pid=11),
        vulkan(4, DRIVER, CREATE, size=2, scope=1, pid=12), gpu_log(100),
    )
    assert pick(report(session, "leaks"), "pid live_count live_bytes") == [
        (10, None, None), (11, 1, 8), (12, None, None)
    ]
    done = daemon.ctl("leaks", "--list", "--session", session.name, "--format", "csv")
    assert done.stdout.splitlines()[1:] == ["1,11,,bound,1,64,8,99,,,0"]
    assert "2 of the window's allocations cannot be listed" in done.stderr


def test_a_process_that_ended_is_pointed_out(daemon):
    session = daemon.ingest(allocate(0, 1, 5), process_exit(90, 10), gpu_log(100))
    assert pick(report(session, "memory"), "end_bytes allocs frees") == [(0, 1, 1)]
    assert "--until 90" in daemon.ctl("leaks", "--session", session.name).stderr


@pytest.mark.parametrize("command", [["memory"], ["leaks"], ["leaks", "--list"]])
def test_a_missing_source_is_named(daemon, command):
    without, later = daemon.ingest(gpu_log(10)), daemon.ingest(gpu_log(10), gpu_memory(50, 1, 1))
    done = daemon.ctl(*command, "--session", without.name, "--format", "jsonl")
    assert done.stdout == "" and "vulkan.memory_tracker" in done.stderr
    assert daemon.ctl(*command, "--session", later.name, "--until", 20).stderr == ""


def test_a_loss_takes_the_verdict_away_but_not_the_numbers(daemon):
    steps = [allocate(10 * i, i + 1, MIB) for i in range(21)]
    session = daemon.ingest(
        *steps[:15], packet(145, f42=1), *steps[15:],
        ftrace.bundle(0, ftrace.cpu_idle(20, 0, 1)),
        ftrace.bundle(0, ftrace.cpu_idle(30, 0, 2), lost=True),
    )
    assert pick(report(session, "leaks"), "verdict growth_bytes lossy") == [
        ("unknown", 10 * MIB, 1)
    ]
    assert pick(report(session, "leaks", until=120), "verdict lossy") == [("growing", 0)]
    assert pick(report(session, "memory"), "end_bytes lossy") == [(21 * MIB, 1)]


@pytest.mark.parametrize("arguments, complaint", [
    (["leaks", "--freed-by", "5"], "--freed-by is before the window's end"),
    (["leaks", "--list", "--min-growth", "1"], "does not apply with --list"),
    (["leaks", "--min-growth", "lots"], "takes a size"),
    (["memory", "--by", "heap"], "process or type"),
])
def test_wrong_usage(daemon, arguments, complaint):
    session = daemon.ingest(allocate(0, 1, 5), gpu_log(100))
    assert complaint in daemon.ctl(*arguments, "--session", session.name, status=2).stderr


@pytest.mark.parametrize("command", ["memory", "leaks"])
def test_a_terminal_gets_a_trend(daemon, command):
    session = daemon.ingest(gpu_log(0), *[allocate(20 * i, i, 5) for i in range(1, 9)])
    with Terminal(daemon.command(command, "--session", session.name), columns=200) as terminal:
        assert "▁▁▂▂▃▃▄▄▅▅▆▆▇▇██" in terminal.finish()


def test_metrics_add_up_namesakes_before_the_peak_is_taken(daemon):
    twins = [ftrace.process(pid, 1, "game") for pid in (10, 11)]
    session = daemon.ingest(
        ftrace.process_tree(0, twins), allocate(0, 1, 100), allocate(10, 1, 30, pid=11),
        free(20, 1), allocate(30, 2, 90, pid=11), free(40, 2, pid=11), allocate(40, 2, 1),
        gpu_log(50),
    )
    rows = daemon.records("metrics", "--session", session.name, "memory.*", "leaks.*.live_count")
    values = {row["metric"].split(".")[-1]: row["value"] for row in rows}
    assert {row["subject"] for row in rows} == {"game"}
    assert [values[name] for name in ("peak_bytes", "mean_bytes", "allocs", "live_count")] == [
        130, 82, 4, 2
    ]
