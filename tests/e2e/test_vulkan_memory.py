"""vulkan_memory_allocations, and the totals that follow from it."""

import collections
import random

from gpu_packets import (
    ANNOTATIONS, BIND, BOOTTIME, BUFFER, CREATE, DESTROY, DESTROY_BOUND, DEVICE, DRIVER, FUNCTION,
    IMAGE, MEMORY, MEMORY_KEY, MONOTONIC, args_of, clear, intern, process_exit, series, vulkan,
)
from live import LiveSession
from wire import message, packet

COMMAND, OBJECT = 1, 2
VK_HANDLE, ORIGINAL_PTR = 1, 2
KEYS = intern(MEMORY_KEY, VK_HANDLE, "vk_handle") + intern(MEMORY_KEY, ORIGINAL_PTR, "original_ptr")
START = clear() + KEYS

COMMAND_SCOPE, OBJECT_SCOPE = "vulkan.mem.driver.scope.COMMAND", "vulkan.mem.driver.scope.OBJECT"
UNMATCHED = "vulkan_memory_unmatched_frees"


def allocated(kind):
    return f"vulkan.mem.device.memory.type.{kind}.allocation"


def bound(kind):
    return f"vulkan.mem.device.memory.type.{kind}.bind"


def hash_of(handle):
    """What the tracker layer calls an object."""
    return handle * 0x9E3779B97F4A7C15 % 2**64


def allocate(ts, handle, size, kind=1, device=0xD, **fields):
    return vulkan(ts, MEMORY, CREATE, handle=hash_of(handle), size=size, kind=kind, heap=0,
                  device=device, notes=message(f1=VK_HANDLE, f2=handle), **fields)


def free(ts, handle, device=0xD, **fields):
    return vulkan(ts, MEMORY, DESTROY, handle=handle, device=device, **fields)


def bind(ts, handle, memory, size, kind=1, source=BUFFER, **fields):
    return vulkan(ts, source, BIND, handle=handle and hash_of(handle), memory=hash_of(memory),
                  size=size, kind=kind, **{"address": 0, **fields})


def destroy(ts, handle, source=BUFFER, **fields):
    return vulkan(ts, source, DESTROY, handle=hash_of(handle), **fields)


def totals_by_pid(session):
    key = "(SELECT pid FROM process p WHERE p.upid = t.upid) || ' ' || t.name"
    return series(session, key, tracks="process_counter_track")


def test_an_event_is_a_row_with_its_fields_and_annotations(daemon):
    notes = [message(f1=3, f2=-4), message(f1=4, f3=0.5), message(f1=5, f4=3), message(f1=6)]
    session = daemon.ingest(
        START, intern(FUNCTION, 1, "vkCreateImage"),
        *[intern(MEMORY_KEY, i, key) for i, key in enumerate(["int", "real", "text", "none"], 3)],
        vulkan(10, IMAGE, ANNOTATIONS, address=2**64 - 1, size=2, scope=5, caller=1, notes=notes,
               device=3, memory=4, kind=5, heap=6, handle=7),
        vulkan(20, 0, 0),
    )
    assert session.rows(
        "SELECT timestamp, pid, source, operation, memory_address, memory_size, scope,"
        " function_name, device, device_memory, memory_type, heap, object_handle,"
        " v.arg_set_id IS NULL FROM vulkan_memory_allocations v JOIN process USING (upid)"
        " ORDER BY timestamp"
    ) == [
        (10, 10, "GPU_IMAGE", "ANNOTATIONS", -1, 2, "INSTANCE", "vkCreateImage", 3, 4, 5, 6, 7, 0),
        (20, 10, "UNSPECIFIED", "UNSPECIFIED", *[None] * 9, 1),
    ]
    assert args_of(session, "vulkan_memory_allocations", "timestamp = 10") == {
        "int": -4, "real": 0.5, "text": "int"
    }
    assert series(session) == {}


def test_a_handle_may_have_any_64_bits(daemon):
    handle = 2**63
    session = daemon.ingest(
        vulkan(10, MEMORY, CREATE, handle=handle, size=8), free(20, handle, device=None)
    )
    assert series(session) == {allocated(0): [(10, 8), (20, 0)]}
    assert session.column("SELECT object_handle FROM vulkan_memory_allocations") == [-handle] * 2


