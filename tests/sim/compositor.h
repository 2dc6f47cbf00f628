/* What SurfaceFlinger reports about frames once they are on the screen: FrameTimeline, and the
 * life of each buffer as graphics frame events. */
#pragma once

#include "tests/sim/frame.h"
#include "tests/sim/recorder.h"
#include "tests/sim/tasks.h"

struct layer {
	char name[64];
	int32_t pid;
	uint32_t first_buffer_id;
};

struct compositor {
	struct sequence timeline;
	struct sequence buffers;
	int64_t last_cookie;
};

void compositor_init(struct compositor *compositor, struct recorder *recorder,
                     const struct task *process);
/* Both report what reaches the screen at the present time. */
void compositor_write_display_frame(struct compositor *compositor, int64_t token, int64_t vsync,
                                    int64_t latched);
void compositor_write_surface_frame(struct compositor *compositor, const struct layer *layer,
                                    const struct frame *frame, int64_t display_token);
