/* Frequencies, memory totals and the GPU's counters. Every descriptor is written as an interned
 * one, whose ids Perfetto keeps apart from those of other GPUs. */
#include <stdlib.h>

#include "pipeline/base/hash.h"
#include "pipeline/base/sort.h"
#include "pipeline/views/tracks.h"
#include "sinks/export/perfetto_cut.h"

/* Where a counter's samples go. It is filed under each scope that a sample can name it by. */
struct counter {
	int64_t machine, scope, id;
	int64_t descriptor;
	int64_t track_key; /* see key_of_track() */
};
MAP_SHAPE(counter, 3);

struct latest {
	int64_t track_id, row;
	double value;
};
MAP_SHAPE(latest, 1);

struct group {
	int64_t id;
	const struct counter_membership *label;
};
MAP_SHAPE(group, 1);

static int64_t unit_number(struct bytes name)
{
	static const char names[] =
		":bit:Kb:Mb:Gb:Tb:Pb:B:KB:MB:GB:TB:PB:Hz:KHz:MHz:GHz:THz:PHz:ns:us:"
		"ms:s:min:h:Vertex:Pixel:Triangle:mW:W:kW:J:V:A:C:F:K:%:Primitive:"
		"Fragment:Instruction:";
	int64_t number = 0;
	for (const char *at = names; *at; at += strcspn(at, ":") + 1, number++)
		if (strcspn(at, ":") == bytes_size(name) &&
		    memcmp(at, name.at, bytes_size(name)) == 0)
			break;
	return number;
}

/* Such as "Triangle:Pixel/ms:ms". */
static void put_units(struct buffer *out, const struct text *unit)
{
	enum { NUMERATOR = 7, DENOMINATOR };
	struct bytes all = text_bytes(unit);
	uint32_t field = NUMERATOR;
	for (struct bytes name = { all.at, all.at };; name.at = ++name.end) {
		while (name.end < all.end && *name.end != ':' && *name.end != '/')
			name.end++;
		put_int(out, field, unit_number(name));
		if (name.end == all.end)
			return;
		if (*name.end == '/')
			field = DENOMINATOR;
	}
}

static int compare_membership(const void *key, const void *row)
{
	const struct counter_spec *spec = key;
	const struct counter_membership *member = row;
	if (spec->machine != member->machine)
		return spec->machine < member->machine ? -1 : 1;
	if (spec->scope != member->scope)
		return spec->scope < member->scope ? -1 : 1;
	return (spec->counter > member->counter) - (spec->counter < member->counter);
}

/* A counter in no group is in group 0, without that group's label. */
static void put_memberships(struct cut *cut, const struct counter_spec *spec, struct map *groups)
{
	enum { GROUP = 10 };
	const struct chunk *sheet = sheet_of(cut, SHEET_COUNTER_GROUP);
	const struct counter_membership *all = (const void *)sheet->rows;
	const struct counter_membership *member =
		all ? bsearch(spec, all, sheet->count, sizeof(*all), compare_membership) : NULL;
	while (member && member > all && compare_membership(spec, member - 1) == 0)
		member--;
	for (size_t nth = 0;
	     member && member < all + sheet->count && compare_membership(spec, member) == 0;
	     member++, nth++) {
		bool has_label = member->name || member->description;
		bool is_last =
			member + 1 == all + sheet->count || compare_membership(spec, member + 1);
		if (has_label || member->group_id != 0 || nth > 0 || !is_last)
			put_int(&cut->out, GROUP, member->group_id);
		if (has_label)
			map_put(groups, &(struct group){ member->group_id, member });
	}
}

static void put_descriptor(struct cut *cut, const struct counter_spec *specs, size_t count)
{
	enum { SPEC = 1, GROUP = 6, ID = 1, NAME, DESCRIPTION, DIRECTION = 11, FORWARD = 2 };
	struct buffer *out = &cut->out;
	struct map groups = MAP_OF(group);
	struct sort_item *items = xmalloc(2 * count * sizeof(*items));
	for (size_t i = 0; i < count; i++)
		items[i] = (struct sort_item){ specs[i].position, &specs[i] };
	const struct sort_item *sorted = sort_items(items, items + count, count);
	for (size_t i = 0; i < count; i++) {
		const struct counter_spec *spec = sorted[i].value;
		size_t message = begin_message(out, SPEC);
		put_int(out, ID, spec->counter);
		put_text(out, NAME, spec->name);
		put_text(out, DESCRIPTION, spec->description);
		if (spec->unit)
			put_units(out, spec->unit);
		put_memberships(cut, spec, &groups);
		put_unless_zero(out, DIRECTION, spec->looks_forward ? FORWARD : 0);
		end_message(out, message);
	}
	const struct group *group;
	MAP_FOREACH(group, &groups) {
		size_t message = begin_message(out, GROUP);
		put_int(out, ID, group->id);
		put_text(out, NAME, group->label->name);
		put_text(out, DESCRIPTION, group->label->description);
		end_message(out, message);
	}
	map_done(&groups);
	free(items);
}

