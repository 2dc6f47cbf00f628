"""Each limit of docs/limits.md, passed by a daemon whose memory and CPU time are capped."""

import contextlib
import gzip
import resource
import time

import pytest
import zstandard

import ftrace
import gpu_packets as gpu
from harness import BUILD
from rpc import ENDLESS, ENDLESS_SILENCE, Client
from wire import STATE_CLEARED, field, message, packet, varint

MIB = 1 << 20
CPU_SECONDS = 30
IS_SANITIZED = any(name in (BUILD / "gtraced").read_bytes() for name in (b"__asan", b"__tsan"))
pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer's memory cannot be capped")

FIRST, LAST = ftrace.sample(10, 1), ftrace.sample(20, 2)
CLEAR = packet(flags=STATE_CLEARED)


def cap(daemon, mib):
    """Not the address space, of which the store's map takes a lot. Threads' stacks count."""
    resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (mib * MIB, resource.RLIM_INFINITY))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


@pytest.fixture
def capped(own_daemon):
    cap(own_daemon, 512)
    return own_daemon


def causes(daemon, *parts):
    """Of what is lost between two packets, which must be kept."""
    packer = zstandard.ZstdCompressor(1).compressobj()
    session = daemon.ingest(*map(packer.compress, [FIRST, *parts, LAST]), packer.flush())
    assert {(10, 1), (20, 2)} <= set(ftrace.samples(session))
    return session.column("SELECT DISTINCT cause FROM loss")


def test_packet_size(capped):
    gib = [b"\n" + varint(1024 * MIB), *[bytes(MIB)] * 1024]
    assert causes(capped, *gib) == ["packet_too_large"]


@pytest.mark.parametrize("number, compress", [(50, gzip.compress), (133, zstandard.compress)])
def test_decompressed_size(capped, number, compress):
    bomb = field(1, field(number, compress(packet(f5=bytes(MIB)) * 40)))
    assert causes(capped, *[bomb] * 15) == ["compressed_packet_damaged"]


def test_unpacked_size(capped):
    empty_samples = packet(15, f52=field(2, b"") * (15 * MIB))
    assert causes(capped, empty_samples) == ["packet_malformed"]


def test_nesting_of_compressed_packets(capped):
    nested = FIRST
    for _ in range(1000):
        nested = packet(f133=zstandard.compress(nested))
    assert causes(capped, nested) == ["compressed_packet_damaged"]


def test_nesting_of_messages_costs_nothing(capped):
    heads, size = [], 0
    for _ in range(200_000):
        heads.append(b"\x22" + varint(size))
        size += len(heads[-1])
    nested = b"".join(reversed(heads))
    assert causes(capped, packet(15, f11=nested), packet(15, f63=nested)) == []


def test_nesting_of_slices(capped):
    releases = (message(f2=9, f4=2000 - 2 * i, f5=1) for i in range(600))
    events = (packet(100 + i, f57=message(f1=each)) for i, each in enumerate(releases))
    assert causes(capped, *events) == ["slice_max_depth_exceeded"]


def test_sequences(capped):
    names = field(12, message(f5=message(f1=1, f2="name")))
    crowd = (field(1, message(f10=seq, f13=STATE_CLEARED) + names) for seq in range(2, 100_000))
    assert causes(capped, b"".join(crowd)) == ["sequence_evicted"]


def test_interned_bytes_of_a_sequence(capped):
    names = (gpu.intern(gpu.FUNCTION, iid, b"%d" % iid + bytes(MIB)) for iid in range(600))
    assert causes(capped, CLEAR, *names) == ["interned_data_limit_exceeded"]


def test_interned_bytes_in_all(capped):
    names = (gpu.clear(seq) + gpu.intern(gpu.FUNCTION, 1, bytes(MIB), seq) for seq in range(2, 600))
    assert causes(capped, *names) == ["sequence_evicted"]


def annotated(value, count):
    notes = [message(f1=1, f2=value)] * count
    return gpu.vulkan(15, gpu.DRIVER, gpu.ANNOTATIONS, notes=notes)


def test_args_of_one_event(capped):
    key = gpu.intern(gpu.MEMORY_KEY, 1, bytes(MIB))
    assert causes(capped, CLEAR, key, annotated(1, 2000)) == ["packet_too_large"]


