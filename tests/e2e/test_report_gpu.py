"""The gpu and log reports."""

import random

import pytest

from ftrace import bundle, process, process_tree, switch
from gpu_packets import gpu_log, legacy_names, object_name, process_exit, stage, submit
from gpu_reports import Oracle, notes, report, union
from harness import simulate
from live import LiveSession
from test_report_frames import frame
from wire import message

RENDER_PASS = 18
GROUPINGS = "process gpu queue stage pass submit".split()


def in_pass(handle):
    return message(f9=handle)


def named(*pairs):
    return process_tree(0, [process(pid, 1, name) for pid, name in pairs])


def awkward_trace(rng, count):
    """Stages that nest, tie, have no length or outlast many segments, on two GPUs, with passes that
    are renamed, submission ids that are reused or come late, and a pid that is reused."""
    packets = [named((10, "game"), (20, "game"), (30, "other")), legacy_names(["gfx", "compute"])]
    now = 1000
    for i in range(count):
        now += rng.choice([0, 1, 7, 40, 90])
        # Each process has stretches to itself, and stretches that it shares.
        pid = rng.choice([[10], [10, 20, 30, None], [20, 30]][i * 3 // count])
        submission = rng.choice([0, i // 300 % 12, i // 300 % 12, (i // 300 + 1) % 12])
        roll = rng.random()
        if roll < 0.004:
            packets.append(submit(now, 3, submission, process=pid))
        elif roll < 0.005:
            packets.append(object_name(now, pid, RENDER_PASS, rng.randrange(1, 4),
                                       rng.choice(["shadows", "shadows", "bloom", ""])))
        elif roll < 0.01:
            packets.append(gpu_log(now, rng.choice(["fence timeout", "ok", None]),
                                   rng.randrange(7), rng.choice(["kernel", "driver", None])))
        else:
            dur = rng.choice([0, 5, 20, 60, 150]) if roll < 0.9998 else rng.randrange(count * 10)
            packets.append(stage(
                now, dur, pid=pid, queue=rng.randrange(3), gpu=rng.choice([0, 0, 0, 1]),
                name=rng.choice(["Render", "Blit", "Binning"]), submission=submission,
                more=in_pass(rng.randrange(6)),
            ))
        if i == count * 5 // 6:
            packets.append(process_exit(now, 30))
    return packets


def check_random_reports(session, rng, rounds, filters):
    oracle = Oracle(session)
    for by in GROUPINGS:
        allowed = [each for each in filters if by != "submit" or not each.keys() & {"name", "gpu"}]
        for options in [{}] + [oracle.random_window(rng) | rng.choice(allowed)
                               for _ in range(rounds)]:
            assert report(session, "gpu", by=by, **options) == oracle.gpu(by, **options), options
    for log_filter in [{}, {"severity": "warning"}, {"tag": "k*"}, {"grep": "fence"}]:
        options = oracle.random_window(rng) | log_filter
        assert report(session, "log", **options) == oracle.log(**options), options


AWKWARD_FILTERS = [{}, {}, {"pid": 10}, {"pid": 30}, {"process": "game"}, {"gpu": 1},
                   {"name": "Render"}, {"name": "B*", "pid": 20}]


def test_reports_equal_plain_sql_on_awkward_stages(daemon):
    rng = random.Random(1)
    check_random_reports(daemon.ingest(*awkward_trace(rng, 40_000)), rng, 4, AWKWARD_FILTERS)


def test_reports_equal_plain_sql_on_a_simulated_phone(daemon):
    session = daemon.ingest(simulate("--profile", "gpu", "--duration", "3s"))
    filters = [{}, {"pid": 1100}, {"process": "*game[01]"}, {"name": "R*"}]
    check_random_reports(session, random.Random(2), 1, filters)


def test_reports_follow_a_live_session_and_its_late_stages(daemon):
    rng = random.Random(3)
    packets = awkward_trace(rng, 12_000)
    late = packets[5000:5200]
    with LiveSession(daemon) as session:
        for nth, part in enumerate([packets[:5000] + packets[5200:], late], 1):
            session.write(*part, gpu_log(nth, "sent", tag="test"))
            session.wait_for("SELECT count(*) FROM gpu_slice WHERE ts < 9", nth)
            check_random_reports(session, rng, 1, AWKWARD_FILTERS)


def test_busy_time_is_a_union_and_total_time_a_sum(daemon):
    session = daemon.ingest(
        named((10, "a")), stage(100, 50, pid=10), stage(110, 10, pid=10), stage(140, 30, pid=20),
        stage(190, 10), stage(200, 0, pid=10),
    )
    assert report(session, "gpu") == [
        (0, 10, "a", 50, 50, 60, 3), (0, 20, None, 30, 30, 30, 1), (0, None, None, 10, 10, 10, 1),
    ]
    assert report(session, "gpu", by="gpu") == [(0, 80, 80, 100, 5)]
    assert report(session, "gpu", by="gpu", since=120, until=160) == [(0, 40, 100, 50, 2)]
    assert report(session, "gpu", by="gpu", since=170, until=190) == []
    assert report(session, "gpu", by="gpu", since=130, until=130) == []
    assert report(session, "gpu", by="gpu", since=200) == [(0, 0, None, 0, 1)]


def test_a_stage_counts_long_after_it_began(daemon):
    session = daemon.ingest(
        stage(0, 10**6, pid=10), *[stage(10 * i, 5, pid=20) for i in range(30_000)]
    )
    assert report(session, "gpu", since=290_000, until=290_100) == [
        (0, 10, None, 100, 100, 100, 1), (0, 20, None, 50, 50, 50, 10)
    ]
    assert report(session, "gpu", by="gpu", since=500_000) == [(0, 500_000, 100, 500_000, 1)]
    assert report(session, "gpu", by="gpu", pid="10,20") == [(0, 10**6, 100, 1_150_000, 30_001)]


def test_stages_with_a_name_each_are_all_reported(daemon):
    session = daemon.ingest(*[stage(10 * i, 15, name=f"draw {i}") for i in range(9000)])
    rows = report(session, "gpu", by="stage")
    assert {row[3]: row[4] for row in rows} == {f"draw {i}": 15 for i in range(9000)}
    assert report(session, "gpu", by="gpu", name="draw 1?")[0][1] == 105


def test_too_many_groups_are_refused_but_can_be_filtered(daemon):
    stages = [stage(ts, 1, name=f"{ts:04}##") for ts in range(2600)]
    session = daemon.ingest(*[each.replace(b"##", b"%02d" % i)
                              for each in stages for i in range(100)])
    assert "over 250000 groups" in notes(session, "gpu", "--by", "stage", status=1)
    assert len(report(session, "gpu", by="stage", name="2599*")) == 100


def test_lengths_that_overflow_are_capped(daemon):
    session = daemon.ingest(*[stage(ts, 2**63 - 1) for ts in (0, 5, 9)])
    assert report(session, "gpu", by="gpu") == [(0, 2**63 - 1, 100, 2**63 - 1, 3)]


def test_a_pass_is_its_name_within_a_process_else_its_handle(daemon):
    session = daemon.ingest(
        object_name(1, 10, RENDER_PASS, 7, "shadows"),
        object_name(1, 10, RENDER_PASS, 8, "shadows"), object_name(1, 10, RENDER_PASS, 9, "bloom"),
        *[stage(100 * handle, handle + 1, pid=pid, more=in_pass(handle))
          for pid, handle in [(10, 7), (10, 8), (10, 9), (10, 5), (20, 7), (10, 0)]],
    )
    assert [(row[1], *row[3:6]) for row in report(session, "gpu", by="pass")] == [
        (10, None, "shadows", 17), (10, 9, "bloom", 10), (20, 7, None, 8), (10, 5, None, 6),
        (10, None, None, 1),
    ]


def test_a_submit_has_the_stages_of_its_id_until_that_is_reused(daemon):
    session = daemon.ingest(
        stage(95, 10, pid=10, submission=1), submit(100, 2, 1, process=10),
        stage(102, 20, pid=10, submission=1), stage(150, 7, pid=20, submission=1),
        submit(200, 2, 1, process=10), stage(230, 5, pid=10, submission=1),
        submit(300, 2, 0, process=10), stage(310, 5, pid=10, submission=0),
    )
    assert report(session, "gpu", by="submit") == [
        (100, 10, None, 1, -5, 27, 2), (200, 10, None, 1, 30, 5, 1), (300, 10, None, 0, None, 0, 0),
    ]
    assert report(session, "gpu", by="submit", since=100, until=101) == [
        (100, 10, None, 1, -5, 27, 2)
    ]


def test_a_submit_gets_stages_from_far_beyond_the_window(daemon):
    session = daemon.ingest(
        submit(10, 2, 1, process=10), object_name(70, 10, 0, 1, "") * 200_000,
        stage(9000, 40, pid=10, submission=1),
    )
    assert report(session, "gpu", by="submit", until=20) == [(10, 10, None, 1, 8990, 40, 1)]


def test_machines_stay_apart(daemon):
    session = daemon.ingest(stage(0, 10, pid=10), stage(5, 15, pid=10, seq=2, machine=77))
    assert report(session, "gpu", by="gpu") == [(0, 15, 75, 15, 1), (0, 10, 50, 10, 1)]
    assert report(session, "gpu", machine=1) == [(0, 10, None, 15, 75, 15, 1)]


def test_log_filters(daemon):
    session = daemon.ingest(
        *[gpu_log(10 + severity, f"level {severity}", severity, "driver") for severity in range(7)],
        gpu_log(5, None, 5, None),
    )
    assert [row[1] for row in report(session, "log", severity="warning")] == [
        "ERROR", "UNSPECIFIED", "WARNING", "ERROR", "UNKNOWN_SEVERITY"
    ]
    assert len(report(session, "log", severity="ERROR")) == 4
    assert report(session, "log", grep="l 3") == [(13, "INFO", "driver", "level 3")]
    assert report(session, "log", limit=1) == [(5, "ERROR", None, None)]
    assert len(report(session, "log", tag="*")) == 7


def test_a_long_log_comes_whole_and_in_order(daemon):
    lines = [(i // 3, "INFO", None, f"{i} " + "x" * 3000) for i in range(3000)]
    session = daemon.ingest(*[gpu_log(ts, text) for ts, _, _, text in lines])
    assert report(session, "log") == lines


@pytest.mark.parametrize("arguments, source", [
    (["gpu"], "gpu.renderstages"), (["gpu", "--by", "submit"], "vkQueueSubmit"),
    (["log"], "gpu.log"),
])
def test_a_missing_source_is_named(daemon, arguments, source):
    session = daemon.ingest(bundle(0, switch(10, 1, 2)))
    done = daemon.ctl(*arguments, "--session", session.name, "--format", "jsonl")
    assert done.stdout == "" and source in done.stderr


def test_submits_without_any_stages_have_unknown_work(daemon):
    session = daemon.ingest(submit(10, 2, 1, process=10))
    assert report(session, "gpu", by="submit") == [(10, 10, None, 1, None, None, None)]
    assert "gpu.renderstages" in notes(session, "gpu", "--by", "submit")


@pytest.mark.parametrize("arguments", [["gpu"], ["gpu", "--by", "submit"], ["log"]])
def test_only_a_loss_in_the_window_that_could_touch_the_gpu_counts(daemon, arguments):
    session = daemon.ingest(
        stage(10, 5), submit(10, 1, 1), gpu_log(10), stage(50, 2**63), stage(90, 5),
        bundle(0, switch(11, 1, 2)), bundle(0, switch(20, 2, 1), lost=True),
    )

    def lossy(*window):
        rows = daemon.records(*arguments, "--session", session.name, *window)
        return {row["lossy"] for row in rows}

    assert (lossy(), lossy("--until", 40)) == ({1}, {0})
    assert "slice_negative_duration" in notes(session, *arguments)


@pytest.mark.parametrize("arguments, complaint", [
    (["gpu", "--by", "thread"], "--by takes process, gpu, queue, stage, pass or submit"),
    (["gpu", "--by", "submit", "--name", "x"], "--name does not apply with --by submit"),
    (["log", "--severity", "loud"], "--severity takes verbose, debug"),
])
def test_wrong_usage(daemon, arguments, complaint):
    assert complaint in notes(daemon.ingest(stage(1), gpu_log(1)), *arguments, status=2)


def test_metrics_take_namesakes_as_one_process(daemon):
    session = daemon.ingest(*awkward_trace(random.Random(4), 20_000))
    oracle = Oracle(session)
    stages = [s for s in oracle.stages if s.gpu == 0 and oracle.processes[s.upid][1] == "game"]
    rows = daemon.records("metrics", "gpu*.busy_ns", "--session", session.name)
    for metric, subject, chosen in [
        ("gpu.busy_ns", "game", stages),
        ("gpu.pass.busy_ns", "game/shadows", [s for s in stages if s.pass_name == "shadows"]),
    ]:
        found = [(row["metric"], row["subject"], row["value"]) for row in rows]
        assert (metric, subject, union(s[:2] for s in chosen)) in found


def test_a_stage_that_outlasts_retention_still_counts(own_daemon):
    rng = random.Random(5)
    packets = [stage(0, 10**6, pid=10)]
    for ts in range(0, 40_000, 100):
        packets.append(object_name(ts, 20, 0, 1, rng.randbytes(50_000)))
        packets += [stage(ts + i, 1, pid=20) for i in range(0, 100, 2)]
    session = own_daemon.ingest(*packets, frame(39_000, 100, pid=10))
    own_daemon.stop()
    own_daemon.flags = ("--max-size", "16M")
    own_daemon.start()
    oracle = Oracle(session)
    assert 0 < oracle.start < 39_000
    for by in ["process", "gpu"]:
        assert report(session, "gpu", by=by) == oracle.gpu(by)
    assert report(session, "gpu")[0][1:5] == (10, None, 10**6 - oracle.start, 100)
    assert report(session, "frames", worst=1)[0][-2:] == (100, "gpu")
