/* Ctrl-C during a request: the first asks the daemon to stop, the second ends the process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call it once the request is sent whole, so that `cancel` cannot land inside it. */
void cancel_arm(int socket_fd, uint32_t request_id);
void cancel_disarm(void);

/* Whether Ctrl-C was pressed since cancel_arm(). */
bool cancel_requested(void);
