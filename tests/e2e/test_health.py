"""`gtraced --metrics`. promtool checks the page's form in tests/fleet."""

import contextlib
import socket
import subprocess
import tempfile

import pytest

import ftrace
from harness import BUILD, TIMEOUT, Daemon, simulate, wait_until
from live import LiveSession
from scrape import request, scrape


@pytest.fixture
def watched():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="gtrace-") as folder:
        daemon = Daemon(folder, "--metrics", str(port))
        yield daemon, port
        daemon.stop()


def test_totals_match_the_sessions_and_never_fall(watched):
    daemon, port = watched
    assert scrape(port)["gtrace_packets_total"] == 0
    daemon.ingest(simulate("--duration", "100ms"))
    lossy = daemon.ingest(ftrace.bundle(0, ftrace.switch(5, 0, 1), lost=True))
    sessions = daemon.records("sessions")
    totals = {f"gtrace_{column}_total": sum(row[column] for row in sessions)
              for column in ("packets", "input_bytes", "losses")}
    assert totals["gtrace_losses_total"] == 1
    now = scrape(port)
    assert totals.items() <= now.items()
    assert now['gtrace_sessions{state="complete"}'] == 2
    assert now["gtrace_commit_duration_seconds_count"] >= 2
    assert now["gtrace_commit_duration_seconds_sum"] > 0
    assert now["gtrace_store_size_bytes"] == daemon.records("status")[0]["store_bytes"]
    assert "gtrace_clickhouse_up" not in now

    daemon.ctl("rm", "trace1")
    assert totals.items() <= scrape(port).items()
    daemon.stop()
    daemon.start()
    assert lossy.value("SELECT count(*) FROM loss") == 1
    assert [scrape(port)[name] for name in totals] == [0, 0, 0]


def test_a_live_source_has_series_of_its_own(watched):
    daemon, port = watched
    trace = ftrace.sample(1, 1)
    series = 'gtrace_source_read_bytes_total{session="trace1"}'
    with LiveSession(daemon) as session:
        session.write(trace)
        wait_until(lambda: scrape(port).get(series) == len(trace))
    assert series not in scrape(port)


def test_slow_and_wrong_clients_hold_nothing_up(watched):
    daemon, port = watched
    assert request(port, "GET", "/")[0] == 404
    assert request(port, "POST", "/metrics")[0] == 405
    assert request(port, "HEAD", "/metrics") == (200, b"")
    with contextlib.ExitStack() as stack:
        for start in [b"", b"GET /met", b"\xff" * 100, b"GET /" + b"a" * 30000] * 10:
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(start)
        assert scrape(port)["gtrace_store_healthy"] == 1
        for _ in range(200):
            stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert daemon.ingest(ftrace.sample(1, 7)).value("SELECT value FROM counter") == 7
        daemon.stop()
    daemon.start()


def test_a_bare_port_is_loopback(watched):
    with open("/proc/net/tcp") as table:
        listening = [fields[1] for fields in map(str.split, table) if fields[3] == "0A"]
    assert f"0100007F:{watched[1]:04X}" in listening


@pytest.mark.parametrize("address", ["http", "0", None])
def test_an_address_that_cannot_be_had_stops_the_daemon(watched, tmp_path, address):
    daemon, port = watched
    done = subprocess.run([BUILD / "gtraced", "--store", tmp_path, "--socket", daemon.folder / "s",
                           "--metrics", address or str(port)],
                          capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 1 and "cannot serve metrics on" in done.stderr
