"""SurfaceFlinger's frames: the phases of each buffer, and the FrameTimeline."""

import pytest

from gpu_packets import BOOTTIME, MONOTONIC, args_of, gpu_log, snapshot
from wire import Float32, message, packet

DEQUEUE, QUEUE, ACQUIRE, LATCH, PRESENT, RELEASE = 1, 2, 4, 5, 8, 9


def event(ts, kind, frame=None, buffer=1, layer="L", dur=None, **envelope):
    fields = message(f1=frame, f2=kind, f3=layer, f4=dur, f5=buffer)
    return packet(ts, f57=message(f1=fields), **envelope)


def phases(session):
    found = {}
    for track, *phase in session.rows(
        "SELECT t.name, ts, dur, frame_number FROM frame_slice JOIN gpu_track t ON t.id = track_id"
        " WHERE t.name NOT LIKE 'Buffer:%' ORDER BY ts"
    ):
        found.setdefault(track, []).append(tuple(phase))
    return found


def latencies(session):
    return session.rows(
        "SELECT ts, queue_to_acquire_time, acquire_to_latch_time, latch_to_present_time"
        " FROM frame_slice WHERE name = 'PresentFenceSignaled'"
        " OR coalesce(queue_to_acquire_time, acquire_to_latch_time, latch_to_present_time) NOT NULL"
        " ORDER BY ts"
    )


def test_surfaceflinger_reports_fences_late_and_on_the_monotonic_clock(daemon):
    session = daemon.ingest(snapshot({BOOTTIME: 1000, MONOTONIC: 0}), *[
        event(*fields, clock=MONOTONIC) for fields in [
            (10, DEQUEUE), (20, QUEUE, 7), (50, LATCH, 7), (35, ACQUIRE, 7),
            (100, DEQUEUE), (70, PRESENT, 7), (90, PRESENT, 8, 2),
        ]
    ])
    assert phases(session) == {
        "APP_1 L": [(1010, 10, 7), (1100, -1, 0)], "GPU_1 L": [(1020, 15, 7)],
        "SF_1 L": [(1050, 20, 7)], "Display_L": [(1070, 20, 7), (1090, -1, 8)],
    }
    assert session.rows(
        "SELECT name, frame_number FROM frame_slice WHERE ts IN (1010, 1100) ORDER BY ts, name"
    ) == [("7", 7), ("Dequeue", 0), ("1100", 0), ("Dequeue", 0)]
    assert latencies(session) == [(1070, 15, 15, 20), (1090, None, None, None)]
    assert args_of(session, "frame_slice", "ts = 1070 AND dur = 0") == {
        "frame_number": 7, "layer_name": "L",
        "queue_to_acquire_time": 15, "acquire_to_latch_time": 15, "latch_to_present_time": 20,
    }


def test_every_type_of_event_is_a_slice_and_only_unknown_ones_are_errors(daemon):
    session = daemon.ingest(
        *[event(10 * i, kind, dur=3, layer=None) for i, kind in enumerate([*range(15), None])]
    )
    names = """unspecified_event Dequeue Queue Post AcquireFenceSignaled Latch HWCCompositionQueued
        FallbackComposition PresentFenceSignaled ReleaseFenceSignaled Modify Detach Attach Cancel
        unknown_event unknown_event""".split()
    assert session.rows(
        "SELECT s.name, dur, layer_name FROM frame_slice s JOIN gpu_track t ON t.id = track_id"
        " WHERE t.name = 'Buffer: 1 ' AND t.type = 'graphics_frame_event' ORDER BY ts"
    ) == [(name, 3, "no_layer_name") for name in names]
    assert session.stat("graphics_frame_event_parser_errors") == 2


def test_events_that_cannot_be_rows_are_recorded_as_losses(daemon):
    session = daemon.ingest(
        packet(5, f57=b""), event(10, QUEUE, buffer=None),
        event(20, RELEASE, dur=10), event(22, RELEASE, dur=2), event(25, RELEASE, dur=10),
    )
    assert session.rows("SELECT ts, depth FROM frame_slice ORDER BY ts") == [(20, 0), (22, 1)]
    assert session.rows("SELECT ts, cause FROM loss ORDER BY ts") == [
        (10, "graphics_frame_event_parser_errors"), (25, "slice_drop_overlapping_complete_event")
    ]


def test_a_fence_that_signals_before_the_queue_leaves_no_gpu_phase(daemon):
    session = daemon.ingest(
        event(10, DEQUEUE), event(15, ACQUIRE, 1), event(20, QUEUE, 1), event(30, LATCH, 1),
        event(40, PRESENT, 1),
    )
    assert "GPU_1 L" not in phases(session)
    assert latencies(session) == [(40, 0, 15, 10)]


