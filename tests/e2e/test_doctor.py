"""`doctor`: one finding for each thing that is wrong, and none for a healthy recording."""

import pytest

import gpu_packets as gpu
from ftrace import bundle, process, process_tree, sample, switch
from harness import simulate
from live import LiveSession
from wire import NEEDS_STATE, message, packet

TASK_EVENTS = ["task/task_newtask", "task/task_rename", "sched/sched_process_free"]
SCHEDULING = bundle(0, switch(10, 0, 7)) + process_tree(5, [process(7, 1, "app")])


def config(*sources, events=(), categories=()):
    ftrace = message(f1=list(events), f2=list(categories))
    configs = [message(f1=name, f100=ftrace if "ftrace" in name else None) for name in sources]
    return packet(f33=message(f2=[message(f1=each) for each in configs]))


def sched_config(*events, categories=()):
    return config("linux.ftrace", "linux.process_stats", events=events, categories=categories)


def buffer_stats(*buffers):
    return packet(f35=message(f1=list(buffers)))


def examine(session):
    return session.daemon.records("doctor", "--session", session.name)


def summary(session):
    return [(row["severity"], row["finding"], row["count"]) for row in examine(session)]


@pytest.mark.parametrize("profile", ["mixed", "plain", "compact", "gpu"])
def test_a_healthy_recording(daemon, profile):
    session = daemon.ingest(simulate("--profile", profile, "--duration", "500ms"))
    done = daemon.ctl("doctor", "--session", session.name)
    assert done.stdout == ""
    assert done.stderr == f"note: found nothing wrong with session '{session.name}'\n"


CASES = {
    "traced_buf_chunks_overwritten": (
        buffer_stats(message(f3=2)) + buffer_stats(message(f3=5), message(f3=1)),
        "error", 6, "buffers.size_kb"),
    "traced_buf_chunks_discarded": (buffer_stats(message(f18=3)), "error", 3, "fill_policy"),
    "traced_buf_trace_writer_packet_loss": (
        buffer_stats(message(f19=4)), "error", 4, "shm_size_kb"),
    "ftrace_cpu_has_data_loss": (
        bundle(0, switch(10, 0, 7), lost=True) + bundle(1, switch(10, 0, 8), lost=True),
        "error", 2, "ftrace_config.buffer_size_kb"),
    "packet_skipped_seq_needs_incremental_state_invalid": (
        sample(10, 1, flags=NEEDS_STATE) * 3, "error", 3, "clear_period_ms"),
    "clock_sync_failure": (sample(10, 1, clock=200) * 5000, "error", 5000, "ClockSnapshot"),
    "gpu_counters_missing_spec": (gpu.samples(10, {1: 5, 2: 6}), "error", 2, "target_buffer"),
    "input_truncated": (sample(10, 1) + sample(20, 1)[:-1], "error", 1, "--follow"),
    "mismatched_sched_switch_tids": (
        bundle(0, switch(10, 0, 7), switch(20, 8, 0)), "warning", 1, "drain_period_ms"),
    "stages_without_submits": (
        gpu.stage(10, queue=0, kind=0) + gpu.stage(20, queue=0, kind=0), "warning", 2, "Vulkan"),
    "data_source_silent": (
        config("gpu.counters.msm", "gpu.log", "linux.sys_stats", "unknown") + sample(10, 1),
        "warning", 1, "perfetto --query"),
    "task_events_missing": (
        sched_config("sched_switch", "sched/sched_waking") + SCHEDULING,
        "warning", 3, "ftrace_events"),
    "wakings_missing": (
        sched_config("sched/sched_switch", *TASK_EVENTS) + SCHEDULING,
        "warning", None, "sched/sched_waking"),
    "process_stats_missing": (
        config("linux.ftrace", events=["sched/*", "task/*"]) + SCHEDULING,
        "warning", None, "linux.process_stats"),
}


@pytest.mark.parametrize("name", CASES)
def test_each_fault_is_one_finding(daemon, name):
    trace, severity, count, remedy = CASES[name]
    (finding,) = examine(daemon.ingest(trace))
    assert (finding["severity"], finding["finding"], finding["count"]) == (severity, name, count)
    assert remedy in finding["remedy"]


def test_stages_whose_submits_are_missing(daemon):
    stages = [gpu.stage(10 * n, queue=0, kind=0, submission=n) for n in range(1, 101)]
    session = daemon.ingest(gpu.submit(1, 1, 1), *stages)
    assert summary(session) == [("warning", "stages_without_submits", 99)]


def test_the_sched_category_brings_most_task_events(daemon):
    (finding,) = examine(daemon.ingest(sched_config(categories=["sched"]), SCHEDULING))
    assert finding["what"] == (
        "The config records context switches, but not sched/sched_process_free, which says when a"
        " thread ends and its id may be reused."
    )


def test_the_config_is_in_metadata_once(daemon):
    session = daemon.ingest(config("linux.ftrace", events=["a/b"], categories=["gfx"]) * 2)
    query = "SELECT name, str_value FROM metadata WHERE key_type = 'multi' ORDER BY name"
    assert session.rows(query) == [
        ("config_atrace_category", "gfx"),
        ("config_data_source", "linux.ftrace"),
        ("config_ftrace_event", "a/b"),
    ]


def test_a_live_source_is_silent_only_until_it_speaks(daemon):
    with LiveSession(daemon) as session:
        session.write(config("linux.ftrace"), sample(10, 1))
        session.wait_for("SELECT count(*) FROM counter", 1)
        assert [row["what"] for row in examine(session)] == [
            "The config asks for linux.ftrace, which sent nothing so far."
        ]
        session.write(SCHEDULING)
        session.wait_for("SELECT count(*) FROM sched", 1)
        assert examine(session) == []


def test_people_get_paragraphs_with_errors_first(daemon):
    trace = sched_config("sched_switch", *TASK_EVENTS), SCHEDULING, bundle(3, lost=True)
    assert daemon.ctl("doctor", "--session", daemon.ingest(*trace).name).stdout == """\
error: ftrace_cpu_has_data_loss (1)
  The kernel's ftrace buffer overflowed, so scheduling rows around each gap are wrong: 1 on CPU 3.
  Remedy: Raise ftrace_config.buffer_size_kb, lower ftrace_config.drain_period_ms, or list fewer
  ftrace_events.

warning: wakings_missing
  The config records context switches but not wakings, so a thread's wait for a CPU counts as sleep.
  Remedy: Add sched/sched_waking to ftrace_config.ftrace_events.
"""
