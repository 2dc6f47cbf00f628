# `make crash-test` kills the daemon KILLS times in the middle of its work. SEED repeats a run's choices.

KILLS ?= 1000
SEED  ?= 1

.PHONY: crash-test
crash-test:
	@+$(call set_up_and_build,test)
	BUILD=$(BUILD) PYTHONPATH=tests/e2e $(PYTHON) tests/crash/kills.py $(KILLS) $(SEED)
