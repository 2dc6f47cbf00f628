#include "daemon/sources/resume.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/sources/coverage.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t claim_ended = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, resumption) claims;

int fail_name_is_taken(const struct text *name, struct error *error)
{
	return error_set(
		error, -EEXIST,
		"there is a session named '%.*s' already, from other bytes; choose another "
		"name, or remove it with `rm`",
		TEXT_PRINTF(name));
}

/* Needs the lock. Waits for an `ingest` whose client has gone, as that is about to end. */
static bool is_claimed(const struct session *first)
{
	for (const struct resumption *claim = LIST_FIRST(&claims); claim;) {
		if (claim->claimed != first) {
			claim = LIST_NEXT(claim, link);
		} else if (*claim->cancelled) {
			pthread_cond_wait(&claim_ended, &lock);
			claim = LIST_FIRST(&claims);
		} else {
			return true;
		}
	}
	return false;
}

/* Returns false if another has it. */
static bool try_claim(struct resumption *resumption, struct session *first)
{
	pthread_mutex_lock(&lock);
	bool is_free = !is_claimed(first);
	if (is_free) {
		resumption->claimed = session_retain(first);
		LIST_INSERT_HEAD(&claims, resumption, link);
	}
	pthread_mutex_unlock(&lock);
	return is_free;
}

void resumption_claim(struct resumption *resumption, struct session *session)
{
	if (!resumption->claimed)
		try_claim(resumption, session);
}

void resumption_done(struct resumption *resumption)
{
	pthread_mutex_lock(&lock);
	if (resumption->claimed)
		LIST_REMOVE(resumption, link);
	pthread_cond_broadcast(&claim_ended);
	pthread_mutex_unlock(&lock);
	session_release(resumption->claimed);
	for (size_t i = 0; i < resumption->n_sessions; i++)
		session_release(resumption->sessions[i]);
	free(resumption->sessions);
	*resumption = (struct resumption){ .cancelled = resumption->cancelled };
}

/* Whether the request could have made a session of that description. */
static bool could_have_made(const struct source_request *request,
                            const struct session_record *record)
{
	struct bytes rest = text_bytes(record->name);
	struct bytes wanted = text_bytes(request->session.name);
	struct bytes start;
	if (!bytes_take(&rest, bytes_size(wanted), &start) ||
	    memcmp(start.at, wanted.at, bytes_size(wanted)) != 0)
		return false;
	if (!request->may_rename)
		return bytes_size(rest) == 0;
	uint64_t number;
	return (bytes_size(rest) == 0 ||
	        (bytes_start_with(rest, "-") && bytes_parse_integer(rest, &number))) &&
	       text_hash(record->labels) == text_hash(request->session.labels);
}

/* The source checks a pipe's bytes as they come. */
static bool may_match(const struct source_request *request, const struct coverage *coverage)
{
	return file_size(request->input) == NULL_INT ||
	       file_starts_with(request->input, coverage, request->cancelled);
}

/* Lists the sessions of the input that began with `first`, if that is the request's input. Gives
 * the last one's coverage. */
static bool gather(struct resumption *resumption, const struct source_request *request,
                   struct session *first, struct coverage *coverage)
{
	if (!coverage_load(first, coverage) || coverage->first_session != first->id ||
	    !may_match(request, coverage))
		return false;
	*ARRAY_PUSH(resumption->sessions, resumption->n_sessions) = session_retain(first);
	size_t count;
	struct session **all = store_list_sessions(first->store, &count);
	for (size_t i = 0; i < count; i++) {
		struct coverage later;
		if (all[i]->id > first->id && session_describe(all[i]).trace_index > 0 &&
		    !all[i]->is_removed && coverage_load(all[i], &later) &&
		    later.first_session == first->id) {
			*ARRAY_PUSH(resumption->sessions, resumption->n_sessions) = all[i];
			*coverage = later;
		} else {
			session_release(all[i]);
		}
	}
	free(all);
	return resumption->n_sessions == 1 || may_match(request, coverage);
}

static void consider(struct resumption *resumption, struct session *first,
                     struct source_request *request, struct error *error)
{
	struct coverage coverage;
	struct session_record record = session_describe(first);
	/* A watched file is its watcher's to resume. */
	if (!could_have_made(request, &record) || record.source_key || first->is_removed)
		return;
	bool is_free = try_claim(resumption, first);
	bool matches = gather(resumption, request, first, &coverage);
	if (matches && is_free) {
		request->resumed = resumption->sessions[resumption->n_sessions - 1];
		return;
	}
	if (*request->cancelled)
		error_set(error, -ECANCELED, "cancelled");
	else if (!is_free && (!request->may_rename || (matches && coverage.size > 0)))
		error_set(error, -EEXIST,
		          "the session '%.*s' is being ingested already; wait for that, or choose "
		          "another name",
		          TEXT_PRINTF(record.name));
	else if (!request->may_rename)
		fail_name_is_taken(record.name, error);
	resumption_done(resumption);
}

int resumption_find(struct resumption *resumption, struct store *store,
                    struct source_request *request, struct error *error)
{
	resumption->cancelled = request->cancelled;
	/* Comparing a pipe with every session before it would hold back a live stream. */
	if (request->may_rename && file_size(request->input) == NULL_INT)
		return 0;
	size_t count;
	struct session **sessions = store_list_sessions(store, &count);
	for (size_t i = count; i-- > 0;) {
		if (!request->resumed && error->code == 0)
			consider(resumption, sessions[i], request, error);
		session_release(sessions[i]);
	}
	free(sessions);
	return error->code;
}
