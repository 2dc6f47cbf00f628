/* Preloaded into gtraced, this acts as if no two free pages of the store lay side by side, for as
 * long as the file that FRAGMENTED names exists. What sources write is spared, since they wait. */
#include <dlfcn.h>
#include <lmdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_IN_ONE_PAGE 4080
#define TYPE_IN_KEY 4

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int mdb_cursor_put(MDB_cursor *cursor, MDB_val *key, MDB_val *value, unsigned flags)
{
	if (value->mv_size > LARGEST_IN_ONE_PAGE && key->mv_size > TYPE_IN_KEY &&
	    !strchr("BHX", ((const char *)key->mv_data)[TYPE_IN_KEY]) &&
	    access(getenv("FRAGMENTED") ?: "", F_OK) == 0 && !value->mv_data)
		return MDB_MAP_FULL;
	__typeof__(mdb_cursor_put) *put = dlsym(RTLD_NEXT, "mdb_cursor_put");
	return put(cursor, key, value, flags);
}
