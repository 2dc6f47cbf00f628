#include "tests/sim/service.h"

#include "tests/sim/clusters.h"

#define FLUSH_PERIOD (5 * SECOND)
#define SOME_DAY_IN_2025 (1750000000 * SECOND)
#define JIFFY (4 * MS)

static void put_event(struct wire *wire, uint32_t event)
{
	size_t message = wire_begin(wire, PACKET_SERVICE_EVENT);
	wire_varint(wire, event, true);
	wire_end(wire, message);
}

static void write_event(struct service *service, uint32_t event)
{
	put_event(packet_begin(&service->sequence, service->sequence.recorder->now), event);
	packet_end(&service->sequence);
}

/* The clocks are read one after another, so their offsets differ a little in each snapshot. */
static void write_snapshot(struct service *service)
{
	const struct recorder *recorder = service->sequence.recorder;
	int64_t read_at = recorder->now + random_between(&service->random, 100, 900);
	int64_t realtime = service->boot_unix_ns + read_at,
		monotonic = read_at - recorder->suspended;

	struct wire *wire = packet_begin_untimed(&service->sequence);
	size_t snapshot = wire_begin(wire, PACKET_CLOCK_SNAPSHOT);
	wire_varint(wire, SNAPSHOT_PRIMARY_CLOCK, TRACE_CLOCK_BOOTTIME);
	put_clock_reading(wire, TRACE_CLOCK_BOOTTIME, recorder->now);
	put_clock_reading(wire, TRACE_CLOCK_REALTIME_COARSE, realtime - monotonic % JIFFY);
	put_clock_reading(wire, TRACE_CLOCK_MONOTONIC_COARSE, monotonic - monotonic % JIFFY);
	put_clock_reading(wire, TRACE_CLOCK_REALTIME, realtime);
	put_clock_reading(wire, TRACE_CLOCK_MONOTONIC, monotonic + 52);
	put_clock_reading(wire, TRACE_CLOCK_MONOTONIC_RAW, monotonic - monotonic / 200000);
	wire_end(wire, snapshot);
	packet_end(&service->sequence);
}

static void write_config(struct service *service, const char *const *data_sources)
{
	struct wire *wire = packet_begin_untimed(&service->sequence);
	size_t config = wire_begin(wire, PACKET_TRACE_CONFIG);
	for (int i = BUFFER_OF_FTRACE; i <= BUFFER_OF_PRODUCERS; i++) {
		size_t buffer = wire_begin(wire, CONFIG_BUFFERS);
		wire_varint(wire, CONFIG_BUFFER_SIZE_KB, 65536);
		wire_end(wire, buffer);
	}
	for (const char *const *name = data_sources; *name; name++) {
		size_t source = wire_begin(wire, CONFIG_DATA_SOURCES);
		size_t source_config = wire_begin(wire, CONFIG_SOURCE_CONFIG);
		wire_string(wire, CONFIG_SOURCE_NAME, *name);
		wire_varint(wire, CONFIG_SOURCE_TARGET_BUFFER, strcmp(*name, "linux.ftrace") != 0);
		wire_end(wire, source_config);
		wire_end(wire, source);
	}
	wire_varint(wire, CONFIG_WRITE_INTO_FILE, true);
	wire_varint(wire, CONFIG_FILE_WRITE_PERIOD_MS, 100);
	wire_varint(wire, CONFIG_FLUSH_PERIOD_MS, FLUSH_PERIOD / MS);
	size_t incremental = wire_begin(wire, CONFIG_INCREMENTAL_STATE);
	wire_varint(wire, CONFIG_CLEAR_PERIOD_MS, CLEAR_PERIOD / MS);
	wire_end(wire, incremental);
	wire_string(wire, CONFIG_SESSION_NAME, "gtrace-sim");
	wire_end(wire, config);
	packet_end(&service->sequence);
}

static void echo_config(struct service *service, const struct selection *selection)
{
	wire_bytes(packet_begin_untimed(&service->sequence), PACKET_TRACE_CONFIG, selection->config,
	           selection->config_size);
	packet_end(&service->sequence);
}

static void write_uuid(struct service *service)
{
	struct wire *wire = packet_begin_untimed(&service->sequence);
	size_t uuid = wire_begin(wire, PACKET_TRACE_UUID);
	wire_varint(wire, UUID_MSB, random_next(&service->random));
	wire_varint(wire, UUID_LSB, random_next(&service->random));
	wire_end(wire, uuid);
	packet_end(&service->sequence);
}

