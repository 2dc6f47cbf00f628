#include "daemon/control/answer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "pipeline/base/time.h"

#define BATCH_SIZE (64 * KIB)
#define MAX_SPOOL_SIZE ((off_t)4 << 30)
/* A client that is merely busy is back within this time. */
#define PATIENCE_MS 50

static int append(void *buffer, const char *data, size_t size)
{
	buffer_append(buffer, data, size);
	return 0;
}

void answer_init(struct answer *answer, int socket, const char *folder)
{
	*answer = (struct answer){ .socket = socket, .folder = folder, .spool = -1 };
	msgpack_packer_init(&answer->out_packer, &answer->out, append);
	msgpack_packer_init(&answer->row_packer, &answer->rows, append);
}

static void close_spool(struct answer *answer)
{
	if (answer->spool >= 0)
		close(answer->spool);
	answer->spool = -1;
	answer->spool_written = answer->spool_sent = 0;
}

void answer_done(struct answer *answer)
{
	close_spool(answer);
	buffer_done(&answer->out);
	buffer_done(&answer->rows);
}

static bool wait_for_client(struct answer *answer, int timeout_ms)
{
	answer->waiting_since = monotonic_ns();
	int n_ready = poll(&(struct pollfd){ answer->socket, POLLOUT, 0 }, 1, timeout_ms);
	answer->waited_ns += monotonic_ns() - answer->waiting_since;
	answer->waiting_since = 0;
	return n_ready != 0;
}

/* Returns how much the client took before `timeout_ms` passed without progress. */
static size_t send_some(struct answer *answer, struct bytes bytes, int timeout_ms)
{
	size_t sent = 0;
	answer->has_sent |= bytes_size(bytes) > 0;
	while (sent < bytes_size(bytes) && !answer->has_failed) {
		ssize_t size = send(answer->socket, bytes.at + sent, bytes_size(bytes) - sent,
		                    MSG_DONTWAIT | MSG_NOSIGNAL);
		if (size >= 0)
			sent += (size_t)size;
		else if (errno != EAGAIN && errno != EINTR)
			answer->has_failed = true;
		else if (!wait_for_client(answer, timeout_ms))
			break;
	}
	return sent;
}

static void send_spool(struct answer *answer, int timeout_ms)
{
	uint8_t piece[BATCH_SIZE];
	while (answer->spool_sent < answer->spool_written && !answer->has_failed) {
		size_t wanted =
			MIN(sizeof(piece), (size_t)(answer->spool_written - answer->spool_sent));
		answer->has_failed =
			pread(answer->spool, piece, wanted, answer->spool_sent) != (ssize_t)wanted;
		size_t sent = send_some(answer, bytes_of(piece, wanted), timeout_ms);
		answer->spool_sent += (off_t)sent;
		if (sent < wanted)
			return;
	}
	close_spool(answer);
}

static void send_out(struct answer *answer, int timeout_ms)
{
	send_spool(answer, timeout_ms < 0 ? -1 : 0);
	if (answer->spool < 0)
		buffer_drop_front(&answer->out,
		                  send_some(answer, buffer_bytes(&answer->out), timeout_ms));
	if (answer->has_failed)
		answer->out.size = 0;
}

