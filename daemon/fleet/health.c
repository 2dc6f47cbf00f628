#include "daemon/fleet/health.h"

#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "daemon/attach/attachments.h"
#include "daemon/fleet/shipper.h"
#include "sinks/store/summary.h"

struct counted_session {
	int64_t id;
	struct intake intake;
	int64_t has_losses, is_final; /* of their count */
};
MAP_SHAPE(counted_session, 1);

static double seconds(int64_t ns)
{
	return (double)ns / NS_PER_SECOND;
}

static void put_header(struct buffer *text, const char *name, const char *type, const char *help)
{
	buffer_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put_family(struct buffer *text, const char *name, const char *help)
{
	const char *suffix = strrchr(name, '_');
	put_header(text, name, strcmp(suffix, "_total") == 0 ? "counter" : "gauge", help);
}

static void put(struct buffer *text, const char *name, const char *help, double value)
{
	put_family(text, name, help);
	buffer_printf(text, "%s %.16g\n", name, value);
}

/* The size of the valid UTF-8 character that the bytes start with, or 0. */
static size_t character_size(struct bytes bytes)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t size = (size_t)__builtin_clz(~((uint32_t)*bytes.at << 24));
	if (size < 2 || size > 4 || size > bytes_size(bytes))
		return size == 0;
	uint32_t code = *bytes.at & 0x7fU >> size;
	for (size_t i = 1; i < size; i++) {
		if (bytes.at[i] >> 6 != 2)
			return 0;
		code = code << 6 | (bytes.at[i] & 0x3fU);
	}
	return code >= least[size] && code <= 0x10ffff && code >> 11 != 0x1b ? size : 0;
}

/* One byte that is not UTF-8 would make Prometheus refuse the whole page. */
static void put_labelled(struct buffer *text, const char *name, const char *key, struct bytes label,
                         double value)
{
	buffer_printf(text, "%s{%s=\"", name, key);
	for (size_t size; label.at < label.end; label.at += MAX(size, 1)) {
		size = character_size(label);
		if (size == 0 || *label.at < ' ') {
			buffer_printf(text, "\\\\x%02x", *label.at);
			continue;
		}
		buffer_append(text, "\\", *label.at == '"' || *label.at == '\\');
		buffer_append(text, label.at, size);
	}
	buffer_printf(text, "\"} %.16g\n", value);
}

static void raise_to(int64_t *counted, int64_t now, int64_t *total)
{
	*total += MAX(now - *counted, 0);
	*counted = MAX(now, *counted);
}

/* Summarizing a session that has ended would wait for its last sweep, so that is left until then.
 */
static void count_losses(struct health *health, struct counted_session *counted,
                         struct session *session, const struct session_record *record)
{
	bool is_settled = session->is_settled;
	if (record->state != SESSION_LIVE && !is_settled)
		return;
	bool is_from_earlier_run = record->started < health->started_at && !counted->has_losses;
	raise_to(&counted->intake.losses, session_summarize(session).losses,
	         is_from_earlier_run ? &(int64_t){ 0 } : &health->total.losses);
	counted->has_losses = true;
	counted->is_final = is_settled;
}

static void count_intake(struct health *health, int64_t by_state[SESSION_REMOVING + 1])
{
	size_t count;
	struct session **sessions = store_list_sessions(health->service->store, &count);
	struct map kept = MAP_OF(counted_session);
	for (size_t i = 0; i < count; i++) {
		struct session *session = sessions[i];
		struct session_record record = session_describe(session);
		struct counted_session *counted =
			map_put(&kept, map_get(&health->sessions, KEY(session->id)));
		counted->is_final &= counted->intake.bytes == record.input_bytes;
		raise_to(&counted->intake.packets, record.packets, &health->total.packets);
		raise_to(&counted->intake.bytes, record.input_bytes, &health->total.bytes);
		if (!counted->is_final)
			count_losses(health, counted, session, &record);
		by_state[record.state]++;
		session_release(session);
	}
	free(sessions);
	map_done(&health->sessions);
	health->sessions = kept;
}

void health_init(struct health *health, struct service *service)
{
	*health = (struct health){ .service = service,
		                   .sessions = MAP_OF(counted_session),
		                   .started_at = unix_time_ns() -
		                                 (monotonic_ns() - service->started_at) };
	/* What earlier runs stored does not count. */
	count_intake(health, (int64_t[SESSION_REMOVING + 1]){ 0 });
	health->total = (struct intake){ 0 };
}

void health_done(struct health *health)
{
	map_done(&health->sessions);
}

