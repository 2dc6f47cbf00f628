/* `tail`: paces the rounds of a tail, and sends their rows while no read of the store is open. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <strings.h>

#include "daemon/control/methods.h"
#include "daemon/reports/tail.h"
#include "pipeline/base/quantity.h"
#include "pipeline/base/time.h"

#define POLL_MS 200
#define DEFAULT_PATIENCE_NS NS_PER_SECOND
#define DEFAULT_MAX_LAG_NS (10 * NS_PER_SECOND)
#define LOSS_NOTE_INTERVAL_NS (10 * NS_PER_SECOND)
#define ROUND_SIZE MIB
#define SKIPS_PER_ROUND 1000000

struct subscription {
	struct call *call;
	struct session *session;
	struct reader *reader;
	struct tail tail;
	size_t cells[SHAPE_MAX_COLUMNS]; /* where each column of the answer is in a row */
	size_t n_columns;

	int64_t max_lag_ns;
	int64_t caught_up_at; /* 0 while it reads what was stored before it began */
	bool is_skipping;
	int64_t n_skipped, first_skipped_ts, last_skipped_ts;
	int64_t n_losses, losses_noted_at;
};

static enum table_id param_table(struct call *call)
{
	struct bytes name = BYTES("");
	param_string(call, "table", &name);
	struct buffer names = { 0 };
	enum table_id found = TABLE_COUNT;
	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		if (tables[table].class != TIMED)
			continue;
		buffer_printf(&names, "%s%s", names.size ? ", " : "", tables[table].name);
		if (bytes_size(name) == strlen(tables[table].name) &&
		    strncasecmp((const char *)name.at, tables[table].name, bytes_size(name)) == 0)
			found = table;
	}
	if (found == TABLE_COUNT)
		error_set(&call->error, -EINVAL,
		          "tail cannot follow '%.*s'; the tables with times are %s",
		          (int)MIN(bytes_size(name), 100), (const char *)name.at,
		          (const char *)names.data);
	buffer_done(&names);
	return found;
}

static int64_t param_time_span(struct call *call, const char *key, int64_t otherwise)
{
	struct bytes value;
	if (!param_string(call, key, &value))
		return otherwise;
	char *text = xstrndup((const char *)value.at, bytes_size(value));
	int64_t span = parse_duration(text);
	if (span == 0)
		error_set(&call->error, -EINVAL,
		          "'%s' must be a duration such as 500ms or 2m, not '%.100s'", key, text);
	free(text);
	return span;
}

/* Those of SELECT *. */
static void send_columns(struct subscription *subscription)
{
	const struct shape *shape = tables[subscription->tail.table].shape;
	struct answer_column columns[SHAPE_MAX_COLUMNS];
	size_t count = 0;
	for (size_t i = 0; i < shape->n_columns; i++) {
		const struct column *column = &shape->columns[i];
		if (column->type == TYPE_ARGS || column->flags & HIDDEN)
			continue;
		subscription->cells[count] =
			column->same_as ? (size_t)shape_find(shape, column->same_as) : i;
		columns[count++] = (struct answer_column){ column->name,
			                                   column->flags & DURATION ? "ns" : NULL };
	}
	subscription->n_columns = count;
	answer_table(subscription->call->answer, columns, count);
}

static bool send_row(void *context, const union cell *row)
{
	const struct subscription *subscription = context;
	const struct table *table = &tables[subscription->tail.table];
	struct answer *answer = subscription->call->answer;
	const union cell *time = row + table->time_column;
	answer_row(answer);
	for (size_t i = 0; i < subscription->n_columns; i++) {
		const struct column *column = &table->shape->columns[subscription->cells[i]];
		union cell cell = row[subscription->cells[i]];
		if (column->flags & ROW_END)
			answer_exact_int(answer, wrapping_add(time[0].integer, time[1].integer));
		else if (column->type == TYPE_TEXT)
			answer_text(answer, cell.text);
		else if (column->type == TYPE_REAL && cell.integer != NULL_INT)
			answer_real(answer, cell.real);
		else
			answer_int(answer, cell.integer);
	}
	return answer_unsent_size(answer) < ROUND_SIZE;
}

static bool skip_row(void *context, const union cell *row)
{
	struct subscription *subscription = context;
	int64_t ts = row[tables[subscription->tail.table].time_column].integer;
	if (subscription->n_skipped++ == 0)
		subscription->first_skipped_ts = subscription->last_skipped_ts = ts;
	subscription->first_skipped_ts = MIN(subscription->first_skipped_ts, ts);
	subscription->last_skipped_ts = MAX(subscription->last_skipped_ts, ts);
	return subscription->n_skipped % SKIPS_PER_ROUND != 0;
}

