# `make` builds gtraced and gtracectl. See the README for `demo`, `test` and `bench`, and
# docs/install.md for `install`, `deb` and building for another architecture.

VERSION := 0.1.0
BUILD   ?= build
PYTHON  ?= /usr/bin/python3
JOBS    ?= $(shell nproc)
CFLAGS  ?= -O3 -g -flto=auto

PKG_CONFIG   ?= pkg-config
CC_FOR_BUILD ?= cc

DAEMON_PACKAGES := libuv libprotobuf-c lmdb msgpack sqlite3 libzstd zlib libxxhash libcurl libsystemd
CTL_PACKAGES    := msgpack libedit ncursesw
SIM_PACKAGES    := libzstd zlib

WARNINGS    := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -DGTRACE_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen \
	$(INCLUDES)
ALL_CFLAGS   = $(SOURCE_FLAGS) $(WARNINGS) $(if $(WERROR),-Werror) $(CPPFLAGS) $(CFLAGS)

COMMA           := ,
SOURCE_FOLDERS  := ctl daemon debian docs pipeline proto sinks systemd tests
sources          = $(shell find $(SOURCE_FOLDERS) -name '$(1)')
C_FILES          = $(call sources,*.[ch])
UNTYPED_FOLDERS := tests/crash/ tests/e2e/ tests/fleet/
TYPED_FOLDERS    = $(filter-out $(UNTYPED_FOLDERS),$(sort $(dir $(call sources,*.py))))

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
link    = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs $(1)) -lm -pthread

SCHEMAS   := $(wildcard proto/*.proto)
GENERATED := $(SCHEMAS:%.proto=$(BUILD)/gen/%.pb-c.c)

SHARED_OBJECTS := $(call objects,proto/*.c $(addprefix pipeline/base/,error.c folders.c memory.c quantity.c))
DAEMON_OBJECTS := $(sort $(SHARED_OBJECTS) $(GENERATED:.c=.o) \
	$(call objects,pipeline/*/*.c sinks/*/*.c daemon/*.c daemon/*/*.c))
