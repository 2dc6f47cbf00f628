/* Metrics as the client holds them, from the daemon or from a saved file. */
#pragma once

#include "ctl/answer.h"
#include "ctl/arguments.h"

enum { EXIT_GATE_FAILED = 3, EXIT_GATE_INCONCLUSIVE = 4 };

struct sample {
	char *session, *metric;
	char *subject, *unit; /* or NULL */
	msgpack_object value; /* a number, or nil */
	int64_t since, until; /* from the daemon only */
	bool is_lossy;
};

struct samples {
	struct sample *items;
	size_t count;
};

/* Asks for the metrics that match the globs, which are separated by commas. `runs` may be NULL. */
int samples_fetch(struct samples *samples, const struct arguments *arguments, const char *globs,
                  const char *runs, struct error *error);
/* From what `metrics` wrote as JSON or JSON lines. */
int samples_load(struct samples *samples, const char *path, struct error *error);
void samples_done(struct samples *samples);

/* The operands from `first` on, separated by commas, to free. NULL if there are none. */
char *join_globs(const struct arguments *arguments, size_t first);

/* Starts a table with those columns. One whose name starts with '~' is in the unit of its row. */
void gate_table_begin(struct answer *answer, const struct format *format, const char *const *names,
                      size_t count);
void gate_table_row(struct answer *answer, const char *unit, const msgpack_object *cells);

/* NULL and NaN give nil. */
msgpack_object string_cell(const char *string);
msgpack_object real_cell(double value);
msgpack_object count_cell(size_t count);
