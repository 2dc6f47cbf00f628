#include "daemon/reports/clusters.h"

#include "pipeline/views/sched.h"
#include "sinks/store/scan.h"

MAP_SHAPE(clustered_cpu, 1);

struct map clusters_load(struct reader *reader)
{
	struct map cpus = MAP_OF(clustered_cpu);
	struct scan scan = { 0 };
	int64_t last = 0; /* the ids are ranks, so there are no gaps */
	scan_start(&scan, reader, SCAN_ALL(TABLE_CPU));
	for (const struct cpu_row *row; (row = scan_next(&scan));) {
		map_put(&cpus, &(struct clustered_cpu){ row->id, row->cpu, row->machine_id,
		                                        MAX(row->cluster_id, 0), NULL });
		last = MAX(last, row->cluster_id);
	}
	scan_stop(&scan);
	struct clustered_cpu *cpu;
	if (last > 0 && last < MAX_TYPED_CLUSTERS)
		MAP_FOREACH(cpu, &cpus)
			cpu->cluster = cpu->cluster_id == 0      ? TEXT("little")
			               : cpu->cluster_id == last ? TEXT("big")
			                                         : TEXT("medium");
	return cpus;
}
