#include "pipeline/stages/metadata.h"

#include "pipeline/base/hash.h"

#define KEYS_PER_MACHINE 256
#define FIRST_MULTI_ID ((int64_t)MAX_MACHINES * KEYS_PER_MACHINE)
/* Above the number of events that a kernel has, and of the length of their names. */
#define MAX_ROWS 4096
#define MAX_MULTI_SIZE 256
#define METADATA_AS_NAME(name) TEXT_LITERAL(#name),

static const struct text names[] = { METADATA(METADATA_AS_NAME) };

static struct metadata_row *edit(struct packet *packet, enum metadata key)
{
	int64_t machine = packet->machine->index;
	struct metadata_row *row =
		map_get_nullable(output_edit_sheet(packet->output, SHEET_METADATA),
	                         KEY(machine * KEYS_PER_MACHINE + key));
	row->name = &names[key];
	row->key_type = TEXT("single");
	row->machine_id = key <= METADATA_trace_time_clock_id ? NULL_INT : machine;
	return row;
}

void set_metadata_int(struct packet *packet, enum metadata key, int64_t value)
{
	edit(packet, key)->int_value = value;
}

void set_metadata_text(struct packet *packet, enum metadata key, const struct text *value)
{
	if (value)
		edit(packet, key)->str_value = value;
}

/* The id is a hash of the row, so a config that is sent again adds nothing. */
void add_metadata_text(struct packet *packet, enum metadata key, struct bytes value)
{
	struct map *sheet = output_edit_sheet(packet->output, SHEET_METADATA);
	if (sheet->count >= MAX_ROWS || bytes_size(value) > MAX_MULTI_SIZE)
		return;
	const struct text *text = pool_add(&packet->output->pool, value);
	int64_t id = FIRST_MULTI_ID + (int64_t)((uint64_t)HASH_OF(key, text_hash(text)) >> 12);
	map_put(sheet, &(struct metadata_row){ .id = id,
	                                       .name = &names[key],
	                                       .key_type = TEXT("multi"),
	                                       .int_value = NULL_INT,
	                                       .str_value = text,
	                                       .machine_id = NULL_INT });
}
