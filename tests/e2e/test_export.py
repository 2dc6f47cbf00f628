"""`export`: a window, ingested again, has the rows of that window."""

import os
import random
import subprocess
import time
from pathlib import Path

import pytest

import ftrace as ft
import gpu_packets as gpu
from harness import TIMEOUT, Session, simulate, wait_until
from limited import CAPPED, MIB, running, weighted
from windows import assert_faithful, contents, cut, differences, export
from wire import STATE_CLEARED, Float32, message, packet

SECOND = 10**9
SEEDS = range(int(os.environ.get("SEEDS", 5)))


@pytest.mark.parametrize("profile", ["compact", "plain", "gpu", "mixed"])
def test_random_windows_of_simulated_traces(daemon, profile):
    rng = random.Random(profile)
    session = daemon.ingest(simulate("--profile", profile, "--duration", "400ms", "--threads", 150,
                                     "--seed", rng.randrange(1000), "--order", "shuffle"))
    [(start, end)] = session.rows("SELECT * FROM trace_bounds")
    middle = rng.randrange(start, end)
    filled = set()
    inner = sorted(rng.sample(range(start, end), 2))
    for since, until in (start, middle), (middle, end + 1), inner:
        _, expected = assert_faithful(session, since, until)
        filled |= {table for table, rows in expected.items() if rows}
    if profile != "gpu":
        assert filled >= {"sched", "thread_state", "thread", "process", "carried", "cpu"}
    if profile in ("gpu", "mixed"):
        assert filled >= {"gpu_slice", "frame_slice", "actual", "vulkan", "counter", "groups"}


def test_the_oldest_window_that_retention_has_kept(daemon):
    trace = weighted(simulate("--duration", "1s", "--threads", 150), 24 * MIB)
    whole = daemon.ingest(trace)
    with running(*CAPPED) as capped:
        held = capped.ingest(trace)
        capped.ctl("pin", held.name)
        since = held.value("SELECT start_ts FROM trace_bounds")
        assert since > whole.value("SELECT start_ts FROM trace_bounds")
        until = since + SECOND // 20
        again = daemon.ingest(export(held, "--until", until))
    found = differences(contents(again, since, until), contents(whole, since, until))
    # The events that opened the frames under way have expired.
    assert set(found) <= {"frame_slice", "expected", "actual"}, found


def states(session):
    return session.rows("""SELECT name, ts, dur, state FROM thread_state JOIN thread USING (utid)
                           WHERE dur != 0 ORDER BY name, ts""")


def test_rows_are_clipped_at_the_start_and_left_open_at_the_end(daemon):
    symbols = ft.kernel_symbols({7: "io_schedule"}, flags=STATE_CLEARED)
    session = daemon.ingest(ft.kernel("5.10"), symbols, ft.bundle(
        0,
        ft.switch(10, 0, 1, next_name="disk"),
        ft.switch(20, 1, 2, state=ft.BLOCKED, next_name="worker"),
        ft.blocked_reason(21, 1, io_wait=1, caller=7),
        ft.switch(30, 2, 3, state=0x80, priority=98, next_name="busy"),
        ft.waking(40, 3, 4, name="woken"),
        ft.switch(150, 3, 4),
        ft.switch(300, 4, 0),
    ))
    again = cut(session, 100, 200)
    assert states(again) == [
        ("busy", 99, 51, "Running"), ("busy", 150, -1, "S"), ("disk", 99, -1, "D"),
        ("woken", 99, 51, "R"), ("woken", 150, -1, "Running"), ("worker", 99, -1, "I")]
    assert again.rows("SELECT ts, dur, priority FROM sched WHERE dur != 0") == [
        (99, 51, 98), (150, -1, 120)]
    assert again.rows("SELECT io_wait, blocked_function FROM thread_state WHERE state = 'D'") == [
        (1, "io_schedule")]
    assert again.value("""SELECT tid FROM thread_state s JOIN thread t ON t.utid = s.waker_utid
                          WHERE state = 'R'""") == 3


