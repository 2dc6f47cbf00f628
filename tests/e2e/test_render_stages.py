"""gpu_slice: render stages, queue submits and the driver's log, as real drivers write them."""

import pytest

from gpu_packets import (
    BOOTTIME, CONTEXT, EVENT_NAME, KERNEL, KERNEL_ARG, MONOTONIC_RAW, QUEUE_OR_STAGE,
    SEQUENCE_CLOCK, STRING_VALUE, args_of, clear, extra_data, gpu_log, intern, legacy_lists,
    legacy_names, object_name, process_exit, snapshot, stage, submit,
)
from wire import message, packed, packet

POINTER = 0x7B_1234_5678
COMMAND_BUFFER, RENDER_PASS, FRAMEBUFFER = 6, 18, 24
VULKAN, OPEN_GL = 2, 1


def slices(session, columns, where="1"):
    """Columns of the slice `s`, its track `t` and its process `p`, in time order."""
    return session.rows(
        f"SELECT {columns} FROM gpu_slice s JOIN gpu_track t ON t.id = s.track_id"
        f" LEFT JOIN process p ON p.upid = s.upid WHERE {where} ORDER BY s.ts, s.dur DESC"
    )


LANE = "extract_arg(t.dimension_arg_set_id, 'track_compressor_idx')"


def test_turnip_nests_stages_that_arrive_children_first(daemon):
    names = legacy_names(["GPU Queue 0"], ["Command Buffer", "Render Pass", "Binning"], pid=77)
    turnip = dict(queue=0, context=POINTER, submission=3, clock=SEQUENCE_CLOCK, pid=77)
    session = daemon.ingest(
        clear(), snapshot({BOOTTIME: 10_000, SEQUENCE_CLOCK: 0}), names,
        stage(120, 10, kind=2, **turnip), stage(110, 50, kind=1, **turnip),
        stage(100, 90, kind=0, **turnip),
        clear(), names, intern(QUEUE_OR_STAGE, 1, "my label"),
        stage(200, 10, kind_iid=1, **turnip),
    )
    assert slices(session, f"s.ts, dur, s.name, t.name, {LANE}, depth, s.context_id, pid") == [
        (10_100, 90, "Command Buffer", "GPU Queue 0", 0, 0, POINTER, 77),
        (10_110, 50, "Render Pass", "GPU Queue 0", 1, 0, POINTER, 77),
        (10_120, 10, "Binning", "GPU Queue 0", 2, 0, POINTER, 77),
        (10_200, 10, "my label", "GPU Queue 0", 0, 0, POINTER, 77),
    ]
    assert session.rows("SELECT * FROM trace_bounds") == [(10_100, 10_210)]
    assert session.stat("interned_data_tokenizer_errors") == 0


def test_anv_processes_that_use_the_same_iids_stay_apart(daemon):
    def anv(seq, pid, api, ts):
        return [
            clear(seq), intern(CONTEXT, 1, pid, seq, f3=api),
            intern(QUEUE_OR_STAGE, 1, f"app{pid}-0-render", seq),
            intern(QUEUE_OR_STAGE, 2, f"draw{pid}", seq),
            stage(ts, context=1, queue_iid=1, kind_iid=2, seq=seq),
        ]

    session = daemon.ingest(*anv(1, 10, VULKAN, 100), *anv(2, 20, OPEN_GL, 101),
                            *anv(1, 10, VULKAN, 200))
    assert slices(session, "s.ts, s.name, t.name, pid") == [
        (100, "draw10", "app10-0-render", 10),
        (101, "draw20", "app20-0-render", 20),
        (200, "draw10", "app10-0-render", 10),
    ]
    assert session.value("SELECT count(*) FROM gpu_track") == 2
    assert session.rows(
        "INCLUDE PERFETTO MODULE std.gpu.context;"
        "SELECT context_id, pid, api FROM gpu_context ORDER BY pid"
    ) == [(1, 10, "VULKAN"), (1, 20, "OPEN_GL")]


