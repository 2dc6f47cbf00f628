/* The reports (docs/reports.md). The daemon reads their options, and makes their tables. */
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/terminal.h"

#define ROWS_IN_A_TABLE "20"

#define SENT(option, ...) \
	static const struct option_spec option_##option = { #option, __VA_ARGS__, .param = #option }
#define BY(choices) (&(const struct option_spec){ "by", "WHAT", choices, .param = "by" })
#define NAME(of)                                                                      \
	(&(const struct option_spec){ "name", "GLOB", "Only " of " with such a name", \
	                              .param = "name" })

SENT(pid, "PID", "Only this process; may be repeated", .kind = OPTION_LIST);
SENT(tid, "TID", "Only this thread; may be repeated", .kind = OPTION_LIST);
SENT(process, "GLOB", "Only processes with such a name");
SENT(cpu, "LIST", "Only these CPUs, such as 0-3,7", .kind = OPTION_LIST);
SENT(gpu, "N", "Only this GPU");
SENT(machine, "N", "Only this machine of the trace");
SENT(limit, "N", "At most N rows; 0 is all (default: " ROWS_IN_A_TABLE " in a table, else all)");
SENT(at, "TIME", "The slice running then, on --tid or --cpu", .kind = OPTION_TIME);
SENT(chain, "N", "With --at, follow its wakers up to N steps back");
SENT(residency, .help = "The time spent at each value");
SENT(severity, "MIN", "At least verbose, debug, info, warning or error");
SENT(tag, "GLOB", "Only messages with such a tag");
SENT(grep, "TEXT", "Only messages that contain TEXT");
SENT(list, .help = "List each one, instead of the summary");
SENT(worst, "N", "List the N longest frames");
SENT(source, "SOURCE", "timeline or buffer (default: timeline where a layer has it)");
SENT(layer, "GLOB", "Only layers with such a name");
SENT(slow, "DURATION", "What counts as a slow frame (default: 50ms)");
static const struct option_spec option_freed_by = { "freed-by", "TIME",
	                                            "Count as live only what is still there then",
	                                            .param = "freed_by", .kind = OPTION_TIME };
static const struct option_spec option_min_growth = {
	"min-growth", "SIZE", "The least that counts as growing (default: 1MiB)",
	.param = "min_growth"
};

#define REPORT_OPTIONS(...) \
	OPTIONS(__VA_ARGS__, &option_machine, WINDOW_OPTIONS, &option_limit, &option_timeout)

static int run_report(const struct arguments *arguments, struct error *error)
{
	struct request request = { .is_report = true };
	if (arguments->format == &format_table) {
		if (!option_value(arguments, &option_limit) &&
		    !option_value(arguments, &option_worst) &&
		    !option_value(arguments, &option_chain))
			params_add_string(&request.params, "limit", ROWS_IN_A_TABLE);
		if (terminal_width(STDOUT_FILENO) > 0)
			params_add_flag(&request.params, "trend");
	}
	return command_call(arguments, &request, error);
}

const struct command cpu_command = {
	.name = "cpu",
	.synopsis = "",
	.summary = "Who used the CPUs",
	.examples = "gtracectl cpu --by thread --last 5s\n"
		    "# Is the game on the big cores?\n"
		    "gtracectl cpu --by process,cluster --process 'com.example.*'",
	.options = REPORT_OPTIONS(BY("process (default), thread, cpu, cluster or process,cluster"),
	                          &option_pid, &option_tid, &option_process, NAME("threads"),
	                          &option_cpu),
	.run = run_report,
};

const struct command sched_command = {
	.name = "sched",
	.synopsis = "",
	.summary = "What threads waited for, and who woke them",
	.examples = "gtracectl sched --pid 1200\n"
		    "# Who woke this thread, and who woke that one?\n"
		    "gtracectl sched --tid 1207 --at 1.5s --chain 5",
	.options = REPORT_OPTIONS(BY("thread (default) or process"), &option_at, &option_chain,
	                          &option_pid, &option_tid, &option_process, NAME("threads"),
	                          &option_cpu),
	.run = run_report,
};

const struct command gpu_command = {
	.name = "gpu",
	.synopsis = "",
	.summary = "Who used the GPU",
	.details = "Stages overlap, so busy_ns is the time in which any of them ran, and\n"
		   "total_ns their plain sum.",
	.examples = "gtracectl gpu --last 1s\n"
		    "gtracectl gpu --by pass --pid 1200",
	.options = REPORT_OPTIONS(BY("process (default), gpu, queue, stage, pass or submit"),
	                          &option_pid, &option_process, NAME("stages"), &option_gpu),
	.run = run_report,
};

const struct command counters_command = {
	.name = "counters",
	.synopsis = "",
	.summary = "Sum up each counter and frequency",
	.examples = "gtracectl counters --name '*Utilization*'\n"
		    "gtracectl counters --residency --name cpufreq --cpu 7",
	.options = REPORT_OPTIONS(&option_residency, NAME("counters"), &option_pid, &option_process,
	                          &option_cpu, &option_gpu),
	.run = run_report,
};

const struct command log_command = {
	.name = "log",
	.synopsis = "",
	.summary = "Show the GPU driver's log",
	.examples = "gtracectl log --severity warning --grep timeout",
	.options = REPORT_OPTIONS(&option_severity, &option_tag, &option_grep),
	.run = run_report,
};

const struct command memory_command = {
	.name = "memory",
	.synopsis = "",
	.summary = "GPU and Vulkan memory by process",
	.details = "The kinds overlap, so never add them together.",
	.examples = "gtracectl memory --by type --pid 1200",
	.options = REPORT_OPTIONS(BY("process (default) or type"), &option_pid, &option_process,
	                          &option_gpu),
	.run = run_report,
};

const struct command leaks_command = {
	.name = "leaks",
	.synopsis = "",
	.summary = "Whose GPU memory keeps growing",
	.details = "Live means made in the window and not released by its end, which is\n"
		   "not always a leak. The verdict looks at how the lowest level moves.",
	.examples = "gtracectl leaks --skip 30s\n"
		    "# What did level 2 allocate that level 3 still holds?\n"
		    "gtracectl leaks --list --since 60s --until 120s --freed-by 180s",
	.options = REPORT_OPTIONS(&option_list, &option_freed_by, &option_min_growth, &option_pid,
	                          &option_process, NAME("allocations"), &option_gpu),
	.run = run_report,
};

const struct command frames_command = {
	.name = "frames",
	.synopsis = "",
	.summary = "Frame rate, stutters, and why a frame was slow",
	.examples = "gtracectl frames\n"
		    "gtracectl frames --worst 5 --layer '*game*'",
	.options = REPORT_OPTIONS(&option_list, &option_worst, &option_source, &option_layer,
	                          &option_slow, &option_pid, &option_tid, &option_process),
	.run = run_report,
};
