/* A consumer's recording of a phone that runs in real time. What producers write can be read only
 * after a flush; what the service writes, at once. */
#pragma once

#include "tests/sim/bundler.h"
#include "tests/sim/config.h"
#include "tests/sim/phone.h"

struct recording {
	struct wire config_bytes;
	struct config config;
	struct phone *phone; /* NULL unless started */
	struct bundler bundler;
	int64_t started_at; /* on the host's monotonic clock */
	int64_t next_flush; /* since the start */
	bool stopped;
	struct wire flushed; /* a Trace */
};

/* Returns why the config is refused, or NULL. Either way, call recording_done(). */
const char *recording_start(struct recording *recording, struct phone_options options,
                            struct bytes config);
/* Leaves the recording zeroed, and ready for another start. */
void recording_done(struct recording *recording);

static inline bool recording_is_running(const struct recording *recording)
{
	return recording->phone && !recording->stopped;
}

/* Flushes and stops as the config's periods say. Returns the time until more is due, or NEVER. */
int64_t recording_run_timers(struct recording *recording);
void recording_flush(struct recording *recording);
/* What was not flushed is lost. */
void recording_stop(struct recording *recording);
/* Appends the readable packets to a Trace. */
void recording_read(struct recording *recording, struct wire *trace);
