/* The devices that the daemon stays attached to. Any thread may use these. */
#pragma once

#include "daemon/sources/source.h"

/* Takes up the attachments in the store, and then the targets, with their default settings. */
struct attachments *attachments_start(struct sources *sources, char *const *targets,
                                      size_t n_targets, bool keeps_raw, struct error *error);
/* Ends their recordings without losing the tails, and leaves them in the store. Takes NULL. */
void attachments_stop(struct attachments *attachments);
