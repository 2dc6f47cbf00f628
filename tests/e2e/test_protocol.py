"""The control protocol, as a stock msgpack client sees it."""

import contextlib
import os
import socket

import msgpack
import pytest

from gpu_packets import gpu_log, stage
from harness import wait_until
from rpc import ENDLESS_ROWS, ENDLESS_SILENCE, Client
from usage import anonymous_bytes, is_idle, open_descriptors

MIB = 1 << 20


@pytest.fixture(scope="module")
def session(daemon):
    return daemon.ingest(stage(10, 5, name=b"\xff\0end"), stage(20, -1), stage(30))


@pytest.fixture
def client(daemon):
    with Client(daemon) as connected:
        yield connected


def test_hello_needs_no_params(client):
    client.socket.sendall(msgpack.packb([0, 2**32 - 1, "hello", []]))
    kind, request, error, result = client.receive()
    assert (kind, request, error, result["protocol"]) == (1, 2**32 - 1, None, 1)
    assert isinstance(result["version"], str)


def test_cells_keep_their_types_and_bytes(client, session):
    answer = client.call("sql", session=session.name, from_the_future=[1], query=(
        "SELECT NULL AS a, -9223372036854775807 - 1 AS b, 0.5 AS c, x'00ff' AS d, name, dur"
        " FROM gpu_slice WHERE ts = 10"
    ))
    assert (answer.error, answer.result) == (None, {})
    (table,) = answer.tables
    assert table.names == ["a", "b", "c", "d", "name", "dur"]
    assert table.units[:5] == [None] * 5
    assert table.rows == [[None, -2**63, 0.5, b"\0\xff", "\udcff\0end", 5]]


def test_an_answer_over_a_loss_has_a_note(client, session):
    def notes(where):
        query = f"SELECT count(*) FROM gpu_slice WHERE {where}"
        return client.call("sql", session=session.name, query=query).notes

    assert len(notes("ts BETWEEN 15 AND 25")) == 1
    assert notes("ts > 25") == []


def test_sessions_come_with_units(client, session):
    (table,) = client.call("sessions").tables
    assert list(zip(table.names, table.units)) == [
        ("name", None), ("state", None), ("started", "unix_ns"), ("duration_ns", "ns"),
        ("packets", None), ("input_bytes", "bytes"), ("stored_bytes", "bytes"), ("losses", None),
        ("pinned", None), ("expired_ns", "ns"), ("origin", None), ("labels", None),
    ]


def test_the_schema_lists_names_that_sql_accepts(client, session):
    (table,) = client.call("schema", session=session.name).tables
    assert ["gpu_slice", "submission_id"] in table.rows and ["loss", "cause"] in table.rows
    for name, column in table.rows:
        assert client.rows(session, f"SELECT t.[{column}] FROM [{name}] t LIMIT 0") == []


def test_ingest_reads_the_descriptor_that_comes_with_it(client, tmp_path):
    path = tmp_path / "x"
    path.write_bytes(gpu_log(10) + gpu_log(25))
    with path.open("rb") as trace:
        answer = client.call("ingest", [trace.fileno()], origin="/no/such/boot.pftrace")
    (table,) = answer.tables
    assert dict(zip(table.names, *table.rows)).items() >= {
        "name": "boot", "state": "complete", "duration_ns": 15, "packets": 2, "losses": 0,
        "input_bytes": path.stat().st_size, "origin": "/no/such/boot.pftrace",
    }.items()


def test_ingest_reports_progress_and_can_be_cancelled(client):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        request = client.request("ingest", [theirs.fileno()], name="cancelled")
        ours.sendall(gpu_log(10))
        progress = {"request": request, "bytes": len(gpu_log(10)), "total": None, "packets": 1}
        wait_until(lambda: client.receive() == [2, "progress", [progress]])
        client.cancel(request)
        assert client.answer(request).error["code"] == "cancelled"


@pytest.mark.parametrize("method, params, code", [
    ("no_such_method", {}, "usage"), ("sql", {}, "usage"), ("sql", {"query": 5}, "usage"),
    ("sql", {"query": "SELECT 1", "session": ["x"]}, "usage"), ("rm", {}, "usage"),
    ("ingest", {"origin": "/dev/zero"}, "usage"), ("rm", {"session": "absent"}, "not_found"),
    ("sql", {"query": "SELECT 1", "session": "absent"}, "not_found"),
    ("schema", {"session": "x" * 5000}, "not_found"), ("sql", {"query": "SELEKT"}, "failed"),
])
def test_a_failed_request_has_a_code_and_leaves_the_connection_usable(
    client, session, method, params, code
):
    answer = client.call(method, **params)
    assert (answer.error["code"], answer.result) == (code, None)
    assert answer.error["message"]
    assert client.rows(session, "SELECT 1") == [[1]]


def test_text_after_a_nul_is_not_dropped_in_silence(client, session):
    assert client.call("sql", session=session.name + "\0x", query="SELECT 1").error
    assert client.call("sql", session=session.name, query="SELECT 1\0 + 1").error


@pytest.mark.parametrize("params, code", [
    ({"labels": {"key": 1}}, "usage"), ({"labels": "key=value"}, "usage"), ({"name": ""}, "usage"),
    ({"name": "trace1"}, "exists"),
])
def test_ingest_checks_its_params(client, session, tmp_path, params, code):
    (tmp_path / "x").write_bytes(gpu_log(10))
    with (tmp_path / "x").open("rb") as trace:
        assert client.call("ingest", [trace.fileno()], **params).error["code"] == code


