"""What a window holds, without ids, so that a session can be compared with its export.

Each query is also Perfetto's SQL. Rows are clipped to the window, and what is only learnt after it
is left out, as docs/export.md says.
"""

import json
from collections import Counter

FOREVER = 2**62


def task(utid):
    return f"""(SELECT tid || ':' || coalesce(thread.name, '') || ':' || coalesce(pid, '')
                FROM thread LEFT JOIN process USING (upid) WHERE utid = {utid})"""


def owner(upid):
    return f"(SELECT pid || ':' || coalesce(name, '') FROM process WHERE upid = {upid})"


def args(arg_set_id):
    return f"""(SELECT group_concat(pair) FROM (
        SELECT key || '=' || coalesce(int_value, real_value, string_value, 'NULL') AS pair FROM args
        WHERE arg_set_id = {arg_set_id} AND key != 'upid' ORDER BY key))"""


def queries(since, until):
    end = f"iif(dur < 0, {FOREVER}, ts + dur)"
    clipped = f"max(ts, {since}), min({end}, {until})"
    overlaps = f"ts < {until} AND ({end} > {since} OR ts >= {since})"
    inside = f"ts >= {since} AND ts < {until}"
    # A frame that never ends is followed back for a second.
    whole = f"{overlaps} AND (dur >= 0 OR ts >= {since})"
    lives = f"coalesce(thread.end_ts, process.end_ts, {FOREVER}) >= {since}"

    def within(column):
        return f"iif({column} >= {since} AND {column} < {until}, {column}, NULL)"

    def is_current(table, key):
        """Not a row whose end was lost before the window."""
        return f"""(dur >= 0 OR ts >= {since} OR ({key}, ts) IN (
            SELECT {key}, max(ts) FROM {table} WHERE ts < {since} GROUP BY {key}))"""

    active = f"utid IN (SELECT utid FROM sched WHERE {overlaps} AND {is_current('sched', 'cpu')})"
    track = "(SELECT name FROM track WHERE id = s.track_id)"
    frames = f"ts, dur, name, {owner('s.upid')}, {args('s.arg_set_id')}"
    counter = f"""(SELECT name || ':' || type || ':' || coalesce(unit, '') || ':' ||
        coalesce(extract_arg(dimension_arg_set_id, 'cpu'),
                 extract_arg(dimension_arg_set_id, 'gpu'), '') || ':' ||
        coalesce({owner("extract_arg(counter_track.dimension_arg_set_id, 'upid')")}, '')
        FROM counter_track WHERE id = c.track_id)"""
    return {
        "sched": f"""SELECT {clipped}, cpu, {task('s.utid')}, priority,
            iif({end} < {until}, end_state, NULL) FROM sched s
            WHERE {overlaps} AND {is_current('sched', 'cpu')}""",
        "thread_state": f"""SELECT {clipped}, cpu, {task('s.utid')}, state,
            iif(ts >= {since}, irq_context, NULL), iif(ts >= {since}, waker_id IS NULL, NULL),
            (SELECT tid FROM thread WHERE utid = s.waker_utid),
            iif({end} < {until} - 1000000, io_wait || ':' || coalesce(blocked_function, ''), NULL)
            FROM thread_state s JOIN thread USING (utid) LEFT JOIN process USING (upid)
            WHERE {overlaps} AND (ts >= {since} OR {lives})
                AND {is_current('thread_state', 'utid')}""",
        "spurious": f"""SELECT ts, {task('s.utid')}, {task('s.waker_utid')}, irq_context
            FROM spurious_sched_wakeup s WHERE {inside}""",
        "thread": f"""SELECT tid, name, {owner('t.upid')}, is_main_thread, {within('start_ts')},
            {within('end_ts')} FROM thread t WHERE {active}""",
        "process": f"""SELECT pid, name, coalesce(cmdline, name), uid, start_ts, {within('end_ts')},
            {owner('p.parent_upid')}
            FROM process p WHERE pid != 0 AND upid IN (SELECT upid FROM thread WHERE {active})""",
        "gpu_slice": f"""SELECT ts, dur, name, depth, {track}, {owner('s.upid')},
            {args('s.arg_set_id')} FROM gpu_slice s WHERE {overlaps}""",
        "frame_slice": f"""SELECT ts, dur, name, {track}, {args('s.arg_set_id')}
            FROM frame_slice s WHERE {whole}""",
        "expected": f"SELECT {frames} FROM expected_frame_timeline_slice s WHERE {whole}",
        "actual": f"SELECT {frames} FROM actual_frame_timeline_slice s WHERE {whole}",
        "vulkan": f"""SELECT timestamp, source, operation, {owner('v.upid')}, device, device_memory,
            memory_type, heap, function_name, object_handle, memory_address, memory_size, scope,
            {args('v.arg_set_id')} FROM vulkan_memory_allocations v
            WHERE timestamp >= {since} AND timestamp < {until}""",
        # Releasing an empty lump of Vulkan memory repeats a total.
        "counter": f"""SELECT ts, value, {counter} FROM (
                SELECT *, lag(value) OVER (PARTITION BY track_id ORDER BY ts, id) AS before
                FROM counter) c
            WHERE {inside} AND (value IS NOT before OR track_id NOT IN (
                SELECT id FROM track WHERE type GLOB 'vulkan_*'))""",
        "carried": f"""SELECT value, {counter} FROM (
                SELECT track_id, value, row_number() OVER (
                    PARTITION BY track_id ORDER BY ts DESC, id DESC) AS nth
                FROM counter WHERE ts < {since}) c
            WHERE nth = 1 AND value IS NOT NULL AND track_id NOT IN (
                SELECT t.id FROM process_counter_track t JOIN process USING (upid)
                WHERE end_ts < {since})""",
        "groups": f"""SELECT DISTINCT group_id, name, description, {counter}
            FROM gpu_counter_group c""",
        "gpu_counter": """SELECT name, unit, description, gpu_id FROM gpu_counter_track
            WHERE type = 'gpu_counter'""",
        "cpu": "SELECT ucpu, cpu, cluster_id, processor, capacity FROM cpu",
        "gpu": f"""SELECT gpu, name, vendor, model, architecture, uuid, pci_bdf,
            {args('gpu.arg_set_id')} FROM gpu""",
        "machine": """SELECT raw_id, sysname, release, version, arch, num_cpus,
            android_build_fingerprint, android_device_manufacturer, android_sdk_version
            FROM machine""",
        "metadata": """SELECT name, int_value, str_value FROM metadata WHERE (name GLOB 'system_*'
            OR name GLOB 'android_s[do]*' OR name GLOB 'config_*' OR name IN (
                'tracing_started_ns', 'tracing_disabled_ns', 'unique_session_name',
                'timezone_off_mins'))""",
    }


