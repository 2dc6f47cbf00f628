#include "daemon/attach/offer.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

/* Well above any device's count. It bounds the search for repeats. */
#define MAX_REGISTRATIONS 4096
#define MAX_SUFFIX_SIZE 64

static size_t count_of(const Consumer__ServiceState *offer)
{
	return MIN(offer->n_registrations, MAX_REGISTRATIONS);
}

static const char *name_at(const Consumer__ServiceState *offer, size_t i)
{
	const Consumer__DataSource *source = offer->registrations[i]->source;
	return source && source->name ? source->name : "";
}

static size_t first_named(const Consumer__ServiceState *offer, const char *name)
{
	size_t i = 0;
	while (i < count_of(offer) && strcmp(name_at(offer, i), name) != 0)
		i++;
	return i;
}

bool offer_has(const Consumer__ServiceState *offer, const char *name)
{
	return first_named(offer, name) < count_of(offer);
}

static bool is_suffix(const char *text)
{
	for (const char *at = text; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("._-", *at))
			return false;
	return !*text || (*text == '.' && strlen(text) <= MAX_SUFFIX_SIZE);
}

const Consumer__DataSource *offer_next(const Consumer__ServiceState *offer, const char *name,
                                       size_t *position)
{
	while (*name && *position < count_of(offer)) {
		size_t i = (*position)++;
		const char *offered = name_at(offer, i);
		if (strncmp(offered, name, strlen(name)) == 0 &&
		    is_suffix(offered + strlen(name)) && first_named(offer, offered) == i)
			return offer->registrations[i]->source;
	}
	return NULL;
}
