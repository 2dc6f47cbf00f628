#include "daemon/reports/window.h"

#include <errno.h>

#include "daemon/reports/marks.h"
#include "pipeline/base/quantity.h"
#include "pipeline/decode/clocks.h"
#include "sinks/store/merge.h"

/* By the latest snapshot that was taken before that time, else by the first. */
static bool unix_to_trace(struct reader *reader, int64_t unix_ns, int64_t *ts)
{
	struct merge merge;
	bool found = false;
	uint32_t lane;
	merge_open(&merge, reader_own_snapshot(reader),
	           &(struct merge_request){ .kinds = KIND_BIT(FACT_CLOCK),
	                                    .after = POSITION_START,
	                                    .until = POSITION_AT_END_OF(INT64_MAX) });
	for (const struct clock_fact *fact; (fact = (const void *)merge_next(&merge, &lane));) {
		if (fact->clock != CLOCK_ID_REALTIME ||
		    (found && wrapping_add(fact->ts, fact->offset) > unix_ns))
			continue;
		*ts = wrapping_sub(unix_ns, fact->offset);
		found = true;
	}
	merge_close(&merge);
	return found;
}

static bool parse_unix_time(const char *text, int64_t *ns)
{
	size_t whole = strcspn(text, ".");
	const char *fraction = text + whole + (text[whole] == '.');
	uint64_t seconds;
	if (!bytes_parse_integer(bytes_of(text, whole), &seconds) ||
	    seconds > INT64_MAX / 1000000000 - 1 || fraction[strspn(fraction, "0123456789")])
		return false;
	*ns = (int64_t)seconds;
	for (int digit = 0; digit < 9; digit++)
		*ns = *ns * 10 + (*fraction ? *fraction++ - '0' : 0);
	return true;
}

int window_parse_time(struct reader *reader, const char *what, const char *text, int64_t *ts,
                      struct error *error)
{
	uint64_t number;
	int64_t ns;
	if (bytes_parse_integer(string_bytes(text), &number) && number <= INT64_MAX)
		*ts = (int64_t)number;
	else if (parse_span(text, &ns))
		*ts = saturating_add(reader_origin(reader), ns);
	else if (*text != '@' || !parse_unix_time(text + 1, &ns))
		return error_set(error, -EINVAL,
		                 "--%s takes trace nanoseconds, an offset such as 1.5s, or a time "
		                 "such as '2025-03-01 14:02:11', not '%s'",
		                 what, text);
	else if (!unix_to_trace(reader, ns, ts))
		return error_set(error, -ENODATA,
		                 "the trace has no snapshot of the wall clock, so give --%s as an "
		                 "offset such as 1.5s",
		                 what);
	return error->code;
}

static int64_t span_of(const char *what, const char *text, struct error *error)
{
	int64_t ns = 0;
	if (text && !parse_span(text, &ns))
		error_set(error, -EINVAL, "--%s takes a duration such as 5s, not '%s'", what, text);
	return ns;
}

bool window_resolve(struct window *window, struct reader *reader, const struct window_text *text,
                    struct error *error)
{
	struct trace_bounds_row held = reader_bounds(reader);
	int64_t since = reader_origin(reader);
	int64_t until = held.end_ts;
	bool has_end = text->until != NULL;
	if (text->last && text->since)
		error_set(error, -EINVAL, "give --since or --last, not both");
	if (text->mark && (text->since || text->until))
		error_set(error, -EINVAL,
		          "--mark gives the window, so leave out --since and --until");
	if (text->mark && error->code == 0)
		has_end = marks_find_range(reader, text->mark, &since, &until, error);
	if (text->since)
		window_parse_time(reader, "since", text->since, &since, error);
	if (text->until)
		window_parse_time(reader, "until", text->until, &until, error);
	if (text->since && text->until && until < since)
		error_set(error, -EINVAL, "the window ends before it starts");
	if (text->last) {
		int64_t start = saturating_add(until, -span_of("last", text->last, error));
		since = text->mark ? MAX(since, start) : start;
	}
	since = saturating_add(since, span_of("skip", text->skip, error));

	window->since = MIN(MAX(since, held.start_ts), held.end_ts);
	window->until = MIN(MAX(until, window->since), held.end_ts);
	bool has_last_instant = since <= held.end_ts && (!has_end || until > held.end_ts);
	window->limit = saturating_add(window->until, has_last_instant);
	return window->since != since || (window->until != until && window->limit != until);
}