def test_totals_have_tracks_of_their_process(daemon):
    session = daemon.ingest(
        START, allocate(10, 1, 8, kind=3), bind(20, 2, 1, 8, kind=3),
        vulkan(30, DRIVER, CREATE, address=16, size=1, scope=OBJECT),
    )
    assert session.rows(
        "SELECT p.name, p.type, unit, pid, extract_arg(dimension_arg_set_id, 'vulkan_memory_type'),"
        " extract_arg(dimension_arg_set_id, 'vulkan_allocation_scope')"
        " FROM process_counter_track p JOIN track USING (id) JOIN process USING (upid) ORDER BY 1"
    ) == [
        (allocated(3), "vulkan_device_mem_allocation", None, 10, 3, None),
        (bound(3), "vulkan_device_mem_bind", None, 10, 3, None),
        (OBJECT_SCOPE, "vulkan_driver_mem", None, 10, None, "OBJECT"),
    ]


def test_each_process_has_its_own_totals_and_handles(daemon):
    session = daemon.ingest(
        START, allocate(10, 1, 100, pid=1), allocate(20, 1, 50, pid=2), free(30, 1, pid=2)
    )
    assert totals_by_pid(session) == {
        f"1 {allocated(1)}": [(10, 100)], f"2 {allocated(1)}": [(20, 50), (30, 0)]
    }


def test_the_layers_frees_take_the_size_and_type_of_their_allocation(daemon):
    session = daemon.ingest(
        START, allocate(10, 1, 100, kind=2), allocate(11, 2, 30, kind=2),
        vulkan(12, IMAGE, CREATE, handle=hash_of(5), size=40),
        bind(13, 5, 1, 40, kind=2, source=IMAGE), bind(14, 6, 1, 8, kind=2, address=40),
        destroy(20, 5, IMAGE), free(21, 2),
        vulkan(30, DRIVER, CREATE, address=0x7000, size=64, scope=OBJECT),
        vulkan(31, DRIVER, DESTROY, address=0x7000),
    )
    assert series(session) == {
        allocated(2): [(10, 100), (11, 130), (21, 100)],
        bound(2): [(13, 40), (14, 48), (20, 8)],
        OBJECT_SCOPE: [(30, 64), (31, 0)],
    }
    assert session.stat(UNMATCHED) == 0


def test_annotation_keys_may_be_interned_after_their_use(daemon):
    session = daemon.ingest(clear(), allocate(10, 1, 100), free(20, 1), KEYS)
    assert series(session) == {allocated(1): [(10, 100), (20, 0)]}


def test_freeing_memory_releases_its_binds_once(daemon):
    session = daemon.ingest(
        START, allocate(10, 1, 100), allocate(11, 2, 100),
        bind(20, 5, 1, 10), bind(21, None, 1, 20, source=IMAGE), bind(22, 7, 2, 40),
        free(30, 1), destroy(40, 5), allocate(50, 1, 1), free(60, 1),
    )
    assert series(session)[bound(1)] == [(20, 10), (21, 30), (22, 70), (30, 40)]


def test_freeing_memory_releases_binds_that_state_no_type_or_another(daemon):
    session = daemon.ingest(
        START, allocate(10, 1, 100), bind(20, 5, 1, 10), bind(21, 6, 1, 20, kind=None), free(30, 1)
    )
    totals = series(session)
    assert (totals[bound(1)], totals[bound(0)]) == ([(20, 10), (30, 0)], [(21, 20), (30, 0)])


def test_freeing_memory_from_before_the_trace_cannot_release_its_binds(daemon):
    session = daemon.ingest(START, bind(20, 5, 1, 10), free(30, 1), destroy(40, 5))
    assert series(session) == {bound(1): [(20, 10), (40, 0)]}


def test_destroying_a_device_releases_all_that_is_on_it(daemon):
    session = daemon.ingest(
        START, allocate(10, 1, 100), allocate(11, 2, 50), allocate(12, 3, 7, device=0xE),
        bind(13, 5, 1, 10, device=0xD), vulkan(20, DEVICE, DESTROY, device=0xD),
        free(30, 1), destroy(31, 5), allocate(40, 2, 1), free(50, 2),
    )
    assert series(session) == {
        allocated(1): [(10, 100), (11, 150), (12, 157), (20, 7), (40, 8), (50, 7)],
        bound(1): [(13, 10), (20, 0)],
    }


def test_the_end_of_a_process_releases_everything(daemon):
    session = daemon.ingest(
        START, allocate(10, 1, 100), vulkan(11, DRIVER, CREATE, address=8, size=5, scope=COMMAND),
        free(30, 1), process_exit(20, 10),
    )
    assert series(session) == {
        allocated(1): [(10, 100), (20, 0)], COMMAND_SCOPE: [(11, 5), (20, 0)]
    }
    assert session.stat(UNMATCHED) == 1


