"""The MNIST loader of TensorFlow's tutorials, for files that are already on disk."""

from __future__ import annotations

import gzip
import math
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array

__all__ = ["read_data_sets"]

_CLASSES = 10


class DataSet:
    """Images and their labels, to take a batch at a time."""

    def __init__(self, images: Array, labels: Array, seed: int | None) -> None:
        self.images, self.labels, self.num_examples = images, labels, len(images)
        self.epochs_completed = 0
        self._random = np.random if seed is None else np.random.RandomState(seed)
        self._order: Array | None = None

    def next_batch(
        self, batch_size: int, fake_data: bool = False, shuffle: bool = True
    ) -> tuple[Array, Array]:
        """Return the next images and labels. A batch runs on into the next epoch."""
        _refuse(fake_data)
        if not self.num_examples or batch_size < 0:
            raise ValueError(f"Cannot take {batch_size} of {self.num_examples} examples.")
        new_epoch = self._random.permutation if shuffle else np.arange
        order = new_epoch(self.num_examples) if self._order is None else self._order
        while len(order) < batch_size:
            order = np.concatenate([order, new_epoch(self.num_examples)])
            self.epochs_completed += 1
        rows, self._order = order[:batch_size], order[batch_size:]
        return self.images[rows], self.labels[rows]


class Datasets(NamedTuple):
    train: DataSet
    validation: DataSet
    test: DataSet


def _refuse(fake_data: bool) -> None:
    if fake_data:
        raise ValueError("fake_data is left out. Make the arrays with NumPy.")


def _read(path: Path, rank: int) -> Array:
    """An IDX file of bytes: 0, 0, 8, the rank, a big-endian size for each axis, and the data."""
    if not path.exists():
        raise FileNotFoundError(f"Nothing is downloaded. Put MNIST's {path.name} in {path.parent}.")
    try:
        data = gzip.decompress(path.read_bytes())
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    start = 4 + 4 * rank
    sizes = [int.from_bytes(data[k : k + 4]) for k in range(4, start, 4)]
    if data[:4] != bytes([0, 0, 8, rank]) or len(data) != start + math.prod(sizes):
        raise ValueError(f"{path} does not hold an IDX array of rank {rank}.")
    return np.frombuffer(bytearray(data), np.uint8, offset=start).reshape(sizes)


def read_data_sets(
    train_dir: str | Path,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = dtypes.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
) -> Datasets:
    """Return the three sets, from MNIST's four `.gz` files in `train_dir`.

    float32 pixels are in [0, 1]. An image is a row, or without `reshape` has one channel.
    """
    dtype = dtypes.as_dtype(dtype)
    if dtype not in (dtypes.float32, dtypes.uint8):
        raise TypeError(f"Images are float32 or uint8, not {dtype.name}.")
    _refuse(fake_data)

    def load(part: str) -> tuple[Array, Array]:
        images = _read(Path(train_dir, f"{part}-images-idx3-ubyte.gz"), 3)
        labels = _read(Path(train_dir, f"{part}-labels-idx1-ubyte.gz"), 1)
        if len(images) != len(labels):
            raise ValueError(f"'{part}' has {len(images)} images but {len(labels)} labels.")
        if labels.max(initial=0) >= _CLASSES:
            raise ValueError(f"'{part}' has the label {labels.max()}, which is not a digit.")
        count, height, width = images.shape
        images = images.reshape(count, height * width) if reshape else images[..., None]
        images = images * np.float32(1 / 255) if dtype is dtypes.float32 else images
        return images, np.eye(_CLASSES)[labels] if one_hot else labels

    images, labels = load("train")
    if not 0 <= validation_size <= len(images):
        raise ValueError(f"validation_size must be in [0, {len(images)}], not {validation_size}.")
    return Datasets(
        DataSet(images[validation_size:], labels[validation_size:], seed),
        DataSet(images[:validation_size], labels[:validation_size], seed),
        DataSet(*load("t10k"), seed),
    )
