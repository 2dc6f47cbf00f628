#include "pipeline/stages/levels.h"

#include "pipeline/stages/stages.h"
#include "proto/gpu.pb-c.h"
#include "proto/trace.pb-c.h"

void add_level(struct packet *packet, struct lane *lane, int64_t ts, struct level level)
{
	if (level.type == COUNTER_GPU_FREQUENCY || level.type == COUNTER_GPU_MEMORY) {
		packet_mention_gpu(packet, level.unit);
	} else if (level.unit >= CPUS_PER_MACHINE) {
		packet_loss(packet, STAT_packet_malformed);
		return;
	} else if (level.unit >= MAX_SOURCES || !packet->machine->cpus[level.unit].seen) {
		packet_mention_cpu(packet, level.unit);
	}
	struct counter_fact *fact = lane_add(lane, ts);
	fact->pid = level.pid ? (int64_t)level.pid : NULL_INT;
	fact->type = level.type;
	fact->unit = level.unit;
	fact->value = (int64_t)level.value;
}

static void add(struct packet *packet, struct level level)
{
	add_level(packet, packet_lane(packet, FACT_COUNTER), packet->ts, level);
}

static void read_sys_stats(struct packet *packet, const void *message)
{
	const Pb__SysStats *stats = message;
	for (uint32_t i = 0; i < stats->n_cpu_khz; i++)
		add(packet, (struct level){ COUNTER_CPU_FREQUENCY, i, 0, stats->cpu_khz[i] });
	for (uint32_t i = 0; i < stats->n_gpu_mhz; i++)
		add(packet,
		    (struct level){ COUNTER_GPU_FREQUENCY, i, 0, stats->gpu_mhz[i] * 1000 });
}

static void read_gpu_memory_total(struct packet *packet, const void *message)
{
	const Pb__GpuMemoryTotal *total = message;
	add(packet, (struct level){ COUNTER_GPU_MEMORY, total->gpu, total->pid, total->size });
}

static void read_gpu_frequency(struct packet *packet, const void *message)
{
	const Pb__GpuFrequency *frequency = message;
	add(packet, (struct level){ COUNTER_GPU_FREQUENCY, frequency->gpu, 0, frequency->khz });
}

const struct stage sys_stats_stage = { .schema = &pb__sys_stats__descriptor,
	                               .read = read_sys_stats };
const struct stage gpu_memory_total_stage = { .schema = &pb__gpu_memory_total__descriptor,
	                                      .read = read_gpu_memory_total };
const struct stage gpu_frequency_stage = { .schema = &pb__gpu_frequency__descriptor,
	                                   .read = read_gpu_frequency };
