#include "daemon/reports/report.h"

#include <stdlib.h>

MAP_SHAPE(report_process, 1);
MAP_SHAPE(report_thread, 1);
MAP_SHAPE(namesake, 1);

const struct report_type *report_type_find(struct bytes name)
{
	static const struct report_type *const types[] = { &cpu_report,   &sched_report,
		                                           &gpu_report,   &counters_report,
		                                           &log_report,   &memory_report,
		                                           &leaks_report, &frames_report };
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (bytes_equal(name, types[i]->name))
			return types[i];
	return NULL;
}

int report_run(const struct report_type *type, const struct report_request *request,
               struct error *error)
{
	struct report report = { .reader = request->reader,
		                 .window = request->window,
		                 .request = request,
		                 .error = error,
		                 .processes = MAP_OF(report_process),
		                 .threads = MAP_OF(report_thread),
		                 .namesakes = MAP_OF(namesake) };
	report_read_options(&report, type);
	if (error->code == 0)
		type->run(&report);
	report_table_end(&report);

	struct number_set *sets[] = { &report.pids, &report.tids, &report.cpus, &report.gpus,
		                      &report.machines };
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		free(sets[i]->ranges);
	map_done(&report.processes);
	map_done(&report.threads);
	map_done(&report.namesakes);
	pool_done(&report.pool);
	return error->code;
}

void report_note(struct report *report, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);
	if (!report_has_failed(report))
		report->request->sink->note(report->request->sink, text);
	free(text);
}

void report_lacks_source(struct report *report, const char *what, const char *data_source)
{
	report_note(report, "the session has no %s; record with the data source %s", what,
	            data_source);
}

bool report_has_scheduling(struct report *report)
{
	bool has_rows = reader_count_rows(report->reader, TABLE_SCHED) +
	                        reader_count_rows(report->reader, TABLE_THREAD_STATE) >
	                0;
	if (!has_rows)
		report_lacks_source(report, "scheduling data",
		                    "linux.ftrace, with sched_switch and sched_waking");
	return has_rows;
}

double percent_of(int64_t part, int64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : NULL_REAL;
}

int64_t rounded_quotient(int64_t sum, int64_t count)
{
	__int128_t half = sum < 0 ? -count / 2 : count / 2;
	return count > 0 ? (int64_t)((sum + half) / count) : NULL_INT;
}
