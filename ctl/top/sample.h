/* All that one screen shows, as the daemon's methods give it. */
#pragma once

#include "ctl/top/sheet.h"

struct question {
	char *session;   /* NULL for the newest live one, else the newest */
	int64_t last_ns; /* 0 for the whole session */
	bool by_thread;
};

struct sample {
	struct question question;
	struct error error;
	struct sheet sessions, sources;
	size_t session; /* its row, or n_rows if there is none */
	size_t source;  /* likewise */
	bool is_same;   /* as the one before, so it has no reports of its own */
	struct reports {
		int64_t window_ns;
		bool is_lossy;
		struct sheet cpu_list, cpus, cpu_users, gpus, gpu_users, memory, frames;
	} reports;
};

/* Answers the sample's question. `before` is only read. */
void sample_take(struct sample *sample, const struct sample *before, struct connection *connection);
void sample_done(struct sample *sample);

static inline bool sample_has_session(const struct sample *sample)
{
	return sample->session < sample->sessions.n_rows;
}

static inline const char *sample_session_name(const struct sample *sample)
{
	return sheet_raw(&sample->sessions, sample->session, "name");
}

/* In percent of the window. Unlike a report, it counts the slices that are still running. */
double sample_cpu_load(const struct sample *sample, const struct sheet *sheet, size_t row);
