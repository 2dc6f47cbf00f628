"""Exports in Perfetto's own trace_processor_shell, which $TRACE_PROCESSOR names."""

import csv
import os
import random
import subprocess
from collections import Counter

import pytest

import windows
from harness import TIMEOUT, simulate

SHELL = os.environ.get("TRACE_PROCESSOR")
pytestmark = pytest.mark.skipif(not SHELL, reason="TRACE_PROCESSOR is not set")


def portable_queries(since, until):
    """Without what docs/differences.md lists: Perfetto reads those its own way from any trace."""
    queries = windows.queries(since, until)
    changes = {
        "gpu_slice": ("pid ||", "iif(s.name = 'vkQueueSubmit', NULL, nullif(pid, 0)) ||"),
        "actual": ("key != 'upid'", "key NOT GLOB '*(*' AND key NOT LIKE '%latch%'"),
        "process": ("coalesce(cmdline, name)", "hex(coalesce(cmdline, name))"),
        "machine": (", android_sdk_version", ""),
        "cpu": ("FROM cpu", "FROM cpu WHERE coalesce(processor, capacity) IS NOT NULL"),
        "frame_slice": ("key != 'upid'", "key NOT GLOB '*_time'"),
        "counter": ("value,", "coalesce(value, 0.0),"),
        "metadata": ("WHERE", "WHERE str_value IS NOT NULL AND name NOT GLOB 'config_*' AND"),
    }
    for table, (old, new) in changes.items():
        queries[table] = queries[table].replace(old, new, 1)
    for table in "counter", "carried":
        queries[table] += " AND track_id NOT IN (SELECT id FROM track WHERE type GLOB 'vulkan_*')"
    return queries


def as_text(value):
    return "[NULL]" if value is None else f"{value:f}" if isinstance(value, float) else str(value)


def ask_peer(path, queries):
    script = ";".join(f"SELECT '{name}' AS next_table; {sql}" for name, sql in queries.items())
    done = subprocess.run([SHELL, "-Q", script, path], capture_output=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr.decode()
    tables = {}
    for part in done.stdout.decode(errors="replace").split('"next_table"\n')[1:]:
        (name,), *rows = filter(None, csv.reader(part.splitlines(keepends=True)))
        tables[name] = Counter(map(tuple, rows[1:]))
    return tables


def peer_differences(session, source, since, until):
    """How the export's rows in the peer differ from the session's, and its new errors there."""
    queries = portable_queries(since, until)
    path = source.with_suffix(".cut")
    path.write_bytes(windows.export(session, "--since", since, "--until", until))
    theirs = ask_peer(path, queries | {"errors": windows.ERRORS})
    ours = {table: Counter(tuple(map(as_text, row)) for row in rows.elements())
            for table, rows in windows.answers(session, queries).items()}
    assert sum(rows.total() for rows in ours.values()) > 0
    new_errors = theirs["errors"] - ask_peer(source, {"errors": windows.ERRORS})["errors"]
    return windows.differences(theirs, ours), list(new_errors)


@pytest.mark.parametrize("profile", ["compact", "plain", "gpu", "mixed"])
def test_perfetto_reads_the_windows_rows(daemon, tmp_path, profile):
    source = tmp_path / "source.pftrace"
    source.write_bytes(simulate("--profile", profile, "--duration", "600ms", "--seed", 5))
    session = daemon.ingest(source.read_bytes())
    [(start, end)] = session.rows("SELECT * FROM trace_bounds")
    rng = random.Random(profile)
    for since, until in (start, end + 1), sorted(rng.sample(range(start, end), 2)):
        assert peer_differences(session, source, since, until) == ({}, [])
