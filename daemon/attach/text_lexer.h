/* The tokens of protobuf's text format. */
#pragma once

#include "pipeline/base/bytes.h"
#include "pipeline/base/error.h"

enum token_kind { TOKEN_END, TOKEN_WORD, TOKEN_STRING, TOKEN_SYMBOL };

struct lexer {
	struct bytes rest;
	unsigned line; /* of the token; starts at 1 */
	struct error *error;

	enum token_kind kind; /* TOKEN_END after a failure too */
	struct buffer token;  /* with a terminator; a string's escapes are resolved */
};

void lexer_next(struct lexer *lexer);
/* Moves on if the token is that symbol. */
bool lexer_accept(struct lexer *lexer, char symbol);
/* Sets the error, with the token's line. */
void lexer_fail(struct lexer *lexer, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline const char *lexer_token(const struct lexer *lexer)
{
	return (const char *)lexer->token.data;
}