def test_panvk_time_goes_through_the_raw_monotonic_clock(daemon):
    session = daemon.ingest(
        snapshot({BOOTTIME: 5000, MONOTONIC_RAW: 2000}, seq=9),
        clear(), snapshot({MONOTONIC_RAW: 2500, SEQUENCE_CLOCK: 100}),
        intern(QUEUE_OR_STAGE, 1, "app-queue-0"), intern(QUEUE_OR_STAGE, 2, "Render"),
        stage(130, event_id=41, queue_iid=1, kind_iid=2, context=POINTER, clock=SEQUENCE_CLOCK),
    )
    assert slices(session, "s.ts, s.name, t.name, s.upid, submission_id") == [
        (5530, "Render", "app-queue-0", None, 0)
    ]


def test_adreno_stages_join_to_their_submit(daemon):
    handles = message(f8=0xA0, f9=0xB0, f12=0xC0)
    session = daemon.ingest(
        legacy_names(["GPU 0"], ["Surface", "Render"], owner=(POINTER, 10)),
        submit(50, 5, 7, process=10, tid=11, buffers=[0xC0]), submit(60, 5, 8, process=10),
        stage(100, 50, kind=0, context=POINTER, submission=7, more=handles),
        stage(110, 20, kind=1, context=0, submission=7, more=handles),
    )
    assert session.rows(
        "SELECT s.name, s.render_target, s.render_pass, s.command_buffer, q.ts, q.command_buffer"
        " FROM gpu_slice s JOIN gpu_slice q USING (submission_id)"
        " WHERE q.name = 'vkQueueSubmit' AND s.name != q.name ORDER BY s.ts"
    ) == [("Surface", 0xA0, 0xB0, 0xC0, 50, 0xC0), ("Render", 0xA0, 0xB0, 0xC0, 50, 0xC0)]


def test_a_pointer_context_keeps_all_its_bits(daemon):
    session = daemon.ingest(clear(), intern(CONTEXT, POINTER, 10), stage(100, context=POINTER))
    assert session.rows(
        "INCLUDE PERFETTO MODULE std.gpu.context;"
        "SELECT context_id, pid, api FROM gpu_slice JOIN gpu_context USING (context_id)"
    ) == [(POINTER, 10, None)]


def test_legacy_lists_belong_to_their_sequence_and_outlast_clears(daemon):
    session = daemon.ingest(
        legacy_names(["queue A"], ["a0", "a1"], seq=1), legacy_names(["queue B"], ["b0"], seq=2),
        clear(1), stage(10, kind=1, seq=1), stage(20, kind=0, seq=2), stage(30, kind=1, seq=2),
    )
    assert slices(session, "s.name, t.name") == [
        ("a1", "queue A"), ("b0", "queue B"), ("render stage(1)", "queue B")
    ]


def test_a_legacy_list_replaces_only_its_own_kind_from_then_on(daemon):
    session = daemon.ingest(
        legacy_names(["queue"], ["old0", "old1"], ts=500), stage(40, kind=1),
        legacy_names(kinds=["new0"]), stage(30, kind=0), stage(20, kind=1),
        legacy_names(kinds=[None, "last1"]), stage(10, kind=1),
    )
    assert slices(session, "s.name, t.name") == [
        ("last1", "queue"), ("render stage(1)", "queue"), ("new0", "queue"), ("old1", "queue")
    ]


def test_a_queue_that_is_defined_late_is_not_split(daemon):
    session = daemon.ingest(
        stage(10, 20, queue=0), stage(15, queue=0),
        legacy_names([("queue", "the only one")], ["late"]), stage(50, queue=0),
    )
    assert slices(session, f"s.name, t.name, {LANE}") == [
        ("render stage(0)", "queue", 0), ("render stage(0)", "queue", 1), ("late", "queue", 0)
    ]
    assert session.column("SELECT description FROM gpu_track") == ["the only one"] * 2


