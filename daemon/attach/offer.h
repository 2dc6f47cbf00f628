/* The data sources that a device says it has. */
#pragma once

#include <stdbool.h>

#include "proto/consumer.pb-c.h"

bool offer_has(const Consumer__ServiceState *offer, const char *name);

/* The next source of that name, or of that name and a vendor's suffix, or NULL. Each name comes
 * once, and needs no escapes. `position` starts at 0. */
const Consumer__DataSource *offer_next(const Consumer__ServiceState *offer, const char *name,
                                       size_t *position);
