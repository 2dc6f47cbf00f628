/* One connection to a traced, from connecting to the last packet. It makes one session. */
#pragma once

#include "daemon/sources/source.h"
#include "proto/attachment.pb-c.h"

/* Whoever needs all of the device's data adds one to `wanted`, and waits for `done` to get there.
 */
struct flushes {
	_Atomic uint64_t wanted, done;
	atomic_bool was_whole; /* every producer answered the last */
};

struct recording_request {
	struct flushes *flushes;
	struct sources *sources;
	Stored__Attachment *settings; /* unpacked; gains a `first_offer` */
	bool may_rename;
	bool keeps_raw;
	int stop_fd; /* becomes readable to end the recording, which then collects its tail */
	/* Called once the device is recording, with lines that say what it lacks. It may set the
	 * settings' `ends_at`, and by setting the error it abandons the recording. */
	void (*on_begin)(void *context, struct bytes session, struct bytes notes,
	                 struct error *error);
	void *context;
};

/* Succeeds if the recording came to an orderly end: it was stopped, its time was over, or the
 * config had the device end it. */
int recording_run(const struct recording_request *request, struct error *error);
