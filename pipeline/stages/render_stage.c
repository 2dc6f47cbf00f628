/* GpuRenderStageEvent: a stretch of work on a GPU queue. Its queue and stage are named by interned
 * ids, or by positions in legacy lists, which belong to the sequence and outlast clears. */
#include <inttypes.h>
#include <stdio.h>

#include "pipeline/base/args.h"
#include "pipeline/stages/compute.h"
#include "pipeline/stages/stages.h"

/* The parts of a queue or stage, and of a context. */
enum { PART_NAME, PART_DESCRIPTION, PART_ARGS };
enum { PART_PID, PART_API };

static void compile_queue_or_stage(struct packet *packet, const void *message, struct name *name,
                                   struct pool *pool)
{
	const Pb__InternedQueueOrStage *entry = message;
	struct buffer *args = packet_scratch(packet);
	args_put_int(args, BYTES("render_stage_category"), entry->category);
	args_put_text(args, BYTES("description"), OPTIONAL_TEXT(pool, entry, description));
	name->parts[PART_NAME] = pool_add(pool, field_bytes(entry->name));
	if (entry->description.len)
		name->parts[PART_DESCRIPTION] = pool_add(pool, field_bytes(entry->description));
	name->parts[PART_ARGS] = pool_add_args(pool, args);
}

static void compile_context(struct packet *packet, const void *message, struct name *name,
                            struct pool *pool)
{
	static const char *const apis[] = { "UNDEFINED", "OPEN_GL", "VULKAN",
		                            "OPEN_CL",   "CUDA",    "HIP" };
	(void)packet;
	const Pb__InternedContext *context = message;
	name->number = context->pid;
	if (context->pid)
		name->parts[PART_PID] =
			pool_add(pool, bytes_of(&name->number, sizeof(name->number)));
	const char *api = apis[context->api < ARRAY_SIZE(apis) ? context->api : 0];
	name->parts[PART_API] = pool_add_string(pool, context->has_api ? api : "");
}

/* Which of the sequence's lists for that table is in force. An entry holds the number of its list.
 */
static int64_t current_list(struct packet *packet, enum name_table table)
{
	const struct name *list = names_find(&packet->sequence->lasting, NAMES_LEGACY_LIST, table);
	return list ? list->number : 0;
}

static void define_list(struct packet *packet, enum name_table table,
                        Pb__NamedThing *const *entries, size_t count)
{
	struct names *names = &packet->sequence->lasting;
	struct pool *pool = &packet->trace->scratch_pool;
	if (count == 0)
		return;
	int64_t list = current_list(packet, table) + 1;
	packet_define_name(
		packet, names,
		&(struct name){ .table = NAMES_LEGACY_LIST, .iid = table, .number = list });
	for (size_t i = 0; i < count; i++) {
		if (!entries[i]->has_name)
			continue;
		struct name name = { .table = table, .iid = (int64_t)i, .number = list };
		name.parts[PART_NAME] = OPTIONAL_TEXT(pool, entries[i], name);
		name.parts[PART_DESCRIPTION] = OPTIONAL_TEXT(pool, entries[i], description);
		struct buffer *args = packet_scratch(packet);
		if (name.parts[PART_DESCRIPTION])
			args_put_text(args, BYTES("description"), name.parts[PART_DESCRIPTION]);
		name.parts[PART_ARGS] = pool_add_args(pool, args);
		packet_define_name(packet, names, &name);
	}
}

static void read_legacy_names(struct packet *packet, const Pb__LegacyNames *legacy)
{
	define_list(packet, NAMES_LEGACY_QUEUE, legacy->queues, legacy->n_queues);
	define_list(packet, NAMES_LEGACY_STAGE, legacy->stages, legacy->n_stages);
	if (legacy->context && legacy->context->pid)
		packet_define_name(packet, &packet->sequence->lasting,
		                   &(struct name){ .table = NAMES_LEGACY_CONTEXT,
		                                   .iid = (int64_t)legacy->context->context,
		                                   .number = legacy->context->pid });
}

static int64_t legacy_pid(struct packet *packet, const Pb__RenderStage *event)
{
	if (event->legacy && event->legacy->context && event->legacy->context->pid)
		return event->legacy->context->pid;
	const struct name *known =
		names_find(&packet->sequence->lasting, NAMES_LEGACY_CONTEXT, event->context);
	return known ? known->number : packet_pid(packet, 0);
}

static void set_process(struct packet *packet, const Pb__RenderStage *event,
                        struct render_stage_fact *fact, struct pool *pool)
{
	/* Many drivers give a pointer that they never intern, so a miss is no error. */
	static const struct name no_context;
	const struct name *context = event->has_context
	                                     ? packet_use_name(packet, &packet->sequence->interned,
	                                                       NAMES_CONTEXT, event->context)
	                                     : &no_context;
	fact->context = (int64_t)event->context;
	fact->pid = context->number ? context->number : legacy_pid(packet, event);
	fact->late_pid = context->early_uses ? pool_add_text(pool, context->parts[PART_PID]) : NULL;
	fact->api = pool_add_text(pool, context->parts[PART_API]);
}

