#pragma once

#include "pipeline/base/bytes.h"

/* As the shell matches file names. A text also matches itself, brackets and all. */
bool glob_matches_bytes(const char *glob, struct bytes text);
/* Whether any of the globs, which are separated by commas, matches. */
bool globs_match(const char *globs, const char *text);
