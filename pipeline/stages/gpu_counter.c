/* GpuCounterEvent: samples, and the descriptors that say what they are. A sample names only a scope
 * and an id; the counter view looks them up, so a descriptor may come at any time. */
#include "pipeline/base/hash.h"
#include "pipeline/stages/stages.h"
#include "proto/gpu.pb-c.h"

#define MAX_COUNTERS 65536
#define MAX_SHEET_TEXTS (32 * MIB)
#define DIRECTION_FORWARD 2

/* The parts of an interned descriptor. Its number is the scope that it was last defined in. */
enum { PART_DESCRIPTOR, PART_GPU };

static const char *unit_name(uint32_t unit)
{
	static const char *const names[] = {
		"",    "bit", "Kb",  "Mb",        "Gb",       "Tb",          "Pb",
		"B",   "KB",  "MB",  "GB",        "TB",       "PB",          "Hz",
		"KHz", "MHz", "GHz", "THz",       "PHz",      "ns",          "us",
		"ms",  "s",   "min", "h",         "Vertex",   "Pixel",       "Triangle",
		"mW",  "W",   "kW",  "J",         "V",        "A",           "C",
		"F",   "K",   "%",   "Primitive", "Fragment", "Instruction",
	};
	return unit < ARRAY_SIZE(names) ? names[unit] : "Unknown";
}

static const struct text *spell_unit(struct packet *packet, const Pb__CounterDescriptor__Spec *spec,
                                     struct pool *pool)
{
	if (spec->n_numerator_units + spec->n_denominator_units == 0)
		return NULL;
	struct buffer *unit = packet_scratch(packet);
	for (size_t i = 0; i < spec->n_numerator_units; i++)
		buffer_printf(unit, "%s%s", unit->size ? ":" : "",
		              unit_name(spec->numerator_units[i]));
	char separator = '/';
	for (size_t i = 0; i < spec->n_denominator_units; i++) {
		if (spec->denominator_units[i] == 0)
			continue;
		buffer_printf(unit, "%c%s", separator, unit_name(spec->denominator_units[i]));
		separator = ':';
	}
	return pool_add(pool, buffer_bytes(unit));
}

static bool is_same_spec(const struct counter_spec *a, const struct counter_spec *b)
{
	return a->looks_forward == b->looks_forward && text_hash(a->name) == text_hash(b->name) &&
	       text_hash(a->description) == text_hash(b->description) &&
	       text_hash(a->unit) == text_hash(b->unit);
}

/* Adds a row to a sheet of definitions, unless one with its key stands already. */
static void define(struct packet *packet, enum sheet sheet, const void *row)
{
	struct output *output = packet->output;
	if (map_find(&output->sheets[sheet], row))
		return;
	if (output->sheets[sheet].count >= MAX_COUNTERS ||
	    pool_size(&output->pool) > MAX_SHEET_TEXTS) {
		packet_loss(packet, STAT_definition_limit_exceeded);
		return;
	}
	row_move_texts(sheet_shapes[sheet], map_put(output_edit_sheet(output, sheet), row),
	               &output->pool);
	output_recheck(output, FACT_RECHECK_COUNTERS, 0);
}

static void join_group(struct packet *packet, int64_t scope, uint32_t counter, uint32_t group_id,
                       const Pb__CounterDescriptor__Group *group)
{
	struct pool *pool = &packet->trace->scratch_pool;
	struct counter_membership membership = { packet->machine->index,
		                                 scope,
		                                 counter,
		                                 group_id,
		                                 group ? OPTIONAL_TEXT(pool, group, name) : NULL,
		                                 group ? OPTIONAL_TEXT(pool, group, description)
		                                       : NULL };
	define(packet, SHEET_COUNTER_GROUP, &membership);
}

static const Pb__CounterDescriptor__Group *find_group(const Pb__CounterDescriptor *descriptor,
                                                      uint32_t id)
{
	for (size_t i = 0; i < descriptor->n_groups; i++)
		if (descriptor->groups[i]->has_id && descriptor->groups[i]->id == id)
			return descriptor->groups[i];
	return NULL;
}

static void define_spec(struct packet *packet, const Pb__CounterDescriptor *descriptor,
                        size_t position, int64_t scope, uint32_t gpu)
{
	const Pb__CounterDescriptor__Spec *spec = descriptor->specs[position];
	struct pool *pool = &packet->trace->scratch_pool;
	struct counter_spec row = { .machine = packet->machine->index,
		                    .scope = scope,
		                    .counter = spec->id,
		                    .gpu = gpu,
		                    .position = (int64_t)position,
		                    .looks_forward = spec->direction == DIRECTION_FORWARD,
		                    .name = OPTIONAL_TEXT(pool, spec, name),
		                    .description = OPTIONAL_TEXT(pool, spec, description),
		                    .unit = spell_unit(packet, spec, pool) };
	const struct counter_spec *first = map_find(&packet->output->sheets[SHEET_COUNTER_SPEC],
	                                            KEY(row.machine, scope, spec->id));
	if (!spec->has_id || !spec->has_name || (first && !is_same_spec(first, &row))) {
		packet_count(packet, STAT_gpu_counters_invalid_spec);
		return;
	}
	define(packet, SHEET_COUNTER_SPEC, &row);
	for (size_t i = 0; i < spec->n_groups; i++)
		join_group(packet, scope, spec->id, spec->groups[i],
		           find_group(descriptor, spec->groups[i]));
	if (spec->n_groups == 0)
		join_group(packet, scope, spec->id, 0, NULL);
}

