/* Writes one client's answers: tables, notes and responses (docs/protocol.md). For the thread that
 * serves the client. After a failure it drops everything, and has_failed says so. */
#pragma once

#include <stdatomic.h>

#include "pipeline/base/error.h"
#include "pipeline/base/shape.h"
#include "proto/control.h"

struct answer {
	int socket;
	const char *folder; /* for the spool */
	uint32_t request;
	bool has_failed;
	bool is_spool_full;
	bool is_held; /* nothing is sent until answer_flush() */

	struct buffer out; /* whole messages */
	struct buffer rows;
	msgpack_packer out_packer, row_packer;
	size_t n_rows, n_columns;
	size_t row_start; /* in `rows` */

	/* For the thread that times the request. */
	_Atomic int64_t waited_ns;             /* for the client to read, in all */
	_Atomic int64_t waiting_since;         /* or 0 */
	const char *_Atomic cancelled_because; /* replaces the error of a cancelled request */

	/* Asked before waiting for a slow client. If it says no, output goes to the spool
	 * meanwhile. */
	bool (*may_wait)(void *context);
	void *context;
	/* Asked before a failure is sent. If it says yes, nothing is. */
	bool (*takes_failure)(struct answer *answer, const struct error *error);
	bool has_sent; /* anything, since this was cleared */
	int spool;
	off_t spool_written, spool_sent;
};

struct answer_column {
	const char *name;
	const char *unit; /* "ns", "bytes", "unix_ns" or NULL */
};

void answer_init(struct answer *answer, int socket, const char *folder);
void answer_done(struct answer *answer);

void answer_table(struct answer *answer, const struct answer_column *columns, size_t count);
/* Starts a row, whose cells must all follow. */
void answer_row(struct answer *answer);
/* Of the cells so far, packed. */
static inline size_t answer_row_size(const struct answer *answer)
{
	return answer->rows.size - answer->row_start;
}
/* Takes back the row that was started last. */
void answer_drop_row(struct answer *answer);
void answer_null(struct answer *answer);
void answer_exact_int(struct answer *answer, int64_t value);
void answer_real(struct answer *answer, double value);
void answer_bytes(struct answer *answer, struct bytes text);
void answer_blob(struct answer *answer, struct bytes blob);
/* These take NULL. */
void answer_int(struct answer *answer, int64_t value);
void answer_text(struct answer *answer, const struct text *text);
void answer_string(struct answer *answer, const char *string);

void answer_note(struct answer *answer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Dropped if the client is behind. `total` may be NULL. */
void answer_progress(struct answer *answer, int64_t bytes, int64_t total, int64_t packets);

/* Starts the response to a request that succeeded: pack its result with the packer returned. */
msgpack_packer *answer_result(struct answer *answer);
void answer_error(struct answer *answer, const struct error *error);
/* Drops all that was written, if none of it has been sent. */
bool answer_take_back(struct answer *answer);
/* Keeps what follows in memory until answer_flush(), so that writing it never waits. The caller
 * bounds it by answer_unsent_size(). */
void answer_hold(struct answer *answer);
size_t answer_unsent_size(const struct answer *answer);
/* Waits until the client has taken everything. */
void answer_flush(struct answer *answer);
