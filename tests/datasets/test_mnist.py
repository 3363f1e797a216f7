import gzip
import struct

import numpy as np
import pytest

from autodiff.datasets.mnist import read_data_sets
from tests.api.test_surface import python


@pytest.fixture
def folder(tmp_path):
    """Image k has the label k, and 25 k in each of its six pixels."""
    for part, count in [("train", 7), ("t10k", 3)]:
        images = struct.pack(">4I", 2051, count, 2, 3) + bytes(
            25 * (k // 6) for k in range(6 * count)
        )
        labels = struct.pack(">2I", 2049, count) + bytes(range(count))
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    return tmp_path


def test_each_epoch_has_every_example_once_with_its_label(folder):
    train = read_data_sets(folder, one_hot=True, validation_size=2, seed=0).train
    images, labels = map(np.concatenate, zip(*(train.next_batch(2) for _ in range(5)), strict=True))
    classes = labels.argmax(1)
    assert np.sort(classes.reshape(2, 5)).tolist() == [[2, 3, 4, 5, 6]] * 2
    np.testing.assert_allclose(images, np.tile(classes[:, None] * 25 / 255, 6), 1e-6)
    assert (images.dtype, train.epochs_completed) == (np.float32, 1)


def test_a_tutorial_imports_it_from_tensorflow(folder):
    result = python(
        "import sys, autodiff; autodiff.install_as_tensorflow()\n"
        "from tensorflow.examples.tutorials.mnist import input_data\n"
        "mnist = input_data.read_data_sets(sys.argv[1], reshape=False, validation_size=0)\n"
        "print(mnist.test.images.shape)",
        str(folder),
    )
    assert (result.stdout, result.stderr) == ("(3, 2, 3, 1)\n", "")


def test_a_missing_or_damaged_file_is_named(folder):
    path = folder / "train-labels-idx1-ubyte.gz"
    whole = path.read_bytes()
    for damaged in (whole[:-9], gzip.compress(gzip.decompress(whole)[:-1])):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=path.name):
            read_data_sets(folder)
    path.unlink()
    with pytest.raises(FileNotFoundError, match=f"Nothing is downloaded.*{path.name}"):
        read_data_sets(folder)
