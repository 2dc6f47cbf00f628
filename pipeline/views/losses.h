/* The loss lane that the store writes itself, for facts that arrive behind the horizon. */
#pragma once

#include "pipeline/model/facts.h"

#define LANE_OF_TOO_LATE lane_id(FACT_LOSS, 0, LOSSES_AT_END + 1)
/* And the one for records that a repair deleted. */
#define LANE_OF_DAMAGE lane_id(FACT_LOSS, 0, MAX_SOURCES - 1)
