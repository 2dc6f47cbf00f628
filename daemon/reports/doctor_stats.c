/* A finding for each stat that counts a loss or an error. */
#include <inttypes.h>

#include "daemon/reports/doctor.h"

#define MAX_INDEXES_LISTED 16

#define COPY_AGAIN                                                                                 \
	"The bytes were damaged after recording. Copy the trace again in binary mode (`adb pull` " \
	"or `adb exec-out`, not `adb shell`), with nothing else writing to the same stream."
#define PRODUCER_FAULT                                                                            \
	"The producer on the device wrote these wrongly, and no config mends that: report it to " \
	"its vendor. The loss table has the times."
#define CLEAR_STATE                                                                            \
	"Set incremental_state_config.clear_period_ms to a tenth of the time that the buffer " \
	"holds"

struct advice {
	const char *what; /* NULL if the stat's description says enough */
	const char *remedy;
	const char *index; /* what an indexed stat is counted by */
};

/* clang-format off */
static const struct advice advices[STAT_COUNT] = {
	[STAT_traced_buf_chunks_overwritten] = {
		"The device's ring buffer filled, and overwrote its oldest chunks before they were read",
		"Raise buffers.size_kb, or empty the buffer sooner: write_into_file with a shorter "
		"file_write_period_ms, or a shorter `attach --period`.", "buffer" },
	[STAT_traced_buf_chunks_discarded] = {
		"The device's buffer filled, and refused all later chunks",
		"Raise buffers.size_kb, or set buffers.fill_policy to RING_BUFFER and turn on "
		"write_into_file.", "buffer" },
	[STAT_traced_buf_trace_writer_packet_loss] = {
		"Producers dropped packets because the memory that they share with traced was full",
		"Record less from the busiest data source, or raise producers.shm_size_kb for its "
		"producer.", "buffer" },
	[STAT_ftrace_cpu_has_data_loss] = {
		"The kernel's ftrace buffer overflowed, so scheduling rows around each gap are wrong",
		"Raise ftrace_config.buffer_size_kb, lower ftrace_config.drain_period_ms, or list "
		"fewer ftrace_events.", "CPU" },
	[STAT_previous_packet_dropped] = {
		"Packets are missing from the middle of a producer's sequence",
		"Raise buffers.size_kb, or give the busiest data source a target_buffer of its own. "
		"The loss table has the times." },
	[STAT_packet_skipped_seq_needs_incremental_state_invalid] = {
		"Packets were skipped because the names and defaults that they refer to had been lost",
		CLEAR_STATE ", so that producers send them again, and raise buffers.size_kb." },
	[STAT_stored_data_damaged] = { NULL,
		"Check the disk and run `gtracectl verify`. To get the events back, `rm` the session "
		"and ingest it again." },
	[STAT_events_behind_horizon] = {
		"Events were dropped because the data of their time had expired when they arrived",
		"Raise gtraced's --max-size or --max-age, or `gtracectl pin` the session. A file that is "
		"out of order must fit in the store whole." },
	[STAT_clock_sync_failure] = {
		"Packets were dropped because no snapshot links their clock to the trace's",
		"The producer must write a ClockSnapshot with its clock and BOOTTIME, or use BOOTTIME. "
		"Leave builtin_data_sources.disable_clock_snapshotting off." },
	[STAT_invalid_clock_snapshots] = {
		"Clock snapshots were ignored because they contradict earlier ones, so times may be off",
		"Leave builtin_data_sources.primary_trace_clock at BOOTTIME, which never steps back. "
		"A producer must keep each clock's unit the same." },
	[STAT_gpu_counters_missing_spec] = {
		"GPU counter samples have no descriptor to name them, so they are in no table",
		"A driver sends its descriptor once, at the start: give gpu.counters a target_buffer "
		"that does not wrap, and list only gpu_counter_config.counter_ids that it offers." },
	[STAT_gpu_render_stage_parser_errors] = { NULL,
		CLEAR_STATE ", and give gpu.renderstages a target_buffer that does not wrap." },
	[STAT_mismatched_sched_switch_tids] = {
		"Context switches leave a thread that was not running, so switches are missing and "
		"some sched rows have no end",
		"Raise ftrace_config.buffer_size_kb and lower ftrace_config.drain_period_ms. A few "
		"are normal where CPUs go offline." },
	[STAT_task_state_invalid] = {
		"Context switches have a thread state that the kernel's version does not explain, so "
		"their end_state is NULL",
		"Leave builtin_data_sources.disable_system_info off, as it carries the version. A "
		"vendor's kernel may have states of its own." },
	[STAT_ftrace_kernel_parse_errors] = { NULL,
		"Use a newer traced_probes, or find the event that it cannot read by listing fewer "
		"ftrace_events." },
	[STAT_compact_sched_has_parse_errors] = { NULL,
		"Set ftrace_config.compact_sched.enabled to false, or use a newer traced_probes." },
	[STAT_input_truncated] = { NULL,
		"Let the recorder finish before copying the trace, or read it with `ingest --follow`." },
	[STAT_junk_skipped] = { NULL, COPY_AGAIN },
	[STAT_packet_malformed] = { NULL, COPY_AGAIN },
	[STAT_compressed_packet_damaged] = { NULL, COPY_AGAIN },
	[STAT_packet_too_large] = { NULL,
		"Take the data source that writes such packets out of data_sources. If none does, the "
		"trace is damaged: copy it again." },
	[STAT_machine_limit_exceeded] = { NULL, "Record the machines in several traces." },
	[STAT_sequence_evicted] = { NULL,
		"Set incremental_state_config.clear_period_ms, so that producers send their state "
		"again, or trace fewer processes with producer_name_filter." },
	[STAT_interned_data_limit_exceeded] = { NULL,
		"Lower incremental_state_config.clear_period_ms, so that producers start afresh "
		"sooner." },
	[STAT_definition_limit_exceeded] = { NULL, "List fewer gpu_counter_config.counter_ids." },
	[STAT_thread_limit_exceeded] = { NULL,
		"Add sched/sched_process_free to ftrace_config.ftrace_events, so that threads are seen "
		"to end." },
	[STAT_trace_sorter_negative_timestamp_dropped] = { NULL,
		"The producer's timestamps are not in the clock that it names in timestamp_clock_id: "
		"report it to its vendor." },
	[STAT_gpu_counters_invalid_spec] = { NULL,
		"The first spec of each counter stands. Check the names in gpu_counter_track, and "
		"report wrong ones to the driver's vendor." },
	[STAT_vulkan_memory_invalid_events] = { NULL,
		"Totals leave these out. Report it to the maker of the Vulkan layer." },
};
/* clang-format on */

