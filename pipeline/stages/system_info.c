/* SystemInfo: the kernel and the device. */
#include <stdlib.h>

#include "pipeline/stages/metadata.h"
#include "pipeline/stages/stages.h"
#include "proto/trace.pb-c.h"

/* The version decides what the bits of a task's state mean. */
static void set_kernel_version(struct packet *packet, struct machine_row *machine)
{
	if (!bytes_equal(text_bytes(machine->sysname), "Linux") || !machine->release)
		return;
	char *release = xstrndup(machine->release->data, machine->release->size);
	char *dot;
	char *end = NULL;
	unsigned long major = strtoul(release, &dot, 10);
	unsigned long minor = dot > release && *dot == '.' ? strtoul(dot + 1, &end, 10) : 0;
	int64_t version = KERNEL_VERSION(MIN(major, 999), (int64_t)MIN(minor, 999));
	if (end && end > dot + 1 && version != machine->kernel_version) {
		machine->kernel_version = version;
		output_recheck(packet->output, FACT_RECHECK_ALL, 0);
	}
	free(release);
}

static void read_kernel(struct packet *packet, const Pb__SystemInfo__Kernel *kernel,
                        struct machine_row *machine)
{
	struct pool *pool = &packet->output->pool;
	machine->sysname = OPTIONAL_TEXT(pool, kernel, name);
	machine->version = OPTIONAL_TEXT(pool, kernel, version);
	machine->release = OPTIONAL_TEXT(pool, kernel, release);
	machine->arch = OPTIONAL_TEXT(pool, kernel, machine);
	set_metadata_text(packet, METADATA_system_name, machine->sysname);
	set_metadata_text(packet, METADATA_system_version, machine->version);
	set_metadata_text(packet, METADATA_system_release, machine->release);
	set_metadata_text(packet, METADATA_system_machine, machine->arch);
	set_kernel_version(packet, machine);
}

static void read_system_info(struct packet *packet, const void *message)
{
	const Pb__SystemInfo *info = message;
	struct pool *pool = &packet->output->pool;
	struct machine_row *machine = edit_machine(packet);
	if (info->kernel)
		read_kernel(packet, info->kernel, machine);
	machine->num_cpus = OPTIONAL_INT(info, cpu_count);
	machine->android_build_fingerprint = OPTIONAL_TEXT(pool, info, build_fingerprint);
	machine->android_device_manufacturer = OPTIONAL_TEXT(pool, info, manufacturer);
	machine->android_sdk_version = OPTIONAL_INT(info, sdk_version);
	set_metadata_text(packet, METADATA_android_build_fingerprint,
	                  machine->android_build_fingerprint);
	set_metadata_text(packet, METADATA_android_device_manufacturer,
	                  machine->android_device_manufacturer);
	set_metadata_text(packet, METADATA_android_soc_model, OPTIONAL_TEXT(pool, info, soc_model));
	set_metadata_text(packet, METADATA_tracing_service_version,
	                  OPTIONAL_TEXT(pool, info, service_version));
	if (info->has_sdk_version)
		set_metadata_int(packet, METADATA_android_sdk_version, (int64_t)info->sdk_version);
	if (info->has_timezone_minutes)
		set_metadata_int(packet, METADATA_timezone_off_mins, info->timezone_minutes);
}

const struct stage system_info_stage = { .timing = UNTIMED_STAGE,
	                                 .schema = &pb__system_info__descriptor,
	                                 .read = read_system_info };
