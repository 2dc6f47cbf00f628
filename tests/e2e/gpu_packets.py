"""Builders of the GPU's packets, and the questions that most tests ask about their rows."""

from wire import STATE_CLEARED, Fixed64, message, packet

MONOTONIC, MONOTONIC_RAW, BOOTTIME, SEQUENCE_CLOCK = 3, 5, 6, 64

QUEUE_OR_STAGE, CONTEXT, EVENT_NAME, STRING_VALUE = "f24", "f23", "f2", "f29"
KERNEL, KERNEL_ARG, COUNTERS, FUNCTION, MEMORY_KEY = "f1000", "f1001", "f47", "f5", "f22"


def snapshot(readings, seq=1):
    """Ties clocks together: {BOOTTIME: 1000, MONOTONIC: 400}."""
    return packet(seq=seq, f6=message(f1=[message(f1=c, f2=t) for c, t in readings.items()]))


def clear(seq=1):
    return packet(seq=seq, flags=STATE_CLEARED)


def intern(table, iid, value=None, seq=1, **fields):
    return packet(seq=seq, f12=message(**{table: message(f1=iid, f2=value, **fields)}))


def ftrace(ts, emitter=1, **payload):
    return packet(seq=900, f1=message(f1=0, f2=message(f1=ts, f2=emitter, **payload)))


def process_exit(ts, pid):
    return ftrace(ts, f240=message(f1="app", f2=pid))


def stage(ts, dur=5, *, event_id=0, queue=None, kind=None, queue_iid=None, kind_iid=None,
          context=None, submission=None, name=None, gpu=None, more=b"", **envelope):
    event = message(f1=event_id, f2=dur, f3=queue, f4=kind, f5=context, f10=submission, f11=gpu,
                    f13=queue_iid, f14=kind_iid, f17=name)
    return packet(ts, f53=event + more, **envelope)


def legacy_lists(queues=(), kinds=(), owner=None):
    """The specifications field. An entry is a name or (name, description); owner is (context, pid).
    """
    def entries(things):
        pairs = [thing if isinstance(thing, tuple) else (thing, None) for thing in things]
        return [message(f1=name, f2=description) for name, description in pairs]

    context = owner and message(f1=owner[0], f2=owner[1])
    return message(f7=message(f1=context, f2=entries(queues), f3=entries(kinds)))


def legacy_names(queues=(), kinds=(), owner=None, ts=0, **envelope):
    return packet(ts, f53=legacy_lists(queues, kinds, owner), **envelope)


def extra_data(**pairs):
    return message(f6=[message(f1=key, f2=value) for key, value in pairs.items()])


def submit(ts, dur, submission, *, process=None, tid=None, queue=None, buffers=None, **envelope):
    call = message(f1=dur, f2=process, f3=tid, f4=queue, f5=buffers, f6=submission)
    return packet(ts, f65=message(f2=call), **envelope)


def object_name(ts, process, kind, handle, name):
    return packet(ts, f65=message(f1=message(f1=process, f2=1, f3=kind, f4=handle, f5=name)))


def gpu_log(ts, text=None, severity=3, tag=None):
    return packet(ts, f63=message(f1=severity, f2=tag, f3=text))


def counter_spec(counter, name, *, description=None, units=None, per=None, groups=None,
                 forward=False):
    return message(f1=counter, f2=name, f3=description, f7=units, f8=per, f10=groups,
                   f11=2 if forward else None)


def descriptor(*specs, groups=None):
    return message(f1=list(specs), f6=groups)


def describe_counters(*specs, groups=None, gpu=None, **envelope):
    return packet(f52=message(f1=descriptor(*specs, groups=groups), f3=gpu), **envelope)


def samples(ts, values, *, gpu=None, iid=None, **envelope):
    counters = [
        message(f1=counter, **{"f3" if isinstance(value, float) else "f2": value})
        for counter, value in values.items()
    ]
    return packet(ts, f52=message(f2=counters, f3=gpu, f4=iid), **envelope)


DRIVER, DEVICE, MEMORY, BUFFER, IMAGE = range(1, 6)
CREATE, DESTROY, BIND, DESTROY_BOUND, ANNOTATIONS = range(1, 6)


def vulkan(ts, source, operation, *, pid=10, address=None, size=None, scope=None, caller=None,
           notes=None, device=None, memory=None, kind=None, heap=None, handle=None, written=None):
    """An event of time `ts`, in a packet of time `written`."""
    def fixed(value):
        return None if value is None else Fixed64(value)

    event = message(f1=source, f2=operation, f3=ts, f4=pid, f5=fixed(address), f6=size, f7=caller,
                    f8=scope, f9=notes, f16=fixed(device), f17=fixed(memory), f18=kind, f19=heap,
                    f20=fixed(handle))
    return packet(ts if written is None else written, f62=event)


def args_of(session, table, where="1", column="arg_set_id"):
    """The args of the one row that matches, as a dict."""
    arg_set = session.value(f"SELECT {column} FROM {table} WHERE {where}")
    rows = session.rows(
        "SELECT key, coalesce(int_value, real_value, string_value) FROM args"
        f" WHERE arg_set_id = {arg_set}"
    )
    assert len(dict(rows)) == len(rows), "a key is repeated"
    return dict(rows)


def series(session, key="t.name", table="counter", tracks="counter_track"):
    """Each track's (ts, value) pairs in time order, by an expression over the track `t`."""
    found = {}
    for name, ts, value in session.rows(
        f"SELECT {key}, ts, value FROM {table} c JOIN {tracks} t ON t.id = c.track_id ORDER BY ts"
    ):
        found.setdefault(name, []).append((ts, value))
    return found