struct tally {
	int64_t total;
	size_t n_indexes;
	struct buffer by_index;
};

static void add_to_tally(struct tally *tally, const char *index, const struct stats_row *row)
{
	tally->total = saturating_add(tally->total, row->value);
	if (!index || tally->n_indexes++ > MAX_INDEXES_LISTED)
		return;
	if (tally->n_indexes > MAX_INDEXES_LISTED)
		buffer_printf(&tally->by_index, ", and more");
	else
		buffer_printf(&tally->by_index, "%s%" PRId64 " on %s %" PRId64,
		              tally->by_index.size ? ", " : ": ", row->value, index, row->idx);
}

static void report(struct findings *findings, enum stat_id stat, const struct tally *tally)
{
	const struct stat_info *info = &stat_infos[stat];
	const struct advice *advice = &advices[stat];
	if (tally->total == 0 || bytes_equal(text_bytes(&info->severity), "info"))
		return;
	findings_add(findings,
	             (struct finding){ stat_is_loss(stat) ? SEVERITY_ERROR : SEVERITY_WARNING,
	                               info->name.data, tally->total,
	                               .remedy = advice->remedy ? advice->remedy : PRODUCER_FAULT },
	             "%s%s.", advice->what ? advice->what : info->description.data,
	             tally->by_index.size ? (const char *)tally->by_index.data : "");
}

void examine_stats(struct reader *reader, struct findings *findings)
{
	struct tally tallies[STAT_COUNT] = { 0 };
	struct scan scan = { 0 };
	scan_start(&scan, reader, SCAN_ALL(TABLE_STATS));
	for (const struct stats_row *row; (row = scan_next(&scan));)
		for (enum stat_id stat = 0; row->value > 0 && stat < STAT_COUNT; stat++)
			if (bytes_equal(text_bytes(row->name), stat_infos[stat].name.data))
				add_to_tally(&tallies[stat], advices[stat].index, row);
	scan_stop(&scan);
	for (enum stat_id stat = 0; stat < STAT_COUNT; stat++) {
		report(findings, stat, &tallies[stat]);
		buffer_done(&tallies[stat].by_index);
	}
}
