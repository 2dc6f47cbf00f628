/* The tables that are only selections from others. */
#include <strings.h>

#include "daemon/sql/engine.h"

#define TRACK_COLUMNS "id, name, type, parent_id, source_arg_set_id, machine_id"
#define COUNTER_TRACK_COLUMNS TRACK_COLUMNS ", _unit AS unit, _description AS description"

static const struct {
	const char *name;
	const char *select;
} selections[] = {
	{ "counter_track",
	  "SELECT id, name, parent_id, type, dimension_arg_set_id, source_arg_set_id, machine_id,"
	  " _unit AS unit, _description AS description FROM track WHERE _is_counter" },
	{ "cpu_counter_track", "SELECT " COUNTER_TRACK_COLUMNS
	                       ", _cpu AS cpu FROM track WHERE _is_counter AND _cpu NOTNULL" },
	{ "gpu_counter_track", "SELECT " COUNTER_TRACK_COLUMNS ", _ugpu AS ugpu, _gpu AS gpu_id"
	                       " FROM track WHERE _is_counter AND _ugpu NOTNULL" },
	{ "process_counter_track",
	  "SELECT " COUNTER_TRACK_COLUMNS
	  ", _upid AS upid FROM track WHERE _is_counter AND _upid NOTNULL" },
	{ "process_track",
	  "SELECT " TRACK_COLUMNS
	  ", _upid AS upid FROM track WHERE _is_counter ISNULL AND _upid NOTNULL" },
	{ "gpu_track",
	  "SELECT id, name, type, parent_id, source_arg_set_id, dimension_arg_set_id, machine_id,"
	  " type AS scope, _description AS description, NULL AS context_id FROM track"
	  " WHERE type IN ('gpu_render_stage', 'vulkan_events', 'gpu_log', "
	  "'graphics_frame_event')" },
	{ "android_cpu_cluster_mapping",
	  "SELECT ucpu, cpu, CASE WHEN clusters NOT BETWEEN 2 AND 4 THEN NULL"
	  " WHEN cluster_id = 0 THEN 'little' WHEN cluster_id = clusters - 1 THEN 'big'"
	  " ELSE 'medium' END AS cluster_type"
	  " FROM cpu, (SELECT count(DISTINCT cluster_id) AS clusters FROM cpu)" },
	{ "sched_with_thread_process", "SELECT sched.id, ts, dur, utid, thread.name AS "
	                               "thread_name, upid, process.name AS process_name,"
	                               " cpu, end_state, priority FROM sched JOIN thread USING "
	                               "(utid) LEFT JOIN process USING (upid)" },
};

const char *built_in_name(size_t nth)
{
	static const char *const others[] = { "sched_slice", "args" };
	if (nth < TABLE_COUNT)
		return tables[nth].name;
	nth -= TABLE_COUNT;
	if (nth < ARRAY_SIZE(others))
		return others[nth];
	nth -= ARRAY_SIZE(others);
	return nth < ARRAY_SIZE(selections) ? selections[nth].name : NULL;
}

bool is_built_in(const char *name)
{
	for (size_t i = 0; built_in_name(i); i++)
		if (strcasecmp(name, built_in_name(i)) == 0)
			return true;
	return false;
}

int create_views(struct engine *engine)
{
	struct buffer script = { 0 };
	buffer_printf(&script, "BEGIN;");
	for (size_t i = 0; i < ARRAY_SIZE(selections); i++)
		buffer_printf(&script, "CREATE VIEW %s AS %s;", selections[i].name,
		              selections[i].select);
	buffer_printf(&script, "COMMIT");
	int rc = sqlite3_exec(engine->db, (const char *)script.data, NULL, NULL, NULL);
	buffer_done(&script);
	return rc;
}
