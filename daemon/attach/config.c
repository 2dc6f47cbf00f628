#include "daemon/attach/config.h"

#include <ctype.h>
#include <errno.h>

#include "daemon/attach/messages.h"
#include "daemon/attach/offer.h"
#include "daemon/attach/text_format.h"
#include "pipeline/base/time.h"
#include "proto/config.pb-c.h"

#define MAX_FILE_MIB 1
/* It must fit in one of traced's frames, of 128 KiB. */
#define MAX_BINARY_SIZE (127 * KIB)

/* The tags of a buffer's size and of a data source are both control characters. */
static bool is_text(struct bytes file)
{
	for (const uint8_t *at = file.at; at < file.end; at++)
		if (*at < ' ' && !isspace(*at))
			return false;
	return true;
}

static Config__TraceConfig *unpack(struct bytes file, struct error *error)
{
	struct buffer wire = { 0 };
	Config__TraceConfig *config = NULL;
	if (bytes_size(file) > MAX_FILE_MIB * MIB) {
		error_set(error, -EBADMSG,
		          "the config is larger than %d MiB, so it is probably a trace",
		          MAX_FILE_MIB);
	} else if (bytes_start_with(file, "\xff\xfe") || bytes_start_with(file, "\xfe\xff")) {
		error_set(error, -EBADMSG,
		          "the config is UTF-16. Save it as UTF-8, or pipe it through `iconv -f "
		          "UTF-16 -t UTF-8`");
	} else if (is_text(file)) {
		text_format_parse(&config__trace_config__descriptor, file, &wire, error);
		file = buffer_bytes(&wire);
	}
	if (error->code == 0 && bytes_size(file) > MAX_BINARY_SIZE)
		error_set(error, -EBADMSG,
		          "the config is larger than the %zu KiB that traced takes",
		          MAX_BINARY_SIZE / KIB);
	if (error->code == 0 &&
	    !(config = config__trace_config__unpack(NULL, bytes_size(file), file.at)))
		error_set(error, -EBADMSG,
		          "the config is neither UTF-8 text nor a binary TraceConfig");
	buffer_done(&wire);
	return config;
}

/* Works on a shallow copy, which keeps the fields that we do not know. */
static void pack_for_streaming(Config__TraceConfig config, struct buffer *packed,
                               struct buffer *notes)
{
	if (config.write_into_file || config.output_path)
		buffer_printf(notes, "the config's write_into_file and its limits are ignored: the "
		                     "trace goes to the store\n");
	if (config.deferred_start)
		buffer_printf(notes, "the config's deferred_start is ignored\n");
	config.has_write_into_file = config.has_file_write_period_ms = false;
	config.has_max_file_size_bytes = config.has_deferred_start = config.has_duration_ms = false;
	config.output_path = NULL;
	buffer_put_message(packed, &config.base);
}

int config_prepare(struct bytes file, struct buffer *config, int64_t *duration_ns,
                   struct buffer *notes, struct error *error)
{
	Config__TraceConfig *parsed = unpack(file, error);
	if (!parsed)
		return error->code;
	if (parsed->n_data_sources == 0)
		error_set(error, -EBADMSG,
		          "the config has no data_sources, so it would record nothing. Add one, or "
		          "leave --config out");
	*duration_ns = parsed->duration_ms * NS_PER_MS;
	pack_for_streaming(*parsed, config, notes);
	config__trace_config__free_unpacked(parsed, NULL);
	return error->code;
}

void config_note_missing(struct bytes config, const Consumer__ServiceState *offer,
                         struct buffer *notes)
{
	Config__TraceConfig *parsed =
		offer ? config__trace_config__unpack(NULL, bytes_size(config), config.at) : NULL;
	for (size_t i = 0; parsed && i < parsed->n_data_sources; i++) {
		const Config__DataSourceConfig *source = parsed->data_sources[i]->config;
		if (!source || !source->name || offer_has(offer, source->name))
			continue;
		const Consumer__DataSource *variant =
			offer_next(offer, source->name, &(size_t){ 0 });
		buffer_printf(notes, "the device does not offer %.100s", source->name);
		if (variant)
			buffer_printf(notes, ", but it has %s: names must match exactly",
			              variant->name);
		buffer_printf(notes, "\n");
	}
	config__trace_config__free_unpacked(parsed, NULL);
}
