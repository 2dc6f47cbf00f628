#include "daemon/control/client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/control/measure.h"
#include "daemon/control/retry.h"
#include "daemon/control/time_limit.h"
#include "daemon/log.h"

#define MAX_CLIENTS 256
#define MAX_WAITING_REQUESTS 64
#define READ_SIZE (64 * KIB)
/* For a last answer to a client that is not reading it. */
#define STOP_GRACE_MS 2000
#define HANG_UP_CHECK_MS 100
#define LIMIT_CHECK_MS 50

struct request {
	STAILQ_ENTRY(request) link;
	int descriptor;
	bool is_cancelled;
	struct time_limit limit;
	const char *refusal; /* instead of a message: why the connection ends here */
	struct buffer bytes;
	msgpack_unpacked unpacked; /* points into the bytes */
	struct message message;
};

struct client {
	/* The loop's. */
	LIST_ENTRY(client) link;
	uv_pipe_t pipe;
	uv_async_t wake; /* when a request has been served, or the thread has ended */
	uv_timer_t timer, limit_timer;
	int open_handles;
	struct buffer input;
	bool is_paused;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t has_work;
	STAILQ_HEAD(, request) requests; /* the first is being served */
	size_t n_requests;
	size_t requests_size;
	bool takes_no_more;
	bool has_ended;

	struct caller caller;
};

static void request_free(struct request *request)
{
	if (request->descriptor >= 0)
		close(request->descriptor);
	msgpack_unpacked_destroy(&request->unpacked);
	buffer_done(&request->bytes);
	free(request);
}

static void serve(struct client *client, struct request *request)
{
	struct caller *caller = &client->caller;
	struct call call = { .caller = caller,
		             .service = caller->service,
		             .answer = &caller->answer,
		             .params = request->message.params,
		             .descriptor = request->descriptor };
	caller->answer.request = (uint32_t)request->message.id;
	if (request->refusal) {
		error_set(&call.error, -EINVAL, "%s", request->refusal);
		answer_error(call.answer, &call.error);
		answer_flush(call.answer);
		return;
	}
	if (request->message.has_bad_params)
		error_set(&call.error, -EINVAL,
		          "a request's params are an array of at most one map");
	if (request->limit.is_invalid)
		error_set(&call.error, -EINVAL,
		          "the timeout must be a duration such as 30s or 2h, or 0s for none");
	serve_call_despite_damage(&call, request->message.method);
}

/* Needs the lock. */
static void update_cancelled(struct client *client)
{
	const struct request *serving = STAILQ_FIRST(&client->requests);
	eventfd_t ignored;
	client->caller.cancelled = serving && serving->is_cancelled;
	if (client->caller.cancelled)
		eventfd_write(client->caller.stop_fd, 1);
	else
		eventfd_read(client->caller.stop_fd, &ignored);
}

static void *serve_requests(void *argument)
{
	struct client *client = argument;
	pthread_setname_np(pthread_self(), "client");
	pthread_mutex_lock(&client->lock);
	while (client->n_requests > 0 || !client->takes_no_more) {
		struct request *request = STAILQ_FIRST(&client->requests);
		if (!request) {
			pthread_cond_wait(&client->has_work, &client->lock);
			continue;
		}
		time_limit_start(&request->limit, &client->caller.answer);
		pthread_mutex_unlock(&client->lock);
		serve(client, request);
		pthread_mutex_lock(&client->lock);
		STAILQ_REMOVE_HEAD(&client->requests, link);
		client->n_requests--;
		client->requests_size -= request->bytes.size;
		update_cancelled(client);
		request_free(request);
		uv_async_send(&client->wake);
	}
	pthread_mutex_unlock(&client->lock);
	engine_free(client->caller.engine);
	pthread_mutex_lock(&client->lock);
	client->has_ended = true;
	uv_async_send(&client->wake);
	pthread_mutex_unlock(&client->lock);
	return NULL;
}

/* Cancels the request with that id, or with none, all of them. */
static void cancel(struct client *client, const uint64_t *id)
{
	pthread_mutex_lock(&client->lock);
	for (struct request *request = STAILQ_FIRST(&client->requests); request;
	     request = STAILQ_NEXT(request, link))
		request->is_cancelled |= !id || request->message.id == *id;
	update_cancelled(client);
	pthread_mutex_unlock(&client->lock);
}

