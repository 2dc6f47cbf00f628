#include "daemon/fleet/shipment.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/fleet/runs.h"
#include "pipeline/base/hash.h"
#include "pipeline/base/time.h"
#include "sinks/store/memo.h"

/* Before compression. Much smaller inserts cost the server merges, and larger ones memory. */
#define BATCH_SIZE (24 * MIB)

/* Before other sessions get a turn. */
#define MAX_ROUNDS 16

/* Read on one thread, and then perhaps delivered on another, which leaves the tracker alone. */
struct round {
	struct shipment *shipment;
	struct shipment_totals *totals;
	struct error error;
	int64_t began_at;
	int64_t version;
	struct buffer memo; /* the tracker, from before it counted these rows as sent */
	struct rowbinary bodies[FLEET_TABLE_COUNT];
	struct withdrawal {
		size_t table;
		int64_t part, first_row;
	} * withdrawals;
	size_t n_withdrawals;
	struct fleet_session description;
	struct pool pool;
	bool is_caught_up;
};

char *rig_name(const struct options *options)
{
	char host[HOST_NAME_MAX + 1] = "";
	gethostname(host, sizeof(host));
	return xasprintf("%s", options->rig ? options->rig : host);
}

int route_open(const struct route *route, struct error *error)
{
	const char *database = clickhouse_database(route->server);
	char *question = xasprintf("EXISTS TABLE `%s`.sessions", database);
	struct buffer sql = { 0 };
	if (!clickhouse_ask(route->server, question, error))
		fleet_sql_create(&sql, database, NULL);
	for (size_t at = 0; at < sql.size; at += strlen((const char *)sql.data + at) + 1)
		clickhouse_run(route->server, (const char *)sql.data + at, error);
	buffer_done(&sql);
	free(question);
	return error->code;
}

static int64_t hash_string(const char *string)
{
	return (int64_t)hash_bytes(string_bytes(string));
}

/* Names and the store's own ids are both used again after `rm`, but not at the same moment. */
static struct fleet_identity identity_of(const struct route *route, struct session *session)
{
	struct session_record record = session_describe(session);
	int64_t id = HASH_OF(hash_string(route->rig), session->id, record.started);
	return (struct fleet_identity){ route->rig, record.name, record.labels,
		                        (uint64_t)id & INT64_MAX, record.started };
}

struct shipment *shipment_new(const struct route *route, struct session *session,
                              struct error *error)
{
	struct shipment *shipment = xcalloc(1, sizeof(*shipment));
	shipment->route = route;
	shipment->session = session_retain(session);
	shipment->identity = identity_of(route, session);
	tracker_init(&shipment->tracker,
	             HASH_OF(hash_string(clickhouse_name(route->server)),
	                     (int64_t)shipment->identity.session_id),
	             shipment->identity.started);
	if (!route->is_remembered || tracker_load(&shipment->tracker, session, error) == 0)
		return shipment;
	shipment_free(shipment);
	return NULL;
}

void shipment_free(struct shipment *shipment)
{
	if (!shipment)
		return;
	tracker_done(&shipment->tracker);
	session_release(shipment->session);
	free(shipment);
}

/* If the server has heard of the session, it may hold more rows than there now are. */
static int begin(struct shipment *shipment, struct error *error)
{
	struct clickhouse *server = shipment->route->server;
	char *question = fleet_sql_count_session(clickhouse_database(server), &shipment->identity);
	shipment->was_on_server = clickhouse_ask(server, question, error) > 0;
	free(question);
	for (size_t i = 0; i < shipment->tracker.n_cursors; i++)
		shipment->tracker.cursors[i].n_on_server = shipment->was_on_server ? INT64_MAX : 0;
	shipment->has_begun = true;
	return error->code;
}

static struct rowbinary *body_of(struct round *round, size_t table)
{
	struct rowbinary *body = &round->bodies[table];
	if (!body->table.name)
		rowbinary_init(body, table, &round->shipment->identity, round->version);
	return body;
}

static void withdraw_from(struct round *round, size_t table, int64_t part, int64_t row)
{
	*ARRAY_PUSH(round->withdrawals, round->n_withdrawals) =
		(struct withdrawal){ table, part, row };
}

