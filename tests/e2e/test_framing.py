"""From bytes to packets: cut, damaged, joined, compressed and foreign input."""

import gzip
import itertools
import zlib

import pytest
import zstandard

from ftrace import BOOTTIME, MARKER, bundle, clock, event, kernel, sample, samples, snapshot, switch
from harness import Session, simulate
from live import LiveSession
from wire import Fixed64, Float32, field, message, packet, varint

MIB = 1 << 20
FIRST, SECOND, THIRD = PACKETS = [sample(100, 1), sample(200, 2), sample(300, 3)]
ROWS = [(100, 1), (200, 2), (300, 3)]
TRACE = b"".join(PACKETS)
BAD_PACKET = field(1, message(f8=150) + b"\x3a\x7f\x01")
JUNK = b"\xff\x07\x00\xfe" * 10
LOG_LINES = (
    b"[123.456] perfetto_cmd.cc:1000 Connected to the Perfetto traced service, TTL: 10s\n"
    b"\x1b[90m[123.457] \x1b[39mperfetto_cmd.cc:1001 Starting\x1b[0m\n"
)
FILE_CODECS = {"plain": bytes, "gzip": gzip.compress, "zstd": zstandard.compress}
PACKET_CODECS = {
    "zlib": lambda records: packet(f50=zlib.compress(records, 1)),
    "gzip": lambda records: packet(f50=gzip.compress(records, 1)),
    "zstd": lambda records: packet(f133=zstandard.compress(records)),
}
each_file_codec = pytest.mark.parametrize("encode", FILE_CODECS.values(), ids=FILE_CODECS)
each_packet_codec = pytest.mark.parametrize("wrap", PACKET_CODECS.values(), ids=PACKET_CODECS)


def losses(session):
    return session.rows("SELECT cause, byte_offset, byte_count FROM loss ORDER BY byte_offset")


def refusal(daemon, data):
    """The error for an input, which must leave no session."""
    before = [each["name"] for each in daemon.records("sessions")]
    done = daemon.ctl("ingest", "-", "--name", daemon.new_name(), input=data, status=1)
    assert done.stdout == ""
    assert [each["name"] for each in daemon.records("sessions")] == before
    return done.stderr


def ingest_all(daemon, data):
    records = daemon.records("ingest", "-", "--name", daemon.new_name(), input=data)
    return [Session(daemon, each["name"]) for each in records]


def gzip_by_packet():
    stream = zlib.compressobj(wbits=31)
    parts = [stream.compress(each) + stream.flush(zlib.Z_SYNC_FLUSH) for each in PACKETS]
    return b"".join(parts) + stream.flush()


def zstd_by_packet():
    stream = zstandard.ZstdCompressor(write_checksum=True).compressobj()
    block = zstandard.COMPRESSOBJ_FLUSH_BLOCK
    parts = [stream.compress(each) + stream.flush(block) for each in PACKETS]
    return b"".join(parts) + stream.flush()


def test_cut_at_any_byte_keeps_whole_packets_and_reports_the_tail(daemon):
    ends = list(itertools.accumulate(map(len, PACKETS)))
    for size in range(1, len(TRACE) + 1):
        whole = [end for end in ends if end <= size]
        if not whole:
            assert "no whole packet" in refusal(daemon, TRACE[:size]), size
            continue
        session = daemon.ingest(TRACE[:size])
        tail = size - whole[-1]
        assert samples(session) == ROWS[: len(whole)]
        assert losses(session) == ([("input_truncated", whole[-1], tail)] if tail else [])
        assert bool(session.notes) == bool(tail)


@pytest.mark.parametrize(
    "data, decompressor",
    [
        (gzip_by_packet(), lambda: zlib.decompressobj(wbits=31)),
        (zstd_by_packet(), lambda: zstandard.ZstdDecompressor().decompressobj()),
    ],
    ids=["gzip", "zstd"],
)
def test_compressed_file_cut_at_any_byte_keeps_what_decompresses(daemon, data, decompressor):
    ends = list(itertools.accumulate(map(len, PACKETS)))
    for size in range(1, len(data)):
        readable = len(decompressor().decompress(data[:size]))
        whole = [end for end in ends if end <= readable]
        if not whole:
            assert refusal(daemon, data[:size])
            continue
        session = daemon.ingest(data[:size])
        assert samples(session) == ROWS[: len(whole)], size
        assert [loss[:2] for loss in losses(session)] == [("input_truncated", whole[-1])], size


@each_file_codec
def test_whole_file_has_no_loss_and_no_note(daemon, encode):
    session = daemon.ingest(encode(TRACE))
    assert (samples(session), losses(session), session.notes) == (ROWS, [], "")


