#include "pipeline/decode/splitter.h"

#include "pipeline/base/hash.h"

#define MAX_HELD_SIZE MIB

static uint32_t main_field(const struct envelope *packet)
{
	return packet->n_payloads == 1 && !packet->machine_id ? packet->payloads[0].field : 0;
}

static bool starts_next_trace(const struct splitter *splitter, const struct envelope *packet)
{
	const struct trace_signs *signs = &splitter->signs;
	if (!signs->has_data)
		return false;
	switch (main_field(packet)) {
	case PACKET_TRACE_CONFIG:
		return signs->has_config || splitter->held.size > 0;
	case PACKET_TRACE_UUID:
		return signs->uuid_hash &&
		       signs->uuid_hash != hash_bytes(packet->payloads[0].bytes);
	case PACKET_SYSTEM_INFO:
		return signs->has_system_info && splitter->held.size > 0;
	case PACKET_CLOCK_SNAPSHOT:
		return signs->first_packet_hash == hash_bytes(packet->bytes);
	default:
		return false;
	}
}

static void pass_on(struct splitter *splitter, const struct envelope *packet)
{
	struct trace_signs *signs = &splitter->signs;
	if (unlikely(!signs->has_packets))
		signs->first_packet_hash = hash_bytes(packet->bytes);
	signs->has_packets = true;
	switch (main_field(packet)) {
	case PACKET_TRACE_CONFIG:
		signs->has_config = true;
		break;
	case PACKET_TRACE_UUID:
		signs->uuid_hash = hash_bytes(packet->payloads[0].bytes);
		break;
	case PACKET_SYSTEM_INFO:
		signs->has_system_info = true;
		break;
	case PACKET_CLOCK_SNAPSHOT:
	case PACKET_SYNC_MARKER:
		break;
	default:
		signs->has_data = true;
	}
	splitter->on_packet(splitter->context, packet);
}

void splitter_release(struct splitter *splitter)
{
	struct bytes rest = buffer_bytes(&splitter->held);
	uint64_t offset;
	struct bytes bytes;
	struct envelope packet;
	while (bytes_take_varint(&rest, &offset) && bytes_take_sized(&rest, &bytes) &&
	       envelope_parse(&packet, bytes, (int64_t)offset))
		pass_on(splitter, &packet);
	splitter->held.size = 0;
}

void splitter_add(struct splitter *splitter, const struct envelope *packet)
{
	uint32_t field = main_field(packet);
	if (unlikely(starts_next_trace(splitter, packet))) {
		if (field == PACKET_CLOCK_SNAPSHOT)
			splitter_release(splitter);
		struct bytes held = buffer_bytes(&splitter->held);
		uint64_t offset = (uint64_t)packet->offset;
		if (bytes_size(held))
			bytes_take_varint(&held, &offset);
		splitter->on_next_trace(splitter->context, (int64_t)offset);
		splitter->signs = (struct trace_signs){ 0 };
	}
	/* Only the service writes on sequences 0 and 1. */
	bool may_open_trace = (field == PACKET_CLOCK_SNAPSHOT ||
	                       (field == PACKET_SYNC_MARKER && splitter->held.size)) &&
	                      packet->sequence_id <= 1;
	if (may_open_trace && splitter->signs.has_data && splitter->held.size < MAX_HELD_SIZE) {
		buffer_put_varint(&splitter->held, (uint64_t)packet->offset);
		buffer_put_sized(&splitter->held, packet->bytes);
		return;
	}
	if (unlikely(splitter->held.size))
		splitter_release(splitter);
	pass_on(splitter, packet);
}

void splitter_done(struct splitter *splitter)
{
	buffer_done(&splitter->held);
}
