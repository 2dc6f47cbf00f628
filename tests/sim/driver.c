#include "tests/sim/driver.h"

enum { VK_COMMAND_BUFFER = 6, VK_RENDER_PASS = 18, VK_FRAMEBUFFER = 24 };
enum { API_VULKAN = 2, CATEGORY_GRAPHICS = 1, CATEGORY_COMPUTE = 2, CONTEXT_IID = 1 };

/* Interned queues and stages share one table. */
enum { IID_GEOMETRY_QUEUE = 1, IID_FRAGMENT_QUEUE, IID_VERTEX, IID_FRAGMENT, IID_COMPUTE, IID_END };
static const char *const interned_names[IID_END] = {
	NULL, "Geometry queue", "Fragment queue", "vertex", "fragment", "compute",
};

enum { LEGACY_SURFACE, LEGACY_BINNING, LEGACY_LOAD, LEGACY_RENDER, LEGACY_STORE, LEGACY_END };
static const char *const legacy_names[LEGACY_END] = {
	"Surface", "Binning", "GMEM Load", "Render", "GMEM Store",
};

static const struct pass_kind {
	const char *name, *width, *height, *bins;
} pass_kinds[] = {
	{ "main", "1080", "2400", "30" },     { "overlay", "1080", "2400", "18" },
	{ "blur", "270", "600", "2" },        { "shadows", "2048", "2048", "32" },
	{ "reflections", "512", "512", "4" }, { "bloom", "540", "1200", "8" },
};

struct stage {
	uint32_t pass;
	uint32_t queue; /* an iid or a legacy id, like `kind` */
	uint32_t kind;
	int64_t start;
	int64_t duration;
};

static void write_object_name(struct driver *driver, uint32_t type, uint64_t handle,
                              const char *name)
{
	struct wire *wire = packet_begin(&driver->api, driver->api.recorder->now);
	size_t event = wire_begin(wire, PACKET_VULKAN_API);
	size_t object = wire_begin(wire, VULKAN_OBJECT_NAME);
	wire_varint(wire, OBJECT_PID, driver->api.pid);
	wire_varint(wire, OBJECT_DEVICE, driver->device);
	wire_varint(wire, OBJECT_TYPE, type);
	wire_varint(wire, OBJECT_HANDLE, handle);
	wire_string(wire, OBJECT_NAME, name);
	wire_end(wire, object);
	wire_end(wire, event);
	packet_end(&driver->api);
}

/* Like real apps, it names only some of its objects. */
static void create_pass(struct driver *driver, uint32_t pass)
{
	driver->render_passes[pass] = random_pointer(&driver->random);
	driver->render_targets[pass] = random_pointer(&driver->random);
	if (pass >= ARRAY_SIZE(pass_kinds))
		return;
	char target[32];
	format_text(target, sizeof(target), "%s target", pass_kinds[pass].name);
	write_object_name(driver, VK_RENDER_PASS, driver->render_passes[pass],
	                  pass_kinds[pass].name);
	write_object_name(driver, VK_FRAMEBUFFER, driver->render_targets[pass], target);
}

void driver_init(struct driver *driver, struct recorder *recorder, const struct task *renderer,
                 struct random random, enum driver_style style, uint32_t index)
{
	const struct task *process = renderer->leader;
	*driver = (struct driver){
		.random = random, .style = style, .index = index, .render_tid = renderer->tid
	};
	driver->stages =
		sequence_of_producer(recorder, DATA_RENDER_STAGES, process->tid, process->uid);
	driver->api =
		sequence_of_producer(recorder, DATA_RENDER_STAGES, process->tid, process->uid);
	driver->clock_offset = -recorder->now / 3;
	driver->submission_id = random_below(&driver->random, 50000);
	driver->device = random_pointer(&driver->random);
	driver->queue = random_pointer(&driver->random);
	for (uint32_t pass = 0; pass < MAX_PASSES; pass++)
		create_pass(driver, pass);
	for (uint32_t i = 0; i < COMMAND_BUFFER_COUNT; i++) {
		char name[32];
		format_text(name, sizeof(name), "commands %u", i);
		driver->command_buffers[i] = random_pointer(&driver->random);
		if (i % 2 == 0)
			write_object_name(driver, VK_COMMAND_BUFFER, driver->command_buffers[i],
			                  name);
	}
}

static void put_interned_data(struct driver *driver, struct wire *wire)
{
	size_t interned = wire_begin(wire, PACKET_INTERNED_DATA);
	size_t context = wire_begin(wire, INTERNED_GRAPHICS_CONTEXTS);
	wire_varint(wire, ENTRY_IID,
	            driver->style == DRIVER_INTERNED ? CONTEXT_IID : driver->device);
	wire_varint(wire, ENTRY_CONTEXT_PID, driver->stages.pid);
	wire_varint(wire, ENTRY_CONTEXT_API, API_VULKAN);
	wire_end(wire, context);
	for (uint32_t iid = 1; driver->style == DRIVER_INTERNED && iid < IID_END; iid++) {
		size_t entry = wire_begin(wire, INTERNED_GPU_SPECIFICATIONS);
		wire_varint(wire, ENTRY_IID, iid);
		wire_string(wire, ENTRY_STRING, interned_names[iid]);
		if (iid >= IID_VERTEX)
			wire_varint(wire, ENTRY_STAGE_CATEGORY,
			            iid == IID_COMPUTE ? CATEGORY_COMPUTE : CATEGORY_GRAPHICS);
		wire_end(wire, entry);
	}
	wire_end(wire, interned);
}

