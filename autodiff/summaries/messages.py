"""The records of an event file, with TensorFlow's names and field numbers.

They act as protocol buffers do, so that scripts need no protobuf package.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from autodiff.base.protobuf import wire_field, wire_fields


class Kind(NamedTuple):
    """A type of field: its empty value, and its conversions from Python and for the wire."""

    empty: Callable[[], Any]
    checked: Callable[[Any], Any]
    to_wire: Callable[[Any], list[Any]]
    merged: Callable[[Any, Any], Any]
    """From the field's value and one more from the wire, to its new value."""


def _only(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"it cannot hold {value!r:.80}")
    return value


def _double(value: Any) -> float:
    if not hasattr(value, "__float__") or isinstance(value, str | bytes):
        raise TypeError(f"it holds a number, not {value!r:.80}")
    if np.iscomplexobj(value):
        raise TypeError(f"it holds a real number, not the complex {value!r:.80}")
    return float(value)


def _single(value: Any) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(_double(value)))


def _int64(value: Any) -> int:
    number = operator.index(value)
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{number} does not fit in 64 bits.")
    return number


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(_only(str, value))


def _plain(empty: Any, checked: Callable[[Any], Any], to_wire: Any, from_wire: Any = None) -> Kind:
    return Kind(empty, checked, lambda x: [to_wire(x)], lambda _, new: (from_wire or checked)(new))


INTEGER = _plain(int, _int64, int, lambda x: (_only(int, x) + 2**63) % 2**64 - 2**63)
FLOAT = _plain(float, _single, np.float32)
DOUBLE = _plain(float, _double, float)
BYTES = _plain(bytes, lambda x: bytes(_only(bytes, x)), bytes)
TEXT = _plain(str, _text, str.encode)
DOUBLES = Kind(
    list,
    lambda values: list(map(_double, values)),
    lambda values: [np.array(values, "<f8").tobytes()] if values else [],
    lambda values, new: values + np.frombuffer(new, "<f8").tolist(),
)


class Record:
    """Fields are attributes and keywords. Those that this library does not know are kept."""

    _FIELDS: ClassVar[dict[str, tuple[int, Kind]]] = {}
    _values: dict[str, Any]
    _unknown: list[bytes]

    def __init__(self, **fields: Any) -> None:
        self.Clear()
        for name, value in fields.items():
            if name not in self._FIELDS:
                raise ValueError(self._no_field(name))
            if value is not None:
                setattr(self, name, value)

    def _no_field(self, name: str) -> str:
        return f"{type(self).__name__} has no field '{name}'. It has {', '.join(self._FIELDS)}."

    def __getattr__(self, name: str) -> Any:
        if name not in self._FIELDS:
            raise AttributeError(self._no_field(name))
        empty = self._FIELDS[name][1].empty()
        # The caller may go on to fill a list or a record.
        is_filled_in_place = isinstance(empty, list | Record)
        return (self._values.setdefault if is_filled_in_place else self._values.get)(name, empty)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._FIELDS:
            raise AttributeError(self._no_field(name))
        try:
            self._values[name] = self._FIELDS[name][1].checked(value)
        except TypeError as error:
            raise TypeError(f"Cannot set {type(self).__name__}.{name}: {error}.") from None

    def Clear(self) -> None:
        vars(self).update(_values={}, _unknown=[])

    def HasField(self, name: str) -> bool:
        value = getattr(self, name)
        if isinstance(value, Record):
            return bool(value.SerializeToString())
        return name in self._values and value != []

    def SerializeToString(self) -> bytes:
        fields = [
            wire_field(number, part)
            for name, (number, kind) in self._FIELDS.items()
            if name in self._values
            for part in kind.to_wire(self._values[name])
        ]
        return b"".join(fields + self._unknown)

    def MergeFromString(self, serialized: Any) -> None:
        known = {number: (name, kind) for name, (number, kind) in self._FIELDS.items()}
        data = serialized.item() if isinstance(serialized, np.ndarray) else serialized
        if not isinstance(data, bytes):
            raise TypeError(f"Expected the bytes of a {type(self).__name__}, not {data!r:.80}.")
        try:
            for number, value in wire_fields(data):
                if number in known:
                    name, kind = known[number]
                    self._values[name] = kind.merged(getattr(self, name), value)
                else:
                    self._unknown.append(wire_field(number, value))
        except (TypeError, ValueError):
            raise ValueError(f"{data[:40]!r} is not a serialised {type(self).__name__}.") from None

    def ParseFromString(self, serialized: Any) -> None:
        self.Clear()
        self.MergeFromString(serialized)

    def MergeFrom(self, other: Self) -> None:
        self.MergeFromString(other.SerializeToString())

    def CopyFrom(self, other: Self) -> None:
        self.ParseFromString(other.SerializeToString())

    @classmethod
    def FromString(cls, serialized: Any) -> Self:
        record = cls()
        record.MergeFromString(serialized)
        return record

    def __reduce__(self) -> tuple[Any, ...]:
        return self.FromString, (self.SerializeToString(),)

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and other.SerializeToString() == self.SerializeToString()

    def __repr__(self) -> str:
        shown = [f"{name}={self._values[name]!r}" for name in self._FIELDS if self.HasField(name)]
        return f"{type(self).__name__}({', '.join(shown)})"


