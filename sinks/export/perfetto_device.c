/* What a trace opens with: its clocks, the recording, and each machine with its CPUs and GPUs. */
#include <endian.h>

#include "pipeline/base/args.h"
#include "pipeline/base/hash.h"
#include "pipeline/decode/clocks.h"
#include "sinks/export/perfetto_cut.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `row` is being declared */
#define EACH_ROW(tag, row, sheet)                                        \
	const struct tag *row = (const void *)(sheet)->rows,             \
			 *row##_end = row ? row + (sheet)->count : NULL; \
	row != row##_end;                                                \
	row++
/* NOLINTEND(bugprone-macro-parentheses) */

/* A row of NULLs if the session has no such key. */
static struct metadata_row metadata(struct cut *cut, int64_t machine, const char *name)
{
	for (EACH_ROW(metadata_row, row, sheet_of(cut, SHEET_METADATA)))
		if (bytes_equal(text_bytes(row->name), name) &&
		    (row->machine_id == machine || row->machine_id == NULL_INT))
			return *row;
	return (struct metadata_row){ .int_value = NULL_INT };
}

static void put_reading(struct cut *cut, int64_t clock, int64_t reading)
{
	uint64_t bit = UINT64_C(1) << (clock % FIRST_SEQUENCE_CLOCK);
	if (cut->clocks_in_packet & bit)
		return;
	cut->clocks_in_packet |= bit;
	size_t message = begin_message(&cut->out, 1);
	put_int(&cut->out, 1, clock);
	put_int(&cut->out, 2, reading);
	end_message(&cut->out, message);
}

/* Ftrace and Vulkan events can only be timed by BOOTTIME, so it is made equal to the trace's clock.
 */
void write_clock(struct cut *cut, const struct clock_fact *fact)
{
	enum { PRIMARY_CLOCK = 2 };
	if (!continue_packet(cut, 0, SEQUENCE_MAIN, NULL_INT, PACKET_CLOCK_SNAPSHOT, fact->ts)) {
		cut->clocks_in_packet = 0;
		put_int(&cut->out, PRIMARY_CLOCK, cut->clock);
		put_reading(cut, CLOCK_ID_BOOTTIME, fact->ts);
		put_reading(cut, cut->clock, fact->ts);
	}
	put_reading(cut, fact->clock, wrapping_add(fact->ts, fact->offset));
}

/* The time of the last snapshot in [from, to], or with `first` of the first. -1 if there is none.
 */
static int64_t find_snapshot(struct cut *cut, int64_t from, int64_t to, bool first)
{
	struct merge merge;
	int64_t ts = -1;
	uint32_t lane;
	open_facts(&merge, cut, KIND_BIT(FACT_CLOCK), from, to);
	for (const struct fact *fact; !(first && ts >= 0) && (fact = merge_next(&merge, &lane));)
		ts = fact->ts;
	merge_close(&merge);
	return ts;
}

/* The snapshot in force when the window starts: the last before it, else the session's first. */
static void write_first_snapshot(struct cut *cut)
{
	int64_t ts = -1;
	for (int64_t reach = 0; ts < 0 && reach < cut->since;) {
		reach = reach > INT64_MAX / 32 ? INT64_MAX : 16 * (reach + CUT_MARGIN_NS);
		ts = find_snapshot(cut, cut->since - reach, cut->edge, false);
	}
	if (ts < 0)
		ts = find_snapshot(cut, cut->since, INT64_MAX, true);
	if (ts < 0 || (ts >= cut->since && ts < cut->limit)) {
		/* Only to name the trace's clock before anything is timed. */
		write_clock(cut, &(struct clock_fact){ .clock = cut->clock });
		return;
	}
	struct merge merge;
	uint32_t lane;
	open_facts(&merge, cut, KIND_BIT(FACT_CLOCK), ts, ts);
	for (const void *fact; (fact = merge_next(&merge, &lane));)
		write_clock(cut, fact);
	merge_close(&merge);
}

static void put_each(struct cut *cut, uint32_t field, const char *name)
{
	for (EACH_ROW(metadata_row, row, sheet_of(cut, SHEET_METADATA)))
		if (bytes_equal(text_bytes(row->name), name))
			put_text(&cut->out, field, row->str_value);
}

