#include "sinks/export/clickhouse.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>

#define CONNECT_SECONDS 10L
#define SILENCE_SECONDS 120L
#define MAX_REPLY (16 * KIB)
#define MAX_QUOTED 400

/* A Distributed table would otherwise only queue an insert. */
#define SETTINGS "insert_distributed_sync=1"
/* Each frame has zstd's checksum instead. */
#define INSERT_SETTINGS "&decompress=1&http_native_compression_disable_checksumming_on_decompress=1"

struct clickhouse {
	CURL *curl;
	struct curl_slist *headers;
	const atomic_bool *cancelled;
	char *name, *database;
	char *user, *password; /* or NULL */
	struct buffer url;     /* up to and with the settings */
	struct buffer reply;
	char curl_error[CURL_ERROR_SIZE];
};

bool clickhouse_is_plain_name(const char *name)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
	return *name && strlen(name) <= 64 && !name[strspn(name, allowed)];
}

/* NULL if the URL has no such part. */
static char *url_part(CURLU *url, CURLUPart which, unsigned flags)
{
	char *part = NULL;
	char *copy = curl_url_get(url, which, &part, flags) ? NULL : xasprintf("%s", part);
	curl_free(part);
	return copy;
}

static bool take_parameter(const char *parameter, const char *key, char **value)
{
	if (!bytes_start_with(string_bytes(parameter), key))
		return false;
	char *decoded = or_die(curl_easy_unescape(NULL, parameter + strlen(key), 0, NULL));
	free(*value);
	*value = xasprintf("%s", decoded);
	curl_free(decoded);
	return true;
}

/* The server refuses a `database` that does not exist yet, so that goes in the SQL instead. */
static void take_query(struct clickhouse *server, char *query)
{
	for (char *parameter; (parameter = strsep(&query, "&"));)
		if (*parameter && !take_parameter(parameter, "database=", &server->database) &&
		    !take_parameter(parameter, "user=", &server->user) &&
		    !take_parameter(parameter, "password=", &server->password))
			buffer_printf(&server->url, "%s&", parameter);
}

static int take_url(struct clickhouse *server, CURLU *url, const char *text, struct error *error)
{
	if (!bytes_start_with(string_bytes(text), "http://") &&
	    !bytes_start_with(string_bytes(text), "https://"))
		return error_set(error, -EINVAL,
		                 "ClickHouse's URL must start with http:// or https://, as in "
		                 "http://HOST:8123");
	CURLUcode code = curl_url_set(url, CURLUPART_URL, text, 0);
	if (code)
		return error_set(error, -EINVAL, "ClickHouse's URL is malformed: %s",
		                 curl_url_strerror(code));
	server->user = url_part(url, CURLUPART_USER, CURLU_URLDECODE);
	server->password = url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
	char *query = url_part(url, CURLUPART_QUERY, 0);
	static const CURLUPart hidden[] = { CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
		                            CURLUPART_FRAGMENT };
	for (size_t i = 0; i < ARRAY_SIZE(hidden); i++)
		curl_url_set(url, hidden[i], NULL, 0);
	char *address = or_die(url_part(url, CURLUPART_URL, 0));
	buffer_printf(&server->url, "%s?", address);
	take_query(server, query);
	buffer_printf(&server->url, SETTINGS);
	server->name = xasprintf("%s?database=%s", address, server->database);
	/* With a slash in it, a password reads as a port and a path. */
	if (strchr(address, '@'))
		error_set(
			error, -EINVAL,
			"ClickHouse's URL is malformed: a password in it must be percent-encoded");
	if (!clickhouse_is_plain_name(server->database))
		error_set(error, -EINVAL, "a database's name is 1 to 64 letters, digits, _ or -");
	free(address);
	free(query);
	return error->code;
}

static size_t reply_cb(char *data, size_t size, size_t count, void *context)
{
	struct buffer *reply = context;
	buffer_append(reply, data, MIN(size * count, MAX_REPLY - reply->size));
	return reply->size < MAX_REPLY ? size * count : 0;
}

static int progress_cb(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
	(void)to_get, (void)got, (void)to_send, (void)sent;
	return *((struct clickhouse *)context)->cancelled;
}

/* Redirects stay off, so the credentials go nowhere else. */
static void set_up_curl(struct clickhouse *server)
{
	CURL *curl = server->curl = or_die(curl_easy_init());
	server->headers = or_die(curl_slist_append(NULL, "Content-Type: application/octet-stream"));
	server->headers = or_die(curl_slist_append(server->headers, "Expect:"));
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, server->headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "gtrace/" GTRACE_VERSION);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SILENCE_SECONDS);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, server->curl_error);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, reply_cb);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &server->reply);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, progress_cb);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, server);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	if (server->user || server->password) {
		curl_easy_setopt(curl, CURLOPT_USERNAME,
		                 server->user && *server->user ? server->user : "default");
		curl_easy_setopt(curl, CURLOPT_PASSWORD, server->password ? server->password : "");
	}
}

