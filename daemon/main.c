#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "daemon/attach/attachments.h"
#include "daemon/control/server.h"
#include "daemon/fleet/prometheus.h"
#include "daemon/fleet/shipper.h"
#include "daemon/log.h"
#include "daemon/options.h"
#include "daemon/sources/listener.h"
#include "daemon/sources/watcher.h"
#include "daemon/systemd.h"
#include "pipeline/base/folders.h"
#include "pipeline/base/time.h"

#define TRIM_INTERVAL_MS 500
#define KEPT_WHEN_TRIMMED (8 * MIB)

struct daemon {
	struct service service;
	struct workers workers;
	struct server *server;
	struct heartbeat heartbeat;
	struct listener **listeners;
	size_t n_listeners;
	struct prometheus *prometheus;
};

static void stop_listening(struct daemon *daemon)
{
	daemon->service.sources.daemon_is_stopping = true;
	systemd_stopping(&daemon->heartbeat);
	server_stop(daemon->server);
	prometheus_stop(daemon->prometheus);
	daemon->prometheus = NULL;
	while (daemon->n_listeners > 0)
		listener_stop(daemon->listeners[--daemon->n_listeners]);
}

static void signal_cb(uv_signal_t *handle, int number)
{
	log_info("Stopping: signal=%s", sigabbrev_np(number));
	stop_listening(handle->data);
}

/* Else each of malloc's arenas would stay as large as it has ever been. */
static void trim_cb(uv_timer_t *timer)
{
	(void)timer;
	malloc_trim(KEPT_WHEN_TRIMMED);
}

static int start(struct daemon *daemon, uv_loop_t *loop, const struct options *options,
                 struct error *error)
{
	struct service *service = &daemon->service;
	for (size_t i = 0; i < options->n_addresses && error->code == 0; i++)
		*ARRAY_PUSH(daemon->listeners, daemon->n_listeners) =
			listener_start(loop, &daemon->workers, options->addresses[i], error);
	if (error->code == 0)
		watcher_start(&daemon->workers, options->folders, options->n_folders, error);
	if (error->code == 0)
		service->attachments =
			attachments_start(&service->sources, options->targets, options->n_targets,
		                          options->keeps_raw, error);
	if (error->code == 0 && options->clickhouse_url)
		service->shipper = shipper_start(&service->sources, options, error);
	if (error->code == 0 && options->metrics_address)
		daemon->prometheus =
			prometheus_start(loop, service, options->metrics_address, error);
	return error->code < 0 ? error->code : server_start(daemon->server, loop, service, error);
}

static void serve(struct server *server, struct store *store, const struct options *options,
                  struct error *error)
{
	static const int stop_signals[] = { SIGTERM, SIGINT };
	uv_signal_t signals[ARRAY_SIZE(stop_signals)];
	struct daemon daemon = { .service = { .store = store,
		                              .options = options,
		                              .keeps_raw = options->keeps_raw,
		                              .started_at = monotonic_ns() },
		                 .server = server };
	uv_loop_t *loop = or_die(uv_default_loop());
	uv_timer_t trimmer;
	uv_timer_init(loop, &trimmer);
	uv_timer_start(&trimmer, trim_cb, TRIM_INTERVAL_MS, TRIM_INTERVAL_MS);
	uv_unref((uv_handle_t *)&trimmer);
	sources_init(&daemon.service.sources, store, options->commit_interval_ns);
	workers_init(&daemon.workers, &daemon.service.sources, options->keeps_raw);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		uv_signal_init(loop, &signals[i]);
		signals[i].data = &daemon;
		uv_signal_start(&signals[i], signal_cb, stop_signals[i]);
		uv_unref((uv_handle_t *)&signals[i]);
	}
	if (start(&daemon, loop, options, error) == 0) {
		log_info("Ready: socket=%s store=%s", server_path(server), store->folder);
		systemd_ready(&daemon.heartbeat, loop, &daemon.service.sources);
	} else {
		stop_listening(&daemon);
	}
	uv_run(loop, UV_RUN_DEFAULT);

	attachments_stop(daemon.service.attachments);
	workers_stop(&daemon.workers);
	shipper_stop(daemon.service.shipper);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		uv_close((uv_handle_t *)&signals[i], NULL);
	uv_close((uv_handle_t *)&trimmer, NULL);
	uv_run(loop, UV_RUN_DEFAULT);
	uv_loop_close(loop);
	free(daemon.listeners);
}

static struct store *open_store(const struct options *options, struct error *error)
{
	const struct store_limits limits = { options->max_size, options->max_age_ns };
	struct error cause = { 0 };
	struct store *store = NULL;
	make_parent_folders(options->store);
	if (mkdir(options->store, 0777) < 0 && errno != EEXIST)
		error_set(&cause, -errno, "cannot create the store: %s", strerror(errno));
	else
		store = store_open(options->store, limits, &cause);
	if (!store)
		error_set(error, cause.code, "%s: %s", options->store, cause.message);
	return store;
}

/* The control socket comes first, so that clients wait on it however long the store takes to open.
 */
static int run(const struct options *options)
{
	struct error error = { 0 };
	struct server server;
	struct store *store = NULL;
	if (server_open(&server, options->socket, &error) == 0)
		store = open_store(options, &error);
	if (store) {
		sql_init(options->store);
		serve(&server, store, options, &error);
		store_close(store);
	}
	if (error.code < 0) {
		log_error("%s", error.message);
		systemd_failed(&error);
	}
	server_stop(&server);
	return error.code < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Each source and client takes a few descriptors. */
static void allow_all_descriptors(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

int main(int argc, char **argv)
{
	/* Traces show what a device was doing, so what we create is its owner's alone. */
	umask(077);
	allow_all_descriptors();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* Blocks and pages come and go all the time; returning each to the kernel costs page
	 * faults. */
	mallopt(M_MMAP_THRESHOLD, 16 * MIB);
	mallopt(M_TRIM_THRESHOLD, 32 * MIB);
	mallopt(M_ARENA_MAX, 4);

	struct options options;
	int status = options_parse(&options, argc, argv);
	if (status == KEEP_RUNNING)
		status = run(&options);
	options_done(&options);
	return status;
}
