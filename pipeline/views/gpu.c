/* The GPU view: gpu_slice, from render stages, queue submits and the driver's log. */
#include "pipeline/views/gpu.h"

#include <inttypes.h>

#include "pipeline/base/args.h"

enum { VK_COMMAND_BUFFER = 6, VK_RENDER_PASS = 18, VK_FRAMEBUFFER = 24 };

/* An object's name is kept under its process, and under this for stages of no known process. */
#define ANY_PROCESS (-1)

/* clang-format off */
#define OBJECT_NAME_COLUMNS(X) X(INT, upid) X(INT, type) X(INT, handle) X(TEXT, name)
SHAPE(object_name, OBJECT_NAME_COLUMNS, 3);

#define SEEN_CONTEXT_COLUMNS(X) X(INT, upid) X(INT, context)
SHAPE(seen_context, SEEN_CONTEXT_COLUMNS, 2);
/* clang-format on */

static void name_object(struct fold *fold, uint32_t lane, const struct object_name_fact *fact)
{
	if (fact->type != VK_COMMAND_BUFFER && fact->type != VK_RENDER_PASS &&
	    fact->type != VK_FRAMEBUFFER)
		return;
	struct object_name name = { fold_upid(fold, lane, fact->pid), fact->type, fact->handle,
		                    pool_add_text(&fold->pool, fact->name) };
	map_put(fold_map(fold, LEDGER_OBJECT_NAMES), &name);
	name.upid = ANY_PROCESS - (int64_t)lane_machine(lane);
	map_put(fold_map(fold, LEDGER_OBJECT_NAMES), &name);
	if (fact->type == VK_RENDER_PASS)
		groups_forget_passes(fold);
}

static const struct text *object_name(struct fold *fold, uint32_t lane, int64_t upid, int64_t type,
                                      int64_t handle)
{
	int64_t owner = upid == NULL_INT ? ANY_PROCESS - (int64_t)lane_machine(lane) : upid;
	const struct object_name *name =
		ledger_find(fold, LEDGER_OBJECT_NAMES, KEY(owner, type, handle));
	if (!name && upid != NULL_INT)
		name = ledger_find(fold, LEDGER_OBJECT_NAMES, KEY(NULL_INT, type, handle));
	return name ? name->name : NULL;
}

static void note_context(struct fold *fold, int64_t upid, const struct render_stage_fact *fact)
{
	if (!fact->api || ledger_find(fold, LEDGER_CONTEXTS, KEY(upid, fact->context)))
		return;
	ledger_get(fold, LEDGER_CONTEXTS, KEY(upid, fact->context));
	fold_add_entity(fold, TABLE_GPU_CONTEXT,
	                &(struct gpu_context_row){ .context_id = fact->context,
	                                           .pid = render_stage_pid(fact),
	                                           .api = fact->api->size ? fact->api : NULL,
	                                           .upid = upid });
}

static const struct text *queue_name(struct fold *fold, const struct render_stage_fact *fact)
{
	return fact->queue_name
	               ? fact->queue_name
	               : pool_printf(&fold->pool, "Unknown GPU Queue %" PRId64, fact->queue);
}

static struct track *queue_track(struct fold *fold, uint32_t lane, int64_t upid,
                                 const struct render_stage_fact *fact)
{
	int64_t ugpu = unique_gpu(lane_machine(lane), fact->gpu);
	int64_t group = HASH_OF(TRACK_RENDER_STAGE, ugpu, upid,
	                        wrapping_add(fact->queue, fact->queue_is_interned << 62),
	                        text_hash(fact->queue_name));
	int64_t index;
	struct track *track = track_free_in_group(fold, group, fact->ts, &index);
	if (track)
		return track;
	struct track_row row = track_describe(lane_machine(lane), TEXT("gpu_render_stage"),
	                                      queue_name(fold, fact));
	row._description = fact->queue_description;
	row._ugpu = ugpu;
	row._gpu = fact->gpu;
	struct buffer args = { 0 };
	args_put_text(&args, BYTES("render_stage_source"),
	              fact->queue_is_interned ? TEXT("iid") : TEXT("id"));
	args_put_int(&args, BYTES("hwqueue_id"), (uint32_t)fact->queue);
	args_put_text(&args, BYTES("hwqueue_name"), fact->queue_name);
	row.args = pool_add_args(&fold->pool, &args);
	buffer_done(&args);
	return track_add_to_group(fold, group, index, &row);
}

