/* Stands between a source's pipeline and its recorder, and keeps each session's coverage ahead of
 * its facts. Until the recorder has started it drops the output, which is how a pipe is read up to
 * the point of resuming without touching the session. */
#pragma once

#include "daemon/sources/coverage.h"
#include "daemon/sources/recorder.h"

struct intake {
	struct sink sink;
	struct recorder *recorder;
	struct input_hash hash;
	struct coverage coverage; /* as last stored */
	bool input_has_ended;
};

/* Fails if the session to be resumed has no coverage. */
int intake_init(struct intake *intake, struct recorder *recorder);
void intake_done(struct intake *intake);

/* Starts the recorder. */
int intake_start(struct intake *intake);
/* Before the pipeline gets them. */
void intake_add(struct intake *intake, struct bytes bytes);

/* Reads a pipe as far as the resumed session's coverage, and fails unless those are its bytes. The
 * stream gets the part that is stored. What is left in `rest` is to be fed once the recorder has
 * started; `has_ended` says whether the pipe has any more. */
int intake_catch_up(struct intake *intake, struct stream *stream, struct buffer *rest,
                    bool *has_ended);