def test_undefined_legacy_ids_are_spelled_out(daemon):
    session = daemon.ingest(stage(10, queue=-1, kind=-1, gpu=2))
    assert slices(session, "s.name, t.name, hw_queue_id, t.description") == [
        ("render stage(18446744073709551615)", "Unknown GPU Queue 4294967295", 2**32 - 1, None)
    ]
    dimensions = args_of(session, "gpu_track", column="dimension_arg_set_id")
    assert dimensions.items() >= {
        "gpu": 2, "ugpu": session.value("SELECT ugpu FROM gpu WHERE gpu = 2"),
        "render_stage_source": "id", "hwqueue_id": 2**32 - 1, "hwqueue_name": None,
    }.items()


def test_the_process_is_the_first_that_any_source_names(daemon):
    session = daemon.ingest(
        clear(), intern(CONTEXT, 1, 10), intern(CONTEXT, 2, 0),
        stage(10, context=1, more=legacy_lists(owner=(1, 20)), pid=30),
        stage(20, context=2, more=legacy_lists(owner=(2, 20)), pid=30),
        stage(30, context=2, pid=30),
        stage(40, context=3, pid=30),
        stage(50, context=3),
        stage(60, context=2, seq=2),
    )
    assert slices(session, "pid") == [(10,), (20,), (20,), (30,), (None,), (None,)]


def test_a_reused_pid_is_another_process(daemon):
    session = daemon.ingest(stage(10, pid=7), stage(30, pid=7), process_exit(20, 7))
    assert slices(session, "pid, end_ts") == [(7, 20), (7, None)]


def test_processes_do_not_share_a_queue_track(daemon):
    session = daemon.ingest(stage(10, pid=1), stage(20, pid=2), stage(30, pid=1))
    first, second, third = slices(session, "t.id, t.name")
    assert first == third and first[0] != second[0] and first[1] == second[1]


def test_a_stage_needs_an_event_id_or_a_duration(daemon):
    session = daemon.ingest(
        stage(10, 5, event_id=None), stage(20, None), stage(30, None, event_id=None, kind=1)
    )
    assert slices(session, "ts, dur") == [(10, 5), (20, 0)]


def test_a_stage_takes_the_lowest_free_lane(daemon):
    session = daemon.ingest(stage(10, 10), stage(15, 20), stage(20, 10), stage(25, 1), stage(35, 1))
    assert slices(session, f"{LANE}, depth") == [(0, 0), (1, 0), (0, 0), (2, 0), (0, 0)]
    assert session.value("SELECT count(DISTINCT track_group_id) FROM track") == 1


def test_stages_that_cannot_be_rows_are_recorded_as_losses(daemon):
    session = daemon.ingest(clear(), stage(10, -5), stage(20, queue_iid=9), stage(30))
    assert slices(session, "ts") == [(30,)]
    assert session.rows("SELECT ts, cause, count FROM loss ORDER BY ts") == [
        (10, "slice_negative_duration", 1), (20, "gpu_render_stage_parser_errors", 1)
    ]


def test_the_name_comes_from_the_first_field_present(daemon):
    session = daemon.ingest(
        clear(), intern(EVENT_NAME, 1, "interned"), intern(QUEUE_OR_STAGE, 1, "kind"),
        legacy_names(kinds=["legacy"]),
        stage(10, name="own", kind_iid=1, more=message(f20=1)),
        stage(20, name="own", kind_iid=1, more=message(f20=2)),
        stage(30, name="own", kind_iid=1), stage(40, name="", kind_iid=1),
        stage(50, kind_iid=1, kind=0), stage(60, kind_iid=2, kind=0), stage(70, kind=0),
    )
    assert session.column("SELECT name FROM gpu_slice ORDER BY ts") == [
        "interned", None, "own", "", "kind", None, "legacy"
    ]


