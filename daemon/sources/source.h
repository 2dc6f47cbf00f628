/* A source reads one input through the pipeline into the store, on the thread that runs it. Each
 * trace in the input becomes a session. */
#pragma once

#include "daemon/sources/sources.h"

struct source_request {
	int input;
	const atomic_bool *cancelled;
	int stop_fd; /* becomes readable when that is set */
	struct session_record session;
	bool may_rename;
	bool keeps_raw;         /* the input's own bytes too */
	bool cancel_is_its_end; /* so the session is then complete, not interrupted */
	bool is_resumable;      /* so its sessions get a coverage */
	/* A session to carry on with, or NULL. A file must be known to start with its coverage. */
	struct session *resumed;

	/* These are optional, and called on the source's thread. */
	void (*on_session)(void *context, struct session *session);             /* as each begins */
	void (*on_progress)(void *context, const struct source_status *status); /* ten a second */
	/* At the end of a file: whether to wait for it to grow. */
	bool (*follows)(void *context);
	/* At the end of the input. Setting -ECANCELED makes the session interrupted, not complete.
	 */
	void (*on_end)(void *context, struct error *error);
	void *context;
};

struct source_result {
	struct session **sessions;
	size_t n_sessions;
	int64_t bytes;           /* read */
	bool was_stored_already; /* all of it, so it lists no session */
	bool file_grew;
	bool file_was_replaced; /* cut or overwritten while it was followed */
};

/* Returns once every session is stored and swept. Even after a failure, the result lists those that
 * were kept: an input without a single packet leaves none. */
int source_run(struct sources *sources, const struct source_request *request,
               struct source_result *result, struct error *error);

/* Logs how it went, and releases the sessions. */
void source_result_done(struct source_result *result, const struct source_request *request,
                        const struct error *error);

/* NULL unless it is a regular file. */
int64_t file_size(int fd);

/* Tells whether a file still has the bytes that it had before `offset`, from the first and last
 * few. */
int64_t file_fingerprint(int fd, int64_t offset);
