#include "tests/sim/delivery.h"

#include <errno.h>
#include <time.h>

#include "tests/sim/bundler.h"
#include "tests/sim/service.h"

/* The size limit is tested at this interval in every order, so that they all end together. */
#define TICK (10 * MS)
#define READ_PERIOD (100 * MS)

struct delivery {
	const struct delivery_options *options;
	struct phone *phone;
	struct recorder *recorder;
	struct output *output;
	struct random random;
	struct bundler bundler;
	struct wire packet;
};

/* Returns false once the recording is over. */
static bool run_one_tick(struct delivery *delivery)
{
	const struct recorder *recorder = delivery->recorder;
	int64_t left = delivery->options->duration - (recorder->now - recorder->start);
	phone_run_until(delivery->phone, recorder->now + MIN(left, TICK));
	if (left > TICK && recorder->bytes < delivery->options->size)
		return true;
	phone_stop_tracing(delivery->phone);
	return false;
}

static void send_built_packet(struct delivery *delivery)
{
	output_packet(delivery->output, delivery->packet.data, delivery->packet.size);
	delivery->packet.size = 0;
}

/* Sends up to `count` records of the lane. */
static void send_records(struct delivery *delivery, struct lane *lane, uint64_t count)
{
	uint64_t keep = lane->unread - MIN(count, lane->unread);
	while (lane->unread > keep) {
		if (lane->buffer == BUFFER_OF_FTRACE) {
			uint32_t records = (uint32_t)MIN(lane->unread - keep, MAX_BUNDLE_RECORDS);
			bundler_put_packet(&delivery->bundler, &delivery->packet, lane, records);
			send_built_packet(delivery);
		} else {
			struct record record;
			const uint8_t *fields = lane_read(lane, &record);
			output_packet(delivery->output, fields, record.size);
		}
	}
}

static void send_lane_after_lane(struct delivery *delivery)
{
	for (uint32_t i = 0; i < delivery->recorder->lane_count; i++)
		send_records(delivery, &delivery->recorder->lanes[i], UINT64_MAX);
}

static void complete_read(struct delivery *delivery)
{
	service_put_read_completed(&delivery->packet, delivery->recorder->now);
	send_built_packet(delivery);
}

static void sleep_until(struct timespec origin, int64_t elapsed)
{
	int64_t nanoseconds = origin.tv_nsec + elapsed;
	struct timespec time = { origin.tv_sec + nanoseconds / SECOND, nanoseconds % SECOND };
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
		;
}

static void deliver_live(struct delivery *delivery)
{
	const struct recorder *recorder = delivery->recorder;
	struct timespec origin;
	clock_gettime(CLOCK_MONOTONIC, &origin);

	for (bool recording = true; recording;) {
		int64_t read_at = recorder->now + READ_PERIOD +
		                  TICK * random_between(&delivery->random, -1, 1);
		while (recording && recorder->now < read_at)
			recording = run_one_tick(delivery);
		if (delivery->options->realtime)
			sleep_until(origin, recorder->now - recorder->start);
		send_lane_after_lane(delivery);
		complete_read(delivery);
		if (delivery->options->realtime)
			output_flush(delivery->output);
	}
}

static void record_to_the_end(struct delivery *delivery)
{
	struct recorder *recorder = delivery->recorder;
	while (run_one_tick(delivery))
		for (uint32_t i = 0; i < recorder->lane_count; i++)
			lane_spool(&recorder->lanes[i]);
	for (uint32_t i = 0; i < recorder->lane_count; i++)
		lane_rewind(&recorder->lanes[i]);
}

/* Within a buffer, lanes alternate in chunks as they were written: the one furthest behind is next.
 */
static void send_buffer(struct delivery *delivery, enum trace_buffer buffer)
{
	for (;;) {
		struct lane *next = NULL;
		for (uint32_t i = 0; i < delivery->recorder->lane_count; i++) {
			struct lane *lane = &delivery->recorder->lanes[i];
			if (lane->buffer == buffer && lane->unread &&
			    (!next || lane->last_read_ts < next->last_read_ts))
				next = lane;
		}
		if (!next)
			return;
		send_records(delivery, next, buffer == BUFFER_OF_FTRACE ? 400 : 50);
	}
}

static void send_shuffled(struct delivery *delivery)
{
	struct lane *lanes[ARRAY_SIZE(delivery->recorder->lanes)];
	uint32_t count = delivery->recorder->lane_count;
	for (uint32_t i = 0; i < count; i++)
		lanes[i] = &delivery->recorder->lanes[i];
	while (count) {
		uint32_t choice = random_below(&delivery->random, count);
		send_records(delivery, lanes[choice], random_around(&delivery->random, 24, 2.5F));
		if (!lanes[choice]->unread)
			lanes[choice] = lanes[--count];
	}
}

static void deliver_at_the_end(struct delivery *delivery)
{
	record_to_the_end(delivery);
	send_buffer(delivery, BUFFER_OF_SERVICE);
	if (delivery->options->order == ORDER_BUFFERS) {
		send_buffer(delivery, BUFFER_OF_FTRACE);
		send_buffer(delivery, BUFFER_OF_PRODUCERS);
	} else if (delivery->options->order == ORDER_BY_CPU) {
		send_lane_after_lane(delivery);
	} else {
		send_shuffled(delivery);
	}
	complete_read(delivery);
}

void deliver_trace(struct phone *phone, struct output *output,
                   const struct delivery_options *options)
{
	struct delivery delivery = {
		.options = options,
		.phone = phone,
		.recorder = phone_recorder(phone),
		.output = output,
		.random = { options->order_seed },
	};
	if (options->order == ORDER_STREAM)
		deliver_live(&delivery);
	else
		deliver_at_the_end(&delivery);
	output_flush(output);
	bundler_done(&delivery.bundler);
	wire_done(&delivery.packet);
}
