#include "daemon/reports/report.h"

static void run(struct report *report)
{
	report_note(report, "TODO");
}

const struct report_type memory_report = { "memory", "", run };
