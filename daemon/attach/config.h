/* A user's own TraceConfig. Notes are appended as lines. */
#pragma once

#include "pipeline/base/bytes.h"
#include "pipeline/base/error.h"
#include "proto/consumer.pb-c.h"

/* Reads a config, binary or text, into a binary one that a consumer can read back as it records.
 * Its duration, or 0, is taken out of it: that must hold across reconnections. */
int config_prepare(struct bytes file, struct buffer *config, int64_t *duration_ns,
                   struct buffer *notes, struct error *error);

/* Names the data sources that the device does not offer. Without an offer it says nothing. */
void config_note_missing(struct bytes config, const Consumer__ServiceState *offer,
                         struct buffer *notes);
