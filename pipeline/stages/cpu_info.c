/* CpuInfo: the CPUs, and from their sizes the clusters. */
#include "pipeline/stages/stages.h"
#include "proto/trace.pb-c.h"

static uint32_t top_frequency(const Pb__CpuInfo__Cpu *cpu)
{
	uint32_t top = 0;
	for (size_t i = 0; i < cpu->n_frequencies; i++)
		top = MAX(top, cpu->frequencies[i]);
	return top;
}

/* By capacity if every CPU has one, else by top frequency if every CPU has one. */
static void measure(const Pb__CpuInfo *info, size_t count, uint32_t *sizes)
{
	bool capacities = true;
	bool frequencies = true;
	for (size_t i = 0; i < count; i++) {
		capacities &= info->cpus[i]->has_capacity;
		frequencies &= info->cpus[i]->n_frequencies > 0;
	}
	for (size_t i = 0; i < count; i++)
		sizes[i] = capacities    ? info->cpus[i]->capacity
		           : frequencies ? top_frequency(info->cpus[i])
		                         : 0;
}

static void read_cpu_info(struct packet *packet, const void *message)
{
	const Pb__CpuInfo *info = message;
	size_t count = MIN(info->n_cpus, CPUS_PER_MACHINE);
	uint32_t sizes[CPUS_PER_MACHINE];
	bool is_first_of_its_size[CPUS_PER_MACHINE];
	measure(info, count, sizes);
	for (size_t i = 0; i < count; i++) {
		size_t first = 0;
		while (sizes[first] != sizes[i])
			first++;
		is_first_of_its_size[i] = first == i;
	}
	output_edit_sheet(packet->output, SHEET_CPU);
	for (uint32_t i = 0; i < count; i++) {
		struct cpu_row *row = packet_mention_cpu(packet, i);
		row->processor = OPTIONAL_TEXT(&packet->output->pool, info->cpus[i], processor);
		row->capacity = OPTIONAL_INT(info->cpus[i], capacity);
		int64_t cluster = 0;
		for (size_t j = 0; j < count; j++)
			cluster += is_first_of_its_size[j] && sizes[j] < sizes[i];
		/* The scheduling view tallies by cluster. */
		if (cluster != row->cluster_id)
			output_recheck(packet->output, FACT_RECHECK_ALL, 0);
		row->cluster_id = cluster;
	}
}

const struct stage cpu_info_stage = { .timing = UNTIMED_STAGE,
	                              .schema = &pb__cpu_info__descriptor,
	                              .read = read_cpu_info };
