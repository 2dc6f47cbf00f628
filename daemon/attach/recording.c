#include "daemon/attach/recording.h"

#include <errno.h>

#include "daemon/attach/config.h"
#include "daemon/attach/consumer.h"
#include "daemon/attach/feed.h"
#include "daemon/attach/messages.h"
#include "daemon/attach/presets.h"
#include "daemon/attach/target.h"
#include "pipeline/base/time.h"

#define GREETING_PATIENCE_NS (5 * NS_PER_SECOND)
/* A device under load can be slow, and giving up on it splits the session. */
#define RECORDING_PATIENCE_NS (20 * NS_PER_SECOND)
#define TAIL_GRACE_NS (30 * NS_PER_SECOND)
#define FLUSH_TIMEOUT_MS 2000
/* traced gives its data sources 5 s to stop. */
#define DISABLE_WAIT_NS (6 * NS_PER_SECOND)
#define FLUSH_POLL_NS (10 * NS_PER_MS)
#define MAX_JOINED_SIZE (64 * MIB)

struct recording {
	const struct recording_request *request;
	struct consumer consumer;
	struct feed *feed;
	struct buffer joined; /* the pieces so far of a packet, or of the service's state */
	bool flushed_all;
	bool has_ended; /* on the device */
};

static void join(struct recording *recording, ProtobufCBinaryData piece, struct error *error)
{
	if (recording->joined.size + piece.len > MAX_JOINED_SIZE)
		error_set(error, -EMSGSIZE, "traced sent a message of more than %zu MiB",
		          MAX_JOINED_SIZE / MIB);
	else if (piece.len > 0)
		buffer_append(&recording->joined, piece.data, piece.len);
}

static void take_state(struct recording *recording, struct bytes body, struct error *error)
{
	Consumer__StateReply *reply =
		consumer__state_reply__unpack(NULL, bytes_size(body), body.at);
	if (reply)
		join(recording, reply->piece, error);
	else
		consumer_fail_malformed(error);
	consumer__state_reply__free_unpacked(reply, NULL);
}

static void take_packets(struct recording *recording, struct bytes body, struct error *error)
{
	Consumer__ReadReply *reply = consumer__read_reply__unpack(NULL, bytes_size(body), body.at);
	if (!reply)
		consumer_fail_malformed(error);
	for (size_t i = 0; reply && i < reply->n_slices && error->code == 0; i++) {
		join(recording, reply->slices[i]->data, error);
		if (reply->slices[i]->ends_packet && error->code == 0) {
			feed_add_packet(recording->feed, buffer_bytes(&recording->joined));
			recording->joined.size = 0;
		}
	}
	consumer__read_reply__free_unpacked(reply, NULL);
	feed_send(recording->feed, error);
}

static void take_ending(struct recording *recording, bool succeeded, struct bytes body,
                        struct error *error)
{
	Consumer__EnableReply *reply =
		consumer__enable_reply__unpack(NULL, bytes_size(body), body.at);
	const char *reason = reply && reply->error && *reply->error ? reply->error : NULL;
	recording->has_ended = true;
	if (!recording->feed)
		error_set(
			error, -EBADMSG,
			"traced rejected the config: %.500s. Correct it, or end another recording "
			"if the device has too many",
			reason ? reason : "it gave no reason, but its log has one");
	else if (reason || !succeeded)
		error_set(error, -ECONNABORTED, "traced ended the recording: %.500s",
		          reason ? reason : "it gave no reason");
	consumer__enable_reply__free_unpacked(reply, NULL);
}

static void on_reply(struct consumer *consumer, enum consumer_method method, bool succeeded,
                     struct bytes body, struct error *error)
{
	struct recording *recording = CONTAINER_OF(consumer, struct recording, consumer);
	if (method == CONSUMER_QUERY_STATE)
		take_state(recording, body, error);
	else if (method == CONSUMER_READ)
		take_packets(recording, body, error);
	else if (method == CONSUMER_FLUSH)
		recording->flushed_all = succeeded;
	else if (method == CONSUMER_ENABLE)
		take_ending(recording, succeeded, body, error);
}

