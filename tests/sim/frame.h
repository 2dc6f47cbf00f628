/* One frame of one app, from its start on the CPU to the screen. */
#pragma once

#include "tests/sim/base.h"

#define VSYNC_PERIOD INT64_C(16666667)

enum { MAX_PASSES = 16, PASSES_PER_SUBMIT = 4 };

struct frame {
	uint32_t number; /* from 1; 0 stands for no frame */
	int64_t token;   /* FrameTimeline's name for it */
	int64_t vsync;   /* the one that it was started for */
	int64_t started;
	int64_t queued;    /* all of it is submitted */
	int64_t gpu_start; /* 0 until the GPU is booked */
	int64_t gpu_end;
	int64_t latched;
	uint32_t pass_count;
	int64_t pass_durations[MAX_PASSES];
};
