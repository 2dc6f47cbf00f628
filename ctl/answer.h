/* Turns the notifications of one request into tables, notes and progress. */
#pragma once

#include "ctl/format.h"

/* Set the first four members and zero the rest. */
struct answer {
	const struct format *format;
	void *format_state;
	bool is_stream;
	bool is_report;
	struct table table; /* open while it has columns */
	size_t n_tables;
	struct buffer held_notes; /* each ended by a NUL */
};

/* Ignores a notification that it does not know. Returns false for one that is malformed. */
bool answer_take(struct answer *answer, const msgpack_object *name, const msgpack_object *params);

/* For a table that the client makes. It takes the columns, which are an array to free. */
void answer_begin_table(struct answer *answer, struct column *columns, size_t count);
void answer_add_row(struct answer *answer, const msgpack_object *cells);

/* Ends the last table and writes out all that is held. */
void answer_finish(struct answer *answer);
