/* gpu --by submit. The tallies are read backwards, so that each submit is met after the shares of
 * its work that lie in later segments. */
#include "daemon/reports/gpu.h"
#include "sinks/store/moment.h"

/* clang-format off */
#define SUBMIT_USAGE_COLUMNS(X) \
	X(INT, ts) X(INT, pid) X(TEXT, process) X(INT, submission_id) \
	X(INT, delay_ns) X(INT, busy_ns) X(INT, stages)
SHAPE(submit_usage, SUBMIT_USAGE_COLUMNS, 0);
/* clang-format on */

/* Reading this many segments' tallies costs about as much as asking whether they are needed. */
#define FIRST_LOOK_AHEAD 16

struct later_work {
	int64_t upid, submission_id;
	int64_t first_ts, busy_ns, stages;
};
MAP_SHAPE(later_work, 2);

struct linkable {
	int64_t first_era, last_era;
	bool is_found;
};

static void find_linkable(void *context, const void *entry)
{
	struct linkable *linkable = context;
	const struct submit *submit = entry;
	linkable->is_found |=
		submit->era >= linkable->first_era && submit->era <= linkable->last_era;
}

/* Whether a stage in that segment, or after it, may still link to a submit in the window. */
static bool may_have_work(struct report *report, int64_t segment)
{
	struct linkable linkable = { submit_era(report->window.since),
		                     submit_era(report->window.until), false };
	int64_t ts = reader_segment(report->reader, VIEW_GPU, segment)->first_ts;
	if (ts < report->window.limit)
		return true;
	struct moment moment;
	moment_open(&moment, report->reader, VIEW_GPU, ts);
	moment_visit(&moment, LEDGER_SUBMITS, find_linkable, &linkable);
	moment_close(&moment);
	return linkable.is_found;
}

static struct page_range segments_with_work(struct report *report)
{
	const struct window *window = &report->window;
	struct page_range range =
		reader_segments(report->reader, VIEW_GPU, window->since, window->limit - 1);
	int64_t end = reader_segments(report->reader, VIEW_GPU, 0, INT64_MAX).end;
	int64_t step = FIRST_LOOK_AHEAD;
	while (range.end + step < end && may_have_work(report, range.end + step))
		step *= 2;
	return (struct page_range){ range.first, MIN(range.end + step, end) };
}

static void add_earlier(struct later_work *sum, const struct submit_work *work)
{
	if (work->stages > 0)
		sum->first_ts = work->ts + work->delay_ns;
	sum->busy_ns += work->busy_ns;
	sum->stages += work->stages;
}

static void add_row(struct report *report, const struct submit_work *submit,
                    const struct later_work *sum, bool has_stages)
{
	if (!window_holds(&report->window, submit->ts) ||
	    !number_set_has(&report->machines, submit->machine))
		return;
	const struct report_process *process = report_process(report, submit->upid);
	if (process->is_selected)
		report_row(report, &(struct submit_usage){ submit->ts, process->pid, process->name,
		                                           submit->submission_id,
		                                           sum->stages ? sum->first_ts - submit->ts
		                                                       : NULL_INT,
		                                           has_stages ? sum->busy_ns : NULL_INT,
		                                           has_stages ? sum->stages : NULL_INT });
}

void report_submits(struct report *report)
{
	report_refuse(report, "name gpu", "with --by submit");
	report_table(report, &submit_usage_shape,
	             "ts pid process submission_id delay_ns busy_ns stages", "busy_ns");
	if (!session_has_facts(report->reader, FACT_SUBMIT)) {
		report_lacks_source(report, "vkQueueSubmit calls", "gpu.renderstages or VulkanAPI");
		return;
	}
	bool has_stages = session_has_facts(report->reader, FACT_RENDER_STAGE);
	if (!has_stages)
		report_lacks_source(report, "render stages", "gpu.renderstages");
	report_mind_losses(report, SOURCE_GPU_SLICES);

	struct map later = MAP_OF(later_work);
	struct stored_tally tally = { 0 };
	struct page_range range = segments_with_work(report);
	for (int64_t index = range.end; index-- > range.first && !report_has_failed(report);) {
		const struct buffer *rows =
			stored_tally_load(&tally, report->reader, VIEW_GPU, index, TALLY_SUBMITS);
		for (size_t i = rows->size / sizeof(struct submit_work); i-- > 0;) {
			const struct submit_work *work = (const struct submit_work *)rows->data + i;
			const int64_t *key = KEY(work->upid, work->submission_id);
			struct later_work *sum = map_get(&later, key);
			add_earlier(sum, work);
			if (!work->is_submit)
				continue;
			add_row(report, work, sum, has_stages);
			map_remove(&later, key);
		}
	}
	stored_tally_done(&tally);
	map_done(&later);
}
