# `make` builds gtraced and gtracectl. See the README for `demo`, `test` and `bench`.

VERSION := 0.1.0
BUILD   ?= build
PYTHON  ?= /usr/bin/python3
JOBS    ?= $(shell nproc)
CFLAGS  ?= -O3 -g -flto=auto

DAEMON_PACKAGES := libuv libprotobuf-c lmdb msgpack sqlite3 libzstd zlib libxxhash libcurl libsystemd
CTL_PACKAGES    := msgpack libedit ncursesw
SIM_PACKAGES    := libzstd zlib

WARNINGS    := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -DGTRACE_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen
ALL_CFLAGS   = $(SOURCE_FLAGS) $(WARNINGS) $(if $(WERROR),-Werror) $(CPPFLAGS) $(CFLAGS)

COMMA   := ,
C_FILES  = $(shell find ctl daemon pipeline proto sinks tests -name '*.[ch]')

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
link    = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell pkg-config --libs $(1)) -lm -pthread

SCHEMAS   := $(wildcard proto/*.proto)
GENERATED := $(SCHEMAS:%.proto=$(BUILD)/gen/%.pb-c.c)

SHARED_OBJECTS := $(call objects,proto/*.c $(addprefix pipeline/base/,error.c folders.c memory.c quantity.c))
DAEMON_OBJECTS := $(sort $(SHARED_OBJECTS) $(GENERATED:.c=.o) \
	$(call objects,pipeline/*/*.c sinks/*/*.c daemon/*.c daemon/*/*.c))
CTL_OBJECTS    := $(SHARED_OBJECTS) $(call objects,ctl/*.c ctl/*/*.c)
SIM_OBJECTS    := $(call objects,tests/sim/*.c)

.PHONY: all tools demo test test-sanitized bench lint tidy format clean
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

tools: all $(BUILD)/gtrace-sim

# These install what they need first, so they build in a second make.
set_up_and_build = tests/setup.sh build $(1) && $(MAKE) --no-print-directory -j$(JOBS) tools

demo:
	@+$(call set_up_and_build)
	@BUILD=$(BUILD) tests/demo.sh

test:
	@+$(call set_up_and_build,test)
	BUILD=$(BUILD) $(PYTHON) -m pytest -q tests/e2e

SANITIZERS ?= address,undefined
test-sanitized:
	$(MAKE) test BUILD=build-sanitized/$(firstword $(subst $(COMMA), ,$(SANITIZERS))) \
		CFLAGS='-O1 -g -fsanitize=$(SANITIZERS) -fno-sanitize-recover=all'

bench:
	@+$(call set_up_and_build,test)
	BUILD=$(BUILD) $(PYTHON) tests/bench/bench.py $(BENCH)

lint:
	@tests/setup.sh build test lint
	clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m flake8 tests
	$(PYTHON) -m mypy --strict tests/bench
	shellcheck .ci/run tests/*.sh
	@$(MAKE) --no-print-directory -j$(JOBS) -k tidy

tidy: $(patsubst %,tidy/%,$(filter %.c,$(C_FILES)))

tidy/%: | $(GENERATED)
	@clang-tidy --quiet $* -- $(SOURCE_FLAGS) 2>/dev/null

format:
	clang-format -i $(C_FILES)

clean:
	rm -rf $(BUILD)

# Rules that belong to one folder.
include $(wildcard ctl/*/*.mk tests/*/*.mk)

-include $(DAEMON_OBJECTS:.o=.d) $(CTL_OBJECTS:.o=.d) $(SIM_OBJECTS:.o=.d)
