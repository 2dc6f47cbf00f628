.PHONY: soak faults

# A simulated day through a 1 GB cap. SOAK=--help lists the options.
soak:
	@+$(call set_up_and_build,test)
	BUILD=$(BUILD) $(PYTHON) tests/soak/soak.py $(SOAK)

# `make test` fails only some of the store's writes; this fails each.
faults:
	@+$(call set_up_and_build,test)
	BUILD=$(BUILD) FAULT_STRIDE=1 $(PYTHON) -m pytest -q -s tests/e2e/test_failing_writes.py
