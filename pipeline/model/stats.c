#include "pipeline/model/stats.h"

#include "pipeline/base/map.h"
#include "pipeline/model/sheets.h"

#define STAT_AS_INFO(name, severity, indexed, description) \
	{ TEXT_LITERAL(#name), TEXT_LITERAL(#severity), indexed, TEXT_LITERAL(description) },

const struct stat_info stat_infos[STAT_COUNT] = { STATS(STAT_AS_INFO) };

int64_t *stat_value(struct map *counts, enum stat_id stat, int64_t index)
{
	struct stat_count *count = map_get(counts, KEY(text_hash(&stat_infos[stat].name), index));
	return &count->value;
}
