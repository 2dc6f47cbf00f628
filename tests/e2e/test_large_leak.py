"""More live allocations than checkpoints carry, spilled to the store again and again."""

import random
import struct

from gpu_packets import CREATE, DESTROY, MEMORY, counter_spec, describe_counters, vulkan
from levels import pick, report
from live import LiveSession
from wire import message, packet

ROUNDS, ROUND_NS = 11, 10**6
# With these a round is a segment long, and ends in a spill.
FILLER = message(f2=[message(f1=0, f2=1)] * 28000)
SOME_HANDLE = struct.pack("<Q", 0x1122334455667788)


def events(ts, operation, handles, size=None):
    template = vulkan(ts, MEMORY, operation, handle=struct.unpack("<Q", SOME_HANDLE)[0], size=size)
    return b"".join(template.replace(SOME_HANDLE, struct.pack("<Q", each)) for each in handles)


def test_frees_and_lists_find_allocations_however_long_ago_they_were_spilled(daemon):
    rng = random.Random(1)
    live, freed, states, parts = {}, [], [], [describe_counters(counter_spec(0, "filler"))]
    for turn in range(ROUNDS):
        ts, size = turn * ROUND_NS, turn + 1
        frees = rng.sample(sorted(live), min(len(live), 400))
        for handle in frees:
            del live[handle]
        freed += frees
        # Some handles are used again: after a free, and without one.
        made = {rng.getrandbits(63) for _ in range(4200)} | {*freed[::9], *sorted(live)[::200]}
        live.update({handle: (ts, size) for handle in made})
        parts += [events(ts, DESTROY, frees), events(ts, CREATE, made, size),
                  packet(ts + 1, f52=FILLER)]
        states.append(dict(live))

    def check(first, last):
        window = dict(since=first * ROUND_NS, until=last * ROUND_NS + 2)
        expected = {(handle, ts, size) for handle, (ts, size) in states[last].items()
                    if ts >= window["since"]}
        listed = pick(report(session, "leaks", list=True, **window), "handle ts size_bytes")
        assert len(listed) == len(expected) and set(listed) == expected
        assert pick(report(session, "memory", **window), "end_bytes unmatched_frees") == [
            (sum(size for _, size in states[last].values()), 0)
        ]

    with LiveSession(daemon) as session:
        session.write(*parts)
        session.wait_for("SELECT end_ts FROM trace_bounds", (ROUNDS - 1) * ROUND_NS + 1)
        for first, last in (0, 10), (1, 7), (9, 10):
            check(first, last)

        # A late free undoes the spills since.
        handle = next(h for h in states[4] if all(s.get(h) == states[4][h] for s in states[4:]))
        session.write(events(5 * ROUND_NS, DESTROY, [handle]))
        for state in states[5:]:
            del state[handle]
    check(0, 10)
