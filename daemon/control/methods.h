/* The methods of the control protocol. Each runs on its client's thread. */
#pragma once

#include "daemon/control/answer.h"
#include "daemon/sources/source.h"
#include "daemon/sql/engine.h"

/* What every client shares. */
struct service {
	struct store *store;
	struct sources sources;
	int64_t started_at;
	atomic_int n_clients;
	atomic_int n_queries; /* running */
};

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

/* Returns false if it is absent, or is no string, which fails the call. */
bool param_string(struct call *call, const char *key, struct bytes *value);
/* The session that the call names, or else the default one. To release. */
struct session *param_session(struct call *call);

void answer_sessions(struct answer *answer, struct session *const *sessions, size_t count);

void method_ingest(struct call *call);
void method_sql(struct call *call);
void method_schema(struct call *call);
void method_sessions(struct call *call);
void method_status(struct call *call);
void method_rm(struct call *call);
