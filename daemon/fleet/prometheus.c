#include "daemon/fleet/prometheus.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/fleet/health.h"
#include "daemon/log.h"
#include "daemon/sources/address.h"

/* Further clients wait in the kernel's queue until one of these has gone. */
#define MAX_CONNECTIONS 128U
#define CONNECTION_MEMORY (16 * KIB)
#define IDLE_SECONDS 5U

struct prometheus {
	struct MHD_Daemon *server;
	struct address address;
	struct health health;
};

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status,
                             struct buffer *text)
{
	struct MHD_Response *response = or_die(
		MHD_create_response_from_buffer(text->size, text->data, MHD_RESPMEM_MUST_FREE));
	MHD_add_response_header(response, "Content-Type",
	                        "text/plain; version=0.0.4; charset=utf-8");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(response, "Allow", "GET, HEAD");
	enum MHD_Result result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

/* Answering at the first call leaves any body unread, and closes the connection. */
static enum MHD_Result request_cb(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *body,
                                  size_t *body_size, /* NOLINT(readability-non-const-parameter) */
                                  void **state)
{
	(void)version, (void)body, (void)body_size, (void)state;
	struct prometheus *prometheus = context;
	struct buffer text = { 0 };
	unsigned status = strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0
	                          ? MHD_HTTP_METHOD_NOT_ALLOWED
	                  : strcmp(path, "/metrics") != 0 ? MHD_HTTP_NOT_FOUND
	                                                  : MHD_HTTP_OK;
	if (status == MHD_HTTP_OK)
		health_write(&prometheus->health, &text);
	else
		buffer_printf(&text, "gtraced serves only GET /metrics\n");
	return reply(connection, status, &text);
}

struct prometheus *prometheus_start(uv_loop_t *loop, struct service *service, const char *address,
                                    struct error *error)
{
	(void)loop;
	struct prometheus *prometheus = xcalloc(1, sizeof(*prometheus));
	health_init(&prometheus->health, service);
	/* Prometheus's own tools write HOST:PORT. */
	bool lacks_kind = strchr(address, ':') &&
	                  !bytes_start_with(string_bytes(address), "tcp:") &&
	                  !bytes_start_with(string_bytes(address), "unix:");
	char *whole = xasprintf("%s%s", lacks_kind ? "tcp:" : "", address);
	struct error cause = { 0 };
	int fd = address_parse(whole, &prometheus->address, &cause) < 0
	                 ? -1
	                 : address_listen(&prometheus->address, &cause);
	free(whole);
	if (fd >= 0)
		prometheus->server = MHD_start_daemon(
			MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, request_cb,
			prometheus, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
			MAX_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
			MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (prometheus->server) {
		log_info("Serving metrics: address=%s", address);
		return prometheus;
	}
	error_set(&cause, -EIO, "the HTTP server did not start");
	error_set(error, cause.code, "cannot serve metrics on %s: %s", address, cause.message);
	health_done(&prometheus->health);
	free(prometheus);
	return NULL;
}

void prometheus_stop(struct prometheus *prometheus)
{
	if (!prometheus)
		return;
	MHD_stop_daemon(prometheus->server);
	address_unlink(&prometheus->address);
	health_done(&prometheus->health);
	free(prometheus);
}
