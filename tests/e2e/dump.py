"""Comparing two sessions in every table."""

TIME_COLUMNS = {
    "sched": "ts",
    "thread_state": "ts",
    "spurious_sched_wakeup": "ts",
    "gpu_slice": "ts",
    "frame_slice": "ts",
    "expected_frame_timeline_slice": "ts",
    "actual_frame_timeline_slice": "ts",
    "vulkan_memory_allocations": "timestamp",
    "counter": "ts",
    "counter_sample": "ts",
}
TABLES = [
    *TIME_COLUMNS,
    *"loss thread process track gpu_context gpu_counter_group args".split(),
    *"machine cpu gpu metadata stats trace_bounds".split(),
]


def dump(session):
    # The same events may come in more or fewer packets.
    filters = {"stats": "WHERE name != 'packets_read'"}
    script = "".join(f"SELECT * FROM {table} {filters.get(table, '')};" for table in TABLES)
    # JSON, since CSV passes on whatever bytes a damaged name holds.
    tables = session.sql(script, "--format", "json").stdout.split("]\n[")
    assert len(tables) == len(TABLES)
    return dict(zip(TABLES, tables))


def assert_same(actual, expected):
    """Compares by line, since a diff of whole tables would take minutes."""
    for table in TABLES:
        if actual[table] != expected[table]:
            rows, expected_rows = actual[table].split("\n"), expected[table].split("\n")
            for row, expected_row in zip(rows, expected_rows):
                assert row == expected_row, table
            assert len(rows) == len(expected_rows), table
