#include "daemon/control/methods.h"

void method_attach(struct call *call)
{
	(void)call;
}

void method_detach(struct call *call)
{
	(void)call;
}

void answer_attachments(struct call *call)
{
	(void)call;
}
