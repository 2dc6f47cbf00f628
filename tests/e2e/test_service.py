"""gtraced as a service. The tests stand where systemd would, at the other end of its protocols."""

import contextlib
import ctypes
import os
import queue
import socket
import stat
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

from gpu_packets import gpu_log
from harness import BUILD, TIMEOUT, Daemon, Session, wait_until
from live import LiveSession

COUNT = "SELECT count(*) FROM gpu_slice"


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="gtrace-") as name:
        yield Path(name)


class Supervised(Daemon):
    """Has a notification socket and a watchdog, and may be started through `launcher`."""

    def __init__(self, folder, *flags, launcher=()):
        self.launcher = launcher
        self.notifications = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.notifications.bind(str(folder / "notify"))
        self.heard = queue.Queue()
        # The daemon's loop would wait once a few notifications were unread.
        self.listener = threading.Thread(target=self.listen, daemon=True)
        self.listener.start()
        super().__init__(folder, *flags)

    def listen(self):
        while notification := self.notifications.recv(4096):
            self.heard.put(notification.decode())

    def start(self):
        command = [*self.launcher, BUILD / "gtraced", "--store", self.store, *self.flags]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log, env={
                **os.environ, "NOTIFY_SOCKET": str(self.folder / "notify"),
                "WATCHDOG_USEC": "200000", "GTRACE_SOCKET": str(self.socket),
            })

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.notifications.shutdown(socket.SHUT_RD)
        self.listener.join()
        self.notifications.close()

    def hear(self, seconds):
        with contextlib.suppress(queue.Empty):
            return self.heard.get(timeout=seconds)
        return ""

    def await_notification(self, start):
        deadline = time.monotonic() + 60
        while not (notification := self.hear(1)).startswith(start):
            assert time.monotonic() < deadline, self.log.read_text()
        return notification


def activator(*paths):
    listens = [f"--listen={path}" for path in paths]
    kept = ["NOTIFY_SOCKET", "WATCHDOG_USEC", "GTRACE_SOCKET"]
    return ["systemd-socket-activate", *listens, *(f"--setenv={name}" for name in kept)]


def test_ready_means_that_every_socket_listens(folder):
    with Supervised(folder, "--listen", f"unix:{folder}/traces") as daemon:
        assert daemon.hear(TIMEOUT) == "READY=1"
        for path in daemon.socket, folder / "traces":
            with socket.socket(socket.AF_UNIX) as probe:
                probe.connect(str(path))
        daemon.process.terminate()
        daemon.await_notification("STOPPING=1")
        assert daemon.process.wait(TIMEOUT) == 0


def test_a_failure_to_start_is_the_status_and_never_ready(folder):
    with Supervised(folder, "--watch", folder / "absent") as daemon:
        assert daemon.process.wait(TIMEOUT) == 1
        notification = daemon.hear(TIMEOUT)
        assert notification.startswith("STATUS=") and "absent" in notification
        assert daemon.hear(0.1) == "" and not daemon.socket.exists()


def test_the_status_follows_the_sources(folder):
    with Supervised(folder) as daemon:
        assert daemon.await_notification("STATUS") == "STATUS=Idle: sources=0 sessions=0"
        with LiveSession(daemon) as live:
            live.write(gpu_log(10))
            daemon.await_notification("STATUS=Recording: sources=1 sessions=1")
        daemon.await_notification("STATUS=Idle: sources=0 sessions=1")


@contextlib.contextmanager
def write_lock_held(store):
    """LMDB admits one writer among all processes, so the daemon's waits for as long as we like."""
    lmdb = ctypes.CDLL("liblmdb.so.0")
    environment, transaction = ctypes.c_void_p(), ctypes.c_void_p()
    assert lmdb.mdb_env_create(ctypes.byref(environment)) == 0
    assert lmdb.mdb_env_open(environment, bytes(store), 0, 0o600) == 0
    assert lmdb.mdb_txn_begin(environment, None, 0, ctypes.byref(transaction)) == 0
    try:
        yield
    finally:
        lmdb.mdb_txn_abort(transaction)
        lmdb.mdb_env_close(environment)


