"""`tf.summary`: numbers, histograms, images and text for TensorBoard."""

from autodiff.api.namespaces import publish as _publish
from autodiff.ops.outside.summaries import histogram, image, merge, merge_all, scalar, text
from autodiff.summaries.event_files import FileWriter
from autodiff.summaries.messages import Event, Summary

__all__ = [
    "Event",
    "FileWriter",
    "Summary",
    "histogram",
    "image",
    "merge",
    "merge_all",
    "scalar",
    "text",
]

_publish(__name__)
