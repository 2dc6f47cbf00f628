"""`cpu` and `sched`: each equals a plain computation over SQL's rows, whatever the window."""

import bisect
import random
from collections import defaultdict
from fractions import Fraction

import pytest

from ftrace import (BLOCKED, RUNNABLE, SLEEPING, CompactSwitch, CompactWaking, blocked_reason,
                    bundle, cpu_frequency, free, kernel, process, process_tree, sample, switch,
                    thread, waking)
from harness import simulate
from live import started
from wire import message, packet

PREEMPTED, DEAD = 0x100, 0x10
STATE_COLUMNS = ("running_ns", "runnable_ns", "preempted_ns", "blocked_ns", "sleeping_ns",
                 "other_ns")


def report(session, *arguments):
    return session.daemon.records(*arguments, "--session", session.name)


def nearest(fraction):
    return int(fraction + Fraction(1, 2))


def percentile(values, percent):
    if not values:
        return None
    values = sorted(values)
    whole, part = divmod(Fraction(percent * (len(values) - 1), 100), 1)
    return nearest(values[whole] + part * (values[min(whole + 1, len(values) - 1)] - values[whole]))


def cpu_info(*capacities):
    return packet(f67=message(f1=[message(f3=capacity) for capacity in capacities]))


class Model:
    """The session's rows, and the reports' rules applied to them one row at a time."""

    def __init__(self, session):
        self.session = session
        (self.start, self.end), = session.rows("SELECT * FROM trace_bounds")
        self.slices = session.rows("SELECT ts, dur, cpu, utid FROM sched")
        self.states = session.rows(
            "SELECT ts, dur, utid, state, io_wait, waker_utid FROM thread_state")
        self.threads = {utid: rest for utid, *rest in session.rows(
            "SELECT utid, tid, pid, is_idle, coalesce(thread.end_ts, process.end_ts)"
            " FROM thread LEFT JOIN process USING (upid)")}
        self.clusters = dict(session.rows(
            "SELECT cpu, cluster_type FROM android_cpu_cluster_mapping"))
        self.frequencies = defaultdict(list)
        for cpu, ts, khz in session.rows(
                "SELECT cpu, ts, value FROM counter JOIN cpu_counter_track t ON t.id = track_id"
                " WHERE name = 'cpufreq' ORDER BY ts"):
            self.frequencies[cpu].append((ts, khz))

    def window(self, generator):
        """Edges fall on events as often as between them."""
        edges = sorted(generator.choice([generator.choice(self.slices)[0],
                                         generator.randint(self.start, self.end)])
                       for _ in range(2))
        if generator.random() < 0.3:
            edges[1] = min(edges[0] + generator.choice([1, 50, 10**5]), self.end)
        return edges

    def clocked(self, cpu, start, end):
        samples = self.frequencies[cpu]
        first = max(bisect.bisect(samples, (start, float("inf"))) - 1, 0)
        for i in range(first, len(samples)):
            if samples[i][0] >= end:
                break
            until = samples[i + 1][0] if i + 1 < len(samples) else end
            yield min(until, end) - max(samples[i][0], start), samples[i][1]

    def cpu(self, key, since, until, limit, cpus=None):
        newest = {cpu: index for index, (_, _, cpu, _) in enumerate(self.slices)}
        sums = defaultdict(lambda: defaultdict(int))
        for index, (ts, dur, cpu, utid) in enumerate(self.slices):
            start, end = max(ts, since), min(ts + dur, until)
            if cpus and cpu not in cpus:
                continue
            if dur < 0:
                if newest[cpu] == index and until > start and not self.threads[utid][2]:
                    sums[key(utid, cpu)]["open_ns"] += until - start
            elif self.threads[utid][2]:
                sums[key(utid, cpu)]["idle_ns"] += max(end - start, 0)
            elif end > start or (dur == 0 and since <= ts < limit):
                total = sums[key(utid, cpu)]
                total["cpu_ns"] += end - start
                total["slices"] += 1
                for length, khz in self.clocked(cpu, start, end):
                    total["clocked"] += length
                    total["khz_ns"] += length * khz
        return sums

    def sched(self, key, since, until, limit):
        newest = {row[2]: index for index, row in enumerate(self.states)}
        sums, latencies = defaultdict(lambda: defaultdict(int)), defaultdict(list)
        for index, (ts, dur, utid, state, io_wait, waker) in enumerate(self.states):
            part = min(ts + dur, until) - max(ts, since)
            if dur < 0:
                if newest[utid] == index and self.threads[utid][3] is None and until > ts:
                    sums[key(utid)]["open_ns"] += until - max(ts, since)
                continue
            if state == "R" and waker is not None and since <= ts + dur < limit:
                latencies[key(utid)].append(dur)
            column = {"Running": "running_ns", "R": "runnable_ns", "R+": "preempted_ns",
                      "S": "sleeping_ns", "I": "sleeping_ns"}.get(state)
            column = column or ("blocked_ns" if "D" in (state or "") else "other_ns")
            if part > 0:
                sums[key(utid)][column] += part
                sums[key(utid)]["io_wait_ns"] += part * (column == "blocked_ns" and io_wait == 1)
        rows = []
        for group in sums.keys() | latencies.keys():
            values = latencies[group]
            numbers = [sums[group][name] for name in (*STATE_COLUMNS, "io_wait_ns", "open_ns")]
            if any(numbers) or values:
                rows.append((group[0], *numbers, len(values), percentile(values, 50),
                             percentile(values, 99), max(values, default=None)))
        return rows

    def check(self, generator, is_whole):
        since, until = (self.start, self.end) if is_whole else self.window(generator)
        window = () if is_whole else ("--since", since, "--until", until)
        edges = (since, until, until + is_whole)
        self.check_owners(window, edges, generator.choice([None, None, {0, 2, 3}]))
        self.check_places(window, edges)
        for by, key in (("thread", lambda utid: (self.threads[utid][0], utid)),
                        ("process", lambda utid: (self.threads[utid][1],))):
            rows = report(self.session, "sched", "--by", by, *window)
            assert [row["runnable_ns"] for row in rows] == sorted(
                (row["runnable_ns"] for row in rows), reverse=True)
            got = [(row["tid" if by == "thread" else "pid"], *(row[name] for name in STATE_COLUMNS),
                    row["io_wait_ns"] or 0, *list(row.values())[-6:-1]) for row in rows]
            assert sorted(got, key=repr) == sorted(self.sched(key, *edges), key=repr), window

    def check_owners(self, window, edges, cpus):
        for by, columns, key in (
            ("thread", ["tid"], lambda utid, _: (self.threads[utid][0], utid)),
            ("process,cluster", ["pid", "cluster"],
             lambda utid, cpu: (self.threads[utid][1], self.clusters[cpu])),
        ):
            sums = self.cpu(key, *edges, cpus)
            everyone = sum(total["cpu_ns"] for total in sums.values())
            wanted = [(*group[:len(columns)], total["cpu_ns"], total["slices"], total["open_ns"])
                      for group, total in sums.items() if total["slices"] or total["open_ns"]]
            rows = report(self.session, "cpu", "--by", by, *window,
                          *(["--cpu", "0,2-3"] if cpus else []))
            got = [tuple(row[name] for name in (*columns, "cpu_ns", "slices", "open_ns"))
                   for row in rows]
            assert sorted(got, key=repr) == sorted(wanted, key=repr), window
            for row in rows:
                if row["cpu_ns"]:
                    assert row["share_pct"] == pytest.approx(100 * row["cpu_ns"] / everyone)
                    assert row["core_pct"] == pytest.approx(
                        100 * row["cpu_ns"] / (edges[1] - edges[0]))
                    assert row["mean_ns"] == nearest(Fraction(row["cpu_ns"], row["slices"]))

    def check_places(self, window, edges):
        for by, key in (("cpu", lambda _, cpu: cpu),
                        ("cluster", lambda _, cpu: self.clusters[cpu])):
            wanted = {
                group: (total["cpu_ns"], total["slices"], total["idle_ns"], total["open_ns"],
                        pytest.approx(total["khz_ns"] / total["clocked"], rel=1e-5)
                        if total["clocked"] else None)
                for group, total in self.cpu(key, *edges).items() if any(total.values())}
            got = {row[by]: tuple(row[name] for name in
                                  ("cpu_ns", "slices", "idle_ns", "open_ns", "mean_khz"))
                   for row in report(self.session, "cpu", "--by", by, *window)}
            assert got == wanted, window