static void write_config(struct cut *cut)
{
	enum { SOURCE = 2, SESSION_NAME = 22, FTRACE = 100 };
	const struct text *name = metadata(cut, 0, "unique_session_name").str_value;
	if (!name && !metadata(cut, 0, "config_data_source").str_value)
		return;
	struct buffer *out = begin_packet(cut, 0, SEQUENCE_MAIN, NULL_INT, PACKET_TRACE_CONFIG);
	put_text(out, SESSION_NAME, name);
	for (EACH_ROW(metadata_row, row, sheet_of(cut, SHEET_METADATA))) {
		if (!bytes_equal(text_bytes(row->name), "config_data_source"))
			continue;
		size_t source = begin_message(out, SOURCE);
		size_t config = begin_message(out, 1);
		put_text(out, 1, row->str_value);
		if (bytes_equal(text_bytes(row->str_value), "linux.ftrace")) {
			size_t ftrace = begin_message(out, FTRACE);
			put_each(cut, 1, "config_ftrace_event");
			put_each(cut, 2, "config_atrace_category");
			end_message(out, ftrace);
		}
		end_message(out, config);
		end_message(out, source);
	}
}

/* Writes the bytes that the text's pairs of hex digits stand for, and returns how many. */
static size_t parse_hex(const struct text *text, uint8_t *bytes, size_t limit)
{
	static const char digits[] = "0123456789abcdef";
	size_t count = 0;
	for (size_t i = 0; text && i < text->size && count < 2 * limit; i++) {
		const char *digit = memchr(digits, text->data[i], sizeof(digits) - 1);
		if (!digit)
			continue;
		bytes[count / 2] =
			(uint8_t)((count % 2 ? bytes[count / 2] << 4 : 0) | (digit - digits));
		count++;
	}
	return count / 2;
}

/* Perfetto's UI caches traces by their uuid, so each window needs its own. */
static void write_uuid(struct cut *cut)
{
	uint64_t halves[2];
	if (parse_hex(metadata(cut, 0, "trace_uuid").str_value, (uint8_t *)halves, sizeof(halves)) <
	    sizeof(halves))
		return;
	struct trace_bounds_row held = reader_bounds(cut->reader);
	struct buffer *out = begin_packet(cut, 0, SEQUENCE_MAIN, NULL_INT, PACKET_TRACE_UUID);
	put_int(out, 1, (int64_t)be64toh(halves[0]));
	put_int(out, 2, HASH_OF((int64_t)halves[1], cut->since, MIN(cut->limit, held.end_ts)));
}

static void write_system_info(struct cut *cut, const struct machine_row *machine)
{
	enum { KERNEL = 1, FINGERPRINT, SERVICE = 4, SDK, TIMEZONE = 7, CPUS, SOC, MAKER = 14 };
	int64_t id = machine->id;
	struct buffer *out = begin_packet(cut, id, SEQUENCE_MAIN, NULL_INT, 0);
	put_int(out, PACKET_SEQUENCE_FLAGS, 1); /* thread descriptors need a valid sequence */
	cut->payload = begin_message(out, PACKET_SYSTEM_INFO);
	if (machine->sysname || machine->version || machine->release || machine->arch) {
		size_t kernel = begin_message(out, KERNEL);
		put_text(out, 1, machine->sysname);
		put_text(out, 2, machine->version);
		put_text(out, 3, machine->release);
		put_text(out, 4, machine->arch);
		end_message(out, kernel);
	}
	put_text(out, FINGERPRINT, machine->android_build_fingerprint);
	put_text(out, SERVICE, metadata(cut, id, "tracing_service_version").str_value);
	put_unless_null(out, SDK, machine->android_sdk_version);
	put_unless_null(out, TIMEZONE, metadata(cut, id, "timezone_off_mins").int_value);
	put_unless_null(out, CPUS, machine->num_cpus);
	put_text(out, SOC, metadata(cut, id, "android_soc_model").str_value);
	put_text(out, MAKER, machine->android_device_manufacturer);
}

static void write_service_events(struct cut *cut, const struct machine_row *machine)
{
	static const char *const events[] = { [1] = "all_data_source_started_ns",
		                              [2] = "tracing_started_ns",
		                              [5] = "tracing_disabled_ns" };
	enum { TRACING_STARTED = 2, PHASE = 1, START_OF_TRACE = 1, PRESERVES_BUFFER = 8 };
	for (uint32_t field = 0; field < ARRAY_SIZE(events); field++) {
		int64_t ts = events[field] ? metadata(cut, machine->id, events[field]).int_value
		                           : NULL_INT;
		if (ts == NULL_INT)
			continue;
		put_int(begin_packet(cut, machine->id, SEQUENCE_MAIN, ts, PACKET_SERVICE_EVENT),
		        field, true);
		if (field != TRACING_STARTED || ts == machine->ftrace_start)
			continue;
		struct buffer *out = begin_packet(cut, machine->id, SEQUENCE_MAIN, NULL_INT,
		                                  PACKET_FTRACE_STATS);
		put_int(out, PHASE, START_OF_TRACE);
		put_int(out, PRESERVES_BUFFER, true);
	}
}

/* Without capacities, clusters come from top frequencies. Those are not stored, so ranks stand in.
 */
