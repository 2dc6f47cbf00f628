"""Writes the first inputs of each fuzz target into FOLDER/seeds: `seeds.py FOLDER`."""

import gzip
import shutil
import subprocess
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgpack  # type: ignore[import]
import zstandard

import ftrace
import gpu_packets as gpu
from harness import simulate
from test_attach_config import BINARY, TEXT
from wire import field, message, packet

SMALL = 1500
CONSUMER_METHODS = (
    "EnableTracing DisableTracing ReadBuffers FreeBuffers Flush QueryServiceState".split()
)


def take_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def fields_of(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each field's number and, if it has a length, its bytes."""
    at = 0
    while at < len(data):
        tag, at = take_varint(data, at)
        size = {1: 8, 5: 4}.get(tag & 7)
        if size is None:
            size, at = take_varint(data, at)
            size = size if tag & 7 == 2 else 0
        yield tag >> 3, data[at:at + size]
        at += size


def excerpts(trace: bytes) -> Iterator[bytes]:
    """For each kind of packet that the simulator writes, its first few, and what they need."""
    kinds: dict[frozenset[int], list[bytes]] = {}
    starts = {}
    for _, body in fields_of(trace):
        numbers = {number for number, _ in fields_of(body)}
        payload = frozenset(numbers - {3, 8, 10, 12, 13, 42, 58, 59, 79, 87})
        kinds.setdefault(payload, []).append(field(1, body))
    for payload, packets in kinds.items():
        starts[payload] = seed = packets[0]
        for more in packets[1:12]:
            seed += more if len(seed) + len(more) < SMALL else b""
        yield seed
    yield b"".join(start for start in starts.values() if len(start) < SMALL)


def written_traces() -> Iterator[bytes]:
    yield ftrace.tracing_started(5) + ftrace.kernel("5.10") + ftrace.bundle(
        0, ftrace.switch(10, 0, 7), ftrace.waking(20, 7, 8), ftrace.new_thread(25, 7, 9),
        ftrace.new_process(26, 7, 10), ftrace.switch(30, 7, 8), ftrace.blocked_reason(31, 7),
        ftrace.rename(35, 8, "b"), ftrace.free(40, 9), ftrace.mark(45, 8, "C|8|x|1"),
        ftrace.cpu_idle(50, 0, 1), ftrace.cpu_frequency(55, 0, 300), lost=1,
    ) + ftrace.process_tree(60, [ftrace.process(7, 1, "a", uid=5)], [ftrace.thread(8, 7, "t")])
    yield ftrace.sample(5, 1, clock=64) + ftrace.snapshot(
        ftrace.clock(6, 100), ftrace.clock(64, 1, incremental=1, unit=1000), ftrace.clock(3, 50)
    ) + ftrace.sample(7, 2, clock=3) + ftrace.sample(9, 3, machine=2)
    yield b"".join([
        gpu.legacy_names(["queue"], ["kind"]), gpu.object_name(1, 10, 18, 5, "pass"),
        gpu.submit(5, 2, 1, process=10, tid=10, queue=1, buffers=[5]), gpu.gpu_log(8, "text"),
        gpu.stage(10, queue=0, kind=0), gpu.stage(12, queue=0, kind=0), gpu.process_exit(30, 10),
    ])
    yield gpu.describe_counters(gpu.counter_spec(1, "c", units=[1], per=[2], groups=[3])) + (
        gpu.samples(10, {1: 5}) + gpu.samples(20, {1: 2.5})
    )
    yield b"".join(
        gpu.vulkan(10 * source + operation, source, operation, address=16, size=8, scope=1)
        for source in range(1, 6) for operation in (1, 3, 4, 2)
    )


def traces(simulated: list[bytes]) -> Iterator[bytes]:
    written = list(written_traces())
    yield from written
    for trace in simulated:
        yield from excerpts(trace)
    yield gzip.compress(written[0], mtime=0) + zstandard.compress(written[1])
    yield written[1] + gzip.compress(written[3], mtime=0) + written[2]
    yield packet(f50=zlib.compress(written[2])) + packet(f133=zstandard.compress(written[3]))
    yield b"[log] a line\n" + written[4][:-3]


def conversations() -> list[bytes]:
    def reply(request: int, body: bytes = b"") -> bytes:
        return bytes(message(f2=request, f6=message(f1=1, f3=body)))

    methods = [message(f1=i + 1, f2=name) for i, name in enumerate(CONSUMER_METHODS)]
    counters = message(f1=[message(f1=1, f9=1), message(f1=2)], f2=message(f2=1, f5=[1, 2]), f3=9)
    names = ["linux.ftrace", "gpu.renderstages.x", "gpu.counters", "vulkan.memory_tracker"]
    offer = message(f2=[message(f1=message(f1=name, f5=counters)) for name in names])
    (_, body), = fields_of(gpu.gpu_log(8, "text"))
    slices = message(f2=[message(f1=body[:3]), message(f1=body[3:], f2=1)])
    frames = [
        message(f2=1, f4=message(f1=1, f2=1, f3=methods)), reply(2, message(f1=offer)), reply(4),
        reply(5, slices), reply(3, message(f3="ended")), message(f2=6, f7=message(f1="no")),
    ]
    return [message(f1=frames[:count]) + message(f2=b"\1\0") for count in range(1, 7)]


def requests() -> Iterable[bytes]:
    window = {"session": "trace", "since": "1ms", "until": "30ms"}
    queries = [
        "SELECT ts, dur, name FROM sched JOIN thread USING (utid) WHERE ts > 5 LIMIT 3",
        "INCLUDE PERFETTO MODULE time.conversion; SELECT percentile(dur, 50) FROM gpu_slice",
        "CREATE OR REPLACE PERFETTO TABLE t(a LONG) AS SELECT 1 a; /* b */ SELECT * FROM t -- c",
        "SELECT extract_arg(arg_set_id, 'a'), time_to_ms(ts) FROM slice WHERE id = 3",
    ]
    calls: list[tuple[str, object]] = [("export", {"raw": True})]
    calls += [("sql", {"query": query}) for query in queries]
    calls += [(method, {}) for method in "hello schema sessions status doctor verify".split()]
    reports = "cpu sched gpu counters memory leaks frames log timeline export".split()
    calls += [(method, params) for method in reports for params in (window, {"last": "5ms"})]
    values = [-1, 1.5, 2**40, None, b"x" * 300, msgpack.ExtType(1, b"abcd"), {"a": [[]] * 17}]
    messages = [[0, 1, method, [params]] for method, params in calls]
    return map(msgpack.packb, messages + [[2, "cancel", [{"request": 1}]], values])


def main(build: Path) -> None:
    shutil.rmtree(build / "seeds", ignore_errors=True)
    simulated = [
        simulate("--profile", profile, "--duration", "60ms", "--cpus", 2, "--threads", 40)
        for profile in ("mixed", "plain")
    ]
    (build / "trace").write_bytes(simulated[0])
    pieces = list(traces(simulated))
    for target, seeds in {
        "stream": pieces, "views": pieces, "consumer": conversations(), "request": requests(),
        "config": [TEXT.encode(), BINARY, b"duration_ms: 5 write_into_file: t"], "block": [],
    }.items():
        (build / "seeds" / target).mkdir(parents=True)
        for number, seed in enumerate(seeds):
            (build / "seeds" / target / str(number)).write_bytes(seed)
    for trace in simulated:
        subprocess.run([build / "write_blocks", build / "seeds" / "block"], input=trace, check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
