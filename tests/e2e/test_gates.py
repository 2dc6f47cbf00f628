"""Marks, metrics, check and compare."""

import json
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from devices import simulated
from ftrace import (BOOTTIME, REALTIME, bundle, clock, process, process_tree, sample, snapshot,
                    switch)
from harness import BUILD, TIMEOUT, Session, simulate, wait_until
from live import started
from wire import message, packet

MS = 10**6
PRESENT = 8


def presents(layer, lengths, start=MS):
    times = [start]
    for length in lengths:
        times.append(times[-1] + int(length))
    return [packet(ts, f57=message(f1=message(f1=i, f2=PRESENT, f3=layer, f5=1 + i % 3)))
            for i, ts in enumerate(times)]


def running(pid, start, end):
    return bundle(0, switch(start, 0, pid), switch(end, pid, 0))


def store(daemon, parts, *labels):
    name = daemon.new_name()
    flags = [word for label in labels for word in ("--label", label)]
    daemon.ctl("ingest", "-", "--name", name, *flags, input=b"".join(parts))
    return name


def test_a_mark_holds_what_arrived_between_its_edges(daemon):
    with started(daemon) as session:
        def ctl(*arguments, **how):
            return daemon.records(*arguments, "--session", session.name, **how)

        session.write(running(1, 100, 200))
        for number, tid in enumerate((2, 3), 1):
            ctl("mark", "begin", "level", "--label", f"try={number}")
            session.write(running(tid, 1000 * number, 1000 * number + 50))
            assert [row["tid"] for row in ctl("cpu", "--by", "thread", "--mark", "level")] == [tid]
            ctl("mark", "end", "level")
        session.write(running(4, 5000, 6000))
        assert [(row["mark"], row["number"], row["since"], row["until"], row["labels"])
                for row in ctl("mark")] == [
            ("level", 1, 201, 1051, "try=1"), ("level", 2, 1051, 2051, "try=2")]
        assert [(row["tid"], row["cpu_ns"]) for mark in ("level", "level#1")
                for row in ctl("cpu", "--by", "thread", "--mark", mark)] == [(3, 50), (2, 50)]
        assert ctl("cpu", "--mark", "level", "--skip", "959ns")[0]["cpu_ns"] == 40
        ctl("mark", "end", "level", status=1)
        ctl("cpu", "--mark", "other", status=1)
    assert "has ended" in daemon.ctl("mark", "begin", "x", "--session", session.name,
                                     status=1).stderr


def test_marks_survive_a_crash_and_one_left_open_is_inconclusive(own_daemon):
    with started(own_daemon, status=1) as session:
        session.write(running(1, 100, 200))
        own_daemon.ctl("mark", "begin", "whole")
        session.write(running(1, 300, 400))
        own_daemon.ctl("mark", "end", "whole")
        own_daemon.ctl("mark", "begin", "cut")
        session.write(running(1, 500, 600))
        session.value("SELECT count(*) FROM sched")
        own_daemon.kill()
    own_daemon.start()
    own_daemon.ctl("check", "cpu.cpu_ns <= 100", "--mark", "whole")
    own_daemon.ctl("check", "cpu.cpu_ns <= 100", "--mark", "cut", status=4)
    own_daemon.ctl("check", "cpu.cpu_ns <= 1s", status=4)
    own_daemon.ctl("check", "cpu.cpu_ns <= 1s", "--allow-loss")


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "echo --out; exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137),
    (["/no/such/program"], 127), (["true"], 0)])
def test_a_marked_command_passes_on_its_status(daemon, command, status):
    with started(daemon) as session:
        session.write(sample(5, 1))
        done = daemon.ctl("mark", "test", "--session", session.name, "--", *command, status=status)
        assert done.stdout == ("--out\n" if status == 7 else "")
        assert daemon.records("mark", "--session", session.name)[0]["until"] == 7


def test_a_terminated_command_still_ends_its_mark(daemon):
    with started(daemon) as session:
        session.write(sample(5, 1))
        command = daemon.command("mark", "t", "--session", session.name, "--",
                                 "sh", "-c", "echo; exec sleep 60")
        with subprocess.Popen(command, stdout=subprocess.PIPE) as marked:
            marked.stdout.readline()
            marked.terminate()
            assert marked.wait(TIMEOUT) == 128 + signal.SIGTERM
        assert daemon.records("mark", "--session", session.name)[0]["until"] is not None


def test_a_mark_has_the_device_flush_however_rarely_it_is_read(own_daemon):
    with simulated("--traced", "tcp:0") as target:
        own_daemon.ctl("attach", target, "--period", "1m", "--name", "phone")
        own_daemon.ctl("mark", "nap", "--", "sleep", "0.3")
        (mark,) = own_daemon.records("mark")
        assert mark["dur_ns"] >= 280 * MS
        latest = Session(own_daemon, "phone").value("SELECT max(ts) FROM sched")
        assert latest > mark["until"] - 50 * MS
        own_daemon.ctl("detach")