static void end_skipping(struct subscription *subscription)
{
	if (subscription->n_skipped > 0)
		answer_note(subscription->call->answer,
		            "skipped %" PRId64 " rows with times from %" PRId64 " to %" PRId64
		            ", because the output was read too slowly; sql still has them",
		            subscription->n_skipped, subscription->first_skipped_ts,
		            subscription->last_skipped_ts);
	subscription->n_skipped = 0;
	subscription->is_skipping = false;
}

/* A device that keeps losing data must not bury the rows in notes. */
static void note_new_losses(struct subscription *subscription, int64_t total, bool is_last)
{
	int64_t count = total - subscription->n_losses;
	int64_t now = monotonic_ns();
	bool is_too_soon = subscription->losses_noted_at &&
	                   now - subscription->losses_noted_at < LOSS_NOTE_INTERVAL_NS;
	if (count <= 0 || subscription->tail.table == TABLE_LOSS || (is_too_soon && !is_last))
		return;
	answer_note(subscription->call->answer,
	            "data was lost in the recording (%" PRId64 " %s); doctor has the details",
	            count, count == 1 ? "loss" : "losses");
	subscription->n_losses = total;
	subscription->losses_noted_at = now;
}

/* Returns whether the subscriber has had every row that is ready. */
static bool run_round(struct subscription *subscription, const struct session_record *record)
{
	struct reader *reader = subscription->reader;
	bool is_caught_up = false;
	subscription->tail.take = subscription->is_skipping ? skip_row : send_row;
	answer_hold(subscription->call->answer);
	if (reader_begin(reader) == 0) {
		is_caught_up = tail_run_round(&subscription->tail, reader, record);
		note_new_losses(subscription, reader_count_rows(reader, TABLE_LOSS),
		                record->state != SESSION_LIVE);
	}
	reader_end(reader);
	return is_caught_up;
}

static void follow(struct subscription *subscription)
{
	struct call *call = subscription->call;
	int64_t packets_seen = -1;
	while (call->error.code == 0 && !call->answer->has_failed) {
		sources_sync(&call->service->sources, subscription->session);
		struct session_record record = session_describe(subscription->session);
		bool is_live = record.state == SESSION_LIVE;
		bool is_idle = is_live && record.packets == packets_seen &&
		               !tail_awaits_cpus(&subscription->tail);
		bool is_caught_up = is_idle || run_round(subscription, &record);
		packets_seen = is_caught_up ? record.packets : -1;
		if (is_caught_up) {
			end_skipping(subscription);
			subscription->caught_up_at = monotonic_ns();
		} else if (is_live && subscription->caught_up_at) {
			subscription->is_skipping = monotonic_ns() - subscription->caught_up_at >
			                            subscription->max_lag_ns;
		}
		answer_flush(call->answer);
		if (is_caught_up && !is_live)
			return;
		if (is_caught_up)
			poll(&(struct pollfd){ call->caller->stop_fd, POLLIN, 0 }, 1, POLL_MS);
		if (call->caller->cancelled)
			error_set(&call->error, -ECANCELED, "cancelled");
	}
}

static void start_from_now(struct subscription *subscription)
{
	struct reader *reader = subscription->reader;
	sources_sync(&subscription->call->service->sources, subscription->session);
	if (reader_begin(reader) == 0) {
		tail_memory_ignore_stored(&subscription->tail.memory, reader);
		subscription->n_losses = reader_count_rows(reader, TABLE_LOSS);
	}
	reader_end(reader);
	subscription->caught_up_at = monotonic_ns();
}

static void serve(struct subscription *subscription, bool from_start)
{
	struct call *call = subscription->call;
	bool was_live = session_describe(subscription->session).state == SESSION_LIVE;
	if (!from_start)
		start_from_now(subscription);
	if (call->error.code < 0)
		return;
	send_columns(subscription);
	follow(subscription);
	end_skipping(subscription);
	struct session_record record = session_describe(subscription->session);
	if (call->error.code == 0 && (was_live || !from_start))
		answer_note(call->answer, "session '%.*s' has ended (%s)%s",
		            TEXT_PRINTF(record.name),
		            session_state_name((enum session_state)record.state),
		            was_live ? "" : "; --from-start prints its rows");
}

void method_tail(struct call *call)
{
	enum table_id table = param_table(call);
	bool from_start = param_flag(call, "from_start");
	int64_t patience_ns = param_time_span(call, "patience", DEFAULT_PATIENCE_NS);
	struct subscription subscription = { .call = call };
	subscription.max_lag_ns = param_time_span(call, "max_lag", DEFAULT_MAX_LAG_NS);
	subscription.session = param_session(call);
	if (!subscription.session)
		return;
	subscription.reader =
		reader_new(subscription.session, &call->caller->cancelled, &call->error);
	tail_init(&subscription.tail, table, patience_ns);
	subscription.tail.context = &subscription;
	serve(&subscription, from_start);
	tail_done(&subscription.tail);
	reader_free(subscription.reader);
	session_release(subscription.session);
}
