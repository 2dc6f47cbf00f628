#include "daemon/sources/session_name.h"

#include "pipeline/base/args.h"

static bool is_control(uint8_t byte)
{
	return byte < ' ' || byte == 0x7f;
}

bool is_valid_session_name(struct bytes name)
{
	for (const uint8_t *at = name.at; at < name.end; at++)
		if (is_control(*at))
			return false;
	return bytes_size(name) > 0 && bytes_size(name) <= MAX_SESSION_NAME_SIZE;
}

struct bytes session_name_from_path(struct bytes path)
{
	const uint8_t *slash = memrchr(path.at, '/', bytes_size(path));
	struct bytes name = { slash ? slash + 1 : path.at, path.end };
	for (bool was_packed = true; was_packed;) {
		const uint8_t *dot = memrchr(name.at, '.', bytes_size(name));
		if (!dot || dot == name.at)
			break;
		struct bytes extension = { dot, name.end };
		was_packed = bytes_equal(extension, ".gz") || bytes_equal(extension, ".zst");
		name.end = dot;
	}
	return is_valid_session_name(name) ? name : BYTES("trace");
}