def test_a_sleep_from_many_segments_ago_is_carried(daemon):
    busy = [ft.CompactSwitch(100 + i, 5 + i % 2, name="busy") for i in range(4000)]
    session = daemon.ingest(
        ft.bundle(0, ft.switch(10, 0, 1, next_name="sleeper"), ft.switch(20, 1, 0)),
        ft.bundle(1, *busy) * 150, ft.bundle(0, ft.switch(5000, 0, 1), ft.switch(6000, 1, 0)))
    assert [row for row in states(cut(session, 4500, 5500)) if row[0] == "sleeper"] == [
        ("sleeper", 4499, 501, "S"), ("sleeper", 5000, -1, "Running")]


def test_reused_ids_ended_parents_and_names_learnt_later(daemon):
    session = daemon.ingest(
        ft.process_tree(5, [ft.process(1, 0, "init"), ft.process(10, 1, "shell", "-l", uid=7)]),
        ft.process_tree(900, [ft.process(20, 1, "game", "--fast"), ft.process(40, 50, "late"),
                              ft.process(50, 1, "zygote")],
                        [ft.thread(21, 20, "RenderThread"), ft.thread(41, 40, "loader")]),
        ft.bundle(
            0,
            ft.new_process(10, 10, 20, "orphan"),
            ft.free(20, 10),
            ft.new_process(30, 1, 10, "second"),
            ft.switch(40, 0, 20),
            ft.switch(110, 20, 10),
            ft.free(120, 20),
            ft.new_process(130, 10, 20, "reborn"),
            ft.new_thread(140, 20, 21, "unnamed"),
            ft.switch(150, 10, 21),
            ft.switch(160, 21, 41, next_name="early"),
            ft.switch(170, 41, 60, next_name="before"),
            ft.rename(800, 60, "after"),
            ft.switch(1000, 60, 0),
        ))
    again, _ = assert_faithful(session, 100, 200)
    assert again.rows("""SELECT t.name, p.name, parent.name FROM sched JOIN thread t USING (utid)
        LEFT JOIN process p USING (upid) LEFT JOIN process parent ON parent.upid = p.parent_upid
        WHERE dur != 0 ORDER BY ts""") == [
        ("orphan", "orphan", "shell"), ("second", "second", "init"),
        ("RenderThread", "game", "second"), ("loader", "late", "zygote"), ("after", None, None)]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_histories_of_tasks(daemon, seed):
    rng = random.Random(seed)
    current, events, trees, living = 0, [], [], {1}
    for ts in range(10, 1500, 10):
        tid, other = rng.randrange(2, 12), rng.choice(sorted(living))
        if tid not in living:
            fork = ft.new_process if tid < 8 else ft.new_thread
            events.append(fork(ts, other if tid < 8 else 1, tid, f"born{ts}"))
            living.add(tid)
        elif (action := rng.randrange(5)) == 0 and tid != current:
            events.append(ft.free(ts, tid))
            living.remove(tid)
        elif action == 1:
            events.append(ft.rename(ts, tid, f"renamed{ts}"))
        elif action == 2 and tid < 8:
            trees.append(ft.process_tree(ts, [ft.process(tid, 1, f"exec{ts}", "arg")]))
        elif tid != current:
            events.append(ft.switch(ts, current, tid, state=rng.choice([0, 1, 2])))
            current = tid
    session = daemon.ingest(ft.process_tree(1, [ft.process(1, 0, "init")]), *trees,
                            ft.bundle(0, *events))
    assert_faithful(session, *sorted(rng.sample(range(15, 1400, 10), 2)))


