"""A full disk, or a cap that pins have filled: the sources wait, and all else goes on."""

import concurrent.futures
import contextlib
import errno
import functools
import signal
import subprocess

import pytest

import gpu_packets as gpu
from harness import TIMEOUT, Session, wait_until
from limited import CAP, CAPPED, ballast, bytes_on_disk, running, sessions, small_disk, status
from live import LiveSession
from rpc import Client

N_LOGS = 48
TIMES = "SELECT ts FROM gpu_slice"


@functools.cache
def logs(count):
    return b"".join(gpu.gpu_log(i + 1) + ballast() for i in range(count))


def fill(path):
    with pytest.raises(OSError) as failure, path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))
    assert failure.value.errno == errno.ENOSPC


@contextlib.contextmanager
def paused_ingest(daemon, tmp_path, cause, count=N_LOGS):
    path = tmp_path / "waits"
    path.write_bytes(logs(count))
    command = daemon.command("ingest", path)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as ingest:
        try:
            wait_until(lambda: status(daemon)["paused"] == cause)
            yield ingest
        finally:
            ingest.kill()


def assert_goes_on_while_paused(daemon, cause):
    shown = daemon.ctl("status")
    assert "paused" in shown.stdout.split("waits")[1] and cause in shown.stderr
    assert f"Sources paused until the store has room: cause={cause}" in daemon.log.read_text()
    times = Session(daemon, "waits").column(TIMES)
    assert times == list(range(1, len(times) + 1)) and len(times) < N_LOGS
    assert daemon.records("pin", "waits")[0]["pinned"] == 1


def assert_ends_whole(daemon, ingest):
    assert ingest.wait(TIMEOUT) == 0, ingest.stderr.read()
    assert Session(daemon, "waits").column(TIMES) == list(range(1, N_LOGS + 1))
    raw = subprocess.run(daemon.command("export", "--raw", "--session", "waits", "-o", "-"),
                         capture_output=True, timeout=TIMEOUT)
    assert raw.stdout == logs(N_LOGS)
    assert status(daemon)["paused"] is None and "Sources resumed" in daemon.log.read_text()


@pytest.fixture
def disk():
    with small_disk("32m") as path:
        (path / "store").mkdir()
        yield path


def test_sources_wait_for_whatever_filled_the_disk_to_go(disk, tmp_path):
    with running("--keep-raw", store=disk / "store") as daemon:
        kept = daemon.ingest(logs(2))
        fill(disk / "hog")
        with paused_ingest(daemon, tmp_path, "disk full") as ingest:
            assert_goes_on_while_paused(daemon, "disk full")
            assert kept.column(TIMES) == [1, 2]
            (disk / "hog").unlink()
            assert_ends_whole(daemon, ingest)


def test_rm_makes_room_on_a_disk_that_the_store_has_filled(disk, tmp_path):
    with running("--keep-raw", store=disk / "store") as daemon:
        big = daemon.ingest(logs(90))
        with paused_ingest(daemon, tmp_path, "disk full") as ingest:
            assert_goes_on_while_paused(daemon, "disk full")
            daemon.ctl("rm", big.name)
            assert_ends_whole(daemon, ingest)


def test_sigterm_keeps_what_was_read_and_the_store_opens_on_the_full_disk(disk, tmp_path):
    with running(store=disk / "store") as daemon:
        daemon.ctl("ingest", "-", "--keep-raw", "--name", "big", input=logs(60))
        fill(disk / "hog")
        pipe = subprocess.PIPE
        with subprocess.Popen(daemon.command("ingest", "-", "--keep-raw", "--name", "waits"),
                              stdin=pipe, stdout=pipe, stderr=pipe) as ingest:
            count = 0
            while not status(daemon)["paused"]:
                count += 1
                ingest.stdin.write(gpu.gpu_log(count) + ballast(60_000))
                ingest.stdin.flush()
                Session(daemon, "big" if count == 1 else "waits").sql("SELECT 1")
            daemon.stop()
        daemon.start()
        assert Session(daemon, "waits").column(TIMES) == list(range(1, count + 1))
        daemon.ctl("rm", "big", "waits")
        assert daemon.ingest(logs(2)).column(TIMES) == [1, 2]


@pytest.mark.parametrize("way_out", [("pin", "--off"), ("rm",)])
def test_pins_that_fill_the_cap_pause_the_sources(tmp_path, way_out):
    with running(*CAPPED) as daemon:
        big = daemon.ingest(logs(30))
        daemon.ctl("pin", big.name)
        with LiveSession(daemon) as live, concurrent.futures.ThreadPoolExecutor() as pool:
            wait_until(lambda: live.name in sessions(daemon))
            daemon.ctl("pin", live.name)
            writing = pool.submit(live.write, logs(40))
            wait_until(lambda: status(daemon)["paused"] == "store at --max-size")
            assert len(big.column(TIMES)) == 30 and 0 < len(live.column(TIMES)) < 40
            assert bytes_on_disk(daemon) <= CAP
            daemon.ctl(*way_out, big.name)
            writing.result(TIMEOUT)
        assert live.column(TIMES) == list(range(1, 41))
        assert bytes_on_disk(daemon) <= CAP


@pytest.mark.parametrize("how", ["rm", "interrupt"])
def test_a_paused_source_can_be_ended(disk, tmp_path, how):
    with running("--keep-raw", store=disk / "store") as daemon:
        with paused_ingest(daemon, tmp_path, "disk full", count=200) as ingest:
            if how == "interrupt":
                ingest.send_signal(signal.SIGINT)
                wait_until(lambda: sessions(daemon)["waits"]["state"] != "live")
            daemon.ctl("rm", "waits")
            assert ingest.wait(TIMEOUT) != 0
        assert daemon.ingest(logs(N_LOGS)).column(TIMES) == list(range(1, N_LOGS + 1))


def test_a_query_cannot_keep_the_sources_waiting_for_ever():
    endless = ("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
               "SELECT count(*) FROM n WHERE EXISTS (SELECT * FROM thread WHERE utid = i % 1) AND "
               "EXISTS (SELECT * FROM gpu_slice WHERE id = i)")
    with running(*CAPPED) as daemon, Client(daemon) as client:
        session = daemon.ingest(logs(1))
        daemon.ctl("pin", session.name)
        request = client.request("sql", session=session.name, query=endless)
        wait_until(lambda: status(daemon)["queries"] == 1)
        assert daemon.ingest(logs(100)).column(TIMES)[-1] == 100
        assert "could not reuse its space" in str(client.answer(request).error)
        assert "held by a long read" in daemon.log.read_text() and bytes_on_disk(daemon) <= CAP
