#include "daemon/fleet/shipper.h"

struct shipper *shipper_start(struct sources *sources, const struct options *options,
                              struct error *error)
{
	(void)sources;
	(void)options;
	(void)error;
	return NULL; /* TODO */
}
void shipper_stop(struct shipper *shipper)
{
	(void)shipper;
}
