/* ProcessTree and the track descriptors: who the processes and threads are. */
#include "pipeline/stages/stages.h"
#include "proto/trace.pb-c.h"

#define KTHREADD_PID 2

static struct identity_fact *add_identity(struct packet *packet, enum identity_type type,
                                          uint32_t pid, uint32_t tid, int64_t rank,
                                          const struct bytes *name)
{
	struct lane *lane = packet_lane(packet, FACT_IDENTITY);
	struct identity_fact *fact = LANE_ADD(lane, identity_fact, packet->ts);
	fact->type = type;
	fact->pid = pid;
	fact->tid = tid;
	fact->rank = rank;
	fact->name = name ? pool_add(&lane->pool, *name) : NULL;
	fact->ppid = fact->uid = fact->start_ts = NULL_INT;
	fact->cmdline = NULL;
	return fact;
}

/* A kernel worker's name ends with whatever job it was on: "kworker/0:1-events". */
static struct bytes without_job(struct bytes name)
{
	if (!bytes_start_with(name, "kworker/"))
		return name;
	for (const uint8_t *at = name.at; at < name.end; at++)
		if (*at == '+' || *at == '-')
			return (struct bytes){ name.at, at };
	return name;
}

static struct bytes join_cmdline(struct packet *packet, const Pb__ProcessTree__Process *process)
{
	struct buffer *joined = packet_scratch(packet);
	for (size_t i = 0; i < process->n_cmdline; i++) {
		buffer_append(joined, " ", i > 0);
		buffer_append(joined, process->cmdline[i].data, process->cmdline[i].len);
	}
	return buffer_bytes(joined);
}

static void read_process(struct packet *packet, const Pb__ProcessTree__Process *process)
{
	struct bytes name = field_bytes(process->cmdline[0]);
	struct bytes cmdline = join_cmdline(packet, process);
	if (process->ppid == KTHREADD_PID && without_job(name).end != name.end)
		cmdline = name = without_job(name);
	const uint8_t *space = memchr(name.at, ' ', bytes_size(name));
	if (process->n_cmdline == 1 && space)
		name.end = space;

	struct identity_fact *fact = add_identity(packet, IDENTITY_PROCESS, process->pid,
	                                          process->pid, PROCESS_RANK_SYSTEM, &name);
	fact->cmdline = pool_add(&packet_lane(packet, FACT_IDENTITY)->pool, cmdline);
	fact->ppid = process->ppid;
	fact->uid = OPTIONAL_INT(process, uid);
	int64_t start = (int64_t)process->start_boottime;
	if (process->has_start_boottime && packet_convert(packet, CLOCK_ID_BOOTTIME, &start))
		fact->start_ts = start;
	if (process->cmdline_is_comm)
		add_identity(packet, IDENTITY_THREAD, process->pid, process->pid, RANK_TREE,
		             &cmdline);
}

#define KERNEL_THREAD_COLUMNS(X) X(INT, pid)
SHAPE(kernel_thread, KERNEL_THREAD_COLUMNS, 1);

static void read_process_tree(struct packet *packet, const void *message)
{
	const Pb__ProcessTree *tree = message;
	struct map kernel_threads = MAP_OF(kernel_thread);
	for (size_t i = 0; i < tree->n_processes; i++) {
		const Pb__ProcessTree__Process *process = tree->processes[i];
		if (process->n_cmdline == 0)
			continue;
		if (process->ppid == KTHREADD_PID)
			map_get(&kernel_threads, KEY(process->pid));
		read_process(packet, process);
	}
	for (size_t i = 0; i < tree->n_threads; i++) {
		const Pb__ProcessTree__Thread *thread = tree->threads[i];
		struct bytes name = field_bytes(thread->name);
		if (thread->tid == thread->pid && map_find(&kernel_threads, KEY(thread->pid)))
			name = without_job(name);
		add_identity(packet, IDENTITY_THREAD, thread->pid, thread->tid, RANK_TREE,
		             thread->has_name ? &name : NULL);
	}
	map_done(&kernel_threads);
}

static void read_process_descriptor(struct packet *packet, const void *message)
{
	const Pb__ProcessDescriptor *process = message;
	struct bytes name = field_bytes(process->name);
	if (!process->has_pid)
		return;
	struct identity_fact *fact =
		add_identity(packet, IDENTITY_PROCESS, process->pid, process->pid,
	                     PROCESS_RANK_DESCRIPTOR, bytes_size(name) ? &name : NULL);
	if (process->start_ts > 0)
		fact->start_ts = process->start_ts;
}

static void read_thread_descriptor(struct packet *packet, const void *message)
{
	const Pb__ThreadDescriptor *thread = message;
	struct bytes name = field_bytes(thread->name);
	if (thread->has_pid && thread->has_tid)
		add_identity(packet, IDENTITY_THREAD, thread->pid, thread->tid, RANK_DESCRIPTOR,
		             bytes_size(name) ? &name : NULL);
}

static void read_track_descriptor(struct packet *packet, const void *message)
{
	const Pb__TrackDescriptor *track = message;
	if (track->thread)
		read_thread_descriptor(packet, track->thread);
	else if (track->process)
		read_process_descriptor(packet, track->process);
}

const struct stage process_tree_stage = { .schema = &pb__process_tree__descriptor,
	                                  .read = read_process_tree };
const struct stage track_descriptor_stage = { .schema = &pb__track_descriptor__descriptor,
	                                      .read = read_track_descriptor };
const struct stage process_descriptor_stage = { .schema = &pb__process_descriptor__descriptor,
	                                        .read = read_process_descriptor };
const struct stage thread_descriptor_stage = { .schema = &pb__thread_descriptor__descriptor,
	                                       .read = read_thread_descriptor };