/* Runs from when a request with a limit arrives, until no request is left. */
static void limit_cb(uv_timer_t *timer)
{
	struct client *client = timer->data;
	pthread_mutex_lock(&client->lock);
	struct request *serving = STAILQ_FIRST(&client->requests);
	if (!serving) {
		uv_timer_stop(timer);
	} else if (!serving->is_cancelled &&
	           time_limit_check(&serving->limit, &client->caller.answer)) {
		serving->is_cancelled = true;
		update_cancelled(client);
	}
	pthread_mutex_unlock(&client->lock);
}

static void take_no_more(struct client *client)
{
	uv_read_stop((uv_stream_t *)&client->pipe);
	uv_timer_stop(&client->timer);
	client->is_paused = false;
	client->input.size = 0;
	pthread_mutex_lock(&client->lock);
	client->takes_no_more = true;
	pthread_cond_signal(&client->has_work);
	pthread_mutex_unlock(&client->lock);
}

static void enqueue(struct client *client, struct request *request)
{
	pthread_mutex_lock(&client->lock);
	STAILQ_INSERT_TAIL(&client->requests, request, link);
	client->n_requests++;
	client->requests_size += request->bytes.size;
	pthread_cond_signal(&client->has_work);
	pthread_mutex_unlock(&client->lock);
}

static bool has_room(struct client *client)
{
	pthread_mutex_lock(&client->lock);
	bool room = client->n_requests < MAX_WAITING_REQUESTS &&
	            client->requests_size <= CONTROL_MAX_REQUEST;
	pthread_mutex_unlock(&client->lock);
	return room;
}

static struct request *request_new(void)
{
	struct request *request = xcalloc(1, sizeof(*request));
	request->descriptor = -1;
	return request;
}

/* After a bad message there is no telling where the next begins. */
static void refuse(struct client *client, const char *reason)
{
	struct request *request = request_new();
	request->refusal = reason;
	enqueue(client, request);
	take_no_more(client);
}

static void free_cb(uv_handle_t *handle)
{
	free(handle);
}

/* libuv hands over a descriptor only as a stream, which a file is not: keep a copy and close that.
 */
static int take_descriptor(struct client *client)
{
	if (uv_pipe_pending_count(&client->pipe) == 0)
		return -1;
	uv_pipe_t *holder = xmalloc(sizeof(*holder));
	int fd = -1;
	uv_pipe_init(client->pipe.loop, holder, false);
	if (uv_accept((uv_stream_t *)&client->pipe, (uv_stream_t *)holder) == 0 &&
	    uv_fileno((uv_handle_t *)holder, &fd) == 0)
		fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	uv_close((uv_handle_t *)holder, free_cb);
	return fd;
}

static void take_message(struct client *client, size_t size)
{
	struct request *request = request_new();
	buffer_append(&request->bytes, client->input.data, size);
	buffer_drop_front(&client->input, size);
	if (msgpack_unpack_next(&request->unpacked, (const char *)request->bytes.data, size,
	                        NULL) == MSGPACK_UNPACK_SUCCESS)
		request->message = message_parse(&request->unpacked.data);
	const struct message *message = &request->message;
	if (message->type == MESSAGE_REQUEST) {
		if (control_string_is(message->method, "ingest") ||
		    control_string_is(message->method, "backup"))
			request->descriptor = take_descriptor(client);
		request->limit = time_limit_of(message);
		if (request->limit.ns && !uv_is_active((uv_handle_t *)&client->limit_timer))
			uv_timer_start(&client->limit_timer, limit_cb, LIMIT_CHECK_MS,
			               LIMIT_CHECK_MS);
		enqueue(client, request);
		return;
	}
	if (message->type == MESSAGE_CANCEL)
		cancel(client, &message->id);
	else if (message->type == MESSAGE_INVALID)
		refuse(client, "this is not a MessagePack-RPC request");
	request_free(request);
}

static void hang_up(struct client *client)
{
	cancel(client, NULL);
	take_no_more(client);
}

/* While reading is paused, the loop would not see the client leave. */
static void hang_up_check_cb(uv_timer_t *timer)
{
	struct client *client = timer->data;
	if (poll(&(struct pollfd){ client->caller.answer.socket, POLLRDHUP, 0 }, 1, 0) > 0)
		hang_up(client);
}

