"""gtraced --listen: a session for each connection."""

import contextlib
import socket
import struct
import subprocess

import pytest

import ftrace
from dump import assert_same, dump
from harness import BUILD, TIMEOUT, Daemon, Session, simulate, wait_until


@pytest.fixture
def listening(own_daemon):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    own_daemon.stop()
    path = own_daemon.folder / "phones.sock"
    daemon = Daemon(own_daemon.folder, "--listen", f"unix:{path}", "--listen", str(port))
    daemon.path, daemon.port = path, port
    yield daemon
    if daemon.process.returncode is None:
        daemon.stop()


def connect(daemon):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(daemon.path))
    return connection


def states(daemon):
    return {row["name"]: row["state"] for row in daemon.records("sessions")}


def test_a_connection_gives_the_same_rows_as_a_file(listening):
    trace = simulate("--duration", "300ms")
    with socket.create_connection(("127.0.0.1", listening.port)) as connection:
        connection.sendall(trace)
    name = f"tcp{listening.port}"
    wait_until(lambda: states(listening) == {name: "complete"})
    assert_same(dump(Session(listening, name)), dump(listening.ingest(trace)))


def test_a_bare_port_listens_on_loopback_alone(listening):
    with open("/proc/net/tcp") as table:
        local = [line.split()[1] for line in table if line.split()[3] == "0A"]
    assert [at for at in local if at.endswith(f":{listening.port:04X}")] == [
        f"0100007F:{listening.port:04X}"
    ]


def test_what_was_sent_before_a_query_is_in_its_answer(listening):
    with connect(listening) as connection:
        connection.sendall(ftrace.sample(10, 0))
        wait_until(lambda: states(listening) == {"phones": "live"})
        for count in range(2, 20):
            connection.sendall(ftrace.sample(10 * count, count))
            assert Session(listening, "phones").value("SELECT count(*) FROM counter") == count


def test_many_at_once_stay_apart_and_bad_ones_hold_up_none(listening):
    with contextlib.ExitStack() as stack:
        stalled = stack.enter_context(connect(listening))
        stalled.sendall(ftrace.sample(1, 99)[:5])
        wait_until(lambda: states(listening) == {"phones": "live"})
        stack.enter_context(connect(listening))
        with connect(listening) as malformed:
            malformed.sendall(b'{"traceEvents": []}')
        wait_until(lambda: "JSON" in listening.log.read_text())
        devices = [stack.enter_context(connect(listening)) for _ in range(20)]
        for ts in range(1, 4):
            for number, device in enumerate(devices):
                device.sendall(ftrace.sample(ts, number))
        wait_until(lambda: len(states(listening)) == 21)
        values = [Session(listening, name).column("SELECT value FROM counter")
                  for name in states(listening) if name != "phones"]
    assert sorted(values) == [[number] * 3 for number in range(20)]


def test_a_connection_that_says_nothing_is_logged_and_leaves_no_session(listening):
    connect(listening).close()
    wait_until(lambda: "closed after 0 bytes" in listening.log.read_text())
    assert states(listening) == {}


def test_a_reset_connection_is_interrupted_and_keeps_its_rows(listening):
    name = f"tcp{listening.port}"
    with socket.create_connection(("127.0.0.1", listening.port)) as connection:
        connection.sendall(ftrace.sample(10, 7))
        wait_until(lambda: name in states(listening))
        assert Session(listening, name).value("SELECT value FROM counter") == 7
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wait_until(lambda: states(listening) == {name: "interrupted"})
    assert Session(listening, name).value("SELECT value FROM counter") == 7


def test_stopping_the_daemon_keeps_what_was_sent(listening):
    with connect(listening) as connection:
        connection.sendall(ftrace.sample(10, 7))
        wait_until(lambda: states(listening))
        connection.sendall(ftrace.sample(20, 8))
        listening.stop()
    assert not listening.path.exists()
    listening.start()
    assert states(listening) == {"phones": "interrupted"}
    assert Session(listening, "phones").column("SELECT value FROM counter") == [7, 8]


def test_status_shows_how_far_every_cpu_has_reported(listening):
    with connect(listening) as connection:
        connection.sendall(
            ftrace.snapshot(ftrace.clock(6, 0), ftrace.clock(1, 10**18))
            + ftrace.bundle(0, ftrace.switch(500, 0, 10))
            + ftrace.bundle(1, ftrace.switch(300, 0, 11), lost=True)
        )
        source = wait_until(lambda: [row for row in listening.records("status")
                                     if row.get("packets") == 3])[0]
    assert (source["session"], source["origin"]) == ("phones", f"unix:{listening.path}")
    assert (source["latest_ts"], source["all_cpus_ts"], source["losses"]) == (500, 300, 1)
    assert source["state"] in ("reading", "waiting")
    assert source["lag_ns"] > 10**17  # The device's clock says 2001.


@pytest.mark.parametrize("address, cause", [
    ("tcp:127.0.0.1:70000", "a port from 1 to 65535"),
    ("phones.sock", "is not unix:PATH"),
    ("unix:/no/such/folder/s", "No such file"),
])
def test_an_address_that_cannot_be_used_stops_the_daemon(tmp_path, address, cause):
    done = subprocess.run(
        [BUILD / "gtraced", "--store", "store", "--socket", "s", "--listen", address],
        cwd=tmp_path, capture_output=True, text=True, timeout=TIMEOUT,
    )
    assert done.returncode == 1
    assert address in done.stderr and cause in done.stderr
