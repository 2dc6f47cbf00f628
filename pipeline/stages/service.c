/* What the tracing service says about the recording itself. */
#include <inttypes.h>

#include "pipeline/stages/ftrace.h"
#include "pipeline/stages/metadata.h"
#include "pipeline/stages/stages.h"
#include "proto/trace.pb-c.h"

#define MAX_BUFFERS 256

static void read_service_event(struct packet *packet, const void *message)
{
	const Pb__ServiceEvent *event = message;
	int64_t ts = (int64_t)packet->envelope->timestamp;
	if (packet->machine->index == 0)
		clocks_convert(&packet->machine->clocks, CLOCK_ID_BOOTTIME, packet->trace->clock,
		               &ts);
	else
		packet_convert(packet, CLOCK_ID_BOOTTIME, &ts);
	if (event->tracing_started) {
		set_metadata_int(packet, METADATA_tracing_started_ns, ts);
		packet->machine->tracing_started = ts;
		ftrace_update_thresholds(packet);
	}
	if (event->all_sources_started)
		set_metadata_int(packet, METADATA_all_data_source_started_ns, ts);
	if (event->tracing_disabled)
		set_metadata_int(packet, METADATA_tracing_disabled_ns, ts);
}

static void set_uuid(struct packet *packet, uint64_t high, uint64_t low)
{
	if (high || low)
		set_metadata_text(packet, METADATA_trace_uuid,
		                  pool_printf(&packet->output->pool,
		                              "%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64
		                              "-%012" PRIx64,
		                              high >> 32, high >> 16 & 0xffff, high & 0xffff,
		                              low >> 48, low & 0xffffffffffff));
}

static void read_uuid(struct packet *packet, const void *message)
{
	const Pb__TraceUuid *uuid = message;
	packet->trace->has_own_uuid |= uuid->high || uuid->low;
	set_uuid(packet, uuid->high, uuid->low);
}

/* What was asked for, against which `doctor` holds what came. */
static void read_source_config(struct packet *packet,
                               const Pb__TraceConfigSummary__SourceConfig *source)
{
	if (source->has_name)
		add_metadata_text(packet, METADATA_config_data_source, field_bytes(source->name));
	const Pb__TraceConfigSummary__Ftrace *ftrace = source->ftrace;
	for (size_t i = 0; ftrace && i < ftrace->n_events; i++)
		add_metadata_text(packet, METADATA_config_ftrace_event,
		                  field_bytes(ftrace->events[i]));
	for (size_t i = 0; ftrace && i < ftrace->n_atrace_categories; i++)
		add_metadata_text(packet, METADATA_config_atrace_category,
		                  field_bytes(ftrace->atrace_categories[i]));
}

static void read_config(struct packet *packet, const void *message)
{
	const Pb__TraceConfigSummary *config = message;
	if (!packet->trace->has_own_uuid)
		set_uuid(packet, config->uuid_high, config->uuid_low);
	set_metadata_text(packet, METADATA_unique_session_name,
	                  OPTIONAL_TEXT(&packet->output->pool, config, session_name));
	for (size_t i = 0; i < config->n_sources; i++)
		if (config->sources[i]->config)
			read_source_config(packet, config->sources[i]->config);
}

/* The service reports running totals, and not when in between the data was lost. */
static void raise_loss_total(struct packet *packet, enum stat_id stat, size_t buffer,
                             uint64_t total)
{
	int64_t added =
		wrapping_sub((int64_t)total, *output_stat(packet->output, stat, (int64_t)buffer));
	if (added <= 0)
		return;
	struct loss_fact loss = packet_describe_loss(packet);
	loss.ts = packet->trace->latest_ts;
	loss.sequence = loss.size = NULL_INT;
	loss.count = added;
	output_loss(packet->output, stat, (int64_t)buffer, loss);
}

static void read_trace_stats(struct packet *packet, const void *message)
{
	const Pb__TraceStats *stats = message;
	for (size_t i = 0; i < MIN(stats->n_buffers, MAX_BUFFERS); i++) {
		const Pb__TraceStats__Buffer *buffer = stats->buffers[i];
		*output_stat(packet->output, STAT_traced_buf_bytes_overwritten, (int64_t)i) =
			(int64_t)buffer->bytes_overwritten;
		raise_loss_total(packet, STAT_traced_buf_chunks_overwritten, i,
		                 buffer->chunks_overwritten);
		raise_loss_total(packet, STAT_traced_buf_chunks_discarded, i,
		                 buffer->chunks_discarded);
		raise_loss_total(packet, STAT_traced_buf_trace_writer_packet_loss, i,
		                 buffer->writer_packet_loss);
	}
}

static void read_ftrace_stats(struct packet *packet, const void *message)
{
	enum { START_OF_TRACE = 1, HARMLESS_ZERO_DATA_LENGTH = 12 };
	const Pb__FtraceStats *stats = message;
	if (stats->phase == START_OF_TRACE && stats->preserve_buffer) {
		packet->machine->preserves_ftrace_buffer = true;
		ftrace_update_thresholds(packet);
	}
	for (size_t i = 0; i < stats->n_parse_errors; i++)
		if (stats->parse_errors[i] != HARMLESS_ZERO_DATA_LENGTH)
			packet_loss(packet, STAT_ftrace_kernel_parse_errors);
}

const struct stage service_event_stage = { .timing = SERVICE_STAGE,
	                                   .schema = &pb__service_event__descriptor,
	                                   .read = read_service_event };
const struct stage trace_uuid_stage = { .timing = UNTIMED_STAGE,
	                                .schema = &pb__trace_uuid__descriptor,
	                                .read = read_uuid };
const struct stage trace_config_stage = { .timing = UNTIMED_STAGE,
	                                  .schema = &pb__trace_config_summary__descriptor,
	                                  .read = read_config };
const struct stage trace_stats_stage = { .timing = UNTIMED_STAGE,
	                                 .schema = &pb__trace_stats__descriptor,
	                                 .read = read_trace_stats };
const struct stage ftrace_stats_stage = { .timing = UNTIMED_STAGE,
	                                  .schema = &pb__ftrace_stats__descriptor,
	                                  .read = read_ftrace_stats };
