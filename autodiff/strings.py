"""`tf.strings`: ops on tensors of text."""

from autodiff.left_out import missing_from
from autodiff.ops.string_patterns import regex_replace
from autodiff.ops.string_splitting import split
from autodiff.ops.strings import as_string, format, length, reduce_join
from autodiff.ops.strings import string_join as join

__all__ = ["as_string", "format", "join", "length", "reduce_join", "regex_replace", "split"]

__getattr__ = missing_from(__name__)
