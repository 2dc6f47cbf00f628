/* What a traced sends to a recording. The input is a message, so that it can be mutated as one: its
 * field 1 is a frame, to be sent after its size, and any other field is sent as it is. */
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/attach/presets.h"
#include "daemon/attach/recording.h"
#include "daemon/sources/address.h"
#include "pipeline/decode/wire.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/rig.h"

static char *target;
static int listener;

static void *be_traced(void *script)
{
	const struct buffer *bytes = script;
	int peer = accept(listener, NULL, NULL);
	CHECK(peer >= 0);
	send(peer, bytes->data, bytes->size, MSG_NOSIGNAL);
	shutdown(peer, SHUT_WR);
	for (char ignored[4096]; read(peer, ignored, sizeof(ignored)) > 0;)
		;
	close(peer);
	return NULL;
}

static void listen_in_own_folder(void)
{
	struct address address;
	struct error error = { 0 };
	target = xasprintf("unix:%s/traced", rig_service()->store->folder);
	CHECK(address_parse(target, &address, &error) == 0);
	listener = socket(AF_UNIX, SOCK_STREAM, 0);
	CHECK(bind(listener, (struct sockaddr *)&address.socket, address.size) == 0);
	CHECK(listen(listener, 1) == 0);
}

static void on_begin(void *context, struct bytes session, struct bytes notes, struct error *error)
{
	(void)context, (void)session, (void)notes, (void)error;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!target)
		listen_in_own_folder();
	struct buffer script = { 0 };
	struct bytes input = bytes_of(data, size);
	for (struct field field; wire_take(&input, &field);) {
		if (field.type != WIRE_BYTES)
			continue;
		uint32_t frame_size = (uint32_t)bytes_size(field.bytes);
		buffer_append(&script, &frame_size, field.number == 1 ? sizeof(frame_size) : 0);
		buffer_append(&script, field.bytes.at, frame_size);
	}
	buffer_append(&script, input.at, bytes_size(input));

	pthread_t traced;
	CHECK(pthread_create(&traced, NULL, be_traced, &script) == 0);
	Stored__Attachment settings = STORED__ATTACHMENT__INIT;
	settings.name = "device";
	settings.target = target;
	settings.presets = ALL_PRESETS;
	recording_run(
		&(struct recording_request){ .sources = &rig_service()->sources,
	                                     .settings = &settings,
	                                     .flushes = &(struct flushes){ .wanted = size % 2 },
	                                     .stop_fd = -1,
	                                     .on_begin = on_begin },
		&(struct error){ 0 });
	pthread_join(traced, NULL);
	free(settings.first_offer.data);
	buffer_done(&script);
	rig_check_and_remove_sessions();
	return 0;
}