def test_a_descriptor_that_cannot_be_read_is_an_error(client, tmp_path):
    for fd in os.open(tmp_path, os.O_RDONLY), os.open(tmp_path / "x", os.O_WRONLY | os.O_CREAT):
        answer = client.call("ingest", [fd])
        os.close(fd)
        assert answer.error["code"] in ("usage", "failed")


def test_descriptors_that_no_request_uses_are_closed(own_daemon):
    with Client(own_daemon) as first, open(os.devnull) as null:
        first.call("hello")
        before = open_descriptors(own_daemon)
        with Client(own_daemon) as second:
            second.call("hello", [null.fileno()] * 20)
        assert wait_until(lambda: open_descriptors(own_daemon) <= before)


def test_ingest_does_not_read_the_descriptor_of_an_earlier_request(client, tmp_path):
    (tmp_path / "stray").write_bytes(gpu_log(10))
    with (tmp_path / "stray").open("rb") as stray:
        client.call("hello", [stray.fileno()])
    assert client.call("ingest").error is not None


def test_requests_are_answered_in_order_however_they_are_cut(client, session):
    data = b"".join(
        msgpack.packb([0, i, "sql", [{"session": session.name, "query": f"SELECT {i}"}]])
        for i in range(100)
    )
    for i in range(100):
        client.socket.sendall(data[i:i + 1])
    client.socket.sendall(data[100:])
    assert [client.answer(i).tables[0].rows for i in range(100)] == [[[i]] for i in range(100)]


def test_unknown_notifications_and_stray_cancels_are_ignored(client, session):
    client.socket.sendall(msgpack.packb([2, "from_the_future", [{}]]))
    client.cancel(99)
    assert client.rows(session, "SELECT 1") == [[1]]


def test_cancel_stops_only_the_request_that_it_names(client, session):
    running, queued, kept = [
        client.request("sql", session=session.name, query=query)
        for query in (ENDLESS_SILENCE, ENDLESS_SILENCE, "SELECT 1")
    ]
    client.cancel(queued)
    client.cancel(running)
    assert client.answer(running).error["code"] == "cancelled"
    assert client.answer(queued).error["code"] == "cancelled"
    assert client.answer(kept).tables[0].rows == [[1]]


def test_a_client_that_leaves_with_many_requests_waiting_cancels_them_all(own_daemon):
    own_daemon.ingest(gpu_log(10))
    with Client(own_daemon) as client:
        for _ in range(100):
            client.request("sql", query=ENDLESS_SILENCE)
        wait_until(lambda: own_daemon.records("status")[0]["queries"] == 1)
    assert wait_until(lambda: own_daemon.records("status")[0]["clients"] == 1, seconds=5)


def test_a_request_may_be_nearly_4_mib(client, session):
    size = 4 * MIB - 200
    assert client.rows(session, f"SELECT length('{'x' * size}')") == [[size]]


@pytest.mark.parametrize("data", [
    pytest.param(b"\xdd\xff\xff\xff\xff", id="4 billion elements"),
    pytest.param(b"\xdf\xff\xff\xff\xff", id="4 billion pairs"),
    pytest.param(b"\x94\x00\x01\xdb\xff\xff\xff\xff", id="a string of 4 GiB"),
    pytest.param(b"\xdd\x00\x3f\x00\x00" * 30, id="nested arrays that each would fit"),
    pytest.param(msgpack.packb([0, 1, "sql", [{"query": " " * 5 * MIB}]]), id="5 MiB"),
    pytest.param(b"\x91" * 10_000 + b"\x00", id="deep nesting"),
    pytest.param(b"\xc1", id="a reserved byte"),
    pytest.param(b"GET / HTTP/1.1\r\n\r\n", id="http"),
    *[pytest.param(msgpack.packb(wrong), id=str(wrong)) for wrong in [
        [], [0, 1], [7, 1, "hello", []], [0, -1, "hello", []], [0, 1, 2, []],
        [0, 1, "sql", "SELECT 1"], [0, 1, "sql", [5]], [0, 1, "sql", [{1: 2}]],
    ]],
])
def test_a_malformed_request_is_refused_and_harms_nobody_else(daemon, client, session, data):
    before = anonymous_bytes(daemon)
    with Client(daemon) as bad:
        bad.socket.settimeout(10)
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            bad.socket.sendall(data)
        response = bad.receive()
        assert response is None or response[2]["code"] == "usage"
        assert anonymous_bytes(daemon) - before < 64 * MIB
    assert client.rows(session, "SELECT 1") == [[1]]


def test_clients_that_do_not_read_stall_only_themselves(daemon, session):
    before = anonymous_bytes(daemon)
    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(Client(daemon)) for _ in range(6)]
        for each in stalled:
            each.request("sql", session=session.name, query=ENDLESS_ROWS)
        wait_until(lambda: is_idle(daemon))
        assert anonymous_bytes(daemon) - before < 64 * MIB
        assert daemon.ingest(gpu_log(10)).value("SELECT count(*) FROM gpu_slice") == 1

        numbers = []
        while len(numbers) < 50_000:
            _, name, (params,) = stalled[0].receive()
            numbers += [row[0] for row in params.get("rows", [])]
        assert numbers == list(range(1, len(numbers) + 1))
