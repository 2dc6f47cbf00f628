/* What the two halves of the counter view share. */
#pragma once

#include "pipeline/views/tracks.h"

enum { LEDGER_ALLOCATIONS = FIRST_OWN_LEDGER, LEDGER_DEVICES, LEDGER_DEVICE_SHARES };

extern const struct shape allocation_shape, device_shape, device_share_shape;

/* A backward-looking sample is the value since the one before it. */
void add_sample(struct fold *fold, struct track *track, int64_t id, int64_t ts, double value,
                bool looks_backward);

void add_vulkan_event(struct fold *fold, uint32_t lane, const struct vulkan_memory_fact *fact);
void release_vulkan_memory(struct fold *fold, uint32_t lane, const struct process_fact *end);
