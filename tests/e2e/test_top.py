"""`top`, in a tmux of its own."""

import os
import re
import shlex
import signal
import subprocess
import tempfile

import pytest

from ftrace import bundle, process, process_tree, switch, thread
from harness import TIMEOUT, simulate, wait_until
from live import LiveSession

MS = 1_000_000


class Top:
    def __init__(self, folder):
        self.socket = f"{folder}/tmux.sock"

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT,
                              text=True).stdout

    def start(self, daemon, *options, environment=("NO_COLOR=",)):
        command = ["env", *environment, *daemon.command("top", "--interval", "50ms", *options)]
        self.tmux("new", "-d", "-x", 130, "-y", 40, "sh", "-c",
                  f'trap : INT; {shlex.join(map(str, command))}; echo "status $?"; stty; cat')

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def shows(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, self.screen(), re.MULTILINE))
        except AssertionError:
            pytest.fail(f"no {pattern!r} in:\n{self.screen()}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def tasks(self, sorted_by):
        """The words of each row, once the table has that title."""
        table = self.shows(rf"(?s){sorted_by}.*?\n(.*)\n q quit")[1]
        return [re.sub("[━╸·]", "", line).split() for line in table.split("\n") if line]

    def quit(self, key="q"):
        self.press(key)
        self.shows("^status 0$")
        assert not re.search("-echo |-icanon", self.screen())


@pytest.fixture
def top():
    with tempfile.TemporaryDirectory(prefix="gtrace-") as folder:
        top = Top(folder)
        yield top
        top.tmux("kill-server")


@pytest.fixture(scope="module")
def phone(daemon):
    return daemon.ingest(simulate("--duration", "3s"))


def runs(name, busy_ms=250, lost=None):
    """A process that has CPU 0 for part of one second."""
    return [process_tree(MS, [process(10, 1, name)], [thread(10, 10, "worker")]),
            bundle(0, switch(MS, 0, 10), switch((1 + busy_ms) * MS, 10, 0)),
            bundle(0, switch(1001 * MS, 0, 10), lost=lost)]


def test_the_numbers_are_those_of_the_reports(top, daemon, phone):
    def report(*arguments):
        return daemon.records(*arguments, "--session", phone.name, "--last", "2s")

    top.start(daemon, "--session", phone.name)
    top.shows(rf"{phone.name} .*ended \(complete\)  last 2.00 s  no losses")
    rows = {int(row[0]): row for row in top.tasks("▼CPU%") if row[0] != "-"}
    for row in report("cpu")[:5]:
        assert rows[row["pid"]][1:3] == [
            row["process"], f"{(row['cpu_ns'] + row['open_ns']) / 20 / MS:.1f}"]
    for row in report("gpu"):
        assert rows[row["pid"]][3] == f"{row['busy_pct']:.1f}"
    for row in report("frames"):
        top.shows(rf"{re.escape(row['layer'])} +{row['fps']:.1f} ")
    (big,) = [row for row in report("cpu", "--by", "cpu") if row["cluster"] == "big"]
    top.shows(rf"^ little  0 .*\n medium  4 .*\n big     7 \S+ +"
              rf"{(big['cpu_ns'] + big['open_ns']) / 20 / MS:.0f}% {big['mean_khz'] / 1e6:.1f} GHz")
    (whole,) = [row for row in report("memory") if row["pid"] is None]
    top.shows(rf"memory {whole['end_bytes'] / 2**20:.0f} MiB")
    top.quit()


def test_keys_sort_and_scroll(top, daemon, phone):
    top.start(daemon, "--session", phone.name)
    loads = [float(row[2]) for row in top.tasks("▼CPU%")]
    assert loads == sorted(loads, reverse=True)
    top.press("g")
    assert top.tasks("▼GPU%")[0][1] == "com.example.racer"
    top.press("p", "r")
    pids = [int(row[0]) for row in top.tasks("▼PID")]
    assert pids == sorted(pids, reverse=True)
    top.press("Down", "Down")
    top.shows(rf"▼PID.*\n +{pids[2]} ")
    top.press("c", "t", "w")
    top.shows(r"(?s)last 3.00 s.*TID THREAD.*RenderThread +com.example")
    top.press("?")
    top.shows("Sort by frame rate")
    top.quit("C-c")


def test_any_size_of_terminal(top, daemon, phone):
    top.start(daemon, "--session", phone.name)
    top.shows("FPS")
    for columns, lines in (1, 1), (2, 30), (9, 17), (200, 2), (31, 10), (300, 90):
        top.tmux("resize-window", "-x", columns, "-y", lines)
        top.press("m", "?", "c")
    top.shows("TREND")
    top.tmux("resize-window", "-x", 40, "-y", 8)
    top.shows(r"\A trace.*\n +PID PROCESS +▼CPU% +GPU%\n +\d+ com.example")
    top.quit()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_honours_no_color(top, daemon, phone, no_color):
    top.start(daemon, "--session", phone.name, environment=[f"NO_COLOR={no_color}"])
    top.shows("FPS")
    assert bool(re.search(r"\x1b\[(\d+;)*3[0-8]", top.screen("-e"))) != bool(no_color)


def test_it_waits_for_a_session_and_follows_it_to_its_end(top, own_daemon):
    top.start(own_daemon)
    top.shows("Waiting for a session")
    with LiveSession(own_daemon) as live:
        live.write(*runs("game"))
        top.shows(rf"(?s){live.name}  live .* 10 game +25.0")
        live.write(bundle(1, switch(2001 * MS, 0, 20)), bundle(0, switch(2001 * MS, 10, 0)))
        top.shows(r" 10 game +62.5")
    top.shows(r"ended \(complete\)")
    own_daemon.ctl("rm", live.name)
    top.shows("Waiting for a session")
    top.quit()


def test_sessions_are_switched_and_losses_shown(top, own_daemon):
    own_daemon.ingest(*runs("first", 100, lost=True))
    own_daemon.ingest(*runs("second", 500))
    top.start(own_daemon)
    top.shows(r"(?s)trace2  2/2 .*no losses.* second +50.0")
    top.press("s")
    top.shows(r"(?s)trace1  DATA LOST 1/2 .*1 loss in all.* first +10.0")
    top.press("BTab")
    top.shows("second")
    top.quit()


def test_it_outlives_a_daemon_that_hangs_or_restarts(top, own_daemon):
    own_daemon.ingest(*runs("game"))
    top.start(own_daemon)
    top.shows("game")
    own_daemon.kill()
    top.shows("The daemon has gone")
    own_daemon.start()
    top.shows("game")
    os.kill(own_daemon.process.pid, signal.SIGSTOP)
    try:
        top.shows("no answer yet")
        top.quit()
    finally:
        os.kill(own_daemon.process.pid, signal.SIGCONT)


def test_names_stay_text(top, own_daemon):
    name = b"\x1b]2;owned\x07\xff%s%n" + "游戏\u202e".encode() + b"x" * 500
    own_daemon.ctl("ingest", "-", "--name", "a\u202eb", input=b"".join(runs(name)))
    top.start(own_daemon)
    top.shows(r"(?s)a\\u202eb .* 10 \\x1b]2;owned\\x07\\xff%s%n游戏\\u202ex+… +25.0")
    assert "owned" not in top.tmux("display", "-p", "#{pane_title}")
    top.quit()


@pytest.mark.parametrize("terminal", ["dumb", "no-such-terminal"])
def test_a_terminal_that_cannot_draw_is_refused(top, daemon, terminal):
    top.start(daemon, environment=[f"TERM={terminal}"])
    top.shows(r"(?s)Cannot draw on this kind of terminal.*status 1")


def test_it_needs_a_terminal(daemon):
    assert "needs a terminal" in daemon.ctl("top", status=2).stderr
    assert "--last takes a duration" in daemon.ctl("top", "--last", "x", status=2).stderr
