"""Fails each write to the store in turn: the error is clear, and what was stored stays."""

import ctypes
import itertools
import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

import gpu_packets as gpu
from harness import BUILD, TIMEOUT, Session, simulate
from limited import CAPPED, MIB, ballast, restart, running, sessions, weighted
from live import LiveSession
from stored import records, type_of

STRIDE = int(os.environ.get("FAULT_STRIDE", "13"))
WAYS = ["EIO", "ENOSPC", "short"]
SUMMARY = ("SELECT count(*), sum(dur), sum(utid) FROM thread_state WHERE ts >= {0};"
           "SELECT count(*), sum(dur) FROM gpu_slice WHERE ts >= {0};"
           "SELECT count(*), sum(value) FROM counter WHERE ts >= {0}")


def build_shim(name, folder):
    path = folder / f"{name}.so"
    source = Path(__file__).with_name(f"{name}.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", path, source], check=True)
    return path


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    return build_shim("fail_write", tmp_path_factory.mktemp("shim"))


def summary(daemon, name, since=0):
    return Session(daemon, name).rows(SUMMARY.format(since))


def each_failure(daemon, shim, how, tmp_path, flags=(), stride=STRIDE):
    """Yields with the daemon started, and one write of its run bound to fail, until a run needs
    fewer. Each run has the store as it is now."""
    daemon.stop()
    shutil.copytree(daemon.store, tmp_path / "store")
    for nth in itertools.count(1 + WAYS.index(how) * stride // len(WAYS), stride):
        shutil.rmtree(daemon.store)
        shutil.copytree(tmp_path / "store", daemon.store)
        daemon.log.unlink()
        daemon.flags = flags
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LD_PRELOAD", str(shim))
            patch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
            patch.setenv("FAIL_WRITE", str(nth))
            patch.setenv("FAIL_HOW", how)
            daemon.start()
        yield
        daemon.stop()
        if "injected" not in daemon.log.read_text():
            assert nth > max(stride, 10), "the shim sees too few writes"
            print(f"\n{how}: {nth - 1} writes")
            return


def succeeds(daemon, *arguments):
    done = subprocess.run(daemon.command(*arguments), capture_output=True, timeout=TIMEOUT)
    assert done.returncode == 0 or b"cannot write to the store: " in done.stderr or (
        b"since a write failed; restart gtraced" in done.stderr), done.stderr
    return done.returncode == 0


@pytest.mark.parametrize("how", WAYS)
def test_ingest_pin_and_rm(shim, how, tmp_path):
    path = tmp_path / "new"
    path.write_bytes(simulate("--duration", "300ms"))
    with running() as daemon:
        for name in ("kept", "doomed"):
            daemon.ctl("ingest", path, "--name", name)
        expected = summary(daemon, "kept")
        for _ in each_failure(daemon, shim, how, tmp_path):
            ingested = succeeds(daemon, "ingest", path)
            pinned = succeeds(daemon, "pin", "kept")
            removed = succeeds(daemon, "rm", "doomed")
            assert ingested + pinned + removed == 3 or "injected" in daemon.log.read_text()
            daemon.kill()
            daemon.start()
            held = sessions(daemon)
            assert summary(daemon, "kept") == expected and held["kept"]["pinned"] >= pinned
            if ingested:
                assert held["new"]["state"] == "complete"
            if held.get("new", {}).get("state") == "complete":
                assert summary(daemon, "new") == expected
            elif "new" in held:
                summary(daemon, "new")
            if "doomed" in held:
                assert not removed and summary(daemon, "doomed") == expected


@pytest.mark.parametrize("how", WAYS)
def test_moving_a_horizon_and_shrinking_the_file(daemon, shim, how, tmp_path):
    trace = simulate("--duration", "1s")
    whole = daemon.ingest(trace)
    with running("--max-size", "32M", "--keep-raw") as capped:
        held = capped.ingest(weighted(trace, 17 * MIB))
        for _ in each_failure(capped, shim, how, tmp_path, CAPPED, STRIDE):
            restart(capped)
            start = held.value("SELECT start_ts FROM trace_bounds")
            assert summary(capped, held.name, start) == summary(daemon, whole.name, start)
            assert sessions(capped)[held.name]["duration_ns"] > 300_000_000


def test_a_store_whose_free_pages_are_scattered_goes_on_expiring(daemon, tmp_path):
    trace = simulate("--duration", "3s")
    whole = daemon.ingest(trace)
    with running(*CAPPED) as capped:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LD_PRELOAD", str(build_shim("fragment", tmp_path)))
            patch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
            patch.setenv("FRAGMENTED", str(tmp_path / "now"))
            restart(capped, *CAPPED)
        with LiveSession(capped) as held:
            held.write(*(ballast() for _ in range(80)))
            (tmp_path / "now").touch()
            held.write(weighted(trace, 32 * MIB))
        restart(capped)
        start = held.value("SELECT start_ts FROM trace_bounds")
        assert start > whole.value("SELECT start_ts FROM trace_bounds")
        assert summary(capped, held.name, start) == summary(daemon, whole.name, start)
        capped.ctl("verify")
        capped.stop()
        assert "P" in map(type_of, records(capped.store))
        capped.start()
        capped.ctl("rm", held.name)
        capped.stop()
        assert "P" not in map(type_of, records(capped.store))
        capped.start()


def refusal(daemon):
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in daemon.store.iterdir()}
    command = [BUILD / "gtraced", "--store", daemon.store, "--socket", daemon.socket]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 1, done.stderr
    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns)
                      for path in daemon.store.iterdir()}
    return done.stderr


def test_a_store_of_another_format_is_refused_untouched(own_daemon):
    hash_bytes = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    hash_bytes.restype = ctypes.c_uint32

    def record(version):
        value = struct.pack("<I", version)
        return b"\0\0\0\0F" + value + struct.pack("<I", hash_bytes(value, ctypes.c_size_t(4)))

    own_daemon.stop()
    path = own_daemon.store / "data.mdb"
    path.write_bytes(path.read_bytes().replace(record(1), record(99)))
    assert "has format 99, and this gtraced reads format 1" in refusal(own_daemon)
    (own_daemon.store / "lock.mdb").unlink()
    assert "has format 99" in refusal(own_daemon)


def test_a_damaged_data_file_is_refused_untouched(own_daemon):
    own_daemon.ingest(simulate("--duration", "300ms"))
    own_daemon.stop()
    path = own_daemon.store / "data.mdb"
    whole = path.read_bytes()
    page = os.sysconf("SC_PAGE_SIZE")
    for damaged in (whole[:100], whole[:2 * page], whole[:len(whole) // 2], bytes(len(whole)),
                    whole[:2 * page] + b"\xff" * (len(whole) - 2 * page),
                    whole[:2 * page] + bytes(len(whole) - 2 * page)):
        path.write_bytes(damaged)
        assert "the store is damaged" in refusal(own_daemon)


def test_the_id_of_a_removed_session_is_not_used_again(own_daemon):
    """Else the new session would inherit what is remembered under that id."""
    old = own_daemon.ingest(gpu.gpu_log(1))
    own_daemon.ctl("rm", old.name)
    restart(own_daemon)
    own_daemon.ingest(gpu.gpu_log(1))
    own_daemon.stop()
    assert b"\0\0\0\0S\0\0\0\2" in (own_daemon.store / "data.mdb").read_bytes()
