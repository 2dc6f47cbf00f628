# `make crash-test` kills the daemon KILLS times in the middle of its work, and a few times more over
# traces large enough to fill blocks between commits. SEED varies the choices.

KILLS ?= 1000
SEED  ?= 1

.PHONY: crash-test
crash-test: export PYTHONPATH := tests/e2e
crash-test:
	@+$(call set_up_and_build,test)
	BUILD=$(BUILD) $(PYTHON) tests/crash/kills.py $(KILLS) $(SEED) 800000
	BUILD=$(BUILD) $(PYTHON) tests/crash/kills.py $$(($(KILLS) / 40)) $(SEED) 16000000