@each_file_codec
def test_compressed_members_may_end_inside_a_packet(daemon, encode):
    session = daemon.ingest(encode(TRACE[:15]), encode(b""), encode(TRACE[15:]))
    assert (samples(session), losses(session)) == (ROWS, [])


def test_gzip_file_with_a_wrong_checksum_is_an_error(daemon):
    damaged = gzip.compress(TRACE)[:-8] + bytes(8)
    assert "gzip data is damaged" in daemon.ctl("ingest", "-", input=damaged, status=1).stderr


@pytest.mark.parametrize("position", range(4))
def test_bad_packet_is_skipped_and_recorded_with_its_offset(daemon, position):
    before = b"".join(PACKETS[:position])
    session = daemon.ingest(before, BAD_PACKET, *PACKETS[position:])
    assert samples(session) == ROWS
    assert losses(session) == [("packet_malformed", len(before), len(BAD_PACKET))]
    assert session.stat("packet_malformed") == 1


def test_packet_with_a_bad_payload_is_recorded_at_its_own_time(daemon):
    session = daemon.ingest(FIRST, packet(150, seq=7, f2=b"\x0a\x7f\x01"), SECOND, THIRD)
    assert samples(session) == ROWS
    assert session.rows("SELECT cause, ts, sequence_id, byte_offset FROM loss") == [
        ("packet_malformed", 150, 7, len(FIRST))
    ]


@pytest.mark.parametrize(
    "junk",
    [JUNK, bytes(5000), b"\x0a\xff\xff\xff\x0f", b"\x0a\x80\x20", b"\x0a" + b"\xff" * 12],
    ids=["noise", "zeros", "huge length", "length past the end", "endless length"],
)
def test_junk_is_skipped_to_the_next_marker(daemon, junk):
    skipped = junk + SECOND + MARKER
    session = daemon.ingest(FIRST, skipped, THIRD)
    assert samples(session) == [(100, 1), (300, 3)]
    assert losses(session) == [("junk_skipped", len(FIRST), len(skipped))]


def test_junk_without_a_later_marker_loses_the_rest(daemon):
    session = daemon.ingest(FIRST, JUNK, SECOND)
    assert samples(session) == ROWS[:1]
    assert losses(session) == [("junk_skipped", len(FIRST), len(JUNK + SECOND))]


def test_trace_that_lost_its_start_is_read_from_the_first_marker(daemon):
    session = daemon.ingest(JUNK, MARKER, TRACE)
    assert samples(session) == ROWS
    assert losses(session) == [("junk_skipped", 0, len(JUNK + MARKER))]


def test_empty_packets_and_other_top_level_fields_are_no_loss(daemon):
    others = message(f2=5, f3=b"\x00\x01", f4=Fixed64(1), f5=Float32(1))
    session = daemon.ingest(FIRST, field(1, b""), SECOND, others, THIRD)
    assert (samples(session), losses(session)) == (ROWS, [])


@each_file_codec
@pytest.mark.parametrize(
    "lines",
    [LOG_LINES, b"\n" + LOG_LINES + b"\n", LOG_LINES.replace(b"\n", b"\r\n")],
    ids=["lines", "blank lines", "CRLF lines"],
)
def test_log_lines_before_the_first_packet_do_not_spoil_the_trace(daemon, lines, encode):
    session = daemon.ingest(encode(lines + TRACE))
    assert (samples(session), losses(session)) == (ROWS, [])
    assert session.stat("log_lines_skipped") == 2


@each_packet_codec
def test_log_lines_around_compressed_packets_do_not_spoil_the_trace(daemon, wrap):
    session = daemon.ingest(LOG_LINES, wrap(TRACE), LOG_LINES)
    assert (samples(session), losses(session)) == (ROWS, [])


def test_log_lines_between_and_after_packets_do_not_spoil_the_trace(daemon):
    session = daemon.ingest(FIRST, LOG_LINES, SECOND, THIRD, LOG_LINES)
    assert (samples(session), losses(session)) == (ROWS, [])
    assert session.stat("log_lines_skipped") == 4


@pytest.mark.parametrize("size", [10, 13, 27, 32, 91, 123])
def test_first_packet_whose_length_is_a_text_character_is_a_packet(daemon, size):
    first = field(1, message(f10=1, f5=bytes(size - 4)))
    assert first[1] == size
    for lines in (b"", LOG_LINES):
        session = daemon.ingest(lines, first, TRACE)
        assert (samples(session), losses(session)) == (ROWS, [])
        assert session.stat("packets_unread") == 1