/* A reader of the store that waits makes the store grow, so the answer waits on disk instead. */
static void send_or_spool(struct answer *answer)
{
	if (answer->is_held)
		return;
	send_out(answer, PATIENCE_MS);
	if (answer->out.size == 0 || answer->is_spool_full)
		return;
	if (!answer->may_wait || answer->may_wait(answer->context)) {
		send_out(answer, -1);
		return;
	}
	if (answer->spool < 0)
		answer->spool = open(answer->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	answer->is_spool_full = answer->spool_written > MAX_SPOOL_SIZE ||
	                        pwrite(answer->spool, answer->out.data, answer->out.size,
	                               answer->spool_written) != (ssize_t)answer->out.size;
	if (!answer->is_spool_full) {
		answer->spool_written += (off_t)answer->out.size;
		answer->out.size = 0;
	}
}

static void pack_notification_head(struct answer *answer, const char *name, size_t n_other_keys)
{
	msgpack_packer *packer = &answer->out_packer;
	msgpack_pack_array(packer, 3);
	msgpack_pack_int(packer, CONTROL_NOTIFICATION);
	control_pack_string(packer, name);
	msgpack_pack_array(packer, 1);
	msgpack_pack_map(packer, n_other_keys + 1);
	control_pack_string(packer, "request");
	msgpack_pack_uint32(packer, answer->request);
}

static void end_batch(struct answer *answer)
{
	if (answer->n_rows == 0)
		return;
	pack_notification_head(answer, "rows", 1);
	control_pack_string(&answer->out_packer, "rows");
	msgpack_pack_array(&answer->out_packer, answer->n_rows);
	buffer_append(&answer->out, answer->rows.data, answer->rows.size);
	answer->n_rows = answer->rows.size = 0;
}

static msgpack_packer *start_notification(struct answer *answer, const char *name,
                                          size_t n_other_keys)
{
	end_batch(answer);
	if (answer->out.size >= BATCH_SIZE)
		send_or_spool(answer);
	pack_notification_head(answer, name, n_other_keys);
	return &answer->out_packer;
}

static void pack_optional_string(msgpack_packer *packer, const char *string)
{
	if (string)
		control_pack_string(packer, string);
	else
		msgpack_pack_nil(packer);
}

static void pack_optional_int(msgpack_packer *packer, int64_t value)
{
	if (value != NULL_INT)
		msgpack_pack_int64(packer, value);
	else
		msgpack_pack_nil(packer);
}

void answer_table(struct answer *answer, const struct answer_column *columns, size_t count)
{
	msgpack_packer *packer = start_notification(answer, "columns", 2);
	control_pack_string(packer, "names");
	msgpack_pack_array(packer, count);
	for (size_t i = 0; i < count; i++)
		control_pack_string(packer, columns[i].name);
	control_pack_string(packer, "units");
	msgpack_pack_array(packer, count);
	for (size_t i = 0; i < count; i++)
		pack_optional_string(packer, columns[i].unit);
	answer->n_columns = count;
}

void answer_row(struct answer *answer)
{
	if (answer->rows.size >= BATCH_SIZE) {
		end_batch(answer);
		send_or_spool(answer);
	}
	answer->n_rows++;
	answer->row_start = answer->rows.size;
	msgpack_pack_array(&answer->row_packer, answer->n_columns);
}

void answer_drop_row(struct answer *answer)
{
	answer->n_rows--;
	answer->rows.size = answer->row_start;
}

void answer_null(struct answer *answer)
{
	msgpack_pack_nil(&answer->row_packer);
}

void answer_exact_int(struct answer *answer, int64_t value)
{
	msgpack_pack_int64(&answer->row_packer, value);
}

void answer_real(struct answer *answer, double value)
{
	msgpack_pack_double(&answer->row_packer, value);
}

void answer_bytes(struct answer *answer, struct bytes text)
{
	msgpack_pack_str_with_body(&answer->row_packer, text.at, bytes_size(text));
}

void answer_blob(struct answer *answer, struct bytes blob)
{
	msgpack_pack_bin_with_body(&answer->row_packer, blob.at, bytes_size(blob));
}

void answer_int(struct answer *answer, int64_t value)
{
	pack_optional_int(&answer->row_packer, value);
}

void answer_text(struct answer *answer, const struct text *text)
{
	if (text)
		answer_bytes(answer, text_bytes(text));
	else
		answer_null(answer);
}

void answer_string(struct answer *answer, const char *string)
{
	pack_optional_string(&answer->row_packer, string);
}

void answer_note(struct answer *answer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);
	msgpack_packer *packer = start_notification(answer, "note", 1);
	control_pack_string(packer, "text");
	control_pack_string(packer, text);
	free(text);
}

void answer_progress(struct answer *answer, int64_t bytes, int64_t total, int64_t packets)
{
	if (answer->out.size == 0) {
		msgpack_packer *packer = start_notification(answer, "progress", 3);
		control_pack_string(packer, "bytes");
		msgpack_pack_int64(packer, bytes);
		control_pack_string(packer, "total");
		pack_optional_int(packer, total);
		control_pack_string(packer, "packets");
		msgpack_pack_int64(packer, packets);
	}
	send_out(answer, 0);
}

static msgpack_packer *start_response(struct answer *answer)
{
	end_batch(answer);
	msgpack_pack_array(&answer->out_packer, 4);
	msgpack_pack_int(&answer->out_packer, CONTROL_RESPONSE);
	msgpack_pack_uint32(&answer->out_packer, answer->request);
	return &answer->out_packer;
}

msgpack_packer *answer_result(struct answer *answer)
{
	msgpack_packer *packer = start_response(answer);
	msgpack_pack_nil(packer);
	return packer;
}

static const char *code_name(int code)
{
	switch (code) {
	case -EINVAL:
		return "usage";
	case -ENOENT:
		return "not_found";
	case -EEXIST:
		return "exists";
	case -ECANCELED:
		return "cancelled";
	default:
		return "failed";
	}
}

void answer_error(struct answer *answer, const struct error *error)
{
	if (answer->takes_failure && answer->takes_failure(answer, error))
		return;
	const char *reason = error->code == -ECANCELED ? answer->cancelled_because : NULL;
	msgpack_packer *packer = start_response(answer);
	msgpack_pack_map(packer, 2);
	control_pack_string(packer, "code");
	control_pack_string(packer, reason ? "timeout" : code_name(error->code));
	control_pack_string(packer, "message");
	control_pack_string(packer, reason ? reason : error->message);
	msgpack_pack_nil(packer);
}

bool answer_take_back(struct answer *answer)
{
	if (!answer->has_sent)
		answer->n_rows = answer->rows.size = answer->out.size = 0;
	return !answer->has_sent;
}

void answer_hold(struct answer *answer)
{
	answer->is_held = true;
}

size_t answer_unsent_size(const struct answer *answer)
{
	return answer->out.size + answer->rows.size;
}

void answer_flush(struct answer *answer)
{
	end_batch(answer);
	answer->is_held = false;
	send_out(answer, -1);
	answer->is_spool_full = false;
}
