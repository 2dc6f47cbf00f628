"""Sessions: how they are named, chosen and deleted, and what outlasts the daemon."""

import json
import subprocess
import time

import pytest

from gpu_packets import gpu_log, stage
from harness import BUILD, TIMEOUT, Session, simulate, wait_until
from live import LiveSession
from rpc import ENDLESS_ROWS, ENDLESS_SILENCE, Client
from usage import is_idle

COUNT = "SELECT count(*) FROM gpu_slice"


def states(daemon):
    return {row["name"]: row["state"] for row in daemon.records("sessions")}


def stages(first, count):
    return b"".join(stage(i * 100_000, name=f"stage {i}") for i in range(first, first + count))


def test_a_session_records_where_it_came_from(daemon, tmp_path):
    path = tmp_path / "cold boot.pftrace"
    path.write_bytes(gpu_log(10) + stage(20, -1) + gpu_log(40))
    before = time.time_ns()
    (row,) = daemon.records("ingest", path, "--label", "device=pixel8", "--label", "flags=a=b")
    assert row.items() >= {
        "state": "complete", "duration_ns": 30, "packets": 3, "losses": 1, "origin": str(path),
        "input_bytes": path.stat().st_size,
    }.items()
    assert "boot" in row["name"] and row["stored_bytes"] > 0
    assert before <= row["started"] <= time.time_ns()
    assert "device=pixel8" in row["labels"] and "flags=a=b" in row["labels"]
    assert row in daemon.records("sessions")


def test_a_name_that_is_taken_is_refused(daemon):
    first = daemon.ingest(gpu_log(10))
    done = daemon.ctl("ingest", "-", "--name", first.name, input=stages(1, 2), status=1)
    assert first.name in done.stderr
    assert first.value(COUNT) == 1


@pytest.mark.parametrize("name", ["", "x" * 5000, "two\nlines"])
def test_an_unusable_name_is_wrong_usage(daemon, name):
    before = states(daemon)
    daemon.ctl("ingest", "-", "--name", name, input=gpu_log(10), status=2)
    assert states(daemon) == before


def test_the_default_is_the_only_live_session_or_else_the_newest(own_daemon):
    def default():
        return own_daemon.records("sql", "SELECT trace_start() AS start")[0]["start"]

    assert "ingest" in own_daemon.ctl("sql", COUNT, status=1).stderr
    own_daemon.ctl("ingest", "-", "--name", "z", input=gpu_log(1))
    own_daemon.ctl("ingest", "-", "--name", "a", input=gpu_log(2))
    assert default() == 2
    with LiveSession(own_daemon) as live:
        live.write(gpu_log(3))
        live.wait_for(COUNT, 1)
        own_daemon.ingest(gpu_log(4))
        assert default() == 3
        with LiveSession(own_daemon) as other:
            other.write(gpu_log(5))
            other.wait_for(COUNT, 1)
            assert "--session" in own_daemon.ctl("sql", COUNT, status=2).stderr
    assert default() == 5
    own_daemon.ctl("rm", other.name)
    assert default() == 4


def test_status_lists_the_live_sources(daemon):
    with LiveSession(daemon) as live:
        live.write(gpu_log(3))
        live.wait_for(COUNT, 1)
        _, source = daemon.records("status")
        assert live.name in source.values()
        assert states(daemon)[live.name] == "live"
    assert len(daemon.records("status")) == 1
    assert states(daemon)[live.name] == "complete"


def test_rm_goes_on_past_a_missing_session_and_frees_the_name(daemon):
    first, kept, last = [daemon.ingest(stages(1, 3)) for _ in range(3)]
    assert "absent" in daemon.ctl("rm", first.name, "absent", last.name, status=1).stderr
    assert states(daemon).keys() & {first.name, kept.name, last.name} == {kept.name}
    assert first.name in first.sql(COUNT, status=1).stderr
    daemon.ctl("ingest", "-", "--name", last.name, input=gpu_log(10))
    assert (kept.value(COUNT), last.value(COUNT)) == (3, 1)


def test_the_space_of_a_deleted_session_is_used_again(own_daemon):
    trace, sizes = simulate("--duration", "1s"), []
    for _ in range(8):
        own_daemon.ctl("rm", own_daemon.ingest(trace).name)
        sizes.append(sum(file.stat().st_size for file in own_daemon.store.iterdir()))
    assert sizes[-1] < 1.5 * sizes[2]


def test_rm_of_a_live_session_stops_its_source(daemon):
    with LiveSession(daemon, status=1) as live:
        live.write(stages(1, 3))
        live.wait_for(COUNT, 3)
        daemon.ctl("rm", live.name)
        live.process.wait(TIMEOUT)
    assert live.name not in states(daemon)


