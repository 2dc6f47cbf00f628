"""What holds for every report: windows, losses, wrong usage, and tables on a terminal."""

import re

import pytest

from ftrace import BOOTTIME, REALTIME, bundle, clock, process, process_tree, snapshot, switch
from gpu_packets import samples
from harness import simulate
from rpc import Client
from terminal import Terminal

SECOND = 10**9
START = 100 * SECOND
NOON = 1_740_830_400  # 2025-03-01 12:00:00 UTC


def ten_seconds(*more):
    return [process_tree(START, [process(7, 1, "game")]),
            bundle(0, switch(START, 0, 7), switch(START + 10 * SECOND, 7, 0)), *more]


@pytest.fixture(scope="module")
def session(daemon):
    # The wall clock is set an hour ahead halfway through.
    return daemon.ingest(
        snapshot(clock(BOOTTIME, START), clock(REALTIME, NOON * SECOND)),
        snapshot(clock(BOOTTIME, START + 5 * SECOND), clock(REALTIME, (NOON + 3605) * SECOND)),
        *ten_seconds())


def cpu(session, *arguments, **how):
    return session.daemon.ctl("cpu", "--session", session.name, *arguments, **how)


@pytest.mark.parametrize("window, seconds", [
    ([], 10), (["--since", "1.5s"], 8.5), (["--until", START + SECOND], 1),
    (["--since", "0s", "--until", "250ms"], 0.25), (["--last", "2s"], 2),
    (["--last", "2s", "--until", "3s", "--skip", "500ms"], 1.5), (["--skip", "1s"], 9),
    (["--until", "2025-03-01T12:00:02.5Z"], 2.5), (["--until", "2025-03-01 14:00:03"], 3),
    (["--since", "2025-03-01 14:00:06 +01:00"], 4), (["--until", f"@{NOON + 1}"], 1),
])
def test_windows_as_people_give_them(session, monkeypatch, window, seconds):
    monkeypatch.setenv("TZ", "EET-2")
    done = cpu(session, "--format", "csv", *window)
    assert done.stdout.split("\n")[1].split(",")[2] == str(int(seconds * SECOND))
    assert done.stderr == ""


def test_a_window_is_trimmed_to_what_is_held_with_a_note(session):
    done = cpu(session, "--since", 5, "--until", "1h", "--format", "jsonl")
    assert '"core_pct":100.0' in done.stdout and "trimmed" in done.stderr
    done = cpu(session, "--since", "1h", "--format", "jsonl")
    assert done.stdout == "" and "trimmed" in done.stderr


@pytest.mark.parametrize("arguments, complaint", [
    (["--since", "2s", "--until", "1s"], "ends before it starts"),
    (["--since", "yesterday"], "--since takes"), (["--since", "1.5"], "--since takes"),
    (["--last", "5"], "--last takes a duration"), (["--since", "1s", "--last", "1s"], "not both"),
    (["--by", "core"], "process, thread, process,cluster, cpu or cluster"),
    (["--cpu", "3-1"], "--cpu takes"), (["--limit", "-1"], "--limit takes"),
    (["--pid", "game"], "--pid takes"), (["--worst", "1"], "does not take --worst"),
])
def test_wrong_usage_names_the_cause(session, arguments, complaint):
    done = cpu(session, *arguments, status=2)
    assert complaint in done.stderr and done.stdout == ""


def test_a_wall_clock_time_needs_a_snapshot(daemon):
    assert "no snapshot" in cpu(daemon.ingest(*ten_seconds()), "--since", "12:00", status=1).stderr


def test_only_a_loss_in_the_window_that_could_touch_the_source_is_lossy(daemon):
    lost = [bundle(1, switch(START + SECOND, 0, 8)),
            bundle(1, switch(START + 3 * SECOND, 8, 0), lost=True)]
    session = daemon.ingest(*ten_seconds(*lost, samples(START + 8 * SECOND, {1: 5})))
    assert session.value("SELECT count(*) FROM loss") == 2
    done = cpu(session, "--since", "1.5s", "--until", "2s", "--format", "jsonl")
    assert '"lossy":1' in done.stdout and "ftrace_cpu_has_data_loss" in done.stderr
    done = cpu(session, "--since", "4s", "--format", "jsonl")
    assert '"lossy":0' in done.stdout and done.stderr == ""


def test_a_report_is_a_method_that_takes_numbers_and_arrays(session):
    with Client(session.daemon) as client:
        answer = client.call("cpu", session=session.name, pid=[7, 8], until=START + 5, limit=1)
        assert answer.tables[0].rows[0][:3] == [7, "game", 5]
        assert "takes no 'colour'" in client.call("cpu", session=session.name,
                                                  colour="x").error["message"]


@pytest.fixture(scope="module")
def busy(daemon):
    return daemon.ingest(simulate("--duration", "300ms"))


def test_only_tables_have_a_default_limit(busy):
    done = cpu(busy)
    assert len(done.stdout.splitlines()) == 22 and "first 20 of" in done.stderr
    assert "\x1b" not in done.stdout and "█" not in done.stdout
    assert len(cpu(busy, "--format", "csv").stdout.splitlines()) > 22
    assert len(cpu(busy, "--limit", 0).stdout.splitlines()) > 22


def on_terminal(session, columns, *arguments, **environment):
    command = session.daemon.command(*arguments, "--session", session.name)
    with Terminal(command, columns, **{"TERM": "xterm", **environment}) as terminal:
        return terminal.finish()


@pytest.mark.parametrize("command",
                         ["cpu", "sched", "gpu", "counters", "memory", "leaks", "frames"])
@pytest.mark.parametrize("columns", [60, 80, 132])
def test_tables_fit_the_terminal(busy, command, columns):
    lines = on_terminal(busy, columns, command, NO_COLOR="1").splitlines()
    table = [line for line in lines if not line.startswith("note:")]
    assert len(table) > 2 and max(map(len, table)) <= columns
    assert not any("\x1b" in line for line in lines)


def test_a_terminal_gets_bars_and_colour_and_is_told_what_is_left_out(busy):
    assert re.search(r"\x1b\[36m\d+\.\d% █",
                     on_terminal(busy, 100, "cpu", "--by", "cpu", NO_COLOR=""))
    assert re.search("no room for .*other_ns|no room for .*open_ns", on_terminal(busy, 80, "sched"))
