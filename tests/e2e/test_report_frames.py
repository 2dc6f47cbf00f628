"""The frames report."""

import itertools
import random

import pytest

from ftrace import BLOCKED, RUNNABLE, bundle, process, process_tree, switch, thread, waking
from gpu_packets import gpu_log, process_exit, stage, submit
from gpu_reports import MS, Oracle, notes, report
from harness import simulate
from live import LiveSession
from test_frames import (
    ACQUIRE, ACTUAL_SURFACE, EXPECTED_SURFACE, PRESENT, QUEUE, end, event, surface,
)
from wire import message, packet

NO_JANK, DISPLAY_HAL, APP_DEADLINE, STUFFING, DROPPED = 1, 8, 64, 128, 4
SPLIT = slice(10, None)
COOKIES = itertools.count(1000)


def frame(ts, dur, token=None, jank=NO_JANK, present=None, **fields):
    token = ts + 1 if token is None else token
    cookie = next(COOKIES)
    start = surface(ts, ACTUAL_SURFACE, cookie, token, f6=present, f9=jank, **fields)
    return start + end(ts + dur, cookie)


def presents(*times, layer="L"):
    return b"".join(event(ts, PRESENT, number, layer=layer) for number, ts in enumerate(times, 1))


def paced(lengths):
    times = [0]
    for length in lengths:
        times.append(times[-1] + length)
    return presents(*times)


def awkward_trace(rng, count):
    """Busy layers and sparse ones, frames that overlap, never end or span many segments."""
    packets = [process_tree(0, [process(10, 1, "game"), process(20, 1, "ui")])]
    now = 10**9
    for i in range(1, count):
        now += rng.choice([2, 4, 4, 5, 30]) * MS + rng.randrange(1000)
        rare = rng.random() < 0.002
        if rng.random() < 0.5:
            busy = ["view#1", "bar#2"] if i < count / 2 else ["view#9"]
            layer = "clock" if rare else rng.choice(busy)
            packets += [event(now, QUEUE, i, i % 3, layer),
                        event(now + MS, PRESENT, i, i % 3, layer),
                        event(now + rng.randrange(9 * MS), ACQUIRE, i, i % 3, layer)]
            continue
        layer, pid = ("TX - toast", 20) if rare else rng.choice([("TX - bar#2", 20), ("app", 10)])
        dur = rng.randrange(count * 5 * MS if rng.random() < 0.001 else rng.choice([9, 60]) * MS)
        jank = rng.choice([NO_JANK, DISPLAY_HAL, APP_DEADLINE, STUFFING])
        present = rng.choice([1, 1, 1, DROPPED])
        packets.append(frame(now, dur, i, jank, present, layer=layer, pid=pid))
        if rng.random() < 0.3:
            packets += [surface(now - rng.choice([1, 900]) * MS, EXPECTED_SURFACE, -i, i, pid),
                        end(now + 8 * MS, -i)]
        if rng.random() < 0.01:
            packets.append(surface(now, ACTUAL_SURFACE, -count - i, i, pid, layer))
        if rng.random() < 0.05:
            packets.append(stage(now, rng.randrange(90 * MS), pid=10))
    return packets


def check_random_reports(session, rng, rounds, filters):
    oracle = Oracle(session)
    for kind in [{}, {"slow": "20ms"}, {"worst": 6}, {"list": True, "limit": 40}]:
        for options in [kind] + [kind | oracle.random_window(rng) | rng.choice(filters)
                                 for _ in range(rounds)]:
            assert report(session, "frames", **options) == oracle.frames(**options), options
    return oracle


AWKWARD_FILTERS = [{}, {}, {"source": "buffer"}, {"source": "timeline"}, {"layer": "[ct]*"},
                   {"layer": "view*", "pid": 10}, {"layer": "clock", "pid": 20}, {"process": "ui"}]


def test_reports_equal_plain_sql_on_awkward_frames(daemon):
    rng = random.Random(1)
    session = daemon.ingest(*awkward_trace(rng, 12_000))
    oracle = check_random_reports(session, rng, 6, AWKWARD_FILTERS)
    every = sorted((each.ts, each.end - each.ts, each.layer, each in oracle.stutters)
                   for _, frames in oracle.selected_frames({}) for each in frames)
    assert [(*row[:3], row[7]) for row in report(session, "frames", list=True)] == every


def test_reports_equal_plain_sql_on_a_simulated_phone(daemon):
    session = daemon.ingest(simulate("--profile", "mixed", "--duration", "1500ms"))
    filters = [{}, {"source": "buffer"}, {"source": "buffer", "layer": "*game0*", "pid": 1000}]
    oracle = check_random_reports(session, random.Random(2), 3, filters)
    assert report(session, "frames", worst=9, tid=1100) == oracle.frames(worst=9, tid=1100)


