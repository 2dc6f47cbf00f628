#include "daemon/reports/report.h"

static void run(struct report *report)
{
	report_note(report, "TODO");
}

const struct report_type gpu_report = { "gpu", "", run };
