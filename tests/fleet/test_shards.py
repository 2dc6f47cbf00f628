"""The sharded set-up of docs/fleet.md, with its queries, through failures."""

import contextlib
import re
from pathlib import Path

from harness import Session, simulate, wait_until
from live import LiveSession
from rigs import Database, status

MANUAL = (Path(__file__).parents[2] / "docs" / "fleet.md").read_text()
SUMS = {
    "sched": "sum(dur), sum(utid), sum(ts % 1000003)",
    "thread_state": "sum(dur), sum(utid), sum(io_wait)",
    "gpu_slice": "sum(dur), sum(depth)",
    "frame_slice": "sum(dur), sum(frame_number)",
    "actual_frame_timeline_slice": "sum(dur)",
    "vulkan_memory_allocations": "sum(memory_size)",
    "counter": "sum(ts % 1000003), max(value)",
    "thread": "sum(tid)",
}
# Enough that both shards get one, but for a chance of 2 in a million.
MOST_SESSIONS = 20


def set_up_cluster(daemon, shards):
    script = daemon.ctl("push", "--schema", "--cluster", "lab").stdout
    for line in re.search(r"```\n(CREATE.*?)```", MANUAL, re.DOTALL)[1].splitlines():
        assert line in script.replace("`", "")
    for server in shards:
        server.run_script(script)


def record_through_failures(daemons, shards, folder):
    """The first daemon follows a file, so its session goes on after it has been killed."""
    traces = [simulate("--seed", seed, "--duration", "700ms") for seed in range(3)]
    with contextlib.ExitStack() as stack:
        file = stack.enter_context((folder / "watched.pftrace").open("wb", buffering=0))
        live = [stack.enter_context(LiveSession(daemon)) for daemon in daemons[1:]]

        def write(fifth):
            for output, trace in zip([file, *live], traces):
                output.write(trace[len(trace) * fifth // 5:len(trace) * (fifth + 1) // 5])

        write(0)
        wait_until(lambda: all(status(daemon)["rows"] for daemon in daemons))
        write(1)
        shards[0].kill()
        write(2)
        wait_until(lambda: all(status(daemon)["state"] == "retrying" for daemon in daemons[::2]))
        before = live[1].value("SELECT count(*) FROM sched")
        write(3)
        wait_until(lambda: live[1].value("SELECT count(*) FROM sched") > before)
        sent = status(daemons[0])["rows"]
        shards[0].start()
        wait_until(lambda: status(daemons[0])["rows"] > sent, 60)
        daemons[0].kill()
        write(4)
        daemons[0].start()
    ended = {"state": "complete", "input_bytes": len(traces[0])}
    wait_until(lambda: ended.items() <= daemons[0].records("sessions")[0].items())


def test_three_rigs_two_shards_and_a_death_of_each_kind(rig, shards, tmp_path):
    set_up_cluster(rig(), shards)
    daemons = [rig("--clickhouse", shards[number % 2].url, "--rig", f"rig{number}",
                   *(["--watch", tmp_path] if number == 0 else [])) for number in range(3)]
    record_through_failures(daemons, shards, tmp_path)

    for seed in range(MOST_SESSIONS):
        daemons[1].ctl("ingest", "-", "--name", f"run{seed}", "--label", "build=7",
                       input=simulate("--seed", seed, "--duration", "200ms"))
        wait_until(lambda: all(status(daemon)["state"] == "idle" for daemon in daemons), 60)
        if all(server.value("SELECT count() FROM gtrace_shard.sessions") for server in shards):
            break
    assert all(server.value("SELECT count() FROM gtrace_shard.sched") for server in shards)

    sessions = [(f"rig{number}", Session(daemon, row["name"]))
                for number, daemon in enumerate(daemons) for row in daemon.records("sessions")]
    for table, sums in SUMS.items():
        ours = [(name, session.name, *session.rows(f"SELECT count(*), {sums} FROM {table}")[0])
                for name, session in sessions]
        assert all(row[2] for row in ours)
        for server in shards:
            theirs = server.rows(f"SELECT rig, session, count(), {sums} FROM gtrace.{table} "
                                 "GROUP BY rig, session")
            assert sorted(theirs) == sorted(ours), table
    Database(shards[1], "gtrace").assert_holds(sessions[0][1])

    by_build, by_process, by_stage, by_rig = (
        shards[1].rows(query) for query in re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL))
    assert any(build == "7" and 1 < p99_ms < 200 for build, _, _, p99_ms in by_build)
    name, n_rigs, cpu_seconds = by_process[0]
    assert n_rigs == 3 and round(cpu_seconds * 1e9) == sum(
        session.value("SELECT total(dur) FROM sched JOIN thread USING (utid) JOIN process p "
                      f"USING (upid) WHERE dur > 0 AND tid != 0 AND p.name = '{name}'")
        for _, session in sessions)
    assert [row[0] for row in by_stage] == sorted(["rig0", "rig1", "rig2"] * 3)
    assert by_rig == [("rig0", 1, 0, 0), ("rig1", len(sessions) - 2, 0, 0), ("rig2", 1, 0, 0)]
