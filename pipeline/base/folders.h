#pragma once

/* Makes each folder on the way to the path, for its owner alone. What goes wrong shows when the
 * path is used. */
void make_parent_folders(const char *path);