def test_a_fence_that_signals_after_the_latch_still_ends_the_gpu_phase(daemon):
    session = daemon.ingest(
        event(20, QUEUE, 1), event(30, LATCH, 1), event(35, ACQUIRE, 1), event(40, PRESENT, 1),
        event(50, QUEUE, 2), event(55, LATCH, 2), event(60, DEQUEUE), event(65, ACQUIRE, 2),
    )
    found = phases(session)
    assert found["GPU_1 L"] == [(20, 15, 1), (50, -1, 2)]
    assert found["SF_1 L"] == [(30, 10, 1), (55, -1, 2)]
    assert latencies(session) == [(40, 15, -5, 10)]


def test_a_fence_of_another_frame_ends_no_phase(daemon):
    session = daemon.ingest(
        event(20, QUEUE, 2), event(22, ACQUIRE, 1), event(25, ACQUIRE),
        event(30, LATCH, 2), event(35, PRESENT, 1), event(40, PRESENT, 2),
    )
    found = phases(session)
    assert (found["GPU_1 L"], found["SF_1 L"]) == ([(20, 5, 2)], [(30, 10, 2)])
    assert latencies(session)[1] == (40, None, None, 10)


def test_an_abandoned_app_phase_is_renamed_and_stays_open(daemon):
    session = daemon.ingest(event(10, DEQUEUE, 4), event(20, DEQUEUE, 5), event(30, LATCH, 5))
    assert phases(session)["APP_1 L"] == [(10, -1, 0), (20, -1, 0)]
    assert session.column("SELECT name FROM frame_slice WHERE dur = -1 AND ts < 30") == ["0", "0"]


def test_missed_events_do_not_pile_up_and_block_a_track(daemon):
    session = daemon.ingest(*[event(i, QUEUE, i) for i in range(1, 601)], event(700, ACQUIRE, 600))
    assert phases(session)["GPU_1 L"] == [(i, -1, i) for i in range(1, 600)] + [(600, 100, 600)]
    assert session.rows("SELECT max(depth), count(parent_id) FROM frame_slice") == [(0, 0)]


def test_buffer_and_layer_do_not_run_together(daemon):
    session = daemon.ingest(event(10, QUEUE, 1, 1, "2x"), event(20, ACQUIRE, 1, 12, "x"))
    assert phases(session) == {"GPU_1 2x": [(10, -1, 1)]}


def test_a_layers_first_present_closes_nothing(daemon):
    session = daemon.ingest(gpu_log(5), event(10, DEQUEUE, 1), event(20, PRESENT, 1, layer="M"))
    assert phases(session) == {"APP_1 L": [(10, -1, 1)], "Display_M": [(20, -1, 1)]}


EXPECTED_DISPLAY, ACTUAL_DISPLAY, EXPECTED_SURFACE, ACTUAL_SURFACE = "f1", "f2", "f3", "f4"


def display(ts, variant, cookie, token=100, pid=5, **outcome):
    return packet(ts, f76=message(**{variant: message(f1=cookie, f2=token, f3=pid, **outcome)}))


def surface(ts, variant, cookie, token=200, pid=10, layer="L", display_token=100, **outcome):
    fields = message(f1=cookie, f2=token, f3=display_token, f4=pid, f5=layer, **outcome)
    return packet(ts, f76=message(**{variant: fields}))


def end(ts, cookie):
    return packet(ts, f76=message(f5=message(f1=cookie)))


@pytest.mark.parametrize("table, of_display, of_surface", [
    ("expected_frame_timeline_slice", EXPECTED_DISPLAY, EXPECTED_SURFACE),
    ("actual_frame_timeline_slice", ACTUAL_DISPLAY, ACTUAL_SURFACE),
])
def test_a_timeline_frame_lasts_until_the_end_with_its_cookie(
    daemon, table, of_display, of_surface
):
    session = daemon.ingest(
        end(50, 1), display(20, of_display, 1), surface(10, of_surface, 2),
        surface(15, of_surface, 3, token=201), end(30, 2), end(60, 99),
    )
    assert session.rows(
        "SELECT ts, dur, s.name, pid, display_frame_token, surface_frame_token, layer_name, depth"
        f" FROM {table} s JOIN process USING (upid) ORDER BY ts"
    ) == [
        (10, 20, "200", 10, 100, 200, "L", 0), (15, -1, "201", 10, 100, 201, "L", 0),
        (20, 30, "100", 5, 100, None, None, 0),
    ]
    assert session.value(f"SELECT count(DISTINCT track_id) FROM {table}") == 3
    assert session.stat("frame_timeline_unpaired_end_event") == 1


def test_the_layers_of_a_process_share_one_expected_frame(daemon):
    session = daemon.ingest(
        surface(10, EXPECTED_SURFACE, 1), surface(11, EXPECTED_SURFACE, 2, layer="M"),
        surface(12, EXPECTED_SURFACE, 3, pid=20), end(20, 2), end(30, 1),
    )
    assert session.rows("SELECT ts, dur FROM expected_frame_timeline_slice ORDER BY ts") == [
        (10, 20), (12, -1)
    ]