/* NULL if this traced is too old to say what it offers, or on failure. */
static Consumer__ServiceState *query_offer(struct recording *recording, struct error *error)
{
	if (!recording->consumer.method_ids[CONSUMER_QUERY_STATE] ||
	    consumer_call(&recording->consumer, CONSUMER_QUERY_STATE, error) < 0)
		return NULL;
	struct bytes state = buffer_bytes(&recording->joined);
	Consumer__ServiceState *offer =
		consumer__service_state__unpack(NULL, bytes_size(state), state.at);
	recording->joined.size = 0;
	if (!offer)
		consumer_fail_malformed(error);
	return offer;
}

/* After a reboot traced is up before the GPU's producers, whose names and counter ids only an
 * offer can tell. So what the device first offered is asked for too, and joins in when it is there.
 */
static void apply_presets(Stored__Attachment *settings, const Consumer__ServiceState *offer,
                          struct buffer *config, struct buffer *notes, struct error *error)
{
	if (presets_make_config(settings->presets, offer, config, notes, error) < 0 || !offer)
		return;
	struct buffer offers = { 0 };
	buffer_put_message(&offers, &offer->base);
	if (!settings->has_first_offer) {
		settings->has_first_offer = true;
		settings->first_offer = (ProtobufCBinaryData){ offers.size, offers.data };
		return;
	}
	buffer_append(&offers, settings->first_offer.data, settings->first_offer.len);
	Consumer__ServiceState *both =
		consumer__service_state__unpack(NULL, offers.size, offers.data);
	struct buffer unused_notes = { 0 };
	config->size = 0;
	presets_make_config(settings->presets, both ? both : offer, config, &unused_notes, error);
	consumer__service_state__free_unpacked(both, NULL);
	buffer_done(&unused_notes);
	buffer_done(&offers);
}

static int enable(struct recording *recording, struct buffer *notes, struct error *error)
{
	Stored__Attachment *settings = recording->request->settings;
	Consumer__ServiceState *offer = query_offer(recording, error);
	struct buffer made = { 0 };
	if (settings->has_config)
		config_note_missing(binary_bytes(settings->config), offer, notes);
	else if (error->code == 0)
		apply_presets(settings, offer, &made, notes, error);
	Consumer__EnableArguments arguments = CONSUMER__ENABLE_ARGUMENTS__INIT;
	arguments.has_config = true;
	arguments.config = settings->has_config ? settings->config : binary_of(buffer_bytes(&made));
	consumer_send(&recording->consumer, CONSUMER_ENABLE, &arguments.base, error);
	consumer__service_state__free_unpacked(offer, NULL);
	buffer_done(&made);
	return error->code;
}

static void send_flush(struct consumer *consumer, struct error *error)
{
	Consumer__FlushArguments arguments = CONSUMER__FLUSH_ARGUMENTS__INIT;
	arguments.has_timeout_ms = true;
	arguments.timeout_ms = FLUSH_TIMEOUT_MS;
	consumer_send(consumer, CONSUMER_FLUSH, &arguments.base, error);
}

/* Waits for as long as traced takes: it answers by the flush's time-out. */
static int flush_fully(struct recording *recording, struct error *error)
{
	struct consumer *consumer = &recording->consumer;
	send_flush(consumer, error);
	while (error->code == 0 && consumer->pending[CONSUMER_FLUSH] && !recording->has_ended)
		consumer_receive(consumer, error);
	return error->code;
}

/* Receives until the method is answered, the deadline passes or the stop comes. */
static void await_reply(struct consumer *consumer, enum consumer_method method, int64_t deadline,
                        struct error *error)
{
	while (error->code == 0 && consumer->pending[method] &&
	       link_has_input(&consumer->link, deadline))
		consumer_receive(consumer, error);
}

static int open_session(struct recording *recording, struct error *error)
{
	const struct recording_request *request = recording->request;
	const Stored__Attachment *settings = request->settings;
	struct pool pool = { 0 };
	struct source_request source = { .may_rename = request->may_rename,
		                         .keeps_raw = request->keeps_raw };
	source.session.name = pool_add_string(&pool, settings->name);
	source.session.origin = pool_add_string(&pool, settings->target);
	if (settings->has_labels)
		source.session.labels = pool_add(&pool, binary_bytes(settings->labels));
	recording->feed = feed_open(request->sources, &source, error);
	pool_done(&pool);
	return error->code;
}

/* traced does not acknowledge a config. But a refusal would come before the answer to a flush, and
 * that answer also shows that the data sources have started. */
