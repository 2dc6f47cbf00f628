#include "daemon/control/methods.h"
#include "daemon/reports/timeline.h"

void method_timeline(struct call *call)
{
	method_report(call, &timeline_report);
}
