"""What a daemon takes of the computer, from /proc."""

import os
import re
import time
from pathlib import Path


def proc_path(daemon, name):
    return Path("/proc", str(daemon.process.pid), name)


def cpu_ticks(daemon):
    fields = proc_path(daemon, "stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def is_idle(daemon):
    before = cpu_ticks(daemon)
    time.sleep(0.15)
    return cpu_ticks(daemon) == before


def anonymous_bytes(daemon):
    return int(re.search(r"RssAnon:\s*(\d+)", proc_path(daemon, "status").read_text())[1]) * 1024


def open_descriptors(daemon):
    return len(os.listdir(proc_path(daemon, "fd")))
