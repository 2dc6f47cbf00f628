/* `push` (docs/fleet.md). The user's credentials are read here, and sent along with the URL. */
#include <stdlib.h>

#include "ctl/arguments.h"
#include "proto/credentials.h"

static const struct option_spec option_credentials = {
	"credentials", "FILE", .help = "Read USER:PASSWORD from this file"
};
static const struct option_spec option_schema = {
	"schema", .help = "Only print the SQL that makes the tables", .param = "schema"
};
static const struct option_spec option_cluster = { "cluster", "NAME",
	                                           "With --schema: shard them over this cluster",
	                                           .param = "cluster" };

static void print_statement(struct table *table, const msgpack_object *cells)
{
	if (cells->type == MSGPACK_OBJECT_STR)
		buffer_printf(table->out, "%.*s;\n", (int)cells->via.str.size, cells->via.str.ptr);
}

static int run_push(const struct arguments *arguments, struct error *error)
{
	static const struct format script = { .name = "script", .row = print_statement };
	struct request request = { 0 };
	if (option_value(arguments, &option_schema) && !option_value(arguments, &option_format))
		request.format = &script;
	if (arguments->n_operands > 0) {
		char *credentials =
			credentials_read(option_value(arguments, &option_credentials), error);
		if (error->code < 0)
			return error->code;
		params_add_string(&request.params, "url", arguments->operands[0]);
		params_add_string(&request.params, "credentials", credentials);
		free(credentials);
	}
	return command_call(arguments, &request, error);
}

const struct command push_command = {
	.name = "push",
	.synopsis = "[URL]",
	.summary = "Send a session to ClickHouse",
	.details = "URL is the server's HTTP interface. The tables are made if need be, in the\n"
		   "database 'gtrace' or the URL's ?database=NAME. Pushing again is harmless.\n"
		   "Without --credentials, $CLICKHOUSE_USER and $CLICKHOUSE_PASSWORD are used.\n"
		   "Without a URL, it shows how `gtraced --clickhouse` is doing.",
	.examples = "gtracectl push http://localhost:8123 --session nightly\n"
		    "# the tables for a sharded cluster\n"
		    "gtracectl push --schema --cluster lab > gtrace.sql",
	.options = OPTIONS(&option_credentials, &option_schema, &option_cluster),
	.max_operands = 1,
	.run = run_push,
};
