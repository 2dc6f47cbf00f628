"""Running the same ingest again."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ftrace
from dump import assert_same, dump
from harness import TIMEOUT, Session, simulate
from live import LiveSession

COUNT = "SELECT count(*) FROM counter"
# Long enough for the middle to be far from both ends.
SAMPLES = b"".join(ftrace.sample(1000 + i, 1) for i in range(3000))
OTHER_MIDDLE = SAMPLES.replace(ftrace.sample(2500, 1), ftrace.sample(2500, 2))
by_file_and_pipe = pytest.mark.parametrize("is_piped", [False, True], ids=["file", "pipe"])


def ingest(daemon, data, *options, is_piped=False, status=0):
    """Gives the sessions' names, and the notes."""
    path = daemon.folder / "run.pftrace"
    path.write_bytes(data)
    done = daemon.ctl("ingest", "-" if is_piped else path, "--format", "csv", *options,
                      input=data * is_piped, status=status)
    return [line.split(",")[0].strip('"') for line in done.stdout.splitlines()[1:]], done.stderr


def names(daemon):
    return [row["name"] for row in daemon.records("sessions")]


def test_a_finished_file_is_stored_once_under_its_own_name(own_daemon):
    assert ingest(own_daemon, SAMPLES) == (["run"], "")
    assert ingest(own_daemon, OTHER_MIDDLE) == (["run-2"], "")
    before = own_daemon.records("sessions")
    again, notes = ingest(own_daemon, OTHER_MIDDLE)
    assert again == ["run-2"] and "stored already" in notes and "--session" not in notes
    again, notes = ingest(own_daemon, SAMPLES)
    assert again == ["run"] and "--session" in notes
    assert own_daemon.records("sessions") == before


def test_another_name_or_other_labels_make_another_session(own_daemon):
    for options, name in [
        ([], "run"), (["--name", "other"], "other"), (["--label", "a=1"], "run-2"),
        (["--label", "a=2"], "run-3"), (["--label", "a=1"], "run-2"),
    ]:
        assert ingest(own_daemon, SAMPLES, *options)[0] == [name]
    assert [ingest(own_daemon, SAMPLES, is_piped=True)[0] for _ in "12"] == [["stdin"], ["stdin-2"]]


@by_file_and_pipe
@pytest.mark.parametrize("other", [OTHER_MIDDLE, SAMPLES[:-20], b"x" + SAMPLES, b""],
                         ids=["middle", "shorter", "start", "empty"])
def test_a_name_taken_by_other_bytes_is_refused_and_keeps_its_session(daemon, other, is_piped):
    session = daemon.ingest(SAMPLES, b"\n\x7fcut")
    before = daemon.records("sessions"), session.rows("SELECT * FROM loss")
    data = other + b"\n\x7fcut" * bool(other)
    _, notes = ingest(daemon, data, "--name", session.name, is_piped=is_piped, status=1)
    assert "from other bytes" in notes
    _, notes = ingest(daemon, SAMPLES + b"\n\x7fcut", "--name", session.name, is_piped=is_piped)
    assert "stored already" in notes
    assert (daemon.records("sessions"), session.rows("SELECT * FROM loss")) == before


def test_a_live_stream_under_a_taken_name_is_refused_at_its_start(daemon):
    session = daemon.ingest(SAMPLES)
    command = daemon.command("ingest", "-", "--name", session.name)
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(SAMPLES[-2000:])
        assert process.wait(TIMEOUT) == 1


@by_file_and_pipe
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_input_that_was_cut_short_is_completed(own_daemon, pack, is_piped):
    traces = [simulate("--seed", seed, "--duration", "100ms") for seed in (1, 2)]
    data = pack(b"".join(traces))
    for tenths in (1, 3, 7, 10, 10):
        found, _ = ingest(own_daemon, data[:len(data) * tenths // 10], "--name", "run",
                          "--keep-raw", is_piped=is_piped)
        assert found == names(own_daemon) == ["run", "run-2"][:1 + (tenths > 5)]
    for name, trace in zip(found, traces):
        assert_same(dump(Session(own_daemon, name)), dump(own_daemon.ingest(trace)))
    raw = [subprocess.check_output(own_daemon.command("export", "--raw", "-o-", "--session", name))
           for name in found]
    assert b"".join(raw) == data


def test_an_ingest_that_runs_is_not_taken_over_but_one_that_was_killed_is(daemon):
    with LiveSession(daemon, status=-9) as live:
        live.write(SAMPLES[:-5])
        live.wait_for(COUNT, 2999)
        assert "being ingested" in ingest(daemon, SAMPLES, "--name", live.name, status=1)[1]
        live.process.kill()
        live.process.wait()
        assert "carried on" in ingest(daemon, SAMPLES, "--name", live.name)[1]
    assert (live.value(COUNT), live.rows("SELECT * FROM loss")) == (3000, [])


def test_kills_at_random_moments_lose_and_double_nothing():
    here = Path(__file__).parent
    command = [sys.executable, here.parent / "crash" / "kills.py", "20", "1", "300000"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(here)},
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("20 kills")
