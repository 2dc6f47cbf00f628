/* One client's SQL: SQLite over virtual tables that read the store, and a scratch database for what
 * the client creates. For one thread. */
#pragma once

#include <sqlite3.h>

#include "sinks/store/arg_set.h"

struct engine {
	sqlite3 *db;
	const atomic_bool *cancelled;
	struct error error;         /* of the script that is running */
	struct reader *reader;      /* of the session last used */
	int64_t read_from, read_to; /* the times that the statement has asked for */
	bool is_grouping_entities;  /* and no join has come under that yet */
	struct arg_set extracted;   /* by extract_arg */

	/* The script. */
	char *text;
	const char *statement_start;
	const char *rest;
	bool has_written; /* to the scratch database, so it cannot be run again */
};

/* Once, before any engine. Large sorts and created tables spill to the folder. */
void sql_init(const char *folder);

struct engine *engine_new(const atomic_bool *cancelled, struct error *error);
void engine_free(struct engine *engine);

/* Every statement of a script sees the session as of one moment. End it even if this fails. */
int engine_begin(struct engine *engine, struct session *session, struct bytes script);
/* The next statement for the caller to step through, or NULL at the end or on failure. */
sqlite3_stmt *engine_next(struct engine *engine);
/* Finalizes it. Returns how many losses lie in the times that it read. */
int64_t engine_finish(struct engine *engine, sqlite3_stmt *statement);
int engine_end(struct engine *engine, struct error *error);

/* Calls back with each column of each table, hidden ones aside, a table at a time. */
void engine_list_columns(struct engine *engine,
                         void (*visit)(void *context, const char *table, const char *column),
                         void *context);

/* For the parts of the engine. */

/* Makes SQLite's last error the script's, with its line. `statement` is the text that was compiled,
 * if that is part of the script. Returns the error's code. */
int engine_fail(struct engine *engine, const char *statement);
int engine_refuse(struct engine *engine, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

static inline void engine_note_window(struct engine *engine, int64_t from, int64_t to)
{
	engine->read_from = MIN(engine->read_from, from);
	engine->read_to = MAX(engine->read_to, to);
}

/* Bounds how much one script may make SQLite hold. */
void heap_install(void);
void heap_begin_script(void);
/* Fails if the script has been refused memory, since what it read after that may be wrong. */
int heap_check(struct error *error);

int register_tables(struct engine *engine);
int register_args(struct engine *engine);
int register_functions(struct engine *engine);
int create_views(struct engine *engine);
bool is_built_in(const char *name);
/* The nth table or view that is built in, or NULL. */
const char *built_in_name(size_t nth);

/* If the script goes on with a statement of Perfetto's own, runs it and returns true. */
bool run_perfetto_statement(struct engine *engine);
/* Past white space and comments. */
const char *skip_blanks(const char *text);
