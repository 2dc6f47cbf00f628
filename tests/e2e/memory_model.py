"""A random trace of GPU memory, with what each report should say of it."""

import collections
import dataclasses
import math

import ftrace
from gpu_packets import (
    BIND, BUFFER, CREATE, DESTROY, DEVICE, DRIVER, FUNCTION, MEMORY, clear, counter_spec,
    describe_counters, intern, object_name, process_exit, vulkan,
)
from levels import gpu_memory, level_summary, trend
from wire import message, packet

SCOPES = [None, "COMMAND", "OBJECT", "CACHE"]
PADDING = message(f2=[message(f1=i, f2=1) for i in range(100)])
VK_TYPES = {"device": 8, "bound": 9}


@dataclasses.dataclass(eq=False)
class Allocation:
    process: tuple
    kind: str
    type: str
    handle: int
    size: int
    ts: int
    device: int = None
    function: str = None
    released: float = math.inf
    binds: list = dataclasses.field(default_factory=list)


class Model:
    """A process is (pid, name). Its pid is used again after it ends, under another name."""

    def __init__(self, rng, steps, pool_size):
        self.rng, self.pool_size, self.ts = rng, pool_size, 1000
        self.parts = [clear(), intern(FUNCTION, 1, "vkCreateImageView"),
                      describe_counters(*[counter_spec(i, f"c{i}") for i in range(100)])]
        self.allocations, self.unmatched, self.namings, self.ended = [], [], [], {}
        self.live = collections.defaultdict(dict)
        self.levels, self.changed = collections.Counter(), set()
        self.series = collections.defaultdict(list)
        self.totals = collections.defaultdict(list)
        self.processes = [self.start(pid) for pid in (10, 11, 12)]
        for step in range(steps):
            self.ts += rng.choice([0, 1, 100, 250])
            self.step(step / steps)
            for key in self.changed:
                self.series[key].append((self.ts, self.levels[key]))
            self.changed.clear()

    def start(self, pid):
        name = f"app{len(self.parts)}"
        self.parts.append(ftrace.process_tree(self.ts, [ftrace.process(pid, 1, name)]))
        return pid, name

    def emit(self, process, source, operation, **fields):
        self.parts.append(vulkan(self.ts, source, operation, pid=process[0], **fields))

    def change(self, allocation, sign):
        for type in (allocation.type, None):
            key = allocation.process, allocation.kind, type
            self.levels[key] += sign * allocation.size
            self.changed.add(key)

    def release(self, allocation):
        if allocation and allocation.released == math.inf:
            allocation.released = self.ts
            del self.live[allocation.process][allocation.kind, allocation.handle]
            self.change(allocation, -1)
            for bind in allocation.binds:
                self.release(bind)

    def allocate(self, process, kind, handle):
        rng, live = self.rng, self.live[process]
        self.release(live.get((kind, handle)))
        type, size = rng.randint(1, 3), rng.randint(1, 1 << 20)
        new = Allocation(process, kind, str(type), handle, size, self.ts)
        if kind == "driver":
            new.type, new.function = SCOPES[type], "vkCreateImageView"
            self.emit(process, DRIVER, CREATE, address=handle, size=size, scope=type, caller=1)
        elif kind == "device":
            new.device = rng.randint(1, 2)
            self.emit(process, MEMORY, CREATE, handle=handle, size=size, kind=type,
                      device=new.device)
        else:
            memory = self.some_handle()
            if ("device", memory) in live:
                live["device", memory].binds.append(new)
            self.emit(process, BUFFER, BIND, handle=handle, size=size, kind=type, memory=memory)
        live[kind, handle] = new
        self.allocations.append(new)
        self.change(new, 1)

    def free(self, process, kind, handle):
        found = self.live[process].get((kind, handle))
        self.release(found)
        if not found and kind != "bound":
            self.unmatched.append((self.ts, process, kind))
        self.namings.append((self.ts, (process, kind, handle), None))
        if kind == "driver":
            self.emit(process, DRIVER, DESTROY, address=handle)
        else:
            self.emit(process, MEMORY if kind == "device" else BUFFER, DESTROY, handle=handle)

    def some_handle(self):
        return self.rng.randint(1, self.pool_size) * 0x9E3779B1 % 2**32

    def restart(self, index):
        process = self.processes[index]
        self.ts += 1
        self.parts.append(process_exit(self.ts, process[0]))
        self.ended[process] = self.ts
        for allocation in list(self.live[process].values()):
            self.release(allocation)
        for key in self.changed:
            self.series[key].append((self.ts, 0))
        self.changed.clear()
        self.ts += 1
        self.processes[index] = self.start(process[0])

    def step(self, progress):
        rng = self.rng
        process, kind = rng.choice(self.processes), rng.choice(["device", "bound", "driver"])
        roll, handle = rng.random(), self.some_handle()
        if roll < 0.0005 and progress > 0.5:
            self.restart(2)
        elif roll < 0.001 and progress > 0.5 and process[0] != 10:
            self.emit(process, DEVICE, DESTROY, device=2)
            for allocation in [a for a in self.live[process].values() if a.device == 2]:
                self.release(allocation)
        elif roll < 0.02:
            owner, gpu = rng.choice([process, (None, None)]), rng.randint(0, 1)
            size = rng.randint(0, 1 << 24) + int(progress * 2**28)
            self.parts.append(gpu_memory(self.ts, owner[0], size, gpu))
            self.totals[owner].append((self.ts, gpu, size))
        elif roll < 0.06 and kind != "driver":
            self.ts += 1
            self.namings.append((self.ts, (process, kind, handle), f"name{handle % 7}"))
            self.parts.append(object_name(self.ts, process[0], VK_TYPES[kind], handle,
                                          f"name{handle % 7}"))
        elif roll < 0.25 and progress > 0.6:  # so that there are several segments
            self.parts.append(packet(self.ts, f52=PADDING))
        elif roll < 0.75:
            self.allocate(process, kind, handle)
        else:
            self.free(process, kind, handle)

    def total_series(self, gpu):
        for owner, events in self.totals.items():
            sizes, series = {}, []
            for ts, on, size in events:
                if gpu in (None, on):
                    sizes[on] = size
                    series.append((ts, sum(sizes.values())))
            count = len(series)
            for on in sorted(sizes) if owner in self.ended else []:
                series.append((self.ended[owner], series[-1][1] - sizes[on]))
            if series:
                yield (owner, "total", None), series, count

    def groups(self, window, by_type=False, gpu=None):
        """Each row's key, its level's samples, and how many the session has."""
        found = list(self.total_series(gpu))
        if gpu is None:
            found += [(key, [(-1, 0)] + series, len(series))
                      for key, series in self.series.items() if (key[2] is not None) == by_type]
        rows = {key: (series, count) for key, series, count in found
                if series[key[1] != "total"][0] < window.limit
                and self.ended.get(key[0], math.inf) >= window.since}
        for ts, process, kind in self.unmatched if gpu is None else []:
            key = process, kind, None
            if window.since <= ts < window.limit and key not in rows:
                rows[key] = ([(-1, 0)] + ([] if by_type else self.series.get(key, [])), 0)
        return rows

    def memory(self, window, by_type, gpu):
        allocs, frees = collections.Counter(), collections.Counter()
        for each in self.allocations:
            key = each.process, each.kind, each.type if by_type else None
            allocs[key] += window.since <= each.ts < window.limit
            frees[key] += window.since <= each.released < window.limit
        unmatched = collections.Counter((process, kind, None) for ts, process, kind
                                        in self.unmatched if window.since <= ts < window.limit)
        return {
            (*key[0], *key[1:]): level_summary(series, window) + (
                (None,) * 3 if key[1] == "total" else (allocs[key], frees[key], unmatched[key]))
            for key, (series, _) in self.groups(window, by_type, gpu).items()
        }

    def survivors(self, window, release_limit):
        """Each with its name."""
        names = {key: name for ts, key, name in self.namings if ts < release_limit}
        return [(each, names.get((each.process, each.kind, each.handle)))
                for each in self.allocations
                if window.since <= each.ts < window.limit and each.released >= release_limit]

    def leaks(self, window, survivors, min_growth):
        sizes = collections.defaultdict(list)
        for each, _ in survivors:
            sizes[each.process, each.kind, None].append(each.size)
        return {
            (*key[0], key[1]): trend(series, window, min_growth, count) + (
                (None, None) if key[1] == "total" else (len(sizes[key]), sum(sizes[key])))
            for key, (series, count) in self.groups(window).items()
        }