def test_a_free_of_nothing_known_is_counted_and_moves_no_total(daemon):
    session = daemon.ingest(
        START, free(10, 1, size=100, kind=1),
        vulkan(20, DRIVER, DESTROY, address=8, size=5, scope=COMMAND),
        vulkan(30, BUFFER, DESTROY_BOUND, address=8, size=5),
    )
    assert series(session) == {}
    assert session.stat(UNMATCHED) == 3
    assert session.value("SELECT count(*) FROM vulkan_memory_allocations") == 3


def test_a_repeated_allocation_replaces_the_first(daemon):
    session = daemon.ingest(
        START, allocate(10, 1, 100), allocate(20, 1, 60), allocate(30, 1, 5, kind=2),
        bind(40, 5, 9, 10), bind(50, 5, 9, 4),
    )
    assert series(session) == {
        allocated(1): [(10, 100), (20, 60), (30, 0)], allocated(2): [(30, 5)],
        bound(1): [(40, 10), (50, 4)],
    }


def test_a_reallocation_names_the_old_block_by_its_low_32_bits(daemon):
    def block(ts, address, size, original=None):
        note = original and message(f1=ORIGINAL_PTR, f2=original)
        return vulkan(ts, DRIVER, CREATE, address=address, size=size, scope=OBJECT, notes=note)

    session = daemon.ingest(
        START, block(10, 0x7F_8000_1000, 10), block(20, 0x7F_8000_2000, 30, original=0x8000_1000),
        block(30, 0x7E_8000_2000, 1), vulkan(40, DRIVER, DESTROY, address=0x7F_8000_2000),
        vulkan(50, DRIVER, DESTROY, address=0x7E_8000_2000),
    )
    assert series(session) == {OBJECT_SCOPE: [(10, 10), (20, 30), (30, 31), (40, 1), (50, 0)]}


def test_replayed_allocations_keep_their_original_times(daemon):
    session = daemon.ingest(
        START, bind(300, 5, 1, 8, written=9000), allocate(500, 2, 20, written=9001),
        allocate(100, 1, 10, written=9002), free(9500, 1),
    )
    assert series(session) == {
        allocated(1): [(100, 10), (500, 30), (9500, 20)], bound(1): [(300, 8), (9500, 0)]
    }
    assert session.column("SELECT value FROM counter WHERE ts < 400 ORDER BY ts") == [10, 8]


def test_the_events_own_time_is_boottime_and_defaults_to_the_packets(daemon):
    clocks = [message(f1=BOOTTIME, f2=1000), message(f1=MONOTONIC, f2=400)]
    session = daemon.ingest(
        packet(f6=message(f1=clocks, f2=MONOTONIC)), START,
        allocate(1100, 1, 10, written=900), allocate(None, 2, 5, written=800),
    )
    assert session.column("SELECT timestamp FROM vulkan_memory_allocations ORDER BY 1") == [
        500, 800
    ]
    assert series(session) == {allocated(1): [(500, 10), (800, 15)]}


def test_values_out_of_range_keep_their_row_and_are_counted(daemon):
    session = daemon.ingest(
        vulkan(10, 6, CREATE, size=1), vulkan(20, MEMORY, -1, size=1),
        vulkan(30, DRIVER, CREATE, size=1, address=8, scope=6),
    )
    assert session.rows("SELECT source, operation, scope FROM vulkan_memory_allocations") == [
        (None, "CREATE", None), ("GPU_DEVICE_MEMORY", None, None), ("DRIVER", "CREATE", None)
    ]
    assert series(session) == {}
    assert session.stat("vulkan_memory_invalid_events") == 3


def test_turnip_binds_have_no_handle_and_no_type(daemon):
    session = daemon.ingest(
        vulkan(10, BUFFER, CREATE, size=64), vulkan(11, BUFFER, BIND, address=0x1000, size=64),
        vulkan(12, IMAGE, CREATE, size=16), vulkan(13, IMAGE, BIND, address=0x1000, size=16),
        vulkan(14, BUFFER, CREATE, size=9), vulkan(20, BUFFER, DESTROY, size=9),
        vulkan(21, BUFFER, DESTROY_BOUND, address=0x1000, size=64),
    )
    assert series(session) == {bound(0): [(11, 64), (13, 80), (21, 16)]}
    assert session.stat(UNMATCHED) == 0


