#include "daemon/fleet/shipper.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/fleet/backlog.h"
#include "daemon/log.h"
#include "pipeline/base/hash.h"
#include "pipeline/base/time.h"
#include "proto/credentials.h"

/* ClickHouse wants few and large inserts. */
#define COMMITS_PER_ROUND 5
#define MAX_POLL_NS NS_PER_SECOND
#define FIRST_RETRY_NS (100 * NS_PER_MS)
#define MAX_RETRY_NS (30 * NS_PER_SECOND)

struct backoff {
	int64_t not_before, delay;
};

struct parcel {
	int64_t id;
	struct session *session;
	struct shipment *shipment; /* while it is under way */
	int64_t finished_as;       /* a tracker_stamp(), or 0 */
	int64_t caught_up_at;
	int64_t is_removed; /* before it was sent, which the server has yet to be told */
	int64_t has_failed;
	int64_t n_expired; /* rows, as far as that has been reported */
	struct backoff turn;
};
MAP_SHAPE(parcel, 1);

struct shipper {
	struct sources *sources;
	struct route route;
	char *rig;
	pthread_t thread;
	atomic_bool is_stopping;
	int stop_fd;

	struct map parcels;
	struct backlog backlog;
	bool is_open;
	struct backoff opening;

	pthread_mutex_t lock;
	struct shipper_status status;
	int64_t caught_up_at; /* the earliest of the pending parcels' */
	struct survey {
		int64_t at;
		uint64_t stamps; /* a sum, to tell whether any session has changed since */
	} survey, published_survey;
};

static void back_off(struct backoff *backoff)
{
	backoff->delay = MIN(MAX(2 * backoff->delay, FIRST_RETRY_NS), MAX_RETRY_NS);
	backoff->not_before = monotonic_ns() + backoff->delay;
}

/* An outage is logged once for each cause, not for each attempt. */
static void note_failure(struct shipper *shipper, const struct error *error)
{
	shipper->is_open = false;
	if (shipper->is_stopping)
		return;
	if (error->code != shipper->status.failure.code)
		log_warning("Cannot send to ClickHouse, and will keep trying: cause=%s",
		            error->message);
	pthread_mutex_lock(&shipper->lock);
	shipper->status.failure = *error;
	shipper->status.n_failures++;
	pthread_mutex_unlock(&shipper->lock);
}

static bool is_pending(const struct parcel *parcel)
{
	struct session_record record = session_describe(parcel->session);
	return parcel->is_removed || parcel->finished_as != tracker_stamp(&record);
}

static void publish(struct shipper *shipper)
{
	int64_t n_pending = 0;
	int64_t earliest = shipper->survey.at;
	bool has_failure = !shipper->is_open;
	const struct parcel *parcel;
	MAP_FOREACH(parcel, &shipper->parcels) {
		if (!is_pending(parcel))
			continue;
		n_pending++;
		if (!parcel->is_removed && session_describe(parcel->session).packets > 0)
			backlog_add(&shipper->backlog, parcel->session->id);
		earliest = MIN(earliest, parcel->caught_up_at);
		has_failure |= parcel->has_failed;
	}
	backlog_save(&shipper->backlog, shipper->sources->store);
	if (shipper->status.failure.code && !has_failure)
		log_info("Sending to ClickHouse again: server=%s", shipper->status.server);
	pthread_mutex_lock(&shipper->lock);
	shipper->status.n_pending = n_pending;
	shipper->caught_up_at = earliest;
	shipper->published_survey = shipper->survey;
	if (!has_failure)
		shipper->status.failure = (struct error){ 0 };
	pthread_mutex_unlock(&shipper->lock);
}

static void drop_shipment(struct parcel *parcel)
{
	shipment_free(parcel->shipment);
	parcel->shipment = NULL;
}

static void drop_parcel(struct shipper *shipper, struct parcel *parcel)
{
	drop_shipment(parcel);
	session_release(parcel->session);
	map_remove(&shipper->parcels, KEY(parcel->id));
}

static void add_parcel(struct shipper *shipper, struct session *session)
{
	struct parcel *parcel = map_get(&shipper->parcels, KEY(session->id));
	parcel->session = session_retain(session);
	parcel->caught_up_at = session_describe(session).started;
	/* A failure is met again, and reported, in its first round. */
	struct shipment *shipment = shipment_new(&shipper->route, session, &(struct error){ 0 });
	if (shipment) {
		parcel->caught_up_at = shipment->tracker.caught_up_at;
		parcel->n_expired = shipment->tracker.n_expired;
		if (shipment->tracker.is_finished)
			parcel->finished_as = shipment->tracker.ended_as;
	}
	shipment_free(shipment);
}

