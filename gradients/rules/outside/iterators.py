"""An element of a dataset is data: no gradient goes back to what the dataset was made from."""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.outside import iterators as ops

not_differentiable(ops.MAKE_ITERATOR, ops.ITERATOR_GET_NEXT, ops.ITERATOR_TO_STRING_HANDLE)
