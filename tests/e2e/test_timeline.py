"""The timeline's tables, against SQL and the reports."""

import itertools
import json
import random
from collections import Counter

import pytest

from ftrace import bundle, cpu_frequency, process, process_tree, switch
from gpu_packets import legacy_names, stage
from harness import simulate
from limited import CAPPED, running
from test_retention import SECOND, Rig, horizon

TABLES = "totals slices stages frames splits spans tracks threads texts window".split()


def rows_of(table):
    columns = {}
    for name, cells in table.items():
        column = columns[name] = []
        for cell in cells:
            column += column[-1:] * cell[0] if isinstance(cell, list) else [cell]
    if "offset_ns" in columns:
        columns["offset_ns"] = list(itertools.accumulate(columns["offset_ns"]))
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


class Page:
    def __init__(self, session, *options):
        done = session.daemon.ctl("timeline", "--session", session.name, "-o", "-", *options)
        self.html, self.notes = done.stdout, done.stderr
        tables = json.loads(self.html.split('type="application/json">')[1].split("</script>")[0])
        vars(self).update(zip(TABLES, map(rows_of, tables), strict=True))
        (self.window,) = self.window
        self.since = int(self.window["since"])
        self.tracks = {row["track"]: row for row in self.tracks}
        self.threads = {row["utid"]: row for row in self.threads}

    def text(self, number):
        return None if number is None else self.texts[number]["text"]

    def spans_of(self, name):
        return [(self.since + row["offset_ns"], row["dur_ns"], row["mean"]) for row in self.spans
                if self.tracks[row["track"]]["name"] == name]


@pytest.fixture(scope="module")
def phone(daemon):
    return daemon.ingest(simulate("--duration", "2s", "--seed", 3))


