/* A request that meets a damaged record has its session repaired. If it is a query, and nothing has
 * come of it yet, it is then served again, so that its client sees only the loss. */
#pragma once

#include "daemon/control/methods.h"

/* In place of serve_call(). */
void serve_call_despite_damage(struct call *call, const msgpack_object *method);
