/* `mark`: brackets a test inside a live session (docs/gates.md). */
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/failure.h"
#include "ctl/output.h"

/* As a shell has them. */
enum { STATUS_NOT_RUNNABLE = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNALLED = 128 };

static void keep_session_name(struct table *table, const msgpack_object *cells)
{
	char **session = table->state;
	if (cells->type == MSGPACK_OBJECT_STR && !*session)
		*session = xstrndup(cells->via.str.ptr, cells->via.str.size);
}

static int set_edge(const struct arguments *arguments, struct request request, const char *edge,
                    const char *name, struct error *error)
{
	params_add_string(&request.params, "edge", edge);
	params_add_string(&request.params, "name", name);
	return command_call(arguments, &request, error);
}

/* Outlives the command whatever stops it, so that the mark can be ended. */
static int run_command(char *const *words)
{
	sigset_t awaited, usual, ignored_here;
	sigemptyset(&ignored_here);
	sigaddset(&ignored_here, SIGPIPE);
	sigemptyset(&awaited);
	for (const int *number = (const int[]){ SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, 0 };
	     *number; number++)
		sigaddset(&awaited, *number);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &awaited, &usual);

	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &usual);
	posix_spawnattr_setsigdefault(&attributes, &ignored_here);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	pid_t child;
	int cause = posix_spawnp(&child, words[0], NULL, &attributes, words, environ);
	posix_spawnattr_destroy(&attributes);

	int status = 0;
	for (siginfo_t info; cause == 0 && waitpid(child, &status, WNOHANG) == 0;)
		/* What the terminal sends has reached the command already. */
		if (sigwaitinfo(&awaited, &info) > 0 && info.si_signo != SIGCHLD &&
		    info.si_code != SI_KERNEL)
			kill(child, info.si_signo);
	while (sigtimedwait(&awaited, NULL, &(struct timespec){ 0 }) > 0)
		continue;
	sigprocmask(SIG_SETMASK, &usual, NULL);
	if (cause == 0)
		return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status)
		                           : WEXITSTATUS(status);
	char *message = xasprintf("Cannot run %s: %s", words[0], strerror(cause));
	output_error(message);
	free(message);
	return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
}

static int mark_command_run(const struct arguments *arguments, struct error *error)
{
	static const struct format quiet = { .name = "quiet", .row = keep_session_name };
	const char *name = arguments->operands[0];
	char *session = NULL;
	struct request request = { .format = &quiet, .format_state = &session };
	if (set_edge(arguments, request, "begin", name, error) < 0) {
		free(session);
		return error->code;
	}
	char **words = xcalloc(arguments->n_operands, sizeof(*words));
	memcpy(words, arguments->operands + 1, (arguments->n_operands - 1) * sizeof(*words));
	int status = run_command(words);
	free(words);

	/* By now another session may be the default, and the labels are already there. */
	struct given_option where[] = { { &option_session, session },
		                        { &option_socket,
		                          option_value(arguments, &option_socket) } };
	int r = set_edge(
		&(struct arguments){ arguments->command, where, .n_options = ARRAY_SIZE(where) },
		request, "end", name, error);
	free(session);
	if (r < 0 && status != 0)
		output_error(error->message);
	return status != 0 ? status : r;
}

static int run_mark(const struct arguments *arguments, struct error *error)
{
	const char *const *operands = arguments->operands;
	if (arguments->n_operands == 0)
		return command_call(arguments, &(struct request){ 0 }, error);
	if (arguments->n_operands_before_dashes == 1 && arguments->n_operands > 1)
		return mark_command_run(arguments, error);
	if (arguments->n_operands == 2 &&
	    (strcmp(operands[0], "begin") == 0 || strcmp(operands[0], "end") == 0))
		return set_edge(arguments, (struct request){ 0 }, operands[0], operands[1], error);
	return error_set(error, FAILURE_USAGE,
	                 "Usage: gtracectl mark begin|end NAME, or gtracectl mark NAME -- COMMAND");
}

const struct command mark_command = {
	.name = "mark",
	.synopsis = "[begin|end NAME | NAME -- COMMAND...]",
	.summary = "Bracket a test inside a live session",
	.details = "The range is in the device's time, and ending it waits for the device's data.\n"
		   "Reports select it with --mark. COMMAND runs here, and its exit status is\n"
		   "passed on. With no arguments, it lists the session's marks.",
	.examples = "gtracectl mark level1 --label build=1234 -- ./play.sh level1\n"
		    "gtracectl frames --mark level1 --skip 2s",
	.options = OPTIONS(&option_label),
	.max_operands = SIZE_MAX,
	.run = run_mark,
};