static int begin(struct recording *recording, struct error *error)
{
	const struct recording_request *request = recording->request;
	struct link *link = &recording->consumer.link;
	struct buffer notes = { 0 };
	if (target_connect(request->settings, link, error) == 0 &&
	    consumer_bind(&recording->consumer, error) == 0 &&
	    enable(recording, &notes, error) == 0 && flush_fully(recording, error) == 0 &&
	    open_session(recording, error) == 0)
		request->on_begin(request->context, feed_session_name(recording->feed),
		                  buffer_bytes(&notes), error);
	link->patience_ns = RECORDING_PATIENCE_NS;
	link->grace_ns = TAIL_GRACE_NS;
	buffer_done(&notes);
	return error->code;
}

static void flush_on_request(struct recording *recording, struct error *error)
{
	struct flushes *flushes = recording->request->flushes;
	uint64_t wanted = flushes->wanted;
	if (wanted == flushes->done || flush_fully(recording, error) < 0 ||
	    consumer_call(&recording->consumer, CONSUMER_READ, error) < 0 ||
	    feed_send(recording->feed, error) < 0)
		return;
	flushes->was_whole = recording->flushed_all;
	flushes->done = wanted;
}

static void rest_until(struct recording *recording, int64_t deadline, struct error *error)
{
	struct consumer *consumer = &recording->consumer;
	do {
		flush_on_request(recording, error);
		await_reply(consumer, CONSUMER_ENABLE,
		            MIN(deadline, monotonic_ns() + FLUSH_POLL_NS), error);
	} while (error->code == 0 && !recording->has_ended && !consumer->link.stopped_at &&
	         monotonic_ns() < deadline);
}

/* Without a flush, a quiet device's events stay in its producers. A producer that does not answer
 * must not hold up the others' data, so the read goes ahead after half a period. */
static void record(struct recording *recording, struct error *error)
{
	const Stored__Attachment *settings = recording->request->settings;
	struct consumer *consumer = &recording->consumer;
	int64_t end = settings->ends_at ? monotonic_ns() + (settings->ends_at - unix_time_ns())
	                                : INT64_MAX;
	int64_t round = monotonic_ns();
	while (consumer_call(consumer, CONSUMER_READ, error) == 0 &&
	       feed_send(recording->feed, error) == 0 && !consumer->link.stopped_at) {
		round = MAX(round + settings->period_ns, monotonic_ns());
		rest_until(recording, MIN(round, end), error);
		if (recording->has_ended || consumer->link.stopped_at || round >= end)
			break;
		if (!consumer->pending[CONSUMER_FLUSH])
			send_flush(consumer, error);
		await_reply(consumer, CONSUMER_FLUSH, round + settings->period_ns / 2, error);
	}
}

static void collect_tail(struct recording *recording, struct error *error)
{
	struct consumer *consumer = &recording->consumer;
	if (!recording->has_ended) {
		flush_fully(recording, error);
		consumer_send(consumer, CONSUMER_DISABLE, NULL, error);
	}
	int64_t deadline = monotonic_ns() + DISABLE_WAIT_NS;
	while (error->code == 0 && !recording->has_ended && monotonic_ns() < deadline)
		await_reply(consumer, CONSUMER_ENABLE, deadline, error);
	/* Closing the connection frees the buffers too, so a failure to say so loses nothing. */
	if (consumer_call(consumer, CONSUMER_READ, error) == 0)
		consumer_call(consumer, CONSUMER_FREE, &(struct error){ 0 });
}

int recording_run(const struct recording_request *request, struct error *error)
{
	struct recording recording = { .request = request,
		                       .consumer = {
					       .link = { .socket = -1,
		                                         .stop_fd = request->stop_fd,
		                                         .patience_ns = GREETING_PATIENCE_NS },
					       .on_reply = on_reply } };
	struct error device = { 0 };
	if (begin(&recording, &device) == 0) {
		record(&recording, &device);
		collect_tail(&recording, &device);
	}
	link_close(&recording.consumer.link);
	buffer_done(&recording.joined);
	/* If the source failed, that is the cause of what went wrong here. */
	if (recording.feed)
		feed_close(recording.feed, device.code == 0, error);
	if (device.code < 0)
		error_set(error, device.code, "%s", device.message);
	return error->code;
}
