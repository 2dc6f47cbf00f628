#include "pipeline/model/batch.h"

#include <stdlib.h>

SHAPE_DEFINE(definition, DEFINITION_COLUMNS, 1);

void chunk_free(struct chunk *chunk)
{
	while (chunk) {
		struct chunk *next = chunk->next;
		pool_done(&chunk->pool);
		free(chunk->rows);
		free(chunk);
		chunk = next;
	}
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	chunk_free(batch->facts);
	chunk_free(batch->definitions);
	for (size_t i = 0; i < SHEET_COUNT; i++)
		chunk_free(batch->sheets[i]);
	free(batch);
}