static void take_credentials(struct clickhouse *server, const char *credentials,
                             struct error *error)
{
	const char *colon = strchr(credentials, ':');
	if (!colon || strpbrk(credentials, "\r\n")) {
		error_set(error, -EINVAL,
		          "ClickHouse's credentials must be one line, USER:PASSWORD");
		return;
	}
	if (!server->user)
		server->user = xstrndup(credentials, (size_t)(colon - credentials));
	server->password = xasprintf("%s", colon + 1);
}

struct clickhouse *clickhouse_new(const char *url, const char *credentials,
                                  const atomic_bool *cancelled, struct error *error)
{
	struct clickhouse *server = xcalloc(1, sizeof(*server));
	server->cancelled = cancelled;
	server->database = xasprintf(CLICKHOUSE_DEFAULT_DATABASE);
	CURLU *parsed = or_die(curl_url());
	if (take_url(server, parsed, url, error) == 0 && credentials && !server->password)
		take_credentials(server, credentials, error);
	curl_url_cleanup(parsed);
	if (error->code < 0) {
		clickhouse_free(server);
		return NULL;
	}
	set_up_curl(server);
	return server;
}

void clickhouse_free(struct clickhouse *server)
{
	if (!server)
		return;
	curl_easy_cleanup(server->curl);
	curl_slist_free_all(server->headers);
	free(server->name);
	free(server->database);
	free(server->user);
	free(server->password);
	buffer_done(&server->url);
	buffer_done(&server->reply);
	free(server);
}

const char *clickhouse_name(const struct clickhouse *server)
{
	return server->name;
}

const char *clickhouse_database(const struct clickhouse *server)
{
	return server->database;
}

/* Only ClickHouse's own words are quoted: another server's page might echo the request. */
static int report_refusal(struct clickhouse *server, long status, struct error *error)
{
	buffer_append(&server->reply, "", 1);
	const char *reply = (const char *)server->reply.data;
	int length = (int)MIN(strcspn(reply, "\r\n"), MAX_QUOTED);
	if (!bytes_start_with(string_bytes(reply), "Code: ") ||
	    (server->password && *server->password && strstr(reply, server->password)))
		length = 0;
	return error_set(error, -EREMOTEIO, "%s answered with HTTP status %ld%s%.*s", server->name,
	                 status, length ? ": " : "", length, reply);
}

static int post(struct clickhouse *server, const char *url, struct bytes body, struct error *error)
{
	if (error->code < 0)
		return error->code;
	server->reply.size = 0;
	curl_easy_setopt(server->curl, CURLOPT_URL, url);
	curl_easy_setopt(server->curl, CURLOPT_POSTFIELDS, body.at);
	curl_easy_setopt(server->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)bytes_size(body));
	CURLcode code = curl_easy_perform(server->curl);
	long status = 0;
	curl_easy_getinfo(server->curl, CURLINFO_RESPONSE_CODE, &status);
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return error_set(error, -ECANCELED, "cancelled");
	if (status > 200)
		return report_refusal(server, status, error);
	if (code && code != CURLE_WRITE_ERROR)
		return error_set(error, -EHOSTUNREACH, "no answer from %s: %s", server->name,
		                 *server->curl_error ? server->curl_error
		                                     : curl_easy_strerror(code));
	return 0;
}

/* An error that comes after the status has gone out is in the body. */
static int reject_reply(struct clickhouse *server, struct error *error)
{
	if (bytes_start_with(buffer_bytes(&server->reply), "Code: "))
		return report_refusal(server, 200, error);
	return error_set(error, -EPROTO, "%s does not answer like ClickHouse's HTTP interface",
	                 server->name);
}

int clickhouse_run(struct clickhouse *server, const char *statement, struct error *error)
{
	post(server, (const char *)server->url.data, string_bytes(statement), error);
	return server->reply.size ? reject_reply(server, error) : error->code;
}

int64_t clickhouse_ask(struct clickhouse *server, const char *query, struct error *error)
{
	uint64_t value = 0;
	if (post(server, (const char *)server->url.data, string_bytes(query), error) < 0)
		return 0;
	size_t size = server->reply.size;
	if (size == 0 || !bytes_parse_integer(bytes_of(server->reply.data, size - 1), &value))
		reject_reply(server, error);
	return error->code == 0 ? (int64_t)value : 0;
}

int clickhouse_insert(struct clickhouse *server, const char *statement, struct bytes frames,
                      struct error *error)
{
	char *query = or_die(curl_easy_escape(server->curl, statement, 0));
	char *url = xasprintf("%s" INSERT_SETTINGS "&query=%s", server->url.data, query);
	post(server, url, frames, error);
	free(url);
	curl_free(query);
	return server->reply.size ? reject_reply(server, error) : error->code;
}
