"""Writes index files with sound checksums around any contents, to reach the checks behind them."""

import io

from autodiff.checkpoints.formats.sorted_table import MAGIC, read_table
from autodiff.checkpoints.formats.wire import masked_crc32c


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(8 * number) + varint(value)
    return varint(8 * number + 2) + varint(len(value)) + value


def block(pairs):
    body = b"".join(b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in pairs)
    return body + bytes(4) + (1).to_bytes(4, "little")


def table_of_blocks(blocks, last_keys=None, compression=0):
    file = bytearray()

    def add(contents, kind=0):
        place = varint(len(file)) + varint(len(contents))
        file.extend(contents + bytes([kind]))
        file.extend(masked_crc32c(contents, bytes([kind])).to_bytes(4, "little"))
        return place

    places = [add(contents, compression) for contents in blocks]
    listing = block(zip(last_keys or [b""] * len(places), places, strict=True))
    footer = add(block([])) + add(listing)
    return bytes(file) + footer.ljust(40, b"\0") + MAGIC


def table(pairs):
    return table_of_blocks([block(sorted(pairs.items()))])


def pairs_in(index):
    return read_table(io.BytesIO(index))
