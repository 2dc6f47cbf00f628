/* The metadata and machine tables, which several stages fill in. The latest value stands. */
#pragma once

#include "pipeline/decode/packet.h"

/* clang-format off */
#define METADATA(X) \
	X(trace_uuid) X(unique_session_name) X(trace_time_clock_id) X(system_name) X(system_version) \
	X(system_release) X(system_machine) X(timezone_off_mins) X(android_build_fingerprint) \
	X(android_device_manufacturer) X(android_sdk_version) X(android_soc_model) \
	X(tracing_service_version) X(tracing_started_ns) X(all_data_source_started_ns) \
	X(tracing_disabled_ns) X(config_data_source) X(config_ftrace_event) \
	X(config_atrace_category)

#define METADATA_AS_ENUM(name) METADATA_##name,
enum metadata { METADATA(METADATA_AS_ENUM) };
/* clang-format on */

void set_metadata_int(struct packet *packet, enum metadata key, int64_t value);
/* Does nothing if `value` is NULL. It must come from packet->output->pool. */
void set_metadata_text(struct packet *packet, enum metadata key, const struct text *value);
/* For a name that has a row for each distinct value. */
void add_metadata_text(struct packet *packet, enum metadata key, struct bytes value);

static inline struct machine_row *edit_machine(struct packet *packet)
{
	return map_find(output_edit_sheet(packet->output, SHEET_MACHINE),
	                KEY(packet->machine->index));
}
