/* A view is a fold over facts in time order, run a segment at a time in one of two ways:
 *
 * - A sweep keeps no timed rows. It yields what cannot be had again from the segment alone: the
 *   state at its end, the changes to entities, and the changes to rows of earlier segments.
 * - A replay starts from the state that the sweep saved, and yields the rows of one table.
 *
 * A sweep also yields tallies: sums over the segment's facts, which let reports skip its rows.
 *
 * A view is written once for both. It must depend on nothing but its ledgers and its facts. */
#pragma once

#include "pipeline/base/map.h"
#include "pipeline/model/batch.h"
#include "pipeline/model/stats.h"
#include "pipeline/model/tables.h"

#define NO_ROW (-1)
#define SWEEP VIEW_TABLE_COUNT

/* Sets one cell of an entity, or of a timed row from an earlier segment. */
#define PATCH_COLUMNS(X) X(INT, row, .coding = DELTA) X(INT, column) X(INT, value) X(TEXT, text)
SHAPE_DECLARE(patch, PATCH_COLUMNS);

/* Ledgers hold all of a view's state. These are common to the views; their own follow. */
enum { LEDGER_STATS, LEDGER_UPIDS, LEDGER_TRACKS, LEDGER_ENCLOSING, FIRST_OWN_LEDGER };
#define MAX_LEDGERS 12
#define MAX_TALLIES 5

/* The last tally is common too: the threads or processes that the segment's rows may belong to. */
#define TALLY_OWNERS (MAX_TALLIES - 1)
#define OWNER_COLUMNS(X) X(INT, id, .coding = DELTA)
SHAPE_DECLARE(owner, OWNER_COLUMNS);

struct ledger_type {
	const struct shape *shape;
	/* It has no bound, so once large its entries move out of the checkpoints into the store.
	 * Use it through ledger_find() and its kin. */
	bool spills;
};

struct ledger {
	struct map entries;
	struct map removed; /* keys that the store still has */
	bool spills;
	int64_t spilled_in; /* the latest segment that spilled it, or -1 */
};

/* Running from the start of the session. */
struct totals {
	int64_t rows[VIEW_TABLE_COUNT];
	int64_t process_facts[2];  /* starts and ends */
	int64_t first_ts, last_ts; /* the trace's bounds, as far as this view knows */
	int64_t last_loss_end;
	int64_t blocked_reasons; /* without any, time in I/O is unknown rather than none */
};

#define NO_TOTALS ((struct totals){ .first_ts = INT64_MAX, .last_ts = -1, .last_loss_end = -1 })

/* How a fold reads the store. */
struct fold_source {
	struct resolver resolver;
	/* Loads a spilled entry into `row`, which holds its key. Returns false if there is none. */
	bool (*recall)(struct fold_source *source, size_t ledger, void *row, struct pool *pool);
	const struct chunk *sheets[SHEET_COUNT];
};

struct fold {
	enum view_id view;
	struct fold_source *source;
	struct totals totals;
	int64_t first_rows[VIEW_TABLE_COUNT]; /* the totals when this segment began */
	struct ledger ledgers[MAX_LEDGERS];
	size_t n_ledgers;
	struct pool pool; /* every text in a ledger or a patch */
	void *cache;      /* the view's own, rebuilt from the ledgers */
	struct machine_row machines[MAX_MACHINES];

	enum table_id wanted; /* or SWEEP */
	union cell *rows;     /* in a replay, room for the segment's rows */
	int64_t row_limit;
	union cell null_row[SHAPE_MAX_COLUMNS];  /* of the wanted table */
	struct buffer patches[VIEW_TABLE_COUNT]; /* in a sweep */
	struct buffer process_facts[2];
	struct buffer tallies[MAX_TALLIES]; /* rows of the view's tally shapes */
	struct map owners;
	uint32_t lane; /* of the fact that is being applied */
	uint32_t
		entity_kinds; /* a bit for each kind of fact that added an entity in this segment */
	/* The view's own way for a report to narrow or refine its tallies; NULL in stored ones. */
	const void *focus;
};

struct view {
	uint32_t kinds;
	/* Kinds of which it reads only the process that they name. */
	uint32_t mentioning_kinds;
	/* Kinds that it does not read, but whose facts say that it must be swept again. */
	uint32_t recheck_kinds;
	/* Its rows hold no text of a fact, so a replay need not keep those. */
	bool copies_texts;
	/* The least that a segment holds: enough to dwarf a checkpoint, and quick to replay. */
	int64_t segment_facts;
	struct ledger_type ledgers[MAX_LEDGERS - FIRST_OWN_LEDGER];
	/* They may be filled at any time up to the end of tidy(), and may hold texts of the pool.
	 */
	const struct shape *tallies[TALLY_OWNERS];
	size_t cache_size;
	/* Sets up the cache, once the ledgers are loaded. Optional, like the last two. A horizon is
	 * a start too, so what is done `from_start` must do no harm if it has been done before. */
	void (*resume)(struct fold *fold, bool from_start);
	/* The fact, and any text in it, lasts only as long as the call in a sweep. */
	void (*apply)(struct fold *fold, uint32_t lane, const void *fact);
	/* Ends a segment, given its last fact: drops dead state, and cached pointers to spilling
	 * ledgers or into the pool. */
	void (*tidy)(struct fold *fold, uint32_t lane, const struct fact *last);
	void (*done)(struct fold *fold);
};

