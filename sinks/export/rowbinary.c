#include "sinks/export/rowbinary.h"

#include <assert.h>
#include <zstd.h>

#include "pipeline/base/args.h"
#include "pipeline/base/time.h"

#define FRAME_SIZE (256 * KIB)
#define METHOD_ZSTD 0x90

struct __attribute__((packed)) frame_header {
	uint8_t checksum[16];
	uint8_t method;
	uint32_t size, raw_size;
};

void rowbinary_init(struct rowbinary *body, size_t table, const struct fleet_identity *identity,
                    int64_t version)
{
	fleet_table_describe(table, &body->table);
	body->version = version;
	rowbinary_set_identity(body, identity);
}

static void put_labels(struct buffer *out, const struct text *labels, bool values)
{
	struct arg label;
	uint64_t count = 0;
	for (struct bytes rest = text_bytes(labels); args_take(&rest, &label, NULL, NULL);)
		count++;
	buffer_put_varint(out, count);
	for (struct bytes rest = text_bytes(labels); args_take(&rest, &label, NULL, NULL);)
		buffer_put_sized(out, values ? label.string : label.key);
}

void rowbinary_set_identity(struct rowbinary *body, const struct fleet_identity *identity)
{
	struct buffer *out = &body->identity;
	uint32_t started = (uint32_t)(identity->started / NS_PER_SECOND);
	out->size = 0;
	buffer_put_sized(out, string_bytes(identity->rig));
	buffer_put_sized(out, text_bytes(identity->session));
	buffer_append(out, &identity->session_id, sizeof(identity->session_id));
	buffer_append(out, &started, sizeof(started));
	put_labels(out, identity->labels, false);
	put_labels(out, identity->labels, true);
}

static void end_frame(struct rowbinary *body)
{
	if (!body->compressor) {
		body->compressor = or_die(ZSTD_createCCtx());
		ZSTD_CCtx_setParameter(body->compressor, ZSTD_c_compressionLevel, -1);
		ZSTD_CCtx_setParameter(body->compressor, ZSTD_c_checksumFlag, 1);
	}
	struct frame_header header = { .method = METHOD_ZSTD,
		                       .raw_size = (uint32_t)body->raw.size };
	size_t room = ZSTD_compressBound(body->raw.size);
	uint8_t *frame = buffer_reserve(&body->frames, sizeof(header) + room);
	size_t size = ZSTD_compress2(body->compressor, frame + sizeof(header), room, body->raw.data,
	                             body->raw.size);
	assert(!ZSTD_isError(size));
	header.size = (uint32_t)(sizeof(header) - sizeof(header.checksum) + size);
	memcpy(frame, &header, sizeof(header));
	body->frames.size += sizeof(header) + size;
	body->raw.size = 0;
}

ALWAYS_INLINE uint8_t *put_text(uint8_t *at, struct bytes text)
{
	return mempcpy(varint_write(at, bytes_size(text)), text.at, bytes_size(text));
}

void rowbinary_add(struct rowbinary *body, int64_t key, const void *row)
{
	const union cell *cells = row;
	const struct fleet_column *first = body->table.columns;
	const struct fleet_column *end = first + body->table.n_columns;
	size_t most = body->identity.size + (2 + body->table.n_columns) * (1 + VARINT_MAX_SIZE);
	for (const struct fleet_column *column = first; column < end; column++)
		if (column->type == TYPE_TEXT && cells[column->cell].text)
			most += cells[column->cell].text->size;

	uint8_t *start = buffer_reserve(&body->raw, most);
	uint8_t *at = mempcpy(start, body->identity.data, body->identity.size);
	at = mempcpy(at, &key, sizeof(key));
	at = mempcpy(at, &body->version, sizeof(body->version));
	for (const struct fleet_column *column = first; column < end; column++) {
		union cell cell = cells[column->cell];
		bool is_text = column->type == TYPE_TEXT;
		if (column->is_nullable) {
			bool is_null = is_text ? !cell.text : cell.integer == NULL_INT;
			*at++ = is_null;
			if (is_null)
				continue;
		}
		at = is_text ? put_text(at, text_bytes(cell.text))
		             : mempcpy(at, &cell, sizeof(cell));
	}
	body->raw.size += (size_t)(at - start);
	body->raw_size += (size_t)(at - start);
	body->n_rows++;
	if (body->raw.size >= FRAME_SIZE)
		end_frame(body);
}

struct bytes rowbinary_finish(struct rowbinary *body)
{
	if (body->raw.size)
		end_frame(body);
	return buffer_bytes(&body->frames);
}

void rowbinary_done(struct rowbinary *body)
{
	buffer_done(&body->identity);
	buffer_done(&body->raw);
	buffer_done(&body->frames);
	ZSTD_freeCCtx(body->compressor);
	memset(body, 0, sizeof(*body));
}
