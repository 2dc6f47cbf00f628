#include "daemon/control/methods.h"

void method_doctor(struct call *call)
{
	(void)call;
}
