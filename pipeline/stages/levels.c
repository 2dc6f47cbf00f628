#include "pipeline/stages/levels.h"

#include "pipeline/stages/stages.h"
#include "proto/gpu.pb-c.h"
#include "proto/trace.pb-c.h"

bool mention_unit(struct packet *packet, enum counter_type type, uint32_t unit)
{
	if (is_of_gpu(type)) {
		packet_mention_gpu(packet, unit);
	} else if (unit < CPUS_PER_MACHINE) {
		packet_mention_cpu(packet, unit);
	} else {
		packet_loss(packet, STAT_packet_malformed);
		return false;
	}
	return true;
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
