#include "daemon/attach/attachments.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/attach/attachment.h"
#include "daemon/attach/messages.h"
#include "daemon/attach/target.h"
#include "daemon/log.h"
#include "sinks/store/memo.h"

#define MAX_ATTACHMENTS 128
#define CANCEL_CHECK_NS (50 * NS_PER_MS)

static struct attachment *find_by_name(struct attachments *attachments, const char *name)
{
	struct attachment *attachment;
	TAILQ_FOREACH(attachment, &attachments->list, link)
		if (strcmp(attachment->settings->name, name) == 0)
			return attachment;
	return NULL;
}

static struct attachment *find_by_device(struct attachments *attachments,
                                         const Stored__Attachment *wanted)
{
	struct attachment *attachment;
	TAILQ_FOREACH(attachment, &attachments->list, link) {
		const Stored__Attachment *settings = attachment->settings;
		if (strcmp(settings->target, wanted->target) == 0 &&
		    (!wanted->adb_server || strcmp(settings->adb_server, wanted->adb_server) == 0))
			return attachment;
	}
	return NULL;
}

static size_t count_attachments(struct attachments *attachments)
{
	size_t count = 0;
	const struct attachment *attachment;
	TAILQ_FOREACH(attachment, &attachments->list, link)
		count++;
	return count;
}

static struct attachment *start_with_free_name(const struct attachment *model,
                                               const Stored__Attachment *settings,
                                               struct error *error)
{
	struct buffer name = { 0 };
	buffer_printf(&name, "%s", settings->name);
	/* Not "-2", which is what the first one's second session is called. */
	for (unsigned number = 2; find_by_name(model->owner, (char *)name.data); number++) {
		name.size = 0;
		buffer_printf(&name, "%s.%u", settings->name, number);
	}
	Stored__Attachment renamed = *settings;
	renamed.name = (char *)name.data;
	struct attachment *attachment = attachment_start(model, &renamed, error);
	buffer_done(&name);
	return attachment;
}

static void resume_stored(void *context, int64_t key, struct bytes memo)
{
	struct attachments *attachments = context;
	struct error error = { 0 };
	Stored__Attachment *settings = stored__attachment__unpack(NULL, bytes_size(memo), memo.at);
	attachments->last_key = MAX(attachments->last_key, key);
	if (!settings)
		error_set(&error, -EILSEQ, "its record is damaged");
	else
		attachment_start(&(struct attachment){ .owner = attachments, .key = key }, settings,
		                 &error);
	if (error.code < 0)
		log_warning("Cannot resume an attachment: cause=%s", error.message);
	stored__attachment__free_unpacked(settings, NULL);
}

static const char *get_own_variable(void *context, const char *name)
{
	(void)context;
	return getenv(name);
}

struct attachments *attachments_start(struct sources *sources, char *const *targets,
                                      size_t n_targets, bool keeps_raw, struct error *error)
{
	struct attachments *attachments = xmalloc(sizeof(*attachments));
	*attachments = (struct attachments){ .sources = sources, .keeps_raw = keeps_raw };
	pthread_mutex_init(&attachments->lock, NULL);
	pthread_cond_init(&attachments->changed, NULL);
	TAILQ_INIT(&attachments->list);

	/* Nothing starts unless every target is well formed. */
	struct adb_environment environment = adb_environment_read(get_own_variable, NULL);
	struct pool pool = { 0 };
	Stored__Attachment *settings = xcalloc(n_targets + 1, sizeof(*settings));
	for (size_t i = 0; i < n_targets && error->code == 0; i++) {
		settings[i] = attachment_defaults();
		target_resolve(targets[i], &environment, &settings[i], &pool, error);
	}
	pthread_mutex_lock(&attachments->lock);
	if (error->code == 0)
		memo_visit(sources->store, MEMO_ATTACHMENT, resume_stored, attachments, error);
	for (size_t i = 0; i < n_targets && error->code == 0; i++) {
		/* A stored one takes its place, unless that is going to end. */
		const struct attachment *same = find_by_device(attachments, &settings[i]);
		if (!same || same->settings->duration_ns)
			start_with_free_name(&(struct attachment){ .owner = attachments },
			                     &settings[i], error);
	}
	pthread_mutex_unlock(&attachments->lock);
	free(settings);
	pool_done(&pool);
	return attachments;
}

