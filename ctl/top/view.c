/* Shares the screen among the parts, and draws the lines around them. */
#include "ctl/top/view.h"

#include <inttypes.h>
#include <string.h>

#include "ctl/failure.h"
#include "ctl/text.h"

/* With fewer lines, the tasks have them all. */
#define FEWEST_LINES_FOR_METERS 10
#define FEWEST_LINES_FOR_FRAMES 16

static const struct {
	const char *key, *word, *meaning;
} keys[] = {
	{ "q", "quit", "Quit" },
	{ "?", "help", "Show or hide this" },
	{ "c", "cpu", "Sort by CPU time, where 100% is one CPU" },
	{ "g", "gpu", "Sort by GPU time" },
	{ "m", "memory", "Sort by GPU memory, as the kernel counts it" },
	{ "s", "session", "The next session (also Tab); S for the one before" },
	{ "w", "window", "The last 1 s, 2 s, 10 s or minute, or all of it" },
	{ "t", "threads", "Threads or processes" },
	{ "space", "pause", "Pause or go on" },
	{ "v", NULL, "Sort by Vulkan device memory" },
	{ "f", NULL, "Sort by frame rate" },
	{ "p n", NULL, "Sort by id, or by name" },
	{ "r", NULL, "Reverse the order" },
	{ "↑ ↓", NULL, "Scroll (also PgUp, PgDn, Home and End)" },
};

static void draw_losses(struct pen *pen, const struct sample *sample)
{
	int64_t losses = MAX(sheet_count(&sample->sessions, sample->session, "losses"),
	                     sheet_count(&sample->sources, sample->source, "losses"));
	if (losses > 0)
		pen_write(pen, 0, INK_WARNING, "  %" PRId64 " loss%s in all", losses,
		          losses == 1 ? "" : "es");
	else if (!sample->reports.is_lossy)
		pen_write(pen, 0, INK_FAINT, "  no losses");
}

static void draw_source(struct pen *pen, const struct sample *sample)
{
	const struct sheet *sources = &sample->sources;
	const char *state = sheet_text(sources, sample->source, "state");
	double lag = sheet_number(sources, sample->source, "lag_ns");
	if (strcmp(state, "reading") != 0) {
		pen_write(pen, 0, INK_WARNING, "  %s%s", state,
		          strcmp(state, "waiting") == 0 ? " for data" : "");
		return;
	}
	pen->x += 2;
	pen_quantity(pen, 0, INK_FAINT, UNIT_BYTES,
	             sheet_number(sources, sample->source, "bytes_per_s"));
	pen_write(pen, 0, INK_FAINT, "/s%s", lag >= 0 ? "  lag " : "");
	if (lag >= 0)
		pen_quantity(pen, 0, INK_FAINT, UNIT_NS, lag);
}

static void draw_heading(struct pen *pen, const struct view *view)
{
	const struct sample *sample = &view->sample;
	const char *state = sheet_text(&sample->sessions, sample->session, "state");
	const char *name = sample_has_session(sample)
	                           ? sheet_text(&sample->sessions, sample->session, "name")
	                           : "gtrace";
	bool is_live = strcmp(state, "live") == 0;
	pen_write(pen, MIN((int)text_width(name, strlen(name)) + 2, MAX(COLS / 3, 12)), INK_SORTED,
	          " %s ", name);
	if (view->is_paused || view->is_late)
		pen_write(pen, 0, INK_BAD, " %s", view->is_paused ? "PAUSED" : "no answer yet");
	if (sample->reports.is_lossy)
		pen_write(pen, 0, INK_BAD, " DATA LOST");
	if (sample_has_session(sample)) {
		if (sample->sessions.n_rows > 1)
			pen_write(pen, 0, INK_FAINT, " %zu/%zu", sample->session + 1,
			          sample->sessions.n_rows);
		pen_write(pen, 0, is_live ? INK_GOOD : INK_WARNING, " %s%s%s",
		          is_live ? "" : "ended (", state, is_live ? "" : ")");
		pen_write(pen, 0, INK_PLAIN, "  %s ", sample->question.last_ns ? "last" : "all");
		pen_quantity(pen, 0, INK_PLAIN, UNIT_NS, (double)sample->reports.window_ns);
		draw_losses(pen, sample);
	}
	if (sample->source < sample->sources.n_rows)
		draw_source(pen, sample);
	pen_next_line(pen);
}

static void draw_footer(void)
{
	struct pen pen = { LINES - 1, 0 };
	for (size_t i = 0; keys[i].word; i++) {
		if (pen_room(&pen) < (int)(strlen(keys[i].key) + strlen(keys[i].word)) + 3)
			break;
		pen_write(&pen, 0, INK_STRONG, " %s", keys[i].key);
		pen_write(&pen, 0, INK_FAINT, " %s ", keys[i].word);
	}
}

static void draw_help(struct pen *pen)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys) && pen->y < LINES - 1; i++) {
		pen_write(pen, -6, INK_STRONG, "%s", keys[i].key);
		pen_write(pen, 0, INK_PLAIN, "  %s", keys[i].meaning);
		pen_next_line(pen);
	}
}

/* The message may be any bytes. It is broken between words where it can be. */
static void draw_message(struct pen *pen, enum ink ink, const char *message)
{
	struct buffer visible = { 0 };
	text_append_visible(&visible, message, strlen(message));
	const char *text = (const char *)visible.data;
	for (size_t left = visible.size; left > 0 && pen->y < LINES; pen_next_line(pen)) {
		size_t size = text_fit(text, left, (size_t)MAX(COLS - 2, 2));
		const char *space = size < left ? memrchr(text, ' ', size) : NULL;
		size = space ? (size_t)(space - text) + 1 : size;
		pen_write(pen, 0, ink, " %.*s", (int)size, text);
		text += size;
		left -= size;
	}
	buffer_done(&visible);
}

static void draw_reports(struct pen *pen, struct view *view)
{
	int end_y = LINES - (LINES > 3);
	if (LINES >= FEWEST_LINES_FOR_METERS) {
		int start_y = pen->y;
		draw_cpus(pen, view, LINES / 4);
		draw_gpus(pen, view, LINES / 6);
		if (LINES >= FEWEST_LINES_FOR_FRAMES)
			draw_frames(pen, view, LINES / 5 + 1);
		pen->y += pen->y > start_y && LINES >= FEWEST_LINES_FOR_FRAMES;
	}
	draw_tasks(pen, view, end_y - pen->y);
}

void view_draw(struct view *view)
{
	const struct sample *sample = &view->sample;
	struct pen pen = { 0 };
	erase();
	draw_heading(&pen, view);
	pen.y += LINES >= FEWEST_LINES_FOR_FRAMES;
	if (view->shows_help) {
		draw_help(&pen);
	} else if (sample->error.code == FAILURE_DISCONNECTED) {
		draw_message(&pen, INK_BAD, "The daemon has gone. Waiting for it to come back.");
	} else if (sample->error.code < 0) {
		draw_message(&pen, INK_BAD, sample->error.message);
	} else if (sample_has_session(sample)) {
		draw_reports(&pen, view);
	} else if (sample->question.session) {
		draw_message(&pen, INK_PLAIN, "Waiting for a session named:");
		draw_message(&pen, INK_STRONG, sample->question.session);
	} else if (sample->sessions.n_columns > 0) {
		draw_message(&pen, INK_PLAIN,
		             "Waiting for a session. Start one with 'gtracectl attach adb:' or "
		             "'gtracectl ingest FILE'.");
	}
	if (LINES > 3)
		draw_footer();
	refresh();
}