/* A stage has these args even where it has no value for them: four keys, each of ARG_NULL. */
#define STAGE_NULL_ARGS                                                                \
	TEXT("\022render_target_name\0\020render_pass_name\0\023command_buffer_name\0" \
	     "\020render_subpasses\0")

/* Only a driver's own extra data can give this column a value. */
static int64_t frame_id_in(struct fold *fold, const struct text *packed)
{
	int64_t frame = NULL_INT;
	struct bytes args = text_bytes(packed);
	struct arg arg;
	for (uint64_t number;
	     bytes_size(args) && args_take(&args, &arg, &fold->source->resolver, &fold->pool);)
		if (bytes_equal(arg.key, "frame_id") && bytes_parse_integer(arg.string, &number))
			frame = (int64_t)number;
	return frame;
}

static void fill_stage(struct fold *fold, uint32_t lane, int64_t upid,
                       const struct render_stage_fact *fact, struct gpu_slice_row *row)
{
	row->context_id = fact->context;
	row->render_target = fact->render_target;
	row->render_target_name =
		object_name(fold, lane, upid, VK_FRAMEBUFFER, fact->render_target);
	row->render_pass = fact->render_pass;
	row->render_pass_name = object_name(fold, lane, upid, VK_RENDER_PASS, fact->render_pass);
	row->command_buffer = fact->command_buffer;
	row->command_buffer_name =
		object_name(fold, lane, upid, VK_COMMAND_BUFFER, fact->command_buffer);
	row->submission_id = fact->submission_id;
	row->frame_id = frame_id_in(fold, fact->args);
	row->hw_queue_id = fact->queue;
	row->upid = upid;
	row->render_subpasses = fact->subpasses;
	row->stage_args = fact->stage_args;
	row->kernel_args = fact->kernel_args;
	row->args = fact->args;
	row->null_args = STAGE_NULL_ARGS;

	struct bytes args = text_bytes(fact->stage_args);
	struct arg first;
	if (args_take(&args, &first, &fold->source->resolver, &fold->pool) && first.type == ARG_INT)
		row->render_stage_category = first.integer;
}

static void tally_stage(struct fold *fold, uint32_t lane, int64_t upid,
                        const struct render_stage_fact *fact, const struct slice_row *slice)
{
	if (likely(groups_add_familiar(fold, slice, fact->render_pass)))
		return;
	struct stage_group stage =
		stage_group_of(unique_gpu(lane_machine(lane), fact->gpu), upid,
	                       queue_name(fold, fact), fact->name, fact->render_pass,
	                       object_name(fold, lane, upid, VK_RENDER_PASS, fact->render_pass));
	groups_add(fold, slice, fact->render_pass, &stage);
}

static void add_stage(struct fold *fold, uint32_t lane, const struct render_stage_fact *fact)
{
	int64_t upid = fold_upid(fold, lane, render_stage_pid(fact));
	note_context(fold, upid, fact);
	if (fact->queue_is_interned && !fact->queue_name) {
		fold_lose(fold, STAT_gpu_render_stage_parser_errors, lane, fact);
		return;
	}
	struct slice_row slice;
	if (!track_place(fold, queue_track(fold, lane, upid, fact), lane, fact, fact->dur, &slice))
		return;
	slice.name = fact->name;
	fold_note_owner(fold, upid);
	int64_t submit_id = submits_link(fold, upid, fact->submission_id, &slice);
	if (fold_wants(fold, SWEEP))
		tally_stage(fold, lane, upid, fact, &slice);
	struct gpu_slice_row *row = fold_add_slice(fold, TABLE_GPU_SLICE, &slice);
	if (!row)
		return;
	row->submit_id = submit_id;
	fill_stage(fold, lane, upid, fact, row);
}

