#include "pipeline/decode/names.h"

#include "pipeline/base/hash.h"
#include "pipeline/decode/output.h"

MAP_SHAPE(name, 2);

void names_reset(struct names *names, int64_t scope)
{
	map_done(&names->map);
	pool_done(&names->pool);
	*names = (struct names){ .map = MAP_OF(name), .scope = scope };
}

static int64_t pending_key(const struct names *names, const struct name *name, int64_t part)
{
	return HASH_OF(names->scope, name->table, name->iid, part);
}

struct name *names_find(const struct names *names, enum name_table table, uint64_t iid)
{
	struct name *name = map_find(&names->map, KEY(table, (int64_t)iid));
	return name && !name->early_uses ? name : NULL;
}

struct name *names_use(struct names *names, enum name_table table, uint64_t iid, int64_t ts)
{
	struct name *name = map_find(&names->map, KEY(table, (int64_t)iid));
	if (name && !name->early_uses)
		return name;
	if (!name) {
		name = map_get(&names->map, KEY(table, (int64_t)iid));
		name->first_use_ts = ts;
		for (int64_t part = 0; part < NAME_PARTS; part++) {
			uint8_t text[PENDING_TEXT_SIZE];
			pending_text_write(text, pending_key(names, name, part));
			name->parts[part] = pool_add(&names->pool, bytes_of(text, sizeof(text)));
		}
	}
	name->early_uses++;
	name->first_use_ts = MIN(name->first_use_ts, ts);
	return name;
}

int64_t names_define(struct names *names, struct output *output, const struct name *name)
{
	struct name *entry = map_get(&names->map, KEY(name->table, name->iid));
	int64_t early_uses = entry->early_uses;
	if (early_uses) {
		for (int64_t part = 0; part < NAME_PARTS; part++)
			output_define(output, pending_key(names, name, part), name->parts[part]);
		output_recheck(output, FACT_RECHECK_ALL, entry->first_use_ts);
	}
	*entry = (struct name){ .table = name->table, .iid = name->iid, .number = name->number };
	for (size_t part = 0; part < NAME_PARTS; part++)
		entry->parts[part] = pool_add_text(&names->pool, name->parts[part]);
	return early_uses;
}
