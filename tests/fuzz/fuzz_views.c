/* A trace, all the way: into a store, through the sweeps, and out as every table. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	rig_ingest(bytes_of(data, size), "trace");
	rig_check_and_remove_sessions();
	return 0;
}
