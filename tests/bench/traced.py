"""Perfetto's own traced and traced_probes, recording this kernel."""
import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from processes import Command, run, started, wait_until

TRACEFS_FOLDERS = ("/sys/kernel/tracing", "/sys/kernel/debug/tracing")


def tracefs_is_usable() -> bool:
    return any(os.access(f"{folder}/tracing_on", os.W_OK) for folder in TRACEFS_FOLDERS)


@contextlib.contextmanager
def private_traced(tracebox: str, scratch: Path) -> Iterator[Path]:
    """Yields the consumer socket of a service that offers linux.ftrace."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        consumer = Path(folder, "consumer")
        applet: Command = ["env", f"PERFETTO_CONSUMER_SOCK_NAME={consumer}",
                           f"PERFETTO_PRODUCER_SOCK_NAME={folder}/producer", tracebox]
        with started([*applet, "traced"], stderr=subprocess.DEVNULL):
            wait_until(consumer.exists, "traced to listen")
            with started([*applet, "traced_probes"], stderr=subprocess.DEVNULL):
                wait_until(lambda: "linux.ftrace" in run([*applet, "perfetto", "--query"]),
                           "traced_probes to offer linux.ftrace")
                yield consumer
