"""The counters report."""

import collections
import fnmatch
import math
import random

import pytest

import ftrace
from gpu_packets import counter_spec, describe_counters, gpu_log, samples
from harness import simulate
from levels import (
    assert_same_rows, counter_summary, gpu_memory, intervals, pick, random_window, report,
    residency,
)
from live import LiveSession
from rpc import Client
from terminal import Terminal

VALUES = "samples covered_ns min mean max first last sum max_gap_ns"
BACK, FORTH = 1, 2
TWO = describe_counters(counter_spec(BACK, "back", units=[7]),
                        counter_spec(FORTH, "forth", forward=True))


def both(*pairs):
    return TWO + b"".join(samples(ts, {BACK: value, FORTH: value}) for ts, value in pairs)


def summaries(session, **options):
    return pick(report(session, "counters", **options), VALUES)


def long_trace(rng):
    """Over four segments. Some counters are sampled seldom, stop early, or start late."""
    specs = [counter_spec(i, f"c{i}", forward=i % 3 == 0) for i in range(30)]
    parts, ts = [describe_counters(*specs)], 1000
    for step in range(6500):
        ts += rng.choice([0, 1, 700, 1000, 1000, 1300])
        active = [i for i in range(22) if rng.random() < 0.99]
        active += [22, 23, 24] * (step % 3100 == 5) + [25, 27] * (step < 900)
        active += [26] * (step > 5000) + [28] * (step == 3000)
        parts.append(samples(ts, {i: rng.randint(-2, 9) / 2 if i % 2 else rng.randint(0, 5)
                                  for i in active}))
        parts.append(ftrace.sample(ts, [rng.choice([300, 900, 1800]) for _ in range(2)], seq=2))
    return b"".join(parts)


@pytest.mark.parametrize("seed, make", [
    (1, long_trace),
    (2, lambda rng: simulate("--profile", "mixed", "--duration", "500ms", "--seed", 7)),
])
def test_it_equals_a_plain_computation_over_random_windows(daemon, seed, make):
    rng = random.Random(seed)
    session = daemon.ingest(make(rng))
    tracks, backward = collections.defaultdict(list), set()
    with Client(daemon) as client:
        for track, ts, value, looks_backward in client.rows(
            session, "SELECT track_id, ts, value, looks_backward FROM counter_sample"
        ):
            tracks[track].append((ts, value))
            backward |= {track} if looks_backward else set()
    described = session.rows(
        "SELECT t.id, t.name, t.unit, g.gpu_id, c.cpu, pid FROM counter_track t"
        " LEFT JOIN gpu_counter_track g USING (id) LEFT JOIN cpu_counter_track c USING (id)"
        " LEFT JOIN process_counter_track p USING (id) LEFT JOIN process USING (upid)"
    )
    (start, end), = session.rows("SELECT start_ts, end_ts FROM trace_bounds")
    instants = [ts for each in tracks.values() for ts, _ in each[::97]]
    for turn in range(40):
        options, window = random_window(rng, start, end, instants)
        _, name, _, *numbers = rng.choice(described[turn % 2 * 22:])
        name = rng.choice([name, name, name[:-1] + "[2-9]*", "*freq", None if turn < 6 else name])
        gpu, cpu, pid = (rng.choice([number, None]) for number in numbers)
        selected = [
            row for row in described if fnmatch.fnmatchcase(row[1], name or "*")
            and all(wanted in (None, has) for wanted, has in zip((gpu, cpu, pid), row[3:]))
        ]
        options.update(name=name, gpu=gpu, cpu=cpu, pid=pid)
        found = {track: intervals(tracks[track], window, track in backward)
                 for track, *_ in selected}
        got = report(session, "counters", trend=rng.choice([None, True]), **options)
        assert_same_rows(pick(got, "name unit gpu cpu pid " + VALUES), [
            (*row, *counter_summary(tracks[track], found[track], window, track in backward))
            for track, *row in selected
        ], options)
        got = report(session, "counters", residency=True, **options)
        assert_same_rows(pick(got, "name gpu cpu value dur_ns share_pct"), [
            (title, gpu, cpu, *each) for track, title, _, gpu, cpu, _ in selected
            for each in residency(found[track], window)
        ], options)


def test_a_value_covers_the_time_before_it_or_after_it(daemon):
    session = daemon.ingest(both((10, 5), (20, 7), (50, 9)), gpu_log(60))
    assert pick(report(session, "counters"), "name unit gpu cpu pid lossy") == [
        ("back", "B", 0, None, None, 0), ("forth", None, 0, None, None, 0)
    ]
    assert summaries(session) == [
        (3, 40, 7, 8.5, 9, 7, 9, 16, 30), (3, 50, 5, 7, 9, 5, 9, None, 30)
    ]
    assert summaries(session, since=15, until=30) == [
        (1, 15, 7, 125 / 15, 9, 7, 9, 6.5, 10), (1, 15, 5, 95 / 15, 7, 5, 7, None, 10)
    ]
    assert summaries(session, since=55) == [(0, 0) + (None,) * 7, (0, 5, 9, 9, 9, 9, 9, None, 5)]