static void add_submit(struct fold *fold, uint32_t lane, const struct submit_fact *fact)
{
	int64_t upid = fold_upid(fold, lane, fact->pid);
	int64_t group = HASH_OF(TRACK_SUBMIT, lane_machine(lane));
	int64_t index;
	struct track *track = track_free_in_group(fold, group, fact->ts, &index);
	if (!track) {
		struct track_row row = track_describe(lane_machine(lane), TEXT("vulkan_events"),
		                                      TEXT("Vulkan Events"));
		track = track_add_to_group(fold, group, index, &row);
	}
	struct slice_row slice;
	if (!track_place(fold, track, lane, fact, fact->dur, &slice))
		return;
	fold_note_owner(fold, upid);
	submits_add(fold, lane, upid, fact->submission_id, &slice);
	struct gpu_slice_row *row = fold_add_slice(fold, TABLE_GPU_SLICE, &slice);
	if (!row)
		return;
	row->name = TEXT("vkQueueSubmit");
	row->command_buffer = fact->command_buffer;
	row->submission_id = fact->submission_id;
	row->upid = upid;
	row->vk_queue = fact->queue;
	row->args = fact->args;
}

const struct text *log_severity_name(int64_t severity)
{
	static const struct text severities[] = {
		TEXT_LITERAL("UNSPECIFIED"), TEXT_LITERAL("VERBOSE"), TEXT_LITERAL("DEBUG"),
		TEXT_LITERAL("INFO"),        TEXT_LITERAL("WARNING"), TEXT_LITERAL("ERROR"),
	};
	return TEXT_AT(severities, severity, TEXT("UNKNOWN_SEVERITY"));
}

static void add_log(struct fold *fold, uint32_t lane, const struct gpu_log_fact *fact)
{
	int64_t key = HASH_OF(TRACK_GPU_LOG, lane_machine(lane));
	struct track *track = track_find(fold, key);
	if (!track) {
		struct track_row row =
			track_describe(lane_machine(lane), TEXT("gpu_log"), TEXT("GPU Log"));
		track = track_add(fold, key, &row);
	}
	struct slice_row slice;
	if (!track_place(fold, track, lane, fact, 0, &slice))
		return;
	slice.name = log_severity_name(fact->severity);
	if (!fact->args)
		slice.arg_set_id = NULL_INT;
	struct gpu_slice_row *row = fold_add_slice(fold, TABLE_GPU_SLICE, &slice);
	if (row)
		row->args = fact->args;
}

static void apply(struct fold *fold, uint32_t lane, const void *fact)
{
	switch (lane_kind(lane)) {
	case FACT_RENDER_STAGE:
		add_stage(fold, lane, fact);
		break;
	case FACT_SUBMIT:
		add_submit(fold, lane, fact);
		break;
	case FACT_OBJECT_NAME:
		name_object(fold, lane, fact);
		break;
	case FACT_GPU_LOG:
		add_log(fold, lane, fact);
		break;
	default:
		fold_follow_process(fold, lane, fact);
	}
}

static void tidy(struct fold *fold, uint32_t lane, const struct fact *last)
{
	(void)lane;
	groups_tidy(fold, last->ts);
	submits_tidy(fold, last->ts);
}

const struct view gpu_view = {
	.kinds = DERIVED_KINDS | KIND_BIT(FACT_OBJECT_NAME) | KIND_BIT(FACT_SUBMIT) |
	         KIND_BIT(FACT_RENDER_STAGE) | KIND_BIT(FACT_GPU_LOG),
	.segment_facts = 8192,
	.ledgers = { { &object_name_shape, true },
	             { &submit_shape, true },
	             { &seen_context_shape, true },
	             { &group_cover_shape, true },
	             { &early_work_shape, true },
	             { &gpu_user_shape, true } },
	.tallies = { &stage_outline_shape, &stage_group_shape, &submit_work_shape },
	.cache_size = sizeof(struct stage_groups),
	.resume = groups_resume,
	.apply = apply,
	.tidy = tidy,
	.done = groups_done,
};