static void set_queue(struct packet *packet, const Pb__RenderStage *event,
                      struct render_stage_fact *fact, struct pool *pool)
{
	const struct name *queue;
	fact->queue_is_interned = event->has_queue_iid;
	if (event->has_queue_iid) {
		fact->queue = (int64_t)event->queue_iid;
		queue = packet_interned(packet, NAMES_QUEUE_OR_STAGE, event->queue_iid);
	} else {
		fact->queue = event->queue_id;
		queue = packet_use_name(packet, &packet->sequence->lasting, NAMES_LEGACY_QUEUE,
		                        event->queue_id);
		if (!queue->early_uses && queue->number != current_list(packet, NAMES_LEGACY_QUEUE))
			queue = NULL;
	}
	fact->queue_name = queue ? pool_add_text(pool, queue->parts[PART_NAME]) : NULL;
	fact->queue_description =
		queue ? pool_add_text(pool, queue->parts[PART_DESCRIPTION]) : NULL;
}

static const struct name *find_stage(struct packet *packet, const Pb__RenderStage *event)
{
	if (event->has_stage_iid)
		return packet_interned(packet, NAMES_QUEUE_OR_STAGE, event->stage_iid);
	const struct name *stage = names_find(&packet->sequence->lasting, NAMES_LEGACY_STAGE,
	                                      (uint64_t)event->stage_id);
	return stage && stage->number == current_list(packet, NAMES_LEGACY_STAGE) ? stage : NULL;
}

static void set_stage(struct packet *packet, const Pb__RenderStage *event,
                      struct render_stage_fact *fact, struct pool *pool)
{
	const struct name *stage = find_stage(packet, event);
	bool described = stage && (event->has_stage_iid || event->has_stage_id);
	fact->stage_args = described ? pool_add_text(pool, stage->parts[PART_ARGS]) : NULL;
	if (event->has_name_iid)
		fact->name = pool_add_text(
			pool, packet_interned(packet, NAMES_EVENT, event->name_iid)->parts[0]);
	else if (event->has_name)
		fact->name = pool_add(pool, field_bytes(event->name));
	else if (stage)
		fact->name = pool_add_text(pool, stage->parts[PART_NAME]);
	else
		fact->name =
			pool_printf(pool, "render stage(%" PRIu64 ")", (uint64_t)event->stage_id);
}

static const struct text *list_subpasses(struct packet *packet, const Pb__RenderStage *event,
                                         struct pool *pool)
{
	if (event->n_subpass_masks == 0)
		return NULL;
	struct buffer *list = packet_scratch(packet);
	for (size_t i = 0; i < event->n_subpass_masks; i++) {
		for (uint64_t mask = event->subpass_masks[i]; mask; mask &= mask - 1) {
			buffer_append(list, ",", list->size > 0);
			buffer_put_decimal(list, i * 64 + (size_t)__builtin_ctzll(mask));
		}
	}
	return pool_add(pool, buffer_bytes(list));
}

static const struct text *own_args(struct packet *packet, const Pb__RenderStage *event,
                                   struct pool *pool)
{
	struct buffer *args = packet_scratch(packet);
	if (event->launch)
		put_launch_args(packet, event->launch, args);
	if (event->pass_instance) {
		char id[32];
		int length = snprintf(id, sizeof(id), "rp:#%" PRIu64, event->pass_instance);
		args_put_string(args, BYTES("correlation_id"), bytes_of(id, (size_t)length));
	}
	for (size_t i = 0; i < event->n_extra; i++) {
		const Pb__KeyValue *extra = event->extra[i];
		args_put(args, &(struct arg){ .key = field_bytes(extra->key),
		                              .type = extra->has_value ? ARG_STRING : ARG_NULL,
		                              .string = field_bytes(extra->value) });
	}
	return pool_add_args(pool, args);
}

static void read_render_stage(struct packet *packet, const void *message)
{
	const Pb__RenderStage *event = message;
	if (event->legacy)
		read_legacy_names(packet, event->legacy);
	if (!event->has_event_id && !event->has_duration)
		return;
	packet_mention_gpu(packet, event->gpu);
	struct lane *lane = packet_lane(packet, FACT_RENDER_STAGE);
	struct render_stage_fact *fact = LANE_ADD(lane, render_stage_fact, packet->ts);
	struct pool *pool = &lane->pool;
	fact->dur = (int64_t)event->duration;
	fact->gpu = event->gpu;
	fact->submission_id = event->submission_id;
	fact->render_pass = (int64_t)event->render_pass;
	fact->render_target = (int64_t)event->render_target;
	fact->command_buffer = (int64_t)event->command_buffer;
	set_process(packet, event, fact, pool);
	set_queue(packet, event, fact, pool);
	set_stage(packet, event, fact, pool);
	fact->subpasses = list_subpasses(packet, event, pool);
	fact->kernel_args = NULL;
	if (event->has_kernel_iid)
		fact->kernel_args = pool_add_text(
			pool,
			packet_interned(packet, NAMES_COMPUTE_KERNEL, event->kernel_iid)->parts[0]);
	fact->args = own_args(packet, event, pool);
}

const struct stage render_stage_stage = { .schema = &pb__render_stage__descriptor,
	                                  .read = read_render_stage };
const struct interner queue_or_stage_interner = { &pb__interned_queue_or_stage__descriptor,
	                                          compile_queue_or_stage };
const struct interner context_interner = { &pb__interned_context__descriptor, compile_context };
