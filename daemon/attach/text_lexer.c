#include "daemon/attach/text_lexer.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

/* What a copy from a web page brings along, and a byte order mark. */
static const char *const invisibles[] = { "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf" };

void lexer_fail(struct lexer *lexer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *problem = xvasprintf(format, arguments);
	va_end(arguments);
	error_set(lexer->error, -EBADMSG, "line %u of the config: %s", lexer->line, problem);
	free(problem);
	lexer->kind = TOKEN_END;
}

static int peek(const struct lexer *lexer)
{
	return bytes_size(lexer->rest) ? *lexer->rest.at : -1;
}

static bool skip(struct lexer *lexer, const char *prefix)
{
	bool is_there = bytes_start_with(lexer->rest, prefix);
	lexer->rest.at += is_there ? strlen(prefix) : 0;
	return is_there;
}

static bool is_line_end(int c)
{
	return c < 0 || c == '\n' || c == '\r';
}

static bool skip_one_blank(struct lexer *lexer)
{
	if (skip(lexer, "\r\n") || skip(lexer, "\n") || skip(lexer, "\r")) {
		lexer->line++;
		return true;
	}
	if (skip(lexer, "#") || skip(lexer, "//")) {
		while (!is_line_end(peek(lexer)))
			lexer->rest.at++;
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(invisibles); i++)
		if (skip(lexer, invisibles[i]))
			return true;
	return skip(lexer, " ") || skip(lexer, "\t") || skip(lexer, "\f") || skip(lexer, "\v");
}

/* Returns -1 if there is no digit. */
static int take_digits(struct lexer *lexer, int base, int most)
{
	int value = -1;
	for (; most > 0 && isxdigit(peek(lexer)); most--, lexer->rest.at++) {
		int c = tolower(peek(lexer));
		int digit = isdigit(c) ? c - '0' : c - 'a' + 10;
		if (digit >= base)
			break;
		value = MAX(value, 0) * base + digit;
	}
	return value;
}

static uint8_t take_escape(struct lexer *lexer)
{
	static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
	const char *letter = peek(lexer) > 0 ? strchr(letters, peek(lexer)) : NULL;
	if (letter) {
		lexer->rest.at++;
		return (uint8_t)meanings[letter - letters];
	}
	int value = skip(lexer, "x") ? take_digits(lexer, 16, 2) : take_digits(lexer, 8, 3);
	if (value <= 0 || value > UINT8_MAX)
		lexer_fail(lexer,
		           "a string has an escape that is not valid; a backslash is written \\\\");
	return (uint8_t)value;
}

static void take_string(struct lexer *lexer)
{
	uint8_t quote = *lexer->rest.at++;
	while (peek(lexer) != quote && !is_line_end(peek(lexer))) {
		uint8_t byte = skip(lexer, "\\") ? take_escape(lexer) : *lexer->rest.at++;
		buffer_append(&lexer->token, &byte, 1);
	}
	if (peek(lexer) == quote)
		lexer->rest.at++;
	else
		lexer_fail(lexer, "a string has no closing quote");
}

static bool is_word_byte(int c)
{
	return isalnum(c) || c == '_' || c == '-' || c == '+' || c == '.';
}

void lexer_next(struct lexer *lexer)
{
	while (skip_one_blank(lexer))
		continue;
	int c = peek(lexer);
	lexer->token.size = 0;
	if (c < 0 || lexer->error->code < 0) {
		lexer->kind = TOKEN_END;
	} else if (c == '"' || c == '\'') {
		lexer->kind = TOKEN_STRING;
		take_string(lexer);
	} else if (is_word_byte(c)) {
		lexer->kind = TOKEN_WORD;
		while (is_word_byte(peek(lexer)))
			buffer_append(&lexer->token, lexer->rest.at++, 1);
	} else if (isascii(c)) {
		lexer->kind = TOKEN_SYMBOL;
		buffer_append(&lexer->token, lexer->rest.at++, 1);
	} else {
		lexer_fail(
			lexer,
			"a character outside a string is not ASCII; quotes must be plain \" or '");
	}
	*buffer_reserve(&lexer->token, 1) = '\0';
}

bool lexer_accept(struct lexer *lexer, char symbol)
{
	if (lexer->kind != TOKEN_SYMBOL || *lexer_token(lexer) != symbol)
		return false;
	lexer_next(lexer);
	return true;
}
