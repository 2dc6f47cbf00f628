"""A stand-in for traced whose buffer already holds a whole trace, to time `attach` flat out."""
import contextlib
import functools
import socket
import struct
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from protobuf import fields, nested, number

METHODS = ("EnableTracing", "DisableTracing", "ReadBuffers", "FreeBuffers", "Flush")
REPLY_SIZE = 120_000
# Requests are numbered in turn: the binding, EnableTracing, a Flush, and then the first read.
FIRST_READ = 4


def _frame(request: int, field: int, body: bytes) -> bytes:
    frame = number(2, request) + nested(field, body)
    return struct.pack("<I", len(frame)) + frame


def _reply(request: int, body: bytes = b"", has_more: bool = False) -> bytes:
    return _frame(request, 6, number(1, 1) + number(2, has_more) + nested(3, body))


@functools.cache
def prepare_replies(trace: Path) -> IO[bytes]:
    """Made once and ahead of time, as framing takes far longer here than reading does there."""
    replies = tempfile.TemporaryFile()
    body = bytearray()
    for _, packet in fields(trace.read_bytes()):
        assert isinstance(packet, bytes)
        for start in range(0, len(packet), REPLY_SIZE):
            is_last = start + REPLY_SIZE >= len(packet)
            body += nested(2, nested(1, packet[start:start + REPLY_SIZE]) + number(2, is_last))
            if len(body) >= REPLY_SIZE:
                replies.write(_reply(FIRST_READ, bytes(body), has_more=True))
                body.clear()
    replies.write(_reply(FIRST_READ, bytes(body)))
    replies.flush()
    return replies


def _serve(listener: socket.socket, replies: IO[bytes]) -> None:
    connection, _ = listener.accept()
    with connection, connection.makefile("rb") as stream:
        while header := stream.read(4):
            frame = dict(fields(stream.read(struct.unpack("<I", header)[0])))
            request, call = frame[2], frame.get(5)
            assert isinstance(request, int)
            if not isinstance(call, bytes):
                methods = b"".join(nested(3, number(1, index) + nested(2, name.encode()))
                                   for index, name in enumerate(METHODS, 1))
                connection.sendall(_frame(request, 4, number(1, 1) + number(2, 1) + methods))
                continue
            method = METHODS[int(dict(fields(call))[2]) - 1]
            if method == "EnableTracing":
                enabling = request
            elif request == FIRST_READ:
                replies.seek(0)
                connection.sendfile(replies)
            else:
                connection.sendall(
                    _reply(request) + _reply(enabling) * (method == "DisableTracing"))


@contextlib.contextmanager
def full_traced(trace: Path, path: Path) -> Iterator[None]:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        threading.Thread(target=_serve, args=(listener, prepare_replies(trace)),
                         daemon=True).start()
        yield