def test_junk_that_starts_like_text_reads_the_same_however_it_is_cut(daemon):
    start, rest = FIRST + b"[log]\n" + b"\n\x89\xb2\x82\x47text", b"\x05\n" + MARKER + SECOND
    with LiveSession(daemon) as live:
        live.write(start)
        live.wait_for("SELECT count(*) FROM counter", 1)
        live.write(rest)
    whole = daemon.ingest(start, rest)
    junk = [("junk_skipped", len(FIRST) + 6, 11 + len(MARKER))]
    assert losses(live) == losses(whole) == junk


def recording(uuid, *packets):
    """Opens as the tracing service does."""
    opening = snapshot(clock(BOOTTIME, uuid)) + MARKER + packet(f33=message(f22=f"run{uuid}"))
    return opening + packet(f89=message(f1=uuid, f2=uuid)) + kernel("6.1") + b"".join(packets)


@pytest.mark.parametrize("codecs", map(" ".join, itertools.product(FILE_CODECS, repeat=2)))
def test_two_joined_traces_become_two_sessions(daemon, codecs):
    one, other = (FILE_CODECS[name] for name in codecs.split())
    data = one(recording(1, SECOND, THIRD)) + other(recording(2, FIRST))
    sessions = ingest_all(daemon, data)
    assert [samples(each) for each in sessions] == [ROWS[1:], ROWS[:1]]
    assert [losses(each) for each in sessions] == [[], []]
    query = "SELECT str_value FROM metadata WHERE name = 'unique_session_name'"
    assert [each.value(query) for each in sessions] == ["run1", "run2"]


def test_trace_joined_to_itself_becomes_sessions_with_equal_rows(daemon):
    trace = simulate("--duration", "100ms", "--compress", "deflate")
    query = "SELECT * FROM thread_state"
    alone = daemon.ingest(trace).rows(query)
    assert alone
    assert [each.rows(query) for each in ingest_all(daemon, trace * 3)] == [alone] * 3


def test_later_snapshots_and_markers_do_not_start_a_session(daemon):
    again = snapshot(clock(BOOTTIME, 150)) + MARKER + packet(f89=message(f1=1, f2=1))
    sessions = ingest_all(daemon, recording(1, FIRST, again, SECOND, THIRD))
    assert [samples(each) for each in sessions] == [ROWS]


REFUSED = {
    "empty": (b"", "empty"),
    "JSON object": (b'{"traceEvents": [{"ph": "B", "ts": 1}]}', "JSON"),
    "JSON array": (b'[\n  {"ph": "B", "ts": 1},\n', "JSON"),
    "JSON after a newline": (b'\n{"traceEvents": []}\n', "JSON"),
    "JSON after a byte order mark": (b'\xef\xbb\xbf{"traceEvents": []}', "JSON"),
    "ftrace text": (b"# tracer: nop\n#\n <idle>-0 [000] 1.0: cpu_idle: state=1\n", "systrace"),
    "atrace text": (b"TRACE:\n# tracer: nop\n", "systrace"),
    "systrace report": (b"<!DOCTYPE html>\n<html>\n", "systrace"),
    "CRLF": (TRACE.replace(b"\n", b"\r\n"), "CRLF"),
    "CRLF after log lines": ((LOG_LINES + TRACE).replace(b"\n", b"\r\n"), "CRLF"),
    "only log lines": (LOG_LINES, "Connected to the Perfetto traced service"),
    "only junk": (JUNK, "not a Perfetto"),
}


@each_file_codec
@pytest.mark.parametrize("data, reason", REFUSED.values(), ids=REFUSED)
def test_input_that_is_no_trace_is_refused_with_its_reason(daemon, data, reason, encode):
    assert reason in refusal(daemon, encode(data))


def test_long_trace_with_crlf_is_refused(daemon):
    assert "CRLF" in refusal(daemon, simulate("--duration", "200ms").replace(b"\n", b"\r\n"))


def test_name_of_a_refused_input_is_free_again(daemon):
    daemon.ctl("ingest", "-", "--name", "again", input=b"{}", status=1)
    daemon.ctl("ingest", "-", "--name", "again", input=TRACE)
    assert samples(Session(daemon, "again")) == ROWS


@each_packet_codec
def test_compressed_packets_are_read_in_place(daemon, wrap):
    session = daemon.ingest(wrap(FIRST + SECOND), wrap(b""), THIRD)
    assert (samples(session), losses(session)) == (ROWS, [])