extern const struct view *const views[VIEW_COUNT];

/* NULL if the view has no such tally. */
static inline const struct shape *tally_shape(enum view_id view, size_t tally)
{
	return tally == TALLY_OWNERS ? &owner_shape : views[view]->tallies[tally];
}

/* For whoever runs a fold: init, fill the ledgers and totals from a checkpoint, then resume. */
void fold_init(struct fold *fold, enum view_id view, struct fold_source *source,
               enum table_id wanted);
void fold_resume(struct fold *fold, bool from_start);
/* In a sweep, once the segment's output has been taken. */
void fold_next_segment(struct fold *fold);
void fold_done(struct fold *fold);

/* The rest is for views. */

static inline bool fold_wants(const struct fold *fold, enum table_id table)
{
	return fold->wanted == table;
}

/* The number by which the next row can be amended. */
static inline int64_t fold_next_row(const struct fold *fold, enum table_id table)
{
	return fold->totals.rows[table];
}

static inline union cell *fold_row(struct fold *fold, enum table_id table, int64_t row)
{
	return fold->rows +
	       (size_t)(row - fold->first_rows[table]) * tables[table].shape->n_columns;
}

/* Counts a timed row. Returns it, for the caller to fill in whole, only if it is wanted. */
ALWAYS_INLINE void *fold_add(struct fold *fold, enum table_id table)
{
	int64_t row = fold->totals.rows[table]++;
	if (!fold_wants(fold, table) || row >= fold->row_limit)
		return NULL;
	union cell *cells = fold_row(fold, table, row);
	prefetch_rows_after(cells, tables[table].shape->n_columns);
	return cells;
}

void fold_patch(struct fold *fold, enum table_id table, int64_t row, size_t column,
                union cell value);

ALWAYS_INLINE void fold_amend(struct fold *fold, enum table_id table, int64_t row, size_t column,
                              union cell value)
{
	if (unlikely(row < fold->first_rows[table]))
		fold_patch(fold, table, row, column, value);
	else if (fold_wants(fold, table) && row < fold->row_limit)
		fold_row(fold, table, row)[column] = value;
}

#define INT_CELL(value) ((union cell){ .integer = (value) })
#define REAL_CELL(value) ((union cell){ .real = (value) })
#define TEXT_CELL(value) ((union cell){ .text = (value) })

/* Adds an entity with the row's cells other than its id, and returns its number for fold_patch().
 */
int64_t fold_add_entity(struct fold *fold, enum table_id table, const void *row);

/* Appends a map's rows to a tally, in key order, and empties the map. */
void fold_tally_map(struct fold *fold, size_t tally, struct map *map);

/* Says that a row of this segment has that value in its table's owner_column. */
ALWAYS_INLINE void fold_note_owner(struct fold *fold, int64_t id)
{
	if (fold_wants(fold, SWEEP) && !map_find(&fold->owners, KEY(id)))
		map_get(&fold->owners, KEY(id));
}

static inline void fold_extend_bounds(struct fold *fold, int64_t ts, int64_t end)
{
	fold->totals.first_ts = MIN(fold->totals.first_ts, ts);
	fold->totals.last_ts = MAX(fold->totals.last_ts, end);
}

static inline int64_t fact_row_id(uint32_t lane, const void *fact, int64_t nth)
{
	return row_id(lane, ((const struct fact *)fact)->ordinal, nth);
}

void fold_count(struct fold *fold, enum stat_id stat);
void fold_add_loss(struct fold *fold, const struct loss_row *loss);
/* Counts and records that a fact could not be made a row. */
void fold_lose(struct fold *fold, enum stat_id cause, uint32_t lane, const void *fact);

/* The scheduling view alone knows which process a pid is at a given time. It tells the others
 * through FACT_PROCESS_START and FACT_PROCESS_END, which they pass to fold_follow_process(). */
void fold_announce(struct fold *fold, enum fact_kind kind, struct process_fact fact);
void fold_follow_process(struct fold *fold, uint32_t lane, const struct process_fact *fact);
/* NULL if the pid is, or has no process. */
int64_t fold_upid(const struct fold *fold, uint32_t lane, int64_t pid);

static inline struct map *fold_map(struct fold *fold, size_t ledger)
{
	return &fold->ledgers[ledger].entries;
}

/* Like their namesakes in map.h. Entries keep their addresses until the segment ends. */
void *ledger_recall(struct fold *fold, size_t ledger, const int64_t *key);

ALWAYS_INLINE void *ledger_find(struct fold *fold, size_t ledger, const int64_t *key)
{
	void *entry = map_find(fold_map(fold, ledger), key);
	return entry || fold->ledgers[ledger].spilled_in < 0 ? entry
	                                                     : ledger_recall(fold, ledger, key);
}
void *ledger_get(struct fold *fold, size_t ledger, const int64_t *key);
void ledger_remove(struct fold *fold, size_t ledger, const int64_t *key);