ERRORS = """SELECT DISTINCT name FROM stats
    WHERE severity IN ('error', 'data_loss') AND value > 0"""


def answers(session, wanted):
    # Columns that share a name would be lost from the objects of jsonl.
    output = session.sql(";".join(wanted.values()), "--format", "json").stdout
    tables = ("[" + table.strip().strip("[]") + "]" for table in output.split("]\n["))
    parsed = [json.loads(table, object_pairs_hook=lambda pairs: tuple(v for _, v in pairs))
              for table in tables]
    assert len(parsed) == len(wanted)
    return dict(zip(wanted, map(Counter, parsed)))


def contents(session, since, until):
    return answers(session, queries(since, until))


def differences(actual, expected):
    """For each table that differs, how many rows are missing and extra, and the first of each."""
    found = {}
    for table in expected:
        missing, extra = expected[table] - actual[table], actual[table] - expected[table]
        if missing or extra:
            found[table] = (missing.total(), list(missing)[:2], extra.total(), list(extra)[:2])
    return found


def export(session, *options):
    path = session.daemon.folder / "export.pftrace"
    session.daemon.ctl("export", "--session", session.name, "-o", path, *options)
    return path.read_bytes()


def cut(session, since, until):
    """The window, exported and ingested again."""
    return session.daemon.ingest(export(session, "--since", since, "--until", until))


def assert_faithful(session, since, until):
    again = cut(session, since, until)
    expected = contents(session, since, until)
    found = differences(contents(again, since, until), expected)
    assert not found, f"[{since}, {until}): {found}"
    assert set(again.column(ERRORS)) <= set(session.column(ERRORS))
    return again, expected
