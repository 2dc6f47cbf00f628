#include "pipeline/decode/stream.h"

#include <errno.h>
#include <stdlib.h>

#include "pipeline/decode/decompress.h"
#include "pipeline/decode/framer.h"
#include "pipeline/decode/splitter.h"
#include "pipeline/decode/trace.h"

#define DECOMPRESS_STEP (256 * KIB)

struct stream {
	struct sink *sink;
	struct trace *trace;
	int64_t trace_offset; /* where the present trace starts */
	int64_t packets;
	struct framer framer;
	struct splitter splitter;

	bool is_plain;
	struct buffer staging; /* for input that may be compressed */
	struct buffer magic;   /* the first bytes of a file, or after a compressed member */
	struct decompressor file_decompressor;
	struct decompressor packet_decompressor;
	struct buffer expanded; /* a compressed packet's records */
};

static void on_skip(void *context, enum stat_id cause, int64_t offset, int64_t size)
{
	struct stream *stream = context;
	trace_skip(stream->trace, cause, offset, size);
}

static void on_trace_packet(void *context, const struct envelope *packet)
{
	struct stream *stream = context;
	stream->packets++;
	stream->trace->output.progress.input_bytes = packet->offset - stream->trace_offset;
	trace_add_packet(stream->trace, packet);
}

static void on_next_trace(void *context, int64_t offset)
{
	struct stream *stream = context;
	stream->trace->output.progress.input_bytes = offset - stream->trace_offset;
	trace_finish(stream->trace);
	trace_free(stream->trace);
	stream->sink->next_trace(stream->sink);
	stream->trace = trace_new(stream->sink);
	stream->trace_offset = offset;
}

static const struct bytes *compressed_payload(const struct envelope *packet, enum codec *codec)
{
	const struct bytes *deflated = envelope_find(packet, PACKET_DEFLATE_PACKETS);
	*codec = deflated ? CODEC_DEFLATE : CODEC_ZSTD;
	return deflated ? deflated : envelope_find(packet, PACKET_ZSTD_PACKETS);
}

/* Returns false if the frame is damaged or too large. */
static bool expand(struct stream *stream, enum codec codec, struct bytes frame)
{
	struct decompressor *decompressor = &stream->packet_decompressor;
	stream->expanded.size = 0;
	decompressor_start(decompressor, codec);
	while (decompressor->codec != CODEC_NONE) {
		size_t before = stream->expanded.size;
		if (decompressor_step(decompressor, &frame, &stream->expanded, DECOMPRESS_STEP) ||
		    stream->expanded.size > MAX_PACKET_SIZE)
			return false;
		if (stream->expanded.size == before && bytes_size(frame) == 0)
			break;
	}
	return decompressor->codec == CODEC_NONE;
}

static void add_compressed(struct stream *stream, const struct envelope *wrapper, enum codec codec,
                           struct bytes frame)
{
	int64_t size = (int64_t)bytes_size(wrapper->bytes);
	/* Nothing of a frame that fails its checksum can be trusted. */
	bool sound = expand(stream, codec, frame);
	struct bytes records = sound ? buffer_bytes(&stream->expanded) : bytes_of("", 0);
	struct field record;
	struct envelope packet;
	while (bytes_start_with(records, "\n") && wire_take(&records, &record)) {
		if (!envelope_parse(&packet, record.bytes, wrapper->offset))
			on_skip(stream, STAT_packet_malformed, wrapper->offset, size);
		else if (compressed_payload(&packet, &codec))
			sound = false;
		else if (bytes_size(record.bytes))
			splitter_add(&stream->splitter, &packet);
	}
	/* Perfetto's writer may leave two bytes of padding. */
	if (!sound || bytes_size(records) > 2)
		on_skip(stream, STAT_compressed_packet_damaged, wrapper->offset, size);
}

static void on_framed_packet(void *context, const struct envelope *packet)
{
	struct stream *stream = context;
	enum codec codec;
	const struct bytes *frame = compressed_payload(packet, &codec);
	if (frame)
		add_compressed(stream, packet, codec, *frame);
	else
		splitter_add(&stream->splitter, packet);
}

struct stream *stream_new(struct sink *sink)
{
	struct stream *stream = xmalloc(sizeof(*stream));
	*stream = (struct stream){
		.sink = sink,
		.trace = trace_new(sink),
		.framer = { .on_packet = on_framed_packet, .on_skip = on_skip, .context = stream },
		.splitter = { .on_packet = on_trace_packet,
		              .on_next_trace = on_next_trace,
		              .context = stream },
	};
	return stream;
}