def windows(session, count, longest):
    start, end = session.rows("SELECT * FROM trace_bounds")[0]
    chance = random.Random(longest)
    for _ in range(count):
        since = chance.randrange(start, end - longest)
        yield since, since + chance.randrange(longest // 50, longest)


def test_rows_that_touch_the_window_are_drawn(phone):
    for since, until in windows(phone, 4, 20_000_000):
        page = Page(phone, "--since", since, "--until", until)
        touches = f"ts < {until} AND ts + dur > {since}"
        assert sorted(
            (page.tracks[row["track"]]["position"], since + row["offset_ns"], row["dur_ns"],
             row["utid"]) for row in page.slices
        ) == sorted(phone.rows("SELECT cpu, ts, dur, utid FROM sched JOIN thread USING (utid)"
                               f" WHERE {touches} AND NOT is_idle"))
        assert sorted(
            (since + row["offset_ns"], row["dur_ns"], page.text(row["name_text"]))
            for row in page.stages
        ) == sorted(phone.rows(f"SELECT ts, dur, name FROM gpu_slice WHERE {touches}"))
        assert sorted(
            (since + row["offset_ns"], row["dur_ns"], row["frame"]) for row in page.frames
        ) == sorted(
            (row["ts"], row["dur_ns"], row["frame"])
            for row in phone.daemon.records("frames", "--list", "--session", phone.name)
            if row["ts"] < until and row["ts"] + row["dur_ns"] >= since
        )
        assert len(page.splits) == len(page.frames)


def test_counters_are_those_of_the_report(phone):
    for since, until in windows(phone, 3, 30_000_000):
        window = "--since", since, "--until", until
        page, drawn = Page(phone, *window), {}
        for row in page.spans:
            drawn.setdefault(row["track"], []).append(row)
        told = [row for row in phone.daemon.records("counters", "--session", phone.name, *window)
                if row["covered_ns"] and row["name"] != "cpuidle"]
        assert sorted(
            (sum(row["dur_ns"] for row in rows), rows[0]["mean"], rows[-1]["mean"])
            for rows in drawn.values()
        ) == sorted((row["covered_ns"], row["first"], row["last"]) for row in told)


def test_wakers_are_those_of_sched_at(phone):
    reasons = set()
    for since, until in windows(phone, 3, 10_000_000):
        page = Page(phone, "--since", since, "--until", until)
        for row in page.slices[:12] + page.slices[-6:]:
            (told,) = phone.daemon.records(
                "sched", "--session", phone.name, "--at", since + row["offset_ns"],
                "--cpu", page.tracks[row["track"]]["position"])
            waker = page.threads.get(row["waker_utid"], {})
            reasons.add(told["reason"])
            assert (page.text(row["reason_text"]), waker.get("tid"), row["waker_cpu"]) == (
                told["reason"], told["waker_tid"], told["waker_cpu"])
            assert told["latency_ns"] in (None, row["wait_ns"])
    assert reasons >= {"thread", "preempted"}


def test_tracks_are_named_for_people(phone, daemon):
    names = {row["name"] for row in Page(phone).tracks.values()}
    assert names >= {"Cpu 0 (little)", "Cpu 7 (big)", "GPU com.example.racer", "Cpu 7 frequency"}
    nameless = daemon.ingest(legacy_names(["q"], ["s"], owner=(1, 77)),
                             stage(10, queue=0, kind=0, context=1))
    assert [row["name"] for row in Page(nameless).tracks.values()] == ["GPU 77"]


def test_coarse_totals_are_exact(phone):
    for since, until in windows(phone, 3, 1_900_000_000):
        page = Page(phone, "--since", since, "--until", until, "--detail", 100)
        assert "coarser resolution" in page.notes and page.window["cpu_resolution_ns"]
        step = page.window["totals_step_ns"]
        for offset in range(0, until - since, step):
            start, end = since + offset, min(since + offset + step, until)
            exact = dict(phone.rows(
                f"SELECT utid, sum(min(ts + dur, {end}) - max(ts, {start})) FROM sched JOIN thread"
                f" USING (utid) WHERE ts < {end} AND ts + dur > {start} AND dur > 0"
                " AND NOT is_idle GROUP BY utid"))
            sent = {row["utid"]: row["cpu_ns"] for row in page.totals if row["offset_ns"] == offset}
            assert sum(sent.values()) == sum(exact.values())
            assert all(exact[utid] == ns for utid, ns in sent.items() if utid is not None)


def test_coarse_tracks_keep_busy_time_and_extremes(phone):
    page = Page(phone, "--detail", 100)
    assert not page.stages and not page.frames and len(page.html) < 200_000
    busy, longest = Counter(), 0
    for row in page.spans:
        track = page.tracks[row["track"]]
        busy[track["kind"], track["pid"], track["position"]] += row["dur_ns"] - row["gaps_ns"]
        if track["kind"] in ("frames", "presents"):
            longest = max(longest, row["max"] or row["mean"])

    def report(*arguments):
        return phone.daemon.records(*arguments, "--session", phone.name)

    assert all(busy["gpu", row["pid"], None] == row["busy_ns"] for row in report("gpu"))
    assert all(busy["cpu", None, row["cpu"]] == row["cpu_ns"] for row in report("cpu", "--by=cpu"))
    assert longest == max(row["max_ns"] for row in report("frames"))


def test_what_began_many_segments_earlier_reaches_in(daemon):
    busy = [switch(1000 + 10 * i, 30 + i % 2, 31 - i % 2) for i in range(70_000)]
    session = daemon.ingest(
        process_tree(1, [process(10, 1, "spinner")]),
        bundle(0, switch(100, 0, 10), cpu_frequency(200, 0, 500_000)),
        *[bundle(1, *busy[i:i + 5000]) for i in range(0, len(busy), 5000)],
        bundle(0, switch(800_000, 10, 0)))
    page = Page(session, "--since", 690_000, "--until", 690_050)
    first = page.slices[0]
    assert (page.since + first["offset_ns"], first["dur_ns"]) == (100, 799_900)
    assert page.threads[first["utid"]]["process"] == "spinner"
    assert page.spans_of("Cpu 0 frequency") == [(690_000, 50, 500_000)]


def test_what_outlasts_retention_is_drawn():
    with running(*CAPPED) as daemon, Rig(daemon) as rig:
        start = rig.now - SECOND
        rig.write(bundle(0, switch(start, 0, 10), cpu_frequency(start, 0, 500_000)),
                  stage(start, 10**6 * SECOND))
        rig.expire_all_so_far()
        page = Page(rig)
        assert start < page.since <= horizon(rig)
        assert [(page.since + row["offset_ns"], row["dur_ns"])
                for row in page.slices + page.stages[:1]] == [(start, None), (start, 10**15)]
        assert page.spans_of("Cpu 0 frequency") == [(page.since, page.window["dur_ns"], 500_000)]


@pytest.mark.parametrize("options, complaint", [
    ([], "-o FILE.html"), (["-o", "-", "--detail", "5"], "from 100 to 1000000"),
])
def test_wrong_usage(phone, options, complaint):
    assert complaint in phone.daemon.ctl("timeline", *options, status=2).stderr


def test_a_failure_leaves_the_old_page(daemon, tmp_path):
    page = tmp_path / "page.html"
    page.write_text("old")
    daemon.ctl("timeline", "--session", "absent", "-o", page, status=1)
    assert page.read_text() == "old" and list(tmp_path.iterdir()) == [page]