static void define_counters(struct packet *packet, const Pb__CounterDescriptor *descriptor,
                            int64_t scope, uint32_t gpu)
{
	packet_mention_gpu(packet, gpu);
	for (size_t i = 0; i < descriptor->n_groups; i++) {
		const Pb__CounterDescriptor__Group *group = descriptor->groups[i];
		for (size_t j = 0; group->has_id && j < group->n_counters; j++)
			join_group(packet, scope, group->counters[j], group->id, group);
	}
	for (size_t i = 0; i < descriptor->n_specs; i++)
		define_spec(packet, descriptor, i, scope, gpu);
}

/* Its counters are defined by the first event that uses it, whose GPU it may need. */
static void compile_descriptor(struct packet *packet, const void *message, struct name *name,
                               struct pool *pool)
{
	const Pb__InternedCounterDescriptor *entry = message;
	if (entry->counters) {
		size_t size = protobuf_c_message_get_packed_size(&entry->counters->base);
		uint8_t *packed = buffer_reserve(packet_scratch(packet), size);
		protobuf_c_message_pack(&entry->counters->base, packed);
		name->parts[PART_DESCRIPTOR] = pool_add(pool, bytes_of(packed, size));
	}
	if (entry->has_gpu)
		name->parts[PART_GPU] = pool_add(pool, bytes_of(&entry->gpu, sizeof(entry->gpu)));
}

/* Equal descriptors share a scope, so sending one again after each clear defines nothing new. */
static int64_t interned_scope(struct packet *packet, const Pb__CounterEvent *event)
{
	struct names *names = &packet->sequence->interned;
	int64_t iid = (int64_t)event->descriptor_iid;
	int64_t early_scope = HASH_OF(names->scope, iid) | INT64_MIN;
	struct name *entry = names_find(names, NAMES_COUNTER_DESCRIPTOR, event->descriptor_iid);
	if (!entry || !entry->parts[PART_DESCRIPTOR]) {
		packet_count(packet, STAT_gpu_counters_invalid_spec);
		packet_define_name(packet, names,
		                   &(struct name){ .table = NAMES_EARLY_SAMPLES, .iid = iid });
		return early_scope;
	}
	uint32_t gpu = event->gpu;
	struct bytes stated_gpu = text_bytes(entry->parts[PART_GPU]);
	bytes_take_copy(&stated_gpu, &gpu, sizeof(gpu));
	int64_t scope = HASH_OF(text_hash(entry->parts[PART_DESCRIPTOR]), gpu) | INT64_MIN;
	if (entry->number == scope)
		return scope;
	entry->number = scope;
	const Pb__CounterDescriptor *descriptor =
		packet_unpack(packet, &pb__counter_descriptor__descriptor,
	                      text_bytes(entry->parts[PART_DESCRIPTOR]));
	if (descriptor)
		define_counters(packet, descriptor, scope, gpu);
	if (descriptor && names_find(names, NAMES_EARLY_SAMPLES, event->descriptor_iid))
		define_counters(packet, descriptor, early_scope, gpu);
	return scope;
}

static void read_counter_event(struct packet *packet, const void *message)
{
	const Pb__CounterEvent *event = message;
	int64_t scope = event->has_gpu ? event->gpu : SCOPE_ANY_GPU;
	if (event->has_descriptor_iid)
		scope = interned_scope(packet, event);
	else if (event->legacy_descriptor)
		define_counters(packet, event->legacy_descriptor, event->gpu, event->gpu);
	if (event->n_samples && !packet->envelope->has_timestamp) {
		packet_loss(packet, STAT_gpu_counters_missing_timestamp);
		return;
	}
	struct lane *lane = packet_lane(packet, FACT_GPU_SAMPLE);
	for (size_t i = 0; i < event->n_samples; i++) {
		const Pb__CounterEvent__Sample *sample = event->samples[i];
		if (!sample->has_id || (!sample->has_int_value && !sample->has_real_value))
			continue;
		struct gpu_sample_fact *fact = LANE_ADD(lane, gpu_sample_fact, packet->ts);
		fact->scope = scope;
		fact->counter = sample->id;
		fact->int_value = sample->int_value;
		fact->real_value = sample->has_int_value ? 0 : sample->real_value;
	}
}

const struct stage gpu_counter_stage = { .schema = &pb__counter_event__descriptor,
	                                 .read = read_counter_event };
const struct interner counter_descriptor_interner = { &pb__interned_counter_descriptor__descriptor,
	                                              compile_descriptor };