static void write_cpus(struct cut *cut, int64_t machine)
{
	enum { PROCESSOR = 1, FREQUENCY, CAPACITY };
	int64_t n_listed = 0;
	bool has_clusters = false;
	int64_t first = MAX_SOURCES;
	for (EACH_ROW(cpu_row, cpu, sheet_of(cut, SHEET_CPU))) {
		if (cpu->machine_id != machine)
			continue;
		if (cpu->processor || cpu->capacity != NULL_INT || cpu->cluster_id > 0)
			n_listed = cpu->cpu + 1;
		has_clusters |= cpu->cluster_id > 0;
		first = MIN(first, cpu->cpu);
	}
	cut->first_cpus[machine] = lane_id(FACT_FTRACE, (uint32_t)machine, (uint32_t)first);
	bool needs_ranks = false;
	for (EACH_ROW(cpu_row, cpu, sheet_of(cut, SHEET_CPU)))
		needs_ranks |= cpu->machine_id == machine && cpu->cpu < n_listed &&
		               cpu->capacity == NULL_INT && has_clusters;
	struct buffer *out = &cut->out;
	if (n_listed)
		begin_packet(cut, machine, SEQUENCE_MAIN, NULL_INT, PACKET_CPU_INFO);
	for (EACH_ROW(cpu_row, cpu, sheet_of(cut, SHEET_CPU))) {
		if (cpu->machine_id == machine && cpu->cpu < n_listed) {
			size_t message = begin_message(out, 1);
			put_text(out, PROCESSOR, cpu->processor);
			put_unless_zero(out, FREQUENCY, needs_ranks ? cpu->cluster_id + 1 : 0);
			put_unless_null(out, CAPACITY, cpu->capacity);
			end_message(out, message);
		} else if (cpu->machine_id == machine && cpu->cpu < MAX_SOURCES) {
			mention_cpu(cut,
			            lane_id(FACT_FTRACE, (uint32_t)machine, (uint32_t)cpu->cpu),
			            false);
		}
	}
}

static void put_gpu(struct buffer *out, const struct gpu_row *gpu)
{
	enum { NAME = 1, VENDOR, MODEL, ARCHITECTURE, UUID, EXTRA, PCI_ADDRESS };
	put_text(out, NAME, gpu->name);
	put_text(out, VENDOR, gpu->vendor);
	put_text(out, MODEL, gpu->model);
	put_text(out, ARCHITECTURE, gpu->architecture);
	if (gpu->uuid) {
		put_head(out, UUID, WIRE_BYTES, gpu->uuid->size / 2);
		out->size += parse_hex(gpu->uuid, buffer_reserve(out, gpu->uuid->size),
		                       gpu->uuid->size / 2);
	}
	struct arg arg;
	for (struct bytes args = text_bytes(gpu->args); args_take(&args, &arg, NULL, NULL);) {
		size_t extra = begin_message(out, EXTRA);
		put_bytes(out, 1, arg.key);
		put_bytes(out, 2, arg.string);
		end_message(out, extra);
	}
	put_text(out, PCI_ADDRESS, gpu->pci_bdf);
}

/* The list is by position, so it goes as far as the numbers run without a gap. */
static void write_gpus(struct cut *cut, int64_t machine)
{
	int64_t next = 0;
	for (EACH_ROW(gpu_row, gpu, sheet_of(cut, SHEET_GPU))) {
		if (gpu->machine_id != machine || gpu->gpu != next)
			continue;
		if (next++ == 0)
			begin_packet(cut, machine, SEQUENCE_MAIN, NULL_INT, PACKET_GPU_INFO);
		size_t message = begin_message(&cut->out, 1);
		put_gpu(&cut->out, gpu);
		end_message(&cut->out, message);
	}
}

void write_device(struct cut *cut)
{
	for (EACH_ROW(machine_row, machine, sheet_of(cut, SHEET_MACHINE)))
		cut->machines[machine->id] =
			(struct machine_row){ .raw_id = machine->raw_id,
			                      .kernel_version = machine->kernel_version,
			                      .ftrace_start = machine->ftrace_start,
			                      .ftrace_whole = machine->ftrace_whole };
	int64_t clock = metadata(cut, 0, "trace_time_clock_id").int_value;
	bool is_builtin = clock > 0 && clock < FIRST_SEQUENCE_CLOCK && clock != CLOCK_ID_TRACE_FILE;
	cut->clock = is_builtin ? clock : CLOCK_ID_BOOTTIME;
	write_first_snapshot(cut);
	write_config(cut);
	write_uuid(cut);
	for (EACH_ROW(machine_row, machine, sheet_of(cut, SHEET_MACHINE))) {
		write_system_info(cut, machine);
		write_service_events(cut, machine);
		write_cpus(cut, machine->id);
		write_gpus(cut, machine->id);
	}
}
