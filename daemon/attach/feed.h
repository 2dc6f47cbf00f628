/* Stores a recording's packets as a session. The source runs on a thread of its own, behind a pipe,
 * so that a query never waits for the device. */
#pragma once

#include "daemon/sources/source.h"

struct feed;

/* Returns once the session exists. Of the request it uses `session`, `may_rename` and `keeps_raw`.
 */
struct feed *feed_open(struct sources *sources, const struct source_request *request,
                       struct error *error);
/* Lasts as long as the feed. */
struct bytes feed_session_name(const struct feed *feed);

void feed_add_packet(struct feed *feed, struct bytes packet);
/* Passes on what was added, waiting if the store is behind. Fails with -EPIPE if the source has
 * ended, and feed_close() then says why. */
int feed_send(struct feed *feed, struct error *error);

/* Returns once the session is stored: as interrupted, unless it `is_whole`. Fails if the source had
 * ended first, with -ECANCELED if that was because the session was removed. */
int feed_close(struct feed *feed, bool is_whole, struct error *error);
