/* gtraced's command line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { EXIT_USAGE = 2, KEEP_RUNNING = -1 };

struct options {
	char *store;
	char *socket;
	int64_t commit_interval_ns;
	bool keeps_raw;
	int64_t max_size, max_age_ns; /* 0 for no limit */
	/* The strings are argv's. */
	const char *clickhouse_url, *clickhouse_credentials, *rig, *metrics_address; /* or NULL */
	char **addresses, **folders, **targets;
	size_t n_addresses, n_folders, n_targets;
};

/* Returns KEEP_RUNNING, or the status to exit with, having said why. */
int options_parse(struct options *options, int argc, char **argv);
void options_done(struct options *options);