def test_a_stage_has_all_its_args(daemon):
    session = daemon.ingest(
        clear(), intern(QUEUE_OR_STAGE, 5, "queue"), intern(QUEUE_OR_STAGE, 6, "a", f3="b", f4=2),
        stage(10, queue_iid=5, kind_iid=6, context=2**64 - 1, submission=9, pid=10,
              more=message(f8=1, f9=2, f12=3, f15=[0b101, 0, 1], f16=44)
              + extra_data(width="1080", empty=None, submission_id="overwritten")
              + extra_data(width="720")),
    )
    assert args_of(session, "gpu_slice") == {
        "render_stage_category": 2, "description": "b", "correlation_id": "rp:#44",
        "width": "720", "empty": None, "context_id": -1,
        "render_target": 1, "render_pass": 2, "command_buffer": 3,
        "render_target_name": None, "render_pass_name": None, "command_buffer_name": None,
        "render_subpasses": "0,2,128", "submission_id": 9, "hw_queue_id": 5,
        "upid": session.value("SELECT upid FROM process WHERE pid = 10"),
    }
    assert slices(session, "render_stage_category, category, frame_id") == [(2, None, None)]


def test_a_column_agrees_with_the_arg_of_its_name(daemon):
    session = daemon.ingest(stage(10, more=extra_data(render_pass_name="x", render_subpasses="y")))
    assert slices(
        session,
        "render_pass_name, extract_arg(s.arg_set_id, 'render_pass_name'),"
        " render_subpasses, extract_arg(s.arg_set_id, 'render_subpasses')",
    ) == [(None, None, None, None)]


def test_frame_id_comes_from_extra_data(daemon):
    session = daemon.ingest(stage(10, more=extra_data(frame_id="7")))
    assert slices(session, "CAST(frame_id AS INT)") == [(7,)]


def test_a_tagged_pointer_is_displayed_unsigned(daemon):
    tagged = 0xB400_0000_0000_0000 | POINTER
    session = daemon.ingest(stage(10, context=tagged))
    assert session.rows(
        "SELECT int_value, value_type, display_value FROM args WHERE key = 'context_id'"
    ) == [(tagged - 2**64, "uint", str(tagged))]


def test_repeated_numbers_may_be_packed(daemon):
    session = daemon.ingest(
        stage(10, more=message(f15=packed([3, 1]))), stage(20, more=message(f15=[0])), stage(30),
        submit(40, 1, 1, buffers=packed([7, 8])),
    )
    assert slices(session, "render_subpasses", "ts < 40") == [("0,1,64",), ("",), (None,)]
    assert args_of(session, "gpu_slice", "ts = 40")["command_buffers[1]"] == 8


COMPUTE_DEFINITIONS = [
    intern(KERNEL_ARG, 1, "registers"), intern(KERNEL_ARG, 2, "cache"),
    intern(STRING_VALUE, 1, "shared"),
    intern(KERNEL, 1, "_Z3addv", f3="add()", f4="sm_90", f5=[
        message(f1=1, f2="unused", f4=32), message(f2="occupancy", f5=0.5), message(f3=1),
    ]),
    intern(QUEUE_OR_STAGE, 1, "stream", f3="first stream"),
    intern(QUEUE_OR_STAGE, 2, "Kernel", f4=2),
    intern(CONTEXT, 1, 10, f3=4),
]
COMPUTE_STAGE = stage(10, queue_iid=1, kind_iid=2, context=1, more=message(f19=1, f21=message(
    f1=message(f1=8, f2=4), f2=message(f3=64),
    f3=[message(f1=2, f7=1, f6="unused"), message(f2="device", f3=-1), message(f2="no value")],
)))


@pytest.mark.parametrize("packets", [
    pytest.param([*COMPUTE_DEFINITIONS, COMPUTE_STAGE], id="defined before"),
    pytest.param([COMPUTE_STAGE, *COMPUTE_DEFINITIONS], id="defined after"),
    pytest.param([COMPUTE_STAGE, *reversed(COMPUTE_DEFINITIONS)], id="names after the kernel"),
])
def test_a_compute_kernel_has_its_names_and_launch(daemon, packets):
    session = daemon.ingest(clear(), *packets)
    assert slices(session, "s.name, t.name, t.description, pid, render_stage_category") == [
        ("Kernel", "stream", "first stream", 10, 2)
    ]
    args = args_of(session, "gpu_slice")
    assert args.items() >= {
        "kernel_name": "_Z3addv", "kernel_demangled_name": "add()", "arch": "sm_90",
        "registers": 32, "occupancy": 0.5, "cache": "shared", "device": -1,
        "launch.grid_size.x": 8, "launch.grid_size.y": 4, "launch.workgroup_size.z": 64,
    }.items()
    assert not args.keys() & {"unused", "no value", "launch.grid_size.z", ""}
    assert session.stat("interned_data_tokenizer_errors") == 0


