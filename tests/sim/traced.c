#include "tests/sim/traced.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>

#include "tests/sim/counters.h"
#include "tests/sim/ipc.h"
#include "tests/sim/recording.h"

/* traced cuts a packet where it crossed a chunk of shared memory. */
#define SLICE_SIZE (4 * KIB)
#define FULL_REPLY_SIZE (MAX_FRAME_SIZE - SLICE_SIZE - 128)

/* ConsumerPort's messages, TracingServiceState and DataSourceDescriptor */
enum {
	ENABLE_CONFIG = 1,
	ENABLED_DISABLED = 1,
	ENABLED_ERROR = 3,
	READ_SLICES = 2,
	READ_SLICE_DATA = 1,
	READ_SLICE_IS_LAST = 2,
	QUERIED_STATE = 1,
	OFFER_PRODUCERS = 1,
	OFFER_SOURCES = 2,
	OFFER_VERSION = 5,
	OFFER_PRODUCER_ID = 1,
	OFFER_PRODUCER_NAME = 2,
	OFFER_SOURCE_DESCRIPTOR = 1,
	OFFER_SOURCE_PRODUCER_ID = 2,
	OFFER_DESCRIPTOR_NAME = 1,
	OFFER_DESCRIPTOR_COUNTERS = 5,
};

enum method {
	ENABLE_TRACING,
	DISABLE_TRACING,
	READ_BUFFERS,
	FREE_BUFFERS,
	FLUSH,
	QUERY_SERVICE_STATE,
};

static const char *const method_names[] = {
	"EnableTracing", "DisableTracing", "ReadBuffers",
	"FreeBuffers",   "Flush",          "QueryServiceState",
};

/* Each offers a run of enum data_source. */
static const struct producer {
	const char *name;
	enum data_source first, last;
} producers[] = {
	{ "perfetto.traced_probes", DATA_FTRACE, DATA_SYSTEM_INFO },
	{ "gpu_producer", DATA_RENDER_STAGES, DATA_VULKAN_MEMORY },
	{ "/system/bin/surfaceflinger", DATA_BUFFER_EVENTS, DATA_FRAME_TIMELINE },
};

struct consumer {
	const struct traced_options *options;
	struct ipc ipc;
	struct recording recording;
	struct call enable; /* answered when the recording stops */
	bool owes_enable_reply;
	FILE *copy;
	struct wire trace, reply;
};

static void put_producer(struct wire *wire, const struct producer *producer, size_t id)
{
	size_t entry = wire_begin(wire, OFFER_PRODUCERS);
	wire_varint(wire, OFFER_PRODUCER_ID, id);
	wire_string(wire, OFFER_PRODUCER_NAME, producer->name);
	wire_end(wire, entry);
	for (enum data_source source = producer->first; source <= producer->last; source++) {
		entry = wire_begin(wire, OFFER_SOURCES);
		size_t descriptor = wire_begin(wire, OFFER_SOURCE_DESCRIPTOR);
		wire_string(wire, OFFER_DESCRIPTOR_NAME, data_source_names[source]);
		if (source == DATA_GPU_COUNTERS)
			counters_put_descriptor(wire, OFFER_DESCRIPTOR_COUNTERS, NULL);
		wire_end(wire, descriptor);
		wire_varint(wire, OFFER_SOURCE_PRODUCER_ID, id);
		wire_end(wire, entry);
	}
}

static void query_service_state(struct consumer *consumer, const struct call *call)
{
	struct wire *reply = &consumer->reply;
	size_t count = phone_has_graphics(&consumer->options->phone) ? ARRAY_SIZE(producers) : 1;
	for (size_t i = 0; i < count; i++) {
		size_t state = wire_begin(reply, QUERIED_STATE);
		put_producer(reply, &producers[i], i + 1);
		wire_end(reply, state);
		ipc_reply(&consumer->ipc, call, OUTCOME_MORE, reply);
	}
	size_t state = wire_begin(reply, QUERIED_STATE);
	wire_string(reply, OFFER_VERSION, "gtrace-sim");
	wire_end(reply, state);
	ipc_reply(&consumer->ipc, call, OUTCOME_DONE, reply);
}

static FILE *open_copy(const char *first_path)
{
	static atomic_uint recording_count;
	unsigned number = ++recording_count;
	char later_path[PATH_MAX];
	format_text(later_path, sizeof(later_path), "%s.%u", first_path, number);
	const char *path = number == 1 ? first_path : later_path;
	FILE *copy = fopen(path, "we");
	if (!copy)
		die("cannot create %s: %s", path, strerror(errno));
	return copy;
}

