#include <errno.h>

#include "daemon/control/methods.h"

void method_mark(struct call *call)
{
	error_set(&call->error, -ENOSYS, "TODO");
}
