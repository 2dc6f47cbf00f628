#include <errno.h>

#include "daemon/control/methods.h"

void method_metrics(struct call *call)
{
	error_set(&call->error, -ENOSYS, "TODO");
}
