"""The SQL that Perfetto's scripts and UI use, and what SQL must not be able to do."""

import sqlite3

import pytest

from gpu_packets import extra_data, gpu_log, stage
from harness import simulate, wait_until
from rpc import ENDLESS_SILENCE, Client
from usage import cpu_ticks, is_idle

SLICE = "id ts dur track_id category name depth parent_id arg_set_id"
FRAME = f"{SLICE} display_frame_token surface_frame_token upid layer_name"
COUNTER_TRACK = "id name type parent_id source_arg_set_id machine_id unit description"
PERFETTO_COLUMNS = {
    "sched": "id ts dur cpu utid end_state priority ucpu ts_end",
    "sched_slice": "id ts dur cpu utid end_state priority ucpu",
    "thread_state": "id ts dur cpu utid state io_wait blocked_function waker_utid waker_id"
                    " irq_context ucpu",
    "spurious_sched_wakeup": "id ts thread_state_id irq_context utid waker_utid",
    "thread": "utid id tid name start_ts end_ts upid is_main_thread is_idle machine_id arg_set_id",
    "process": "upid id pid name start_ts end_ts parent_upid uid android_appid android_user_id"
               " cmdline arg_set_id machine_id",
    "cpu": "id ucpu cpu cluster_id processor machine_id capacity arg_set_id",
    "android_cpu_cluster_mapping": "ucpu cpu cluster_type",
    "gpu_slice": f"{SLICE} context_id render_target render_target_name render_pass"
                 " render_pass_name command_buffer command_buffer_name frame_id submission_id"
                 " hw_queue_id upid render_subpasses render_stage_category",
    "gpu_track": "id name type parent_id source_arg_set_id dimension_arg_set_id machine_id scope"
                 " description context_id",
    "gpu": "id ugpu gpu name vendor model architecture uuid pci_bdf machine_id arg_set_id",
    "gpu_context": "id context_id pid api",
    "gpu_counter_group": "id group_id track_id name description",
    "frame_slice": f"{SLICE} layer_name frame_number queue_to_acquire_time acquire_to_latch_time"
                   " latch_to_present_time",
    "expected_frame_timeline_slice": FRAME,
    "actual_frame_timeline_slice": f"{FRAME} present_type on_time_finish gpu_composition jank_type"
                                   " jank_severity_type prediction_type jank_tag jank_score",
    "vulkan_memory_allocations": "id arg_set_id source operation timestamp upid device"
                                 " device_memory memory_type heap function_name object_handle"
                                 " memory_address memory_size scope",
    "counter": "id ts track_id value arg_set_id",
    "counter_track": f"{COUNTER_TRACK} dimension_arg_set_id",
    "cpu_counter_track": f"{COUNTER_TRACK} cpu",
    "gpu_counter_track": f"{COUNTER_TRACK} ugpu gpu_id",
    "process_counter_track": f"{COUNTER_TRACK} upid",
    "track": "id name type dimension_arg_set_id parent_id source_arg_set_id machine_id"
             " track_group_id",
    "args": "id arg_set_id flat_key key int_value string_value real_value value_type display_value",
    "stats": "name idx severity source value description",
    "metadata": "id name key_type int_value str_value machine_id",
    "trace_bounds": "start_ts end_ts",
}
MODULES = "INCLUDE PERFETTO MODULE android.cpu.cluster_type;" \
          "INCLUDE PERFETTO MODULE std.gpu.context;"


@pytest.fixture(scope="module")
def phone(daemon):
    return daemon.ingest(simulate("--duration", "300ms", "--cpus", 4, "--threads", 100))


@pytest.fixture(scope="module")
def small(daemon):
    return daemon.ingest(
        stage(10, 1, submission=7, more=extra_data(size="big")), stage(20, 2), stage(30, 7),
        stage(40, 10), gpu_log(15, "hello"),
    )


@pytest.fixture
def client(daemon):
    with Client(daemon) as connected:
        yield connected


@pytest.mark.parametrize("table", PERFETTO_COLUMNS)
def test_a_table_has_perfettos_columns(phone, client, table):
    answer = client.call("sql", session=phone.name, query=f"{MODULES} SELECT * FROM {table}")
    assert answer.error is None
    assert set(PERFETTO_COLUMNS[table].split()) - set(answer.tables[0].names) == set()


def test_extract_arg_gives_a_value_of_its_own_type_or_null(small):
    assert small.rows(
        "SELECT extract_arg(arg_set_id, 'submission_id'), EXTRACT_ARG(arg_set_id, 'size'),"
        " extract_arg(arg_set_id, 'absent'), extract_arg(NULL, 'size'), extract_arg(-5, 'size'),"
        " extract_arg(123456789012345, 'size') FROM gpu_slice WHERE ts = 10"
    ) == [(7, "big", None, None, None, None)]


