/* The simulated device. What it records depends on its options and on how far it has run, and on
 * nothing else: not on the steps in which it was run, nor on when its lanes were read. */
#pragma once

#include "tests/sim/recorder.h"

enum profile { PROFILE_COMPACT, PROFILE_PLAIN, PROFILE_GPU, PROFILE_MIXED };

struct phone_options {
	uint64_t seed;
	enum profile profile;
	uint32_t cpu_count;
	uint32_t thread_count;
	int64_t unix_start;                /* its wall clock at the start; 0 for a fixed day */
	const struct selection *selection; /* must outlive the phone; NULL records everything */
};

static inline bool phone_has_graphics(const struct phone_options *options)
{
	return options->profile == PROFILE_GPU || options->profile == PROFILE_MIXED;
}

struct phone *phone_new(const struct phone_options *options);
void phone_free(struct phone *phone);

/* Lives as long as the phone. */
struct recorder *phone_recorder(struct phone *phone);
void phone_run_until(struct phone *phone, int64_t time);
void phone_stop_tracing(struct phone *phone);
