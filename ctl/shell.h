/* The interactive SQL shell. */
#pragma once

#include "ctl/arguments.h"

/* Runs until the user leaves. A statement that fails does not end it; losing the daemon does. */
int shell_run(const struct arguments *arguments, struct error *error);
