#pragma once

#include <stddef.h>

/* `gtracectl __complete WORD...`, which the shells' completion scripts call with the command line
 * up to the cursor, the last word perhaps empty. Prints what that word could be, for the shell to
 * narrow down: a line for each, perhaps with a tab and a description; or else only a tab, if it is
 * a file's name. */
void suggest(char *const *words, size_t count);
