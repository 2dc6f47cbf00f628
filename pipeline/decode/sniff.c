#include "pipeline/decode/sniff.h"

#include <ctype.h>

#define RECORD_AS_PROTOBUF "; gtrace reads only Perfetto's protobuf traces"
#define DECOMPRESS_IT "; gtrace reads gzip and zstd, so unpack it first or pipe it into `ingest -`"

static const struct {
	const char *prefix;
	const char *verdict;
} signatures[] = {
	{ "{", "this is a JSON file" RECORD_AS_PROTOBUF },
	{ "# tracer:", "this is a systrace (ftrace text) file" RECORD_AS_PROTOBUF },
	{ "TRACE:", "this is a systrace (atrace text) file" RECORD_AS_PROTOBUF },
	{ "capturing trace", "this is a systrace (atrace text) file" RECORD_AS_PROTOBUF },
	{ "<!DOCTYPE", "this is an HTML file, such as a systrace report" RECORD_AS_PROTOBUF },
	{ "<!doctype", "this is an HTML file, such as a systrace report" RECORD_AS_PROTOBUF },
	{ "<html", "this is an HTML file, such as a systrace report" RECORD_AS_PROTOBUF },
	{ "packet {", "this is a trace in protobuf's text format; encode it with protoc first" },
	{ "PERFILE2", "this is a perf.data file" RECORD_AS_PROTOBUF },
	{ "PK\x03\x04", "this is a zip archive" DECOMPRESS_IT },
	{ "\xfd\x37zXZ", "this is an xz file" DECOMPRESS_IT },
	{ "BZh", "this is a bzip2 file" DECOMPRESS_IT },
	{ "\x04\x22\x4d\x18", "this is an lz4 file" DECOMPRESS_IT },
	{ "\x1f\x8b", "this file is compressed twice; unpack it once first" },
	{ "\x28\xb5\x2f\xfd", "this file is compressed twice; unpack it once first" },
	{ "\xff\xfe",
	  "this file was re-encoded as UTF-16, as PowerShell's > does; record to a file "
	  "on the device and fetch it with `adb pull`" },
};

bool is_text_byte(uint8_t byte)
{
	return (byte >= ' ' && byte != 0x7f && byte < 0xf8) || byte == '\t' || byte == '\n' ||
	       byte == '\r' || byte == '\033';
}

bool is_text(struct bytes bytes)
{
	while (bytes.at < bytes.end && is_text_byte(*bytes.at))
		bytes.at++;
	return bytes.at == bytes.end;
}

static struct bytes skip_space(struct bytes bytes)
{
	while (bytes.at < bytes.end && isspace(*bytes.at))
		bytes.at++;
	return bytes;
}

/* Log lines start with a bracket too, but then a time or a colour. */
static bool is_json_array(struct bytes start)
{
	if (!bytes_start_with(start, "["))
		return false;
	start.at++;
	start = skip_space(start);
	return bytes_start_with(start, "{") || bytes_start_with(start, "]");
}

/* Each record starts with a line feed, so a sound trace has them bare. */
static bool has_crlf_for_lf(struct bytes start)
{
	if (is_text(start))
		return false;
	const uint8_t *binary = start.at;
	while (is_text_byte(*binary))
		binary++;
	if (!memchr(start.at, '\n', (size_t)(binary - start.at)))
		return false;
	for (const uint8_t *at = start.at; at < start.end; at++)
		if (*at == '\n' && (at == start.at || at[-1] != '\r'))
			return false;
	return true;
}

const char *sniff_other_format(struct bytes start)
{
	if (has_crlf_for_lf(start))
		return "this trace's newlines were changed to CRLF, as `adb shell -t` and "
		       "text-mode "
		       "copies do; fetch it again with `adb exec-out` or `adb pull`";
	if (bytes_start_with(start, "\xef\xbb\xbf"))
		start.at += 3;
	if (is_text(start))
		start = skip_space(start);
	if (is_json_array(start))
		return signatures[0].verdict;
	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++)
		if (bytes_start_with(start, signatures[i].prefix))
			return signatures[i].verdict;
	enum { TAR_MAGIC_OFFSET = 257 };
	struct bytes header;
	if (bytes_take(&start, TAR_MAGIC_OFFSET, &header) && bytes_start_with(start, "ustar"))
		return "this is a tar archive; unpack it first";
	return NULL;
}
