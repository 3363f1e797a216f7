"""`tf.summary`: numbers, histograms, images and text for TensorBoard."""

from autodiff.ops.outside.summaries import *
from autodiff.summaries.event_files import FileWriter as FileWriter
from autodiff.summaries.messages import Event as Event
from autodiff.summaries.messages import Summary as Summary