static int64_t key_of_track(int64_t machine, int64_t gpu, const struct text *name)
{
	return HASH_OF(machine, gpu, text_hash(name));
}

static void file_counter(struct cut *cut, const struct counter_spec *spec, int64_t descriptor)
{
	struct counter counter = { spec->machine, spec->scope, spec->counter, descriptor,
		                   key_of_track(spec->machine, spec->gpu, spec->name) };
	map_put(&cut->counters, &counter);
	/* The sheet is in order, so the lowest GPU comes first. */
	counter.scope = SCOPE_ANY_GPU;
	if (spec->scope >= 0 &&
	    !map_find(&cut->counters, KEY(counter.machine, counter.scope, counter.id)))
		map_put(&cut->counters, &counter);
}

static void begin_samples(struct cut *cut, int64_t machine, int64_t ts, int64_t descriptor)
{
	enum { DESCRIPTOR_IID = 4 };
	if (!continue_packet(cut, machine, SEQUENCE_COUNTERS, ts, PACKET_GPU_COUNTER, descriptor))
		put_int(&cut->out, DESCRIPTOR_IID, descriptor);
}

/* A descriptor for each scope. An event has to use it before its tracks exist. */
void describe_counters(struct cut *cut)
{
	enum { DESCRIPTOR = 2, GPU };
	const struct chunk *sheet = sheet_of(cut, SHEET_COUNTER_SPEC);
	const struct counter_spec *specs = (const void *)sheet->rows;
	cut->counters = MAP_OF(counter);
	int64_t iid = 1;
	for (size_t first = 0, end = 0; first < sheet->count; first = end, iid++) {
		const struct counter_spec *spec = &specs[first];
		for (; end < sheet->count && specs[end].machine == spec->machine &&
		       specs[end].scope == spec->scope;
		     end++)
			file_counter(cut, &specs[end], iid);
		size_t entry = begin_interned(cut, spec->machine, SEQUENCE_COUNTERS,
		                              NAMES_COUNTER_DESCRIPTOR, iid);
		size_t descriptor = begin_message(&cut->out, DESCRIPTOR);
		put_descriptor(cut, spec, end - first);
		end_message(&cut->out, descriptor);
		put_int(&cut->out, GPU, spec->gpu);
		end_interned(cut, entry);
		begin_samples(cut, spec->machine, NULL_INT, iid);
	}
	forget_told(cut);
}

void write_gpu_sample(struct cut *cut, int64_t machine, const struct gpu_sample_fact *fact)
{
	enum { SAMPLE = 2, ID = 1, INT_VALUE, REAL_VALUE };
	const struct counter *counter =
		map_find(&cut->counters, KEY(machine, fact->scope, fact->counter));
	if (!counter)
		return;
	begin_samples(cut, machine, fact->ts, counter->descriptor);
	size_t sample = begin_message(&cut->out, SAMPLE);
	put_int(&cut->out, ID, fact->counter);
	if (REAL_CELL(fact->real_value).integer != 0)
		put_fixed(&cut->out, REAL_VALUE, &fact->real_value, sizeof(fact->real_value));
	else
		put_int(&cut->out, INT_VALUE, fact->int_value);
	end_message(&cut->out, sample);
}

/* CPU frequencies come from sys_stats, which lists them from CPU 0. */
void write_level(struct cut *cut, int64_t machine, const struct counter_fact *fact)
{
	enum { CPU_KHZ = 11, GPU = 1, KHZ, PID = 2, SIZE };
	if (fact->type == COUNTER_CPU_FREQUENCY) {
		if (fact->unit == 0)
			begin_packet(cut, machine, SEQUENCE_MAIN, fact->ts, PACKET_SYS_STATS);
		put_int(&cut->out, CPU_KHZ, fact->value);
		return;
	}
	bool is_memory = fact->type == COUNTER_GPU_MEMORY;
	struct buffer *out =
		begin_packet(cut, machine, SEQUENCE_MAIN, fact->ts,
	                     is_memory ? PACKET_GPU_MEMORY_TOTAL : PACKET_GPU_FREQUENCY);
	put_int(out, GPU, fact->unit);
	put_unless_null(out, PID, fact->pid);
	put_int(out, is_memory ? SIZE : KHZ, fact->value);
}

/* Each GPU counter's track has a sample written by any one of the counters that share it. */
struct counter_of_track {
	int64_t key;
	const struct counter *counter;
};
MAP_SHAPE(counter_of_track, 1);