static void put_legacy_name(struct wire *wire, uint32_t table, const char *name)
{
	size_t entry = wire_begin(wire, table);
	wire_string(wire, STAGE_SPEC_NAME, name);
	wire_end(wire, entry);
}

static void put_legacy_tables(struct wire *wire)
{
	size_t event = wire_begin(wire, PACKET_GPU_RENDER_STAGE);
	size_t tables = wire_begin(wire, STAGE_SPECIFICATIONS);
	put_legacy_name(wire, STAGE_SPEC_QUEUE, "GPU Queue 0");
	for (uint32_t id = 0; id < LEGACY_END; id++)
		put_legacy_name(wire, STAGE_SPEC_STAGE, legacy_names[id]);
	wire_end(wire, tables);
	wire_end(wire, event);
}

static void write_definitions(struct driver *driver)
{
	bool legacy = driver->style != DRIVER_INTERNED;
	struct wire *wire =
		packet_begin(&driver->stages, legacy ? 0 : driver->stages.recorder->now);
	wire_varint(wire, PACKET_SEQUENCE_FLAGS, STATE_CLEARED);
	if (driver->style != DRIVER_LEGACY_ANONYMOUS)
		put_interned_data(driver, wire);
	if (legacy)
		put_legacy_tables(wire);
	packet_end(&driver->stages);
	driver->event_id = 0;
}

static void write_clock_snapshot(struct driver *driver)
{
	int64_t now = driver->stages.recorder->now;
	driver->clock_offset += random_between(&driver->random, -400, 900);
	driver->next_snapshot = now + SECOND;

	struct wire *wire = packet_begin(&driver->stages, now);
	size_t snapshot = wire_begin(wire, PACKET_CLOCK_SNAPSHOT);
	put_clock_reading(wire, TRACE_CLOCK_BOOTTIME, now);
	put_clock_reading(wire, TRACE_CLOCK_OF_SEQUENCE, now + driver->clock_offset);
	wire_end(wire, snapshot);
	packet_end(&driver->stages);
}

static uint64_t command_buffer(const struct driver *driver)
{
	return driver->command_buffers[driver->submission_id % COMMAND_BUFFER_COUNT];
}

/* Perfetto drops a submit that overlaps another app's. To keep the two comparable, time is cut into
 * turns, and each app submits only in its own. */
static void write_submit(struct driver *driver, const struct frame *frame, uint32_t submits_left)
{
	const int64_t turn = 100 * US, round = APP_COUNT * turn;
	int64_t start = (frame->queued / round - submits_left) * round + driver->index * turn;
	start += random_between(&driver->random, 0, turn / 2);
	int64_t duration = random_around(&driver->random, turn / 5, 0.5F);

	struct wire *wire = packet_begin(&driver->api, start);
	size_t event = wire_begin(wire, PACKET_VULKAN_API);
	size_t submit = wire_begin(wire, VULKAN_QUEUE_SUBMIT);
	wire_varint(wire, SUBMIT_DURATION, MIN(duration, turn / 2 - 1));
	if (driver->style == DRIVER_INTERNED) {
		wire_varint(wire, SUBMIT_PID, driver->api.pid);
		wire_varint(wire, SUBMIT_TID, driver->render_tid);
		wire_varint(wire, SUBMIT_QUEUE, driver->queue);
		wire_varint(wire, SUBMIT_COMMAND_BUFFERS, command_buffer(driver));
	}
	wire_varint(wire, SUBMIT_ID, driver->submission_id);
	wire_end(wire, submit);
	wire_end(wire, event);
	packet_end(&driver->api);
}

static void put_extra(struct wire *wire, const char *name, const char *value)
{
	size_t extra = wire_begin(wire, STAGE_EXTRA_DATA);
	wire_string(wire, STAGE_EXTRA_NAME, name);
	wire_string(wire, STAGE_EXTRA_VALUE, value);
	wire_end(wire, extra);
}

static void put_common_fields(struct driver *driver, struct wire *wire, struct stage stage)
{
	wire_varint(wire, STAGE_DURATION, stage.duration);
	wire_varint(wire, STAGE_SUBMISSION_ID, driver->submission_id);
	wire_varint(wire, STAGE_COMMAND_BUFFER, command_buffer(driver));
	wire_varint(wire, STAGE_RENDER_PASS, driver->render_passes[stage.pass]);
	wire_varint(wire, STAGE_RENDER_TARGET, driver->render_targets[stage.pass]);
}