def test_percentile_interpolates_and_skips_nulls(small):
    assert small.rows(
        "SELECT percentile(d, 0), percentile(d, 50), percentile(d, 75), percentile(d, 100),"
        " percentile(NULL, 50) FROM (SELECT nullif(dur, 0) AS d FROM gpu_slice)"
    ) == [(1, 4.5, 7.75, 10, None)]


@pytest.mark.parametrize("call", ["percentile(dur, 101)", "percentile(dur, ts)",
                                  "percentile(name, 50)"])
def test_percentile_refuses_what_has_no_answer(small, call):
    assert "percentile" in small.sql(f"SELECT {call} FROM gpu_slice", status=1).stderr


def test_the_bounds_have_functions(small):
    assert small.rows("SELECT trace_start(), trace_end(), TRACE_DUR(), * FROM trace_bounds") == [
        (10, 50, 40, 10, 50)
    ]


@pytest.mark.parametrize("include", [
    "INCLUDE PERFETTO MODULE android.cpu.cluster_type",
    "include perfetto module android.cpu.cluster_type",
    "-- why; not\n/* ; */ Include\n\tPerfetto /* x */ Module android.cpu.cluster_type -- end\n",
])
def test_a_module_is_included_however_that_is_written(phone, include):
    assert phone.value(f"{include}; SELECT count(*) FROM android_cpu_cluster_mapping") == 4


def test_an_unknown_module_is_named(small):
    done = small.sql("INCLUDE PERFETTO MODULE no.such_module; SELECT 1", status=1)
    assert "no.such_module" in done.stderr and done.stdout == ""


@pytest.mark.parametrize("kind", ["TABLE", "view"])
@pytest.mark.parametrize("columns", [
    "", "(at TIMESTAMP, long DURATION)",
    "(\n-- When (in ns), it's said.\nat JOINID(slice.id),\n-- As long; or longer.\nlong LONG\n)",
])
def test_perfetto_tables_and_views_can_be_made_and_replaced(small, client, kind, columns):
    def create(prefix, where):
        query = f"{prefix} Perfetto {kind} mine{columns} AS SELECT ts AS at, dur AS long" \
                f" FROM gpu_slice WHERE {where};"
        return client.call("sql", session=small.name, query=query)

    assert create("CREATE", "dur > 5").tables == []
    assert "mine" in create("CREATE", "1").error["message"]
    assert client.rows(small, "SELECT at, long FROM mine ORDER BY at") == [[30, 7], [40, 10]]
    assert create("create or replace", "dur = 2").error is None
    assert client.rows(small, "SELECT * FROM mine") == [[20, 2]]
    client.rows(small, f"DROP {kind} mine")
    assert "mine" in client.call("sql", session=small.name, query="SELECT * FROM mine").error[
        "message"
    ]


def test_a_column_list_picks_the_columns_by_name(small):
    assert small.rows(
        "CREATE PERFETTO TABLE t(dur LONG, ts LONG) AS SELECT ts, dur FROM gpu_slice WHERE ts = 20;"
        "SELECT ts, dur FROM t"
    ) == [(20, 2)]


def test_a_table_may_be_made_from_a_with_clause_and_from_other_objects(small):
    assert small.value(
        "CREATE PERFETTO VIEW v AS SELECT extract_arg(arg_set_id, 'size') AS s FROM gpu_slice;"
        "CREATE PERFETTO TABLE t AS WITH w AS (SELECT s || ';' AS s FROM v) SELECT max(s) FROM w;"
        "SELECT * FROM t"
    ) == "big;"


def test_created_objects_are_private_to_their_connection(small, client):
    client.rows(small, "CREATE PERFETTO TABLE t AS SELECT 1 AS a; CREATE VIEW v AS SELECT 2")
    assert client.rows(small, "SELECT * FROM t, v") == [[1, 2]]
    assert "no such table" in small.sql("SELECT * FROM t", status=1).stderr
    assert "no such table" in small.sql("SELECT * FROM v", status=1).stderr


def test_a_connection_can_move_between_sessions(small, phone, client):
    query = "SELECT count(*), trace_start() FROM gpu_slice"
    answers = [client.rows(session, query) for session in (small, phone, small)]
    assert answers == [[[5, 10]], [list(phone.rows(query)[0])], [[5, 10]]]


def test_strings_may_be_in_double_quotes(phone):
    count = phone.value("SELECT count(*) FROM thread_state WHERE state = 'R'")
    assert count > 0
    assert phone.column(
        'SELECT count(*) FROM thread_state WHERE state = "R";'
        'CREATE PERFETTO VIEW v AS SELECT 1 FROM thread_state WHERE state = "R";'
        "SELECT count(*) FROM v"
    ) == [count, count]