def test_the_watchdog_is_pinged_only_while_the_writer_works(folder):
    with Supervised(folder) as daemon:
        for _ in range(3):
            daemon.await_notification("WATCHDOG=1")
        with LiveSession(daemon) as live:
            live.write(gpu_log(5))
            live.wait_for(COUNT, 1)  # after which the writer has let go of the lock
            with write_lock_held(daemon.store):
                live.write(gpu_log(10))
                daemon.await_notification("STATUS=The store's writer is stuck")
                assert daemon.hear(0.5) == ""
        daemon.await_notification("WATCHDOG=1")
        assert live.value(COUNT) == 2
        daemon.stop()


def test_the_first_client_activates_the_daemon_and_the_socket_outlives_it(folder):
    unused = folder / "unused.sock"
    with Supervised(folder, "--socket", unused, launcher=activator(folder / "ctl.sock")) as daemon:
        wait_until(daemon.socket.exists)
        assert not daemon.store.exists()
        assert daemon.ingest(gpu_log(10)).value(COUNT) == 1
        assert daemon.hear(TIMEOUT) == "READY=1"
        assert f"socket={daemon.socket}" in daemon.log.read_text() and not unused.exists()
        daemon.stop()
        assert daemon.socket.exists()


def test_a_socket_that_would_go_unanswered_is_refused(folder):
    with Supervised(folder, launcher=activator(folder / "ctl.sock", folder / "other")) as daemon:
        wait_until((folder / "other").exists)
        daemon.ctl("status", status=1)
        assert daemon.process.wait(TIMEOUT) == 1 and "one ListenStream=" in daemon.log.read_text()


@pytest.mark.parametrize("is_journal, start", [(True, "<3>--max-size"), (False, "gtraced: error:")])
def test_lines_carry_a_priority_only_in_the_journal(folder, is_journal, start):
    with (folder / "log").open("w") as log:
        file = os.fstat(log.fileno())
        stream = f"{file.st_dev}:{file.st_ino + (not is_journal)}"
        subprocess.run([BUILD / "gtraced", "--max-size", "big"], stderr=log,
                       env={**os.environ, "JOURNAL_STREAM": stream})
    assert (folder / "log").read_text().startswith(start)


def test_sigterm_stores_what_has_not_been_committed(folder):
    daemon = Daemon(folder, "--commit-interval", "60m", "--listen", f"unix:{folder}/traces")
    with socket.socket(socket.AF_UNIX) as device:
        device.connect(str(folder / "traces"))
        device.sendall(gpu_log(1))
        wait_until(lambda: daemon.records("sessions"))
        device.sendall(b"".join(gpu_log(ts) for ts in range(2, 1001)))
        daemon.stop()
    daemon.start()
    assert Session(daemon, "traces").value(COUNT) == 1000
    daemon.stop()


def test_a_client_may_start_before_its_daemon(folder):
    command = [BUILD / "gtracectl", "--socket", folder / "ctl.sock", "sessions", "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        wait_until(lambda: ") S " in Path(f"/proc/{client.pid}/stat").read_text())
        with Supervised(folder):
            assert client.communicate(timeout=TIMEOUT)[0] == b"[]\n"


def test_clients_wait_while_the_store_opens(folder):
    daemon = Daemon(folder)
    daemon.stop()
    with contextlib.ExitStack() as stack:
        with write_lock_held(daemon.store):
            slow = stack.enter_context(Supervised(folder))
            wait_until(slow.socket.exists)
            client = subprocess.Popen(slow.command("status"), stdout=subprocess.DEVNULL)
            assert slow.hear(1.2) == "" and client.poll() is None
        assert client.wait(TIMEOUT) == 0


@pytest.mark.parametrize("folder_mode, mode", [(0o755, 0o700), (0o2755, 0o660)])
def test_only_a_group_folder_shares_a_trace_socket(folder, folder_mode, mode):
    folder.chmod(folder_mode)
    daemon = Daemon(folder, "--listen", f"unix:{folder}/traces")
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder / "traces", daemon.socket)]
    daemon.stop()
    assert modes == [mode, 0o700]


def test_a_control_socket_without_permissions_is_refused(folder):
    with Supervised(folder, "--socket", f"@{folder}") as daemon:
        assert daemon.process.wait(TIMEOUT) == 1 and "every user" in daemon.log.read_text()
