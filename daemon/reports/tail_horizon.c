#include "daemon/reports/tail_horizon.h"

#include "pipeline/base/time.h"

#define FTRACE_KINDS                                                             \
	(KIND_BIT(FACT_SWITCH) | KIND_BIT(FACT_WAKING) | KIND_BIT(FACT_FTRACE) | \
	 KIND_BIT(FACT_FTRACE_FREQUENCY) | KIND_BIT(FACT_FTRACE_COUNTER))

struct heard_cpu {
	int64_t ucpu;
};
MAP_SHAPE(heard_cpu, 1);

/* Returns how many CPUs have sent anything. */
static int64_t survey_cpus(struct tail_horizon *horizon, struct reader *reader)
{
	struct map cpus = MAP_OF(heard_cpu);
	size_t n_lanes;
	const struct lane_info *lanes = reader_lanes(reader, &n_lanes);
	for (size_t i = 0; i < n_lanes; i++) {
		uint32_t lane = lanes[i].lane;
		if (!(KIND_BIT(lane_kind(lane)) & FTRACE_KINDS))
			continue;
		map_get(&cpus, KEY(unique_cpu(lane_machine(lane), lane_source(lane))));
		horizon->latest_ts = MAX(horizon->latest_ts, lanes[i].span.last_ts);
	}
	int64_t count = (int64_t)cpus.count;
	map_done(&cpus);
	return count;
}

void tail_horizon_advance(struct tail_horizon *horizon, struct reader *reader,
                          int64_t reported_until)
{
	if (survey_cpus(horizon, reader) >= reader_count_rows(reader, TABLE_CPU) &&
	    reported_until != NULL_INT)
		horizon->ts = MAX(horizon->ts, reported_until);

	int64_t now = monotonic_ns();
	struct horizon_mark *marks = horizon->marks;
	while (horizon->n_marks > 0 && now - marks->at >= horizon->patience_ns) {
		horizon->ts = MAX(horizon->ts, marks->latest_ts);
		memmove(marks, marks + 1, --horizon->n_marks * sizeof(*marks));
	}
	bool is_due = horizon->n_marks == 0 ||
	              now - marks[horizon->n_marks - 1].at >= horizon->patience_ns / HORIZON_MARKS;
	if (is_due && horizon->n_marks < HORIZON_MARKS)
		marks[horizon->n_marks++] = (struct horizon_mark){ now, horizon->latest_ts };
}