def test_statements_run_in_order_until_one_fails(small):
    done = small.sql(
        "SELECT 'a;b' AS x;; -- ;\nSELECT 2 AS y; SELECT nothing_here; SELECT 3",
        "--format", "csv", status=1,
    )
    assert done.stdout == "x\na;b\n\ny\n2\n"
    assert "nothing_here" in done.stderr


def test_the_uis_lookups_find_their_rows(phone):
    assert phone.rows(
        "SELECT count(*) > 100, sum((SELECT count(*) FROM sched s WHERE s.id = a.id) != 1),"
        " sum(dur > 0 AND NOT EXISTS (SELECT 1 FROM thread_state t"
        "   WHERE t.ts = a.ts AND t.utid = a.utid AND t.state = 'Running')),"
        " sum(dur > 0 AND NOT EXISTS (SELECT 1 FROM sched n"
        "   WHERE n.ts = a.ts + a.dur AND n.cpu = a.cpu)),"
        " sum(dur > 0 AND NOT EXISTS (SELECT 1 FROM sched p"
        "   WHERE p.ts + p.dur = a.ts + a.dur AND p.id = a.id))"
        " FROM (SELECT * FROM sched JOIN thread USING (utid) WHERE NOT is_idle LIMIT 200) a"
    ) == [(1, 0, 0, 0, 0)]
    counts = phone.rows("SELECT upid, count(*) FROM gpu_slice WHERE upid NOT NULL GROUP BY 1")
    assert len(counts) > 1
    for upid, count in counts:
        assert phone.value(f"SELECT count(*) FROM gpu_slice WHERE upid = {upid}") == count


COPIED = ["sched", "thread_state", "gpu_slice", "frame_slice", "counter", "thread", "track",
          "actual_frame_timeline_slice", "vulkan_memory_allocations", "args"]


@pytest.fixture(scope="module")
def plain(phone):
    """The phone's tables in an ordinary SQLite database."""
    database = sqlite3.connect(":memory:")
    types = {int: "INTEGER", float: "REAL", str: "TEXT"}
    with Client(phone.daemon) as client:
        for name in COPIED:
            (table,) = client.call("sql", session=phone.name, query=f"SELECT * FROM {name}").tables
            assert table.rows, name
            columns = [
                f"{column} {next((types[type(v)] for v in values if v is not None), '')}"
                for column, values in zip(table.names, zip(*table.rows))
            ]
            database.execute(f"CREATE TABLE {name}({', '.join(columns)})")
            marks = ", ".join("?" * len(columns))
            database.executemany(f"INSERT INTO {name} VALUES ({marks})", table.rows)
    return database


def disagreements(phone, client, plain, queries):
    return [
        query for query in queries
        if client.rows(phone, query) != [list(row) for row in plain.execute(query)]
    ]