def test_incomplete_timeline_events_are_counted(daemon):
    session = daemon.ingest(
        display(10, ACTUAL_DISPLAY, None), display(10, ACTUAL_DISPLAY, 1, token=None),
        surface(10, ACTUAL_SURFACE, 2, pid=None), surface(10, ACTUAL_SURFACE, 3, display_token=None)
    )
    assert session.value("SELECT count(*) FROM actual_frame_timeline_slice") == 0
    assert session.stat("frame_timeline_event_parser_errors") == 4


def test_an_actual_frame_has_its_outcome(daemon):
    session = daemon.ingest(
        surface(10, ACTUAL_SURFACE, 1, f6=2, f7=0, f8=1, f9=64, f10=1, f11=1, f12=3,
                f15=Float32(0.5)),
        display(20, ACTUAL_DISPLAY, 2, f4=1, f5=1, f6=0, f7=1, f8=2),
        display(30, ACTUAL_DISPLAY, 3, f4=9, f8=9),
    )
    assert session.rows(
        "SELECT present_type, on_time_finish, gpu_composition, prediction_type, jank_severity_type,"
        " jank_score FROM actual_frame_timeline_slice ORDER BY ts"
    ) == [
        ("Late Present", 0, 1, "Valid Prediction", "Full", 0.5),
        ("On-time Present", 1, 0, "Expired Prediction", "None", 0),
        ("Unspecified Present", 0, 0, "Unspecified Prediction", "Unknown", 0),
    ]
    assert args_of(session, "actual_frame_timeline_slice", "ts = 10").items() >= {
        "Surface frame token": 200, "Display frame token": 100, "Layer name": "L",
        "Present type": "Late Present", "Jank type": "App Deadline Missed", "Is Buffer?": "Yes",
    }.items()


def test_jank_is_spelled_out_and_blamed(daemon):
    unseen = "Non-perceivable Jank"
    cases = [  # bits, present type, spelling, tag of a surface frame, tag of a display frame
        (0, 4, "Unspecified", "Unspecified", "Unspecified"),
        (1, 1, "None", "No Jank", "No Jank"),
        (64 | 16, 2, "SurfaceFlinger CPU Deadline Missed, App Deadline Missed",
         "Self Jank", "Self Jank"),
        (8, 2, "Display HAL", "Other Jank", "Self Jank"),
        (128 | 4096, 2, "App Resynced Jitter, Buffer Stuffing", "Self Jank", "No Jank"),
        (128, 4, "Buffer Stuffing", "Buffer Stuffing", "No Jank"),
        (512, 2, "SurfaceFlinger Stuffing", "SurfaceFlinger Stuffing", "SurfaceFlinger Stuffing"),
        (1024, 1, "Dropped Frame", "No Jank", "Dropped Frame"),
        (2048, 4, "Non Animating", "Dropped Frame", unseen),
        (32768, 1, "PowerModeChange in progress", unseen, unseen),
        (16384, 1, "ModeChange in progress", "No Jank", "No Jank"),
    ]
    session = daemon.ingest(*[
        surface(i, ACTUAL_SURFACE, 2 * i, f6=present, f9=bits)
        + display(i, ACTUAL_DISPLAY, 2 * i + 1, f4=present, f7=bits)
        for i, (bits, present, *_) in enumerate(cases, 1)
    ])
    assert session.rows(
        "SELECT s.jank_type, s.jank_tag, d.jank_tag FROM actual_frame_timeline_slice s"
        " JOIN actual_frame_timeline_slice d USING (ts)"
        " WHERE s.layer_name NOT NULL AND d.layer_name IS NULL ORDER BY ts"
    ) == [case[2:] for case in cases]


def test_open_frames_are_finished_many_segments_later(daemon):
    count, step = 20_000, 100_000
    last = (count + 1) * step
    session = daemon.ingest(
        event(1, DEQUEUE, layer="slow"), surface(2, ACTUAL_SURFACE, 1),
        *[event(i * step, PRESENT, i) for i in range(1, count + 1)],
        event(last, QUEUE, 9, layer="slow"), end(last, 1),
    )
    assert session.rows(
        "SELECT name, frame_number, dur FROM frame_slice WHERE ts = 1 ORDER BY dur"
    ) == [("Dequeue", 0, 0), ("9", 9, last - 1)]
    assert session.rows(f"SELECT ts FROM actual_frame_timeline_slice WHERE ts + dur = {last}") == [
        (2,)
    ]
    assert session.value(f"SELECT count(*) FROM frame_slice WHERE dur = {step}") == count - 1
