/* A user's TraceConfig, text or binary. */
#include "daemon/attach/config.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buffer config = { 0 };
	struct buffer notes = { 0 };
	struct error error = { 0 };
	int64_t duration_ns = 0;
	if (config_prepare(bytes_of(data, size), &config, &duration_ns, &notes, &error) == 0) {
		Consumer__ServiceState nothing = CONSUMER__SERVICE_STATE__INIT;
		CHECK(duration_ns >= 0 && config.size > 0);
		config_note_missing(buffer_bytes(&config), &nothing, &notes);
	} else {
		CHECK(error.message[0]);
	}
	buffer_done(&config);
	buffer_done(&notes);
	return 0;
}
