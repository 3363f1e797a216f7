"""`tf.strings`: ops on tensors of text."""

from autodiff.ops.strings.string_patterns import regex_replace
from autodiff.ops.strings.strings import as_string, format, length, reduce_join, split
from autodiff.ops.strings.strings import string_join as join

__all__ = ["as_string", "format", "join", "length", "reduce_join", "regex_replace", "split"]