def test_small_events_that_each_spell_out_a_large_name(capped):
    key = gpu.intern(gpu.MEMORY_KEY, 1, bytes(MIB // 8))
    session = capped.ingest(CLEAR, key, *(annotated(i, 1) for i in range(5000)))
    cap(capped, 1024)
    failed = session.sql("SELECT max(id) FROM vulkan_memory_allocations", status=1)
    assert "more than 512 MiB of names and args" in failed.stderr
    assert session.value("SELECT count(*) FROM loss") == 0


def test_descriptions_that_keep_changing_take_no_memory(capped):
    kernels = (ftrace.kernel(b"%d" % i + bytes(MIB)) for i in range(600))
    assert causes(capped, *kernels) == []


def test_names_of_counters(capped):
    specs = (gpu.counter_spec(i, b"%d" % i + bytes(MIB)) for i in range(600))
    assert causes(capped, *map(gpu.describe_counters, specs)) == ["definition_limit_exceeded"]


def test_packets_that_wait_for_a_clock(capped):
    waiting = packet(15, clock=3, f63=message(f3=bytes(MIB)))
    assert causes(capped, *[waiting] * 600) == ["clock_sync_failure"]


def test_threads(capped):
    def births(first):
        tids = range(first, first + 1000)
        return ftrace.bundle(0, *(ftrace.event(100 + tid, tid) + b"\x1a\0" for tid in tids))

    assert causes(capped, *map(births, range(1, 140_000, 1000))) == ["thread_limit_exceeded"]


def test_clients(own_daemon):
    cap(own_daemon, 3072)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(own_daemon)) for _ in range(255)]
        assert clients[-1].call("hello").error is None
        stack.enter_context(Client(own_daemon))
        refusal = stack.enter_context(Client(own_daemon)).receive()
        assert "256 clients" in refusal[2]["message"]
        assert clients[0].call("hello").error is None


@pytest.mark.parametrize("data", [b"\xdd\xff\xff\xff\xff", b"\xdb\x00\x40\x00\x01"])
def test_request_size(capped, data):
    with Client(capped) as client:
        client.socket.sendall(data)
        assert "at most 4 MiB and 65536 values" in client.receive()[2]["message"]
        assert client.receive() is None


def test_query_time(capped):
    session = capped.ingest(FIRST)
    failed = session.sql(ENDLESS_SILENCE, "--timeout", "200ms", status=1)
    assert "limit of 0.2 s" in failed.stderr and "--timeout" in failed.stderr
    assert "0s for none" in session.sql("SELECT 1", "--timeout", "soon", status=2).stderr


def test_each_request_has_its_own_time(capped):
    session = capped.ingest(FIRST)
    with Client(capped) as client:
        slow = client.request("sql", query=ENDLESS_SILENCE, timeout="1500ms")
        waiting = client.request("sql", query="SELECT 1", timeout="1s")
        unlimited = client.request("sql", query=ENDLESS_SILENCE, timeout="0s")
        assert client.answer(slow).error["code"] == "timeout"
        assert client.answer(waiting).tables[0].rows == [[1]]
        client.cancel(unlimited)
        assert client.answer(unlimited).error["code"] == "cancelled"
        assert client.rows(session, "SELECT 2") == [[2]]


def test_waiting_for_a_slow_client_is_not_query_time(capped):
    capped.ingest(FIRST)
    with Client(capped) as client:
        query = ENDLESS + "SELECT zeroblob(10000) FROM n LIMIT 200"
        request = client.request("sql", query=query + ";" + query, timeout="1s")
        time.sleep(1.5)
        answer = client.answer(request)
        assert (answer.error, [len(table.rows) for table in answer.tables]) == (None, [200, 200])


def columns(expression, count):
    return ", ".join(expression % i for i in range(count))


@pytest.mark.parametrize("query, refusal", [
    ("SELECT zeroblob(70e6)", "too big"),
    (f"SELECT {columns('zeroblob(6e7 + %d)', 3)}", "larger than 128 MiB"),
    (f"SELECT {columns('hex(zeroblob(3e7 + %d))', 100)}", "more than 1024 MiB"),
], ids=["value", "row", "values"])
def test_query_memory(own_daemon, query, refusal):
    cap(own_daemon, 2048)
    session = own_daemon.ingest(FIRST)
    with Client(own_daemon) as client:
        answer = client.call("sql", query=query)
        assert refusal in answer.error["message"]
        assert not any(table.rows for table in answer.tables)
        assert client.rows(session, "SELECT 1") == [[1]]


def test_a_query_fails_alone_when_the_machine_has_less_memory_than_its_limit(own_daemon):
    session = own_daemon.ingest(FIRST)
    cap(own_daemon, 160)
    failed = session.sql(f"{ENDLESS} SELECT {columns('percentile(i, %d)', 100)} FROM n", status=1)
    assert "more than is free" in failed.stderr
    cap(own_daemon, 512)
    assert session.value("SELECT 1") == 1
