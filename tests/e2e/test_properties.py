"""What must hold for any input: seeded random cutting, pacing, ordering, windows and damage."""

import fcntl
import gzip
import random
import subprocess
import termios
import time

import pytest
import zstandard

import ftrace
from dump import TABLES, TIME_COLUMNS, assert_same, dump
from harness import TIMEOUT, Session, simulate, wait_until
from wire import STATE_CLEARED, field, packet, varint

LOG_LINE = b"[123.456] perfetto_cmd.cc:1000 Connected\n"
EXTREMES = [0, 1, 64, 1023, 4096, 2**31, 2**32 - 1, 2**62, 2**63 - 1, 2**63, 2**64 - 1]


def wait_until_read(pipe):
    deadline = time.monotonic() + TIMEOUT
    while any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.0001)


def cut(data, rng, count):
    """At random places, some of which are a byte apart."""
    places = {0, len(data)}
    for place in rng.sample(range(len(data)), min(count, len(data))):
        places.update(range(place, min(place + rng.choice([1, 1, 4]), len(data))))
    places = sorted(places)
    return [data[start:end] for start, end in zip(places, places[1:])]


def ingest_paced(daemon, pieces, rng, queries=12):
    """Each piece is read before the next is written, and queries make the daemon commit."""
    session = Session(daemon, daemon.new_name())
    command = daemon.command("ingest", "-", "--name", session.name)
    pipe = subprocess.PIPE
    pauses = rng.sample(range(len(pieces)), min(queries, len(pieces)))
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as ingest:
        wait_until(lambda: session.name in (each["name"] for each in daemon.records("sessions")))
        for number, piece in enumerate(pieces):
            ingest.stdin.write(piece)
            ingest.stdin.flush()
            wait_until_read(ingest.stdin)
            if number in pauses:
                session.sql(f"SELECT count(*) FROM {rng.choice(TABLES)}")
        _, notes = ingest.communicate(timeout=TIMEOUT)
    assert ingest.returncode == 0, notes
    return session


def mutate(data, rng, count):
    data = bytearray(data)
    for _ in range(count):
        start = rng.randrange(len(data))
        end = start + rng.choice([0, 1, 1, 1, 1, 3, 50])
        source = rng.randrange(len(data))
        copy = data[source:][:end - start]
        noise = rng.randbytes(end - start)
        data[start:end] = rng.choice([noise, noise, copy, copy, b"\xff" * (end - start), b""])
    return bytes(data)


def take_varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def distort_message(data, rng, chance):
    """Returns bytes that are not a message as they are."""
    out, at = [], 0
    try:
        while at < len(data):
            tag, at = take_varint(data, at)
            if tag & 7 == 0:
                value, at = take_varint(data, at)
                value = rng.choice(EXTREMES) if rng.random() < chance else value
                out.append(field(tag >> 3, value))
                continue
            size, start = take_varint(data, at) if tag & 7 == 2 else ({1: 8, 5: 4}[tag & 7], at)
            at = start + size
            body = data[start:at]
            if tag & 7 == 2:
                body = distort_message(body, rng, chance)
                body = varint(len(body)) + body
            out.append(varint(tag) + body)
    except (IndexError, KeyError):
        return data
    return b"".join(out) if at == len(data) else data


def distort(data, rng, count):
    """Leaves the trace well formed, but gives about `count` of its numbers extreme values."""
    return distort_message(data, rng, count * 5 / len(data))


def random_event(rng, ts, cpu):
    tid, other = rng.randrange(24), rng.randrange(24)
    name = f"name{rng.randrange(50)}"
    state = rng.choice([0, 1, 1, 2, 0x10, 0x100, 0x400])
    makers = {
        lambda: ftrace.CompactSwitch(ts, tid, state, name=name): 20 * (cpu % 2),
        lambda: ftrace.CompactWaking(ts, tid, rng.choice([0, 8])): 10,
        lambda: ftrace.switch(ts, other, tid, state, next_name=name): 10,
        lambda: ftrace.waking(ts, other, tid, name): 5,
        lambda: ftrace.blocked_reason(ts, tid, rng.randrange(2), rng.randrange(6)): 3,
        lambda: ftrace.cpu_frequency(ts, tid % 4, other): 2,
        lambda: ftrace.new_thread(ts, other, tid, name): 0.4,
        lambda: ftrace.new_process(ts, other, tid, name): 0.2,
        lambda: ftrace.free(ts, tid or 1): 0.6,
        lambda: ftrace.rename(ts, tid, name): 0.2,
        lambda: ftrace.mark(ts, tid or 1, f"B|{other}|x"): 0.2,
    }
    return rng.choices(list(makers), list(makers.values()))[0]()