CTL_OBJECTS    := $(SHARED_OBJECTS) $(call objects,ctl/*.c ctl/*/*.c)
SIM_OBJECTS    := $(call objects,tests/sim/*.c)

.PHONY: all tools demo test test-sanitized bench manuals install uninstall deb lint tidy format clean
.SECONDARY: $(GENERATED)
.DELETE_ON_ERROR:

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

# gtracectl writes its own manual, so a build for another architecture needs one that runs here.
TARGET_MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
ifeq ($(filter-out $(shell uname -m),$(TARGET_MACHINE)),)
NATIVE_CTL := $(BUILD)/gtracectl
all: manuals
else
NATIVE_CTL := $(BUILD)/native/gtracectl
$(NATIVE_CTL): $(BUILD)/gtracectl
	env -u PKG_CONFIG_LIBDIR -u PKG_CONFIG_PATH -u PKG_CONFIG_SYSROOT_DIR $(MAKE) $@ BUILD=$(@D) \
		CC='$(CC_FOR_BUILD)' PKG_CONFIG=pkg-config CFLAGS= CPPFLAGS= LDFLAGS=
endif

manuals: $(BUILD)/gtracectl.1 $(BUILD)/gtraced.8

$(BUILD)/gtracectl.1: docs/man/gtracectl.1.in $(NATIVE_CTL)
	$(NATIVE_CTL) __manual >$@.commands
	sed -e 's/@VERSION@/$(VERSION)/' -e '/^@COMMANDS@$$/{r $@.commands' -e 'd}' $< >$@

$(BUILD)/gtraced.8: docs/man/gtraced.8.in
	@mkdir -p $(@D)
	sed -e 's/@VERSION@/$(VERSION)/' $< >$@

PREFIX      ?= /usr/local
BINDIR      ?= $(PREFIX)/bin
DATADIR     ?= $(PREFIX)/share
SYSCONFDIR  ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc
UNITDIR     ?= $(PREFIX)/lib/systemd/system
USERUNITDIR ?= $(DATADIR)/systemd/user
ZSHDIR      ?= $(DATADIR)/zsh/site-functions
DEFAULTS     = $(DESTDIR)$(SYSCONFDIR)/default/gtraced

# Calls $(1) with the source, the place and the mode of each file, but for the operator's $(DEFAULTS).
define each_installed
	$(call $(1),$(BUILD)/gtraced,$(BINDIR)/gtraced,755)
	$(call $(1),$(BUILD)/gtracectl,$(BINDIR)/gtracectl,755)
	$(call $(1),$(BUILD)/gtracectl.1,$(DATADIR)/man/man1/gtracectl.1,644)
	$(call $(1),$(BUILD)/gtraced.8,$(DATADIR)/man/man8/gtraced.8,644)
	$(call $(1),ctl/reference/completion.bash,$(DATADIR)/bash-completion/completions/gtracectl,644)
	$(call $(1),ctl/reference/completion.bash,$(DATADIR)/bash-completion/completions/gtraced,644)
	$(call $(1),ctl/reference/completion.zsh,$(ZSHDIR)/_gtrace,644)
	$(call $(1),systemd/gtraced.service,$(UNITDIR)/gtraced.service,644)
	$(call $(1),systemd/gtraced.socket,$(UNITDIR)/gtraced.socket,644)
	$(call $(1),systemd/user/gtraced.service,$(USERUNITDIR)/gtraced.service,644)
	$(call $(1),systemd/user/gtraced.socket,$(USERUNITDIR)/gtraced.socket,644)
	$(call $(1),systemd/gtrace.sysusers,$(PREFIX)/lib/sysusers.d/gtrace.conf,644)
endef
install_file = install -D -m $(3) $(1) '$(DESTDIR)$(2)'
remove_file  = rm -f '$(DESTDIR)$(2)'

install: all manuals
	$(call each_installed,install_file)
	sed -i -e 's|=/usr/bin/|=$(BINDIR)/|' -e 's|=-/etc/|=-$(SYSCONFDIR)/|' \
		'$(DESTDIR)$(UNITDIR)/gtraced.service' '$(DESTDIR)$(USERUNITDIR)/gtraced.service'
	test -e '$(DEFAULTS)' || install -D -m 644 systemd/gtraced.default '$(DEFAULTS)'

uninstall:
	$(call each_installed,remove_file)
	if cmp -s systemd/gtraced.default '$(DEFAULTS)'; then rm '$(DEFAULTS)'; fi

# dpkg-buildpackage writes in the sources and beside them, so it gets a copy.
deb:
	@tests/setup.sh build deb
	rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/gtrace
	cp -R Makefile README.md $(SOURCE_FOLDERS) $(BUILD)/deb/gtrace
	cd $(BUILD)/deb/gtrace && env -u MAKEFLAGS -u BUILD -u CFLAGS dpkg-buildpackage -b --no-sign -J$(JOBS)
	cp $(BUILD)/deb/gtrace_$(VERSION)_*.deb $(BUILD)

tools: all $(BUILD)/gtrace-sim

# These install what they need first, so they build in a second make.
set_up_and_build = tests/setup.sh build $(1) && $(MAKE) --no-print-directory -j$(JOBS) tools

demo:
	@+$(call set_up_and_build)
	@BUILD=$(BUILD) tests/demo.sh

test:
	@+$(call set_up_and_build,test)
	BUILD=$(BUILD) $(PYTHON) -m pytest -q -n $(JOBS) --dist loadfile tests/e2e

SANITIZERS ?= address,undefined
test-sanitized:
	TSAN_OPTIONS=suppressions=$(CURDIR)/tests/e2e/tsan.supp \
	$(MAKE) test BUILD=build-sanitized/$(firstword $(subst $(COMMA), ,$(SANITIZERS))) \
		CFLAGS='-O1 -g -fsanitize=$(SANITIZERS) -fno-sanitize-recover=all'

bench:
	@+$(call set_up_and_build,test)
	BUILD=$(BUILD) $(PYTHON) tests/bench/bench.py $(BENCH)

lint:
	@tests/setup.sh build test lint
	@clang-format --dry-run --Werror $(C_FILES)
	@$(PYTHON) -m flake8 $(call sources,*.py)
	shellcheck .ci/run $(call sources,*.sh) $(call sources,*.bash)
	@$(MAKE) --no-print-directory -j$(JOBS) -k $(TYPED_FOLDERS:%/=mypy/%) tidy

# Each folder is a program of its own, and may call the end-to-end tests' helpers, which have no types.
mypy/%:
	MYPYPATH=tests/e2e $(PYTHON) -m mypy --strict --allow-untyped-calls --follow-imports=silent \
		--cache-dir $(BUILD)/$@ $*/*.py

tidy: $(patsubst %,tidy/%,$(filter %.c,$(C_FILES)))

# How far the analyzer follows each function. Its own default, 225000, takes five times as long.
ANALYZER_NODES ?= 30000

tidy/%: | $(GENERATED)
	@clang-tidy --quiet $* -- $(SOURCE_FLAGS) \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES) 2>/dev/null

format:
	@clang-format -i $(C_FILES)

clean:
	rm -rf $(BUILD)

# Rules that belong to one folder.
include $(wildcard ctl/*/*.mk tests/*/*.mk)

# This comes after those, which add packages.
INCLUDES := $(shell $(PKG_CONFIG) --silence-errors --cflags-only-I $(DAEMON_PACKAGES) $(CTL_PACKAGES))

-include $(DAEMON_OBJECTS:.o=.d) $(CTL_OBJECTS:.o=.d) $(SIM_OBJECTS:.o=.d)