static void note_removal(struct shipper *shipper, struct parcel *parcel)
{
	struct session_record record = session_describe(parcel->session);
	/* An input without a single packet leaves no session. */
	if (parcel->finished_as || record.packets == 0) {
		drop_parcel(shipper, parcel);
		return;
	}
	drop_shipment(parcel);
	parcel->is_removed = true;
	log_warning("Session removed before it was all sent to ClickHouse: name=%.*s",
	            TEXT_PRINTF(record.name));
	pthread_mutex_lock(&shipper->lock);
	shipper->status.n_removed++;
	pthread_mutex_unlock(&shipper->lock);
}

static uint64_t sum_stamps(struct store *store)
{
	size_t count;
	uint64_t sum = 0;
	struct session **sessions = store_list_sessions(store, &count);
	for (size_t i = 0; i < count; i++) {
		struct session_record record = session_describe(sessions[i]);
		sum += (uint64_t)HASH_OF(sessions[i]->id, tracker_stamp(&record));
		session_release(sessions[i]);
	}
	free(sessions);
	return sum;
}

static void survey(struct shipper *shipper)
{
	size_t count;
	shipper->survey.at = unix_time_ns();
	shipper->survey.stamps = sum_stamps(shipper->sources->store);
	struct session **sessions = store_take_newcomers(shipper->sources->store, &count);
	for (size_t i = 0; i < count; i++) {
		add_parcel(shipper, sessions[i]);
		session_release(sessions[i]);
	}
	free(sessions);

	void **parcels = map_sorted(&shipper->parcels);
	for (size_t i = shipper->parcels.count; i-- > 0;) {
		struct parcel *parcel = parcels[i];
		bool has_changed = is_pending(parcel);
		if (parcel->session->is_removed && !parcel->is_removed)
			note_removal(shipper, parcel);
		else if (has_changed)
			parcel->finished_as = 0;
		else
			parcel->caught_up_at = shipper->survey.at;
	}
	free(parcels);
}

/* A file is soon read to its end, and sweeping it meanwhile may be wasted. */
static bool is_worth_a_round(struct shipper *shipper, const struct parcel *parcel)
{
	size_t count;
	bool is_file_being_read = false;
	struct source_status *sources = sources_list(shipper->sources, &count);
	for (size_t i = 0; i < count; i++) {
		is_file_being_read |=
			sources[i].session == parcel->session && sources[i].total_bytes != NULL_INT;
		session_release(sources[i].session);
	}
	free(sources);
	return !is_file_being_read && session_describe(parcel->session).packets > 0;
}

static void add_totals(struct shipper *shipper, struct parcel *parcel,
                       const struct shipment_totals *totals)
{
	int64_t n_expired = MAX(parcel->shipment->tracker.n_expired - parcel->n_expired, 0);
	parcel->n_expired += n_expired;
	if (n_expired)
		log_warning("Rows expired before they were sent to ClickHouse: name=%.*s "
		            "rows=%" PRId64,
		            TEXT_PRINTF(session_describe(parcel->session).name), n_expired);
	pthread_mutex_lock(&shipper->lock);
	shipper->status.totals.rows += totals->rows;
	shipper->status.totals.bytes += totals->bytes;
	shipper->status.n_expired += n_expired;
	pthread_mutex_unlock(&shipper->lock);
}

/* Returns whether there is more to send at once. */
static bool run_round(struct shipper *shipper, struct parcel *parcel, struct error *error)
{
	if (!parcel->shipment)
		parcel->shipment = shipment_new(&shipper->route, parcel->session, error);
	if (!parcel->shipment)
		return false;
	struct shipment_totals totals = { 0 };
	bool is_caught_up = shipment_advance(parcel->shipment, &totals, error);
	add_totals(shipper, parcel, &totals);
	if (error->code < 0)
		return false;
	const struct tracker *tracker = &parcel->shipment->tracker;
	parcel->caught_up_at = MAX(parcel->caught_up_at, tracker->caught_up_at);
	parcel->has_failed = false;
	parcel->turn = (struct backoff){ 0 };
	if (tracker->is_finished) {
		log_info("Session sent to ClickHouse: name=%.*s",
		         TEXT_PRINTF(session_describe(parcel->session).name));
		parcel->finished_as = tracker->ended_as;
		drop_shipment(parcel);
		return true;
	}
	if (is_caught_up)
		parcel->turn.not_before =
			monotonic_ns() + COMMITS_PER_ROUND * shipper->sources->commit_interval_ns;
	return !is_caught_up;
}

static bool take_turn(struct shipper *shipper, struct parcel *parcel)
{
	struct error error = { 0 };
	bool has_more = false;
	if (!parcel->is_removed)
		has_more = run_round(shipper, parcel, &error);
	else if (shipment_report_removal(&shipper->route, parcel->session, &error) == 0)
		drop_parcel(shipper, parcel);
	if (error.code == 0)
		return has_more;
	/* The next round starts again from the memo. */
	drop_shipment(parcel);
	if (parcel->session->is_removed && !parcel->is_removed)
		return true;
	parcel->has_failed = true;
	back_off(&parcel->turn);
	note_failure(shipper, &error);
	return false;
}

