#include "daemon/control/methods.h"

void method_tail(struct call *call)
{
	(void)call;
}
