#include "pipeline/stages/metadata.h"

#define KEYS_PER_MACHINE 256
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
