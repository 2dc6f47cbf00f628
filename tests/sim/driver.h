/* The GPU driver inside one app: it reports submits, object names and render stages. */
#pragma once

#include "tests/sim/frame.h"
#include "tests/sim/recorder.h"
#include "tests/sim/tasks.h"

enum driver_style {
	/* Interned queues, stages and context; counting event ids; BOOTTIME. */
	DRIVER_INTERNED,
	/* Name tables in a packet stamped 0; event_id always 0; children before their parent; the
	 * GPU's own clock, private to the sequence. */
	DRIVER_LEGACY,
	/* The same with no context, so that only trusted_pid tells whose work it is. */
	DRIVER_LEGACY_ANONYMOUS,
};

enum { COMMAND_BUFFER_COUNT = 24 };

struct driver {
	struct sequence stages;
	struct sequence api;
	struct random random;
	enum driver_style style;
	uint32_t index; /* among the apps */
	int32_t render_tid;
	uint64_t event_id;
	uint32_t submission_id;
	int64_t clock_offset; /* the GPU's clock - BOOTTIME */
	int64_t next_snapshot;
	uint64_t device, queue;
	uint64_t render_passes[MAX_PASSES], render_targets[MAX_PASSES];
	uint64_t command_buffers[COMMAND_BUFFER_COUNT];
};

void driver_init(struct driver *driver, struct recorder *recorder, const struct task *renderer,
                 struct random random, enum driver_style style, uint32_t index);
/* Call once the GPU has finished the frame. */
void driver_write_frame(struct driver *driver, const struct frame *frame);