static void write_interned_stage(struct driver *driver, struct stage stage)
{
	struct wire *wire = packet_begin(&driver->stages, stage.start);
	wire_varint(wire, PACKET_SEQUENCE_FLAGS, NEEDS_STATE);
	size_t event = wire_begin(wire, PACKET_GPU_RENDER_STAGE);
	wire_varint(wire, STAGE_EVENT_ID, driver->event_id++);
	wire_varint(wire, STAGE_QUEUE_IID, stage.queue);
	wire_varint(wire, STAGE_STAGE_IID, stage.kind);
	wire_varint(wire, STAGE_CONTEXT, CONTEXT_IID);
	put_common_fields(driver, wire, stage);
	wire_end(wire, event);
	packet_end(&driver->stages);
}

static void write_legacy_stage(struct driver *driver, struct stage stage)
{
	struct wire *wire = packet_begin(&driver->stages, stage.start + driver->clock_offset);
	wire_varint(wire, PACKET_CLOCK_ID, TRACE_CLOCK_OF_SEQUENCE);
	size_t event = wire_begin(wire, PACKET_GPU_RENDER_STAGE);
	wire_varint(wire, STAGE_EVENT_ID, 0);
	wire_varint(wire, STAGE_QUEUE_ID, stage.queue);
	wire_varint(wire, STAGE_STAGE_ID, stage.kind);
	if (driver->style == DRIVER_LEGACY)
		wire_varint(wire, STAGE_CONTEXT, driver->device);
	put_common_fields(driver, wire, stage);
	if (stage.kind == LEGACY_SURFACE) {
		const struct pass_kind *kind = &pass_kinds[stage.pass % ARRAY_SIZE(pass_kinds)];
		char draws[12];
		format_text(draws, sizeof(draws), "%d", (int)(1 + stage.duration / (7 * US)));
		put_extra(wire, "width", kind->width);
		put_extra(wire, "height", kind->height);
		put_extra(wire, "numberOfBins", kind->bins);
		put_extra(wire, "drawCount", draws);
	}
	wire_end(wire, event);
	packet_end(&driver->stages);
}

static int64_t share_of(struct driver *driver, int64_t duration, int low_percent, int high_percent)
{
	return duration * random_between(&driver->random, low_percent * 100, high_percent * 100) /
	       10000;
}

/* Fragment work starts before the geometry is done, on a queue of its own. */
static void write_interned_pass(struct driver *driver, uint32_t pass, int64_t start,
                                int64_t duration)
{
	if (pass % 5 == 4) {
		write_interned_stage(driver,
		                     (struct stage){ pass, IID_GEOMETRY_QUEUE, IID_COMPUTE, start,
		                                     share_of(driver, duration, 90, 99) });
		return;
	}
	int64_t vertex = share_of(driver, duration, 15, 45);
	int64_t lead = share_of(driver, vertex, 60, 99);
	int64_t fragment = share_of(driver, duration - lead, 90, 99);
	write_interned_stage(driver,
	                     (struct stage){ pass, IID_GEOMETRY_QUEUE, IID_VERTEX, start, vertex });
	write_interned_stage(driver, (struct stage){ pass, IID_FRAGMENT_QUEUE, IID_FRAGMENT,
	                                             start + lead, fragment });
}

/* Stages are written as they end, so the surface comes after the stages inside it. */
static void write_legacy_pass(struct driver *driver, uint32_t pass, int64_t start, int64_t duration)
{
	int64_t time = start;
	for (uint32_t kind = LEGACY_BINNING; kind < LEGACY_END; kind++) {
		if (kind == LEGACY_LOAD && pass % 2 == 0)
			continue;
		time += share_of(driver, duration, 0, 2);
		int64_t length = kind == LEGACY_RENDER ? share_of(driver, duration, 45, 55)
		                                       : share_of(driver, duration, 5, 12);
		write_legacy_stage(driver, (struct stage){ pass, 0, kind, time, length });
		time += length;
	}
	write_legacy_stage(driver, (struct stage){ pass, 0, LEGACY_SURFACE, start, time - start });
}

void driver_write_frame(struct driver *driver, const struct frame *frame)
{
	if (sequence_take_clear(&driver->stages))
		write_definitions(driver);
	if (driver->style != DRIVER_INTERNED &&
	    driver->stages.recorder->now >= driver->next_snapshot)
		write_clock_snapshot(driver);

	int64_t start = frame->gpu_start;
	for (uint32_t pass = 0; pass < frame->pass_count; pass++) {
		if (pass % PASSES_PER_SUBMIT == 0) {
			driver->submission_id++;
			write_submit(driver, frame,
			             1 + (frame->pass_count - 1 - pass) / PASSES_PER_SUBMIT);
		}
		if (driver->style == DRIVER_INTERNED)
			write_interned_pass(driver, pass, start, frame->pass_durations[pass]);
		else
			write_legacy_pass(driver, pass, start, frame->pass_durations[pass]);
		start += frame->pass_durations[pass];
	}
	if (random_one_in(&driver->random, 40))
		create_pass(driver, random_below(&driver->random, frame->pass_count));
}
