/* One attachment: a thread that makes one recording after another. Private to this folder. */
#pragma once

#include "daemon/attach/attachments.h"
#include "daemon/attach/recording.h"

enum attachment_state {
	ATTACHMENT_CONNECTING,
	ATTACHMENT_RECORDING,
	ATTACHMENT_RETRYING,
	ATTACHMENT_ENDED
};

struct attachments {
	struct sources *sources;
	bool keeps_raw; /* for all of them */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	TAILQ_HEAD(, attachment) list; /* those that have not ended */
	int64_t last_key;
};

struct attachment {
	struct attachments *owner;
	Stored__Attachment *settings; /* its thread sets `ends_at` and `first_offer` */
	int64_t key; /* of its memo; 0 for one from the command line, which has none */
	bool is_named;
	int stop_fd;
	struct flushes flushes;

	/* Under the owner's lock, though its own thread reads freely what only it writes. */
	TAILQ_ENTRY(attachment) link;
	unsigned references;
	enum attachment_state state;
	bool is_on_trial; /* a client waits for the first recording, and a failure ends it */
	bool is_stopping, is_detached;
	int64_t attempts;
	char *session, *notes;
	struct error last_error;
};

/* These are called under the owner's lock. */

/* Lists it and starts its thread, which holds a reference until it has ended. Of the model it uses
 * `owner`, `key`, `is_named` and `is_on_trial`. */
struct attachment *attachment_start(const struct attachment *model,
                                    const Stored__Attachment *settings, struct error *error);
/* Does not wait. If it `detaches`, the store forgets it too. */
void attachment_stop(struct attachment *attachment, bool detaches);
void attachment_release(struct attachment *attachment);
