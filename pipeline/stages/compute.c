#include "pipeline/stages/compute.h"

#include <stdio.h>

#include "pipeline/base/args.h"
#include "pipeline/stages/stages.h"

static void put_arg(struct packet *packet, const Pb__ComputeArg *arg, struct buffer *args)
{
	const struct text *name =
		arg->has_name_iid
			? packet_interned(packet, NAMES_COMPUTE_ARG, arg->name_iid)->parts[0]
			: NULL;
	if (!name && !arg->has_name)
		return;
	struct bytes key = name ? text_bytes(name) : field_bytes(arg->name);
	if (arg->has_int_value)
		args_put_int(args, key, arg->int_value);
	else if (arg->has_uint_value)
		args_put_uint(args, key, arg->uint_value);
	else if (arg->has_real_value)
		args_put_real(args, key, arg->real_value);
	else if (arg->has_string_iid)
		args_put_text(
			args, key,
			packet_interned(packet, NAMES_STRING_VALUE, arg->string_iid)->parts[0]);
	else if (arg->has_string_value)
		args_put_string(args, key, field_bytes(arg->string_value));
}

static void put_size(const char *name, const Pb__ComputeLaunch__Size *size, struct buffer *args)
{
	if (!size)
		return;
	const int64_t extents[] = { OPTIONAL_INT(size, x), OPTIONAL_INT(size, y),
		                    OPTIONAL_INT(size, z) };
	for (size_t i = 0; i < ARRAY_SIZE(extents); i++) {
		char key[32];
		int length = snprintf(key, sizeof(key), "launch.%s.%c", name, "xyz"[i]);
		if (extents[i] != NULL_INT)
			args_put_uint(args, bytes_of(key, (size_t)length), (uint64_t)extents[i]);
	}
}

void put_launch_args(struct packet *packet, const Pb__ComputeLaunch *launch, struct buffer *args)
{
	put_size("grid_size", launch->grid, args);
	put_size("workgroup_size", launch->workgroup, args);
	for (size_t i = 0; i < launch->n_args && packet_has_room_for_args(packet, args); i++)
		put_arg(packet, launch->args[i], args);
}

/* Its one part is its args. */
static void compile_kernel(struct packet *packet, const void *message, struct name *name,
                           struct pool *pool)
{
	const Pb__InternedKernel *kernel = message;
	struct buffer *args = packet_scratch(packet);
	if (kernel->has_name)
		args_put_string(args, BYTES("kernel_name"), field_bytes(kernel->name));
	if (kernel->has_demangled_name)
		args_put_string(args, BYTES("kernel_demangled_name"),
		                field_bytes(kernel->demangled_name));
	if (kernel->has_arch)
		args_put_string(args, BYTES("arch"), field_bytes(kernel->arch));
	for (size_t i = 0; i < kernel->n_args && packet_has_room_for_args(packet, args); i++)
		put_arg(packet, kernel->args[i], args);
	name->parts[0] = pool_add_args(pool, args);
}

const struct interner compute_kernel_interner = { &pb__interned_kernel__descriptor,
	                                          compile_kernel };
