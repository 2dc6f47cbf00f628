"""Protobuf by field number, for writing small traces: packet(ts=5, f63=message(f1=3, f2="tag"))."""

import struct

SYNC_MARKER = bytes.fromhex("82477a76b28d42ba81dc33326d57a079")
STATE_CLEARED, NEEDS_STATE = 1, 2


class Fixed64(int):
    pass


class Float32(float):
    pass


def varint(value):
    value &= 2**64 - 1
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out + bytes([value]))


def packed(values):
    return b"".join(map(varint, values))


def field(number, value):
    """A list repeats the field, and None leaves it out."""
    if value is None:
        return b""
    if isinstance(value, list):
        return b"".join(field(number, each) for each in value)
    if isinstance(value, Fixed64):
        return varint(number << 3 | 1) + struct.pack("<Q", value)
    if isinstance(value, Float32):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(**fields):
    return b"".join(field(int(name[1:]), value) for name, value in fields.items())


def packet(ts=None, seq=1, flags=None, clock=None, pid=None, machine=None, **fields):
    """One record of a trace."""
    envelope = message(f8=ts, f10=seq, f13=flags, f58=clock, f79=pid, f98=machine)
    return field(1, envelope + message(**fields))
