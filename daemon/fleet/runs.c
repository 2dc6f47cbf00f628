#include "daemon/fleet/runs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/log.h"
#include "daemon/reports/marks.h"
#include "daemon/reports/metrics.h"
#include "pipeline/base/args.h"
#include "pipeline/base/time.h"

/* Thousands of marks must not keep one read of the store open, or the other sessions waiting. */
#define ROUND_NS NS_PER_SECOND

const struct shape sent_run_shape = { NULL, sizeof(struct sent_run) / sizeof(union cell), 1 };

struct run {
	struct rowbinary *body;
	struct sent_run sent;
	struct fleet_metric row;
	bool is_partial;
};

static void add_metric(void *context, const struct metric *metric)
{
	struct run *run = context;
	struct fleet_metric row = run->row;
	struct text name = { metric->name, strlen(metric->name), 0 };
	union cell value = metric->value;
	if (!metric->is_real && value.integer != NULL_INT)
		value.real = (double)value.integer;
	row.metric = &name;
	row.subject = metric->subject;
	memcpy(&row.value, &value, sizeof(value));
	row.unit = metric->unit;
	row.lossy = metric->is_lossy || run->is_partial;
	rowbinary_add(run->body, fleet_row_key(run->sent.part, run->sent.n_rows++), &row);
}

/* The mark's own come first, so a search for a key finds those. */
static void label_rows(const struct runs_request *request, const struct marked_range *range)
{
	struct fleet_identity identity = *request->identity;
	struct bytes parts[] = { text_bytes(range ? range->labels : NULL),
		                 text_bytes(identity.labels) };
	struct buffer labels = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		buffer_append(&labels, parts[i].at, bytes_size(parts[i]));
	identity.labels = &(struct text){ (const char *)labels.data, labels.size, 0 };
	rowbinary_set_identity(request->body, &identity);
	buffer_done(&labels);
}

/* A report that refuses a run, as too large, say, must not hold back the session's rows. */
static void compute(const struct runs_request *request, struct window window, struct run *run)
{
	struct error error = { 0 };
	metrics_compute(&(struct metrics_request){ .reader = request->reader,
	                                           .window = window,
	                                           .visit = add_metric,
	                                           .context = run },
	                &error);
	if (error.code < 0 && request->error->code == 0)
		log_warning("Cannot compute all of a run's metrics for ClickHouse: name=%.*s "
		            "mark=%.*s cause=%s",
		            TEXT_PRINTF(request->identity->session), TEXT_PRINTF(run->row.mark),
		            error.message);
}

static void add_run(const struct runs_request *request, int64_t part,
                    const struct marked_range *range)
{
	char *mark =
		range ? xasprintf("%.*s#%" PRId64, TEXT_PRINTF(range->name), range->number) : NULL;
	struct window window;
	bool is_trimmed = window_resolve(&window, request->reader,
	                                 &(struct window_text){ .mark = mark }, request->error);
	free(mark);
	bool lacks_end =
		range ? range->until == NULL_INT
		      : session_describe(reader_session(request->reader)).state != SESSION_COMPLETE;
	const struct sent_run *before = map_find(request->sent, KEY(part));
	/* What was sent before retention took a part of the range is the better answer. */
	bool is_expiring = range && range->since < reader_bounds(request->reader).start_ts &&
	                   reader_origin(request->reader) < window.since;
	if (is_expiring && (before || request->server_may_have_more)) {
		((struct sent_run *)map_get(request->sent, KEY(part)))->ended_as =
			request->ended_as;
		return;
	}
	struct run run = { .body = request->body,
		           .sent = { part, request->ended_as, 0 },
		           .row = { .mark = range ? range->name : NULL,
		                    .mark_number = range ? range->number : 0,
		                    .since = window.since,
		                    .until = window.until },
		           .is_partial = is_trimmed || lacks_end };
	label_rows(request, range);
	compute(request, window, &run);
	if (request->server_may_have_more || (before && before->n_rows > run.sent.n_rows))
		map_put(request->shrunk, &run.sent);
	map_put(request->sent, &run.sent);
}

static bool is_due(const struct runs_request *request, int64_t part,
                   const struct marked_range *range)
{
	const struct sent_run *sent = map_find(request->sent, KEY(part));
	if (request->ended_as)
		return !sent || sent->ended_as != request->ended_as;
	return !sent && range && range->until != NULL_INT &&
	       reader_bounds(request->reader).end_ts >= range->until - 1;
}

bool runs_fill(const struct runs_request *request)
{
	struct marks marks;
	bool is_done = true;
	int64_t deadline = monotonic_ns() + ROUND_NS;
	marks_load(&marks, reader_session(request->reader), request->error);
	for (size_t part = 0; part <= marks.count && is_done && request->error->code == 0; part++) {
		const struct marked_range *range = part > 0 ? &marks.ranges[part - 1] : NULL;
		if (!is_due(request, (int64_t)part, range))
			continue;
		is_done = request->body->n_rows == 0 ||
		          (request->body->raw_size < request->limit && monotonic_ns() < deadline);
		if (is_done)
			add_run(request, (int64_t)part, range);
	}
	marks_done(&marks);
	return is_done;
}
