/* Render stages, submits and the GPU log, from the rows of gpu_slice. Those have their objects'
 * names and their processes settled, so only what the window uses is written. Each queue of each
 * process gets a sequence, where its ids cannot clash with another's. */
#include <stdlib.h>

#include "pipeline/base/args.h"
#include "pipeline/base/hash.h"
#include "pipeline/views/tracks.h"
#include "sinks/export/perfetto_cut.h"

#define MAX_CACHED_TRACKS 4096

/* The first word of a key for told(). */
enum { TOLD_SEQUENCE = 1000000, TOLD_STAGE, TOLD_CONTEXT, TOLD_OBJECT };

struct gpu_track {
	int64_t id;
	int64_t type, machine, gpu, group;
	const struct text *name, *description;
	int64_t upid, pid; /* of its latest slice */
};
MAP_SHAPE(gpu_track, 1);

struct context {
	int64_t upid, handle, api;
};
MAP_SHAPE(context, 2);

struct straddler {
	int64_t ts, id;
};
MAP_SHAPE(straddler, 2);

/* The position of the text among the names, or `otherwise`. */
static int64_t number_of(const struct text *text, const char *const *names, size_t count,
                         int64_t otherwise)
{
	for (size_t i = 0; text && i < count; i++)
		if (bytes_equal(text_bytes(text), names[i]))
			return (int64_t)i;
	return otherwise;
}

static void forget_tracks(struct cut *cut)
{
	map_done(&cut->tracks);
	pool_done(&cut->track_texts);
	cut->tracks = MAP_OF(gpu_track);
}

void gpu_begin(struct cut *cut)
{
	static const char *const apis[] = { "UNDEFINED", "OPEN_GL", "VULKAN",
		                            "OPEN_CL",   "CUDA",    "HIP" };
	forget_tracks(cut);
	map_done(&cut->contexts);
	cut->contexts = MAP_OF(context);
	struct scan scan = { 0 };
	scan_start(&scan, cut->reader, SCAN_ALL(TABLE_GPU_CONTEXT));
	for (const struct gpu_context_row *row; (row = scan_next(&scan));)
		map_put(&cut->contexts,
		        &(struct context){ row->upid, row->context_id,
		                           number_of(row->api, apis, ARRAY_SIZE(apis), NULL_INT) });
	scan_stop(&scan);
}

static struct gpu_track *add_track(struct cut *cut, int64_t id)
{
	static const char *const types[] = {
		[TRACK_RENDER_STAGE] = "gpu_render_stage", [TRACK_SUBMIT] = "vulkan_events"
	};
	if (cut->tracks.count == MAX_CACHED_TRACKS)
		forget_tracks(cut);
	struct track_row row;
	bool found = find_by_id(cut, TABLE_TRACK, id, &row);
	return map_put(&cut->tracks,
	               &(struct gpu_track){
			       id, number_of(row.type, types, ARRAY_SIZE(types), TRACK_GPU_LOG),
			       found ? row.machine_id : 0, row._gpu, row.track_group_id,
			       pool_add_text(&cut->track_texts, row.name),
			       pool_add_text(&cut->track_texts, row._description), NULL_INT,
			       NULL_INT });
}

static int64_t queue_sequence(struct cut *cut, const struct gpu_track *track, int64_t queue)
{
	int64_t *sequence = told(cut, HASH_OF(TOLD_SEQUENCE, track->group));
	if (*sequence == 0) {
		*sequence = FIRST_QUEUE_SEQUENCE + cut->n_queues++;
		size_t entry =
			begin_interned(cut, track->machine, *sequence, NAMES_QUEUE_OR_STAGE, queue);
		put_text(&cut->out, 2, track->name);
		put_text(&cut->out, 3, track->description);
		end_interned(cut, entry);
	}
	return *sequence;
}

