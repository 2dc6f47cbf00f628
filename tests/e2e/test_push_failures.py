"""What `push` and --clickhouse do without a working ClickHouse. The rest is in tests/fleet."""

import base64
import contextlib
import http.server
import signal
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

import ftrace
from harness import BUILD, TIMEOUT, Daemon, wait_until


@contextlib.contextmanager
def impostor(status, location=None):
    """A web server that echoes each request. Gives its URL, and the credentials that it got."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            seen.append(base64.b64decode(self.headers.get("Authorization", "")[6:]))
            self.send_response(status)
            self.send_header("Location", location or "/")
            self.end_headers()
            self.wfile.write(b"Code: " * (status != 200) + seen[-1] + self.path.encode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


@contextlib.contextmanager
def rig(*flags):
    with tempfile.TemporaryDirectory(prefix="gtrace-") as folder:
        daemon = Daemon(folder, "--commit-interval", "10ms", *flags)
        daemon.ingest(ftrace.sample(1, 1))
        yield daemon
        daemon.stop()


@pytest.mark.parametrize("way", ["file", "environment", "url"])
def test_the_daemons_credentials_go_to_its_own_url_alone(way, tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("rig:hunter2\n")
    with impostor(500) as (own, own_seen), impostor(200) as (other, other_seen):
        if way == "environment":
            monkeypatch.setenv("CLICKHOUSE_USER", "rig")
            monkeypatch.setenv("CLICKHOUSE_PASSWORD", "hunter2")
        flags = {"file": [own, "--clickhouse-credentials", tmp_path / "secret"],
                 "environment": [own], "url": [own.replace("//", "//rig:hunter2@")]}[way]
        with rig("--clickhouse", *flags) as daemon:
            monkeypatch.undo()
            wait_until(lambda: daemon.records("push")[0]["state"] == "retrying")
            assert "does not answer like ClickHouse" in daemon.ctl("push", other, status=1).stderr
            shown = (daemon.ctl("push", "--format", "json").stdout + daemon.log.read_text()
                     + Path(f"/proc/{daemon.process.pid}/cmdline").read_text())
    assert set(own_seen) == {b"rig:hunter2"} and other_seen == [b""]
    assert "HTTP status 500" in shown and "hunter2" not in shown


def test_a_redirect_is_not_followed():
    with impostor(200) as (other, seen), impostor(307, other) as (url, _), rig() as daemon:
        assert "HTTP status 307" in daemon.ctl("push", url, status=1).stderr
    assert seen == []


def test_a_server_that_hangs_holds_nothing_up():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        with rig("--clickhouse", url) as daemon, server.accept()[0]:
            with subprocess.Popen(daemon.command("push", url), stderr=subprocess.PIPE) as push:
                with server.accept()[0]:
                    session = daemon.ingest(ftrace.sample(1, 7))
                    assert session.value("SELECT value FROM counter") == 7
                    push.send_signal(signal.SIGINT)
                    assert "ancelled" in push.communicate(timeout=TIMEOUT)[1].decode()
            [state] = daemon.records("push")
            assert state["state"] == "sending" and state["lag_ns"] > 0


@pytest.mark.parametrize("arguments, complaint", [
    ([], "needs a URL"),
    (["127.0.0.1:8123"], "must start with http"),
    (["file:///dev/null"], "must start with http"),
    (["http://rig:hunter2@127.0.0.1:port"], "malformed"),
    (["http://127.0.0.1:1/hunter2@127.0.0.1"], "percent-encoded"),
    (["http://127.0.0.1:1/?database=a`b"], "database's name"),
    (["--schema", "--cluster", "a'b"], "cluster's name"),
    (["--cluster", "lab"], "goes with --schema"),
])
def test_wrong_usage(daemon, arguments, complaint):
    said = daemon.ctl("push", *arguments, status=2).stderr
    assert complaint in said and "hunter2" not in said


@pytest.mark.parametrize("content, complaint", [
    (None, "cannot read"), ("hunter2", "USER:PASSWORD"), ("a:hunter2\nb", "one line"),
])
def test_bad_credentials_stop_the_daemon(tmp_path, daemon, content, complaint):
    if content:
        (tmp_path / "secret").write_text(content)
    done = subprocess.run(
        [BUILD / "gtraced", "--store", tmp_path / "store", "--socket", daemon.folder / "other",
         "--clickhouse", "http://127.0.0.1:1", "--clickhouse-credentials", tmp_path / "secret"],
        capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 1 and complaint in done.stderr and "hunter2" not in done.stderr


def test_the_schema_follows_the_declared_columns(daemon):
    session = daemon.ingest(ftrace.bundle(0, ftrace.switch(5, 0, 1)))
    script = daemon.ctl("push", "--schema", "http://127.0.0.1:1/?database=lab").stdout
    [table] = [line for line in script.splitlines() if "EXISTS `lab`.thread_state_rows" in line]
    [row] = daemon.records("sql", "--session", session.name, "SELECT * FROM thread_state LIMIT 1")
    assert [name for name in row if f"`{name}` " not in table] == ["ucpu"]


def test_a_session_that_goes_unsent_between_two_runs_is_reported():
    with impostor(500) as (url, _), rig("--clickhouse", url) as daemon:
        for flags, removed in [((), None), (daemon.flags, 1), (daemon.flags, 0)]:
            daemon.stop()
            daemon.flags = flags
            daemon.start()
            if flags:
                assert daemon.records("push")[0]["removed_sessions"] == removed
            else:
                daemon.ctl("rm", "trace1")
        assert daemon.log.read_text().count("removed before") == 1
        daemon.ctl("verify")
