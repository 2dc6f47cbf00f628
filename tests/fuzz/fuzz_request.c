/* A message to the control socket. Its size must be measured as msgpack-c finds it, and if it asks
 * to read the store, it is served, over the trace in $FUZZ_TRACE. */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/control/measure.h"
#include "daemon/reports/report.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/rig.h"

#define MAX_TRACE_SIZE MIB
/* SQL may run for ever. */
#define PATIENCE_NS 200000000

static struct caller caller = { .stop_fd = -1 };
static timer_t watchdog;

static void *discard_answers(void *socket)
{
	for (char ignored[65536]; read(*(int *)socket, ignored, sizeof(ignored)) > 0;)
		;
	return NULL;
}

static void cancel(int number)
{
	(void)number;
	caller.cancelled = true;
}

static void set_up(void)
{
	static uint8_t trace[MAX_TRACE_SIZE];
	static int sockets[2];
	const char *path = getenv("FUZZ_TRACE");
	CHECK(path);
	ssize_t size = read(open(path, O_RDONLY), trace, sizeof(trace));
	CHECK(size > 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
	rig_ingest(bytes_of(trace, (size_t)size), "trace");
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, discard_answers, &sockets[1]) == 0);
	caller.service = rig_service();
	answer_init(&caller.answer, sockets[0], caller.service->store->folder);
	signal(SIGRTMIN, cancel);
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN };
	CHECK(timer_create(CLOCK_MONOTONIC, &event, &watchdog) == 0);
}

/* The others change the store, never end, or connect to an address that the input would choose. */
static bool only_reads(const msgpack_object *method)
{
	static const char *const names[] = { "hello",  "sql",    "schema",   "sessions", "status",
		                             "doctor", "export", "timeline", "verify" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (control_string_is(method, names[i]))
			return true;
	return report_type_find(param_bytes(method));
}

static void serve(const struct message *message)
{
	struct call call = { .caller = &caller,
		             .service = caller.service,
		             .answer = &caller.answer,
		             .params = message->params,
		             .descriptor = -1 };
	caller.cancelled = false;
	timer_settime(watchdog, 0, &(struct itimerspec){ .it_value.tv_nsec = PATIENCE_NS }, NULL);
	serve_call(&call, message->method);
	timer_settime(watchdog, 0, &(struct itimerspec){ 0 }, NULL);
	engine_free(caller.engine);
	caller.engine = NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!caller.service)
		set_up();
	ssize_t measured = measure_request(bytes_of(data, size));
	if (measured <= 0)
		return 0;
	CHECK(measure_request(bytes_of(data, (size_t)measured - 1)) == 0);
	msgpack_unpacked unpacked;
	msgpack_unpacked_init(&unpacked);
	size_t used = 0;
	if (msgpack_unpack_next(&unpacked, (const char *)data, size, &used) > 0) {
		CHECK(used == (size_t)measured);
		struct message message = message_parse(&unpacked.data);
		if (message.type == MESSAGE_REQUEST && only_reads(message.method))
			serve(&message);
	}
	msgpack_unpacked_destroy(&unpacked);
	return 0;
}
