#include "ctl/schema.h"

#include <stdlib.h>

#include "ctl/request.h"

static void collect_row(struct table *table, const msgpack_object *cells)
{
	struct schema *schema = table->state;
	if (table->n_columns < 2 || cells[0].type != MSGPACK_OBJECT_STR ||
	    cells[1].type != MSGPACK_OBJECT_STR)
		return;
	*ARRAY_PUSH(schema->entries, schema->n_entries) = (struct schema_entry){
		.table = xstrndup(cells[0].via.str.ptr, cells[0].via.str.size),
		.column = xstrndup(cells[1].via.str.ptr, cells[1].via.str.size),
	};
}

int schema_load(struct schema *schema, struct connection *connection, const char *session,
                struct error *error)
{
	static const struct format collector = { .row = collect_row };
	if (schema->n_entries > 0)
		return 0;
	struct request request = { .method = "schema",
		                   .format = &collector,
		                   .format_state = schema };
	params_add_string(&request.params, "session", session);
	int r = request_run(&request, connection, error);
	if (r < 0)
		schema_done(schema);
	return r;
}

void schema_done(struct schema *schema)
{
	for (size_t i = 0; i < schema->n_entries; i++) {
		free(schema->entries[i].table);
		free(schema->entries[i].column);
	}
	free(schema->entries);
	*schema = (struct schema){ 0 };
}
