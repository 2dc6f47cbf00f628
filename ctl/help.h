#pragma once

#include "ctl/commands.h"

/* Explains one command, or with NULL lists them all. */
void help_print(const struct command *command);

/* One line of a list: a term, then its explanation in a column. */
void help_print_entry(const char *term, const char *argument, const char *explanation);

/* The heading of the group of commands that starts with this one, or NULL if none does. */
const char *help_group_from(const struct command *command);
