#include "daemon/attach/text_format.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "daemon/attach/text_lexer.h"
#include "pipeline/decode/wire.h"

static void parse_fields(struct lexer *lexer, const ProtobufCMessageDescriptor *type, char closer,
                         struct buffer *wire);

static void put_tag(struct buffer *wire, const ProtobufCFieldDescriptor *field, enum wire_type type)
{
	buffer_put_varint(wire, (uint64_t)field->id << 3 | type);
}

static void fail_value(struct lexer *lexer, const ProtobufCFieldDescriptor *field,
                       const char *wanted)
{
	const char *quote = lexer->kind == TOKEN_STRING ? "\"" : "'";
	if (lexer->kind == TOKEN_END)
		lexer_fail(lexer, "%s takes %s, but the text ends", field->name, wanted);
	else
		lexer_fail(lexer, "%s takes %s, not %s%.80s%s", field->name, wanted, quote,
		           lexer_token(lexer), quote);
}

static void parse_message(struct lexer *lexer, const ProtobufCFieldDescriptor *field,
                          struct buffer *value)
{
	if (lexer_accept(lexer, '{'))
		parse_fields(lexer, field->descriptor, '}', value);
	else if (lexer_accept(lexer, '<'))
		parse_fields(lexer, field->descriptor, '>', value);
	else
		fail_value(lexer, field, "fields between { and }");
}

/* Adjacent strings join. */
static void parse_string(struct lexer *lexer, const ProtobufCFieldDescriptor *field,
                         struct buffer *value)
{
	if (lexer->kind != TOKEN_STRING)
		fail_value(lexer, field, "a string in quotes");
	for (; lexer->kind == TOKEN_STRING; lexer_next(lexer))
		buffer_append(value, lexer->token.data, lexer->token.size);
}

/* A leading zero does not mean octal: it does not to Perfetto's own parser. */
static bool read_integer(const char *word, int64_t least, uint64_t most, uint64_t *value)
{
	char *end;
	bool is_negative = *word == '-';
	int base = strncasecmp(word + is_negative, "0x", 2) == 0 ? 16 : 10;
	errno = 0;
	*value = is_negative ? (uint64_t)strtoll(word, &end, base) : strtoull(word, &end, base);
	return !errno && !*end && end > word &&
	       (is_negative ? (int64_t)*value >= least : *value <= most);
}

static bool read_bool(const char *word, uint64_t *value)
{
	*value = !strcasecmp(word, "true") || !strcmp(word, "t") || !strcmp(word, "1");
	return *value || !strcasecmp(word, "false") || !strcmp(word, "f") || !strcmp(word, "0");
}

static bool read_enum(const char *word, const ProtobufCEnumDescriptor *type, uint64_t *value)
{
	const ProtobufCEnumValue *named = protobuf_c_enum_descriptor_get_value_by_name(type, word);
	if (named)
		*value = (uint64_t)named->value;
	return named || read_integer(word, 0, INT32_MAX, value);
}

static bool read_double(const char *word, uint64_t *bits)
{
	char *end;
	double value = strtod(word, &end);
	memcpy(bits, &value, sizeof(value));
	return end > word && (!*end || !strcasecmp(end, "f"));
}

/* Returns what the field takes if the word is not that, else NULL. */
static const char *read_scalar(const char *word, const ProtobufCFieldDescriptor *field,
                               uint64_t *value)
{
	switch (field->type) {
	case PROTOBUF_C_TYPE_BOOL:
		return read_bool(word, value) ? NULL : "true or false";
	case PROTOBUF_C_TYPE_ENUM:
		return read_enum(word, field->descriptor, value) ? NULL : "one of its named values";
	case PROTOBUF_C_TYPE_DOUBLE:
		return read_double(word, value) ? NULL : "a number";
	case PROTOBUF_C_TYPE_INT32:
		return read_integer(word, INT32_MIN, INT32_MAX, value) ? NULL : "a 32-bit integer";
	case PROTOBUF_C_TYPE_INT64:
		return read_integer(word, INT64_MIN, INT64_MAX, value) ? NULL : "a 64-bit integer";
	case PROTOBUF_C_TYPE_UINT32:
		return read_integer(word, 0, UINT32_MAX, value) ? NULL
		                                                : "an integer from 0 to 4294967295";
	case PROTOBUF_C_TYPE_UINT64:
		return read_integer(word, 0, UINT64_MAX, value) ? NULL : "an integer from 0 up";
	default:
		return "a kind of value that only a binary config can give";
	}
}

