"""The header of a checkpoint file, in versions 1 and 2. docs/checkpoints.md specifies them.

The file is safetensors. It is written and read here rather than by that library, because the
header's checksum needs a fixed place, and tensors must move to and from disk without a copy.
"""

from __future__ import annotations

import functools
import json
import re
from typing import Any, BinaryIO, NamedTuple

from autodiff.base import dtypes, errors
from autodiff.base.dtypes import DType
from autodiff.checkpoints.formats.slices import Region, Shape, overlapping
from autodiff.checkpoints.formats.wire import Malformed, checked_shape, crc32c

VERSION = 2
"""The newest. A file states the oldest one that has its dtypes, so that most releases read it."""
MOST_HEADER_BYTES = 100_000_000
LENGTH_BYTES = 8
REMEMBERED_HEADERS = 16
"""A program that loads names one by one, often from several files in turn, parses each once."""

_OPENING = b'{"__metadata__":{"header_crc32c":"'
_CHECKSUM = slice(LENGTH_BYTES + len(_OPENING), LENGTH_BYTES + len(_OPENING) + 8)
SEAL_BYTES = _CHECKSUM.stop
"""These first bytes tell one checkpoint from another: the header lists every other checksum."""

_GIT_LFS = b"version https://git-lfs"
_CODES = {
    dtypes.float16: "F16",
    dtypes.float32: "F32",
    dtypes.float64: "F64",
    dtypes.int8: "I8",
    dtypes.int16: "I16",
    dtypes.int32: "I32",
    dtypes.int64: "I64",
    dtypes.uint8: "U8",
    dtypes.bool: "BOOL",
    dtypes.string: "U8",
    dtypes.complex64: "F32",
    dtypes.complex128: "F64",
}
_DTYPES = {dtype.name: dtype for dtype in _CODES}


class Piece(NamedTuple):
    """The bytes of a tensor or of one of its slices. `offset` counts from the header's end."""

    region: Region
    offset: int
    size: int
    checksum: int


class Entry(NamedTuple):
    dtype: DType
    shape: Shape
    pieces: list[Piece]

    @property
    def dtype_name(self) -> str:
        return self.dtype.name


class Counter(NamedTuple):
    """How often the random op with these seeds has drawn."""

    seeds: tuple[int, ...]
    draws: int


class Header(NamedTuple):
    entries: dict[str, Entry]
    counters: dict[str, Counter]

    @property
    def oldest_version(self) -> int:
        return 2 if any(entry.dtype.is_complex for entry in self.entries.values()) else 1


def _checksum_of(header: bytes) -> bytes:
    return b"%08x" % crc32c(header[_CHECKSUM.stop :], crc32c(header[: _CHECKSUM.start]))


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _container_entry(piece: Piece, dtype: DType) -> dict[str, Any]:
    """What safetensors knows of a piece."""
    shape = [piece.size] if dtype is dtypes.string else list(piece.region.shape)
    if dtype.is_complex:  # safetensors has no complex128, and only its newer releases complex64.
        shape.append(2)
    offsets = [piece.offset, piece.offset + piece.size]
    return {"dtype": _CODES[dtype], "shape": shape, "data_offsets": offsets}


def encode_header(header: Header) -> bytes:
    """All the bytes that come before the data."""
    container: dict[str, Any] = {"__metadata__": None}
    tensors = {}
    for name, entry in header.entries.items():
        pieces = []
        for piece in entry.pieces:
            key = name if piece.region.shape == entry.shape else f"{name}{piece.region}"
            while key in container or (key != name and key in header.entries):
                key += "'"
            container[key] = _container_entry(piece, entry.dtype)
            pieces.append({"key": key, **piece.region._asdict(), "crc32c": piece.checksum})
        tensors[name] = {"dtype": entry.dtype.name, "shape": entry.shape, "pieces": pieces}
    container["__metadata__"] = {
        "header_crc32c": "0" * 8,
        "format": "autodiff",
        "version": str(header.oldest_version),
        "tensors": _json(tensors),
        "random": _json({name: counter._asdict() for name, counter in header.counters.items()}),
    }
    return sealed(_json(container).encode())


def sealed(text: bytes) -> bytes:
    """A header's JSON with its padding, its length and its checksum."""
    text += b" " * (-len(text) % 8)
    if len(text) > MOST_HEADER_BYTES:
        raise ValueError(
            f"The checkpoint's names and shapes take {len(text):,} bytes, and the limit is "
            f"{MOST_HEADER_BYTES:,}. Share the variables among several savers."
        )
    data = len(text).to_bytes(LENGTH_BYTES, "little") + text
    return data[: _CHECKSUM.start] + _checksum_of(data) + data[_CHECKSUM.stop :]


def read_header(file: BinaryIO, file_size: int) -> Header:
    """Read and check the header, and leave the file at the start of the data."""
    return _parsed(_verified_bytes(file, file_size), file_size, file.name)


