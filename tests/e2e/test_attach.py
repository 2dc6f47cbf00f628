"""Attaching to a live traced, staying attached, and saying why not."""

import socket
import subprocess

import pytest

from devices import Peer, ScriptedTraced, decode, frame, simulated
from harness import BUILD, TIMEOUT, Session, wait_until
from wire import message

ADB_VARIABLES = (
    "ANDROID_SERIAL", "ADB_SERVER_SOCKET", "ANDROID_ADB_SERVER_ADDRESS", "ANDROID_ADB_SERVER_PORT",
)
LAST_WORDS = message(f8=9, f10=1, f63=message(f1=3, f2="tag", f3="last words"))


@pytest.fixture(autouse=True)
def no_adb_environment(monkeypatch):
    for name in ADB_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def attachments(daemon):
    return {row["name"]: row for row in daemon.records("status") if "attempts" in row}


def states(daemon):
    return {row["name"]: row["state"] for row in daemon.records("sessions")}


def wait_for_session(daemon, attachment, name):
    wait_until(lambda: attachments(daemon)[attachment]["session"] == name)
    wait_until(lambda: Session(daemon, name).value("SELECT count(*) FROM sched") > 0)


def has_last_words(daemon, name):
    query = "SELECT count(*) FROM args WHERE string_value = 'last words'"
    return Session(daemon, name).value(query) > 0


def refusal(daemon, *arguments, status=1):
    """The message of an attach that fails, which must leave nothing behind."""
    before = states(daemon)
    complaint = daemon.ctl("attach", *arguments, status=status).stderr
    assert attachments(daemon) == {} and states(daemon) == before
    return complaint


def test_records_all_that_the_phone_sends(daemon, tmp_path):
    copy = tmp_path / "copy"
    with simulated("--traced", f"unix:{daemon.folder}/phone.sock", "-o", copy) as target:
        (row,) = daemon.records("attach", target, "--label", "rig=7", "--keep-raw")
        assert (row["name"], row["state"], row["session"]) == ("phone", "recording", "phone")
        live = Session(daemon, "phone")
        tables = "sched gpu_slice counter vulkan_memory_allocations actual_frame_timeline_slice"
        for table in tables.split():
            wait_until(lambda: live.value(f"SELECT count(*) FROM {table}") > 0)
        (ended,) = daemon.records("detach")
    assert (ended["state"], ended["labels"], ended["origin"]) == ("complete", "rig=7", target)
    assert ended["packets"] == len(decode(copy.read_bytes())[1])
    query = "SELECT ts, dur, cpu FROM sched ORDER BY ts, cpu"
    assert live.rows(query) == daemon.ingest(copy.read_bytes()).rows(query)


def test_detach_collects_the_tail(daemon):
    with ScriptedTraced(tail=LAST_WORDS) as traced:
        daemon.ctl("attach", traced.target, "--name", "tail", "--period", "1m")
        assert not has_last_words(daemon, "tail")
        daemon.ctl("detach", "tail")
    assert has_last_words(daemon, "tail")
    assert traced.calls[-4:] == ["Flush", "DisableTracing", "ReadBuffers", "FreeBuffers"]


def test_reads_go_on_while_a_flush_is_unanswered(daemon):
    with ScriptedTraced() as traced:
        daemon.ctl("attach", traced.target, "--period", "10ms")
        traced.answers_flushes = False
        traced.calls.clear()
        wait_until(lambda: traced.calls.count("ReadBuffers") > 5)
        assert traced.calls.count("Flush") <= 1
        traced.answers_flushes = True
        assert daemon.records("detach", traced.target)[0]["state"] == "complete"


def test_a_lost_device_is_attached_again(own_daemon):
    target = f"unix:{own_daemon.folder}/phone.sock"
    with simulated("--traced", target):
        own_daemon.ctl("attach", target, "--preset", "sched")
        wait_for_session(own_daemon, "phone", "phone")
    wait_until(lambda: "cannot connect" in (attachments(own_daemon)["phone"]["last_error"] or ""))
    assert attachments(own_daemon)["phone"]["state"] == "retrying"
    assert states(own_daemon) == {"phone": "interrupted"}
    (own_daemon.folder / "phone.sock").unlink()
    with simulated("--traced", target):
        wait_for_session(own_daemon, "phone", "phone-2")
        assert Session(own_daemon, "phone-2").value("SELECT count(*) FROM gpu_slice") == 0
        own_daemon.ctl("detach", "phone-2")