static void write_system_info(struct service *service)
{
	struct wire *wire = packet_begin_untimed(&service->sequence);
	size_t info = wire_begin(wire, PACKET_SYSTEM_INFO);
	size_t utsname = wire_begin(wire, SYSTEM_UTSNAME);
	wire_string(wire, SYSTEM_UTS_SYSNAME, "Linux");
	wire_string(wire, SYSTEM_UTS_VERSION, "#1 SMP PREEMPT");
	wire_string(wire, SYSTEM_UTS_RELEASE, "6.1.99-android14");
	wire_string(wire, SYSTEM_UTS_MACHINE, "aarch64");
	wire_end(wire, utsname);
	wire_string(wire, SYSTEM_FINGERPRINT, "gtrace/sim/sim:15/SIM1/1:userdebug/test-keys");
	wire_string(wire, SYSTEM_SERVICE_VERSION, "gtrace-sim");
	wire_varint(wire, SYSTEM_CPU_COUNT, service->sequence.recorder->cpu_count);
	wire_end(wire, info);
	packet_end(&service->sequence);
}

static void write_cpu_info(struct recorder *recorder)
{
	struct sequence sequence =
		sequence_of_producer(recorder, DATA_SYSTEM_INFO, TRACED_PROBES_PID, TRACED_UID);
	struct wire *wire = packet_begin(&sequence, recorder->now);
	size_t info = wire_begin(wire, PACKET_CPU_INFO);
	for (uint32_t id = 0; id < recorder->cpu_count; id++) {
		const struct cluster *cluster = cluster_of(id, recorder->cpu_count);
		size_t cpu = wire_begin(wire, CPU_INFO_CPUS);
		wire_string(wire, CPU_INFO_PROCESSOR, "AArch64 Processor rev 0 (aarch64)");
		for (uint32_t step = 0; step < FREQUENCY_STEPS; step++)
			wire_varint(wire, CPU_INFO_FREQUENCIES, cluster_khz(cluster, step));
		wire_varint(wire, CPU_INFO_CAPACITY, cluster->capacity);
		wire_end(wire, cpu);
	}
	wire_end(wire, info);
	packet_end(&sequence);
}

void service_init(struct service *service, struct recorder *recorder, struct random random,
                  const char *const *data_sources)
{
	*service = (struct service){ .sequence = sequence_of_service(recorder), .random = random };
	service->boot_unix_ns = SOME_DAY_IN_2025 + random_between(&service->random, 0, SECOND);
	if (recorder->unix_start)
		service->boot_unix_ns = recorder->unix_start - recorder->start;
	write_snapshot(service);
	if (recorder->selection)
		echo_config(service, recorder->selection);
	else
		write_config(service, data_sources);
	write_uuid(service);
	write_system_info(service);
	write_event(service, SERVICE_TRACING_STARTED);
	write_event(service, SERVICE_ALL_STARTED);
	write_cpu_info(recorder);
}

int64_t service_step(struct service *service)
{
	const struct recorder *recorder = service->sequence.recorder;
	if (recorder->now - recorder->start >= FLUSH_PERIOD) {
		write_snapshot(service);
		write_event(service, SERVICE_FLUSH_STARTED);
		write_event(service, SERVICE_ALL_FLUSHED);
	}
	return recorder->now + FLUSH_PERIOD + random_between(&service->random, 0, MS);
}

void service_stop(struct service *service)
{
	write_event(service, SERVICE_TRACING_DISABLED);
}

static void put_trusted_fields(struct wire *wire)
{
	wire_varint(wire, PACKET_TRUSTED_UID, TRACED_UID);
	wire_varint(wire, PACKET_SEQUENCE_ID, SERVICE_SEQUENCE_ID);
}

void service_put_read_completed(struct wire *wire, int64_t now)
{
	wire_varint(wire, PACKET_TIMESTAMP, now);
	put_trusted_fields(wire);
	put_event(wire, SERVICE_READ_COMPLETED);
}

void service_put_sync_marker(struct wire *wire)
{
	static const uint8_t marker[] = { 0x82, 0x47, 0x7a, 0x76, 0xb2, 0x8d, 0x42, 0xba,
		                          0x81, 0xdc, 0x33, 0x32, 0x6d, 0x57, 0xa0, 0x79 };
	put_trusted_fields(wire);
	wire_bytes(wire, PACKET_SYNC_MARKER, marker, sizeof(marker));
}