struct sampler {
	struct cut *cut;
	struct map by_track;
	struct map latest;
	bool only_backward;
};

static void note_latest(void *context, const void *entry)
{
	struct sampler *sampler = context;
	const struct track *track = entry;
	if (track->row != NO_ROW && (track->looks_backward || !sampler->only_backward))
		map_put(&sampler->latest, &(struct latest){ track->id, track->row, track->value });
}

/* Returns the sampled tracks, in an array to free. */
static void **start_sampler(struct sampler *sampler, struct moment *moment, int64_t ts)
{
	sampler->by_track = MAP_OF(counter_of_track);
	sampler->latest = MAP_OF(latest);
	const struct counter *counter;
	MAP_FOREACH(counter, &sampler->cut->counters)
		map_put(&sampler->by_track,
		        &(struct counter_of_track){ counter->track_key, counter });
	moment_open(moment, sampler->cut->reader, VIEW_COUNTERS, ts);
	moment_visit(moment, LEDGER_TRACKS, note_latest, sampler);
	return map_sorted(&sampler->latest);
}

static void stop_sampler(struct sampler *sampler, struct moment *moment, void **tracks)
{
	free(tracks);
	moment_close(moment);
	map_done(&sampler->by_track);
	map_done(&sampler->latest);
}

static void sample_gpu_counter(struct sampler *sampler, const struct track_row *track, int64_t ts,
                               double value)
{
	const struct counter_of_track *found = map_find(
		&sampler->by_track, KEY(key_of_track(track->machine_id, track->_gpu, track->name)));
	if (found)
		write_gpu_sample(sampler->cut, track->machine_id,
		                 &(struct gpu_sample_fact){ .ts = ts,
		                                            .scope = found->counter->scope,
		                                            .counter = found->counter->id,
		                                            .real_value = value });
}

static void carry_level(struct cut *cut, const struct fold *fold, struct track_row track,
                        double value)
{
	struct bytes type = text_bytes(track.type);
	uint32_t lane = cut->first_cpus[track.machine_id];
	struct counter_fact fact = { .ts = cut->edge,
		                     .pid = NULL_INT,
		                     .unit = track._gpu,
		                     .value = value < 0x1p64 && value > 0 ? (int64_t)(uint64_t)value
		                                                          : -(value > 0) };
	if (track._cpu != NULL_INT) {
		fact.type =
			bytes_equal(type, "cpu_idle") ? COUNTER_CPU_IDLE : COUNTER_CPU_FREQUENCY;
		fact.unit = track._cpu;
		write_ftrace_level(cut, lane, &fact);
		return;
	}
	fact.type = bytes_equal(type, "gpu_frequency") ? COUNTER_GPU_FREQUENCY : COUNTER_GPU_MEMORY;
	fact.pid = pid_of(cut, track._upid);
	if (track._upid == NULL_INT || fold_upid(fold, lane, fact.pid) == track._upid)
		write_level(cut, track.machine_id, &fact);
}

void carry_counters(struct cut *cut)
{
	struct sampler sampler = { .cut = cut };
	struct moment moment;
	void **tracks = start_sampler(&sampler, &moment, cut->since);
	for (size_t i = 0; i < sampler.latest.count; i++) {
		const struct latest *latest = tracks[i];
		struct track_row track;
		find_by_id(cut, TABLE_TRACK, latest->track_id, &track);
		if (bytes_equal(text_bytes(track.type), "gpu_counter"))
			sample_gpu_counter(&sampler, &track, cut->edge, latest->value);
		else if (track._cpu != NULL_INT || track._gpu != NULL_INT)
			carry_level(cut, moment_fold(&moment), track, latest->value);
	}
	carry_vulkan_memory(cut, &moment);
	stop_sampler(&sampler, &moment, tracks);
}

/* A backward-looking counter's value at the window's end comes with its next sample. */
void finish_counters(struct cut *cut)
{
	struct sampler sampler = { .cut = cut, .only_backward = true };
	struct moment moment;
	void **tracks = start_sampler(&sampler, &moment, cut->limit);
	for (size_t i = 0; i < sampler.latest.count; i++) {
		const struct latest *latest = tracks[i];
		struct track_row track;
		union cell next = moment_outcome(&moment, TABLE_COUNTER, latest->row,
		                                 COLUMN_OF(counter_row, value), INT_CELL(NULL_INT));
		if (next.integer != NULL_INT &&
		    find_by_id(cut, TABLE_TRACK, latest->track_id, &track))
			sample_gpu_counter(&sampler, &track, cut->limit, next.real);
	}
	stop_sampler(&sampler, &moment, tracks);
}
