/* A daemon without its sockets, on a store in $TMPDIR, for the targets that need one. */
#pragma once

#include "daemon/control/methods.h"

/* The same one each time. Its store's folder is the target's to use. */
struct service *rig_service(void);

/* Ingests the bytes as a file. The first session is called `name`. */
void rig_ingest(struct bytes trace, const char *name);
/* Reads every row of every table, which must work, and then removes the sessions. */
void rig_check_and_remove_sessions(void);
