"""Protobuf's wire format."""
import struct
from collections.abc import Iterator

SMALL_VARINTS = [bytes([value]) for value in range(128)]


def varint(value: int) -> bytes:
    if value < 128:
        return SMALL_VARINTS[value]
    groups = bytearray()
    while value >= 128:
        groups.append(value & 127 | 128)
        value >>= 7
    groups.append(value)
    return bytes(groups)


def number(field: int, value: int) -> bytes:
    return varint(field << 3) + varint(value)


def nested(field: int, body: bytes) -> bytes:
    return varint(field << 3 | 2) + varint(len(body)) + body


def fixed(field: int, value: int) -> bytes:
    return varint(field << 3 | 1) + struct.pack("<Q", value)


def _take_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    """Of a message that has only varints and sized fields."""
    at = 0
    while at < len(message):
        tag, at = _take_varint(message, at)
        value, at = _take_varint(message, at)
        yield tag >> 3, message[at:at + value] if tag & 7 == 2 else value
        at += value if tag & 7 == 2 else 0
