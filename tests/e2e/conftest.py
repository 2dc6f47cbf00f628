import contextlib
import tempfile

import pytest

from harness import Daemon


@contextlib.contextmanager
def running_daemon():
    # Not pytest's tmp_path, which can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="gtrace-") as folder:
        daemon = Daemon(folder)
        yield daemon
        if daemon.process.returncode is None:
            daemon.stop()


@pytest.fixture(scope="module")
def daemon():
    """Shared by a file's tests, each of which makes its own sessions."""
    with running_daemon() as shared:
        yield shared


@pytest.fixture
def own_daemon():
    """For a test that needs an empty store, or stops the daemon."""
    with running_daemon() as own:
        yield own
