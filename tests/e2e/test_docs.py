"""The manual's examples run, and print what it shows. The recipes for CI and for fleets are in
test_gates.py and tests/fleet."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from devices import simulated
from harness import BUILD, TIMEOUT, simulate

ROOT = Path(__file__).parents[2]
# They never end, need a terminal or a particular recording, or only show a syntax.
LEFT_OUT = re.compile(r"gtracectl (top|tail|ingest --follow|attach unix:|verify \[|export --mark"
                      r"|export --around '14)")


def code_blocks(page, language):
    blocks = re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", (ROOT / page).read_text())
    return [code for stated, code in blocks if stated == language]


@pytest.fixture
def shell(own_daemon, tmp_path):
    (tmp_path / "build").symlink_to(BUILD)
    with simulated("--adb-server", 0, "--device=R5CT1234") as adb:
        environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}",
                       "GTRACE_SOCKET": str(own_daemon.socket), "ADB_SERVER_SOCKET": adb}
        environment.pop("ANDROID_SERIAL", None)

        def run(line, statuses=(0,)):
            done = subprocess.run(["bash", "-o", "pipefail", "-c", line], cwd=tmp_path, text=True,
                                  env=environment, capture_output=True, timeout=TIMEOUT)
            assert done.returncode in statuses, line + "\n" + done.stderr
            return done.stdout + done.stderr

        yield run


def commands(page):
    lines = "".join(code_blocks(page, "sh")).split("\n")
    found = [line for line in lines
             if re.match("(build/)?gtrace(ctl|-sim) ", line) and not LEFT_OUT.match(line)]
    assert found
    return found


@pytest.mark.parametrize("page", ["docs/slow-frame.md", "docs/finding-a-leak.md"])
def test_a_walk_through_prints_what_it_shows(shell, page):
    ingest, *others = commands(page)
    shell(ingest)
    shown = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).+\n)*)", "".join(code_blocks(page, "")))
    assert len(shown) >= 4
    for line, output in shown:
        # Only a terminal gets bars and sparklines, and cuts a table to fit.
        numbers = [set(re.findall(r"\b\d[\d.]*", text)) for text in (output, shell(line))]
        assert numbers[0] and not numbers[0] - numbers[1], line
    for line in others:
        shell(line, (0, 3))


@pytest.fixture(scope="module")
def trace():
    return simulate("--duration", "15s", "--cpus", 8, "--threads", 100)


@pytest.mark.parametrize("page",
                         ["README.md", "docs/attach.md", "docs/live.md", "docs/recovery.md"])
def test_the_commands_run_one_after_another(shell, trace, tmp_path, page):
    for name in ("game", "run"):
        (tmp_path / f"{name}.pftrace").write_bytes(trace)
    for line in commands(page):
        shell(line.replace("/mnt/backups", str(tmp_path)))


@pytest.mark.parametrize(
    "page", ["commands", "export", "reports-gpu", "reports-memory", "retention", "timeline"])
def test_each_command_runs_by_itself(shell, own_daemon, trace, tmp_path, page):
    (tmp_path / "boot.pftrace").write_bytes(trace)
    (tmp_path / "slow_frames.sql").write_text("SELECT count(*) FROM frame_slice")
    for line in commands(f"docs/{page}.md"):
        stored = [session["name"] for session in own_daemon.records("sessions")]
        for name in ("boot", "run", "baseline"):
            is_needed = name in line or (name == "boot" and not stored)
            if is_needed and name not in stored and " ingest " not in line:
                own_daemon.ctl("ingest", "-", "--keep-raw", "--name", name, input=trace)
        shell(line)


def test_the_client_in_python(own_daemon, trace):
    count = own_daemon.ingest(trace).value("SELECT count(*) FROM sched")
    (program,) = code_blocks("docs/protocol.md", "python")
    program = program.replace("/run/user/1000/gtrace/control.sock", str(own_daemon.socket))
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=TIMEOUT)
    assert printed == f"[[{count}]]\n"


def test_the_sql_runs(own_daemon, trace):
    (script,) = code_blocks("docs/tables.md", "sql")
    session = own_daemon.ingest(trace)
    assert session.value(script + "SELECT count(*) FROM recent") == session.value(
        "SELECT count(*) FROM thread_state WHERE ts > trace_end() - 1e10")