def test_stages_come_whole_with_their_names_and_args(daemon):
    launch = message(f21=message(f1=message(f1=4), f3=[message(f2="ratio", f5=0.5),
                                                       message(f2="offset", f3=-3)]))
    masks = message(f15=[5, 0, 1], f9=0xA, f12=0xB, f16=9) + gpu.extra_data(frame_id="7", bare=None)
    session = daemon.ingest(
        gpu.clear(), gpu.clear(seq=2),
        gpu.intern(gpu.QUEUE_OR_STAGE, 1, "Graphics", f3="The main queue"),
        gpu.intern(gpu.QUEUE_OR_STAGE, 2, "Binning", f4=1),
        gpu.intern(gpu.CONTEXT, 5, 10, f3=2),
        gpu.intern(gpu.QUEUE_OR_STAGE, 1, "Compute", seq=2),
        gpu.intern(gpu.CONTEXT, 5, 20, seq=2),
        gpu.legacy_names([("Legacy", "An old queue")], [("Blit", "Copies")], (9, 30), seq=3),
        gpu.object_name(1, 10, 18, 0xA, "shadows"), gpu.object_name(2, 20, 18, 0xA, "physics"),
        gpu.stage(10, 5 * SECOND, queue_iid=1, name="ancient", context=5, seq=2, gpu=1),
        gpu.stage(3 * SECOND - 50, 100, queue_iid=1, kind_iid=2, context=5, more=masks),
        gpu.submit(3 * SECOND + 1, 5, 77, tid=11, queue=3, buffers=[0xB, 0xC], pid=10),
        gpu.stage(3 * SECOND + 10, queue_iid=1, name="kernel", context=5, seq=2,
                  more=launch + message(f9=0xA)),
        gpu.stage(3 * SECOND + 20, queue=0, kind=0, context=9, seq=3),
        gpu.gpu_log(3 * SECOND + 30, "out of memory", severity=5, tag="driver"),
        gpu.object_name(3 * SECOND + 40, 10, 18, 0xA, "lighting"),
        gpu.stage(3 * SECOND + 90, 500, queue_iid=1, kind_iid=2, context=5, submission=77,
                  more=masks),
    )
    again = cut(session, 3 * SECOND, 3 * SECOND + 100)
    assert again.rows(f"SELECT name, ts - {3 * SECOND}, dur, render_pass_name FROM gpu_slice") == [
        ("Binning", -50, 100, "shadows"), ("ancient", -1, 2 * SECOND + 11, None),
        ("vkQueueSubmit", 1, 5, None), ("kernel", 10, 5, "physics"), ("Blit", 20, 5, None),
        ("ERROR", 30, 0, None), ("Binning", 90, 500, "lighting")]
    assert again.value("SELECT count(submit_id) FROM gpu_slice") == 1
    assert again.rows("SELECT DISTINCT pid, context_id, api FROM gpu_context ORDER BY pid") == [
        (10, 5, "VULKAN"), (20, 5, None)]
    assert_faithful(session, 10, 4 * SECOND)


def test_counters_have_a_value_at_both_edges(daemon):
    group = message(f1=3, f2="Shading", f3="Per pixel", f4=[2])
    session = daemon.ingest(
        gpu.describe_counters(gpu.counter_spec(1, "Busy", units=[27, 0], per=[21, 21]),
                              gpu.counter_spec(2, "Clock", per=[22], forward=True), groups=[group]),
        gpu.describe_counters(gpu.counter_spec(1, "Busy", units=[37, 99]), gpu=1),
        *(gpu.samples(ts, {1: ts, 2: ts / 4}) for ts in (10, 50, 150, 250)),
        gpu.samples(150, {1: -7}, gpu=1),
        packet(20, f7=message(f11=[300, 400])), packet(160, f7=message(f11=[500, 600])),
        packet(30, f71=message(f1=0, f2=10, f3=4096)), packet(40, f129=message(f1=0, f2=585000)),
        ft.bundle(1, ft.cpu_idle(45, 1, 2**32 - 1)),
    )
    again, _ = assert_faithful(session, 100, 200)
    found = gpu.series(again, key="t.name || coalesce(extract_arg(dimension_arg_set_id, 'cpu'),"
                                  " extract_arg(dimension_arg_set_id, 'gpu'))")
    assert found == {
        "Busy0": [(99, 150), (150, 250), (200, None)], "Busy1": [(150, None)],
        "Clock0": [(99, 12.5), (150, 37.5)], "cpufreq0": [(99, 300), (160, 500)],
        "cpufreq1": [(99, 400), (160, 600)], "GPU Memory0": [(99, 4096)],
        "gpufreq0": [(99, 585000)], "cpuidle1": [(99, 2**32 - 1)]}