static void put_daemon(struct buffer *text, const struct health *health)
{
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	put_family(text, "gtrace_build_info", "The daemon's version.");
	put_labelled(text, "gtrace_build_info", "version", string_bytes(GTRACE_VERSION), 1);
	put(text, "process_start_time_seconds", "When the daemon started, in Unix time.",
	    seconds(health->started_at));
	put(text, "process_cpu_seconds_total", "User and system CPU time.",
	    (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	            (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
	put(text, "gtrace_clients", "Connections to the control socket.",
	    health->service->n_clients);
	put(text, "gtrace_queries", "Queries that are running.", health->service->n_queries);
}

static void put_intake(struct buffer *text, struct health *health)
{
	int64_t by_state[SESSION_REMOVING + 1] = { 0 };
	count_intake(health, by_state);
	put(text, "gtrace_input_bytes_total", "Bytes of trace stored.",
	    (double)health->total.bytes);
	put(text, "gtrace_packets_total", "Trace packets stored.", (double)health->total.packets);
	put(text, "gtrace_losses_total", "Losses recorded, on the devices or here.",
	    (double)health->total.losses);
	put_family(text, "gtrace_sessions", "Sessions in the store.");
	for (enum session_state state = 0; state < SESSION_REMOVING; state++)
		put_labelled(text, "gtrace_sessions", "state",
		             string_bytes(session_state_name(state)), (double)by_state[state]);
}

static void put_store(struct buffer *text, struct store *store)
{
	struct store_meters meters = store_read_meters(store);
	struct statvfs disk;
	put(text, "gtrace_store_size_bytes", "The size of the store's file.",
	    (double)environment_size(store->environment));
	if (store->limits.max_size)
		put(text, "gtrace_store_limit_bytes", "--max-size.",
		    (double)store->limits.max_size);
	if (statvfs(store->folder, &disk) == 0)
		put(text, "gtrace_store_free_disk_bytes", "Room left on the store's disk.",
		    (double)disk.f_bavail * (double)disk.f_frsize);
	put(text, "gtrace_store_expired_bytes_total", "Bytes that retention has deleted.",
	    (double)meters.expired_bytes);
	put(text, "gtrace_store_full", "1 while the sources are paused for lack of room.",
	    meters.is_full);
	put(text, "gtrace_store_healthy", "0 while the writer is stuck.", store_is_healthy(store));
	put_header(text, "gtrace_commit_duration_seconds", "summary", "Time spent in commits.");
	buffer_printf(text,
	              "gtrace_commit_duration_seconds_sum %.16g\n"
	              "gtrace_commit_duration_seconds_count %.16g\n",
	              seconds(meters.commit_ns), (double)meters.commits);
}

enum { SOURCE_BYTES, SOURCE_LOSSES, SOURCE_SILENCE, SOURCE_LAG, SOURCE_FAMILIES };

/* NAN if it is unknown. */
static double source_value(const struct health *health, const struct source_status *source,
                           int family)
{
	const struct counted_session *counted =
		map_find(&health->sessions, KEY(source->session->id));
	switch (family) {
	case SOURCE_BYTES:
		return (double)source->bytes;
	case SOURCE_LOSSES:
		return (double)MAX(counted ? counted->intake.losses : 0, source->stream.losses);
	case SOURCE_SILENCE:
		return seconds(monotonic_ns() - source->last_read_at);
	default:
		if (source->total_bytes != NULL_INT || source->stream.latest_unix_ns == NULL_INT)
			return NAN;
		return seconds(wrapping_sub(unix_time_ns(), source->stream.latest_unix_ns));
	}
}

static void put_sources(struct buffer *text, const struct health *health)
{
	static const struct {
		const char *name, *help;
	} families[SOURCE_FAMILIES] = {
		{ "gtrace_source_read_bytes_total", "Bytes read from a running source." },
		{ "gtrace_source_losses_total", "Losses in its session." },
		{ "gtrace_source_silence_seconds", "Time since its last byte." },
		{ "gtrace_source_lag_seconds",
		  "The age of its latest event, by the device's clock." },
	};
	size_t count;
	struct source_status *sources = sources_list(&health->service->sources, &count);
	put(text, "gtrace_sources", "Sources that are running.", (double)count);
	for (int family = 0; family < SOURCE_FAMILIES && count > 0; family++) {
		put_family(text, families[family].name, families[family].help);
		for (size_t i = 0; i < count; i++) {
			double value = source_value(health, &sources[i], family);
			if (!isnan(value))
				put_labelled(text, families[family].name, "session",
				             text_bytes(session_describe(sources[i].session).name),
				             value);
		}
	}
	for (size_t i = 0; i < count; i++)
		session_release(sources[i].session);
	free(sources);
}

static void put_attachments(struct buffer *text, struct attachments *attachments)
{
	size_t count;
	struct pool pool = { 0 };
	struct attachment_status *list = attachments_list(attachments, &count, &pool);
	if (count > 0)
		put_family(text, "gtrace_attachment_recording", "1 while the device is recording.");
	for (size_t i = 0; i < count; i++)
		put_labelled(text, "gtrace_attachment_recording", "attachment",
		             text_bytes(list[i].name), strcmp(list[i].state, "recording") == 0);
	free(list);
	pool_done(&pool);
}

static void put_shipper(struct buffer *text, struct shipper *shipper)
{
	struct shipper_status status = shipper_read_status(shipper);
	put(text, "gtrace_clickhouse_up", "0 from a failure to send until sending works again.",
	    status.failure.code == 0);
	put(text, "gtrace_clickhouse_lag_seconds", "What was stored longer ago than this is sent.",
	    seconds(status.lag_ns));
	put(text, "gtrace_clickhouse_pending_sessions", "Sessions that are live, or not all sent.",
	    (double)status.n_pending);
	put(text, "gtrace_clickhouse_rows_total", "Rows sent, with those sent again.",
	    (double)status.totals.rows);
	put(text, "gtrace_clickhouse_sent_bytes_total", "Their compressed size.",
	    (double)status.totals.bytes);
	put(text, "gtrace_clickhouse_failures_total", "Attempts that failed.",
	    (double)status.n_failures);
	put(text, "gtrace_clickhouse_expired_rows_total",
	    "Rows that retention took before they were sent.", (double)status.n_expired);
	put(text, "gtrace_clickhouse_removed_sessions_total",
	    "Sessions removed before they were all sent.", (double)status.n_removed);
}

void health_write(struct health *health, struct buffer *text)
{
	struct service *service = health->service;
	put_daemon(text, health);
	put_intake(text, health);
	put_store(text, service->store);
	put_sources(text, health);
	put_attachments(text, service->attachments);
	if (service->shipper)
		put_shipper(text, service->shipper);
}
