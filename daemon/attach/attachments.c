#include "daemon/attach/attachments.h"

struct attachments *attachments_start(struct sources *sources, char *const *targets,
                                      size_t n_targets, bool keeps_raw, struct error *error)
{
	(void)sources, (void)targets, (void)n_targets, (void)keeps_raw, (void)error;
	return NULL;
}

void attachments_stop(struct attachments *attachments)
{
	(void)attachments;
}