def test_on_a_stream_that_keeps_time_the_end_waits_for_the_data(daemon):
    with started(daemon) as session:
        session.write(snapshot(clock(BOOTTIME, 1000), clock(REALTIME, time.time_ns())),
                      running(1, 1000, 2000))
        daemon.ctl("mark", "begin", "m", "--session", session.name)
        time.sleep(0.2)
        with subprocess.Popen(daemon.command("mark", "end", "m", "--session", session.name),
                              stdout=subprocess.DEVNULL) as ending:
            until = wait_until(lambda: daemon.records("mark", "--session",
                                                      session.name)[0]["until"])
            assert until >= 200 * MS and ending.poll() is None
            session.write(running(1, 3000, until))
            assert ending.wait(TIMEOUT) == 0


def test_metrics_are_the_reports_numbers(daemon):
    name = store(daemon, [simulate("--duration", "500ms")], "build=7")
    rows = daemon.records("metrics", "--session", name)
    metrics = {(row["metric"], row["subject"]): row["value"] for row in rows}
    assert len(metrics) == len(rows) and {row["labels"] for row in rows} == {"build=7"}
    for command, prefix, subject, columns in (
        (["cpu"], "cpu", "process", ["cpu_ns", "core_pct"]),
        (["sched", "--by", "process"], "sched", "process", ["latency_p99_ns"]),
        (["gpu"], "gpu", "process", ["busy_pct", "stages"]),
        (["memory"], "memory.{kind}", "process", ["peak_bytes"]),
        (["leaks"], "leaks.{kind}", "process", ["growth_bytes"]),
        (["frames"], "frames.{source}", "layer", ["fps", "p99_ns"]),
    ):
        named = [row for row in daemon.records(*command, "--session", name)
                 if "racer" in str(row[subject])]
        assert named
        for row in named:
            key = re.sub(r"^TX - |#\d+$", "", row[subject])
            for column in columns:
                assert metrics[f"{prefix.format(**row)}.{column}",
                               key] == pytest.approx(row[column])
    header = daemon.ctl("metrics", "gpu.pass.*", "--session", name, "--format", "csv").stdout
    assert header.startswith("session,metric,subject,value,unit,lossy")
    assert "no metric 'gpu.idle'" in daemon.ctl("metrics", "gpu.idle", status=2).stderr


def test_namesakes_are_one_subject(daemon):
    name = store(daemon, [process_tree(1, [process(7, 1, "game"), process(8, 1, "game")]),
                          running(7, 100, 200), running(8, 300, 350),
                          *presents("TX - view#1", [10 * MS] * 3),
                          *presents("view#2", [20 * MS] * 2, start=100 * MS)])
    assert [(row["subject"], row["value"], row["unit"]) for row in
            daemon.records("metrics", "cpu.cpu_ns", "frames.*.frames", "--session", name)] \
        == [("game", 150, "ns"), ("view", 5, None)]


@pytest.fixture(scope="module")
def run(daemon):
    return store(daemon, presents("game[x]#0", [16 * MS] * 9 + [30 * MS]) +
                 presents("<ui>&\x07", [8 * MS] * 5))


@pytest.mark.parametrize("rule, status, verdicts", [
    ("frames.buffer.max_ns[game*] <= 30ms", 0, ["pass"]),
    ("frames.buffer.max_ns[game*] < 30 ms", 3, ["fail"]),
    ("frames.buffer.max_ns[game[x]]>=30000000", 0, ["pass"]),
    ("frames.buffer.max_ns > 0.02s", 3, ["pass", "fail"]),
    ("frames.*.fps [*ui*] ≥ 125 fps", 0, ["pass"]),
    ("frames.buffer.slow_pct <= 1%", 0, ["pass", "pass"]),
    ("frames.buffer.janky <= 0", 4, ["inconclusive", "inconclusive"]),
    ("frames.buffer.fps[other] > 1", 4, ["inconclusive"]),
    ("leaks.device.growth_bytes < -1.5MiB", 4, ["inconclusive"]),
])
def test_verdicts(daemon, run, rule, status, verdicts):
    rows = daemon.records("check", rule, "--session", run, status=status)
    assert [row["verdict"] for row in rows] == verdicts


