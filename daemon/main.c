#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/attach/attachments.h"
#include "daemon/control/server.h"
#include "daemon/log.h"
#include "daemon/options.h"
#include "pipeline/base/time.h"

/* Makes each folder on the way to the path. What goes wrong shows when the path is used. */
static void make_parents(const char *path)
{
	char *copy = xasprintf("%s", path);
	for (char *slash = copy; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(copy, 0777);
		*slash = '/';
	}
	free(copy);
}

static void signal_cb(uv_signal_t *handle, int number)
{
	log_info("Stopping: signal=%s", sigabbrev_np(number));
	server_stop(handle->data);
}

static int serve(struct service *service, const char *socket)
{
	static const int stop_signals[] = { SIGTERM, SIGINT };
	uv_signal_t signals[ARRAY_SIZE(stop_signals)];
	struct server server;
	struct error error = { 0 };
	uv_loop_t *loop = or_die(uv_default_loop());
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		uv_signal_init(loop, &signals[i]);
		signals[i].data = &server;
		uv_signal_start(&signals[i], signal_cb, stop_signals[i]);
		uv_unref((uv_handle_t *)&signals[i]);
	}
	make_parents(socket);
	if (server_start(&server, loop, service, socket, &error) == 0) {
		log_info("Ready: socket=%s store=%s", socket, service->store->folder);
	} else {
		log_error("cannot listen on %s: %s", socket, error.message);
		server_stop(&server);
	}
	uv_run(loop, UV_RUN_DEFAULT);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		uv_close((uv_handle_t *)&signals[i], NULL);
	uv_run(loop, UV_RUN_DEFAULT);
	uv_loop_close(loop);
	return error.code < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(const struct options *options)
{
	struct error error = { 0 };
	make_parents(options->store);
	if (mkdir(options->store, 0777) < 0 && errno != EEXIST)
		error_set(&error, -errno, "cannot create the store: %s", strerror(errno));
	struct service service = { .started_at = monotonic_ns() };
	service.store = error.code == 0 ? store_open(options->store, &error) : NULL;
	if (!service.store) {
		log_error("%s: %s", options->store, error.message);
		return EXIT_FAILURE;
	}
	sources_init(&service.sources, service.store, options->commit_interval_ns);
	sql_init(options->store);
	service.keeps_raw = options->keeps_raw;
	service.attachments = attachments_start(&service.sources, options->targets,
	                                        options->n_targets, options->keeps_raw, &error);
	if (error.code < 0)
		log_error("%s", error.message);
	int status = error.code < 0 ? EXIT_FAILURE : serve(&service, options->socket);
	attachments_stop(service.attachments);
	store_close(service.store);
	return status;
}

int main(int argc, char **argv)
{
	/* Traces show what a device was doing, so the store and the socket are their owner's alone.
	 */
	umask(077);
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
