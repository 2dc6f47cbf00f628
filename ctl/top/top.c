/* `top`: the loop that takes keys and samples (docs/top.md). */
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/failure.h"
#include "ctl/top/sampler.h"
#include "ctl/top/view.h"
#include "pipeline/base/quantity.h"
#include "pipeline/base/time.h"

/* After this long, the screen says that it is out of date. */
#define PATIENCE_NS (2 * NS_PER_SECOND)

static const struct option_spec option_window = { "last", "DURATION",
	                                          .help = "The window to sum over (default: 2s)" };
static const struct option_spec option_interval = { "interval", "DURATION",
	                                            .help = "How often to ask (default: 1s)" };

struct top {
	struct view view;
	struct sampler sampler;
	struct question question;
	bool has_new_question, is_done;
	int64_t interval_ns;
	int64_t asked_at, answered_at;
};

static void switch_session(struct top *top, bool is_forward)
{
	const struct sample *sample = &top->view.sample;
	size_t count = sample->sessions.n_rows;
	if (count == 0)
		return;
	/* The key may come again before the last one has been answered. */
	size_t row = top->question.session
	                     ? sheet_find(&sample->sessions, "name", top->question.session)
	                     : sample->session;
	row = row == count ? count - 1 : (row + (is_forward ? 1 : count - 1)) % count;
	free(top->question.session);
	top->question.session = xasprintf("%s", sheet_raw(&sample->sessions, row, "name"));
}

static int64_t next_window(int64_t last_ns)
{
	static const int64_t seconds[] = { 1, 2, 10, 60 };
	for (size_t i = 0; i < ARRAY_SIZE(seconds); i++)
		if (seconds[i] * NS_PER_SECOND > last_ns)
			return seconds[i] * NS_PER_SECOND;
	return 0;
}

/* Returns whether it is such a key. */
static bool change_question(struct top *top, int key)
{
	if (key == 's' || key == '\t' || key == 'S' || key == KEY_BTAB)
		switch_session(top, key == 's' || key == '\t');
	else if (key == 'w')
		top->question.last_ns = next_window(top->question.last_ns);
	else if (key == 't')
		top->question.by_thread = !top->question.by_thread;
	else
		return false;
	return true;
}

static int scrolled(int row, int key)
{
	switch (key) {
	case KEY_UP:
		return row - 1;
	case KEY_DOWN:
		return row + 1;
	case KEY_PPAGE:
		return row - LINES / 3;
	case KEY_NPAGE:
		return row + LINES / 3;
	case KEY_HOME:
		return 0;
	case KEY_END:
		return SHRT_MAX;
	default:
		return row;
	}
}

static void take_key(struct top *top, int key)
{
	struct view *view = &top->view;
	const char *orders = ORDER_KEYS;
	const char *order = key > 0 && key <= SCHAR_MAX ? strchr(orders, key) : NULL;
	if (key != KEY_RESIZE)
		view->shows_help = (key == '?' || key == 'h') && !view->shows_help;
	view->first_row = order || key == 'r' ? 0 : scrolled(view->first_row, key);
	top->is_done |= key == 'q';
	view->is_paused ^= key == ' ';
	view->is_reversed = !order && view->is_reversed != (key == 'r');
	if (order)
		view->order = (enum task_order)(order - orders);
	if (key == ('L' & 0x1f))
		clearok(stdscr, true);
	if (change_question(top, key)) {
		top->has_new_question = true;
		view->first_row = 0;
	}
}

static void take_sample(struct top *top)
{
	struct view *view = &top->view;
	int64_t started = sheet_count(&view->sample.sessions, view->sample.session, "started");
	int64_t last_ns = view->sample.question.last_ns;
	bool is_new = sampler_finish(&top->sampler, &view->sample);
	if (started != sheet_count(&view->sample.sessions, view->sample.session, "started") ||
	    last_ns != view->sample.question.last_ns)
		view->n_history = 0;
	bool is_live = view->sample.source < view->sample.sources.n_rows;
	if (is_new && is_live && view->sample.error.code == 0)
		view_remember(view);
	top->answered_at = monotonic_ns();
}

/* However slow the answers, the daemon is left alone for half the time. */
static int64_t next_question_at(const struct top *top)
{
	return MAX(top->asked_at + top->interval_ns, 2 * top->answered_at - top->asked_at);
}

/* Asks if it is time to. Returns how long there is nothing to do for, as poll() takes it. */
static int keep_asking(struct top *top)
{
	int64_t now = monotonic_ns();
	bool is_due = !top->view.is_paused && now >= next_question_at(top);
	if (!top->sampler.is_busy && (top->has_new_question || is_due)) {
		top->has_new_question = false;
		top->asked_at = now;
		sampler_start(&top->sampler, top->question, &top->view.sample);
	}
	int64_t until = top->sampler.is_busy ? top->asked_at + PATIENCE_NS : next_question_at(top);
	top->view.is_late = top->sampler.is_busy && now >= until;
	return now >= until ? -1 : (int)MIN((until - now) / NS_PER_MS + 1, INT_MAX);
}

static void run_loop(struct top *top)
{
	sigset_t endings;
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigprocmask(SIG_BLOCK, &endings, NULL);
	int ending_fd = signalfd(-1, &endings, SFD_CLOEXEC);
	while (!top->is_done) {
		int timeout_ms = keep_asking(top);
		view_draw(&top->view);
		struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 },
			                { top->sampler.done_fd, POLLIN, 0 },
			                { ending_fd, POLLIN, 0 } };
		poll(fds, ARRAY_SIZE(fds), timeout_ms);
		top->is_done = (fds[0].revents & ~POLLIN) || fds[2].revents;
		if (fds[1].revents)
			take_sample(top);
		for (int key; !top->is_done && (key = getch()) != ERR;)
			take_key(top, key);
	}
	close(ending_fd);
}

static int64_t duration_option(const struct arguments *arguments, const struct option_spec *spec,
                               const char *otherwise, struct error *error)
{
	const char *text = option_value(arguments, spec);
	int64_t ns = parse_duration(text ? text : otherwise);
	if (ns == 0)
		error_set(error, FAILURE_USAGE, "--%s takes a duration such as %s, not '%s'",
		          spec->name, otherwise, text);
	return ns;
}

static int run_top(const struct arguments *arguments, struct error *error)
{
	struct top top = { .has_new_question = true };
	top.question.last_ns = duration_option(arguments, &option_window, "2s", error);
	top.interval_ns = duration_option(arguments, &option_interval, "1s", error);
	if (error->code < 0 ||
	    sampler_open(&top.sampler, option_value(arguments, &option_socket), error) < 0)
		return error->code;
	const char *session = option_value(arguments, &option_session);
	top.question.session = session ? xasprintf("%s", session) : NULL;
	bool is_open = screen_open(error) == 0;
	if (is_open)
		run_loop(&top);
	sampler_close(&top.sampler);
	if (is_open)
		screen_close();
	sample_done(&top.view.sample);
	free(top.question.session);
	return error->code;
}

const struct command top_command = {
	.name = "top",
	.synopsis = "",
	.summary = "Watch CPUs, the GPU, memory and frames, live",
	.details = "Without --session it follows the newest live session. Press ? for its keys.",
	.examples = "gtracectl top\n"
		    "gtracectl top --session soak --last 10s",
	.options = OPTIONS(&option_window, &option_interval),
	.run = run_top,
};
