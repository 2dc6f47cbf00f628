"""Builders for ftrace bundles, and for the packets that decide what their events mean."""

from typing import NamedTuple

from wire import SYNC_MARKER, message, packed, packet

RUNNABLE, SLEEPING, BLOCKED = 0, 1, 2
REALTIME, MONOTONIC, MONOTONIC_RAW, BOOTTIME = 1, 3, 5, 6
CLONE_THREAD = 0x10000
FTRACE_SEQUENCE = 2
MARKER = packet(f36=SYNC_MARKER)


def event(ts, emitter, **payload):
    return message(f1=ts, f2=emitter, **payload)


def switch(ts, prev, next, state=SLEEPING, priority=120, prev_name=None, next_name=None):
    fields = message(f1=prev_name, f2=prev, f3=120, f4=state, f5=next_name, f6=next, f7=priority)
    return event(ts, prev, f4=fields)


def waking(ts, waker, tid, name=None):
    return event(ts, waker, f20=message(f1=name, f2=tid, f3=120, f4=1, f5=0))


def blocked_reason(ts, tid, io_wait=0, caller=None):
    return event(ts, 0, f18=message(f1=tid, f2=caller, f3=io_wait))


def new_process(ts, parent, tid, name=None):
    return event(ts, parent, f235=message(f1=tid, f2=name, f3=0))


def new_thread(ts, parent, tid, name=None):
    return event(ts, parent, f235=message(f1=tid, f2=name, f3=CLONE_THREAD))


def rename(ts, tid, name):
    return event(ts, tid, f236=message(f1=tid, f3=name))


def free(ts, tid):
    return event(ts, 0, f240=message(f2=tid))


def mark(ts, emitter, text):
    return event(ts, emitter, f3=message(f2=text))


def cpu_frequency(ts, cpu, khz, emitter=0):
    return event(ts, emitter, f11=message(f1=khz, f2=cpu))


def cpu_idle(ts, cpu, state):
    return event(ts, 0, f13=message(f1=state, f2=cpu))


class CompactSwitch(NamedTuple):
    ts: int
    next: int
    state: int = SLEEPING
    priority: int = 120
    name: str = ""


class CompactWaking(NamedTuple):
    ts: int
    tid: int
    flags: int = 0
    name: str = ""


def deltas(events):
    times = [0] + [each.ts for each in events]
    return packed(later - earlier for earlier, later in zip(times, times[1:]))


def compact_sched(switches, wakings, **overrides):
    names = sorted({each.name for each in switches + wakings})
    fields = dict(
        f5=names,
        f1=deltas(switches),
        f2=packed(each.state for each in switches),
        f3=packed(each.next for each in switches),
        f4=packed(each.priority for each in switches),
        f6=packed(names.index(each.name) for each in switches),
        f7=deltas(wakings),
        f8=packed(each.tid for each in wakings),
        f9=packed(0 for _ in wakings),
        f10=packed(120 for _ in wakings),
        f11=packed(names.index(each.name) for each in wakings),
        f12=packed(each.flags for each in wakings),
    )
    return message(**fields | overrides)


def bundle_body(cpu, *events, lost=None, whole_from=None, **fields):
    """Takes plain and compact events alike."""
    switches = [each for each in events if isinstance(each, CompactSwitch)]
    wakings = [each for each in events if isinstance(each, CompactWaking)]
    plain = [each for each in events if isinstance(each, bytes)]
    if switches or wakings:
        fields["f4"] = compact_sched(switches, wakings)
    return message(f1=cpu, f2=plain, f3=lost, f10=whole_from, **fields)


def bundle(cpu, *events, seq=FTRACE_SEQUENCE, machine=None, **options):
    return packet(seq=seq, machine=machine, f1=bundle_body(cpu, *events, **options))


def kernel_symbols(symbols, seq=FTRACE_SEQUENCE, **envelope):
    entries = [message(f1=iid, f2=name) for iid, name in symbols.items()]
    return packet(seq=seq, f12=message(f26=entries), **envelope)


def kernel(release, sysname="Linux", **envelope):
    return packet(f45=message(f1=message(f1=sysname, f3=release)), **envelope)


def tracing_started(ts, **envelope):
    return packet(ts, f69=message(f2=True), **envelope)


def clock(id, reading, incremental=None, unit=None):
    return message(f1=id, f2=reading, f3=incremental, f4=unit)


def snapshot(*clocks, primary=None, **envelope):
    return packet(f6=message(f1=list(clocks), f2=primary), **envelope)


def process(pid, ppid, *cmdline, uid=None, **fields):
    return message(f1=pid, f2=ppid, f3=list(cmdline), f5=uid, **fields)


def thread(tid, pid, name=None):
    return message(f1=tid, f2=name, f3=pid)


def process_tree(ts, processes=(), threads=(), seq=3, **envelope):
    return packet(ts, seq, f2=message(f1=list(processes), f2=list(threads)), **envelope)


def sample(ts, value, **envelope):
    """The smallest packet that makes a row at its own time: (ts, value) in `counter`."""
    return packet(ts, f7=message(f11=value), **envelope)


def samples(session):
    return session.rows("SELECT ts, CAST(value AS INT) FROM counter ORDER BY value, ts")
