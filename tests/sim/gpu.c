#include "tests/sim/gpu.h"

static const uint32_t frequencies_khz[] = { 220000, 295000, 348000, 401000,
	                                    475000, 550000, 615000, 680000 };

enum severity { SEVERITY_DEBUG = 2, SEVERITY_INFO, SEVERITY_WARNING, SEVERITY_ERROR };

static const struct log_line {
	enum severity severity;
	const char *tag;
	const char *message;
} log_lines[] = {
	{ SEVERITY_DEBUG, "driver", "pipeline cache miss, key" },
	{ SEVERITY_INFO, "compiler", "compiled fragment shader" },
	{ SEVERITY_INFO, "driver", "command pool grew to hold buffer" },
	{ SEVERITY_WARNING, "validation", "slow clear of image" },
	{ SEVERITY_ERROR, "kernel", "timed out waiting for fence" },
};

void gpu_init(struct gpu *gpu, struct scheduler *scheduler, struct random random)
{
	const struct task *owner = scheduler->tasks->gpu_service;
	*gpu = (struct gpu){
		.sequence = sequence_of_producer(scheduler->recorder, DATA_RENDER_STAGES,
		                                 owner->tid, owner->uid),
		.scheduler = scheduler,
		.random = random,
		.frequency_step = ARRAY_SIZE(frequencies_khz) / 2,
	};

	struct wire *wire = packet_begin(&gpu->sequence, scheduler->recorder->now);
	size_t info = wire_begin(wire, PACKET_GPU_INFO);
	size_t entry = wire_begin(wire, GPU_INFO_GPUS);
	wire_string(wire, GPU_INFO_NAME, "Simulated GPU");
	wire_string(wire, GPU_INFO_VENDOR, "gtrace");
	wire_string(wire, GPU_INFO_MODEL, "S1");
	wire_string(wire, GPU_INFO_ARCHITECTURE, "tiler");
	wire_end(wire, entry);
	wire_end(wire, info);
	packet_end(&gpu->sequence);
}

static void write_log_line(struct gpu *gpu)
{
	const struct log_line *line = &RANDOM_PICK_SKEWED(&gpu->random, log_lines);
	char message[80];
	format_text(message, sizeof(message), "%s %#x", line->message,
	            random_below(&gpu->random, 1U << 24));

	gpu->sequence.source = DATA_GPU_LOG;
	struct wire *wire = packet_begin(&gpu->sequence, gpu->sequence.recorder->now);
	size_t log = wire_begin(wire, PACKET_GPU_LOG);
	wire_varint(wire, GPU_LOG_SEVERITY, line->severity);
	wire_string(wire, GPU_LOG_TAG, line->tag);
	wire_string(wire, GPU_LOG_MESSAGE, message);
	wire_end(wire, log);
	packet_end(&gpu->sequence);
}

int64_t gpu_step(struct gpu *gpu)
{
	int64_t now = gpu->sequence.recorder->now;
	uint32_t step = gpu->frequency_step;
	if (gpu_busy_fraction(gpu, now - 4 * MS, now) > 0.4)
		step = MIN(step + 1, ARRAY_SIZE(frequencies_khz) - 1);
	else if (step > 0)
		step--;
	if (step != gpu->frequency_step) {
		gpu->frequency_step = step;
		ftrace_gpu_frequency(scheduler_any_cpu(gpu->scheduler), gpu_khz(gpu));
	}
	if (random_one_in(&gpu->random, 6))
		write_log_line(gpu);
	return now + random_around(&gpu->random, 40 * MS, 0.5F);
}

int64_t gpu_book(struct gpu *gpu, int64_t ready, int64_t duration)
{
	int64_t start = MAX(ready, gpu->busy_until) + random_around(&gpu->random, 40 * US, 0.8F);
	if (gpu->busy_until < gpu->sequence.recorder->now)
		gpu->busy_since = start;
	gpu->busy_until = start + duration;
	return start;
}

double gpu_busy_fraction(const struct gpu *gpu, int64_t from, int64_t to)
{
	int64_t overlap = MIN(to, gpu->busy_until) - MAX(from, gpu->busy_since);
	return overlap > 0 ? (double)overlap / (double)(to - from) : 0;
}

uint32_t gpu_khz(const struct gpu *gpu)
{
	return frequencies_khz[gpu->frequency_step];
}

void gpu_declare_memory(struct gpu *gpu, int32_t pid, int64_t total)
{
	gpu->memory_total += total;
	gpu->sequence.source = DATA_GPU_MEMORY;
	struct wire *wire = packet_begin(&gpu->sequence, gpu->sequence.recorder->now);
	size_t event = wire_begin(wire, PACKET_GPU_MEM_TOTAL);
	wire_varint(wire, GPU_TOTAL_GPU, 0);
	wire_varint(wire, GPU_TOTAL_PID, pid);
	wire_varint(wire, GPU_TOTAL_SIZE, total);
	wire_end(wire, event);
	packet_end(&gpu->sequence);
}

void gpu_change_memory(struct gpu *gpu, int32_t pid, int64_t total, int64_t change)
{
	struct ftrace_cpu *cpu = scheduler_any_cpu(gpu->scheduler);
	gpu->memory_total += change;
	ftrace_gpu_mem_total(cpu, 0, gpu->memory_total);
	ftrace_gpu_mem_total(cpu, pid, total);
}
