/* traced_probes' process scanner: it describes everything at the start, and after that the threads
 * that it sees run for the first time since incremental state was cleared. */
#pragma once

#include "tests/sim/recorder.h"
#include "tests/sim/tasks.h"

struct scanner {
	struct sequence sequence;
	struct tasks *tasks;
	struct random random;
};

void scanner_init(struct scanner *scanner, struct recorder *recorder, struct tasks *tasks,
                  struct random random);
/* Returns when to call it again. */
int64_t scanner_step(struct scanner *scanner);
