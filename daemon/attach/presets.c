#include "daemon/attach/presets.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/attach/offer.h"
#include "daemon/attach/text_format.h"
#include "pipeline/base/time.h"
#include "proto/config.pb-c.h"

#define COUNTER_PERIOD_NS ((uint64_t)NS_PER_MS)
#define MAX_COUNTERS 1024

static const struct {
	const char *name;
	enum preset preset;
} preset_names[] = { { "sched", PRESET_SCHED },
	             { "gpu", PRESET_GPU },
	             { "memory", PRESET_MEMORY },
	             { "frames", PRESET_FRAMES } };

static const struct {
	const char *name;
	enum preset presets;
} ftrace_events[] = {
	{ "sched/sched_switch", PRESET_SCHED },
	{ "sched/sched_waking", PRESET_SCHED },
	{ "sched/sched_blocked_reason", PRESET_SCHED },
	{ "power/cpu_frequency", PRESET_SCHED },
	{ "power/cpu_idle", PRESET_SCHED },
	{ "power/gpu_frequency", PRESET_GPU },
	{ "kgsl/gpu_frequency", PRESET_GPU },
	{ "gpu_mem/gpu_mem_total", PRESET_MEMORY },
	/* Without these, a tid that is used again passes for the same thread. */
	{ "task/task_newtask", ALL_PRESETS },
	{ "task/task_rename", ALL_PRESETS },
	{ "sched/sched_process_free", ALL_PRESETS },
};

/* The config is written as text, as a user would write it. */
struct draft {
	struct buffer text;
	uint32_t presets;
	struct buffer *notes;
};

static void write_ftrace(struct draft *draft, const Consumer__DataSource *source)
{
	(void)source;
	buffer_printf(&draft->text, "ftrace_config { compact_sched { enabled: true } ");
	if (draft->presets & PRESET_SCHED) /* for the function that a blocked thread waits in */
		buffer_printf(&draft->text, "symbolize_ksyms: true ");
	for (size_t i = 0; i < ARRAY_SIZE(ftrace_events); i++)
		if (ftrace_events[i].presets & draft->presets)
			buffer_printf(&draft->text, "ftrace_events: '%s' ", ftrace_events[i].name);
	buffer_printf(&draft->text, "}");
}

static bool block_has(const Consumer__GpuCounters__Block *block, uint32_t id)
{
	for (size_t i = 0; i < MIN(block->n_ids, MAX_COUNTERS); i++)
		if (block->ids[i] == id)
			return true;
	return false;
}

/* `used` counts the places taken in each block. */
static bool take_place(const Consumer__GpuCounters *counters, uint32_t id, uint32_t *used)
{
	for (size_t i = 0; i < MIN(counters->n_blocks, MAX_COUNTERS); i++) {
		const Consumer__GpuCounters__Block *block = counters->blocks[i];
		if (block->capacity && block_has(block, id))
			return used[i]++ < block->capacity;
	}
	return true;
}

/* All that the hardware can count at once, the vendor's defaults first. */
static void write_counter_ids(struct draft *draft, const Consumer__DataSource *source)
{
	const Consumer__GpuCounters *counters = source->gpu_counters;
	uint32_t *used = xcalloc(MAX_COUNTERS, sizeof(*used));
	size_t n_chosen = 0;
	for (int defaults = 1; defaults >= 0; defaults--) {
		for (size_t i = 0; i < MIN(counters->n_counters, MAX_COUNTERS); i++) {
			const Consumer__GpuCounters__Counter *counter = counters->counters[i];
			if (!!counter->is_default != defaults ||
			    !take_place(counters, counter->id, used))
				continue;
			buffer_printf(&draft->text, "counter_ids: %" PRIu32 " ", counter->id);
			n_chosen++;
		}
	}
	free(used);
	if (n_chosen < counters->n_counters)
		buffer_printf(
			draft->notes,
			"%s can record only %zu of its %zu counters at once; choose others with "
			"--config\n",
			source->name, n_chosen, counters->n_counters);
}

static void write_counters(struct draft *draft, const Consumer__DataSource *source)
{
	const Consumer__GpuCounters *counters = source ? source->gpu_counters : NULL;
	uint64_t period = MAX(COUNTER_PERIOD_NS, counters ? counters->min_period_ns : 0);
	if (counters && counters->max_period_ns)
		period = MIN(period, counters->max_period_ns);
	buffer_printf(&draft->text, "gpu_counter_config { counter_period_ns: %" PRIu64 " ", period);
	if (counters && counters->n_counters > 0)
		write_counter_ids(draft, source);
	else if (source)
		buffer_printf(
			draft->notes,
			"%s does not list its counters; if none arrive, give counter_ids with "
			"--config\n",
			source->name);
	buffer_printf(&draft->text, "}");
}

