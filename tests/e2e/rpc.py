"""A client of the control protocol, made of nothing but a stock msgpack library."""

import collections
import itertools
import socket

import msgpack

from harness import TIMEOUT

Table = collections.namedtuple("Table", "names units rows")
Answer = collections.namedtuple("Answer", "error result tables notes")

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
ENDLESS_ROWS = ENDLESS + "SELECT i, printf('%100d', i) FROM n"
ENDLESS_SILENCE = ENDLESS + "SELECT count(*) FROM n"


class Client:
    def __init__(self, daemon):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(TIMEOUT)
        self.socket.connect(str(daemon.socket))
        self.unpacker = msgpack.Unpacker(unicode_errors="surrogateescape")
        self.ids = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def request(self, method, fds=(), **params):
        request = next(self.ids)
        data = msgpack.packb([0, request, method, [params]])
        sent = socket.send_fds(self.socket, [data], fds) if fds else 0
        if sent < len(data):
            self.socket.sendall(data[sent:])
        return request

    def cancel(self, request):
        self.socket.sendall(msgpack.packb([2, "cancel", [{"request": request}]]))

    def receive(self):
        """The next message, or None once the daemon has closed the connection."""
        while (received := next(self.unpacker, None)) is None:
            try:
                data = self.socket.recv(1 << 16)
            except ConnectionResetError:
                return None
            if not data:
                return None
            self.unpacker.feed(data)
        return received

    def answer(self, request):
        tables, notes = [], []
        while (received := self.receive())[0] == 2:
            _, name, (params,) = received
            assert params["request"] == request
            if name == "columns":
                tables.append(Table(params["names"], params["units"], []))
            elif name == "rows" and tables:
                tables[-1].rows.extend(params["rows"])
            elif name == "note":
                notes.append(params["text"])
        assert received[:2] == [1, request]
        return Answer(*received[2:], tables, notes)

    def call(self, method, fds=(), **params):
        return self.answer(self.request(method, fds, **params))

    def rows(self, session, query):
        answer = self.call("sql", session=session.name, query=query)
        assert answer.error is None, query
        return answer.tables[-1].rows if answer.tables else None