def unruly_trace(generator, count):
    """Ties, missed switches, reasons that come late, and threads that sleep through segments."""
    tids = list(range(10, 40))
    parts = [cpu_info(100, 100, 500, 900), kernel("5.10"),
             process_tree(1, [process(10, 1, "a"), process(20, 1, "b")],
                          [thread(tid, tid // 10 * 10) for tid in tids[:20]])]
    current, ts = [0] * 4, 100
    for _ in range(count // 50):
        events = [[] for _ in current]
        for _ in range(50):
            ts += generator.choice([0, 0, 1, 7, 300])
            cpu, roll = generator.randrange(4), generator.random()
            tid = generator.choice(tids if generator.random() < 0.0005 else tids[::2])
            if roll < 0.5:
                prev = current[cpu] if roll > 0.005 else generator.choice(tids[::2])
                current[cpu] = generator.choice([tid, tid, 0])
                state = generator.choice([RUNNABLE, SLEEPING, BLOCKED, PREEMPTED, DEAD])
                events[cpu].append(switch(ts, prev, current[cpu], state))
            elif roll < 0.8:
                events[cpu].append(waking(ts, current[cpu], tid))
            elif roll < 0.98:
                events[cpu].append(blocked_reason(ts, tid, generator.randrange(2)))
            else:
                events[cpu].append(cpu_frequency(ts, generator.randrange(3), 1000 + tid))
        parts += [bundle(cpu, *some) for cpu, some in enumerate(events)]
    return parts


@pytest.mark.parametrize("profile", ["compact", "plain", "unruly"])
def test_reports_equal_a_computation_over_the_rows(daemon, profile):
    generator = random.Random(profile)
    if profile == "unruly":
        session = daemon.ingest(*unruly_trace(generator, 100_000))
    else:
        session = daemon.ingest(simulate("--profile", profile, "--duration", "1200ms", "--seed", 7))
    model = Model(session)
    for attempt in range(7):
        model.check(generator, is_whole=attempt == 0)


def test_a_live_session_is_reported_as_far_as_it_has_come(daemon):
    generator = random.Random(5)
    parts = unruly_trace(generator, 50_000)
    with started(daemon) as session:
        for half in (parts[:len(parts) // 2], parts[len(parts) // 2:]):
            session.write(*half)
            Model(session).check(generator, is_whole=True)


def test_cpus_that_are_described_last_still_sort_time_into_clusters(daemon):
    parts = unruly_trace(random.Random(1), 40_000)
    with started(daemon) as session:
        session.write(*parts[1:])
        assert {row["cluster"]
                for row in report(session, "cpu", "--by", "process,cluster")} == {None}
        session.write(parts[0])
        late = report(session, "cpu", "--by", "process,cluster")
    assert late == report(daemon.ingest(*parts), "cpu", "--by", "process,cluster")
    assert [(row["cluster"], row["cpus"]) for row in report(session, "cpu", "--by", "cluster")][0] \
        == ("little", "0-1")


def test_past_a_million_wakeups_percentiles_are_close_and_say_so(daemon):
    session = daemon.ingest(simulate("--profile", "compact", "--size", "80M", "--duration", "1h"))
    done = daemon.ctl("sched", "--by", "process", "--session", session.name)
    assert "within 1%" in done.stderr
    rows = report(session, "sched", "--by", "process")
    assert sum(row["wakeups"] for row in rows) > 1_000_000
    (exact,) = report(session, "sched", "--by", "process", "--pid", rows[0]["pid"])
    assert rows[0] == exact | {name: pytest.approx(exact[name], rel=0.01)
                               for name in ("latency_p50_ns", "latency_p99_ns")}


def test_a_spinning_thread_shows_as_open_and_an_ended_one_does_not(daemon):
    session = daemon.ingest(bundle(
        0, switch(100, 0, 7), switch(200, 7, 8, DEAD), free(250, 7), cpu_frequency(1200, 0, 5)))
    assert [(row["tid"], row["cpu_ns"], row["open_ns"], row["mean_ns"])
            for row in report(session, "cpu", "--by", "thread")] == [(7, 100, 0, 100),
                                                                     (8, 0, 1000, None)]
    assert [(row["tid"], row["open_ns"], row["io_wait_ns"]) for row in report(session, "sched")] \
        == [(7, 0, None), (8, 1000, None)]


def test_filters_choose_rows_but_leave_shares_alone(daemon):
    session = daemon.ingest(
        process_tree(1, [process(7, 1, "game"), process(8, 1, "shell")], [thread(9, 7, "Render")]),
        bundle(0, switch(100, 0, 7), switch(200, 7, 9), switch(400, 9, 8), switch(500, 8, 0)))
    for chosen, share in ((["--process", "ga*"], 75), (["--pid", 8], 25), (["--name", "Ren*"], 50),
                          (["--tid", 7, "--tid", 9], 75), (["--limit", 1], 75)):
        assert [row["share_pct"] for row in report(session, "cpu", *chosen)] == [share]
    (row,) = report(session, "cpu", "--by", "cpu", "--pid", 8)
    assert (row["cpu_ns"], row["busy_pct"]) == (100, 25)
    assert report(session, "cpu", "--machine", 1) == []


@pytest.fixture(scope="module")
def wakeups(daemon):
    """On CPU 0, 1 wakes 2, which on CPU 1 wakes 3. The filler parts them by several segments."""
    filler = [CompactSwitch(1000 + i, 50 + i % 2) for i in range(100_000)]
    return daemon.ingest(
        bundle(0, CompactSwitch(1, 0), CompactWaking(5, 1), CompactSwitch(10, 1, name="one"),
               CompactWaking(20, 2), CompactWaking(21, 4, flags=8), CompactSwitch(200_000, 3),
               CompactSwitch(200_100, 4, RUNNABLE), CompactSwitch(200_200, 3),
               CompactSwitch(200_300, 9)),
        bundle(1, CompactSwitch(1, 0), CompactSwitch(30, 2, name="two"), CompactWaking(40, 3),
               CompactSwitch(300_000, 0)),
        bundle(2, *filler))


def test_a_chain_follows_wakers_back(wakeups):
    chain = report(wakeups, "sched", "--at", 200_050, "--tid", 3, "--chain", 9)
    assert [tuple(row[name] for name in ("ts", "dur_ns", "cpu", "tid", "reason", "wakeup_ts",
                                         "latency_ns", "waker_tid", "waker_thread", "waker_cpu"))
            for row in chain] == [
        (200_000, 100, 0, 3, "thread", 40, 199_960, 2, "two", 1),
        (30, 299_970, 1, 2, "thread", 20, 10, 1, "one", 0),
        (10, 199_990, 0, 1, "idle", 5, 5, None, None, None),
    ]
    assert report(wakeups, "sched", "--at", 200_050, "--tid", 3) == chain[:1]
    assert report(wakeups, "sched", "--at", 200_050, "--cpu", 1) == chain[1:2]


@pytest.mark.parametrize("ts, tid, reason, dur", [
    (200_100, 4, "irq", 100), (200_299, 3, "preempted", 100), (250_000, 9, "unknown", None)])
def test_each_reason_for_running(wakeups, ts, tid, reason, dur):
    (row,) = report(wakeups, "sched", "--at", ts, "--cpu", 0)
    assert (row["tid"], row["reason"], row["dur_ns"], row["waker_tid"]) == (tid, reason, dur, None)


def test_a_thread_that_was_not_running_has_no_slice(wakeups):
    done = wakeups.daemon.ctl("sched", "--at", 200_150, "--tid", 3, "--format", "jsonl",
                              "--session", wakeups.name)
    assert done.stdout == "" and "no such slice" in done.stderr


@pytest.mark.parametrize("command", ["cpu", "sched"])
def test_without_scheduling_the_data_source_is_named(daemon, command):
    session = daemon.ingest(sample(10, 5))
    done = daemon.ctl(command, "--session", session.name, "--format", "jsonl")
    assert done.stdout == "" and "linux.ftrace" in done.stderr
