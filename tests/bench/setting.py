"""What every section of the benchmark works with."""
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from gtrace import Daemon, fresh_daemon
from peer import Peer
from traces import Traces


@dataclass(frozen=True)
class Setting:
    build: Path
    scratch: Path
    traces: Traces
    peer: Peer | None
    size: int
    runs: int
    live_seconds: int
    own_traces: list[Path]

    def daemon(self) -> AbstractContextManager[Daemon]:
        return fresh_daemon(self.build, self.scratch)

    def listening_daemon(self) -> AbstractContextManager[Daemon]:
        return fresh_daemon(self.build, self.scratch, listens=True)
