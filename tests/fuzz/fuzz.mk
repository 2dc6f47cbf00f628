# libFuzzer targets, under ASan and UBSan. `make fuzz` runs each for FUZZ_SECONDS, and keeps what it
# learns in $(FUZZ_BUILD)/corpus. `make fuzz-short` tries a fixed number of inputs, from the seeds.

FUZZ_BUILD   ?= build-fuzz
FUZZ_SECONDS ?= 120
FUZZ_ALL     := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ         ?= $(FUZZ_ALL)
# clang counts NULL + 0 as a pointer overflow, and loops over empty arrays do that.
FUZZ_CFLAGS  := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined \
	-fno-sanitize=pointer-overflow -fno-sanitize-recover=all -w

.PHONY: fuzz fuzz-short fuzz-build fuzz-programs

fuzz: fuzz-build
	tests/fuzz/run.sh $(FUZZ_BUILD) $(FUZZ_SECONDS) $(FUZZ)

fuzz-short: fuzz-build
	tests/fuzz/run.sh $(FUZZ_BUILD) short $(FUZZ)

fuzz-build:
	@tests/setup.sh build test fuzz
	@$(MAKE) -s -j$(JOBS) $(BUILD)/gtrace-sim
	@$(MAKE) -s -j$(JOBS) fuzz-programs BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='$(FUZZ_CFLAGS)'
	@BUILD=$(BUILD) PYTHONPATH=tests/e2e $(PYTHON) tests/fuzz/seeds.py $(FUZZ_BUILD)

fuzz-programs: $(FUZZ_ALL:%=$(BUILD)/fuzz_%) $(BUILD)/write_blocks

FUZZ_OBJECTS := $(call objects,tests/fuzz/*.c)
.SECONDARY: $(FUZZ_OBJECTS)
-include $(FUZZ_OBJECTS:.o=.d)

# From an archive, each target takes only the code that it can reach.
$(BUILD)/daemon.a: $(filter-out %/daemon/main.o,$(DAEMON_OBJECTS)) $(call objects,tests/fuzz/rig.c)
	rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/daemon.a
	$(call link,$(DAEMON_PACKAGES)) -fsanitize=fuzzer

$(addprefix $(BUILD)/fuzz_,stream views consumer): $(call objects,tests/fuzz/mutate_protobuf.c)

$(BUILD)/write_blocks: $(BUILD)/obj/tests/fuzz/write_blocks.o $(BUILD)/daemon.a
	$(call link,$(DAEMON_PACKAGES))
