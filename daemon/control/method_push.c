/* `push`: sends a session to ClickHouse, gives the SQL for its tables, or says how --clickhouse is
 * doing (docs/fleet.md). */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/control/methods.h"
#include "daemon/fleet/shipper.h"
#include "daemon/log.h"
#include "pipeline/base/time.h"

/* NULL if it is absent. */
static const char *param_terminated(struct call *call, const char *key, struct pool *pool)
{
	struct bytes value;
	if (!param_string(call, key, &value))
		return NULL;
	if (memchr(value.at, '\0', bytes_size(value)))
		error_set(&call->error, -EINVAL, "'%s' must not hold a NUL", key);
	return pool_add_terminated(pool, value);
}

static void answer_schema(struct call *call, const char *database, const char *cluster)
{
	if (cluster && !clickhouse_is_plain_name(cluster)) {
		error_set(&call->error, -EINVAL,
		          "a cluster's name is 1 to 64 letters, digits, _ or -");
		return;
	}
	struct buffer sql = { 0 };
	fleet_sql_create(&sql, database, cluster);
	answer_table(call->answer, &(struct answer_column){ "statement", NULL }, 1);
	for (size_t at = 0; at < sql.size; at += strlen((const char *)sql.data + at) + 1) {
		answer_row(call->answer);
		answer_string(call->answer, (const char *)sql.data + at);
	}
	buffer_done(&sql);
}

static void answer_shipper(struct call *call)
{
	static const struct answer_column columns[] = {
		{ "server", NULL },
		{ "rig", NULL },
		{ "state", NULL },
		{ "pending_sessions", NULL },
		{ "lag_ns", "ns" },
		{ "rows", NULL },
		{ "sent_bytes", "bytes" },
		{ "expired_rows", NULL },
		{ "removed_sessions", NULL },
		{ "error", NULL },
	};
	if (!call->service->shipper) {
		error_set(&call->error, -EINVAL,
		          "push needs a URL, such as http://HOST:8123, as the daemon runs without "
		          "--clickhouse");
		return;
	}
	struct shipper_status status = shipper_read_status(call->service->shipper);
	struct answer *answer = call->answer;
	answer_table(answer, columns, ARRAY_SIZE(columns));
	answer_row(answer);
	answer_string(answer, status.server);
	answer_string(answer, status.rig);
	answer_string(answer, status.failure.code ? "retrying"
	                      : status.n_pending  ? "sending"
	                                          : "idle");
	answer_int(answer, status.n_pending);
	answer_int(answer, status.lag_ns);
	answer_int(answer, status.totals.rows);
	answer_int(answer, status.totals.bytes);
	answer_int(answer, status.n_expired);
	answer_int(answer, status.n_removed);
	answer_string(answer, status.failure.code ? status.failure.message : NULL);
}

static void answer_sent(struct call *call, const struct shipment *shipment,
                        const struct shipment_totals *totals, int64_t elapsed)
{
	static const struct answer_column columns[] = {
		{ "rig", NULL },  { "session", NULL },       { "session_id", NULL },
		{ "rows", NULL }, { "sent_bytes", "bytes" }, { "elapsed_ns", "ns" },
	};
	struct answer *answer = call->answer;
	answer_table(answer, columns, ARRAY_SIZE(columns));
	answer_row(answer);
	answer_string(answer, shipment->identity.rig);
	answer_text(answer, shipment->identity.session);
	answer_int(answer, (int64_t)shipment->identity.session_id);
	answer_int(answer, totals->rows);
	answer_int(answer, totals->bytes);
	answer_int(answer, elapsed);
	if (shipment->tracker.n_expired)
		answer_note(answer,
		            "%" PRId64 " earlier rows were not sent, as retention has removed them",
		            shipment->tracker.n_expired);
	if (!shipment->tracker.is_finished)
		answer_note(answer, "the session is live, so this is what it holds so far; push it "
		                    "again when it has ended");
}

/* Two senders would each miss what the other had changed. */
static bool is_being_shipped(struct call *call, struct session *session, const struct route *route)
{
	return call->service->shipper && session_describe(session).state == SESSION_LIVE &&
	       strcmp(shipper_read_status(call->service->shipper).server,
	              clickhouse_name(route->server)) == 0;
}

static void push(struct call *call, struct session *session, struct clickhouse *server)
{
	int64_t began_at = monotonic_ns();
	char *rig = rig_name(call->service->options);
	struct route route = { .server = server,
		               .rig = rig,
		               .cancelled = &call->caller->cancelled };
	struct shipment_totals totals = { 0 };
	if (is_being_shipped(call, session, &route))
		error_set(&call->error, -EBUSY,
		          "the daemon is sending that live session there already; `gtracectl push` "
		          "without a URL shows how far it is");
	sources_sync(&call->service->sources, session);
	struct shipment *shipment = shipment_new(&route, session, &call->error);
	route_open(&route, &call->error);
	while (call->error.code == 0 && !shipment_advance(shipment, &totals, &call->error))
		;
	if (call->error.code == 0) {
		log_info("Session pushed to ClickHouse: name=%.*s server=%s rows=%" PRId64,
		         TEXT_PRINTF(shipment->identity.session), clickhouse_name(server),
		         totals.rows);
		answer_sent(call, shipment, &totals, monotonic_ns() - began_at);
	}
	shipment_free(shipment);
	free(rig);
}

/* Only the client's own credentials go to the client's URL. */
void method_push(struct call *call)
{
	struct pool pool = { 0 };
	const char *url = param_terminated(call, "url", &pool);
	const char *credentials = param_terminated(call, "credentials", &pool);
	const char *cluster = param_terminated(call, "cluster", &pool);
	bool wants_schema = param_flag(call, "schema");
	if (cluster && !wants_schema)
		error_set(&call->error, -EINVAL, "--cluster goes with --schema");
	struct clickhouse *server =
		url && call->error.code == 0
			? clickhouse_new(url, credentials, &call->caller->cancelled, &call->error)
			: NULL;
	struct session *session = server && !wants_schema ? param_session(call) : NULL;
	if (session)
		push(call, session, server);
	else if (call->error.code == 0 && wants_schema)
		answer_schema(call,
		              server ? clickhouse_database(server) : CLICKHOUSE_DEFAULT_DATABASE,
		              cluster);
	else if (call->error.code == 0)
		answer_shipper(call);
	session_release(session);
	clickhouse_free(server);
	pool_done(&pool);
}