def test_a_compute_arg_whose_interned_name_never_comes_is_skipped(daemon):
    launch = message(f3=[message(f1=9, f3=1), message(f2="kept", f3=2)])
    session = daemon.ingest(clear(), stage(10, more=message(f21=launch)))
    assert session.column("SELECT key FROM args WHERE int_value IN (1, 2)") == ["kept"]


def test_a_definition_reaches_back_only_to_the_last_clear(daemon):
    session = daemon.ingest(
        clear(), stage(10, kind_iid=1), clear(), stage(20, kind_iid=1),
        intern(QUEUE_OR_STAGE, 1, "first"), intern(QUEUE_OR_STAGE, 1, "second"),
        stage(30, kind_iid=1),
    )
    assert slices(session, "s.name") == [(None,), ("first",), ("first",)]


def test_a_definition_reaches_back_many_segments(daemon):
    stages = [stage(i * 100_000, queue_iid=1, kind_iid=2, context=1) for i in range(20_000)]
    session = daemon.ingest(clear(), *stages, *COMPUTE_DEFINITIONS)
    assert session.rows(
        "SELECT s.name, t.name, pid, count(*), count(DISTINCT t.id) FROM gpu_slice s"
        " JOIN gpu_track t ON t.id = s.track_id LEFT JOIN process USING (upid) GROUP BY 1, 2, 3"
    ) == [("Kernel", "stream", 10, 20_000, 1)]


def test_a_stage_takes_the_latest_object_names_of_its_process(daemon):
    handles = message(f8=5, f9=5, f12=5)
    session = daemon.ingest(
        *[stage(ts, pid=pid, more=handles) for ts, pid in
          [(5, 10), (20, 10), (30, 20), (40, 10), (50, None), (60, 30)]],
        object_name(10, 10, FRAMEBUFFER, 5, "screen"), object_name(10, 10, RENDER_PASS, 5, "sky"),
        object_name(40, 10, RENDER_PASS, 5, "sea"), object_name(25, 20, COMMAND_BUFFER, 5, None),
        object_name(10, 10, 9, 5, "a buffer"),
    )
    assert slices(session, "render_target_name, render_pass_name, command_buffer_name") == [
        (None, None, None), ("screen", "sky", None), (None, None, ""), ("screen", "sea", None),
        ("screen", "sea", ""), (None, None, None),
    ]


def test_every_one_of_very_many_object_names_is_remembered(daemon):
    count = 20_000
    session = daemon.ingest(
        *[object_name(i * 50_000, 10, RENDER_PASS, i, f"pass {i}") for i in range(count)],
        *[stage((count + i) * 50_000, pid=10, more=message(f9=i)) for i in range(count)],
    )
    assert session.value(
        "SELECT count(*) FROM gpu_slice WHERE render_pass_name = 'pass ' || render_pass"
    ) == count


def test_overlapping_submits_are_all_kept(daemon):
    session = daemon.ingest(
        submit(10, 20, 1, process=10, queue=0xAB), submit(20, 20, 2, pid=20), submit(22, 1, 3)
    )
    assert slices(session, f"s.name, t.name, t.type, {LANE}, depth, pid, s.vk_queue") == [
        ("vkQueueSubmit", "Vulkan Events", "vulkan_events", 0, 0, 10, 0xAB),
        ("vkQueueSubmit", "Vulkan Events", "vulkan_events", 1, 0, 20, None),
        ("vkQueueSubmit", "Vulkan Events", "vulkan_events", 2, 0, None, None),
    ]


