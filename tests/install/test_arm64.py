"""A store moves between this machine and arm64, which qemu plays."""

import os
import tempfile
from pathlib import Path

import pytest

from programs import BUILD, Programs, run, simulate

ARM64_BUILD = Path(os.environ.get("ARM64_BUILD", "build-arm64")).resolve()
NATIVE = Programs(BUILD)
ARM64 = Programs(ARM64_BUILD, ("/usr/bin/qemu-aarch64", "-L", ARM64_BUILD / "sysroot"))
TABLES = ("sched thread_state thread process track gpu_slice counter args stats "
          "actual_frame_timeline_slice vulkan_memory_allocations").split()


def answers(writer: Programs, reader: Programs, trace: Path) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        with writer.serving(home):
            await_socket(home)
            writer.ctl(home, "ingest", trace)
        with reader.serving(home):
            await_socket(home)
            return {table: reader.ctl(home, "sql", f"SELECT * FROM {table}") for table in TABLES}


def await_socket(home: Path) -> None:
    """Under emulation, the daemon may take longer to load than a client waits."""
    run("timeout", "20", "sh", "-c", "until test -S socket; do sleep 0.05; done", cwd=home)


@pytest.mark.parametrize("writer, reader", [(ARM64, NATIVE), (NATIVE, ARM64)],
                         ids=["from_arm64", "to_arm64"])
def test_every_row_is_the_same(writer: Programs, reader: Programs, tmp_path: Path) -> None:
    trace = simulate(tmp_path / "game.pftrace", "--duration", "5s", "--compress", "zstd")
    expected, found = answers(NATIVE, NATIVE, trace), answers(writer, reader, trace)
    assert all(text.count("\n") > 1 for text in expected.values())
    assert [table for table in TABLES if found[table] != expected[table]] == []
