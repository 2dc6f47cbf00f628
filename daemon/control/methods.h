/* The methods of the control protocol. Each runs on its client's thread. */
#pragma once

#include "daemon/control/answer.h"
#include "daemon/service.h"
#include "daemon/sql/engine.h"

struct report_type;

/* What lasts as long as one client. */
struct caller {
	struct service *service;
	struct answer answer;
	atomic_bool cancelled; /* the request being served */
	int stop_fd;           /* readable while that is set */
	struct engine *engine; /* once it is needed */
};

struct call {
	struct caller *caller;
	struct service *service;
	struct answer *answer;
	const msgpack_object *params; /* a map, or NULL */
	int descriptor;               /* sent with the request, or -1 */
	struct error error;
	bool has_result;
};

/* Runs the method and writes its whole answer. */
void serve_call(struct call *call, const msgpack_object *method);

/* For the methods. */

/* The bytes of a string. */
static inline struct bytes param_bytes(const msgpack_object *string)
{
	return bytes_of(string->via.str.ptr, string->via.str.size);
}

/* Returns false if it is absent, or is no string, which fails the call. */
bool param_string(struct call *call, const char *key, struct bytes *value);
/* False if it is absent, or is no boolean, which fails the call. */
bool param_flag(struct call *call, const char *key);
/* The session that the call names, or else the default one. To release. */
struct session *param_session(struct call *call);

/* Reads `name`, `origin` and `labels` into the record, with its texts in `pool`. Returns false if
 * there was no name: the record then has one made from the origin. */
bool param_new_session(struct call *call, struct session_record *record, struct pool *pool);

void answer_sessions(struct answer *answer, struct session *const *sessions, size_t count);

/* The third table of `status`. */
void answer_attachments(struct call *call);

void method_ingest(struct call *call);
void method_sql(struct call *call);
void method_schema(struct call *call);
void method_sessions(struct call *call);
void method_status(struct call *call);
void method_rm(struct call *call);
void method_pin(struct call *call);
void method_verify(struct call *call);
void method_backup(struct call *call);
void method_attach(struct call *call);
void method_detach(struct call *call);
void method_doctor(struct call *call);
void method_export(struct call *call);
void method_tail(struct call *call);
void method_timeline(struct call *call);
void method_mark(struct call *call);
void method_metrics(struct call *call);
void method_push(struct call *call);
/* Serves the report whose name is the method's. */
void method_report(struct call *call, const struct report_type *type);