def test_a_query_of_a_deleted_session_is_whole_or_fails(daemon):
    session = daemon.ingest(stages(1, 30_000))
    with Client(daemon) as client:
        request = client.request(
            "sql", session=session.name, query="SELECT name, printf('%500d', ts) FROM gpu_slice"
        )
        wait_until(lambda: is_idle(daemon))
        daemon.ctl("rm", session.name)
        daemon.ctl("ingest", "-", "--name", session.name, input=stages(50_000, 30_000))
        answer = client.answer(request)
        names = [row[0] for row in answer.tables[0].rows]
        assert names == [f"stage {i + 1}" for i in range(len(names))]
        assert answer.error or len(names) == 30_000
        assert client.rows(session, "SELECT min(name) FROM gpu_slice") == [["stage 50000"]]


def test_a_slow_reader_of_a_live_session_gets_each_row_once(daemon):
    with LiveSession(daemon) as live, Client(daemon) as client:
        live.write(stages(10_000, 30_000))
        live.wait_for(COUNT, 30_000)
        request = client.request(
            "sql", session=live.name, query="SELECT name, printf('%500d', ts) FROM gpu_slice"
        )
        wait_until(lambda: is_idle(daemon))
        live.write(stages(1, 5000))
        live.wait_for(COUNT, 35_000)
        answer = client.answer(request)
    assert answer.error is None
    assert [row[0] for row in answer.tables[0].rows] == [
        f"stage {i}" for i in range(10_000, 40_000)
    ]


def test_a_restart_keeps_sessions_rows_and_ids(own_daemon):
    own_daemon.ctl("ingest", "-", "--label", "a=b", input=simulate("--duration", "200ms"))
    own_daemon.ctl("rm", own_daemon.ingest(gpu_log(10)).name)
    query = ";".join(f"SELECT * FROM {table}" for table in [
        "thread_state", "thread", "gpu_slice", "counter", "track", "stats", "metadata"
    ])

    def everything():
        return own_daemon.records("sessions"), own_daemon.ctl("sql", query).stdout

    before = everything()
    own_daemon.stop()
    assert not own_daemon.socket.exists()
    own_daemon.start()
    assert everything() == before
    assert own_daemon.ingest(gpu_log(10)).value("SELECT count(*) FROM thread_state") == 0


def test_what_a_query_has_returned_survives_kill_9(own_daemon):
    with LiveSession(own_daemon, status=1) as live:
        live.write(stages(1, 10_000))
        live.wait_for(COUNT, 10_000)
        returned = live.rows("SELECT id, ts, name FROM gpu_slice")
        live.write(stages(20_000, 10_000))
        own_daemon.kill()
    own_daemon.start()
    assert states(own_daemon) == {live.name: "interrupted"}
    assert live.rows("SELECT id, ts, name FROM gpu_slice")[:10_000] == returned


def test_sigterm_keeps_what_was_read_and_waits_for_nobody(own_daemon):
    with LiveSession(own_daemon, status=1) as live, \
            Client(own_daemon) as busy, Client(own_daemon) as stalled:
        live.write(stages(1, 100), stage(1)[:-1])
        wait_until(lambda: [100] == [row["packets"] for row in own_daemon.records("status")[1:]])
        other = own_daemon.ingest(gpu_log(10))
        busy.request("sql", session=other.name, query=ENDLESS_SILENCE)
        stalled.request("sql", session=other.name, query=ENDLESS_ROWS)
        stalled.receive()
        own_daemon.stop()
    own_daemon.start()
    assert states(own_daemon) == {live.name: "interrupted", other.name: "complete"}
    assert live.value(COUNT) == 100


def test_a_client_that_dies_leaves_an_interrupted_session(daemon):
    with LiveSession(daemon, status=-9) as live:
        live.write(stages(1, 3))
        live.wait_for(COUNT, 3)
        live.process.kill()
        wait_until(lambda: states(daemon)[live.name] == "interrupted")
    assert live.value(COUNT) == 3


@pytest.mark.parametrize("shared", ["store", "socket"])
def test_a_second_daemon_is_refused_and_disturbs_nothing(daemon, shared):
    paths = {"store": daemon.folder / "store2", "socket": daemon.folder / "second.sock"}
    paths[shared] = getattr(daemon, shared)
    done = subprocess.run(
        [BUILD / "gtraced", "--store", paths["store"], "--socket", paths["socket"]],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=10,
    )
    assert done.returncode == 1 and str(paths[shared]) in done.stderr
    assert daemon.ingest(gpu_log(10)).value(COUNT) == 1


def test_sources_that_run_at_once_stay_apart(daemon, tmp_path):
    processes = []
    for count in range(5000, 5006):
        path = tmp_path / f"parallel{count}"
        path.write_bytes(stages(1, count))
        command = daemon.command("--format", "jsonl", "ingest", path)
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE))
    names = [json.loads(each.communicate(timeout=TIMEOUT)[0])["name"] for each in processes]
    assert [Session(daemon, name).value(COUNT) for name in names] == list(range(5000, 5006))
