#pragma once

#include "daemon/options.h"
#include "daemon/sources/sources.h"

struct shipper *shipper_start(struct sources *sources, const struct options *options,
                              struct error *error);
/* Takes NULL. */
void shipper_stop(struct shipper *shipper);