static const struct wanted_source {
	const char *name;
	enum preset presets;
	bool has_vendors;     /* that add a suffix to the name */
	const char *gives;    /* what is missing without it; NULL if that is not worth a note */
	const char *settings; /* optional, as is the next */
	void (*write_settings)(struct draft *draft, const Consumer__DataSource *source);
} wanted_sources[] = {
	{ "linux.ftrace", ALL_PRESETS, .gives = "kernel events", .write_settings = write_ftrace },
	{ "linux.process_stats", ALL_PRESETS, .gives = "process names",
	  .settings = "process_stats_config { scan_all_processes_on_start: true "
	              "record_thread_names: true }" },
	{ "linux.system_info", ALL_PRESETS, .gives = NULL },
	/* ftrace reports only changes of frequency, and a steady CPU has none. */
	{ "linux.sys_stats", PRESET_SCHED | PRESET_GPU,
	  .settings = "sys_stats_config { cpufreq_period_ms: 1000 gpufreq_period_ms: 1000 }" },
	{ "gpu.counters", PRESET_GPU, .gives = "GPU counters", .write_settings = write_counters,
	  .has_vendors = true },
	{ "gpu.renderstages", PRESET_GPU, .gives = "render stages", .has_vendors = true },
	{ "gpu.log", PRESET_GPU, .gives = "GPU log", .has_vendors = true },
	{ "vulkan.memory_tracker", PRESET_MEMORY, .gives = "Vulkan allocations",
	  .settings = "vulkan_memory_config { track_driver_memory_usage: true "
	              "track_device_memory_usage: true }" },
	{ "android.gpu.memory", PRESET_MEMORY, .gives = "initial GPU memory totals" },
	{ "gpu.memory", PRESET_MEMORY, .has_vendors = true },
	{ "android.surfaceflinger.frame", PRESET_FRAMES, .gives = "buffer events" },
	{ "android.surfaceflinger.frametimeline", PRESET_FRAMES, .gives = "frame timeline" },
};

static void write_source(struct draft *draft, const struct wanted_source *wanted,
                         const Consumer__DataSource *source)
{
	buffer_printf(&draft->text, "data_sources { config { name: '%s' %s",
	              source ? source->name : wanted->name,
	              wanted->settings ? wanted->settings : "");
	if (wanted->write_settings)
		wanted->write_settings(draft, source);
	buffer_printf(&draft->text, "} }\n");
}

/* One that is not offered is asked for all the same, as an app that starts later may bring it. */
static bool write_variants(struct draft *draft, const struct wanted_source *wanted,
                           const Consumer__ServiceState *offer)
{
	bool is_offered = false;
	const Consumer__DataSource *source;
	for (size_t position = 0; offer && (source = offer_next(offer, wanted->name, &position));) {
		if (wanted->has_vendors || strcmp(source->name, wanted->name) == 0) {
			write_source(draft, wanted, source);
			is_offered = true;
		}
	}
	if (!is_offered)
		write_source(draft, wanted, NULL);
	return is_offered || !offer;
}

int presets_make_config(uint32_t presets, const Consumer__ServiceState *offer,
                        struct buffer *config, struct buffer *notes, struct error *error)
{
	struct draft draft = { .presets = presets, .notes = notes };
	struct buffer missing = { 0 };
	bool has_any = false;
	/* Clearing lets a sequence recover soon after the device has lost some of its packets. */
	buffer_printf(&draft.text, "buffers { size_kb: 32768 fill_policy: RING_BUFFER }\n"
	                           "incremental_state_config { clear_period_ms: 10000 }\n");
	for (size_t i = 0; i < ARRAY_SIZE(wanted_sources); i++) {
		const struct wanted_source *wanted = &wanted_sources[i];
		if (!(wanted->presets & presets))
			continue;
		if (write_variants(&draft, wanted, offer))
			has_any = true;
		else if (wanted->gives)
			buffer_printf(&missing, "%s%s (%s)", missing.size ? ", " : "", wanted->name,
			              wanted->gives);
	}
	if (!offer)
		buffer_printf(notes,
		              "this traced is too old to list its data sources, so those with "
		              "a vendor's name need --config\n");
	if (missing.size)
		buffer_printf(notes, "the device does not offer %s\n", (const char *)missing.data);
	if (has_any)
		text_format_parse(&config__trace_config__descriptor, buffer_bytes(&draft.text),
		                  config, error);
	else
		error_set(
			error, -ENODATA,
			"traced offers none of the data sources to record. Start traced_probes on "
			"the device, or name other sources with --config");
	buffer_done(&missing);
	buffer_done(&draft.text);
	return error->code;
}

int presets_parse(struct bytes list, uint32_t *presets, struct error *error)
{
	*presets = 0;
	for (const uint8_t *comma = list.at; comma; list.at = comma ? comma + 1 : list.end) {
		comma = memchr(list.at, ',', bytes_size(list));
		struct bytes name = { list.at, comma ? comma : list.end };
		while (bytes_start_with(name, " "))
			name.at++;
		size_t i = 0;
		while (i < ARRAY_SIZE(preset_names) && !bytes_equal(name, preset_names[i].name))
			i++;
		if (i == ARRAY_SIZE(preset_names))
			return error_set(error, -EINVAL,
			                 "there is no preset '%.*s'. Choose from sched, gpu, "
			                 "memory and frames",
			                 (int)MIN(bytes_size(name), 80), name.at);
		*presets |= preset_names[i].preset;
	}
	return 0;
}