@pytest.mark.parametrize("table, column", [
    ("sched", "ts"), ("sched", "id"), ("sched", "ts_end"), ("sched", "utid"), ("sched", "cpu"),
    ("thread_state", "ts"), ("thread_state", "id"), ("gpu_slice", "id"), ("gpu_slice", "dur"),
    ("gpu_slice", "arg_set_id"), ("frame_slice", "id"), ("counter", "ts"), ("counter", "id"),
    ("counter", "track_id"), ("thread", "utid"), ("thread", "upid"), ("track", "id"),
    ("vulkan_memory_allocations", "timestamp"), ("args", "arg_set_id"),
])
def test_constraints_of_any_type_agree_with_a_plain_table(phone, client, plain, table, column):
    values = plain.execute(f"SELECT {column} FROM {table} WHERE {column} NOT NULL ORDER BY 1")
    values = [value for (value,) in values]
    middle, last = values[len(values) // 2], values[-1]
    bounds = [middle, f"{middle}.0", f"{middle}.5", f"'{middle}'", "'text'", "x'00'", "NULL", 1.5,
              -1, 2**63 - 1, -2**63, "1e300", "-1e999"]
    conditions = [f"{operator} {bound}" for operator in ("=", "<", "<=", ">", ">=", "!=", "IS")
                  for bound in bounds] + [
        f"IN ({middle}, '{last}', {middle}, NULL, 0.5)", f"NOT IN ({middle})", "NOT NULL",
        f"BETWEEN {middle} AND {last}", f"BETWEEN {last} AND {middle}",
        f"= {middle} OR {column} >= {last}", f"> {middle} AND {column} > 0 AND {column} < {last}",
        f"= {middle} AND {column} = {last}",
    ]
    assert disagreements(phone, client, plain, [
        f"SELECT count(*), min({column}), max({column}) FROM {table} WHERE {column} {condition}"
        for condition in conditions
    ]) == []


@pytest.mark.parametrize("table", ["sched", "thread_state", "gpu_slice", "frame_slice", "counter"])
def test_orders_and_limits_agree_with_a_plain_table(phone, client, plain, table):
    some = f"SELECT id FROM {table} ORDER BY id LIMIT 20 OFFSET 9"
    assert disagreements(phone, client, plain, [query.format(table) for query in [
        "SELECT ts FROM {} ORDER BY ts", "SELECT ts FROM {} ORDER BY ts DESC LIMIT 7 OFFSET 3",
        "SELECT id FROM {} ORDER BY id", "SELECT id FROM {} ORDER BY id DESC LIMIT 5",
        "SELECT id FROM {} ORDER BY ts, id DESC", "SELECT min(ts), max(id) FROM {}",
        "SELECT max(ts) FROM {}", "SELECT ts FROM {} WHERE ts % 7 = 0 ORDER BY ts LIMIT 4 OFFSET 2",
        "SELECT count(*) FROM (SELECT 1 FROM {} WHERE id % 3 = 0 LIMIT 5 OFFSET 5)",
        "SELECT ts, count(*) FROM {} GROUP BY ts ORDER BY ts", "SELECT count(DISTINCT id) FROM {}",
        f"SELECT ts FROM {{}} WHERE id IN ({some}) ORDER BY ts",
        f"SELECT ts FROM {{0}} WHERE ts IN (SELECT ts FROM {{0}} WHERE id IN ({some})) ORDER BY ts",
        f"SELECT count(*) FROM {{}} WHERE id IN ({some}) OR ts % 5 = 0",
        "SELECT count(*) FROM {0} WHERE ts > (SELECT avg(ts) FROM {0})"
        " OR id = (SELECT max(id) FROM {0}) OR id = (SELECT min(id) FROM {0})",
    ]]) == []


def test_joins_agree_with_plain_tables(phone, client, plain):
    assert disagreements(phone, client, plain, [
        "SELECT name, sum(dur) FROM sched JOIN thread USING (utid) GROUP BY utid ORDER BY utid",
        "SELECT count(*), sum(w.ts - s.ts) FROM thread_state s"
        " JOIN thread_state w ON w.id = s.waker_id",
        "SELECT count(*), count(t.id) FROM sched s LEFT JOIN thread_state t USING (ts, utid)",
        "SELECT key, count(*) FROM gpu_slice JOIN args USING (arg_set_id) GROUP BY 1 ORDER BY 1",
        "SELECT key, count(*) FROM args JOIN frame_slice USING (arg_set_id) GROUP BY 1 ORDER BY 1",
        "SELECT type, count(*), min(value) FROM counter JOIN track t ON t.id = track_id"
        " GROUP BY 1 ORDER BY 1",
        "SELECT f.id, count(*) FROM actual_frame_timeline_slice f JOIN sched s"
        " ON s.ts < f.ts + f.dur AND s.ts_end > f.ts GROUP BY 1 ORDER BY 1",
        "SELECT g.id, (SELECT max(ts) FROM counter c WHERE c.ts <= g.ts) FROM gpu_slice g"
        " ORDER BY 1 LIMIT 50",
        "SELECT count(*) FROM gpu_slice g JOIN sched s ON s.id = g.id",
    ]) == []


@pytest.mark.parametrize("statement", [
    "DELETE FROM gpu_slice", "UPDATE gpu_slice SET dur = 0", "DROP TABLE gpu_slice",
    "INSERT INTO gpu_slice(ts) VALUES (1)", "ALTER TABLE gpu_slice RENAME TO other",
    "DELETE FROM sqlite_master", "PRAGMA writable_schema = ON",
    "ATTACH '{folder}/made' AS other", "VACUUM INTO '{folder}/made'",
    "PRAGMA temp_store_directory = '{folder}'", "SELECT load_extension('{folder}/made')",
    "SELECT writefile('{folder}/made', 'x')", "SELECT fts3_tokenizer('simple', x'00')",
    "PRAGMA hard_heap_limit = 1",
])
def test_sql_cannot_change_the_store_or_touch_files(small, tmp_path, statement):
    small.sql(statement.format(folder=tmp_path), status=1)
    assert list(tmp_path.iterdir()) == []
    assert small.rows("SELECT count(*), sum(dur) FROM gpu_slice") == [(5, 20)]


@pytest.mark.parametrize("query", [
    ENDLESS_SILENCE, "SELECT count(*) FROM sched a, sched b, sched c, sched d",
    f"CREATE PERFETTO TABLE t AS {ENDLESS_SILENCE}",
])
def test_a_client_that_goes_away_cancels_its_query(daemon, phone, query):
    with Client(daemon) as client:
        before = cpu_ticks(daemon)
        client.request("sql", session=phone.name, query=query)
        wait_until(lambda: cpu_ticks(daemon) > before + 3)
        assert phone.value("SELECT 1") == 1
    assert wait_until(lambda: is_idle(daemon))