void attachments_stop(struct attachments *attachments)
{
	if (!attachments)
		return;
	struct attachment *attachment;
	pthread_mutex_lock(&attachments->lock);
	TAILQ_FOREACH(attachment, &attachments->list, link)
		attachment_stop(attachment, false);
	while (!TAILQ_EMPTY(&attachments->list))
		pthread_cond_wait(&attachments->changed, &attachments->lock);
	pthread_mutex_unlock(&attachments->lock);
	pthread_cond_destroy(&attachments->changed);
	pthread_mutex_destroy(&attachments->lock);
	free(attachments);
}

static const struct text *text_unless_empty(struct pool *pool, const char *string)
{
	return string && *string ? pool_add_string(pool, string) : NULL;
}

static struct attachment_status describe(const struct attachment *attachment, struct pool *pool)
{
	static const char *const states[] = { [ATTACHMENT_CONNECTING] = "connecting",
		                              [ATTACHMENT_RECORDING] = "recording",
		                              [ATTACHMENT_RETRYING] = "retrying",
		                              [ATTACHMENT_ENDED] = "ended" };
	bool is_stopping = attachment->is_stopping && attachment->state != ATTACHMENT_ENDED;
	return (struct attachment_status){
		.name = pool_add_string(pool, attachment->settings->name),
		.target = pool_add_string(pool, attachment->settings->target),
		.state = is_stopping ? "stopping" : states[attachment->state],
		.session = text_unless_empty(pool, attachment->session),
		.attempts = attachment->attempts,
		.last_error = text_unless_empty(pool, attachment->last_error.message),
		.notes = text_unless_empty(pool, attachment->notes)
	};
}

static int check_addition(struct attachments *attachments, const Stored__Attachment *settings,
                          bool is_named, struct error *error)
{
	const struct attachment *other = is_named ? find_by_name(attachments, settings->name)
	                                          : find_by_device(attachments, settings);
	if (other)
		return error_set(error, -EEXIST,
		                 "%s is attached already, as '%s'. Detach it, or give this "
		                 "attachment another --name",
		                 other->settings->target, other->settings->name);
	if (count_attachments(attachments) >= MAX_ATTACHMENTS)
		return error_set(error, -EMFILE, "there are %d attachments already. Detach one",
		                 MAX_ATTACHMENTS);
	return 0;
}

static void await_trial(struct attachment *attachment, const atomic_bool *cancelled,
                        struct error *error)
{
	struct attachments *owner = attachment->owner;
	while (attachment->is_on_trial && attachment->state != ATTACHMENT_ENDED) {
		if (*cancelled) {
			attachment_stop(attachment, true);
			error_set(error, -ECANCELED, "cancelled");
		}
		int64_t until = monotonic_ns() + CANCEL_CHECK_NS;
		pthread_cond_clockwait(
			&owner->changed, &owner->lock, CLOCK_MONOTONIC,
			&(struct timespec){ until / NS_PER_SECOND, until % NS_PER_SECOND });
	}
	if (attachment->is_on_trial)
		error_set(error, attachment->last_error.code, "%s", attachment->last_error.message);
}