def test_one_trace_may_use_every_packet_codec(daemon):
    session = daemon.ingest(*(wrap(each) for wrap, each in zip(PACKET_CODECS.values(), PACKETS)))
    assert (samples(session), losses(session)) == (ROWS, [])


@each_packet_codec
def test_compressed_packet_may_end_in_two_bytes_of_padding(daemon, wrap):
    session = daemon.ingest(wrap(TRACE + bytes(2)))
    assert (samples(session), losses(session)) == (ROWS, [])


@each_packet_codec
@pytest.mark.parametrize(
    "damage, cause",
    [
        (JUNK, "compressed_packet_damaged"),
        (FIRST[:-1], "compressed_packet_damaged"),
        (PACKET_CODECS["zlib"](FIRST), "compressed_packet_damaged"),
        (BAD_PACKET, "packet_malformed"),
    ],
    ids=["junk", "cut", "nested", "bad packet"],
)
def test_damage_inside_a_compressed_packet_spares_its_sound_records(daemon, wrap, damage, cause):
    session = daemon.ingest(FIRST, wrap(SECOND + damage), THIRD)
    assert samples(session) == ROWS
    assert [loss[:2] for loss in losses(session)] == [(cause, len(FIRST))]


@pytest.mark.parametrize(
    "damaged",
    [
        packet(f50=zlib.compress(SECOND)[:-1]),
        packet(f50=zlib.compress(SECOND)[:-4] + bytes(4)),
        packet(f133=zstandard.compress(SECOND)[:-1]),
        packet(f133=JUNK),
    ],
    ids=["cut zlib", "wrong checksum", "cut zstd", "not zstd"],
)
def test_packet_that_fails_to_decompress_is_the_only_loss(daemon, damaged):
    session = daemon.ingest(FIRST, damaged, THIRD)
    assert samples(session) == [(100, 1), (300, 3)]
    assert [loss[:2] for loss in losses(session)] == [("compressed_packet_damaged", len(FIRST))]


@each_packet_codec
def test_decompression_bomb_is_the_only_loss(daemon, wrap):
    session = daemon.ingest(FIRST, wrap(packet(f5=bytes(MIB)) * 33), SECOND, THIRD)
    assert samples(session) == ROWS
    assert [loss[:2] for loss in losses(session)] == [("compressed_packet_damaged", len(FIRST))]


@pytest.mark.parametrize("excess", [0, 1])
def test_packet_over_32_mib_is_the_only_loss(daemon, excess):
    large = field(1, field(5, bytes(32 * MIB - 5 + excess)))
    assert large.startswith(b"\n" + varint(32 * MIB + excess))
    session = daemon.ingest(zstandard.compress(FIRST + large + SECOND + THIRD))
    assert samples(session) == ROWS
    assert losses(session) == [("packet_too_large", len(FIRST), len(large))] * excess


def test_unread_packets_and_events_are_counted_by_field(daemon):
    session = daemon.ingest(
        TRACE,
        MARKER,
        packet(1, f39=b"") * 3,
        packet(1, f900=b"\xff"),
        bundle(0, event(5, 1, f24=b""), event(6, 1, f24=b"")),
    )
    assert session.rows(
        "SELECT name, idx, value FROM stats WHERE name GLOB '*_unread' AND value ORDER BY 1, 2"
    ) == [("ftrace_events_unread", 24, 2), ("packets_unread", 39, 3), ("packets_unread", 900, 1)]
    assert losses(session) == []


@pytest.fixture(scope="module")
def gap_from_2000_to_5000(daemon):
    return daemon.ingest(
        bundle(0, switch(1000, 0, 1), switch(1500, 1, 2), switch(2000, 2, 3)),
        bundle(0, switch(5000, 3, 4), switch(6000, 4, 5), switch(7000, 5, 0), lost=True),
    )


@pytest.mark.parametrize(
    "window",
    ["1", "ts < 2500", "ts > 4000", "ts BETWEEN 3000 AND 4000", "ts >= 1000 AND ts < 7000"],
)
def test_answer_over_a_window_that_holds_a_loss_says_so(gap_from_2000_to_5000, window):
    done = gap_from_2000_to_5000.sql(f"SELECT count(*) FROM sched WHERE {window}")
    assert "data was lost" in done.stderr
    assert "lost" not in done.stdout


@pytest.mark.parametrize("window", ["ts < 1600", "ts > 5500", "ts BETWEEN 6000 AND 7000"])
def test_answer_over_a_window_without_loss_has_no_note(gap_from_2000_to_5000, window):
    assert gap_from_2000_to_5000.sql(f"SELECT count(*) FROM sched WHERE {window}").stderr == ""
