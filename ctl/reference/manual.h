#pragma once

/* `gtracectl __manual`: the part of the man page that follows from the table of commands. */
void manual_print(void);