def test_reports_follow_a_live_session_and_its_late_frames(daemon):
    rng = random.Random(3)
    packets = awkward_trace(rng, 4000)
    with LiveSession(daemon) as session:
        for nth, part in enumerate([packets[:900] + packets[1000:], packets[900:1000]], 1):
            session.write(*part, gpu_log(nth))
            session.wait_for("SELECT count(*) FROM gpu_slice WHERE ts < 9", nth)
            check_random_reports(session, rng, 1, AWKWARD_FILTERS)


def test_a_buffer_frame_runs_between_presents_and_belongs_where_it_ends(daemon):
    session = daemon.ingest(presents(100, 110, 130, 170))
    assert report(session, "frames") == [
        ("L", "buffer", None, None, 3, pytest.approx(3e9 / 70), 20, 36, 40, 40, 0, 0, None, None)
    ]
    rows = report(session, "frames", list=True, since=130, until=170)
    assert [(row[0], row[1], row[6]) for row in rows] == [(110, 20, 3)]


def test_timeline_fps_leaves_out_dropped_frames_and_stuffing_is_not_jank(daemon):
    session = daemon.ingest(
        frame(0, 50 * MS, jank=APP_DEADLINE), frame(100 * MS, 1, jank=STUFFING),
        frame(500 * MS, 1, jank=DISPLAY_HAL), frame(900 * MS, 1, present=DROPPED),
    )
    (row,) = report(session, "frames")
    assert (row[4:6], row[-3:]) == ((4, 4), (25, 2, 1))
    assert report(session, "frames", until=60 * MS)[0][4:6] == (1, None)


def test_each_layer_uses_its_timeline_if_it_has_one(daemon):
    session = daemon.ingest(
        presents(10, 20, layer="ui"), presents(10, 20, 30, layer="game"),
        frame(90, 5, layer="TX - ui"),
    )

    def layers(**options):
        return [row[:2] for row in report(session, "frames", **options)]

    assert layers() == [("game", "buffer"), ("TX - ui", "timeline")]
    assert layers(until=50) == [("game", "buffer")]
    assert layers(source="buffer") == [("game", "buffer"), ("ui", "buffer")]
    assert layers(layer="ui") == layers(pid=10) == [("TX - ui", "timeline")]
    assert "--layer with one --pid" in notes(session, "frames", "--pid", 10)


@pytest.mark.parametrize("usual, length, stutters", [
    (10 * MS, 14 * MS - 1, 0), (10 * MS, 14 * MS, 1), (50 * MS, 60 * MS, 0),
    (50 * MS, 60 * MS + 1, 1),
])
def test_a_stutter_passes_both_thresholds_by_neighbours_outside_the_window(
    daemon, usual, length, stutters
):
    session = daemon.ingest(paced([usual] * 3 + [length] + [usual] * 3))
    ts = 3 * usual + length
    (row,) = report(session, "frames", since=ts, until=ts + 1)
    assert (row[4], row[10]) == (1, stutters)


def test_buffer_frames_go_to_whichever_process_had_the_pid(daemon):
    session = daemon.ingest(
        process_tree(1, [process(10, 1, "first")]), process_exit(25, 10),
        process_tree(28, [process(10, 1, "second")]), presents(10, 20, 30, 40),
    )
    rows = report(session, "frames", layer="L", pid=10)
    assert [row[2:5] for row in rows] == [(10, "first", 2), (10, "second", 1)]
    assert "no process 99" in notes(session, "frames", "--layer", "L", "--pid", 99)


def running(cpu, tid, start, stop, state=1):
    return bundle(cpu, switch(start, 0, tid), switch(stop, tid, 0, state))


def test_a_frame_is_split_by_the_threads_that_worked_on_it(daemon):
    names = {11: "RenderThread", 12: "RenderThread", 13: "submitter", 14: "audio"}
    session = daemon.ingest(
        process_tree(1, [process(10, 1, "game")], [thread(t, 10, n) for t, n in names.items()]),
        running(0, 10, 50, 110, BLOCKED), bundle(0, waking(130, 0, 10)), running(0, 10, 140, 145),
        bundle(0, waking(190, 0, 10)),
        running(1, 11, 150, 152), running(2, 12, 155, 165), running(3, 13, 160, 170),
        running(4, 14, 100, 200), submit(161, 1, 1, process=10, tid=13),
        stage(90, 30, pid=10), stage(115, 10, pid=10), stage(150, 50, pid=20),
        frame(100, 100, token=7), surface(95, EXPECTED_SURFACE, 1, 7), end(180, 1),
    )
    (row,) = report(session, "frames", worst=1)
    assert row[9:] == (20, 30, 10, 20, 30, 10, 25, "mixed")
    assert report(session, "frames", worst=1, tid=14)[0][SPLIT] == (100, 0, 0, 0, 0, 25, "running")


