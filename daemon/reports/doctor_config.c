/* Holds the recording's config against what came, and against what the scheduling tables need. */
#include "daemon/reports/doctor.h"
#include "pipeline/decode/envelope.h"

#define MAX_FIELDS 2

/* Fields of TracePacket that no stage reads. */
enum {
	PACKET_PROCESS_STATS = 9,
	PACKET_BATTERY = 38,
	PACKET_POWER_RAILS = 40,
	PACKET_PACKAGES_LIST = 47,
};

/* The data sources whose packets we can tell, but not logs and the like, whose silence is no
 * fault. A vendor may add a suffix after a dot. */
static const struct data_source {
	const char *name;
	int64_t fields[MAX_FIELDS];
} data_sources[] = {
	{ "linux.ftrace", { PACKET_FTRACE_EVENTS } },
	{ "linux.process_stats", { PACKET_PROCESS_TREE, PACKET_PROCESS_STATS } },
	{ "linux.sys_stats", { PACKET_SYS_STATS } },
	{ "linux.system_info", { PACKET_CPU_INFO } },
	{ "gpu.counters", { PACKET_GPU_COUNTER } },
	{ "gpu.renderstages", { PACKET_RENDER_STAGE } },
	{ "vulkan.memory_tracker", { PACKET_VULKAN_MEMORY } },
	{ "android.gpu.memory", { PACKET_GPU_MEMORY_TOTAL } },
	{ "android.surfaceflinger.frame", { PACKET_GRAPHICS_FRAME } },
	{ "android.surfaceflinger.frametimeline", { PACKET_FRAME_TIMELINE } },
	{ "android.packages_list", { PACKET_PACKAGES_LIST } },
	{ "android.power", { PACKET_BATTERY, PACKET_POWER_RAILS } },
};

static const struct ftrace_event {
	const char *name;
	const char *purpose;
	bool is_in_sched_category; /* atrace's */
} switch_event = { "sched/sched_switch", NULL, true },
  waking_event = { "sched/sched_waking", NULL, true },
  task_events[] = {
	  { "task/task_newtask", "when a thread starts, and in which process", true },
	  { "task/task_rename", "when a thread changes its name", true },
	  { "sched/sched_process_free", "when a thread ends and its id may be reused", false },
  };

static bool text_is(const struct text *text, const char *string)
{
	return bytes_equal(text_bytes(text), string);
}

static bool names_source(const struct text *text, const char *name)
{
	return bytes_start_with(text_bytes(text), name) &&
	       (text->size == strlen(name) || text->data[strlen(name)] == '.');
}

/* A config may say group/event, event alone, or a star for all of a group. */
static bool names_event(const struct text *text, const char *name)
{
	const char *event = strchr(name, '/') + 1;
	size_t group_size = (size_t)(event - name);
	return text_is(text, name) || text_is(text, event) ||
	       (text->size == group_size + 1 && memcmp(text->data, name, group_size) == 0 &&
	        text->data[group_size] == '*');
}

static bool config_has(struct reader *reader, const char *key,
                       bool (*matches)(const struct text *value, const char *name),
                       const char *name)
{
	struct scan scan = { 0 };
	scan_start(&scan, reader, SCAN_ALL(TABLE_METADATA));
	bool found = false;
	for (const struct metadata_row *row; !found && (row = scan_next(&scan));)
		found = text_is(row->name, key) && matches(row->str_value, name);
	scan_stop(&scan);
	return found;
}

static bool config_has_event(struct reader *reader, const struct ftrace_event *event)
{
	return config_has(reader, "config_ftrace_event", names_event, event->name) ||
	       (event->is_in_sched_category &&
	        config_has(reader, "config_atrace_category", text_is, "sched"));
}

static bool has_sent(struct reader *reader, const struct data_source *source)
{
	struct scan scan = { 0 };
	scan_start(&scan, reader, SCAN_ALL(TABLE_STATS));
	bool found = false;
	for (const struct stats_row *row; !found && (row = scan_next(&scan));) {
		if (!text_is(row->name, "packets_read") && !text_is(row->name, "packets_unread"))
			continue;
		for (size_t i = 0; i < MAX_FIELDS && source->fields[i]; i++)
			found |= row->idx == source->fields[i] && row->value > 0;
	}
	scan_stop(&scan);
	return found;
}

static void examine_silence(struct reader *reader, struct findings *findings)
{
	struct finding finding = {
		SEVERITY_WARNING, "data_source_silent", 0,
		.remedy = "traced accepts any data_sources.config.name in silence: compare it with "
			  "`perfetto --query` on the device, vendor suffix included. A GPU source "
			  "also needs its producer running and an app that draws, and gpu.counters "
			  "needs gpu_counter_config.counter_ids."
	};
	struct buffer names = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(data_sources); i++) {
		const struct data_source *source = &data_sources[i];
		if (config_has(reader, "config_data_source", names_source, source->name) &&
		    !has_sent(reader, source))
			buffer_printf(&names, "%s%s", finding.count++ ? ", " : "", source->name);
	}
	bool is_live = session_describe(reader_session(reader)).state == SESSION_LIVE;
	if (finding.count > 0)
		findings_add(findings, finding, "The config asks for %s, which %s.",
		             (const char *)names.data,
		             is_live ? "sent nothing so far" : "sent nothing");
	buffer_done(&names);
}

static void examine_task_events(struct reader *reader, struct findings *findings)
{
	struct finding finding = { SEVERITY_WARNING, "task_events_missing", 0,
		                   .remedy =
		                           "Add what is missing to ftrace_config.ftrace_events." };
	struct buffer names = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(task_events); i++)
		if (!config_has_event(reader, &task_events[i]))
			buffer_printf(&names, "%s%s, which says %s", finding.count++ ? "; or " : "",
			              task_events[i].name, task_events[i].purpose);
	if (finding.count > 0)
		findings_add(findings, finding, "The config records context switches, but not %s.",
		             (const char *)names.data);
	buffer_done(&names);
}

void examine_config(struct reader *reader, struct findings *findings)
{
	examine_silence(reader, findings);
	if (!config_has_event(reader, &switch_event))
		return;
	examine_task_events(reader, findings);
	if (!config_has_event(reader, &waking_event))
		findings_add(
			findings,
			(struct finding){
				SEVERITY_WARNING, "wakings_missing", NULL_INT,
				.remedy =
					"Add sched/sched_waking to ftrace_config.ftrace_events." },
			"The config records context switches but not wakings, so a thread's wait "
			"for a CPU counts as sleep.");
	if (!config_has(reader, "config_data_source", names_source, "linux.process_stats"))
		findings_add(
			findings,
			(struct finding){
				SEVERITY_WARNING, "process_stats_missing", NULL_INT,
				.remedy = "Add linux.process_stats to data_sources, with "
					  "process_stats_config.scan_all_processes_on_start." },
			"The config records context switches but not processes, so most threads "
			"have no process.");
}