/* An interned stage's args are its category and its description. */
static int64_t intern_stage(struct cut *cut, int64_t machine, int64_t sequence,
                            const struct gpu_slice_row *row)
{
	enum { NAME = 2, DESCRIPTION, CATEGORY };
	int64_t *iid = told(cut, HASH_OF(TOLD_STAGE + (sequence << 32), text_hash(row->name),
	                                 text_hash(row->stage_args)));
	if (*iid)
		return *iid;
	int64_t number = (int64_t)cut->told.count;
	*iid = number == row->hw_queue_id ? INT32_MAX : number;
	size_t entry = begin_interned(cut, machine, sequence, NAMES_QUEUE_OR_STAGE, *iid);
	put_text(&cut->out, NAME, row->name);
	struct arg arg;
	for (struct bytes args = text_bytes(row->stage_args); args_take(&args, &arg, NULL, NULL);)
		if (arg.type == ARG_STRING)
			put_bytes(&cut->out, DESCRIPTION, arg.string);
	put_int(&cut->out, CATEGORY, row->render_stage_category);
	end_interned(cut, entry);
	return *iid;
}

/* Returns false if the context was never described, so that its process has to be given otherwise.
 */
static bool intern_context(struct cut *cut, const struct gpu_track *track, int64_t sequence,
                           int64_t handle)
{
	const struct context *context = map_find(&cut->contexts, KEY(track->upid, handle));
	if (!context)
		return false;
	int64_t *is_told = told(cut, HASH_OF(TOLD_CONTEXT + (sequence << 32), handle));
	if (!*is_told) {
		*is_told = true;
		size_t entry = begin_interned(cut, track->machine, sequence, NAMES_CONTEXT, handle);
		put_unless_null(&cut->out, 2, track->pid);
		put_unless_null(&cut->out, 3, context->api);
		end_interned(cut, entry);
	}
	return true;
}

/* Perfetto has one table of names for all processes, so a name is given again after another's. */
static void name_object(struct cut *cut, const struct gpu_track *track, int64_t sequence,
                        int64_t ts, int64_t type, int64_t handle, const struct text *name)
{
	enum { PID = 1, TYPE = 3, HANDLE, NAME };
	if (!name)
		return;
	int64_t *latest =
		told(cut, HASH_OF(TOLD_OBJECT + ((type << 8 | track->machine) << 32), handle));
	int64_t naming = wrapping_add(text_hash(name), track->upid) | INT64_MIN;
	if (*latest == naming)
		return;
	*latest = naming;
	struct buffer *out = begin_packet(cut, track->machine, sequence, ts, PACKET_VULKAN_API);
	size_t message = begin_message(out, 1);
	put_unless_null(out, PID, track->pid);
	put_int(out, TYPE, type);
	put_int(out, HANDLE, handle);
	put_text(out, NAME, name);
	end_message(out, message);
}

static void put_subpasses(struct buffer *out, const struct text *list)
{
	enum { SUBPASS_MASK = 15 };
	uint64_t mask = 0;
	uint64_t word = 0;
	uint64_t bit = 0;
	for (size_t i = 0; i < list->size; i++) {
		if (list->data[i] != ',')
			bit = bit * 10 + (uint64_t)(list->data[i] - '0');
		if (list->data[i] != ',' && i + 1 < list->size)
			continue;
		for (; word < bit / 64; word++, mask = 0)
			put_int(out, SUBPASS_MASK, (int64_t)mask);
		mask |= UINT64_C(1) << bit % 64;
		bit = 0;
	}
	put_int(out, SUBPASS_MASK, (int64_t)mask);
}

