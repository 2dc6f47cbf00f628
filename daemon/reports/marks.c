#include "daemon/reports/marks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "sinks/store/memo.h"

SHAPE_DEFINE(marked_range, MARKED_RANGE_COLUMNS, 0);

/* A session's memo is its ranges, each sized. */
int marks_load(struct marks *marks, struct session *session, struct error *error)
{
	struct buffer memo = { 0 };
	*marks = (struct marks){ 0 };
	memo_get(session->store, MEMO_MARKS, session->id, &memo, error);
	struct bytes packed;
	for (struct bytes rest = buffer_bytes(&memo); bytes_take_sized(&rest, &packed);)
		if (!row_unpack(&marked_range_shape, packed,
		                ARRAY_PUSH(marks->ranges, marks->count), &marks->pool))
			error_set(error, -EIO, "the session's marks are damaged");
	buffer_done(&memo);
	return error->code;
}

void marks_done(struct marks *marks)
{
	free(marks->ranges);
	pool_done(&marks->pool);
}

static void save(const struct marks *marks, struct session *session, struct error *error)
{
	struct buffer memo = { 0 };
	struct buffer packed = { 0 };
	for (size_t i = 0; i < marks->count; i++) {
		packed.size = 0;
		row_pack(&marked_range_shape, &marks->ranges[i], &packed);
		buffer_put_sized(&memo, buffer_bytes(&packed));
	}
	struct bytes value = buffer_bytes(&memo);
	memo_set(session->store, MEMO_MARKS, session->id, &value, error);
	buffer_done(&packed);
	buffer_done(&memo);
}

/* A range whose script died stays open, and must not stand in the way of the next. */
static struct marked_range *apply(struct marks *marks, struct marked_range range,
                                  struct error *error)
{
	struct marked_range *latest = NULL;
	row_move_texts(&marked_range_shape, &range, &marks->pool);
	for (size_t i = 0; i < marks->count; i++)
		if (marks->ranges[i].name == range.name)
			latest = &marks->ranges[i];
	if (range.until == NULL_INT && marks->count < MAX_MARKS) {
		range.number = latest ? latest->number + 1 : 1;
		return memcpy(ARRAY_PUSH(marks->ranges, marks->count), &range, sizeof(range));
	}
	if (range.until == NULL_INT) {
		error_set(error, -E2BIG, "a session can have %d marks; start another", MAX_MARKS);
	} else if (!latest || latest->until != NULL_INT) {
		error_set(error, -ENOENT, "no mark '%.*s' is open", TEXT_PRINTF(range.name));
	} else {
		struct buffer labels = { 0 };
		buffer_append(&labels, text_bytes(latest->labels).at,
		              bytes_size(text_bytes(latest->labels)));
		buffer_append(&labels, text_bytes(range.labels).at,
		              bytes_size(text_bytes(range.labels)));
		latest->labels = labels.size ? pool_add(&marks->pool, buffer_bytes(&labels)) : NULL;
		latest->until = MAX(range.until, latest->since);
		buffer_done(&labels);
		return latest;
	}
	return NULL;
}

int marks_store(struct session *session, struct marked_range *range, struct pool *pool,
                struct error *error)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct marks marks;
	pthread_mutex_lock(&lock);
	const struct marked_range *stored =
		marks_load(&marks, session, error) == 0 ? apply(&marks, *range, error) : NULL;
	if (stored) {
		save(&marks, session, error);
		*range = *stored;
		row_move_texts(&marked_range_shape, range, pool);
	}
	pthread_mutex_unlock(&lock);
	marks_done(&marks);
	return error->code;
}

bool marked_range_is(const struct marked_range *range, const char *name)
{
	char *numbered = xasprintf("%.*s#%" PRId64, TEXT_PRINTF(range->name), range->number);
	bool is_named = bytes_equal(text_bytes(range->name), name) || strcmp(numbered, name) == 0;
	free(numbered);
	return is_named;
}

const struct marked_range *marks_find(const struct marks *marks, const char *name,
                                      struct error *error)
{
	for (size_t i = marks->count; i-- > 0;)
		if (marked_range_is(&marks->ranges[i], name))
			return &marks->ranges[i];
	error_set(error, -ENOENT, "the session has no mark '%s'; `gtracectl mark` lists them",
	          name);
	return NULL;
}

bool marks_find_range(struct reader *reader, const char *name, int64_t *since, int64_t *until,
                      struct error *error)
{
	struct marks marks;
	marks_load(&marks, reader_session(reader), error);
	const struct marked_range *found = marks_find(&marks, name, error);
	bool has_ended = found && found->until != NULL_INT;
	/* It may have begun before the session's first event. */
	if (found)
		*since = MAX(found->since, reader_origin(reader));
	if (has_ended)
		*until = MAX(found->until, *since);
	marks_done(&marks);
	return has_ended;
}
