/* The atrace marks that threads write as they work. */
#pragma once

#include "tests/sim/ftrace.h"

/* The current thread begins or ends a section, or sets a counter. */
void marks_write(struct ftrace_cpu *cpu, struct random *random);