/* Strings go as extra data, and numbers as the args of a launch, which alone has types. */
static void put_args(struct cut *cut, const struct text *packed, struct buffer *launch)
{
	enum { EXTRA = 6, LAUNCH_ARG = 3, NAME = 2, INT, UINT, REAL };
	struct resolver resolver = reader_resolver(cut->reader);
	struct pool pool = { 0 };
	struct arg arg;
	for (struct bytes args = text_bytes(packed);
	     bytes_size(args) && args_take(&args, &arg, &resolver, &pool);) {
		bool is_extra = arg.type == ARG_STRING || arg.type == ARG_NULL;
		struct buffer *out = is_extra ? &cut->out : launch;
		size_t message = begin_message(out, is_extra ? EXTRA : LAUNCH_ARG);
		put_bytes(out, is_extra ? 1 : NAME, arg.key);
		if (arg.type == ARG_STRING)
			put_bytes(out, 2, arg.string);
		else if (arg.type == ARG_REAL)
			put_fixed(out, REAL, &arg.real, sizeof(arg.real));
		else if (arg.type != ARG_NULL)
			put_int(out, arg.type == ARG_INT ? INT : UINT, arg.integer);
		end_message(out, message);
	}
	if (pool.count)
		pool_done(&pool);
}

static void put_stage_args(struct cut *cut, const struct gpu_slice_row *row, bool is_interned)
{
	enum { LAUNCH = 21 };
	struct buffer launch = { 0 };
	if (row->stage_args && !is_interned)
		put_args(cut, row->stage_args, &launch);
	if (row->kernel_args)
		put_args(cut, row->kernel_args, &launch);
	if (row->args)
		put_args(cut, row->args, &launch);
	if (launch.size) {
		put_bytes(&cut->out, LAUNCH, buffer_bytes(&launch));
		buffer_done(&launch);
	}
}

static void put_legacy_context(struct buffer *out, int64_t handle, int64_t pid)
{
	size_t legacy = begin_message(out, 7);
	size_t context = begin_message(out, 1);
	put_int(out, 1, handle);
	put_int(out, 2, pid);
	end_message(out, context);
	end_message(out, legacy);
}

static void write_stage(struct cut *cut, const struct gpu_track *track,
                        const struct gpu_slice_row *row)
{
	enum { VK_COMMAND_BUFFER = 6, VK_RENDER_PASS = 18, VK_FRAMEBUFFER = 24 };
	enum { EVENT_ID = 1, LENGTH, CONTEXT = 5, RENDER_TARGET = 8, RENDER_PASS, SUBMISSION, GPU };
	enum { COMMAND_BUFFER = 12, QUEUE_IID, STAGE_IID, NAME = 17, NAME_IID = 20 };
	int64_t sequence = queue_sequence(cut, track, row->hw_queue_id);
	int64_t stage = row->render_stage_category != NULL_INT
	                        ? intern_stage(cut, track->machine, sequence, row)
	                        : 0;
	bool has_context = intern_context(cut, track, sequence, row->context_id);
	name_object(cut, track, sequence, row->ts, VK_FRAMEBUFFER, row->render_target,
	            row->render_target_name);
	name_object(cut, track, sequence, row->ts, VK_RENDER_PASS, row->render_pass,
	            row->render_pass_name);
	name_object(cut, track, sequence, row->ts, VK_COMMAND_BUFFER, row->command_buffer,
	            row->command_buffer_name);

	struct buffer *out =
		begin_packet(cut, track->machine, sequence, row->ts, PACKET_RENDER_STAGE);
	put_int(out, EVENT_ID, 0);
	put_int(out, LENGTH, row->dur);
	if (has_context || row->context_id)
		put_int(out, CONTEXT, row->context_id);
	if (!has_context && track->pid != NULL_INT)
		put_legacy_context(out, row->context_id, track->pid);
	put_unless_zero(out, RENDER_TARGET, row->render_target);
	put_unless_zero(out, RENDER_PASS, row->render_pass);
	put_unless_zero(out, SUBMISSION, row->submission_id);
	put_unless_zero(out, GPU, track->gpu);
	put_unless_zero(out, COMMAND_BUFFER, row->command_buffer);
	put_int(out, QUEUE_IID, row->hw_queue_id);
	put_unless_zero(out, STAGE_IID, stage);
	if (row->render_subpasses)
		put_subpasses(out, row->render_subpasses);
	if (!row->name)
		put_int(out, NAME_IID, 1); /* never defined, as in the source */
	else if (!stage)
		put_text(out, NAME, row->name);
	put_stage_args(cut, row, stage != 0);
}