def test_a_value_that_holds_for_no_time_is_only_a_sample(daemon):
    session = daemon.ingest(both((10, 1), (20, 99), (20, 2), (30, 50)))
    assert summaries(session) == [
        (4, 20, 50, 74.5, 99, 99, 50, 151, 10), (4, 20, 1, 1.5, 2, 1, 2, None, 10)
    ]


def test_a_counter_that_was_never_sampled_has_no_values(daemon):
    session = daemon.ingest(TWO, gpu_log(10), gpu_log(20))
    assert summaries(session) == [(0, 0) + (None,) * 7] * 2
    assert report(session, "counters", residency=True) == []


def test_a_value_that_is_no_number_covers_nothing(daemon):
    session = daemon.ingest(both((10, 1.0), (20, math.nan), (30, 3.0), (40, 5.0)))
    assert summaries(session) == [(4, 20, 3, 4, 5, 3, 5, 8, 10), (4, 20, 1, 2, 3, 1, 3, None, 10)]


def test_residency_is_in_order_of_value(daemon):
    session = daemon.ingest(*[ftrace.sample(ts, khz) for ts, khz in
                              [(0, 900), (10, 300), (40, 900), (50, 1800), (100, 300)]])
    assert pick(report(session, "counters", residency=True), "name cpu value dur_ns share_pct") == [
        ("cpufreq", 0, 300, 30, 30), ("cpufreq", 0, 900, 20, 20), ("cpufreq", 0, 1800, 50, 50)
    ]


def test_machines_and_processes_can_be_picked(daemon):
    session = daemon.ingest(
        ftrace.process_tree(5, [ftrace.process(10, 1, "game"), ftrace.process(11, 1, "menu")]),
        gpu_memory(10, 10, 1), gpu_memory(10, 11, 2), gpu_memory(10, 10, 3, machine=9, seq=7),
        gpu_log(20),
    )
    assert pick(report(session, "counters", process="g*"), "pid max") == [(10, 1)]
    assert pick(report(session, "counters", machine=1), "pid max") == [(10, 3)]


def test_a_live_session_is_followed(daemon):
    with LiveSession(daemon) as session:
        session.write(both((10, 5), (30, 7)))
        session.wait_for("SELECT count(*) FROM counter", 4)
        assert summaries(session, name="back") == [(2, 20, 7, 7, 7, 7, 7, 7, 20)]
        session.write(samples(20, {BACK: 1}))
        session.wait_for("SELECT count(*) FROM counter", 5)
        assert summaries(session, name="back") == [(3, 20, 1, 4, 7, 1, 7, 8, 10)]


def test_a_missing_source_is_named(daemon):
    done = daemon.ctl("counters", "--session", daemon.ingest(gpu_log(10)).name, "--format", "jsonl")
    assert done.stdout == "" and "gpu.counters" in done.stderr


def test_only_a_loss_that_could_touch_a_counter_marks_it(daemon):
    session = daemon.ingest(
        both((10, 5), (90, 7)), ftrace.sample(10, 300), samples(80, {99: 1}),
        ftrace.bundle(0, ftrace.cpu_idle(20, 0, 1)),
        ftrace.bundle(0, ftrace.cpu_idle(30, 0, 2), lost=True),
    )

    def lossy(name, **window):
        return pick(report(session, "counters", name=name, **window), "lossy")

    assert lossy("cpufreq", until=50) == lossy("back", since=50) == [(1,)]
    assert lossy("cpufreq", since=50) == lossy("back", until=50) == [(0,)]


def test_a_terminal_gets_a_trend(daemon):
    ramp = [ftrace.sample(10 * i, i // 2) for i in range(17)]
    command = daemon.command("counters", "--session", daemon.ingest(*ramp).name)
    with Terminal(command, columns=200) as terminal:
        assert "▁▁▂▂▃▃▄▄▅▅▆▆▇▇██" in terminal.finish()


def test_metrics_pool_the_counters_of_one_name(daemon):
    session = daemon.ingest(ftrace.sample(0, 100), ftrace.sample(10, [200, 900]), gpu_log(30))
    rows = daemon.records("metrics", "--session", session.name, "counters.*")
    values = {row["metric"].split(".")[-1]: row["value"] for row in rows}
    assert [values[name] for name in ("samples", "covered_ns", "min", "mean", "max", "first")] == [
        3, 50, 100, 460, 900, 100
    ]
