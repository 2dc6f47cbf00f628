import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "e2e"))

from clickhouse import Server, free_port  # noqa: E402
from harness import Daemon  # noqa: E402
from rigs import Database  # noqa: E402


@pytest.fixture(scope="session")
def shards():
    """The two servers of the cluster `lab`."""
    ports = [free_port(), free_port()]
    # They make a great many small files, which a disk can take a minute to delete.
    memory = "/dev/shm" if shutil.disk_usage("/dev/shm").free > 4 * 2**30 else None
    with (tempfile.TemporaryDirectory(prefix="gtrace-", dir=memory) as folder,
          Server(Path(folder, "a"), ports[0], ports) as first,
          Server(Path(folder, "b"), ports[1], ports) as second):
        yield first, second


@pytest.fixture
def database(shards, request):
    """One of the test's own, on one server. It does not exist yet."""
    return Database(shards[0], f"test{abs(hash(request.node.nodeid))}")


@pytest.fixture
def rig():
    """Starts a daemon with the given flags."""
    with contextlib.ExitStack() as stack:
        def start(*flags):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="gtrace-"))
            daemon = Daemon(folder, "--commit-interval", "10ms", *flags)
            stack.callback(lambda: daemon.process.returncode is None and daemon.stop())
            return daemon
        yield start
