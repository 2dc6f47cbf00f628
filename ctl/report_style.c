#include "ctl/report_style.h"

#include <math.h>
#include <string.h>

#include "ctl/text.h"

#define BAR_WIDTH 8
#define RED "\x1b[31m"
#define GREEN "\x1b[32m"
#define YELLOW "\x1b[33m"
#define CYAN "\x1b[36m"
#define DIM "\x1b[2m"

static bool is_among(const char *word, const char *const *words)
{
	while (*words && strcmp(*words, word) != 0)
		words++;
	return *words != NULL;
}

#define IS_AMONG(word, ...) is_among(word, (const char *const[]){ __VA_ARGS__, NULL })

size_t style_heading_size(const struct table *table, size_t column)
{
	const char *name = table->columns[column].name;
	const char *suffix = strrchr(name, '_');
	if (!suffix || !IS_AMONG(suffix, "_ns", "_bytes"))
		return strlen(name);
	for (size_t i = 0; i < table->n_columns; i++)
		if (strlen(table->columns[i].name) == (size_t)(suffix - name) &&
		    strncmp(table->columns[i].name, name, (size_t)(suffix - name)) == 0)
			return strlen(name);
	return (size_t)(suffix - name);
}

bool style_has_bar(const struct table *table, size_t column)
{
	return table->is_report && table->terminal_width > 0 &&
	       IS_AMONG(table->columns[column].name, "share_pct", "busy_pct");
}

void style_append_bar(struct buffer *out, double percent)
{
	static const char *const eighths[] = { " ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
	long left = lround(fmin(fmax(percent, 0), 100) * BAR_WIDTH * 8 / 100);
	text_append_char(out, ' ');
	for (int i = 0; i < BAR_WIDTH; i++, left -= 8)
		text_append(out, eighths[MIN(MAX(left, 0), 8)]);
}

const char *style_of_cell(const struct table *table, size_t column, const char *text)
{
	const char *name = table->columns[column].name;
	if (strcmp(text, "NULL") == 0)
		return DIM;
	if (style_has_bar(table, column) || strcmp(name, "trend") == 0)
		return CYAN;
	if (IS_AMONG(name, "lossy", "stutter"))
		return strcmp(text, "0") != 0 ? RED : NULL;
	if (!IS_AMONG(name, "verdict", "severity"))
		return NULL;
	if (IS_AMONG(text, "fail", "regressed", "growing", "ERROR"))
		return RED;
	return IS_AMONG(text, "inconclusive", "unknown", "WARNING") ? YELLOW
	       : IS_AMONG(text, "pass", "improved")                 ? GREEN
	                                                            : NULL;
}

int style_rank(const struct table *table, size_t column)
{
	const char *name = table->columns[column].name;
	if (IS_AMONG(name, "verdict", "cause", "reason", "message", "waker_thread", "ts", "dur_ns",
	             "thread", "value", "change_pct", "runnable_ns", "growth_bytes", "end_bytes",
	             "mean"))
		return 0;
	if (IS_AMONG(name, "open_ns", "other_ns", "unknown_ns", "covered_ns", "first", "last",
	             "max_gap_ns", "priority", "source", "unmatched_frees", "runs_a", "runs_b",
	             "rule", "session"))
		return 3;
	return IS_AMONG(name, "trend", "latency_p99_ns", "latency_ns", "gpu_ns", "running_ns",
	                "lossy", "stutters", "p99_ns", "fps", "max") ||
	                       column < 2
	               ? 1
	               : 2;
}