static bool fill_metrics(struct round *round, struct reader *reader)
{
	struct shipment *shipment = round->shipment;
	struct map shrunk = MAP_OF(sent_run);
	bool is_done =
		runs_fill(&(struct runs_request){ .reader = reader,
	                                          .error = &round->error,
	                                          .identity = &shipment->identity,
	                                          .ended_as = shipment->tracker.ended_as,
	                                          .sent = &shipment->tracker.runs,
	                                          .server_may_have_more = shipment->was_on_server,
	                                          .body = body_of(round, FLEET_METRICS),
	                                          .limit = BATCH_SIZE,
	                                          .shrunk = &shrunk });
	const struct sent_run *run;
	MAP_FOREACH(run, &shrunk)
		withdraw_from(round, FLEET_METRICS, run->part, run->n_rows);
	map_done(&shrunk);
	return is_done;
}

static void fill_bodies(struct round *round, struct reader *reader)
{
	struct tracker *tracker = &round->shipment->tracker;
	round->is_caught_up = fill_metrics(round, reader);
	size_t room = BATCH_SIZE - MIN(round->bodies[FLEET_METRICS].raw_size, BATCH_SIZE);
	for (size_t i = 0; i < tracker->n_cursors; i++) {
		struct cursor *cursor = &tracker->cursors[i];
		struct rowbinary *body = body_of(round, cursor->table);
		size_t before = body->raw_size;
		round->is_caught_up &=
			cursor_fill(cursor, reader, body, before + room, &tracker->n_expired);
		room -= MIN(body->raw_size - before, room);
		if (cursor->n_on_server > cursor->n_rows)
			withdraw_from(round, cursor->table, cursor->view, cursor->n_rows);
		cursor->n_on_server = cursor->n_rows;
	}
}

static struct fleet_session describe(const struct session_record *record, const struct text *state)
{
	struct fleet_session description;
	row_set_null(&fleet_session_shape, &description);
	description.state = state;
	description.origin = record->origin;
	description.packets = record->packets;
	description.input_bytes = record->input_bytes;
	description.is_sent = false;
	return description;
}

static struct round *read_round(struct shipment *shipment, struct shipment_totals *totals)
{
	struct round *round = xcalloc(1, sizeof(*round));
	round->shipment = shipment;
	round->totals = totals;
	round->began_at = unix_time_ns();
	struct session_record record = session_describe(shipment->session);
	struct reader *reader =
		reader_new(shipment->session, shipment->route->cancelled, &round->error);
	if (reader_begin(reader) == 0) {
		round->version = tracker_take_news(&shipment->tracker, reader, &record);
		if (shipment->route->is_remembered)
			tracker_pack(&shipment->tracker, &round->memo);
		fill_bodies(round, reader);

		const char *state = session_state_name((enum session_state)record.state);
		round->description = describe(&record, pool_add_string(&round->pool, state));
		round->description.start_ts = reader_origin(reader);
		round->description.end_ts = reader_bounds(reader).end_ts;
		round->description.losses = reader_count_rows(reader, TABLE_LOSS);
		/* A push cannot know which of those an earlier one had sent. */
		if (shipment->route->is_remembered || !shipment->was_on_server ||
		    shipment->tracker.n_expired == 0)
			round->description.rows_expired = shipment->tracker.n_expired;
	}
	reader_free(reader);
	return round;
}

static void save(const struct shipment *shipment, const struct buffer *memo, struct error *error)
{
	struct bytes value = buffer_bytes(memo);
	struct session *session = shipment->session;
	if (!shipment->route->is_remembered || error->code < 0)
		return;
	memo_set(session->store, MEMO_SHIPPED, session->id, &value, error);
	if (session->is_removed)
		memo_set(session->store, MEMO_SHIPPED, session->id, NULL, error);
}

static int insert(struct clickhouse *server, struct rowbinary *body, struct error *error)
{
	char *statement = fleet_sql_insert(clickhouse_database(server), &body->table);
	clickhouse_insert(server, statement, rowbinary_finish(body), error);
	free(statement);
	return error->code;
}

static void send_description(const struct route *route, const struct fleet_identity *identity,
                             const struct fleet_session *description, int64_t version,
                             struct error *error)
{
	struct rowbinary body = { 0 };
	rowbinary_init(&body, FLEET_SESSIONS, identity, version);
	rowbinary_add(&body, 0, description);
	insert(route->server, &body, error);
	rowbinary_done(&body);
}