/* Its args are the pid, the tid and then each command buffer. */
static void write_submit(struct cut *cut, const struct gpu_track *track,
                         const struct gpu_slice_row *row)
{
	enum { LENGTH = 1, PID, TID, QUEUE, COMMAND_BUFFER, SUBMISSION };
	struct buffer *out = begin_packet(cut, track->machine, SEQUENCE_MAIN, row->ts, 0);
	put_unless_null(out, PACKET_TRUSTED_PID, track->pid);
	cut->payload = begin_message(out, PACKET_VULKAN_API);
	size_t submit = begin_message(out, 2);
	put_int(out, LENGTH, row->dur);
	struct bytes args = text_bytes(row->args);
	struct arg arg;
	for (uint32_t field = PID; args_take(&args, &arg, NULL, NULL); field++)
		put_int(out, field <= TID ? field : COMMAND_BUFFER, arg.integer);
	put_unless_null(out, QUEUE, row->vk_queue);
	put_int(out, SUBMISSION, row->submission_id);
	end_message(out, submit);
}

static void write_log(struct cut *cut, int64_t machine, const struct gpu_slice_row *row)
{
	static const char *const severities[] = { "UNSPECIFIED", "VERBOSE", "DEBUG",
		                                  "INFO",        "WARNING", "ERROR" };
	enum { SEVERITY = 1, TAG, MESSAGE };
	struct buffer *out = begin_packet(cut, machine, SEQUENCE_MAIN, row->ts, PACKET_GPU_LOG);
	put_int(out, SEVERITY,
	        number_of(row->name, severities, ARRAY_SIZE(severities), ARRAY_SIZE(severities)));
	struct arg arg;
	for (struct bytes args = text_bytes(row->args); args_take(&args, &arg, NULL, NULL);)
		put_bytes(out, bytes_equal(arg.key, "tag") ? TAG : MESSAGE, arg.string);
}

void write_gpu_slice(struct cut *cut, const struct gpu_slice_row *row)
{
	struct gpu_track *track = map_find(&cut->tracks, &row->track_id);
	if (!track)
		track = add_track(cut, row->track_id);
	if (track->upid != row->upid) {
		track->upid = row->upid;
		track->pid = pid_of(cut, row->upid);
	}
	if (track->type == TRACK_RENDER_STAGE)
		write_stage(cut, track, row);
	else if (track->type == TRACK_SUBMIT)
		write_submit(cut, track, row);
	else
		write_log(cut, track->machine, row);
}

struct straddlers {
	int64_t since;
	struct map slices;
};

/* Only instants nest on these tracks, so a track's latest slice alone can be under way. */
static void note_straddler(void *context, const void *entry)
{
	struct straddlers *straddlers = context;
	const struct track *track = entry;
	if (track->depth > 0 && track->top_end > straddlers->since)
		map_get(&straddlers->slices, KEY(track->top_ts, track->top_id));
}

void carry_gpu_slices(struct cut *cut)
{
	struct straddlers straddlers = { cut->since, MAP_OF(straddler) };
	struct moment moment;
	moment_open(&moment, cut->reader, VIEW_GPU, cut->since);
	moment_visit(&moment, LEDGER_TRACKS, note_straddler, &straddlers);
	moment_close(&moment);
	void **sorted = map_sorted(&straddlers.slices);
	struct scan scan = { 0 };
	for (size_t i = 0; i < straddlers.slices.count; i++) {
		const struct straddler *straddler = sorted[i];
		scan_start_at_id(&scan, cut->reader, TABLE_GPU_SLICE, straddler->id);
		const struct gpu_slice_row *found = scan_next(&scan);
		if (!found)
			continue;
		struct gpu_slice_row row = *found;
		row.ts = carried_start(cut, found->ts);
		row.dur -= row.ts - found->ts;
		write_gpu_slice(cut, &row);
	}
	scan_stop(&scan);
	free(sorted);
	map_done(&straddlers.slices);
}