static void parse_scalar(struct lexer *lexer, const ProtobufCFieldDescriptor *field,
                         struct buffer *wire)
{
	uint64_t value = 0;
	const char *wanted =
		read_scalar(lexer->kind == TOKEN_WORD ? lexer_token(lexer) : "", field, &value);
	if (wanted) {
		fail_value(lexer, field, wanted);
	} else if (field->type == PROTOBUF_C_TYPE_DOUBLE) {
		put_tag(wire, field, WIRE_FIXED64);
		buffer_append(wire, &value, sizeof(value));
	} else {
		put_tag(wire, field, WIRE_VARINT);
		buffer_put_varint(wire, value);
	}
	lexer_next(lexer);
}

static void parse_value(struct lexer *lexer, const ProtobufCFieldDescriptor *field,
                        struct buffer *wire)
{
	struct buffer value = { 0 };
	if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
		parse_message(lexer, field, &value);
	} else if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES) {
		parse_string(lexer, field, &value);
	} else {
		parse_scalar(lexer, field, wire);
		return;
	}
	put_tag(wire, field, WIRE_BYTES);
	buffer_put_sized(wire, buffer_bytes(&value));
	buffer_done(&value);
}

static void parse_list(struct lexer *lexer, const ProtobufCFieldDescriptor *field,
                       struct buffer *wire)
{
	while (lexer->error->code == 0 && !lexer_accept(lexer, ']')) {
		parse_value(lexer, field, wire);
		if (!lexer_accept(lexer, ',')) {
			if (!lexer_accept(lexer, ']'))
				lexer_fail(lexer, "the list of %s needs a , or a ]", field->name);
			return;
		}
	}
}

/* `seen` has an element for each of the type's fields. */
static void parse_field(struct lexer *lexer, const ProtobufCMessageDescriptor *type, bool *seen,
                        struct buffer *wire)
{
	if (lexer->kind != TOKEN_WORD) {
		lexer_fail(lexer, "expected the name of a field, not '%.80s'", lexer_token(lexer));
		return;
	}
	const ProtobufCFieldDescriptor *field =
		protobuf_c_message_descriptor_get_field_by_name(type, lexer_token(lexer));
	if (!field) {
		lexer_fail(lexer,
		           "gtrace knows no field '%.80s' in %s. If it is spelt right, give the "
		           "config "
		           "in binary, or pipe `perfetto --txt -c FILE -o -` into `gtracectl "
		           "ingest -`",
		           lexer_token(lexer), type->short_name);
		return;
	}
	bool repeats = field->label == PROTOBUF_C_LABEL_REPEATED;
	if (seen[field - type->fields] && !repeats)
		lexer_fail(lexer, "%s is set twice", field->name);
	seen[field - type->fields] = true;
	lexer_next(lexer);
	if (!lexer_accept(lexer, ':') && field->type != PROTOBUF_C_TYPE_MESSAGE)
		lexer_fail(lexer, "%s needs a colon after it", field->name);
	if (repeats && lexer_accept(lexer, '['))
		parse_list(lexer, field, wire);
	else
		parse_value(lexer, field, wire);
	if (!lexer_accept(lexer, ','))
		lexer_accept(lexer, ';');
}

/* Without a closer, to the end of the text. */
static void parse_fields(struct lexer *lexer, const ProtobufCMessageDescriptor *type, char closer,
                         struct buffer *wire)
{
	bool *seen = xcalloc(type->n_fields + 1, sizeof(*seen));
	bool is_closed = false;
	while (!is_closed && lexer->kind != TOKEN_END) {
		is_closed = closer && lexer_accept(lexer, closer);
		if (!is_closed)
			parse_field(lexer, type, seen, wire);
	}
	if (closer && !is_closed)
		lexer_fail(lexer, "the text ends inside a %s, which lacks its %c", type->short_name,
		           closer);
	free(seen);
}

int text_format_parse(const ProtobufCMessageDescriptor *type, struct bytes text,
                      struct buffer *wire, struct error *error)
{
	struct lexer lexer = { .rest = text, .line = 1, .error = error };
	lexer_next(&lexer);
	parse_fields(&lexer, type, '\0', wire);
	buffer_done(&lexer.token);
	return error->code;
}