/* Every live session gets a round, and of the others the oldest, which retention will take first.
 */
static bool take_turns(struct shipper *shipper)
{
	bool has_more = false;
	bool has_served_ended = false;
	void **parcels = map_sorted(&shipper->parcels);
	for (size_t i = 0, count = shipper->parcels.count; i < count && shipper->is_open; i++) {
		struct parcel *parcel = parcels[i];
		bool has_ended = session_describe(parcel->session).state != SESSION_LIVE;
		bool is_due = monotonic_ns() >= parcel->turn.not_before ||
		              (has_ended && !parcel->has_failed);
		if (!is_pending(parcel) || !is_due ||
		    (has_ended ? has_served_ended : !is_worth_a_round(shipper, parcel)))
			continue;
		has_served_ended |= has_ended;
		has_more |= take_turn(shipper, parcel);
	}
	free(parcels);
	return has_more;
}

static void open_route(struct shipper *shipper)
{
	struct error error = { 0 };
	if (shipper->is_open || monotonic_ns() < shipper->opening.not_before)
		return;
	if (route_open(&shipper->route, &error) == 0) {
		shipper->is_open = true;
		shipper->opening = (struct backoff){ 0 };
	} else {
		back_off(&shipper->opening);
		note_failure(shipper, &error);
	}
}

static void *ship(void *argument)
{
	struct shipper *shipper = argument;
	pthread_setname_np(pthread_self(), "shipper");
	int poll_ms = (int)(MIN(shipper->sources->commit_interval_ns, MAX_POLL_NS) / NS_PER_MS) + 1;
	while (!shipper->is_stopping) {
		survey(shipper);
		publish(shipper);
		open_route(shipper);
		bool has_more = take_turns(shipper);
		publish(shipper);
		poll(&(struct pollfd){ shipper->stop_fd, POLLIN, 0 }, 1, has_more ? 0 : poll_ms);
	}
	survey(shipper);
	publish(shipper);
	return NULL;
}

/* The URL is in argv, which every user of this machine can read. */
static void blank_out(const char *argument)
{
	if (strchr(argument, '@') || strstr(argument, "password="))
		memset((char *)argument, '*', strlen(argument));
}

struct shipper *shipper_start(struct sources *sources, const struct options *options,
                              struct error *error)
{
	struct shipper *shipper = xcalloc(1, sizeof(*shipper));
	char *credentials = credentials_read(options->clickhouse_credentials, error);
	if (error->code == 0)
		shipper->route.server = clickhouse_new(options->clickhouse_url, credentials,
		                                       &shipper->is_stopping, error);
	free(credentials);
	blank_out(options->clickhouse_url);
	if (error->code < 0) {
		free(shipper);
		return NULL;
	}
	shipper->sources = sources;
	shipper->route.rig = shipper->rig = rig_name(options);
	shipper->route.cancelled = &shipper->is_stopping;
	shipper->route.is_remembered = true;
	shipper->parcels = MAP_OF(parcel);
	shipper->status.server = clickhouse_name(shipper->route.server);
	shipper->status.rig = shipper->rig;
	shipper->stop_fd = eventfd(0, EFD_CLOEXEC);
	pthread_mutex_init(&shipper->lock, NULL);
	survey(shipper);
	shipper->status.n_removed +=
		backlog_load(&shipper->backlog, sources->store, &shipper->parcels);
	publish(shipper);
	log_info("Sending to ClickHouse: server=%s rig=%s", shipper->status.server, shipper->rig);
	int r = pthread_create(&shipper->thread, NULL, ship, shipper);
	if (r != 0) {
		shipper->is_stopping = true;
		error_set(error, -r, "cannot start a thread: %s", strerror(r));
	}
	return shipper;
}

void shipper_stop(struct shipper *shipper)
{
	if (!shipper)
		return;
	if (!atomic_exchange(&shipper->is_stopping, true)) {
		eventfd_write(shipper->stop_fd, 1);
		pthread_join(shipper->thread, NULL);
	}
	struct parcel *parcel;
	MAP_FOREACH(parcel, &shipper->parcels) {
		drop_shipment(parcel);
		session_release(parcel->session);
	}
	map_done(&shipper->parcels);
	backlog_done(&shipper->backlog);
	clickhouse_free(shipper->route.server);
	pthread_mutex_destroy(&shipper->lock);
	close(shipper->stop_fd);
	free(shipper->rig);
	free(shipper);
}

struct shipper_status shipper_read_status(struct shipper *shipper)
{
	uint64_t stamps = sum_stamps(shipper->sources->store);
	pthread_mutex_lock(&shipper->lock);
	struct shipper_status status = shipper->status;
	if (stamps != shipper->published_survey.stamps)
		status.n_pending = MAX(status.n_pending, 1);
	status.lag_ns = status.n_pending ? MAX(unix_time_ns() - shipper->caught_up_at, 0) : 0;
	pthread_mutex_unlock(&shipper->lock);
	return status;
}
