#include "pipeline/decode/framer.h"

#include <errno.h>
#include <stdio.h>

#include "pipeline/decode/decompress.h"
#include "pipeline/decode/sniff.h"

#define MAX_LOG_LINE (4 * KIB)
#define MAX_FOREIGN_FIELDS (4 * KIB)
#define MAX_LEADING_TEXT ((int64_t)MIB)
#define MAX_LEADING_JUNK ((int64_t)(256 * MIB))

static const uint8_t sync_marker[] = { 0x82, 0x47, 0x7a, 0x76, 0xb2, 0x8d, 0x42, 0xba,
	                               0x81, 0xdc, 0x33, 0x32, 0x6d, 0x57, 0xa0, 0x79 };

enum answer { NO, YES, NEED_MORE };

enum record_state { RECORD_SOUND, RECORD_CUT, RECORD_MALFORMED, RECORD_TOO_LARGE, RECORD_NONE };

/* One run of the framer over the bytes at hand. */
struct scan {
	struct framer *framer;
	struct bytes rest;
	bool at_end;
};

static int64_t offset_of(const struct scan *scan)
{
	return scan->framer->offset + (scan->rest.at - buffer_bytes(&scan->framer->input).at);
}

static const uint8_t *find_marker(struct bytes bytes)
{
	return memmem(bytes.at, bytes_size(bytes), sync_marker, sizeof(sync_marker));
}

/* `size` gets that of the whole record, once its header is known. */
static enum record_state read_record(struct bytes rest, int64_t offset, struct envelope *packet,
                                     uint64_t *size)
{
	const uint8_t *start = rest.at;
	uint64_t length;
	struct bytes body;
	if (*rest.at++ != RECORD_TAG)
		return RECORD_NONE;
	if (!bytes_take_varint(&rest, &length))
		return bytes_size(rest) < VARINT_MAX_SIZE ? RECORD_CUT : RECORD_NONE;
	if (length > UINT32_MAX)
		return RECORD_NONE;
	*size = (uint64_t)(rest.at - start) + length;
	if (length > MAX_PACKET_SIZE)
		return RECORD_TOO_LARGE;
	if (!bytes_take(&rest, length, &body))
		return RECORD_CUT;
	return envelope_parse(packet, body, offset) ? RECORD_SOUND : RECORD_MALFORMED;
}

static void step_over(struct scan *scan, enum stat_id cause, size_t size)
{
	scan->framer->on_skip(scan->framer->context, cause, offset_of(scan), (int64_t)size);
	scan->rest.at += size;
}

static void start_skip(struct scan *scan, enum stat_id cause, int64_t size)
{
	struct framer *framer = scan->framer;
	framer->saw_junk = true;
	framer->skip.active = true;
	framer->skip.cause = cause;
	framer->skip.from = offset_of(scan);
	framer->skip.until = saturating_add(framer->skip.from, size);
}

/* This and the other steps return false when they need more input. */
static bool continue_skip(struct scan *scan)
{
	struct framer *framer = scan->framer;
	size_t left = (size_t)(framer->skip.until - offset_of(scan));
	struct bytes within = bytes_of(scan->rest.at, MIN(left, bytes_size(scan->rest)));
	const uint8_t *marker = find_marker(within);
	if (!marker && bytes_size(within) < left && !scan->at_end) {
		/* The last bytes may be the start of a marker. */
		scan->rest.at = within.end - MIN(bytes_size(within), sizeof(sync_marker) - 1);
		return false;
	}
	/* A length that the input does not bear out was junk, not a large packet. */
	if (marker || bytes_size(within) < left)
		framer->skip.cause = STAT_junk_skipped;
	scan->rest.at = marker ? marker + sizeof(sync_marker) : within.end;
	framer->skip.active = false;
	framer->on_skip(framer->context, framer->skip.cause, framer->skip.from,
	                offset_of(scan) - framer->skip.from);
	return true;
}