def test_freedreno_knows_everything_by_address(daemon):
    session = daemon.ingest(
        vulkan(10, BUFFER, BIND, address=0x1000, size=64, kind=1),
        vulkan(11, IMAGE, BIND, address=0x2000, size=32, kind=2),
        vulkan(12, DRIVER, CREATE, address=0x3000, size=8, scope=COMMAND),
        vulkan(20, IMAGE, DESTROY_BOUND, address=0x2000, size=32, kind=2),
        vulkan(21, DRIVER, DESTROY, address=0x3000, size=8, scope=COMMAND),
    )
    assert series(session) == {
        bound(1): [(10, 64)], bound(2): [(11, 32), (20, 0)], COMMAND_SCOPE: [(12, 8), (21, 0)]
    }


Live = collections.namedtuple("Live", "total size device memory")


class ModelProcess:
    """The rules of the totals, with no thought for speed or memory."""

    def __init__(self, pid, samples):
        self.pid, self.samples = pid, samples
        self.live, self.binds = {}, collections.defaultdict(set)
        self.levels, self.touched = collections.Counter(), set()

    def move(self, total, size):
        self.levels[total] += size
        self.touched.add(total)

    def add(self, key, live):
        self.release(key)
        self.live[key] = live
        self.binds[live.memory].add(key)
        self.move(live.total, live.size)

    def release(self, key):
        if live := self.live.pop(key, None):
            self.move(live.total, -live.size)
            self.binds[live.memory].discard(key)
            for each in list(self.binds[key]):
                self.release(each)

    def release_all(self, condition):
        for key in [key for key, live in self.live.items() if condition(live)]:
            self.release(key)

    def sample(self, ts):
        for total in self.touched:
            self.samples.setdefault(f"{self.pid} {total}", []).append((ts, self.levels[total]))
        self.touched.clear()


def random_event(rng, ts, model):
    """Applies an event of the tracker layer to the model, and returns its packet."""
    pid, size, handle = model.pid, rng.randrange(1, 1 << 20), rng.randrange(1, 6000)
    kind, device, address = handle % 3, 1 + handle % 4, 0x7F_0000_0000 + handle * 16
    (action,) = rng.choices(
        ["allocate", "free", "bind", "destroy", "malloc", "release", "device"],
        [30, 8, 30, 8, 16, 6, 0.01],
    )
    if action == "allocate":
        model.add(("memory", handle), Live(allocated(kind), size, device, None))
        return allocate(ts, handle, size, kind, device, pid=pid)
    if action == "bind" and ("memory", handle) in model.live:
        thing, kind = rng.randrange(1, 6000), rng.choice([kind] * 9 + [7])
        model.add(("bind", thing), Live(bound(kind), size, device, ("memory", handle)))
        return bind(ts, thing, handle, size, kind, pid=pid, device=device)
    if action == "malloc":
        model.add(("driver", address), Live(OBJECT_SCOPE, size, None, None))
        return vulkan(ts, DRIVER, CREATE, address=address, size=size, scope=OBJECT, pid=pid)
    if action == "free":
        model.release(("memory", handle))
        return free(ts, handle, device, pid=pid)
    if action == "release":
        model.release(("driver", address))
        return vulkan(ts, DRIVER, DESTROY, address=address, pid=pid)
    if action == "device":
        model.release_all(lambda live: live.device == device)
        return vulkan(ts, DEVICE, DESTROY, device=device, pid=pid)
    model.release(("bind", handle))
    return destroy(ts, handle, pid=pid)


def test_totals_follow_the_model_even_when_events_come_after_a_query(daemon):
    rng, expected, packets = random.Random(1), {}, []
    models = [ModelProcess(pid, expected) for pid in (10, 20)]
    for ts in range(50_000, 110_000 * 50_000, 50_000):
        model = rng.choice(models)
        packets.append(random_event(rng, ts, model))
        model.sample(ts)
    assert sum(len(model.live) for model in models) > 1.5 * 8192, "too few to spill to the store"
    models[0].release_all(lambda live: True)
    models[0].sample(ts + 1)
    # One event in 500 of the later segments is held back, so that those are swept twice.
    early, late = [], []
    for i, each in enumerate(packets):
        (late if i > 40_000 and i % 500 == 0 else early).append(each)

    with LiveSession(daemon) as session:
        session.write(START, *early)
        session.wait_for("SELECT count(*) FROM vulkan_memory_allocations", len(early))
        assert session.value("SELECT count(*) FROM counter") > 0
        session.write(*reversed(late), process_exit(ts + 1, 10))
    assert totals_by_pid(session) == expected