@functools.lru_cache(REMEMBERED_HEADERS)
def _parsed(data: bytes, file_size: int, path: str) -> Header:
    try:
        container = json.loads(data[LENGTH_BYTES:].decode())
        metadata = container.pop("__metadata__")
        version = _checked_version(metadata, path)
        header = _header(metadata, container)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise Malformed(f"its header breaks the format ({str(error)[:100]})") from None
    if version < header.oldest_version:
        raise Malformed(f"it has a dtype that version {version} of the format lacks")
    _check_layout(header, file_size - len(data))
    return header


def _verified_bytes(file: BinaryIO, file_size: int) -> bytes:
    start = file.read(LENGTH_BYTES)
    length = int.from_bytes(start, "little")
    if length > MOST_HEADER_BYTES:
        if start + file.read(len(_GIT_LFS) - len(start)) == _GIT_LFS:
            raise Malformed("it is only a Git LFS pointer. Run `git lfs pull`")
        raise Malformed(f"its header claims {length:,} bytes, above {MOST_HEADER_BYTES:,}")
    if LENGTH_BYTES + length > file_size:
        raise Malformed("it ends within its header")
    data = start + file.read(length)
    if not data.startswith(_OPENING, LENGTH_BYTES):
        if _is_plain_safetensors(data[LENGTH_BYTES:]):
            raise errors.UnimplementedError(
                None,
                None,
                f"{file.name} is a plain safetensors file, and not a checkpoint that autodiff "
                "saved. Read it with safetensors.numpy.load_file, and give each array to "
                "Variable.load.",
            )
        raise Malformed("its header is not one that autodiff writes")
    if data[_CHECKSUM] != _checksum_of(data):
        stated = re.search(rb'"version": ?"(\d{1,9})"', data)
        is_other = stated and not 1 <= int(stated[1]) <= VERSION
        note = f", and claims format version {int(stated[1])}" if stated and is_other else ""
        raise Malformed(f"its header does not match its checksum{note}")
    return data


def _is_plain_safetensors(text: bytes) -> bool:
    """Damage to the opening of one of our headers leaves the name of its format further on."""
    try:
        container = json.loads(text)
        metadata = container.pop("__metadata__", None) or {}
        is_ours = metadata.get("format") == "autodiff"
        return not is_ours and all("data_offsets" in entry for entry in container.values())
    except (ValueError, TypeError, AttributeError, RecursionError):
        return False


def _checked_version(metadata: Any, path: str) -> int:
    version = int(metadata["version"])
    if metadata["format"] != "autodiff" or version < 1:
        raise Malformed("it is not in autodiff's format")
    if version > VERSION:
        raise errors.UnimplementedError(
            None,
            None,
            f"{path} is in version {version} of the checkpoint format, and this autodiff reads "
            f"up to version {VERSION}. Install a newer autodiff.",
        )
    return version


def _header(metadata: Any, container: Any) -> Header:
    tensors, random = json.loads(metadata["tensors"]), json.loads(metadata["random"])
    entries = {name: _entry(tensor, container) for name, tensor in tensors.items()}
    if container:
        raise Malformed("it holds bytes that belong to no tensor")
    counters = {
        name: Counter(tuple(counter["seeds"]), *_naturals([counter["draws"]]))
        for name, counter in random.items()
    }
    return Header(entries, counters)


def _naturals(values: Any) -> Shape:
    if type(values) is not list or not all(type(n) is int and 0 <= n < 2**63 for n in values):
        raise Malformed("its header has a size or a count that is not a natural number")
    return tuple(values)


def _entry(tensor: Any, container: Any) -> Entry:
    dtype, shape = _DTYPES[tensor["dtype"]], checked_shape(_naturals(tensor["shape"]))
    pieces = [_piece(item, container.pop(item["key"]), dtype, shape) for item in tensor["pieces"]]
    if not pieces or overlapping([piece.region for piece in pieces]):
        raise Malformed("the slices of a tensor overlap, or there are none")
    return Entry(dtype, shape, pieces)


def _piece(item: Any, stored: Any, dtype: DType, whole: Shape) -> Piece:
    region = Region(_naturals(item["start"]), _naturals(item["shape"]))
    if not region.lies_in(whole):
        raise Malformed("a slice lies outside its tensor")
    start, stop = _naturals(stored["data_offsets"])
    piece = Piece(region, start, stop - start, *_naturals([item["crc32c"]]))
    if dtype is dtypes.string:
        fits = piece.size >= region.size * LENGTH_BYTES
    else:
        fits = piece.size == region.size * dtype.size
    if not fits or stored != _container_entry(piece, dtype):
        raise Malformed("the bytes of a tensor do not fit its dtype and shape")
    return piece


def _check_layout(header: Header, data_size: int) -> None:
    """Each byte after the header must belong to one piece, and so be under one checksum."""
    end = 0
    pieces = (piece for entry in header.entries.values() for piece in entry.pieces)
    for offset, size in sorted((piece.offset, piece.size) for piece in pieces):
        if offset != end:
            raise Malformed("its tensors overlap or leave a gap")
        end += size
    if end != data_size:
        raise Malformed(f"it has {data_size:,} bytes of data, and should have {end:,}")
