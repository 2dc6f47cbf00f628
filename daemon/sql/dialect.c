/* The statements that Perfetto adds to SQL. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "daemon/sql/engine.h"

/* Their tables and functions are always there, so including one only checks its name. */
static const char *const modules[] = { "android.cpu.cluster_type", "sched.with_context",
	                               "std.gpu.context", "time.conversion" };

const char *skip_blanks(const char *text)
{
	for (;;) {
		if (isspace((unsigned char)*text)) {
			text++;
		} else if (strncmp(text, "--", 2) == 0) {
			text = strchrnul(text, '\n');
		} else if (strncmp(text, "/*", 2) == 0) {
			const char *end = strstr(text + 2, "*/");
			text = end ? end + 2 : text + strlen(text);
		} else {
			return text;
		}
	}
}

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || byte & 0x80;
}

/* A word, a quoted run or one other byte. */
static const char *token_end(const char *token)
{
	const char *end = token;
	if (!*token)
		return end;
	if (strchr("'\"`[", *token)) {
		/* A doubled quote reads as two runs, which end at the same place. */
		do {
			end = strchrnul(end + 1, *token == '[' ? ']' : *token);
			end += *end != '\0';
		} while (*end == *token && *token != '[');
		return end;
	}
	while (is_word_byte(*end))
		end++;
	return end > token ? end : token + 1;
}

static const char *next_token(const char *token)
{
	return skip_blanks(token_end(token));
}

static bool take_word(const char **text, const char *word)
{
	if ((size_t)(token_end(*text) - *text) != strlen(word) ||
	    strncasecmp(*text, word, strlen(word)) != 0)
		return false;
	*text = next_token(*text);
	return true;
}

static const char *statement_end(const char *text)
{
	while (*text && *text != ';')
		text = next_token(text);
	return text;
}

static void include_module(struct engine *engine, const char *text)
{
	const char *end = text;
	while (is_word_byte(*end) || *end == '.' || *end == '*')
		end++;
	char *name = xstrndup(text, (size_t)(end - text));
	struct buffer known = { 0 };
	bool exists = false;
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		exists |= fnmatch(name, modules[i], FNM_CASEFOLD) == 0;
		buffer_printf(&known, "%s%s", i ? ", " : "", modules[i]);
	}
	if (!*name || skip_blanks(end) != engine->rest)
		engine_refuse(
			engine,
			"expected a module's name and a semicolon after INCLUDE PERFETTO MODULE");
	else if (!exists)
		engine_refuse(engine, "unknown module '%s'; gtrace has %s", name,
		              (const char *)known.data);
	buffer_done(&known);
	free(name);
}

static bool execute(struct engine *engine, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

static bool execute(struct engine *engine, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *sql = xvasprintf(format, arguments);
	va_end(arguments);
	bool done = sqlite3_exec(engine->db, sql, NULL, NULL, NULL) == SQLITE_OK;
	if (!done)
		engine_fail(engine, NULL);
	free(sql);
	return done;
}

/* SQLite would accept a view that cannot be run. */
static bool compiles(struct engine *engine, const char *select)
{
	sqlite3_stmt *statement = NULL;
	bool sound = sqlite3_prepare_v2(engine->db, select, -1, &statement, NULL) == SQLITE_OK;
	if (!sound)
		engine_fail(engine, select);
	sqlite3_finalize(statement);
	return sound;
}

/* The columns' types are for Perfetto's documentation, and change no answer. */
static const char *skip_column_list(const char *text)
{
	for (int depth = 0; *text && (depth > 0 || *text == '('); text = next_token(text))
		depth += (*text == '(') - (*text == ')');
	return text;
}

/* What is replaced stays until its successor, which may be made from it, is whole. */
static void replace(struct engine *engine, bool is_view, const char *name, const char *select)
{
	if (!execute(engine, "SAVEPOINT replacing"))
		return;
	bool done = is_view ? execute(engine, "DROP VIEW IF EXISTS %s; CREATE VIEW %s AS %s", name,
	                              name, select)
	                    : execute(engine, "CREATE TABLE _replacement AS %s", select) &&
	                              execute(engine,
	                                      "DROP TABLE IF EXISTS %s; CREATE TABLE %s (_); DROP "
	                                      "TABLE %s;"
	                                      " ALTER TABLE _replacement RENAME TO %s",
	                                      name, name, name, name);
	sqlite3_exec(engine->db,
	             done ? "RELEASE replacing" : "ROLLBACK TO replacing; RELEASE replacing", NULL,
	             NULL, NULL);
}

static void create(struct engine *engine, const char *text, bool is_view, bool replaces)
{
	const char *kind = is_view ? "VIEW" : "TABLE";
	char *name = xstrndup(text, (size_t)(token_end(text) - text));
	text = skip_column_list(next_token(text));
	if (!take_word(&text, "AS") || text >= engine->rest) {
		engine_refuse(engine, "expected a name, AS and a query after CREATE PERFETTO %s",
		              kind);
	} else if (compiles(engine, text)) {
		char *select = xstrndup(text, (size_t)(engine->rest - text));
		if (replaces)
			replace(engine, is_view, name, select);
		else
			execute(engine, "CREATE %s %s AS %s", kind, name, select);
		free(select);
	}
	free(name);
}

bool run_perfetto_statement(struct engine *engine)
{
	const char *text = engine->rest;
	bool includes = take_word(&text, "INCLUDE");
	bool creates = !includes && take_word(&text, "CREATE");
	bool replaces = creates && take_word(&text, "OR") && take_word(&text, "REPLACE");
	if (!(includes || creates) || !take_word(&text, "PERFETTO"))
		return false;
	engine->rest = statement_end(text);
	if (includes && take_word(&text, "MODULE"))
		include_module(engine, text);
	else if (creates && take_word(&text, "TABLE"))
		create(engine, text, false, replaces);
	else if (creates && take_word(&text, "VIEW"))
		create(engine, text, true, replaces);
	else if (includes ||
	         !take_word(&text, "INDEX")) /* SQLite makes the indexes that a query needs. */
		engine_refuse(engine, "%s PERFETTO %.*s is not supported",
		              includes ? "INCLUDE" : "CREATE", (int)(token_end(text) - text), text);
	return true;
}
