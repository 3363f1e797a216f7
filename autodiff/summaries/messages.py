"""The records of an event file, with TensorFlow's names and field numbers."""

from __future__ import annotations

from typing import ClassVar

from autodiff.summaries.records import (
    BYTES,
    DOUBLE,
    DOUBLES,
    FLOAT,
    INTEGER,
    TEXT,
    Record,
    many,
    one,
)

__all__ = ["Event", "HistogramProto", "RunMetadata", "Summary"]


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