def test_a_submit_has_its_args(daemon):
    session = daemon.ingest(submit(10, 5, 3, process=10, tid=11, queue=1, buffers=[7, 8]))
    assert args_of(session, "gpu_slice") == {
        "pid": 10, "tid": 11, "submission_id": 3, "command_buffer": 7,
        "command_buffers[0]": 7, "command_buffers[1]": 8,
        "upid": session.value("SELECT upid FROM process WHERE pid = 10"),
    }
    assert session.column("SELECT flat_key FROM args WHERE key = 'command_buffers[1]'") == [
        "command_buffers"
    ]


def test_a_stage_links_to_the_latest_submit_of_its_process(daemon):
    session = daemon.ingest(
        submit(10, 1, 1, process=10), submit(20, 1, 1, process=10), submit(30, 1, 1, process=20),
        submit(35, 1, 0, process=10), submit(90, 1, 2, process=10),
        stage(15, submission=1, pid=10), stage(40, submission=1, pid=10),
        stage(50, submission=1, pid=20), stage(60, submission=0, pid=10),
        stage(70, submission=2, pid=10), stage(90, submission=2, pid=10),
    )
    assert session.rows(
        "SELECT s.ts, q.ts FROM gpu_slice s LEFT JOIN gpu_slice q ON q.id = s.submit_id"
        " WHERE s.name != 'vkQueueSubmit' ORDER BY s.ts"
    ) == [(15, 10), (40, 20), (50, 30), (60, None), (70, None), (90, 90)]


def test_log_messages_are_instants_named_for_their_severity(daemon):
    session = daemon.ingest(*[gpu_log(10 + severity, "x", severity) for severity in range(7)])
    names = ["UNSPECIFIED", "VERBOSE", "DEBUG", "INFO", "WARNING", "ERROR", "UNKNOWN_SEVERITY"]
    assert slices(session, "s.name, dur, t.name, t.type, s.upid") == [
        (name, 0, "GPU Log", "gpu_log", None) for name in names
    ]


def test_log_messages_of_one_instant_stack_and_keep_their_args(daemon):
    session = daemon.ingest(gpu_log(10, "hang", tag="kgsl"), gpu_log(10, ""), gpu_log(10))
    assert session.rows(
        "SELECT s.depth, p.depth, s.arg_set_id IS NULL FROM gpu_slice s"
        " LEFT JOIN gpu_slice p ON p.id = s.parent_id ORDER BY s.depth"
    ) == [(0, None, 0), (1, 0, 0), (2, 1, 1)]
    assert args_of(session, "gpu_slice", "depth = 0") == {"tag": "kgsl", "message": "hang"}
    assert args_of(session, "gpu_slice", "depth = 1") == {"message": ""}


def test_gpu_info_names_the_gpus_that_stages_run_on(daemon):
    def pair(key, value):
        return message(f1=key, f2=value)

    first = message(f1="old", f2="Arm", f6=pair("gone", "1"))
    again = message(f1="Mali", f2="", f3="G710", f4="Valhall", f5=bytes(range(0xA0, 0xB0)),
                    f6=[pair("cores", "7"), pair("no value", None)], f7="0000:01:00.0")
    session = daemon.ingest(
        stage(10, gpu=1), packet(f128=message(f1=[b"", first])),
        packet(f128=message(f1=[message(f1="other"), again])),
    )
    assert session.rows(
        "SELECT gpu, name, vendor, model, architecture, uuid, pci_bdf FROM gpu ORDER BY gpu"
    ) == [
        (0, "other", None, None, None, None, None),
        (1, "Mali", "Arm", "G710", "Valhall", "a0a1a2a3a4a5a6a7a8a9aaabacadaeaf", "0000:01:00.0"),
    ]
    assert args_of(session, "gpu", "gpu = 1") == {"cores": "7"}
    assert session.column(
        "SELECT gpu.name FROM gpu_track JOIN gpu"
        " ON ugpu = extract_arg(dimension_arg_set_id, 'ugpu')"
    ) == ["Mali"]
