/* How far one session has been sent. The shipper keeps this in a memo. */
#pragma once

#include "daemon/fleet/cursor.h"

struct tracker {
	int64_t destination;    /* a hash: a memo for another server, rig or session is void */
	int64_t ended_as;       /* the tracker_stamp() of the end that has been seen, or 0 */
	int64_t is_finished;    /* and sent in full */
	int64_t caught_up_at;   /* Unix nanoseconds: all that the store had by then is sent */
	int64_t n_expired;      /* rows that retention took before they could be sent */
	struct map runs;        /* of struct sent_run */
	struct map lanes;       /* how many facts of each the cursors have been told of */
	struct cursor *cursors; /* by table, the names first */
	size_t n_cursors;
};

/* Changes whenever more is stored, or the session's state does. */
int64_t tracker_stamp(const struct session_record *record);

void tracker_init(struct tracker *tracker, int64_t destination, int64_t started);
void tracker_done(struct tracker *tracker);
/* Leaves the tracker as it is unless the session has a memo for its destination. */
int tracker_load(struct tracker *tracker, struct session *session, struct error *error);
void tracker_pack(const struct tracker *tracker, struct buffer *packed);

/* `record` is the session's, from before the reader began. Returns the version of the rows as they
 * now are: the number of facts. The same facts give the same rows, so unlike a clock's reading it
 * is right whoever sends them, and when. */
int64_t tracker_take_news(struct tracker *tracker, struct reader *reader,
                          const struct session_record *record);
