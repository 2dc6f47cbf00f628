/* The devices that the daemon stays attached to. Any thread may use these. */
#pragma once

#include "daemon/attach/presets.h"
#include "daemon/sources/source.h"
#include "pipeline/base/time.h"
#include "proto/attachment.pb-c.h"

/* Takes up the attachments in the store, and then the targets, with their default settings. */
struct attachments *attachments_start(struct sources *sources, char *const *targets,
                                      size_t n_targets, bool keeps_raw, struct error *error);
/* Ends their recordings without losing the tails, and leaves them in the store. Takes NULL. */
void attachments_stop(struct attachments *attachments);

static inline Stored__Attachment attachment_defaults(void)
{
	Stored__Attachment settings = STORED__ATTACHMENT__INIT;
	settings.presets = ALL_PRESETS;
	settings.period_ns = 100 * NS_PER_MS;
	return settings;
}

/* Each function that gives one puts its texts in the caller's pool. */
struct attachment_status {
	const struct text *name, *target;
	const char *state;
	const struct text *session; /* the latest, or NULL */
	int64_t attempts;
	const struct text *last_error; /* or NULL */
	const struct text *notes;      /* lines on what the latest session lacks, or NULL */
};

/* Returns once the device is recording. If the first attempt fails, or `cancelled` is set before
 * then, nothing is left of it. Unless it `is_named`, a name that is taken gets a number. */
int attachments_add(struct attachments *attachments, const Stored__Attachment *settings,
                    bool is_named, const atomic_bool *cancelled, struct attachment_status *status,
                    struct pool *pool, struct error *error);

/* Returns once the tail is stored. `name` is an attachment's, its session's or its target; NULL
 * means the only one. The status has an error only if the tail was lost. */
int attachments_remove(struct attachments *attachments, const char *name,
                       struct attachment_status *status, struct pool *pool, struct error *error);

enum flush_result { NOT_ATTACHED, FLUSHED, FLUSHED_IN_PART };

/* If an attachment is recording that session, has the device flush, and returns once what it gave
 * has been passed to the session's source. */
enum flush_result attachments_flush(struct attachments *attachments, struct bytes session,
                                    const atomic_bool *cancelled, struct error *error);

/* Oldest first, in an array to free. */
struct attachment_status *attachments_list(struct attachments *attachments, size_t *count,
                                           struct pool *pool);
