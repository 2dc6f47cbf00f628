#include "pipeline/decode/envelope.h"

enum { FLAG_STATE_CLEARED = 1, FLAG_NEEDS_STATE = 2 };

static inline void read_number(struct envelope *envelope, uint32_t field, uint64_t value)
{
	switch (field) {
	case PACKET_TIMESTAMP:
		envelope->timestamp = value;
		envelope->has_timestamp = true;
		break;
	case PACKET_SEQUENCE_ID:
		envelope->sequence_id = (uint32_t)value;
		envelope->has_sequence_id = true;
		break;
	case PACKET_SEQUENCE_FLAGS:
		envelope->clears_state |= (value & FLAG_STATE_CLEARED) != 0;
		envelope->needs_state = value & FLAG_NEEDS_STATE;
		break;
	case PACKET_STATE_CLEARED:
		envelope->clears_state |= value != 0;
		break;
	case PACKET_PREVIOUS_DROPPED:
		envelope->previous_dropped = (uint32_t)value;
		break;
	case PACKET_CLOCK_ID:
		envelope->clock_id = (uint32_t)value;
		break;
	case PACKET_TRUSTED_PID:
		envelope->trusted_pid = (uint32_t)value;
		break;
	case PACKET_MACHINE_ID:
		envelope->machine_id = (uint32_t)value;
		break;
	default:
		break;
	}
}

bool envelope_parse(struct envelope *envelope, struct bytes packet, int64_t offset)
{
	memset(envelope, 0, offsetof(struct envelope, payloads));
	const uint8_t *end = packet.end;
	KEEP_SCALAR(end);
	envelope->bytes = (struct bytes){ packet.at, end };
	envelope->offset = offset;
	struct field field;
	while (packet.at < packet.end) {
		if (!wire_take(&packet, &field))
			return false;
		if (field.type != WIRE_BYTES)
			read_number(envelope, field.number, field.value);
		else if (envelope->n_payloads < MAX_PAYLOADS)
			envelope->payloads[envelope->n_payloads++] =
				(struct payload){ field.number, field.bytes };
		else
			return false;
	}
	return true;
}
