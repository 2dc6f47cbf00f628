"""Shapes that the simulated phone never has. Each yields its packets, for `count` events."""
import random
from collections.abc import Iterator

from protobuf import fixed, nested, number

START = 10**12
EVENTS_PER_BUNDLE = 500
CPUS = 4


def _packet(ts: int, field: int, body: bytes) -> bytes:
    return nested(1, number(8, ts) + b"\x50\x02" + nested(field, body))


def _event(ts: int, emitter: int, field: int, body: bytes) -> bytes:
    return nested(2, number(1, ts) + number(2, emitter) + nested(field, body))


def _switch(ts: int, prev: int, state: int, tid: int) -> bytes:
    return _event(ts, prev, 4, nested(1, b"t%d" % prev) + number(2, prev) + number(4, state)
                  + nested(5, b"t%d" % tid) + number(6, tid) + number(7, 120))


def _bundle(cpu: int, events: list[bytes]) -> bytes:
    return nested(1, b"\x50\x01" + nested(1, number(1, cpu) + b"".join(events)))


def short_lived_threads(count: int, generator: random.Random) -> Iterator[bytes]:
    for first in range(0, count, 100):
        events = []
        for index in range(first, first + 100):
            ts, tid = START + index * 50_000, 1000 + index % 4_000_000
            events += [
                _event(ts, 7, 235, number(1, tid) + nested(2, b"job") + number(3, 0x10000)),
                _switch(ts + 1000, 7, 1, tid),
                _switch(ts + generator.randint(2000, 40_000), tid, 16, 7),
                _event(ts + 45_000, 7, 240, number(2, tid))]
        yield _bundle(0, events)


def many_counters(count: int, generator: random.Random) -> Iterator[bytes]:
    specs = b"".join(nested(1, number(1, i) + nested(2, b"counter %d" % i)) for i in range(500))
    yield _packet(START, 52, nested(1, specs))
    samples = [[nested(2, number(1, i) + number(2, generator.randrange(10**6)))
                for _ in range(256)] for i in range(500)]
    for index in range(count // 500):
        chosen = [each[i] for each, i in zip(samples, generator.randbytes(500))]
        yield _packet(START + index * 10**6, 52, b"".join(chosen))


def unique_names(count: int, generator: random.Random) -> Iterator[bytes]:
    for index in range(count):
        name = b"draw %016x" % generator.getrandbits(64)
        yield _packet(START + index * 1000, 53, b"\x08\x00\x10\x64\x18\x00" + nested(17, name))


def leak(count: int, generator: random.Random) -> Iterator[bytes]:
    head = number(1, 3) + number(2, 1) + number(4, 10) + number(6, 4096) + fixed(16, 1)
    for index in range(count):
        ts = START + index * 1000
        yield _packet(ts, 62, head + number(3, ts) + number(18, 0)
                      + fixed(20, generator.getrandbits(44) << 4))


def reversed_events(count: int, generator: random.Random) -> Iterator[bytes]:
    following = [0] * CPUS
    for first in reversed(range(0, count // CPUS, EVENTS_PER_BUNDLE)):
        for cpu in range(CPUS):
            events = []
            for index in reversed(range(first, first + EVENTS_PER_BUNDLE)):
                prev = 100 * (cpu + 1) + generator.randrange(50)
                events.append(_switch(START + index * 10_000 + cpu, prev, 1, following[cpu]))
                following[cpu] = prev
            yield _bundle(cpu, events)
