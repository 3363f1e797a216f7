"""`tf.data`: datasets over arrays and generators."""

from typing import Any

from autodiff.api.namespaces import small_namespace as _small_namespace
from autodiff.datasets.dataset import AUTOTUNE as AUTOTUNE
from autodiff.datasets.dataset import Dataset as Dataset
from autodiff.datasets.iterator import Iterator as Iterator
from autodiff.datasets.iterator import make_initializable_iterator as make_initializable_iterator
from autodiff.datasets.iterator import make_one_shot_iterator as make_one_shot_iterator

experimental = _small_namespace(f"{__name__}.experimental", AUTOTUNE=AUTOTUNE)


def get_output_types(dataset_or_iterator: Dataset | Iterator) -> Any:
    """Return the dtypes of an element, nested as it is.

    >>> tf.data.get_output_types(tf.data.Dataset.from_tensors((1, {"a": 2.0})))
    (tf.int32, {'a': tf.float32})
    """
    return dataset_or_iterator.output_types


def get_output_shapes(dataset_or_iterator: Dataset | Iterator) -> Any:
    """Return the static shapes of an element, nested as it is.

    >>> tf.data.get_output_shapes(tf.data.Dataset.range(5).batch(2)).as_list()
    [None]
    """
    return dataset_or_iterator.output_shapes


def get_output_classes(dataset_or_iterator: Dataset | Iterator) -> Any:
    """Return `Tensor` for each part of an element, nested as it is.

    >>> tf.data.get_output_classes(tf.data.Dataset.range(5)) is tf.Tensor
    True
    """
    return dataset_or_iterator.output_classes