def random_vulkan_event(rng, ts):
    pid, device, kind = rng.choice([10, 20]), rng.choice([1, 2]), rng.randrange(3)
    memory, handle, size = rng.randrange(100, 106), rng.randrange(200, 212), rng.randrange(1, 999)
    address = rng.randrange(1, 4) << 32 | rng.randrange(3)
    real = [message(f1=1, f2=memory + 1000)]
    source, operation, fields = rng.choice([
        (gpu.MEMORY, gpu.CREATE, dict(handle=memory, notes=real, size=size, kind=kind,
                                      device=device)),
        (gpu.MEMORY, gpu.DESTROY, dict(handle=memory + 1000)),
        *[(gpu.IMAGE, gpu.BIND, dict(handle=handle, memory=memory, size=size, kind=kind))] * 3,
        (gpu.IMAGE, gpu.DESTROY, dict(handle=handle)),
        (gpu.BUFFER, gpu.BIND, dict(address=address, size=64)),
        (gpu.BUFFER, gpu.DESTROY_BOUND, dict(address=address, size=64)),
        (gpu.DRIVER, gpu.CREATE, dict(address=address, size=size, scope=kind + 1, caller=1)),
        (gpu.DRIVER, gpu.DESTROY, dict(address=address)),
        (gpu.DEVICE, gpu.DESTROY if rng.random() < 0.3 else gpu.CREATE, dict(device=device)),
    ])
    return gpu.vulkan(ts, source, operation, pid=pid, **fields)


@pytest.mark.parametrize("seed", SEEDS)
def test_vulkan_totals_are_right_in_any_window(daemon, seed):
    rng = random.Random(seed)
    session = daemon.ingest(
        gpu.clear(), gpu.intern(gpu.MEMORY_KEY, 1, "vk_handle"),
        gpu.intern(gpu.FUNCTION, 1, "vkCreateImage"), gpu.process_exit(3005, 20),
        *(random_vulkan_event(rng, ts) for ts in range(10, 4000, 10)))
    for _ in range(2):
        since = rng.randrange(500, 3000)
        _, expected = assert_faithful(session, since, since + rng.randrange(200, 1000))
        assert expected["counter"] and expected["carried"]


def test_a_leak_goes_into_the_export_as_one_lump(daemon):
    leak = (gpu.vulkan(ts, gpu.MEMORY, gpu.CREATE, handle=ts, size=10) for ts in range(1, 20001))
    session = daemon.ingest(*leak, gpu.vulkan(30000, gpu.MEMORY, gpu.DESTROY, handle=5))
    again = cut(session, 25000, 30001)
    assert again.rows("SELECT timestamp, memory_size FROM vulkan_memory_allocations") == [
        (24999, 10), (24999, 199990), (30000, None)]
    assert again.column("SELECT value FROM counter")[-1] == 199990


def buffer_event(ts, kind, frame, buffer=1, layer="app"):
    return packet(ts, f57=message(f1=message(f1=frame, f2=kind, f3=layer, f5=buffer)))


def actual_frame(ts, cookie):
    frame = message(f1=cookie, f2=cookie, f3=9, f4=10, f5="app", f9=64, f11=1, f15=Float32(0.5))
    return packet(ts, f76=message(f4=frame))