static void answer_enable(struct consumer *consumer, const struct call *call, const char *error)
{
	wire_varint(&consumer->reply, ENABLED_DISABLED, true);
	if (error)
		wire_string(&consumer->reply, ENABLED_ERROR, error);
	ipc_reply(&consumer->ipc, call, OUTCOME_DONE, &consumer->reply);
}

static void enable_tracing(struct consumer *consumer, const struct call *call)
{
	const struct traced_options *options = consumer->options;
	if (consumer->recording.phone) {
		answer_enable(consumer, call, "This consumer has not freed its last recording");
		return;
	}
	const char *refusal = recording_start(&consumer->recording, options->phone,
	                                      find_field(call->arguments, ENABLE_CONFIG).bytes);
	if (refusal) {
		recording_done(&consumer->recording);
		answer_enable(consumer, call, refusal);
		return;
	}
	consumer->enable = *call;
	consumer->owes_enable_reply = true;
	if (options->copy_path)
		consumer->copy = open_copy(options->copy_path);
}

static void send_packet(struct consumer *consumer, const struct call *call, struct bytes packet)
{
	struct wire *reply = &consumer->reply;
	for (size_t offset = 0; offset < packet.size; offset += SLICE_SIZE) {
		if (reply->size >= FULL_REPLY_SIZE)
			ipc_reply(&consumer->ipc, call, OUTCOME_MORE, reply);
		size_t left = packet.size - offset, slice = wire_begin(reply, READ_SLICES);
		wire_bytes(reply, READ_SLICE_DATA, packet.data + offset, MIN(left, SLICE_SIZE));
		wire_varint(reply, READ_SLICE_IS_LAST, left <= SLICE_SIZE);
		wire_end(reply, slice);
	}
}

static void read_buffers(struct consumer *consumer, const struct call *call)
{
	consumer->trace.size = 0;
	recording_read(&consumer->recording, &consumer->trace);
	struct bytes trace = { consumer->trace.data, consumer->trace.size };
	/* First, so that the copy is complete by the time that the consumer has its answer. */
	FILE *copy = consumer->copy;
	if (copy && (fwrite(trace.data, 1, trace.size, copy) < trace.size || fflush(copy) != 0))
		die("cannot write the trace: %s", strerror(errno));
	for (struct field packet; read_field(&trace, &packet);)
		send_packet(consumer, call, packet.bytes);
	ipc_reply(&consumer->ipc, call, OUTCOME_DONE, &consumer->reply);
}

static void free_buffers(struct consumer *consumer)
{
	recording_done(&consumer->recording);
	if (consumer->copy)
		(void)fclose(consumer->copy);
	consumer->copy = NULL;
}

static void dispatch(struct consumer *consumer, const struct call *call)
{
	enum outcome outcome = OUTCOME_DONE;
	switch ((enum method)call->method) {
	case QUERY_SERVICE_STATE:
		query_service_state(consumer, call);
		return;
	case ENABLE_TRACING:
		enable_tracing(consumer, call);
		return;
	case READ_BUFFERS:
		read_buffers(consumer, call);
		return;
	case FLUSH:
		if (!recording_is_running(&consumer->recording))
			outcome = OUTCOME_FAILED;
		recording_flush(&consumer->recording);
		break;
	case DISABLE_TRACING:
		recording_stop(&consumer->recording);
		break;
	case FREE_BUFFERS:
		free_buffers(consumer);
		break;
	}
	ipc_reply(&consumer->ipc, call, outcome, NULL);
}

static bool await_input(int fd, int64_t patience)
{
	struct pollfd input = { .fd = fd, .events = POLLIN };
	struct timespec timeout = { patience / SECOND, patience % SECOND };
	return ppoll(&input, 1, patience == NEVER ? NULL : &timeout, NULL) > 0;
}

void traced_serve(int fd, const struct traced_options *options)
{
	struct consumer consumer = {
		.options = options,
		.ipc = { .fd = fd,
		         .service = "ConsumerPort",
		         .methods = method_names,
		         .method_count = ARRAY_SIZE(method_names) },
	};
	while (!consumer.ipc.closed) {
		int64_t patience = recording_run_timers(&consumer.recording);
		if (consumer.owes_enable_reply && !recording_is_running(&consumer.recording)) {
			consumer.owes_enable_reply = false;
			answer_enable(&consumer, &consumer.enable, NULL);
		}
		struct call call;
		if (await_input(fd, patience) && ipc_receive(&consumer.ipc, &call))
			dispatch(&consumer, &call);
	}
	free_buffers(&consumer);
	ipc_done(&consumer.ipc);
	wire_done(&consumer.trace);
	wire_done(&consumer.reply);
}