@pytest.mark.parametrize("rule, complaint", [
    ("frames.buffer.p95_ns < 1ms", "no metric"), ("frames.buffer.fps = 60", "OP is"),
    ("frames.buffer.fps", "OP is"), ("frames.buffer.p99_ns < 16,7ms", "must be a number"),
    ("frames.buffer.p99_ns < 5MiB", "unit"), ("frames.buffer.fps > 5ms", "unit"),
    ("frames.buffer.fps[a > 5", "OP is"), ("cpu.core_pct < nan", "must be a number")])
def test_a_bad_rule_is_wrong_usage(daemon, run, rule, complaint):
    assert complaint in daemon.ctl("check", rule, "--session", run, status=2).stderr


@pytest.mark.parametrize("start, line_end", [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_rule_files_are_read_as_people_type_them(daemon, run, tmp_path, start, line_end):
    lines = ["# budgets", "", "  frames.buffer.max_ns [ game* ]\t<=\u00a040ms  # was 50", "   ",
             "frames.buffer.fps[*#*] > 1", "frames.buffer.frames>=5"]
    rules = tmp_path / "rules"
    rules.write_bytes((start + line_end.join(lines)).encode())
    rows = daemon.records("check", "-f", rules, "--session", run, status=4)
    assert [(row["limit"], row["verdict"]) for row in rows] == [
        (40 * MS, "pass"), (1, "inconclusive"), (5, "pass"), (5, "pass")]
    rules.write_bytes((start + line_end.join([*lines, "oops"])).encode())
    assert "line 7" in daemon.ctl("check", "-f", rules, status=2).stderr


def test_no_rules_are_no_pass(daemon, run):
    daemon.ctl("check", "-f", "-", "--session", run, input=b"# none\n", status=4)
    assert "UTF-16" in daemon.ctl("check", "-f", "-", input="a < 1".encode("utf-16"),
                                  status=1).stderr


def test_lossy_data_is_inconclusive_unless_allowed(daemon):
    name = store(daemon, [running(1, 100, 200), bundle(0, switch(300, 0, 1), lost=True)])
    for rule, status in (("cpu.cpu_ns < 1s", 0), ("cpu.cpu_ns > 1s", 3)):
        daemon.ctl("check", rule, "--session", name, status=4)
        daemon.ctl("check", rule, "--session", name, "--allow-loss", status=status)


def test_junit_has_a_case_for_each_row_and_names_stay_text(daemon, run, tmp_path):
    daemon.ctl("check", "frames.buffer.max_ns < 20ms", "gpu.busy_pct < 90", "--session", run,
               "--junit", tmp_path / "junit.xml", status=3)
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [(case.get("name"), case[0].tag) for case in suite] == [
        ("frames.buffer.max_ns[game[x]]", "failure"),
        ("frames.buffer.max_ns[<ui>&\\x07]", "system-out"), ("gpu.busy_pct", "error")]
    assert "30.0 ms" in suite[0][0].get("message")


def saved(tmp_path, name, metric, values, **more):
    path = tmp_path / f"{name}.json"
    path.write_text("".join(
        json.dumps([{"metric": metric, "subject": "s", "value": value, **more}])
        for value in values))
    return path


def test_the_interval_is_welchs(daemon, tmp_path):
    a = saved(tmp_path, "a", "gpu.busy_pct", [99, 100, 101])
    # With 2 degrees of freedom t is 4.30265273, with 4 it is 2.77644511.
    for values, margin in (([110] * 3, 4.30265273 / 3**0.5),
                           ([109, 110, 111], 2.77644511 * (2 / 3)**0.5)):
        (row,) = daemon.records("compare", a, saved(tmp_path, "b", "gpu.busy_pct", values),
                                status=3)
        assert (row["change_pct"], row["low_pct"], row["high_pct"]) == pytest.approx(
            (10, 10 - margin, 10 + margin), abs=1e-6)


@pytest.mark.parametrize("metric, b, more, verdict, status", [
    ("frames.buffer.fps", [110] * 3, {}, "improved", 0),
    ("frames.buffer.fps", [90] * 3, {}, "regressed", 3),
    ("cpu.core_pct", [90] * 3, {}, "improved", 0), ("cpu.core_pct", [104] * 3, {}, "same", 0),
    ("cpu.core_pct", [100, 106, 112], {}, "inconclusive", 4),
    ("cpu.core_pct", [200, 200, None], {}, "inconclusive", 4),
    ("cpu.core_pct", [200] * 3, {"lossy": 1}, "inconclusive", 4),
    ("counters.mean", [200] * 3, {}, None, 0)])
def test_compare_verdicts(daemon, tmp_path, metric, b, more, verdict, status):
    sides = saved(tmp_path, "a", metric, [100] * 3), saved(tmp_path, "b", metric, b, **more)
    assert [row["verdict"]
            for row in daemon.records("compare", *sides, metric, status=status)] == [verdict]


def test_compare_explains_a_side_that_it_cannot_use(daemon, tmp_path):
    good = saved(tmp_path, "a", "cpu.cpu_ns", [1, 2, 3])
    daemon.ctl("compare", good, good, status=4)  # a total, so by default there is no row
    assert "named or labelled" in daemon.ctl("compare", good, "build=none", status=1).stderr
    for name, text, complaint in (("b.csv", "session,metric\n", "--format json"),
                                  ("b.json", "[]\n[{\"metric\":", "line 2"),
                                  ("b.json", "{}", "a row needs")):
        (tmp_path / name).write_text(text)
        assert complaint in daemon.ctl("compare", good, tmp_path / name, status=1).stderr


def test_marks_and_saved_metrics_are_runs(daemon, tmp_path):
    with started(daemon) as session:
        session.write(sample(1, 1))
        for i, (build, length) in enumerate([("old", 100), ("new", 130)] * 3):
            daemon.ctl("mark", "begin", "lap", "--label", f"version={build}", "--session",
                       session.name)
            session.write(running(1, 1000 * (i + 1), 1000 * (i + 1) + length))
            daemon.ctl("mark", "end", "lap", "--session", session.name)
    baseline = tmp_path / "baseline.jsonl"
    baseline.write_text("".join(
        daemon.ctl("metrics", "--mark", f"lap#{n}", "--session", session.name, "--format",
                   form).stdout
        for n, form in ((1, "json"), (3, "jsonl"), (5, "json"))))
    for a in ("version=old", baseline):
        (row,) = daemon.records("compare", a, "version=new", "cpu.cpu_ns", status=3)
        assert (row["runs_a"], row["runs_b"], row["mean_a"], row["change_pct"]) == (3, 3, 100, 30)
    (row,) = daemon.records("compare", session.name, "lap", "cpu.cpu_ns", "--mark", "lap", status=4)
    assert (row["runs_a"], row["runs_b"]) == (6, 6)


def test_a_tenth_more_frame_time_is_called_and_no_change_is_not(daemon):
    """Each layer is a pair of groups of 5 runs. Runs vary by 1.5%, and frames within one by 8%."""
    generator, pairs = random.Random(1), 200
    for build, factor in (("base", 1), ("again", 1), ("slower", 1.1)):
        for _ in range(5):
            parts = []
            for pair in range(pairs):
                typical = 16 * MS * factor * generator.gauss(1, 0.015)
                parts += presents(f"pair{pair}",
                                  [typical * generator.gauss(1, 0.08) for _ in range(150)])
            store(daemon, parts, f"trial={build}")

    def regressed(build):
        done = subprocess.run(
            daemon.command("compare", "trial=base", f"trial={build}", "frames.*.p50_ns", "--format",
                           "json"),
            capture_output=True, timeout=TIMEOUT)
        verdicts = [row["verdict"] for row in json.loads(done.stdout)]
        assert len(verdicts) == pairs
        print(build, {verdict: verdicts.count(verdict) for verdict in set(verdicts)})
        return verdicts.count("regressed") / pairs

    assert regressed("slower") >= 0.95
    assert regressed("again") <= 0.05


@pytest.mark.parametrize("budget, status", [("1s", 0), ("1ms", 3)])
def test_the_ci_recipe_in_the_docs(own_daemon, tmp_path, budget, status):
    page = (Path(__file__).parents[2] / "docs/gates.md").read_text()
    recipe = re.search(r"## In CI\n.*?```sh\n(.*?)```", page, re.DOTALL)[1]
    (tmp_path / "budgets.txt").write_text(f"frames.*.p99_ns[*racer*] <= {budget}\n")
    (tmp_path / "run-test.sh").write_text("#!/bin/sh\nsleep 1.5\n")
    (tmp_path / "run-test.sh").chmod(0o755)
    with simulated("--traced", "tcp:0") as target:
        done = subprocess.run(["sh", "-c", recipe], cwd=tmp_path, capture_output=True, text=True,
                              timeout=TIMEOUT, env={
            "PATH": f"{BUILD}:{os.environ['PATH']}", "GTRACE_SOCKET": str(own_daemon.socket),
            "DEVICE": target, "BUILD_ID": "1234"})
    assert done.returncode == status, done.stderr
    assert [row["state"] for row in own_daemon.records("sessions")] == ["complete"]
    assert ElementTree.parse(tmp_path / "gtrace.xml").find("testsuite").get("tests") != "0"
    assert (tmp_path / "failure.pftrace").exists() == (status == 3)
    if status == 3:
        cut = own_daemon.ingest((tmp_path / "failure.pftrace").read_bytes())
        assert cut.value("SELECT count(*) FROM sched") > 0
