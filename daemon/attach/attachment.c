#include "daemon/attach/attachment.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/attach/messages.h"
#include "daemon/attach/recording.h"
#include "daemon/log.h"
#include "sinks/store/memo.h"

#define FIRST_DELAY_NS (250 * NS_PER_MS)
#define LONGEST_DELAY_NS (10 * NS_PER_SECOND)
/* A device that fails sooner than this keeps backing off, rather than filling the store with
 * sessions. */
#define STEADY_NS (10 * NS_PER_SECOND)

static int remember(const struct attachment *attachment, struct error *error)
{
	struct buffer packed = { 0 };
	buffer_put_message(&packed, &attachment->settings->base);
	struct bytes memo = buffer_bytes(&packed);
	memo_set(attachment->owner->sources->store, MEMO_ATTACHMENT, attachment->key, &memo, error);
	buffer_done(&packed);
	return error->code;
}

static void forget(const struct attachment *attachment)
{
	struct error error = { 0 };
	if (memo_set(attachment->owner->sources->store, MEMO_ATTACHMENT, attachment->key, NULL,
	             &error) < 0)
		log_warning("Cannot forget an attachment: name=%s cause=%s",
		            attachment->settings->name, error.message);
}

static void replace(char **string, struct bytes value)
{
	free(*string);
	*string = xstrndup((const char *)value.at, bytes_size(value));
}

static void on_begin(void *context, struct bytes session, struct bytes notes, struct error *error)
{
	struct attachment *attachment = context;
	Stored__Attachment *settings = attachment->settings;
	if (settings->duration_ns && !settings->ends_at)
		settings->ends_at = unix_time_ns() + settings->duration_ns;
	if (attachment->is_on_trial && remember(attachment, error) < 0)
		return;
	pthread_mutex_lock(&attachment->owner->lock);
	attachment->state = ATTACHMENT_RECORDING;
	attachment->is_on_trial = false;
	replace(&attachment->session, session);
	replace(&attachment->notes, notes);
	pthread_cond_broadcast(&attachment->owner->changed);
	pthread_mutex_unlock(&attachment->owner->lock);
	log_info("Recording: name=%s target=%s session=%s", settings->name, settings->target,
	         attachment->session);
	for (struct bytes note; bytes_take_line(&notes, &note);)
		log_info("Recording lacks something: name=%s note=%.*s", settings->name,
		         (int)bytes_size(note), note.at);
}

static int64_t time_left(const struct attachment *attachment)
{
	int64_t ends_at = attachment->settings->ends_at;
	return ends_at ? MAX(ends_at - unix_time_ns(), 0) : INT64_MAX;
}

/* Returns whether another attempt should follow. */
static bool attempt(struct attachment *attachment)
{
	struct attachments *owner = attachment->owner;
	Stored__Attachment *settings = attachment->settings;
	struct recording_request request = { .sources = owner->sources,
		                             .settings = settings,
		                             .keeps_raw = settings->keeps_raw || owner->keeps_raw,
		                             .may_rename = !attachment->is_on_trial ||
		                                           !attachment->is_named,
		                             .stop_fd = attachment->stop_fd,
		                             .flushes = &attachment->flushes,
		                             .on_begin = on_begin,
		                             .context = attachment };
	pthread_mutex_lock(&owner->lock);
	attachment->attempts++;
	pthread_mutex_unlock(&owner->lock);

	struct error error = { 0 };
	recording_run(&request, &error);

	pthread_mutex_lock(&owner->lock);
	bool was_recording = attachment->state == ATTACHMENT_RECORDING;
	bool is_news = was_recording || strcmp(error.message, attachment->last_error.message) != 0;
	bool retries = error.code < 0 && !attachment->is_on_trial && !attachment->is_stopping;
	attachment->last_error = error;
	if (retries)
		attachment->state = ATTACHMENT_RETRYING;
	pthread_mutex_unlock(&owner->lock);
	if (error.code < 0 && is_news)
		log_warning("%s: name=%s target=%s cause=%s",
		            was_recording ? "Recording interrupted" : "Cannot attach",
		            settings->name, settings->target, error.message);
	return retries;
}

/* Returns false if it was stopped meanwhile. */
static bool pause_for(const struct attachment *attachment, int64_t delay_ns)
{
	struct pollfd stop = { attachment->stop_fd, POLLIN, 0 };
	return poll(&stop, 1, (int)(MIN(delay_ns, time_left(attachment)) / NS_PER_MS) + 1) <= 0;
}

static void end(struct attachment *attachment)
{
	struct attachments *owner = attachment->owner;
	pthread_mutex_lock(&owner->lock);
	bool outlives_daemon = attachment->is_stopping && !attachment->is_detached;
	pthread_mutex_unlock(&owner->lock);
	if (!outlives_daemon && !attachment->is_on_trial) {
		if (attachment->key)
			forget(attachment);
		log_info("Detached: name=%s", attachment->settings->name);
	}
	pthread_mutex_lock(&owner->lock);
	if (attachment->state != ATTACHMENT_RECORDING && !attachment->is_on_trial)
		attachment->last_error = (struct error){ 0 }; /* there was no tail to lose */
	attachment->state = ATTACHMENT_ENDED;
	TAILQ_REMOVE(&owner->list, attachment, link);
	attachment_release(attachment);
	pthread_cond_broadcast(&owner->changed);
	pthread_mutex_unlock(&owner->lock);
}

static void *run(void *context)
{
	struct attachment *attachment = context;
	for (int64_t delay = FIRST_DELAY_NS; time_left(attachment) > 0;
	     delay = MIN(delay * 2, LONGEST_DELAY_NS)) {
		int64_t started_at = monotonic_ns();
		if (!attempt(attachment))
			break;
		if (monotonic_ns() - started_at >= STEADY_NS)
			delay = FIRST_DELAY_NS;
		if (!pause_for(attachment, delay))
			break;
	}
	end(attachment);
	return NULL;
}

static Stored__Attachment *copy_settings(const Stored__Attachment *settings)
{
	struct buffer packed = { 0 };
	buffer_put_message(&packed, &settings->base);
	Stored__Attachment *copy =
		or_die(stored__attachment__unpack(NULL, packed.size, packed.data));
	buffer_done(&packed);
	return copy;
}

struct attachment *attachment_start(const struct attachment *model,
                                    const Stored__Attachment *settings, struct error *error)
{
	struct attachment *attachment = xmalloc(sizeof(*attachment));
	*attachment = *model;
	attachment->settings = copy_settings(settings);
	attachment->references = 1;
	attachment->stop_fd = eventfd(0, EFD_CLOEXEC);
	pthread_t thread = 0;
	int cause =
		attachment->stop_fd < 0 ? errno : pthread_create(&thread, NULL, run, attachment);
	if (cause) {
		error_set(error, -cause, "cannot start an attachment: %s", strerror(cause));
		attachment_release(attachment);
		return NULL;
	}
	pthread_detach(thread);
	TAILQ_INSERT_TAIL(&model->owner->list, attachment, link);
	return attachment;
}

void attachment_stop(struct attachment *attachment, bool detaches)
{
	attachment->is_stopping = true;
	attachment->is_detached |= detaches;
	eventfd_write(attachment->stop_fd, 1);
}

void attachment_release(struct attachment *attachment)
{
	if (--attachment->references > 0)
		return;
	if (attachment->stop_fd >= 0)
		close(attachment->stop_fd);
	stored__attachment__free_unpacked(attachment->settings, NULL);
	free(attachment->session);
	free(attachment->notes);
	free(attachment);
}