def frame_end(ts, cookie):
    return packet(ts, f76=message(f5=message(f1=cookie)))


def test_frames_straddle_both_edges(daemon):
    at = 5 * SECOND
    session = daemon.ingest(
        buffer_event(10, 8, 1, buffer=2, layer="idle"), buffer_event(20, 8, 1, layer="gone"),
        *(buffer_event(at + ts, kind, 7) for ts, kind in [(-40, 1), (-30, 2), (-20, 4), (10, 5),
                                                          (150, 8)]),
        buffer_event(at + 20, 8, 2, buffer=3, layer="idle"),
        actual_frame(30, 1), actual_frame(40, 2), actual_frame(at - 5, 3), actual_frame(at + 50, 4),
        frame_end(at + 30, 1), frame_end(at + 40, 3), frame_end(at + 3 * SECOND, 4),
    )
    again = cut(session, at, at + 100)
    assert again.rows(f"SELECT name, ts - {at}, dur FROM actual_frame_timeline_slice") == [
        ("3", -5, 45), ("1", -1, 31), ("4", 50, 3 * SECOND - 50)]
    assert again.rows(f"""SELECT t.name, ts - {at}, dur FROM frame_slice JOIN track t
        ON t.id = track_id WHERE t.name NOT GLOB 'Buffer*' AND ts < {at + 100}""") == [
        ("APP_1 app", -40, 10), ("GPU_1 app", -30, 10), ("Display_idle", -1, 21),
        ("SF_1 app", 10, 140), ("Display_idle", 20, -1)]
    assert again.rows(f"""SELECT queue_to_acquire_time, acquire_to_latch_time, latch_to_present_time
        FROM frame_slice WHERE ts = {at + 150} AND dur = 0""") == [(10, 30, 140)]


def test_machines_clocks_and_clusters(daemon):
    def clocks(monotonic):
        return ft.snapshot(ft.clock(ft.BOOTTIME, monotonic + 5000),
                           ft.clock(ft.MONOTONIC, monotonic),
                           ft.clock(ft.REALTIME, 1700000000 * SECOND + monotonic * 2),
                           primary=ft.MONOTONIC)

    cpus = [message(f1="core", f2=[300, top]) for top in (1800, 1800, 2800)]
    session = daemon.ingest(
        clocks(0), clocks(50), clocks(500), packet(f67=message(f1=cpus)), ft.kernel("5.10"),
        packet(f89=message(f1=1, f2=2)), ft.kernel("4.9", machine=77),
        ft.bundle(2, ft.switch(5010, 0, 1, next_name="host"), ft.switch(5150, 1, 0, state=0x80)),
        ft.bundle(3, ft.switch(5020, 0, 1, next_name="guest"), ft.switch(5160, 1, 0, state=0x80),
                  machine=77),
        ft.sample(300, 1), gpu.vulkan(5120, gpu.MEMORY, gpu.CREATE, handle=1, size=8, written=120),
    )
    again, _ = assert_faithful(session, 100, 200)
    assert again.rows("SELECT ts, dur, ucpu, end_state FROM sched WHERE dur > 0") == [
        (99, 51, 2, "I"), (99, 61, 4099, "K")]
    assert again.column("SELECT cluster_id FROM cpu WHERE machine_id = 0") == [0, 0, 1]
    assert again.value("SELECT int_value FROM metadata WHERE name = 'trace_time_clock_id'") == 3
    # By the snapshot at 50, this wall-clock time is 155 in the trace.
    by_wall_clock = daemon.ingest(export(again, "--since", "@1700000000.000000205"))
    assert by_wall_clock.value("SELECT min(ts) FROM sched") == 154
    uuids = [each.value("SELECT str_value FROM metadata WHERE name = 'trace_uuid'")
             for each in (session, again, cut(session, 100, 201))]
    assert len(set(uuids)) == 3


