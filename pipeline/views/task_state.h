/* The letters for the state in which a thread left its CPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TASK_STATE_SIZE 4

/* Returns false if that kernel has no such state. */
bool task_state_spell(int64_t state, int64_t kernel_version, char letters[TASK_STATE_SIZE]);
