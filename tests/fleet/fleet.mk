DAEMON_PACKAGES += libmicrohttpd

.PHONY: test-fleet
test-fleet:
	@+$(call set_up_and_build,test fleet)
	BUILD=$(BUILD) $(PYTHON) -m pytest -q tests/fleet
