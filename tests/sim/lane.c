#include "tests/sim/lane.h"

#include <errno.h>
#include <limits.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define SPOOL_CHUNK (64 * KIB)

struct wire *lane_begin(struct lane *lane, enum record_kind kind, int64_t ts)
{
	if (lane->read_offset == lane->bytes.size)
		lane->read_offset = lane->bytes.size = 0;
	lane->record_start = lane->bytes.size;
	wire_append(&lane->bytes, &(struct record){ .ts = ts, .kind = kind },
	            sizeof(struct record));
	return &lane->bytes;
}

void lane_abandon(struct lane *lane)
{
	lane->bytes.size = lane->record_start;
}

size_t lane_end(struct lane *lane)
{
	uint32_t size = (uint32_t)(lane->bytes.size - lane->record_start - sizeof(struct record));
	memcpy(lane->bytes.data + lane->record_start + offsetof(struct record, size), &size,
	       sizeof(size));
	lane->unread++;
	return size;
}

static FILE *open_spool(void)
{
	const char *folder = getenv("TMPDIR");
	char path[PATH_MAX];
	format_text(path, sizeof(path), "%s/gtrace-sim.XXXXXX", folder ? folder : "/tmp");
	int fd = mkstemp(path);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w+");
	if (!file)
		die("cannot create %s: %s", path, strerror(errno));
	unlink(path);
	return file;
}

static void write_spool(struct lane *lane)
{
	if (fwrite(lane->bytes.data, 1, lane->bytes.size, lane->spool) != lane->bytes.size)
		die("cannot write a temporary file: %s", strerror(errno));
	lane->bytes.size = 0;
}

void lane_spool(struct lane *lane)
{
	if (lane->bytes.size < SPOOL_CHUNK)
		return;
	if (!lane->spool)
		lane->spool = open_spool();
	write_spool(lane);
}

void lane_rewind(struct lane *lane)
{
	if (!lane->spool)
		return;
	write_spool(lane);
	if (fseek(lane->spool, 0, SEEK_SET) < 0)
		die("cannot write a temporary file: %s", strerror(errno));
}

static void refill(struct lane *lane, size_t wanted)
{
	struct wire *bytes = &lane->bytes;
	bytes->size -= lane->read_offset;
	memmove(bytes->data, bytes->data + lane->read_offset, bytes->size);
	lane->read_offset = 0;
	size_t chunk = MAX(wanted, SPOOL_CHUNK);
	uint8_t *room = wire_reserve(bytes, chunk);
	bytes->size += fread(room, 1, chunk, lane->spool);
	if (bytes->size < wanted)
		die("cannot read a temporary file back");
}

static const uint8_t *take(struct lane *lane, size_t size)
{
	if (lane->bytes.size - lane->read_offset < size)
		refill(lane, size);
	lane->read_offset += size;
	return lane->bytes.data + lane->read_offset - size;
}

const uint8_t *lane_read(struct lane *lane, struct record *ret_record)
{
	memcpy(ret_record, take(lane, sizeof(*ret_record)), sizeof(*ret_record));
	lane->unread--;
	lane->last_read_ts = ret_record->ts;
	return take(lane, ret_record->size);
}

void lane_done(struct lane *lane)
{
	wire_done(&lane->bytes);
	if (lane->spool)
		(void)fclose(lane->spool);
}
