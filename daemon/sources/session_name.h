/* What a session may be called. */
#pragma once

#include "pipeline/base/bytes.h"

#define MAX_SESSION_NAME_SIZE 200

bool is_valid_session_name(struct bytes name);
/* "/tmp/run.1.pftrace.gz" gives "run.1". Always a valid name. */
struct bytes session_name_from_path(struct bytes path);
