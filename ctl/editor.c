#include "ctl/editor.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/failure.h"
#include "ctl/output.h"
#include "pipeline/base/folders.h"
#include "proto/control.h"

#define HISTORY_ENTRIES 1000

static struct editor *editor_of(EditLine *editline)
{
	void *editor = NULL;
	el_get(editline, EL_CLIENTDATA, &editor);
	return editor;
}

static const char *prompt_cb(EditLine *editline)
{
	return editor_of(editline)->prompt;
}

static unsigned char apply_completion(EditLine *editline, struct completion *completion)
{
	size_t typed = strlen(completion->word);
	size_t common = completion_common_length(completion);
	if (completion->n_matches == 0 && typed == 0) {
		/* A tab between words is indentation, most likely pasted. */
		el_insertstr(editline, " ");
		return CC_REFRESH;
	}
	if (completion->n_matches == 0)
		return CC_ERROR;
	if (completion->n_matches > 1 && common == typed) {
		completion_list(completion);
		return CC_REDISPLAY;
	}
	char *text = xstrndup(completion->matches[0], common);
	el_deletestr(editline, (int)typed);
	el_insertstr(editline, text);
	free(text);
	return CC_REFRESH;
}

static unsigned char complete_cb(EditLine *editline, int key)
{
	(void)key;
	struct editor *editor = editor_of(editline);
	const LineInfo *info = el_line(editline);
	char *line = xstrndup(info->buffer, (size_t)(info->cursor - info->buffer));
	struct completion completion;
	completion_init(&completion, line);
	editor->offer_cb(&completion, editor->context);
	unsigned char result = apply_completion(editline, &completion);
	completion_done(&completion);
	free(line);
	return result;
}

/* Its only job is to make libedit's read fail with EINTR. */
static void interrupt_cb(int signal_number)
{
	(void)signal_number;
}

static void load_history(struct editor *editor)
{
	HistEvent event;
	history(editor->history, &event, H_SETSIZE, HISTORY_ENTRIES);
	history(editor->history, &event, H_SETUNIQUE, 1);
	char *folder = control_state_folder();
	if (!folder)
		return;
	editor->history_path = xasprintf("%s/sql_history", folder);
	free(folder);
	make_parent_folders(editor->history_path);
	history(editor->history, &event, H_LOAD, editor->history_path);
}

int editor_open(struct editor *editor, struct error *error)
{
	editor->editline = el_init("gtracectl", stdin, stderr, stderr);
	editor->history = history_init();
	if (!editor->editline || !editor->history)
		return error_set(error, FAILURE_OTHER, "Cannot start the line editor");
	load_history(editor);

	EditLine *editline = editor->editline;
	el_set(editline, EL_CLIENTDATA, editor);
	el_set(editline, EL_PROMPT, prompt_cb);
	el_set(editline, EL_EDITOR, "emacs");
	el_set(editline, EL_SIGNAL, 1);
	el_set(editline, EL_HIST, history, editor->history);
	el_set(editline, EL_ADDFN, "complete", "Complete a name", complete_cb);
	el_set(editline, EL_BIND, "^I", "complete", NULL);
	el_set(editline, EL_BIND, "^R", "em-inc-search-prev", NULL);
	el_set(editline, EL_BIND, "^W", "ed-delete-prev-word", NULL);
	el_set(editline, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
	el_source(editline, NULL);
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = interrupt_cb }, NULL);
	return 0;
}

void editor_close(struct editor *editor)
{
	if (editor->editline)
		el_end(editor->editline);
	if (editor->history)
		history_end(editor->history);
	free(editor->history_path);
}

enum editor_result editor_read(struct editor *editor, const char *prompt, const char **ret_line)
{
	int count;
	editor->prompt = prompt;
	*ret_line = el_gets(editor->editline, &count);
	if (*ret_line)
		return EDITOR_LINE;
	bool interrupted = count < 0 && errno == EINTR;
	fputc('\n', stderr);
	return interrupted ? EDITOR_INTERRUPTED : EDITOR_END;
}

/* Saves at once, since a shell often ends with its terminal. */
void editor_remember(struct editor *editor, const char *entry)
{
	HistEvent event;
	history(editor->history, &event, H_ENTER, entry);
	if (!editor->history_path ||
	    history(editor->history, &event, H_SAVE, editor->history_path) >= 0)
		return;
	char *note = xasprintf("History is not saved: cannot write %s: %s", editor->history_path,
	                       strerror(errno));
	output_note(note, strlen(note));
	free(note);
	free(editor->history_path);
	editor->history_path = NULL;
}