def test_survives_restarts_until_detached(own_daemon):
    with ScriptedTraced(tail=LAST_WORDS) as traced:
        own_daemon.ctl("attach", traced.target, "--name", "rig", "--preset", "gpu")
        own_daemon.stop()
        own_daemon.start()
        assert has_last_words(own_daemon, "rig")
        wait_until(lambda: "rig-2" in states(own_daemon))
        wait_until(lambda: Session(own_daemon, "rig-2").value("SELECT count(*) FROM args") > 0)
        own_daemon.kill()
        own_daemon.start()
        wait_until(lambda: "rig-3" in states(own_daemon))
        assert states(own_daemon) == {"rig": "complete", "rig-2": "interrupted", "rig-3": "live"}
        assert len(traced.configs) == 3 and len(set(traced.configs)) == 1
        own_daemon.ctl("detach")
        own_daemon.stop()
        own_daemon.start()
        assert attachments(own_daemon) == {}


def test_duration_ends_it_for_good(own_daemon):
    with ScriptedTraced(tail=LAST_WORDS) as traced:
        own_daemon.ctl("attach", traced.target, "--name", "short", "--duration", "200ms")
        wait_until(lambda: attachments(own_daemon) == {})
        own_daemon.stop()
        own_daemon.start()
        assert attachments(own_daemon) == {} and states(own_daemon) == {"short": "complete"}
        assert has_last_words(own_daemon, "short")


def test_removing_the_live_session_starts_another(own_daemon):
    with simulated("--traced", "tcp:0") as target:
        own_daemon.ctl("attach", target, "--name", "rig", "--preset", "sched")
        own_daemon.ctl("rm", "rig")
        wait_until(lambda: list(states(own_daemon).values()) == ["live"])
        (name,) = states(own_daemon)
        wait_for_session(own_daemon, "rig", name)


def test_the_daemons_own_target_is_retried_and_not_stored(own_daemon):
    target = f"unix:{own_daemon.folder}/late.sock"
    own_daemon.stop()
    own_daemon.flags = ("--attach", target)
    own_daemon.start()
    wait_until(lambda: attachments(own_daemon)["late"]["state"] == "retrying")
    with simulated("--traced", target):
        wait_for_session(own_daemon, "late", "late")
        own_daemon.stop()
    own_daemon.flags = ()
    own_daemon.start()
    assert attachments(own_daemon) == {}