class RecordList(list[Any]):
    def __init__(self, kind: type[Record], items: Iterable[Any] = ()) -> None:
        super().__init__(_copied(kind, item) for item in items)
        self._kind = kind

    def add(self, **fields: Any) -> Any:
        """Append a new record, and return it."""
        self.append(self._kind(**fields))
        return self[-1]


def _copied(kind: type[Record], value: Any) -> Record:
    """A record from a dict of its fields, another record, or a real protocol buffer."""
    if isinstance(value, dict):
        return kind(**value)
    if type(value).__name__ != kind.__name__:
        raise TypeError(f"it holds a {kind.__name__}, not {value!r:.80}")
    return kind.FromString(value.SerializeToString())


def one(kind: type[Record]) -> Kind:
    return Kind(
        kind,
        lambda value: _copied(kind, value),
        lambda record: [data] if (data := record.SerializeToString()) else [],
        lambda record, new: kind.FromString(record.SerializeToString() + new),
    )


def many(kind: type[Record]) -> Kind:
    def merged(records: RecordList, new: bytes) -> RecordList:
        records.add().MergeFromString(new)
        return records

    return Kind(
        lambda: RecordList(kind),
        lambda values: RecordList(kind, values),
        lambda records: [record.SerializeToString() for record in records],
        merged,
    )


class HistogramProto(Record):
    """`bucket[k]` counts the values from `bucket_limit[k - 1]` to `bucket_limit[k]`."""

    _FIELDS: ClassVar = {
        "min": (1, DOUBLE),
        "max": (2, DOUBLE),
        "num": (3, DOUBLE),
        "sum": (4, DOUBLE),
        "sum_squares": (5, DOUBLE),
        "bucket_limit": (6, DOUBLES),
        "bucket": (7, DOUBLES),
    }


class Image(Record):
    """An image file, with its size and its number of channels."""

    _FIELDS: ClassVar = {
        "height": (1, INTEGER),
        "width": (2, INTEGER),
        "colorspace": (3, INTEGER),
        "encoded_image_string": (4, BYTES),
    }


class Value(Record):
    """A tag with one number, image or histogram."""

    _FIELDS: ClassVar = {
        "tag": (1, TEXT),
        "simple_value": (2, FLOAT),
        "image": (4, one(Image)),
        "histo": (5, one(HistogramProto)),
    }


class Summary(Record):
    """Tagged values for TensorBoard, built by hand or parsed from the result of a summary op.

    >>> summary = tf.Summary(value=[tf.Summary.Value(tag="loss", simple_value=0.5)])
    >>> summary.value.add(tag="accuracy", simple_value=1)
    Value(tag='accuracy', simple_value=1.0)
    """

    Image = Image
    Value = Value
    _FIELDS: ClassVar = {"value": (1, many(Value))}


class NodeExecStats(Record):
    """When something started, and how long it took, in microseconds."""

    _FIELDS: ClassVar = {
        "node_name": (1, TEXT),
        "all_start_micros": (2, INTEGER),
        "op_start_rel_micros": (3, INTEGER),
        "op_end_rel_micros": (4, INTEGER),
        "all_end_rel_micros": (5, INTEGER),
    }


class DeviceStepStats(Record):
    """What ran on one device."""

    _FIELDS: ClassVar = {"device": (1, TEXT), "node_stats": (2, many(NodeExecStats))}


class StepStats(Record):
    """What ran on each device."""

    _FIELDS: ClassVar = {"dev_stats": (1, many(DeviceStepStats))}


class RunMetadata(Record):
    """What a traced `Session.run` reports: the time of the whole run, since its ops are fused.

    >>> metadata, options = tf.RunMetadata(), tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
    >>> tf.get_default_session().run(tf.no_op(), options=options, run_metadata=metadata)
    >>> metadata.step_stats.dev_stats[0].node_stats[0].node_name
    'Session.run'
    """

    _FIELDS: ClassVar = {"step_stats": (1, one(StepStats))}


class TaggedRunMetadata(Record):
    """A serialised `RunMetadata`, and its name in TensorBoard."""

    _FIELDS: ClassVar = {"tag": (1, TEXT), "run_metadata": (2, BYTES)}


class Event(Record):
    """One entry of an event file."""

    _FIELDS: ClassVar = {
        "wall_time": (1, DOUBLE),
        "step": (2, INTEGER),
        "file_version": (3, TEXT),
        "graph_def": (4, BYTES),
        "summary": (5, one(Summary)),
        "tagged_run_metadata": (8, one(TaggedRunMetadata)),
    }
