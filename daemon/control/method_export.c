#include "daemon/control/methods.h"

void method_export(struct call *call)
{
	(void)call;
}
