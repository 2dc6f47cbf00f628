/* All that gtraced says to systemd or takes from it. Without systemd, none of it does anything. */
#pragma once

#include <uv.h>

#include "daemon/log.h"
#include "daemon/sources/sources.h"

/* The control socket that systemd listens on for us, if *ret_fd is not -1. */
int systemd_take_socket(int *ret_fd, struct error *error);

/* What gives a line of standard error its priority, if that leads to the journal; else NULL. */
const char *systemd_log_prefix(enum log_level level);

/* Keeps the status text current, and pings the watchdog while the loop and the writer both work.
 * Zero it first. */
struct heartbeat {
	uv_timer_t timer;
	struct sources *sources; /* NULL unless it is beating */
	bool has_watchdog, is_stuck;
	char status[96];
};

void systemd_ready(struct heartbeat *heartbeat, uv_loop_t *loop, struct sources *sources);
/* Does nothing unless it was ready. */
void systemd_stopping(struct heartbeat *heartbeat);
/* Leaves the cause for `systemctl status` to show. */
void systemd_failed(const struct error *error);
