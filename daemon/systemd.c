#include "daemon/systemd.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define STATUS_PERIOD_MS 2000
#define PINGS_PER_DEADLINE 4

int systemd_take_socket(int *ret_fd, struct error *error)
{
	int count = sd_listen_fds(true);
	*ret_fd = -1;
	if (count == 0)
		return 0;
	if (count != 1 || sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, true, NULL, 0) <= 0)
		return error_set(
			error, -EINVAL,
			"the socket unit must have one ListenStream=, the control socket's "
			"path, and Accept=no; to take traces on a socket, use --listen");
	*ret_fd = SD_LISTEN_FDS_START;
	return 0;
}

/* The variable alone does not say: it is inherited by programs whose output goes elsewhere. */
static bool logs_to_journal(void)
{
	const char *journal = getenv("JOURNAL_STREAM");
	struct stat file;
	if (!journal || fstat(STDERR_FILENO, &file) < 0)
		return false;
	char ours[48];
	snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
	return strcmp(journal, ours) == 0;
}

const char *systemd_log_prefix(enum log_level level)
{
	static const char *const prefixes[] = {
		[LEVEL_ERROR] = SD_ERR, [LEVEL_WARNING] = SD_WARNING, [LEVEL_INFO] = SD_INFO
	};
	return logs_to_journal() ? prefixes[level] : NULL;
}

static void report_status(struct heartbeat *heartbeat)
{
	struct store *store = heartbeat->sources->store;
	size_t n_sources = heartbeat->sources->count;
	const char *state = n_sources > 0 ? "Recording" : "Idle";
	if (heartbeat->is_stuck)
		state = "The store's writer is stuck";
	else if (store_read_meters(store).is_full)
		state = "Paused, as the store or its disk is full";
	char status[sizeof(heartbeat->status)];
	snprintf(status, sizeof(status), "%s: sources=%zu sessions=%zu", state, n_sources,
	         store_count_sessions(store));
	if (strcmp(status, heartbeat->status) != 0)
		sd_notifyf(false, "STATUS=%s", status);
	memcpy(heartbeat->status, status, strlen(status) + 1);
}

static void beat_cb(uv_timer_t *timer)
{
	struct heartbeat *heartbeat = timer->data;
	struct store *store = heartbeat->sources->store;
	bool is_stuck = !store_is_healthy(store);
	if (is_stuck && !heartbeat->is_stuck)
		log_warning("The store's writer is stuck: store=%s", store->folder);
	if (!is_stuck && heartbeat->is_stuck)
		log_info("The store's writer works again: store=%s", store->folder);
	heartbeat->is_stuck = is_stuck;
	if (heartbeat->has_watchdog && !is_stuck)
		sd_notify(false, "WATCHDOG=1");
	report_status(heartbeat);
}

void systemd_ready(struct heartbeat *heartbeat, uv_loop_t *loop, struct sources *sources)
{
	if (sd_notify(false, "READY=1") <= 0)
		return;
	uint64_t deadline_us;
	uint64_t period_ms = STATUS_PERIOD_MS;
	heartbeat->sources = sources;
	heartbeat->has_watchdog = sd_watchdog_enabled(false, &deadline_us) > 0;
	if (heartbeat->has_watchdog)
		period_ms = MIN(period_ms, deadline_us / 1000 / PINGS_PER_DEADLINE + 1);
	uv_timer_init(loop, &heartbeat->timer);
	heartbeat->timer.data = heartbeat;
	uv_timer_start(&heartbeat->timer, beat_cb, 0, period_ms);
}

void systemd_stopping(struct heartbeat *heartbeat)
{
	if (!heartbeat->sources)
		return;
	heartbeat->sources = NULL;
	uv_close((uv_handle_t *)&heartbeat->timer, NULL);
	sd_notify(false, "STOPPING=1\nSTATUS=Storing what the sources still hold");
}

void systemd_failed(const struct error *error)
{
	sd_notifyf(false, "STATUS=%.*s\nERRNO=%d", (int)strcspn(error->message, "\n"),
	           error->message, -error->code);
}
