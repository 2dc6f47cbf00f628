/* What the pipeline hands to a sink. A batch must be stored whole or not at all. */
#pragma once

#include "pipeline/model/facts.h"
#include "pipeline/model/sheets.h"

/* Rows of one shape, with the texts in them. */
struct chunk {
	struct chunk *next;
	uint32_t lane;     /* for facts, which are in order of arrival */
	size_t block_rows; /* for facts: how many a stored block should hold */
	union cell *rows;
	size_t count;
	struct pool pool;
};

/* What a pending text stands for. */
#define DEFINITION_COLUMNS(X) X(INT, key) X(TEXT, text)
SHAPE_DECLARE(definition, DEFINITION_COLUMNS);

struct progress {
	int64_t packets;
	int64_t input_bytes;
	int64_t losses;
	int64_t cpus_reported_until;               /* NULL without ftrace */
	int64_t source_offset, source_fingerprint; /* for the sink to fill in */
	int64_t settled_ts; /* a guess at the time before which no more facts will come, or 0 */
};

struct batch {
	struct chunk *facts;
	struct chunk *definitions;
	struct chunk *sheets[SHEET_COUNT]; /* those that changed, whole and in key order */
	size_t size;                       /* roughly, in memory */
	bool drains;                       /* nothing is left in the pipeline's buffers */
	struct progress progress;          /* only if it drains */
};

void chunk_free(struct chunk *chunk);
void batch_free(struct batch *batch);

/* What the pipeline may take before it drains. A drain lets the store commit and the views catch
 * up, at the price of a short block in each lane. */
struct allowance {
	size_t buffered; /* bytes of facts */
	size_t input;    /* bytes of packets */
};

struct sink {
	/* Takes the batch. It may block, which is what pauses a source. */
	void (*write)(struct sink *sink, struct batch *batch);
	/* The input holds another trace: later batches belong to it. */
	void (*next_trace)(struct sink *sink);
	/* Asked at the start, and after each drain. */
	struct allowance (*allowance)(struct sink *sink);
};
