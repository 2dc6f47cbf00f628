/* attach and detach, and the attachments' part of status (docs/attach.md). */
#include <errno.h>
#include <stdlib.h>

#include "daemon/attach/attachments.h"
#include "daemon/attach/config.h"
#include "daemon/attach/messages.h"
#include "daemon/attach/target.h"
#include "daemon/control/methods.h"
#include "pipeline/base/quantity.h"

#define LEAST_PERIOD_NS (10 * NS_PER_MS)
#define MOST_PERIOD_NS (60 * NS_PER_SECOND)

/* An `attach` call's params, and what holds their strings. */
struct order {
	struct call *call;
	Stored__Attachment settings;
	bool is_named;
	struct pool pool;
	struct buffer config, notes;
};

static void answer_statuses(struct answer *answer, const struct attachment_status *statuses,
                            size_t count)
{
	static const struct answer_column columns[] = {
		{ "name", NULL },    { "target", NULL },   { "state", NULL },
		{ "session", NULL }, { "attempts", NULL }, { "last_error", NULL },
	};
	answer_table(answer, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < count; i++) {
		answer_row(answer);
		answer_text(answer, statuses[i].name);
		answer_text(answer, statuses[i].target);
		answer_string(answer, statuses[i].state);
		answer_text(answer, statuses[i].session);
		answer_int(answer, statuses[i].attempts);
		answer_text(answer, statuses[i].last_error);
	}
}

static void answer_lines(struct answer *answer, struct bytes lines)
{
	for (struct bytes line; bytes_take_line(&lines, &line);)
		answer_note(answer, "%.*s", (int)bytes_size(line), line.at);
}

/* NULL if it is absent. */
static const char *param_terminated(struct call *call, const char *key, struct pool *pool)
{
	struct bytes value;
	if (!param_string(call, key, &value))
		return NULL;
	if (memchr(value.at, '\0', bytes_size(value)))
		error_set(&call->error, -EINVAL, "'%s' holds a NUL byte", key);
	return pool_string(pool, value);
}

static void read_duration(struct order *order, const char *key, int64_t *ns)
{
	const char *text = param_terminated(order->call, key, &order->pool);
	if (text && !(*ns = parse_duration(text)))
		error_set(&order->call->error, -EINVAL,
		          "the %s '%.80s' is not a time such as 500ms, 30s, 10m or 2h", key, text);
}

static const char *get_client_variable(void *context, const char *name)
{
	struct order *order = context;
	const msgpack_object *value = control_get(control_find(order->call->params, "environment"),
	                                          name, MSGPACK_OBJECT_STR);
	return value ? pool_string(&order->pool, param_bytes(value)) : NULL;
}

static void read_identity(struct order *order)
{
	struct call *call = order->call;
	const char *target = param_terminated(call, "target", &order->pool);
	struct adb_environment environment = adb_environment_read(get_client_variable, order);
	if (target)
		target_resolve(target, &environment, &order->settings, &order->pool, &call->error);
	else
		error_set(&call->error, -EINVAL, "attach needs a 'target'");
	struct session_record record = { 0 };
	order->is_named = param_new_session(call, &record, &order->pool);
	if (order->is_named)
		order->settings.name = pool_string(&order->pool, text_bytes(record.name));
	order->settings.has_labels = record.labels != NULL;
	order->settings.labels = binary_of(text_bytes(record.labels));
}

static bool param_config(struct call *call, struct bytes *file)
{
	const msgpack_object *binary = control_get(call->params, "config", MSGPACK_OBJECT_BIN);
	if (binary)
		*file = bytes_of(binary->via.bin.ptr, binary->via.bin.size);
	return binary || param_string(call, "config", file);
}

static void read_what_to_record(struct order *order)
{
	struct call *call = order->call;
	Stored__Attachment *settings = &order->settings;
	struct bytes presets, file;
	bool has_presets = param_string(call, "preset", &presets);
	settings->has_config = param_config(call, &file);
	if (has_presets && settings->has_config)
		error_set(&call->error, -EINVAL, "give a config or presets, not both");
	else if (has_presets)
		presets_parse(presets, &settings->presets, &call->error);
	else if (settings->has_config)
		config_prepare(file, &order->config, &settings->duration_ns, &order->notes,
		               &call->error);
	settings->config = binary_of(buffer_bytes(&order->config));
	settings->keeps_raw = param_flag(call, "keep_raw");
}

static void read_timing(struct order *order)
{
	Stored__Attachment *settings = &order->settings;
	int64_t duration_ns = 0;
	read_duration(order, "duration", &duration_ns);
	if (duration_ns)
		settings->duration_ns = duration_ns;
	else if (settings->duration_ns)
		buffer_printf(&order->notes,
		              "the config's duration_ms ends the attachment after %g s; --duration "
		              "overrides it\n",
		              (double)settings->duration_ns / NS_PER_SECOND);
	read_duration(order, "period", &settings->period_ns);
	if (settings->period_ns < LEAST_PERIOD_NS || settings->period_ns > MOST_PERIOD_NS)
		error_set(&order->call->error, -EINVAL, "the period must be from 10ms to 1m");
}

void method_attach(struct call *call)
{
	struct order order = { .call = call, .settings = attachment_defaults() };
	struct attachment_status status;
	read_identity(&order);
	read_what_to_record(&order);
	read_timing(&order);
	if (call->error.code == 0 &&
	    attachments_add(call->service->attachments, &order.settings, order.is_named,
	                    &call->caller->cancelled, &status, &order.pool, &call->error) == 0) {
		answer_statuses(call->answer, &status, 1);
		answer_lines(call->answer, buffer_bytes(&order.notes));
		answer_lines(call->answer, text_bytes(status.notes));
	}
	buffer_done(&order.config);
	buffer_done(&order.notes);
	pool_done(&order.pool);
}

static void answer_last_session(struct call *call, const struct attachment_status *status)
{
	struct bytes name = text_bytes(status->session);
	struct session *session = status->session ? store_find_session(call->service->store, &name,
	                                                               &(struct error){ 0 })
	                                          : NULL;
	answer_sessions(call->answer, &session, session != NULL);
	if (session)
		session_release(session);
	if (status->last_error)
		answer_note(call->answer, "the end of the recording is missing: %.*s",
		            TEXT_PRINTF(status->last_error));
}

void method_detach(struct call *call)
{
	struct pool pool = { 0 };
	struct attachment_status status;
	const char *name = param_terminated(call, "name", &pool);
	if (!name)
		name = param_terminated(call, "session", &pool);
	if (call->error.code == 0 &&
	    attachments_remove(call->service->attachments, name, &status, &pool, &call->error) == 0)
		answer_last_session(call, &status);
	pool_done(&pool);
}

void answer_attachments(struct call *call)
{
	struct pool pool = { 0 };
	size_t count;
	struct attachment_status *statuses =
		attachments_list(call->service->attachments, &count, &pool);
	answer_statuses(call->answer, statuses, count);
	free(statuses);
	pool_done(&pool);
}
