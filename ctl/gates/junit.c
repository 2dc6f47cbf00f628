#include "ctl/gates/junit.h"

#include <string.h>

#include "ctl/destination.h"
#include "ctl/number.h"
#include "ctl/text.h"

static void append_escaped(struct buffer *xml, const char *text)
{
	struct buffer visible = { 0 };
	text_append_visible(&visible, text, strlen(text));
	for (size_t at = 0, size; at < visible.size; at += size) {
		uint32_t character;
		size = text_decode((const char *)visible.data + at, visible.size - at, &character);
		if (character == 0xfffe || character == 0xffff) /* XML has no way to say these */
			buffer_printf(xml, "\\u%04x", character);
		else if (character < 0x80 && strchr("<>&\"", (int)character))
			buffer_printf(xml, "&#%u;", character);
		else
			buffer_append(xml, visible.data + at, size);
	}
	buffer_done(&visible);
}

static void append_finding(struct buffer *xml, const struct sample *sample)
{
	if (!sample || !number_is(&sample->value)) {
		text_append(xml,
		            sample ? "it could not be measured" : "no such metric was recorded");
		return;
	}
	msgpack_object unit = string_cell(sample->unit);
	append_escaped(xml, sample->metric);
	text_append(xml, " is ");
	unit_append_rounded(xml, unit_from_wire(&unit), &sample->value);
	text_append(xml, sample->is_lossy ? ", but data was lost" : "");
}

/* An inconclusive rule is an error, since CI systems show a skipped test as a pass. */
static void append_case(struct buffer *xml, const struct judgement *judgement)
{
	static const char *const openings[] = { "<system-out>", "<failure message=\"",
		                                "<error type=\"inconclusive\" message=\"" };
	const struct sample *sample = judgement->sample;
	text_append(xml, "    <testcase classname=\"");
	append_escaped(xml, judgement->rule->text);
	text_append(xml, "\" name=\"");
	append_escaped(xml, sample ? sample->metric : judgement->rule->metric);
	if (sample && sample->subject) {
		text_append(xml, "[");
		append_escaped(xml, sample->subject);
		text_append(xml, "]");
	}
	buffer_printf(xml, "\">%s", openings[judgement->verdict]);
	append_finding(xml, sample);
	buffer_printf(xml, "%s</testcase>\n",
	              judgement->verdict == VERDICT_PASS ? "</system-out>" : "\"/>");
}

int junit_write(const char *path, const struct judgement *judgements, size_t count,
                struct error *error)
{
	size_t counts[VERDICT_INCONCLUSIVE + 1] = { 0 };
	for (size_t i = 0; i < count; i++)
		counts[judgements[i].verdict]++;
	struct buffer xml = { 0 };
	buffer_printf(&xml,
	              "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite "
	              "name=\"gtrace\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n",
	              count, counts[VERDICT_FAIL], counts[VERDICT_INCONCLUSIVE]);
	for (size_t i = 0; i < count; i++)
		append_case(&xml, &judgements[i]);
	text_append(&xml, "  </testsuite>\n</testsuites>\n");

	struct destination destination;
	if (destination_open(&destination, path, error) == 0) {
		int r = destination_write(&destination, (const char *)xml.data, xml.size);
		if (r < 0)
			destination_fail(&destination, r, error);
		else
			destination_commit(&destination, error);
	}
	destination_done(&destination);
	buffer_done(&xml);
	return error->code;
}
