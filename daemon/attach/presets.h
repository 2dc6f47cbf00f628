/* Making a TraceConfig from what the user wants to see and what the device offers. */
#pragma once

#include "pipeline/base/bytes.h"
#include "pipeline/base/error.h"
#include "proto/consumer.pb-c.h"

/* These bits are stored. */
enum preset {
	PRESET_SCHED = 1,
	PRESET_GPU = 2,
	PRESET_MEMORY = 4,
	PRESET_FRAMES = 8,
	ALL_PRESETS = 15
};

/* From a list such as "sched,gpu". */
int presets_parse(struct bytes list, uint32_t *presets, struct error *error);

/* Makes a binary config, and appends lines to `notes` on what the device lacks. Without an offer it
 * asks for the usual names. Fails if the device has nothing that is wanted. */
int presets_make_config(uint32_t presets, const Consumer__ServiceState *offer,
                        struct buffer *config, struct buffer *notes, struct error *error);