static void update_description(struct round *round)
{
	struct shipment *shipment = round->shipment;
	const struct fleet_session *row = &round->description;
	uint64_t hash = (uint64_t)HASH_OF(text_hash(row->state), row->packets, row->input_bytes,
	                                  row->rows_expired, row->is_sent, round->version);
	if (hash != shipment->description_sent)
		send_description(shipment->route, &shipment->identity, row, round->version,
		                 &round->error);
	shipment->description_sent = hash;
}

static void send_rows(struct round *round)
{
	struct clickhouse *server = round->shipment->route->server;
	for (size_t table = FLEET_TABLE_COUNT; table-- > 0;) {
		struct rowbinary *body = &round->bodies[table];
		if (body->n_rows == 0 || insert(server, body, &round->error) < 0)
			continue;
		round->totals->rows += body->n_rows;
		round->totals->bytes += (int64_t)body->frames.size;
	}
	for (const struct withdrawal *tail = round->withdrawals;
	     tail < round->withdrawals + round->n_withdrawals; tail++) {
		char *statement = fleet_sql_withdraw(
			clickhouse_database(server), &round->bodies[tail->table].table,
			&round->shipment->identity, fleet_row_key(tail->part, tail->first_row),
			fleet_row_key(tail->part + 1, 0), round->version);
		clickhouse_run(server, statement, &round->error);
		free(statement);
	}
}

static bool has_rows(const struct round *round)
{
	for (size_t table = 0; table < FLEET_TABLE_COUNT; table++)
		if (round->bodies[table].n_rows > 0)
			return true;
	return false;
}

static void *deliver(void *argument)
{
	struct round *round = argument;
	struct shipment *shipment = round->shipment;
	/* First, since what the rows rest on must be known even if we die sending them. */
	if (has_rows(round) || shipment->is_memo_behind)
		save(shipment, &round->memo, &round->error);
	shipment->is_memo_behind = has_rows(round);
	if (!shipment->description_sent && !shipment->was_on_server)
		update_description(round);
	send_rows(round);
	return NULL;
}

static void note_caught_up(struct round *round)
{
	struct tracker *tracker = &round->shipment->tracker;
	round->description.is_sent = tracker->ended_as != 0;
	update_description(round);
	tracker->caught_up_at = round->began_at;
	tracker->is_finished = tracker->ended_as != 0;
	if (!tracker->is_finished)
		return;
	round->memo.size = 0;
	tracker_pack(tracker, &round->memo);
	save(round->shipment, &round->memo, &round->error);
}

static void end_round(struct round *round, struct error *error)
{
	if (round->error.code < 0)
		error_set(error, round->error.code, "%s", round->error.message);
	for (size_t table = 0; table < FLEET_TABLE_COUNT; table++)
		rowbinary_done(&round->bodies[table]);
	free(round->withdrawals);
	buffer_done(&round->memo);
	pool_done(&round->pool);
	free(round);
}

bool shipment_advance(struct shipment *shipment, struct shipment_totals *totals,
                      struct error *error)
{
	if (!shipment->has_begun && begin(shipment, error) < 0)
		return false;
	struct round *round = read_round(shipment, totals);
	pthread_t sender;
	for (size_t count = 1;
	     count < MAX_ROUNDS && !round->is_caught_up && round->error.code == 0 &&
	     error->code == 0 && pthread_create(&sender, NULL, deliver, round) == 0;
	     count++) {
		struct round *next = read_round(shipment, totals);
		pthread_join(sender, NULL);
		end_round(round, error);
		round = next;
	}
	if (error->code == 0 && round->error.code == 0)
		deliver(round);
	bool is_caught_up = round->is_caught_up && error->code == 0 && round->error.code == 0;
	if (is_caught_up)
		note_caught_up(round);
	end_round(round, error);
	return is_caught_up && error->code == 0;
}

int shipment_report_removal(const struct route *route, struct session *session, struct error *error)
{
	struct session_record record = session_describe(session);
	struct fleet_identity identity = identity_of(route, session);
	struct fleet_session description = describe(&record, TEXT("removed"));
	send_description(route, &identity, &description, INT64_MAX, error);
	return error->code;
}