def random_cpu(rng, cpu, count):
    """Times are so close that ties abound, and some bundles trail far behind their time."""
    seq = 10 + cpu
    bundles = []
    for first in range(0, count, 100):
        times = sorted(rng.randrange(first, first + 110) for _ in range(100))
        events = [random_event(rng, ts, cpu) for ts in times]
        bundles.append(ftrace.bundle(cpu, *events, seq=seq))
    for _ in range(len(bundles) // 10):
        bundles.append(bundles.pop(rng.randrange(len(bundles))))
    symbols = ftrace.kernel_symbols({iid: f"f{cpu}_{iid}" for iid in range(1, 5)}, seq)
    bundles.insert(rng.randrange(len(bundles)), symbols)
    opening = ftrace.bundle(cpu, seq=seq, whole_from=rng.randrange(100))
    return [packet(seq=seq, flags=STATE_CLEARED), opening, *bundles]


def random_tree(rng, ts, seq):
    pid, other = rng.randrange(1, 24), rng.randrange(1, 24)
    processes = [ftrace.process(pid, other, f"app{ts}")]
    return ftrace.process_tree(ts, processes, [ftrace.thread(other, pid, f"tree{seq}")], seq)


def random_sequences(rng, events_per_cpu):
    cpus = [random_cpu(rng, cpu, events_per_cpu) for cpu in range(4)]
    times = [rng.randrange(events_per_cpu) for _ in range(40)]
    scanners = [[random_tree(rng, ts, seq) for ts in times] for seq in (3, 4)]
    return [*cpus, *scanners, [ftrace.kernel("5.10"), ftrace.tracing_started(20)]]


def interleave(sequences, rng):
    """Keeps the order within each sequence."""
    turns = [turn for sequence in sequences for turn in [iter(sequence)] * len(sequence)]
    rng.shuffle(turns)
    return [next(turn) for turn in turns]


LARGE = "--duration", "5s", "--seed", 7


@pytest.fixture(scope="module")
def large(daemon):
    """A simulated trace that spans several checkpoints."""
    session = daemon.ingest(simulate(*LARGE))
    assert session.value("SELECT count(*) FROM thread_state") > 80_000
    return session


@pytest.fixture(scope="module")
def large_dump(large):
    return dump(large)


@pytest.fixture(scope="module")
def sequences():
    return random_sequences(random.Random(1), 25_000)


@pytest.fixture(scope="module")
def tangled(daemon, sequences):
    """Random events that span several checkpoints, one sequence after another."""
    return daemon.ingest(*(each for sequence in sequences for each in sequence))


@pytest.fixture(scope="module")
def small():
    return simulate("--duration", "100ms", "--threads", 60, "--cpus", 2)


@pytest.mark.parametrize("encode", [bytes, gzip.compress, zstandard.compress])
def test_any_cutting_and_pacing_gives_the_same_rows(daemon, small, encode):
    rng = random.Random(2)
    paced = ingest_paced(daemon, cut(encode(small), rng, 300), rng)
    assert_same(dump(paced), dump(daemon.ingest(small)))


@pytest.mark.parametrize("seed", range(4))
def test_any_cutting_of_a_damaged_trace_gives_the_same_rows(daemon, small, seed):
    rng = random.Random(seed)
    data = LOG_LINE + small[:500] + mutate(small[500:], rng, 20)[:-3]
    whole = daemon.ingest(data)
    assert whole.value("SELECT count(*) FROM loss") > 0
    assert_same(dump(ingest_paced(daemon, cut(data, rng, 300), rng)), dump(whole))


@pytest.mark.parametrize("seed", range(6))
def test_damaged_trace_gives_the_same_rows_a_byte_at_a_time(daemon, seed):
    rng = random.Random(seed)
    parts = [ftrace.sample(ts, ts) for ts in range(1, 20)] + [ftrace.MARKER] * 6
    parts += [LOG_LINE, b"\n", b"\x10\x01", b"\x0a\x03\x3a\x7f\x01", rng.randbytes(9)]
    rng.shuffle(parts)
    data = LOG_LINE + ftrace.sample(0, 0) + mutate(b"".join(parts), rng, 2)
    paced = ingest_paced(daemon, cut(data, rng, len(data)), rng, queries=3)
    assert_same(dump(paced), dump(daemon.ingest(data)))


@pytest.mark.parametrize("order", ["stream", "buffers", "bycpu", "shuffle"])
def test_any_order_of_delivery_gives_the_same_rows(daemon, large_dump, order):
    rng = random.Random(3)
    data = simulate(*LARGE, "--order", order, "--order-seed", 2)
    assert_same(dump(ingest_paced(daemon, cut(data, rng, 20), rng)), large_dump)


@pytest.mark.parametrize("codec", ["deflate", "zstd"])
def test_compressing_packets_gives_the_same_rows(daemon, large_dump, codec):
    assert_same(dump(daemon.ingest(simulate(*LARGE, "--compress", codec))), large_dump)


@pytest.mark.parametrize("seed", range(2))
def test_any_interleaving_of_random_events_gives_the_same_rows(daemon, sequences, tangled, seed):
    rng = random.Random(seed)
    paced = ingest_paced(daemon, interleave(sequences, rng), rng, queries=20)
    assert_same(dump(paced), dump(tangled))


def random_filters(rng, records, time):
    """Pairs of an SQL condition and the same test in Python."""
    for _ in range(4):
        at = rng.randrange(len(records))
        row, later = records[at], records[min(at + rng.choice([0, 5, 500]), len(records) - 1)]
        start, end = row[time], later[time]
        yield f"id = {row['id']}", lambda r: r["id"] == row["id"]
        yield f"id = {row['id'] + 1}", lambda r: r["id"] == row["id"] + 1
        yield f"{time} = {start}", lambda r: r[time] == start
        yield f"{time} BETWEEN {start} AND {end}", lambda r: start <= r[time] <= end
        yield f"{time} > {start} AND {time} < {end}", lambda r: start < r[time] < end
        if "dur" in row:
            yield f"ts + dur = {end}", lambda r: r["ts"] + r["dur"] == end
            yield (
                f"ts <= {end} AND ts + dur > {start}",
                lambda r: r["ts"] <= end and r["ts"] + r["dur"] > start,
            )


def assert_filters_agree(session, table):
    def select(query):
        return session.daemon.records("sql", "--session", session.name, query)

    records = select(f"SELECT * FROM {table}")
    for condition, test in random_filters(random.Random(table), records, TIME_COLUMNS[table]):
        found = select(f"SELECT * FROM {table} WHERE {condition} ORDER BY id")
        assert found == sorted(filter(test, records), key=lambda r: r["id"]), condition


@pytest.mark.parametrize("table", TIME_COLUMNS)
def test_window_or_lookup_equals_the_same_filter_over_the_whole_table(large, table):
    assert_filters_agree(large, table)


@pytest.mark.parametrize("table", ["sched", "thread_state", "spurious_sched_wakeup", "counter"])
def test_window_or_lookup_is_exact_among_ties_and_late_events(tangled, table):
    assert_filters_agree(tangled, table)


@pytest.mark.parametrize("damage", [mutate, distort])
@pytest.mark.parametrize("seed", range(2))
def test_mutated_trace_is_stored_or_refused_and_the_daemon_lives(own_daemon, small, damage, seed):
    rng = random.Random(seed)
    for _ in range(15):
        session = Session(own_daemon, own_daemon.new_name())
        command = own_daemon.command("ingest", "-", "--name", session.name)
        data = damage(small, rng, rng.choice([1, 10, 100]))
        done = subprocess.run(command, input=data, capture_output=True, timeout=TIMEOUT)
        assert done.returncode in (0, 1)
        if done.returncode == 0:
            dump(session)
    assert own_daemon.ingest(small).rows("SELECT cause FROM loss") == []
