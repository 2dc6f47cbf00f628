/* GpuInfo: the GPUs, by position. */
#include "pipeline/base/args.h"
#include "pipeline/model/tables.h"
#include "pipeline/stages/stages.h"
#include "proto/gpu.pb-c.h"

static void overwrite(struct packet *packet, const struct text **column, struct bytes value)
{
	if (bytes_size(value))
		*column = pool_add(&packet->output->pool, value);
}

static void read_gpu(struct packet *packet, const Pb__GpuInfo__Gpu *gpu, struct gpu_row *row)
{
	overwrite(packet, &row->name, field_bytes(gpu->name));
	overwrite(packet, &row->vendor, field_bytes(gpu->vendor));
	overwrite(packet, &row->model, field_bytes(gpu->model));
	overwrite(packet, &row->architecture, field_bytes(gpu->architecture));
	overwrite(packet, &row->pci_bdf, field_bytes(gpu->pci_address));

	struct buffer *hex = packet_scratch(packet);
	for (size_t i = 0; i < gpu->uuid.len; i++)
		buffer_printf(hex, "%02x", gpu->uuid.data[i]);
	overwrite(packet, &row->uuid, buffer_bytes(hex));

	struct buffer *args = packet_scratch(packet);
	for (size_t i = 0; i < gpu->n_extra; i++)
		if (gpu->extra[i]->has_key && gpu->extra[i]->has_value)
			args_put_string(args, field_bytes(gpu->extra[i]->key),
			                field_bytes(gpu->extra[i]->value));
	overwrite(packet, &row->args, buffer_bytes(args));
	if (row->args)
		row->arg_set_id = untimed_arg_set_id(TABLE_GPU, row->id);
}

static void read_gpu_info(struct packet *packet, const void *message)
{
	const Pb__GpuInfo *info = message;
	struct gpu_row *row;
	for (uint32_t i = 0; i < info->n_gpus && (row = packet_edit_gpu(packet, i)); i++)
		read_gpu(packet, info->gpus[i], row);
}

const struct stage gpu_info_stage = { .timing = UNTIMED_STAGE,
	                              .schema = &pb__gpu_info__descriptor,
	                              .read = read_gpu_info };