def test_the_daemon_refuses_a_malformed_target(daemon):
    folder = daemon.folder / "other"
    command = [BUILD / "gtraced", "--store", folder, "--socket", folder / "s", "--attach", "usb"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode != 0 and "'usb' is not a target" in done.stderr


def test_names(own_daemon):
    with simulated("--traced", "tcp:0") as target:
        own_daemon.ctl("attach", target, "--name", "a")
        assert "attached already" in own_daemon.ctl("attach", target, status=1).stderr
        own_daemon.ctl("attach", target, "--name", "b")
        assert "several" in own_daemon.ctl("detach", status=2).stderr
        assert "no attachment 'c'" in own_daemon.ctl("detach", "c", status=1).stderr
        own_daemon.ctl("detach", "a")
        own_daemon.ctl("detach")
        assert "nothing is attached" in own_daemon.ctl("detach", status=1).stderr
        assert "named 'a' already" in refusal(own_daemon, target, "--name", "a")


def test_a_relative_path_is_the_clients(daemon, monkeypatch):
    with simulated("--traced", f"unix:{daemon.folder}/near.sock"):
        monkeypatch.chdir(daemon.folder)
        daemon.ctl("attach", "unix:near.sock")
        daemon.ctl("detach", "near")


def test_through_adb(daemon, monkeypatch):
    devices = ["one", "two", "locked=unauthorized", "asleep=offline"]
    with simulated("--adb-server", 0, *(f"--device={each}" for each in devices)) as address:
        port = address.split(":")[-1]
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", port)
        assert "Choose one with adb:SERIAL" in refusal(daemon, "adb:")
        assert "allow USB debugging" in refusal(daemon, "adb:locked")
        assert "adb reconnect" in refusal(daemon, "adb:asleep")
        assert "Plug the device in" in refusal(daemon, "adb:absent")
        daemon.ctl("attach", "adb:one")
        wait_for_session(daemon, "one", "one")
        monkeypatch.setenv("ANDROID_SERIAL", "two")
        monkeypatch.setenv("ADB_SERVER_SOCKET", f"tcp:localhost:{port}")
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", "ignored")
        assert daemon.records("attach", "adb:")[0]["target"] == "adb:two"
        daemon.ctl("detach", "one")
        daemon.ctl("detach", "two")


def test_adb_failures(daemon, monkeypatch):
    monkeypatch.setenv("ADB_SERVER_SOCKET", f"localfilesystem:{daemon.folder}/no-adb")
    assert "adb start-server" in refusal(daemon, "adb:")
    for answer, advice in (b"OKAYFAIL0006closed", "persist.traced.enable"), (b"HTTP", "not an adb"):
        with Peer(lambda peer: (peer.sendall(answer), peer.makefile("rb").read())) as server:
            monkeypatch.setenv("ADB_SERVER_SOCKET", server.target)
            assert advice in refusal(daemon, "adb:")
    monkeypatch.setenv("ADB_SERVER_SOCKET", "tcp:99999")
    assert "adb's environment" in refusal(daemon, "adb:", status=2)


def test_a_refused_socket(daemon):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        complaint = refusal(daemon, f"tcp:{unheard.getsockname()[1]}")
    assert "Connection refused" in complaint and "Check that traced is running" in complaint


@pytest.mark.parametrize("answer, advice", [
    (b"", "after 0 bytes"),
    (b"HTTP/1.1 400 Bad Request\r\n", "does not speak"),
    (b"\2\0\0\0\xff\xff", "does not speak"),
    (frame(f2=1, f4=message(f1=0)), "producer socket"),
    (frame(f2=1, f4=message(f1=1)), "no EnableTracing"),
    (frame(f2=1, f4=message(f1=1))[:-1], "closed the connection"),
])
def test_a_peer_that_is_not_traced(daemon, answer, advice):
    with Peer(lambda peer: (peer.recv(100), peer.sendall(answer))) as peer:
        assert advice in refusal(daemon, peer.target)


def test_a_stalled_peer_holds_up_nothing(daemon):
    with Peer(lambda peer: peer.makefile("rb").read()) as stalled, ScriptedTraced() as traced:
        command = daemon.command("attach", stalled.target)
        waiting = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        daemon.ctl("attach", traced.target)
        daemon.ctl("detach", traced.target)
        assert "did not answer" in waiting.communicate(timeout=TIMEOUT)[1]
        with subprocess.Popen(command) as abandoned:
            wait_until(lambda: attachments(daemon))
            abandoned.kill()
        wait_until(lambda: attachments(daemon) == {})


def test_a_rejected_config(daemon):
    with ScriptedTraced(refusal="Too many concurrent tracing sesions") as traced:
        assert "rejected the config: Too many concurrent" in refusal(daemon, traced.target)
    with ScriptedTraced(message(f1="track_event")) as traced:
        assert "Start traced_probes" in refusal(daemon, traced.target)


@pytest.mark.parametrize("options, advice", [
    (["--preset", "sched,disk"], "no preset 'disk'"),
    (["--preset", "gpu", "--config", "-"], "not both"),
    (["--duration", "soon"], "not a time"),
    (["--period", "1ms"], "from 10ms"),
    (["--name", ""], "name"),
])
def test_wrong_usage(daemon, options, advice):
    assert advice in refusal(daemon, f"unix:{daemon.folder}/none", *options, status=2)
