"""A program on a pseudo-terminal, as a person would run it."""

import fcntl
import os
import select
import struct
import subprocess
import termios

from harness import TIMEOUT


class Terminal:
    def __init__(self, command, columns=80, stdin=None, **environment):
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        self.process = subprocess.Popen(
            command, stdin=stdin or slave, stdout=slave, stderr=slave, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
            env={**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8", **environment},
        )
        os.close(slave)
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read_more(self):
        assert select.select([self.master], [], [], 20)[0], f"stuck after {self.unread}"
        try:
            self.unread += os.read(self.master, 1 << 16)
        except OSError:
            return False
        return True

    def expect(self, text):
        """Returns what was printed before the text."""
        while text.encode() not in self.unread:
            assert self.read_more(), f"no {text!r} in {self.unread}"
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode().replace("\r\n", "\n")

    def wait_for_editor(self):
        """Keys that come before the line editor has the terminal would be the kernel's to edit."""
        while termios.tcgetattr(self.master)[3] & termios.ICANON:
            assert self.process.poll() is None
            select.select([], [], [], 0.005)

    def finish(self, status=0):
        """Returns the rest of the output."""
        while self.read_more():
            pass
        assert self.process.wait(TIMEOUT) == status, self.unread
        return self.unread.decode().replace("\r\n", "\n")
