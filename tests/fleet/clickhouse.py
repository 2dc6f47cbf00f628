"""A ClickHouse server of its own, on loopback, for the tests and the benchmark."""
import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any

PROGRAM = shutil.which("clickhouse-server", path=f"{os.environ['PATH']}:/usr/sbin")
TIMEOUT = 60
USER, PASSWORD = "rig", "s3cret:p@ss/word"

CONFIG = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{http_port}</http_port>
  <tcp_port>{tcp_port}</tcp_port>
  <path>{folder}/data/</path>
  <users_config>users.xml</users_config>
  <mark_cache_size>67108864</mark_cache_size>
  <keep_alive_timeout>1</keep_alive_timeout>
  <remote_servers><lab>{shards}</lab></remote_servers>
</yandex>
"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
ACCOUNT = """<{0}><password>{1}</password><networks><ip>127.0.0.1</ip></networks>
  <profile>default</profile><quota>default</quota></{0}>"""
USERS = f"""<yandex>
  <profiles><default/></profiles>
  <users>{ACCOUNT.format("default", "")}{ACCOUNT.format(USER, PASSWORD)}</users>
  <quotas><default/></quotas>
</yandex>
"""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class ServerError(Exception):
    pass


class Server:
    """With `shards`, the TCP ports of all its servers, it is one of the cluster `lab`."""

    def __init__(self, folder: Path, tcp_port: int = 0, shards: Sequence[int] = ()) -> None:
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        tcp_port = tcp_port or free_port()
        folder.mkdir(parents=True)
        (folder / "users.xml").write_text(USERS)
        (folder / "config.xml").write_text(CONFIG.format(
            http_port=self.port, tcp_port=tcp_port, folder=folder,
            shards="".join(map(SHARD.format, shards or [tcp_port]))))
        self.start()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [str(PROGRAM), f"--config-file={self.folder}/config.xml"], cwd=self.folder,
                # A current server otherwise forks, and the child would outlive kill().
                env={**os.environ, "CLICKHOUSE_WATCHDOG_ENABLE": "0"},
                stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        deadline = time.monotonic() + TIMEOUT
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                self.run("SELECT 1")
                return
            time.sleep(0.05)
        self.kill()
        raise ServerError(f"clickhouse-server did not start: {log.read_text()[-2000:]}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def run(self, statement: str) -> bytes:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"{self.url}/?output_format_json_quote_64bit_integers=0"
        try:
            with opener.open(url, statement.encode(), TIMEOUT) as response:
                return bytes(response.read())
        except urllib.error.HTTPError as error:
            raise ServerError(f"{error.read().decode(errors='replace')} in {statement}") from None

    def run_script(self, script: str) -> None:
        for statement in filter(str.strip, script.split(";\n")):
            self.run(statement)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in json.loads(self.run(f"{query} FORMAT JSONCompact"))["data"]]

    def value(self, query: str) -> Any:
        [[value]] = self.rows(query)
        return value
