#include "tests/sim/config.h"

#include "tests/sim/fields.h"

static const struct ftrace_event {
	const char *group, *name;
	const char *atrace_category; /* which also enables it */
	uint32_t field;
} ftrace_events[] = {
	{ "sched", "sched_switch", "sched", EVENT_SCHED_SWITCH },
	{ "sched", "sched_waking", "sched", EVENT_SCHED_WAKING },
	{ "sched", "sched_blocked_reason", "sched", EVENT_SCHED_BLOCKED_REASON },
	{ "sched", "sched_process_exit", "sched", EVENT_SCHED_PROCESS_EXIT },
	{ "sched", "sched_process_free", NULL, EVENT_SCHED_PROCESS_FREE },
	{ "task", "task_newtask", "sched", EVENT_TASK_NEWTASK },
	{ "task", "task_rename", "sched", EVENT_TASK_RENAME },
	{ "power", "cpu_frequency", "freq", EVENT_CPU_FREQUENCY },
	{ "power", "cpu_idle", "idle", EVENT_CPU_IDLE },
	{ "power", "gpu_frequency", "freq", EVENT_GPU_FREQUENCY },
	{ "gpu_mem", "gpu_mem_total", "memory", EVENT_GPU_MEM_TOTAL },
	{ "ftrace", "print", NULL, EVENT_PRINT },
};

static bool asks_for_event(struct field field, const struct ftrace_event *event)
{
	if (field.number == CONFIG_ATRACE_CATEGORIES || field.number == CONFIG_ATRACE_APPS)
		return event->field == EVENT_PRINT ||
		       (event->atrace_category && bytes_equal(field.bytes, event->atrace_category));
	char path[64], whole_group[64];
	format_text(path, sizeof(path), "%s/%s", event->group, event->name);
	format_text(whole_group, sizeof(whole_group), "%s/*", event->group);
	return field.number == CONFIG_FTRACE_EVENTS &&
	       (bytes_equal(field.bytes, event->name) || bytes_equal(field.bytes, path) ||
	        bytes_equal(field.bytes, whole_group));
}

static void select_events(struct selection *selection, struct bytes ftrace_config)
{
	for (struct field field; read_field(&ftrace_config, &field);)
		for (size_t i = 0; i < ARRAY_SIZE(ftrace_events); i++)
			if (asks_for_event(field, &ftrace_events[i]))
				selection->events[ftrace_events[i].field] = true;
}

/* The ids may be packed. A config that names none gets all of them. */
static void select_counters(struct selection *selection, struct bytes counter_config)
{
	if (!find_field(counter_config, CONFIG_COUNTER_IDS).number)
		memset(selection->counters, true, sizeof(selection->counters));
	for (struct field field; read_field(&counter_config, &field);) {
		if (field.number != CONFIG_COUNTER_IDS)
			continue;
		do {
			if (field.value < GPU_COUNTER_LIMIT)
				selection->counters[field.value] = true;
		} while (read_varint(&field.bytes, &field.value));
	}
}

static void select_source(struct selection *selection, struct bytes source_config)
{
	struct bytes name = find_field(source_config, CONFIG_SOURCE_NAME).bytes;
	for (int source = 0; source < DATA_SOURCE_COUNT; source++) {
		if (!bytes_equal(name, data_source_names[source]))
			continue;
		selection->sources[source] = true;
		if (source == DATA_FTRACE)
			select_events(selection, find_field(source_config, CONFIG_FTRACE).bytes);
		if (source == DATA_GPU_COUNTERS)
			select_counters(selection, find_field(source_config, CONFIG_COUNTER).bytes);
	}
}

static int64_t find_period(struct bytes message, uint32_t number)
{
	uint32_t milliseconds = (uint32_t)find_field(message, number).value;
	return milliseconds ? milliseconds * MS : NEVER;
}

const char *config_parse(struct config *config, struct bytes message)
{
	*config = (struct config){
		.selection = { .config = message.data, .config_size = message.size },
		.duration = find_period(message, CONFIG_DURATION_MS),
		.flush_period = find_period(message, CONFIG_FLUSH_PERIOD_MS),
	};
	uint64_t buffer_count = 0, last_target = 0;
	for (struct field field; read_field(&message, &field);) {
		buffer_count += field.number == CONFIG_BUFFERS;
		if (field.number != CONFIG_DATA_SOURCES)
			continue;
		struct bytes source = find_field(field.bytes, CONFIG_SOURCE_CONFIG).bytes;
		uint64_t target = find_field(source, CONFIG_SOURCE_TARGET_BUFFER).value;
		last_target = MAX(last_target, target);
		select_source(&config->selection, source);
	}
	if (!buffer_count)
		return "The config has no buffers";
	if (last_target >= buffer_count)
		return "A data source's target_buffer is beyond the config's buffers";
	return NULL;
}
