"""Things to attach to: the simulator's servers, and a traced that a test scripts."""

import contextlib
import socket
import struct
import subprocess
import threading

from harness import BUILD
from wire import message

METHODS = "EnableTracing DisableTracing ReadBuffers FreeBuffers Flush QueryServiceState".split()


@contextlib.contextmanager
def simulated(*options):
    """Gives the address that the simulator listens on."""
    command = [BUILD / "gtrace-sim", "--cpus", "2", "--threads", "60", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def take_varint(data):
    size = next(i for i, byte in enumerate(data) if byte < 0x80) + 1
    return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(data[:size])), data[size:]


def decode(data):
    """A message of varints and strings, as {field number: [values]}."""
    fields = {}
    while data:
        tag, data = take_varint(data)
        value, data = take_varint(data)
        if tag & 7 == 2:
            value, data = data[:value], data[value:]
        fields.setdefault(tag >> 3, []).append(value)
    return fields


def frame(**fields):
    body = message(**fields)
    return struct.pack("<I", len(body)) + body


class Peer:
    """Listens on loopback and calls serve(connection) for one connection after another."""

    def __init__(self, serve):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.target = f"tcp:127.0.0.1:{self.listener.getsockname()[1]}"
        self.thread = threading.Thread(target=self.run, args=(serve,), daemon=True)
        self.thread.start()

    def run(self, serve):
        with contextlib.suppress(OSError):
            while True:
                connection = self.listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with connection, contextlib.suppress(ConnectionError):
                    serve(connection)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class ScriptedTraced(Peer):
    """Offers data sources, keeps the configs that it is sent, and delivers a packet in two slices
    for each read. `tail` comes only after tracing has been disabled."""

    def __init__(self, *offer, refusal=None, tail=None, answers_flushes=True):
        self.offer = offer or [message(f1="linux.ftrace")]
        self.refusal, self.tail, self.answers_flushes = refusal, tail, answers_flushes
        self.configs, self.calls = [], []
        super().__init__(self.serve)

    def serve(self, connection):
        self.connection = connection
        self.packet = message(f8=1, f10=1, f63=message(f1=3, f2="tag", f3="hello"))
        with connection.makefile("rb") as stream:
            while header := stream.read(4):
                request = decode(stream.read(struct.unpack("<I", header)[0]))
                if 3 in request:
                    methods = [message(f1=i + 1, f2=name) for i, name in enumerate(METHODS)]
                    connection.sendall(frame(f2=request[2], f4=message(f1=1, f2=7, f3=methods)))
                else:
                    call = decode(request[5][0])
                    self.answer(request[2], METHODS[call[2][0] - 1], decode(call[3][0]))

    def reply(self, request, *pieces):
        for i, piece in enumerate(pieces, 1):
            reply = message(f1=1, f2=int(i < len(pieces)), f3=piece)
            self.connection.sendall(frame(f2=request, f6=reply))

    def answer(self, request, method, arguments):
        self.calls.append(method)
        if method == "QueryServiceState":
            self.reply(request, *(message(f1=message(f2=message(f1=each))) for each in self.offer))
        elif method == "EnableTracing":
            self.enabling = request
            self.configs += arguments[1]
            if self.refusal:
                self.reply(request, message(f1=1, f3=self.refusal))
        elif method == "DisableTracing":
            self.packet = self.tail or self.packet
            self.reply(request, b"")
            self.reply(self.enabling, message(f1=1))
        elif method == "ReadBuffers":
            first, last = message(f1=self.packet[:3]), message(f1=self.packet[3:], f2=1)
            self.reply(request, message(f2=first), message(f2=last))
        elif method != "Flush" or self.answers_flushes:
            self.reply(request, b"")
