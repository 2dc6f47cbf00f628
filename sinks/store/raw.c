#include "sinks/store/raw.h"

#include <errno.h>
#include <inttypes.h>
#include <zstd.h>

#define PIECE_SIZE (512 * KIB)
#define MAX_PIECE_SIZE (4 * MIB)
#define COMPRESSION_LEVEL 1

void raw_add(struct raw_writer *writer, struct channel *channel, int64_t offset, struct bytes bytes)
{
	if (writer->piece.size == 0)
		writer->offset = offset;
	buffer_append(&writer->piece, bytes.at, bytes_size(bytes));
	if (writer->piece.size >= PIECE_SIZE)
		raw_flush(writer, channel);
}

/* After a resume, pieces may overlap. */
void raw_flush(struct raw_writer *writer, struct channel *channel)
{
	struct buffer *piece = &writer->piece;
	if (piece->size == 0)
		return;
	struct buffer frame = { 0 };
	struct buffer edits = { 0 };
	size_t room = ZSTD_compressBound(piece->size);
	size_t size = ZSTD_compress(buffer_reserve(&frame, room), room, piece->data, piece->size,
	                            COMPRESSION_LEVEL);
	or_die(ZSTD_isError(size) ? NULL : frame.data);
	struct key key =
		key_with(record_key(channel->session->id, RECORD_RAW), (uint64_t)writer->offset, 8);
	edits_put(&edits, key_with(key, piece->size, 4), bytes_of(frame.data, size));
	channel_write_edits(channel, &edits);
	buffer_done(&frame);
	piece->size = 0;
}

void raw_writer_done(struct raw_writer *writer)
{
	buffer_done(&writer->piece);
}

/* Steps `record` on, and puts its bytes in `piece`. */
static bool read_piece(struct session *session, struct record *record, struct buffer *piece,
                       struct error *error)
{
	struct txn txn;
	txn_begin(&txn, session->store->environment, false, error);
	if (session->is_removed)
		error_set(error, -ENOENT, "the session has been removed");
	bool found = txn_next(&txn, record_key(session->id, RECORD_RAW), record);
	size_t size = found ? MIN((size_t)key_field(&record->key, 0, 4), MAX_PIECE_SIZE) : 0;
	piece->size = 0;
	if (found && ZSTD_decompress(buffer_reserve(piece, size), size, record->value.at,
	                             bytes_size(record->value)) != size)
		found = txn_damaged(&txn, "a piece of the raw input");
	piece->size = size;
	txn_abort(&txn);
	return found;
}

int raw_read(struct session *session, bool (*visit)(void *context, struct bytes bytes),
             void *context, struct error *error)
{
	struct session_record described = session_describe(session);
	struct record record = { 0 };
	struct buffer piece = { 0 };
	/* A later trace of a joined file starts wherever the one before it left off. */
	int64_t next = described.trace_index == 0 ? 0 : -1;
	bool goes_on = true;
	/* A live session is given as far as it had come, or this might never end. */
	int64_t limit = described.state == SESSION_LIVE ? described.source_offset : INT64_MAX;
	while (goes_on && next < limit && read_piece(session, &record, &piece, error)) {
		int64_t offset = key_field(&record.key, 4, 8);
		next = next < 0 ? offset : next;
		if (offset > next)
			break;
		size_t repeated = MIN((size_t)(next - offset), piece.size);
		goes_on = visit(context, bytes_of(piece.data + repeated, piece.size - repeated));
		next += (int64_t)(piece.size - repeated);
	}
	buffer_done(&piece);
	if (!goes_on || (next >= described.source_offset && (next > 0 || limit == 0)))
		return error->code;
	if (next < 0 && described.trace_index > 0)
		return error_set(error, -ENODATA,
		                 "no raw bytes were kept with this session; those of a joined file "
		                 "may all be with an earlier one");
	if (record.key.size == 0)
		return error_set(error, -ENODATA,
		                 "the session's raw bytes were not kept; record with --keep-raw");
	if (described.expired_bytes > 0 && next == 0)
		return error_set(
			error, -ENODATA,
			"the start of the session's raw bytes has expired; export a window "
			"without --raw");
	return error_set(error, -ENODATA, "the raw bytes from %" PRId64 " on were not kept", next);
}
