"""Finding and damaging records in a stopped daemon's data file."""

import struct

PAGE_HEADER, BRANCH_PAGE, BIG_NODE = 16, 1, 1


def records(store):
    """Each record's key, with where that is in the file, and where its value is and how long."""
    data = (store / "data.mdb").read_bytes()
    (page_size,) = struct.unpack_from("<I", data, 40)
    _, root = max(struct.unpack_from("<QQQ", data, meta + 128)[::-2] for meta in (0, page_size))

    def walk(page):
        flags, end = struct.unpack_from("<HH", data, page + 10)
        for (offset,) in struct.iter_unpack("<H", data[page + PAGE_HEADER:page + end]):
            size, node_flags, key_size = struct.unpack_from("<IHH", data, page + offset)
            key = page + offset + 8
            value = key + key_size
            if flags & BRANCH_PAGE:
                yield from walk(size * page_size)
                continue
            if node_flags & BIG_NODE:
                value = struct.unpack_from("<Q", data, value)[0] * page_size + PAGE_HEADER
            yield data[key:key + key_size], (key, value, size)

    return dict(walk(root * page_size))


def flip_byte(store, offset):
    with (store / "data.mdb").open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x40]))


def damage(store, *keys):
    places = records(store)
    for key in keys:
        _, value, size = places[key]
        flip_byte(store, value + size // 2)


def type_of(key):
    return chr(key[4])


def kind_of(key):
    """Of the facts in a block, a run or a lane."""
    return int.from_bytes(key[5:9], "big") >> 15
