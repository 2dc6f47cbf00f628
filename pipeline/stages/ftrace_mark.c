/* Atrace marks. gtrace keeps no slices from them, only what they say of processes: in many
 * recordings nothing else ties a thread to its process. */
#include "pipeline/stages/ftrace.h"

enum { PRINT = 3, PRINT_BUF = 2, ZERO = 331, ZERO_FLAG = 1, ZERO_PID = 3, DPU_MARK = 348 };

/* Drivers' own marks: the event's field, and the fields in it of the pid and of the letter. */
static const struct {
	uint32_t event;
	unsigned pid;
	unsigned letter;
} vendor_marks[] = {
	{ 80, 1, 0 },  { 333, 1, 3 }, { DPU_MARK, 1, 5 }, { 349, 1, 5 },
	{ 350, 2, 3 }, { 467, 3, 2 }, { 484, 1, 4 },
};

/* Takes up to the next bar. */
static struct bytes take_part(struct bytes *text)
{
	struct bytes part = { text->at, text->at };
	while (part.end < text->end && *part.end != '|' && *part.end != '\0')
		part.end++;
	text->at = part.end + (part.end < text->end);
	return part;
}

/* Whether the rest of a mark is well formed, and makes a track of its process. */
static bool names_process(uint8_t letter, struct bytes rest)
{
	struct bytes name = take_part(&rest);
	struct bytes third = take_part(&rest);
	struct bytes fourth = take_part(&rest);
	uint64_t number;
	if (bytes_size(name) == 0)
		return false;
	switch (letter) {
	case 'C':
		return bytes_parse_integer(third, &number) && !bytes_equal(name, "ScreenState") &&
		       !bytes_start_with(name, "battery_stats.");
	case 'S':
	case 'F':
		return bytes_parse_integer(third, &number);
	case 'N':
		return bytes_size(third) > 0 && !bytes_equal(name, "DeviceStateChanged");
	case 'G':
		return bytes_size(third) > 0 && bytes_parse_integer(fourth, &number);
	case 'H':
		return bytes_parse_integer(bytes_size(fourth) ? fourth : third, &number);
	default:
		return false;
	}
}

static void read_print(struct bytes text, struct mark *mark)
{
	while (text.at < text.end && (text.end[-1] == '\n' || text.end[-1] == '\0'))
		text.end--;
	struct bytes phase = take_part(&text);
	uint64_t pid;
	if (bytes_size(phase) == 0 || !bytes_parse_integer(take_part(&text), &pid) ||
	    (uint32_t)pid == 0)
		return;
	uint8_t letter = *phase.at;
	if (letter == 'B' || letter == 'E' || (letter == 'I' && bytes_size(take_part(&text)) > 0))
		*mark = (struct mark){ FTRACE_BIND, (uint32_t)pid };
	else if (names_process(letter, text))
		*mark = (struct mark){ FTRACE_NAME_PROCESS, (uint32_t)pid };
}

/* No letter means a begin or an end. */
static void read_vendor(uint32_t event, uint8_t letter, uint32_t pid, struct mark *mark)
{
	if (pid == 0)
		return;
	if (letter == 'C')
		*mark = (struct mark){ FTRACE_NAME_PROCESS, pid };
	else if (event != DPU_MARK && (!letter || letter == 'B' || letter == 'E' || letter == 'I'))
		*mark = (struct mark){ FTRACE_BIND, pid };
}

bool ftrace_read_mark(uint32_t field, struct bytes payload, struct mark *mark)
{
	struct flat_message message;
	if (field == PRINT) {
		if (wire_read_flat(payload, payload.end, "ns", &message))
			read_print(flat_bytes(&message, PRINT_BUF), mark);
		return true;
	}
	if (field == ZERO) {
		enum { BEGIN_OR_END = 3, COUNTER = 4 };
		wire_read_flat(payload, payload.end, "", &message);
		uint64_t flag = message.value[ZERO_FLAG];
		if (flag & (BEGIN_OR_END | COUNTER))
			read_vendor(field, flag & BEGIN_OR_END ? 'B' : 'C',
			            (uint32_t)message.value[ZERO_PID], mark);
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(vendor_marks); i++) {
		if (vendor_marks[i].event == field) {
			wire_read_flat(payload, payload.end, "", &message);
			read_vendor(field, (uint8_t)message.value[vendor_marks[i].letter],
			            (uint32_t)message.value[vendor_marks[i].pid], mark);
			return true;
		}
	}
	return false;
}
