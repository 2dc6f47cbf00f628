/* What the methods that read a window of one session have in common. */
#pragma once

#include "daemon/control/methods.h"
#include "daemon/reports/report.h"

struct query {
	struct call *call;
	struct session *session;
	struct reader *reader;
	struct window window;
	bool is_trimmed;
	/* The request's params as text: numbers in decimal, arrays joined with commas, true as "".
	 */
	struct report_option *options;
	size_t n_options;
	struct pool pool;
};

/* Reads the params session, since, until, last, skip and mark, and sees all that has been sent.
 * Call query_end() whether or not it succeeds. */
int query_begin(struct query *query, struct call *call);
void query_end(struct query *query);

/* For a method that reads several windows in turn: query_begin() is these two together. The query
 * takes a reference to the session, and the mark stands in for the param. */
void query_init(struct query *query, struct call *call);
int query_open(struct query *query, struct session *session, const char *mark);

/* The param as text, or NULL. */
const char *query_option(const struct query *query, const char *key);

/* The answer to a slow client waits on disk. A method that holds nothing but pages while it answers
 * can call this, to wait for the client instead where the session has ended. */
void query_may_pause(struct query *query);

/* Gives a report's table and notes to the client. */
struct answer_sink {
	struct report_sink sink;
	struct answer *answer;
	const struct column *const *columns;
	size_t n_columns;
};

struct answer_sink answer_sink_of(struct answer *answer);