int attachments_add(struct attachments *attachments, const Stored__Attachment *settings,
                    bool is_named, const atomic_bool *cancelled, struct attachment_status *status,
                    struct pool *pool, struct error *error)
{
	pthread_mutex_lock(&attachments->lock);
	struct attachment model = { .owner = attachments,
		                    .key = ++attachments->last_key,
		                    .is_named = is_named,
		                    .is_on_trial = true };
	struct attachment *attachment = NULL;
	if (check_addition(attachments, settings, is_named, error) == 0)
		attachment = start_with_free_name(&model, settings, error);
	if (attachment) {
		attachment->references++;
		await_trial(attachment, cancelled, error);
		*status = describe(attachment, pool);
		attachment_release(attachment);
	}
	pthread_mutex_unlock(&attachments->lock);
	return error->code;
}

static bool answers_to(const struct attachment *attachment, const char *name)
{
	return !name || strcmp(attachment->settings->target, name) == 0 ||
	       (attachment->session && strcmp(attachment->session, name) == 0);
}

static struct attachment *choose(struct attachments *attachments, const char *name,
                                 struct error *error)
{
	struct attachment *chosen = name ? find_by_name(attachments, name) : NULL;
	if (chosen)
		return chosen;
	struct attachment *attachment;
	TAILQ_FOREACH(attachment, &attachments->list, link) {
		if (!answers_to(attachment, name))
			continue;
		if (chosen) {
			error_set(error, -EINVAL,
			          "there are several attachments; name one of those in `status`");
			return NULL;
		}
		chosen = attachment;
	}
	if (!chosen && name)
		error_set(error, -ENOENT, "there is no attachment '%.200s'; `status` lists them",
		          name);
	else if (!chosen)
		error_set(error, -ENOENT, "nothing is attached");
	return chosen;
}

int attachments_remove(struct attachments *attachments, const char *name,
                       struct attachment_status *status, struct pool *pool, struct error *error)
{
	pthread_mutex_lock(&attachments->lock);
	struct attachment *attachment = choose(attachments, name, error);
	if (attachment) {
		attachment->references++;
		attachment_stop(attachment, true);
		while (attachment->state != ATTACHMENT_ENDED)
			pthread_cond_wait(&attachments->changed, &attachments->lock);
		*status = describe(attachment, pool);
		attachment_release(attachment);
	}
	pthread_mutex_unlock(&attachments->lock);
	return error->code;
}

static bool is_recording(const struct attachment *attachment, struct bytes session)
{
	return attachment->state == ATTACHMENT_RECORDING &&
	       bytes_equal(session, attachment->session);
}

enum flush_result attachments_flush(struct attachments *attachments, struct bytes session,
                                    const atomic_bool *cancelled, struct error *error)
{
	enum flush_result result = NOT_ATTACHED;
	struct attachment *attachment;
	pthread_mutex_lock(&attachments->lock);
	TAILQ_FOREACH(attachment, &attachments->list, link)
		if (is_recording(attachment, session))
			break;
	if (attachment) {
		uint64_t ticket = ++attachment->flushes.wanted;
		attachment->references++;
		while (attachment->flushes.done < ticket && is_recording(attachment, session) &&
		       !*cancelled) {
			pthread_mutex_unlock(&attachments->lock);
			nanosleep(&(struct timespec){ 0, NS_PER_MS }, NULL);
			pthread_mutex_lock(&attachments->lock);
		}
		if (*cancelled)
			error_set(error, -ECANCELED, "cancelled");
		else if (attachment->flushes.done < ticket)
			error_set(error, -ESRCH,
			          "the recording ended before the device had flushed");
		result = attachment->flushes.was_whole ? FLUSHED : FLUSHED_IN_PART;
		attachment_release(attachment);
	}
	pthread_mutex_unlock(&attachments->lock);
	return result;
}

struct attachment_status *attachments_list(struct attachments *attachments, size_t *count,
                                           struct pool *pool)
{
	struct attachment_status *list = NULL;
	const struct attachment *attachment;
	*count = 0;
	pthread_mutex_lock(&attachments->lock);
	TAILQ_FOREACH(attachment, &attachments->list, link)
		*ARRAY_PUSH(list, *count) = describe(attachment, pool);
	pthread_mutex_unlock(&attachments->lock);
	return list;
}