static void take_messages(struct client *client)
{
	for (ssize_t size; (size = measure_request(buffer_bytes(&client->input))) != 0;) {
		if (!has_room(client)) {
			client->is_paused = true;
			uv_read_stop((uv_stream_t *)&client->pipe);
			uv_timer_start(&client->timer, hang_up_check_cb, HANG_UP_CHECK_MS,
			               HANG_UP_CHECK_MS);
			return;
		}
		if (size < 0)
			refuse(client,
			       "a request is MessagePack of at most 4 MiB and 65536 values");
		else
			take_message(client, (size_t)size);
	}
	/* No request is under way that these could have come with. */
	while (client->input.size == 0 && uv_pipe_pending_count(&client->pipe) > 0) {
		int stray = take_descriptor(client);
		if (stray >= 0)
			close(stray);
	}
	if (!client->takes_no_more && uv_pipe_pending_count(&client->pipe) > 1)
		refuse(client, "a descriptor goes with an ingest request");
}

static void allocate_cb(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
	(void)suggested;
	struct client *client = handle->data;
	*buffer = uv_buf_init((char *)buffer_reserve(&client->input, READ_SIZE), READ_SIZE);
}

static void read_cb(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
	(void)buffer;
	struct client *client = stream->data;
	if (size < 0) {
		hang_up(client);
		return;
	}
	client->input.size += (size_t)size;
	take_messages(client);
}

static void closed_cb(uv_handle_t *handle)
{
	struct client *client = handle->data;
	if (--client->open_handles > 0)
		return;
	client->caller.service->n_clients--;
	if (client->caller.stop_fd >= 0)
		close(client->caller.stop_fd);
	answer_done(&client->caller.answer);
	buffer_done(&client->input);
	pthread_mutex_destroy(&client->lock);
	pthread_cond_destroy(&client->has_work);
	free(client);
}

static void close_handles(struct client *client)
{
	uv_handle_t *handles[] = { (uv_handle_t *)&client->pipe, (uv_handle_t *)&client->wake,
		                   (uv_handle_t *)&client->timer,
		                   (uv_handle_t *)&client->limit_timer };
	LIST_REMOVE(client, link);
	client->open_handles = ARRAY_SIZE(handles);
	for (size_t i = 0; i < ARRAY_SIZE(handles); i++)
		uv_close(handles[i], closed_cb);
}

static void wake_cb(uv_async_t *wake)
{
	struct client *client = wake->data;
	pthread_mutex_lock(&client->lock);
	bool has_ended = client->has_ended;
	pthread_mutex_unlock(&client->lock);
	if (has_ended) {
		pthread_join(client->thread, NULL);
		close_handles(client);
	} else if (client->is_paused) {
		client->is_paused = false;
		uv_timer_stop(&client->timer);
		uv_read_start((uv_stream_t *)&client->pipe, allocate_cb, read_cb);
		take_messages(client);
	}
}

void client_accept(uv_stream_t *listener, struct service *service, struct client_list *clients)
{
	struct client *client = xcalloc(1, sizeof(*client));
	client->caller.service = service;
	client->caller.stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	STAILQ_INIT(&client->requests);
	pthread_mutex_init(&client->lock, NULL);
	pthread_cond_init(&client->has_work, NULL);
	uv_pipe_init(listener->loop, &client->pipe, true);
	uv_async_init(listener->loop, &client->wake, wake_cb);
	uv_timer_init(listener->loop, &client->timer);
	uv_timer_init(listener->loop, &client->limit_timer);
	client->pipe.data = client->wake.data = client->timer.data = client->limit_timer.data =
		client;
	LIST_INSERT_HEAD(clients, client, link);
	service->n_clients++;

	int socket = -1;
	int r = uv_accept(listener, (uv_stream_t *)&client->pipe);
	if (r == 0)
		r = client->caller.stop_fd < 0 ? UV_EMFILE
		                               : uv_fileno((uv_handle_t *)&client->pipe, &socket);
	answer_init(&client->caller.answer, socket, service->store->folder);
	if (r == 0)
		r = -pthread_create(&client->thread, NULL, serve_requests, client);
	if (r < 0) {
		log_warning("Cannot accept a client: cause=%s", uv_strerror(r));
		close_handles(client);
	} else if (service->n_clients > MAX_CLIENTS) {
		refuse(client, "the daemon has 256 clients already");
	} else {
		uv_read_start((uv_stream_t *)&client->pipe, allocate_cb, read_cb);
	}
}

static void grace_cb(uv_timer_t *timer)
{
	struct client *client = timer->data;
	shutdown(client->caller.answer.socket, SHUT_RDWR);
}

void clients_stop(struct client_list *clients)
{
	struct client *client;
	LIST_FOREACH(client, clients, link) {
		hang_up(client);
		uv_timer_start(&client->timer, grace_cb, STOP_GRACE_MS, 0);
	}
}