void stream_free(struct stream *stream)
{
	if (!stream)
		return;
	trace_free(stream->trace);
	framer_done(&stream->framer);
	splitter_done(&stream->splitter);
	buffer_done(&stream->staging);
	buffer_done(&stream->magic);
	buffer_done(&stream->expanded);
	decompressor_done(&stream->file_decompressor);
	decompressor_done(&stream->packet_decompressor);
	free(stream);
}

/* Consumes bytes up to the end of the present compressed member, if there is one. */
static int feed_member(struct stream *stream, struct bytes *bytes, struct error *error)
{
	struct buffer *input = &stream->framer.input;
	if (stream->is_plain) {
		if (input->data && bytes->at == input->data + input->size)
			input->size += bytes_size(*bytes);
		else
			buffer_append(input, bytes->at, bytes_size(*bytes));
		bytes->at = bytes->end;
		return framer_run(&stream->framer, false, error);
	}
	struct decompressor *decompressor = &stream->file_decompressor;
	const char *format = decompressor->codec == CODEC_ZSTD ? "zstd" : "gzip";
	for (bool filled = true; decompressor->codec && (filled || bytes_size(*bytes));) {
		size_t before = input->size;
		const char *problem =
			decompressor_step(decompressor, bytes, input, DECOMPRESS_STEP);
		filled = input->size - before == DECOMPRESS_STEP;
		if (framer_run(&stream->framer, false, error) < 0)
			return error->code;
		if (problem)
			return error_set(error, -EILSEQ, "the %s data is damaged (%s)", format,
			                 problem);
	}
	return 0;
}

static int start_member(struct stream *stream, struct error *error)
{
	struct bytes magic = buffer_bytes(&stream->magic);
	enum codec codec = codec_detect(magic);
	stream->magic.size = 0;
	stream->is_plain = stream->framer.stops_at_member = codec == CODEC_NONE;
	if (!stream->is_plain)
		decompressor_start(&stream->file_decompressor, codec);
	return feed_member(stream, &magic, error);
}

uint8_t *stream_reserve(struct stream *stream, size_t size)
{
	return buffer_reserve(stream->is_plain ? &stream->framer.input : &stream->staging, size);
}

/* Takes a compressed member back from the framer, to be fed again with the `rest` of the input. */
static void take_back_member(struct stream *stream, struct bytes *rest, struct buffer *holder)
{
	struct buffer taken = stream->framer.input;
	stream->framer.input = (struct buffer){ 0 };
	stream->is_plain = stream->framer.is_at_member = false;
	buffer_append(&taken, rest->at, bytes_size(*rest));
	buffer_done(holder);
	*holder = taken;
	*rest = buffer_bytes(holder);
}

int stream_feed(struct stream *stream, struct bytes bytes, struct error *error)
{
	struct buffer holder = { 0 };
	int r = 0;
	while (r == 0 && bytes_size(bytes)) {
		if (stream->is_plain || stream->file_decompressor.codec) {
			r = feed_member(stream, &bytes, error);
		} else {
			buffer_append(&stream->magic, bytes.at++, 1);
			if (stream->magic.size == CODEC_MAGIC_SIZE)
				r = start_member(stream, error);
		}
		if (stream->framer.is_at_member)
			take_back_member(stream, &bytes, &holder);
	}
	buffer_done(&holder);
	return r;
}

void stream_drain(struct stream *stream)
{
	trace_drain(stream->trace);
}

int stream_finish(struct stream *stream, struct error *error)
{
	struct framer *framer = &stream->framer;
	stream->trace->output.is_ending = true;
	if (stream->magic.size)
		start_member(stream, error);
	bool cut_between_packets = stream->file_decompressor.codec && framer->input.size == 0;
	if (stream->file_decompressor.codec && framer->offset == 0 && framer->input.size == 0)
		error_set(error, -ENODATA, "the compressed input ends before its first packet");
	framer_run(framer, true, error);
	splitter_release(&stream->splitter);
	if (cut_between_packets)
		on_skip(stream, STAT_input_truncated, framer->offset, NULL_INT);
	stream->trace->output.progress.input_bytes = framer->offset - stream->trace_offset;
	trace_finish(stream->trace);
	if (stream->packets == 0)
		error_set(error, -ENODATA, "the input holds no packet that can be read");
	return error->code;
}

struct stream_status stream_status(struct stream *stream)
{
	struct trace *trace = stream->trace;
	struct stream_status status = NO_STREAM_STATUS;
	status.packets = stream->packets;
	status.losses = trace->output.progress.losses;
	status.cpus_reported_until = trace_cpus_reported_until(trace);
	int64_t ts = trace->latest_ts;
	if (ts > 0)
		status.latest_ts = ts;
	if (ts > 0 &&
	    clocks_convert(&trace->machines[0]->clocks, trace->clock, CLOCK_ID_REALTIME, &ts))
		status.latest_unix_ns = ts;
	return status;
}
