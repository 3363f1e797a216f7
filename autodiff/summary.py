"""`tf.summary`: numbers, histograms, images and text for TensorBoard."""

from autodiff.namespaces import publish as _publish
from autodiff.ops.summaries import histogram, image, merge, merge_all, scalar, text
from autodiff.training.summaries.event_files import FileWriter
from autodiff.training.summaries.messages import Event, Summary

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
