#include "tests/sim/recording.h"

#include <time.h>

#include "tests/sim/service.h"

static int64_t host_time(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static int64_t elapsed(const struct recording *recording)
{
	return MIN(host_time(CLOCK_MONOTONIC) - recording->started_at, recording->config.duration);
}

const char *recording_start(struct recording *recording, struct phone_options options,
                            struct bytes config)
{
	wire_append(&recording->config_bytes, config.data, config.size);
	config.data = recording->config_bytes.data;
	const char *refusal = config_parse(&recording->config, config);
	if (refusal)
		return refusal;
	options.selection = &recording->config.selection;
	options.unix_start = host_time(CLOCK_REALTIME);
	recording->phone = phone_new(&options);
	recording->started_at = host_time(CLOCK_MONOTONIC);
	recording->next_flush = recording->config.flush_period;
	return NULL;
}

void recording_done(struct recording *recording)
{
	if (recording->phone)
		phone_free(recording->phone);
	bundler_done(&recording->bundler);
	wire_done(&recording->config_bytes);
	wire_done(&recording->flushed);
	*recording = (struct recording){ 0 };
}

static void catch_up(struct recording *recording)
{
	struct phone *phone = recording->phone;
	phone_run_until(phone, phone_recorder(phone)->start + elapsed(recording));
}

static void drain_lane(struct recording *recording, struct lane *lane, struct wire *trace)
{
	while (lane->unread) {
		size_t packet = wire_begin(trace, TRACE_PACKET);
		if (lane->buffer == BUFFER_OF_FTRACE) {
			bundler_put_packet(&recording->bundler, trace, lane, MAX_BUNDLE_RECORDS);
		} else {
			struct record record;
			const uint8_t *fields = lane_read(lane, &record);
			wire_append(trace, fields, record.size);
		}
		wire_end(trace, packet);
	}
}

void recording_flush(struct recording *recording)
{
	if (!recording_is_running(recording))
		return;
	catch_up(recording);
	struct recorder *recorder = phone_recorder(recording->phone);
	for (uint32_t i = 0; i < recorder->lane_count; i++)
		drain_lane(recording, &recorder->lanes[i], &recording->flushed);
}

void recording_stop(struct recording *recording)
{
	if (!recording_is_running(recording))
		return;
	catch_up(recording);
	phone_stop_tracing(recording->phone);
	recording->stopped = true;
}

int64_t recording_run_timers(struct recording *recording)
{
	if (!recording_is_running(recording))
		return NEVER;
	const struct config *config = &recording->config;
	int64_t now = elapsed(recording);
	if (now == config->duration) {
		recording_flush(recording);
		recording_stop(recording);
		return NEVER;
	}
	if (now >= recording->next_flush) {
		recording_flush(recording);
		recording->next_flush = now + config->flush_period;
	}
	int64_t due = MIN(recording->next_flush, config->duration);
	return due == NEVER ? NEVER : due - now;
}

void recording_read(struct recording *recording, struct wire *trace)
{
	if (!recording->phone)
		return;
	struct recorder *recorder = phone_recorder(recording->phone);
	drain_lane(recording, &recorder->lanes[0], &recording->flushed);
	wire_append(trace, recording->flushed.data, recording->flushed.size);
	recording->flushed.size = 0;

	size_t packet = wire_begin(trace, TRACE_PACKET);
	service_put_read_completed(trace, recorder->now);
	wire_end(trace, packet);
}