def test_the_devices_losses_are_stated(daemon):
    session = daemon.ingest(
        ft.bundle(1, ft.switch(10, 0, 1), ft.switch(110, 1, 2)),
        ft.bundle(1, ft.switch(130, 2, 3), ft.switch(300, 3, 0), lost=True),
        ft.sample(90, 1, seq=5, flags=STATE_CLEARED), ft.sample(150, 2, seq=5, f42=1),
        packet(f35=message(f1=message(f3=4))), packet(310, f57=message(f1=b"")), ft.sample(400, 3),
    )
    losses = "SELECT cause, ts, dur, cpu, count FROM loss ORDER BY ts"
    assert cut(session, 100, 350).rows(losses) == [
        ("previous_packet_dropped", 90, 60, None, None),
        ("ftrace_cpu_has_data_loss", 110, 20, 1, None),
        ("traced_buf_chunks_overwritten", 300, 0, None, 4)]
    assert cut(session, 320, 350).rows(losses) == []
    notes = daemon.ctl("export", "--session", session.name, "-o", "/dev/null").stderr
    assert "the window has 4 losses" in notes


def test_around(daemon):
    session = daemon.ingest(*(ft.sample(tenth * SECOND // 10, tenth) for tenth in range(10, 60)))

    def values(*options):
        return daemon.ingest(export(session, *options)).column("SELECT value FROM counter")

    assert values("--around", 3 * SECOND) == list(range(24, 35))
    assert values("--around", "2s", "--width", "200ms") == [28, 29, 30]
    assert values("--around", "0s") == list(range(10, 15))
    assert values("--last", "200ms") == [56, 57, 58, 59]
    assert values() == list(range(10, 60))


@pytest.mark.parametrize("options, status, complaint", [
    (["--around", "1s", "--since", "0s"], 2, "leave out --since"),
    (["--width", "1s"], 2, "--width goes with --around"),
    (["--around", "0s", "--width", "wide"], 2, "--width takes a duration"),
    (["--around", "noon"], 2, "--around takes"),
    (["--raw", "--last", "1s"], 2, "leave out --last"),
    (["--around", "1h"], 1, "rows are from 10 to 20"),
])
def test_a_bad_window_leaves_no_file(daemon, tmp_path, options, status, complaint):
    session = daemon.ingest(ft.sample(10, 1), ft.sample(20, 2))
    done = daemon.ctl("export", "--session", session.name, "-o", tmp_path / "cut", *options,
                      status=status)
    assert complaint in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_live_export_of_several_slices_waits_for_its_reader_without_a_spool(daemon):
    trace = simulate("--size", "20M", "--profile", "gpu")
    source = subprocess.Popen(daemon.command("ingest", "-", "--name", "live"),
                              stdin=subprocess.PIPE)
    source.stdin.write(trace)
    source.stdin.flush()
    live = Session(daemon, "live")
    ended = daemon.ingest(trace).rows("SELECT * FROM trace_bounds")
    wait_until(lambda: live.rows("SELECT * FROM trace_bounds") == ended)
    exporter = subprocess.Popen(daemon.command("export", "--session", "live", "-o", "-"),
                                stdout=subprocess.PIPE)
    first = exporter.stdout.read(1)
    time.sleep(0.2)
    held_files = [os.readlink(fd) for fd in Path(f"/proc/{daemon.process.pid}/fd").iterdir()]
    assert not [name for name in held_files if name.startswith(f"{daemon.store}/#")]
    source.stdin.close()
    assert source.wait(TIMEOUT) == 0
    exported = first + exporter.stdout.read()
    assert exporter.wait(TIMEOUT) == 0
    assert len(exported) > 16 * 2**20
    again = daemon.ingest(exported)
    for table, column in [("gpu_slice", "dur"), ("counter", "round(value)"), ("frame_slice", "dur"),
                          ("vulkan_memory_allocations", "memory_size")]:
        query = f"SELECT count(*), total({column}) FROM {table}"
        assert again.rows(query) == live.rows(query)
