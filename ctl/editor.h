/* Line editing and saved history for the shell, on libedit. It draws on standard error. */
#pragma once

#include <histedit.h>

#include "ctl/completion.h"

/* Set the first two members, zero the rest, and do not move it while it is open. */
struct editor {
	void (*offer_cb)(struct completion *completion, void *context); /* called for Tab */
	void *context;
	EditLine *editline;
	History *history;
	char *history_path; /* NULL if history is not saved */
	const char *prompt;
};

enum editor_result { EDITOR_LINE, EDITOR_INTERRUPTED, EDITOR_END };

int editor_open(struct editor *editor, struct error *error);
void editor_close(struct editor *editor);

/* The line keeps its newline and is valid until the next call. */
enum editor_result editor_read(struct editor *editor, const char *prompt, const char **ret_line);

void editor_remember(struct editor *editor, const char *entry);