static enum answer is_log_line(const struct scan *scan, size_t *size)
{
	const uint8_t *at = scan->rest.at;
	for (; at < scan->rest.end && *at != '\n'; at++)
		if (!is_text_byte(*at) || (size_t)(at - scan->rest.at) > MAX_LOG_LINE)
			return NO;
	*size = MIN((size_t)(at - scan->rest.at) + 1, bytes_size(scan->rest));
	if (scan->rest.end - at < 2) {
		if (!scan->at_end)
			return NEED_MORE;
		return at < scan->rest.end || !scan->framer->started ? YES : NO;
	}
	/* Within a trace, the newline may instead be the tag of a record that follows junk. */
	bool leads_on = at[1] == RECORD_TAG || at[1] == '[' || at[1] == '\033';
	return leads_on || !scan->framer->started ? YES : NO;
}

/* Protobuf allows other fields beside the packets, but most junk starts like one too. So they count
 * only if they are short, and lead to a sound record or to the end. */
static enum answer are_foreign_fields(const struct scan *scan, size_t *size)
{
	size_t at_hand = bytes_size(scan->rest);
	struct bytes fields = bytes_of(scan->rest.at, MIN(at_hand, MAX_FOREIGN_FIELDS));
	struct field field;
	while (fields.at < fields.end && *fields.at != RECORD_TAG && wire_take(&fields, &field))
		;
	*size = (size_t)(fields.at - scan->rest.at);
	if (*size == at_hand)
		return scan->at_end ? YES : NEED_MORE;
	struct envelope packet;
	uint64_t record_size;
	switch (read_record((struct bytes){ fields.at, scan->rest.end }, 0, &packet,
	                    &record_size)) {
	case RECORD_SOUND:
		return YES;
	case RECORD_CUT:
		return scan->at_end ? NO : NEED_MORE;
	case RECORD_NONE:
		return scan->at_end || at_hand >= MAX_FOREIGN_FIELDS ? NO : NEED_MORE;
	default:
		return NO;
	}
}

static bool step_other(struct scan *scan)
{
	struct framer *framer = scan->framer;
	if (framer->stops_at_member && framer->started && !scan->at_end) {
		if (bytes_size(scan->rest) < CODEC_MAGIC_SIZE)
			return false;
		framer->is_at_member = codec_detect(scan->rest) != CODEC_NONE;
		if (framer->is_at_member)
			return false;
	}
	size_t size = 0;
	enum answer answer = is_log_line(scan, &size);
	if (answer == YES) {
		if (!framer->first_line[0])
			snprintf(framer->first_line, sizeof(framer->first_line), "%.*s", (int)size,
			         (const char *)scan->rest.at);
		framer->after_log_line = true;
		step_over(scan, STAT_log_lines_skipped, size);
		return true;
	}
	if (answer == NO)
		answer = are_foreign_fields(scan, &size);
	if (answer == YES)
		step_over(scan, STAT_top_level_fields_skipped, size);
	else if (answer == NO)
		start_skip(scan, STAT_junk_skipped, INT64_MAX);
	return answer != NEED_MORE;
}

/* A newline is also a record's tag. Where text may stand, it is a blank line if what would be its
 * record is text too, or is unsound and starts with another newline. */
static enum answer is_blank_line(const struct scan *scan, enum record_state state, uint64_t size)
{
	if (scan->framer->started && !scan->framer->after_log_line)
		return NO;
	if (state != RECORD_SOUND && bytes_start_with(scan->rest, "\n\n"))
		return YES;
	/* Such a record is never gathered, so its first line has to decide. */
	if (state == RECORD_TOO_LARGE)
		size = MAX_LOG_LINE;
	struct bytes record = bytes_of(scan->rest.at, MIN(size, bytes_size(scan->rest)));
	const uint8_t *newline = memchr(record.at + 1, '\n', bytes_size(record) - 1);
	if (state != RECORD_SOUND && newline && newline - record.at > 2)
		record.end = newline;
	else if (bytes_size(record) < size && !scan->at_end)
		return NEED_MORE;
	return bytes_size(record) > 2 && is_text(record) ? YES : NO;
}

