"""Holds what ClickHouse has beside what a rig has."""

import json
import time
from collections import Counter

from clickhouse import Server
from harness import TIMEOUT, wait_until

COMMON = ["rig", "session", "session_id", "session_start", "label_keys", "label_values"]
TIMED = ["sched", "thread_state", "gpu_slice", "frame_slice", "expected_frame_timeline_slice",
         "actual_frame_timeline_slice", "vulkan_memory_allocations", "counter", "loss"]
TABLES = TIMED + ["thread", "process", "track", "cpu", "gpu", "machine"]
UNDERSCORED = {"is_counter", "unit", "description", "cpu", "ugpu", "gpu", "upid", "lane"}


class Database:
    def __init__(self, server: Server, name):
        self.server, self.name = server, name
        self.url = f"{server.url}/?database={name}"

    def rows(self, query):
        """`db.` stands for this database."""
        return self.server.rows(query.replace("db.", f"{self.name}."))

    def value(self, query):
        [[value]] = self.rows(query)
        return value

    def columns(self, table):
        described = self.rows(f"DESCRIBE TABLE db.{table}")
        return [row[0] for row in described if row[0] not in COMMON]

    def assert_holds(self, session, tables=TABLES):
        """Every cell of every row, and no other row."""
        for table in tables:
            columns = self.columns(table)
            own = [f"_{name}" if table == "track" and name in UNDERSCORED else name
                   for name in columns]
            # Old servers print a double's last digit otherwise.
            theirs = rounded(self.rows(
                f"SELECT {', '.join(columns)} FROM db.{table} WHERE session = '{session.name}'"))
            ours = rounded(session.rows(f"SELECT {', '.join(own)} FROM {table}"))
            assert (list(theirs - ours)[:3], list(ours - theirs)[:3]) == ([], []), (table, columns)


def rounded(rows):
    return Counter(tuple(float(f"{cell:.12g}") if isinstance(cell, float) else cell for cell in row)
                   for row in rows)


def status(daemon):
    return json.loads(daemon.ctl("push", "--format", "jsonl").stdout)


def wait_until_sent(daemon):
    """Returns once everything that the daemon has stored by now is in ClickHouse."""
    for session in daemon.records("sessions"):
        daemon.ctl("sql", "--session", session["name"], "SELECT count(*) FROM loss")
    began = time.monotonic_ns()

    def is_sent():
        waited = time.monotonic_ns() - began
        now = status(daemon)
        return now["state"] != "retrying" and now["lag_ns"] < waited

    wait_until(is_sent, TIMEOUT)
    return status(daemon)
