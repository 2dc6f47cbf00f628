/* Recognising what users bring by mistake instead of a protobuf trace. */
#pragma once

#include "pipeline/base/bytes.h"

#define SNIFF_SIZE (4 * KIB)

bool is_text_byte(uint8_t byte);
bool is_text(struct bytes bytes);

/* What an input that starts like this is instead, and what to do about it; or NULL if it may yet
 * be a trace. */
const char *sniff_other_format(struct bytes start);
