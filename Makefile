# `make` builds gtraced and gtracectl. See the README for `demo`, `test` and `bench`.

VERSION := 0.1.0
BUILD   ?= build
PYTHON  ?= /usr/bin/python3
CFLAGS  ?= -O3 -g -flto=auto

DAEMON_PACKAGES := libuv libprotobuf-c lmdb msgpack sqlite3 libzstd zlib libxxhash
CTL_PACKAGES    := msgpack libedit
SIM_PACKAGES    := libzstd zlib

WARNINGS   := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
ALL_CFLAGS  = -std=gnu11 -D_GNU_SOURCE -DGTRACE_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen \
	$(WARNINGS) $(if $(WERROR),-Werror) $(CPPFLAGS) $(CFLAGS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
link    = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell pkg-config --libs $(1)) -lm -pthread

SCHEMAS   := $(wildcard proto/*.proto)
GENERATED := $(SCHEMAS:%.proto=$(BUILD)/gen/%.pb-c.c)

SHARED_OBJECTS := $(call objects,proto/*.c pipeline/base/error.c pipeline/base/memory.c)
DAEMON_OBJECTS := $(sort $(SHARED_OBJECTS) $(GENERATED:.c=.o) \
	$(call objects,pipeline/*/*.c sinks/*/*.c daemon/*.c daemon/*/*.c))
CTL_OBJECTS    := $(SHARED_OBJECTS) $(call objects,ctl/*.c)
SIM_OBJECTS    := $(call objects,tests/sim/*.c)

.PHONY: all setup demo test bench lint format clean
.SECONDARY: $(GENERATED)

all: $(BUILD)/gtraced $(BUILD)/gtracectl

$(BUILD)/gtraced: $(DAEMON_OBJECTS)
	$(call link,$(DAEMON_PACKAGES))

$(BUILD)/gtracectl: $(CTL_OBJECTS)
	$(call link,$(CTL_PACKAGES))

$(BUILD)/gtrace-sim: $(SIM_OBJECTS)
	$(call link,$(SIM_PACKAGES))

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/gen/%.pb-c.c: %.proto
	@mkdir -p $(@D)
	protoc-c --c_out=$(BUILD)/gen $<

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c
	$(CC) -isystem $(BUILD)/gen $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(DAEMON_OBJECTS:.o=.d) $(CTL_OBJECTS:.o=.d) $(SIM_OBJECTS:.o=.d)