@pytest.mark.parametrize("state, ran, gpu, jank, cause", [
    (1, 51, 50, NO_JANK, "running"), (1, 51, 51, NO_JANK, "mixed"), (1, 50, 0, NO_JANK, "mixed"),
    (1, 10, 51, NO_JANK, "gpu"), (1, 10, 50, NO_JANK, "sleeping"),
    (RUNNABLE, 10, 0, NO_JANK, "runnable"), (BLOCKED, 10, 0, APP_DEADLINE, "blocked"),
    (1, 90, 0, DISPLAY_HAL, "display"),
])
def test_the_cause_is_what_covers_more_than_half(daemon, state, ran, gpu, jank, cause):
    session = daemon.ingest(
        running(0, 10, 100, 100 + ran, state), running(0, 10, 300, 310), stage(100, gpu, pid=10),
        frame(100, 100, jank=jank),
    )
    assert report(session, "frames", list=True)[0][-1] == cause


def test_a_state_that_began_many_segments_before_the_frame_counts(daemon):
    others = [bundle(1, *[switch(ts + i, 20 + i % 2, 21 - i % 2) for i in range(1000)])
              for ts in range(100, 70_000, 1000)]
    session = daemon.ingest(
        running(0, 10, 1, 2, BLOCKED), *others, running(0, 10, 90_000, 90_001), frame(40_000, 50)
    )
    assert report(session, "frames", worst=1)[0][SPLIT] == (0, 0, 50, 0, 0, None, "blocked")


def test_gpu_time_comes_from_stages_else_from_the_layers_phases_else_is_null(daemon):
    session = daemon.ingest(
        process_tree(1, [process(20, 1, "untraced")]), stage(500, 5, pid=10),
        presents(100, 200), event(60, QUEUE, 1), event(130, ACQUIRE, 1),
        presents(100, 200, layer="M"),
    )
    for options, gpu in [({"layer": "L"}, 30), ({"layer": "L", "pid": 20}, 30),
                         ({"layer": "L", "pid": 10}, 0), ({"layer": "M"}, None)]:
        (row,) = report(session, "frames", list=True, **options)
        assert row[SPLIT] == (None, None, None, None, 100, gpu, "unknown")


def test_a_scheduling_loss_spoils_the_cause_but_not_the_summary(daemon):
    session = daemon.ingest(
        running(0, 10, 100, 190), bundle(0, switch(195, 0, 10), lost=True), frame(100, 100)
    )
    (summary,) = daemon.records("frames", "--session", session.name)
    (worst,) = daemon.records("frames", "--worst", 1, "--session", session.name)
    assert (summary["lossy"], worst["lossy"], worst["running_ns"], worst["cause"]) == (
        0, 1, 90, "unknown"
    )


def test_a_lost_frame_event_makes_the_summary_lossy(daemon):
    session = daemon.ingest(presents(10, 20, 30), packet(15, f57=message(f1=message(f2=PRESENT))))
    assert [row["lossy"] for row in daemon.records("frames", "--session", session.name)] == [1]


@pytest.mark.parametrize("trace, flags, source", [
    (gpu_log(1), [], "frametimeline or android.surfaceflinger.frame"),
    (gpu_log(1), ["--list"], "frametimeline or android.surfaceflinger.frame"),
    (presents(1, 2), ["--source", "timeline"], "android.surfaceflinger.frametimeline\n"),
    (frame(1, 2), ["--source", "buffer"], "android.surfaceflinger.frame\n"),
], ids=["summary", "list", "timeline", "buffer"])
def test_a_missing_source_is_named(daemon, trace, flags, source):
    done = daemon.ctl("frames", *flags, "--session", daemon.ingest(trace).name, "--format", "jsonl")
    assert done.stdout == "" and source in done.stderr


@pytest.mark.parametrize("flags, complaint", [
    (["--worst", 0], "--worst takes 1 to"), (["--worst", 10**9], "--worst takes 1 to"),
    (["--tid", 5], "--tid does not apply"), (["--list", "--slow", "5ms"], "--slow does not apply"),
    (["--source", "vsync"], "--source takes timeline or buffer"),
])
def test_wrong_usage(daemon, flags, complaint):
    assert complaint in notes(daemon.ingest(presents(1, 2)), "frames", *flags, status=2)


def test_metrics_take_the_layers_of_one_subject_together(daemon):
    session = daemon.ingest(
        frame(10, 1, layer="TX - game#7"), frame(20, 2, layer="TX - game#81", pid=11),
        frame(30, 3, layer="game#"), frame(40, 4, layer="TX - game2"),
    )
    rows = daemon.records("metrics", "frames.timeline.frames", "--session", session.name)
    assert {row["subject"]: row["value"] for row in rows} == {"game": 2, "game#": 1, "game2": 1}


def test_more_layers_than_a_checkpoint_carries(daemon):
    names = [f"layer{i}" for i in range(9000)]
    session = daemon.ingest(
        frame(1, 5, layer="TX - layer7"),
        *[event(ts, PRESENT, layer=name) for ts in (10, 20, 50) for name in names],
    )
    rows = report(session, "frames")
    assert {row[0]: row[4] for row in rows} == (
        {name: 2 for name in names if name != "layer7"} | {"TX - layer7": 1}
    )