static bool step_unsound_record(struct scan *scan, enum record_state state, uint64_t size)
{
	size_t at_hand = bytes_size(scan->rest);
	if (state == RECORD_TOO_LARGE) {
		start_skip(scan, STAT_packet_too_large, (int64_t)size);
	} else if (state == RECORD_CUT && !find_marker(scan->rest)) {
		step_over(scan, STAT_input_truncated, at_hand);
	} else if (state == RECORD_MALFORMED && size == at_hand && !scan->at_end) {
		return false;
	} else if (state == RECORD_MALFORMED &&
	           (size == at_hand || scan->rest.at[size] == RECORD_TAG) &&
	           !find_marker(bytes_of(scan->rest.at, size))) {
		/* Its length was right, so only this packet is lost. */
		step_over(scan, STAT_packet_malformed, size);
	} else {
		start_skip(scan, STAT_junk_skipped, INT64_MAX);
	}
	return true;
}

static bool step(struct scan *scan)
{
	struct framer *framer = scan->framer;
	if (framer->skip.active)
		return continue_skip(scan);
	if (scan->rest.at == scan->rest.end)
		return false;
	if (*scan->rest.at != RECORD_TAG)
		return step_other(scan);
	struct envelope packet;
	uint64_t size = 1;
	enum record_state state = read_record(scan->rest, offset_of(scan), &packet, &size);
	if (state == RECORD_CUT && !scan->at_end)
		return false;
	enum answer is_blank = is_blank_line(scan, state, size);
	if (is_blank != NO) {
		scan->rest.at += is_blank == YES;
		return is_blank == YES;
	}
	if (state != RECORD_SOUND)
		return step_unsound_record(scan, state, size);
	scan->rest.at += size;
	framer->after_log_line = false;
	if (bytes_size(packet.bytes) > 0) {
		framer->started = true;
		framer->on_packet(framer->context, &packet);
	}
	return true;
}

/* Returns 1 while it needs more input. */
static int sniff(struct framer *framer, bool at_end, struct error *error)
{
	struct bytes start = bytes_of(framer->input.data, MIN(framer->input.size, SNIFF_SIZE));
	bool is_trace = bytes_start_with(start, "\n") && !is_text(start);
	if (!is_trace && bytes_size(start) < SNIFF_SIZE && !at_end)
		return 1;
	const char *verdict = is_trace ? NULL : sniff_other_format(start);
	if (verdict)
		return error_set(error, -EILSEQ, "%s", verdict);
	framer->sniffed = true;
	return 0;
}

static int refuse(struct framer *framer, struct error *error)
{
	if (framer->offset == 0)
		return error_set(error, -ENODATA, "the input is empty");
	framer->first_line[strcspn(framer->first_line, "\r\n")] = '\0';
	if (framer->first_line[0])
		return error_set(error, -EILSEQ,
		                 "the input is text, not a Perfetto protobuf trace; it starts: %s",
		                 framer->first_line);
	if (framer->saw_junk)
		return error_set(error, -EILSEQ, "the input is not a Perfetto protobuf trace");
	return error_set(error, -ENODATA, "the input holds no whole packet; was it cut short?");
}

static bool waited_too_long(const struct scan *scan)
{
	const struct framer *framer = scan->framer;
	return !framer->started &&
	       offset_of(scan) > (framer->saw_junk ? MAX_LEADING_JUNK : MAX_LEADING_TEXT);
}

int framer_run(struct framer *framer, bool at_end, struct error *error)
{
	int r = framer->sniffed ? 0 : sniff(framer, at_end, error);
	if (r != 0)
		return MIN(r, 0);
	struct scan scan = { framer, buffer_bytes(&framer->input), at_end };
	while (!waited_too_long(&scan) && step(&scan))
		;
	bool refused = waited_too_long(&scan) || (at_end && !framer->started);
	size_t used = (size_t)(offset_of(&scan) - framer->offset);
	buffer_drop_front(&framer->input, used);
	framer->offset += (int64_t)used;
	return refused ? refuse(framer, error) : 0;
}

void framer_done(struct framer *framer)
{
	buffer_done(&framer->input);
}
