#include "daemon/control/methods.h"
#include "daemon/reports/doctor.h"

static void answer_findings(struct answer *answer, const struct findings *findings)
{
	static const struct answer_column columns[] = {
		{ "severity", NULL }, { "finding", NULL }, { "count", NULL },
		{ "what", NULL },     { "remedy", NULL },
	};
	answer_table(answer, columns, ARRAY_SIZE(columns));
	for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++) {
		for (size_t i = 0; i < findings->count; i++) {
			const struct finding *finding = &findings->items[i];
			if (finding->severity != severity)
				continue;
			answer_row(answer);
			answer_string(answer, severity_name(severity));
			answer_string(answer, finding->name);
			answer_int(answer, finding->count);
			answer_string(answer, finding->what);
			answer_string(answer, finding->remedy);
		}
	}
}

void method_doctor(struct call *call)
{
	struct session *session = param_session(call);
	if (!session)
		return;
	sources_sync(&call->service->sources, session);
	struct findings findings = { 0 };
	struct reader *reader = reader_new(session, &call->caller->cancelled, &call->error);
	if (reader_begin(reader) == 0)
		doctor_examine(reader, &findings);
	reader_free(reader);

	struct session_record record = session_describe(session);
	if (call->error.code == 0)
		answer_findings(call->answer, &findings);
	if (call->error.code == 0 && findings.count == 0)
		answer_note(call->answer, "found nothing wrong with session '%.*s'%s",
		            TEXT_PRINTF(record.name),
		            record.state == SESSION_LIVE ? " so far" : "");
	findings_done(&findings);
	session_release(session);
}
