.PHONY: test-install test-arm64

# Tests what is committed, in temporary folders.
test-install:
	@+$(call set_up_and_build,test deb install)
	BUILD=$(BUILD) $(PYTHON) -m pytest -q tests/install/test_install.py

ARM64_BUILD ?= build-arm64
SYSROOT      = $(abspath $(ARM64_BUILD))/sysroot

# A store's map is as large as its disk, and qemu can map little, so the test gets a small disk.
test-arm64:
	@+$(call set_up_and_build,test cross)
	test -d $(SYSROOT) || tests/install/sysroot.sh arm64 $(SYSROOT)
	PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(SYSROOT)/usr/share/pkgconfig \
		$(MAKE) -s -j$(JOBS) BUILD=$(ARM64_BUILD) CC='aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)'
	BUILD=$(BUILD) ARM64_BUILD=$(ARM64_BUILD) TMPDIR=/dev/shm unshare --map-root-user --mount sh -c \
		'mount -t tmpfs -o size=1G none /dev/shm && $(PYTHON) -m pytest -q tests/install/test_arm64.py'
