/* SQLite's allocator. Its own limit is for the whole process and takes a lock on each allocation;
 * this one is for each thread, and so for each client. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "daemon/sql/engine.h"

#define MAX_QUERY_MIB 1024

static _Thread_local int64_t grown;
static _Thread_local bool was_refused;

static int size_of(void *memory)
{
	return (int)malloc_usable_size(memory);
}

static void *resize(void *memory, int size)
{
	int before = size_of(memory);
	bool fits = size <= before || grown + size - before <= (int64_t)(MAX_QUERY_MIB * MIB);
	void *resized = fits ? realloc(memory, (size_t)size) : NULL;
	if (resized)
		grown += size_of(resized) - before;
	else
		was_refused = true;
	return resized;
}

static void *allocate(int size)
{
	return resize(NULL, size);
}

static void release(void *memory)
{
	grown -= size_of(memory);
	free(memory);
}

static int round_up(int size)
{
	return roundup(size, 8);
}

static int start(void *data)
{
	(void)data;
	return SQLITE_OK;
}

void heap_install(void)
{
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	sqlite3_config(SQLITE_CONFIG_MALLOC, &(sqlite3_mem_methods){ .xMalloc = allocate,
	                                                             .xFree = release,
	                                                             .xRealloc = resize,
	                                                             .xSize = size_of,
	                                                             .xRoundup = round_up,
	                                                             .xInit = start });
}

void heap_begin_script(void)
{
	grown = 0;
	was_refused = false;
}

int heap_check(struct error *error)
{
	if (was_refused)
		error_set(
			error, -ENOMEM,
			"the query needs more than %d MiB of memory, or more than is free; give it "
			"fewer rows or smaller values",
			MAX_QUERY_MIB);
	return error->code;
}
