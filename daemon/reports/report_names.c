#include "daemon/reports/report.h"

/* Copies the row with that id, with its texts in the pool; else a row of NULLs. */
static void load_row(struct report *report, enum table_id table, int64_t id, void *row,
                     struct pool *pool)
{
	const struct shape *shape = tables[table].shape;
	size_t index = 0;
	struct page *page = reader_find(report->reader, table, id, &index);
	row_set_null(shape, row);
	if (page)
		row_move_texts(shape, memcpy(row, page_row(page, index), shape_row_size(shape)),
		               pool);
	page_unpin(page);
}

const struct report_process *report_process(struct report *report, int64_t upid)
{
	const struct report_process *known = map_find(&report->processes, KEY(upid));
	if (known)
		return known;
	struct process_row row;
	load_row(report, TABLE_PROCESS, upid, &row, &report->pool);
	struct report_process process = {
		upid,
		upid,
		row.pid,
		row.name,
		row.end_ts,
		row.machine_id,
		.is_selected =
			number_set_has(&report->pids, row.pid) &&
			glob_matches(report->process_glob, row.name) &&
			(upid == NULL_INT || number_set_has(&report->machines, row.machine_id))
	};
	if (report->request->merges_namesakes) {
		struct namesake *first = map_find(&report->namesakes, KEY(text_hash(row.name)));
		if (!first)
			first = map_put(&report->namesakes,
			                &(struct namesake){ text_hash(row.name),
			                                    row.name ? upid : NULL_INT });
		process.group = first->upid;
	}
	return map_put(&report->processes, &process);
}

struct report_thread report_read_thread(struct report *report, int64_t utid, struct pool *pool)
{
	struct thread_row row;
	load_row(report, TABLE_THREAD, utid, &row, pool);
	const struct report_process *process = report_process(report, row.upid);
	bool is_selected = process->is_selected && number_set_has(&report->tids, row.tid) &&
	                   glob_matches(report->name_glob, row.name) &&
	                   number_set_has(&report->machines, row.machine_id);
	return (struct report_thread){ utid,    row.tid,    row.name, row.is_idle == 1,
		                       process, is_selected };
}

const struct report_thread *report_thread(struct report *report, int64_t utid)
{
	const struct report_thread *known = map_find(&report->threads, KEY(utid));
	if (known)
		return known;
	struct report_thread thread = report_read_thread(report, utid, &report->pool);
	return map_put(&report->threads, &thread);
}
