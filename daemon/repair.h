/* Repairs that the daemon makes of its own accord. */
#pragma once

#include "sinks/store/verify.h"

/* Finds the session's damage by its checksums, and applies the remedies. */
int repair_and_log(struct session *session, const atomic_bool *cancelled, struct error *error);

/* A word for the remedy, once it has been applied. */
const char *remedy_outcome(enum remedy remedy);
void log_damage(struct session *session, const struct damage *damages, size_t count);
