"""A session that is fed while the test goes on."""

import subprocess

from harness import TIMEOUT, Session, wait_until


class LiveSession(Session):
    """Leaving its `with` block ends the input, and checks that gtracectl exits with `status`."""

    def __init__(self, daemon, status=0):
        super().__init__(daemon, daemon.new_name())
        self.status = status
        self.process = subprocess.Popen(
            daemon.command("ingest", "-", "--name", self.name),
            stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
        )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.process.kill()
        self.notes = self.process.communicate(timeout=TIMEOUT)[1].decode()
        assert failure or self.process.returncode == self.status, self.notes

    def write(self, *parts):
        self.process.stdin.write(b"".join(parts))
        self.process.stdin.flush()

    def wait_for(self, query, value):
        wait_until(lambda: self.name in [row["name"] for row in self.daemon.records("sessions")])
        wait_until(lambda: self.value(query) == value)


def started(daemon, status=0):
    """A LiveSession that the daemon knows of already."""
    session = LiveSession(daemon, status)
    wait_until(lambda: session.name in [row["name"] for row in daemon.records("sessions")])
    return session
