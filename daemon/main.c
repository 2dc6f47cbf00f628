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
#include "pipeline/base/folders.h"
#include "pipeline/base/time.h"

struct daemon {
	struct service service;
	struct workers workers;
	struct server server;
	struct listener **listeners;
	size_t n_listeners;
	struct prometheus *prometheus;
};

static void stop_listening(struct daemon *daemon)
{
	daemon->service.sources.daemon_is_stopping = true;
	server_stop(&daemon->server);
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

/* The control socket comes last, as clients take it to mean that the rest is ready. */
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
	make_parent_folders(options->socket);
	return error->code < 0
	               ? error->code
	               : server_start(&daemon->server, loop, service, options->socket, error);
}

static int serve(struct store *store, const struct options *options)
{
	static const int stop_signals[] = { SIGTERM, SIGINT };
	uv_signal_t signals[ARRAY_SIZE(stop_signals)];
	struct daemon daemon = { .service = { .store = store,
		                              .options = options,
		                              .keeps_raw = options->keeps_raw,
		                              .started_at = monotonic_ns() } };
	struct error error = { 0 };
	uv_loop_t *loop = or_die(uv_default_loop());
	sources_init(&daemon.service.sources, store, options->commit_interval_ns);
	workers_init(&daemon.workers, &daemon.service.sources, options->keeps_raw);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		uv_signal_init(loop, &signals[i]);
		signals[i].data = &daemon;
		uv_signal_start(&signals[i], signal_cb, stop_signals[i]);
		uv_unref((uv_handle_t *)&signals[i]);
	}
	if (start(&daemon, loop, options, &error) == 0) {
		log_info("Ready: socket=%s store=%s", options->socket, store->folder);
	} else {
		log_error("%s", error.message);
		stop_listening(&daemon);
	}
	uv_run(loop, UV_RUN_DEFAULT);

	attachments_stop(daemon.service.attachments);
	workers_stop(&daemon.workers);
	shipper_stop(daemon.service.shipper);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		uv_close((uv_handle_t *)&signals[i], NULL);
	uv_run(loop, UV_RUN_DEFAULT);
	uv_loop_close(loop);
	free(daemon.listeners);
	return error.code < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(const struct options *options)
{
	struct error error = { 0 };
	make_parent_folders(options->store);
	if (mkdir(options->store, 0777) < 0 && errno != EEXIST)
		error_set(&error, -errno, "cannot create the store: %s", strerror(errno));
	struct store *store = error.code == 0
	                              ? store_open(options->store,
	                                           (struct store_limits){ options->max_size,
	                                                                  options->max_age_ns },
	                                           &error)
	                              : NULL;
	if (!store) {
		log_error("%s: %s", options->store, error.message);
		return EXIT_FAILURE;
	}
	sql_init(options->store);
	int status = serve(store, options);
	store_close(store);
	return status;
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
	/* Traces show what a device was doing, so the store and the socket are their owner's alone.
	 */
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
