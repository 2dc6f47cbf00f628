#include "tests/fuzz/rig.h"

#include <sys/mman.h>
#include <unistd.h>

#include "daemon/attach/attachments.h"
#include "daemon/options.h"
#include "pipeline/base/time.h"
#include "tests/fuzz/fuzz.h"

static const atomic_bool never;

static void check_no_error(const struct error *error)
{
	if (error->code < 0)
		fprintf(stderr, "%s\n", error->message);
	CHECK(error->code == 0);
}

struct service *rig_service(void)
{
	static struct options options = { .commit_interval_ns = NS_PER_SECOND };
	static struct service service = { .options = &options };
	if (service.store)
		return &service;
	struct error error = { 0 };
	const char *temporary = getenv("TMPDIR");
	options.store = xasprintf("%s/fuzz-XXXXXX", temporary ? temporary : "/tmp");
	CHECK(mkdtemp(options.store));
	service.store = store_open(options.store, (struct store_limits){ 0 }, &error);
	check_no_error(&error);
	sql_init(options.store);
	sources_init(&service.sources, service.store, options.commit_interval_ns);
	service.attachments = attachments_start(&service.sources, NULL, 0, false, &error);
	check_no_error(&error);
	return &service;
}

void rig_ingest(struct bytes trace, const char *name)
{
	struct pool pool = { 0 };
	struct source_request request = { .input = memfd_create("trace", 0),
		                          .cancelled = &never,
		                          .stop_fd = -1,
		                          .session.name = pool_add_string(&pool, name),
		                          .keeps_raw = true };
	CHECK(pwrite(request.input, trace.at, bytes_size(trace), 0) == (ssize_t)bytes_size(trace));
	struct source_result result;
	source_run(&rig_service()->sources, &request, &result, &(struct error){ 0 });
	for (size_t i = 0; i < result.n_sessions; i++)
		session_release(result.sessions[i]);
	free(result.sessions);
	close(request.input);
	pool_done(&pool);
}

static void check_table(struct reader *reader, enum table_id table)
{
	struct scan scan = { 0 };
	struct arg_set args = { 0 };
	int64_t count = 0;
	scan_start(&scan, reader, SCAN_ALL(table));
	for (const union cell *row; (row = scan_next(&scan)); count++) {
		if (table_has_args(table))
			arg_set_read(&args, reader, table, row);
		if (tables[table].class != TIMED || table == TABLE_LOSS)
			continue;
		size_t index;
		struct page *page = reader_find(reader, table, row->integer, &index);
		CHECK(page || reader_has_failed(reader));
		page_unpin(page);
	}
	scan_stop(&scan);
	arg_set_done(&args);
	CHECK(table >= VIEW_TABLE_COUNT || reader_has_failed(reader) ||
	      count == reader_count_rows(reader, table));
}

void rig_check_and_remove_sessions(void)
{
	size_t count;
	struct session **sessions = store_list_sessions(rig_service()->store, &count);
	for (size_t i = 0; i < count; i++) {
		struct error error = { 0 };
		struct reader *reader = reader_new(sessions[i], &never, &error);
		reader_begin(reader);
		for (enum table_id table = 0; table < TABLE_COUNT && error.code == 0; table++)
			check_table(reader, table);
		reader_free(reader);
		session_remove(sessions[i], &error);
		check_no_error(&error);
		session_release(sessions[i]);
	}
	free(sessions);
}
