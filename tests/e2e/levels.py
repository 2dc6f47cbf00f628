"""The counters, memory and leaks reports, worked out the plain way from every sample."""

import bisect
import collections
import fractions
import math

import pytest

from rpc import Client
from wire import message, packet

# Instants count if since <= ts < limit.
Window = collections.namedtuple("Window", "since until limit")


def report(session, method, **options):
    """The rows as dicts. A flag is True, and an option that is None is left out."""
    given = {k: v if v is True else str(v) for k, v in options.items() if v is not None}
    with Client(session.daemon) as client:
        answer = client.call(method, session=session.name, **given)
    assert answer.error is None, answer.error
    (table,) = answer.tables
    return [dict(zip(table.names, row)) for row in table.rows]


def pick(rows, columns):
    return [tuple(row[column] for column in columns.split()) for row in rows]


def assert_same_rows(got, expected, context):
    """In any order. Sums of floats depend on theirs."""
    def key(row):
        return [str(value) for value in row if not isinstance(value, float)], str(row)

    assert len(got) == len(expected), context
    for ours, theirs in zip(sorted(got, key=key), sorted(expected, key=key)):
        assert ours == theirs or ours == pytest.approx(theirs, rel=1e-9, abs=1e-9), context


def gpu_memory(ts, pid, size, gpu=0, **envelope):
    return packet(ts, f71=message(f1=gpu, f2=pid, f3=size), **envelope)


def random_window(rng, start, end, instants):
    """Options and their window. Its edges are often at a sample."""
    def some_time():
        return rng.choice(instants) if rng.random() < 0.5 else rng.randint(start, end)

    since, until = sorted([some_time(), some_time()])
    if rng.random() < 0.3:
        until = min(since + rng.choice([0, 1, 50, (end - start) // 200]), end)
    options = {"since": rng.choice([since] * 4 + [None]), "until": rng.choice([until] * 4 + [None])}
    since = start if options["since"] is None else since
    if options["until"] is None:
        return options, Window(since, end, end + 1)
    return options, Window(since, until, until)


def clip(window, start, end):
    return max(min(end, window.until) - max(start, window.since), 0)


def counts(window, start, end):
    return window.since <= start < window.limit if start == end else clip(window, start, end) > 0


def intervals(samples, window, looks_backward=False):
    """(start, end, value) of those that count in the window, from (ts, value) in order."""
    first = max(bisect.bisect(samples, (window.since, -math.inf)) - 1, 0)
    samples = samples[first:bisect.bisect(samples, (window.limit, -math.inf)) + 1]
    if looks_backward:
        every = [(a, b, value) for (a, _), (b, value) in zip(samples, samples[1:])]
    else:
        ends = [ts for ts, _ in samples[1:]] + [math.inf]
        every = [(a, min(b, max(window.until, a)), value) for (a, value), b in zip(samples, ends)]
    return [each for each in every if counts(window, *each[:2])]


def counter_summary(samples, found, window, looks_backward):
    """samples, covered_ns, min, mean, max, first, last, sum, max_gap_ns"""
    held = [(clip(window, a, b), value) for a, b, value in found if a < b]
    count = sum(window.since <= ts < window.limit for ts, _ in samples)
    if not held:
        return (count, 0) + (None,) * 7
    lengths, values = zip(*held)
    mean = math.fsum(length * value for length, value in held) / sum(lengths)
    total = math.fsum(value * (clip(window, a, b) / (b - a) if a < b else 1)
                      for a, b, value in found)
    return (count, sum(lengths), min(values), mean, max(values), values[0], values[-1],
            total if looks_backward else None, max(lengths))


def residency(found, window):
    """value, dur_ns, share_pct"""
    times = collections.Counter()
    for a, b, value in found:
        times[value] += clip(window, a, b)
    covered = sum(times.values())
    return [(value, time, 100 * time / covered) for value, time in times.items() if time]


def level_summary(samples, window):
    """start_bytes, end_bytes, peak_bytes, mean_bytes. A Vulkan level starts with (-1, 0)."""
    before = [value for ts, value in samples if ts < window.since]
    inside = [(ts, value) for ts, value in samples if window.since <= ts < window.limit]
    start = before[-1] if before else inside[0][1] if inside[0][0] == window.since else None
    values = before[-1:] + [value for _, value in inside]
    held = [(clip(window, a, b), value) for a, b, value in intervals(samples, window)]
    known = sum(length for length, _ in held)
    mean = known and fractions.Fraction(sum(length * value for length, value in held), known)
    return start, values[-1], max(values), pytest.approx(float(mean), abs=0.501) if known else None


def trend(samples, window, min_growth, sample_count):
    """verdict, growth_bytes, bytes_per_s"""
    length = window.until - window.since
    edges = [window.since + length * i // 4 for i in range(5)]
    if length < 4 or samples[0][0] > edges[1]:
        return "unknown", None, None
    parts = [Window(a, b, window.limit if b == window.until else b)
             for a, b in zip(edges[1:], edges[2:])]
    second, third, fourth = ([value for _, _, value in intervals(samples, part)] for part in parts)
    is_growing = min(second) < min(third) < min(fourth) >= max(second) + min_growth
    growth = min(fourth) - min(second)
    verdict = "unknown" if sample_count == 1 else "growing" if is_growing else "no_growth"
    return verdict, growth, growth / (length / 2e9)
