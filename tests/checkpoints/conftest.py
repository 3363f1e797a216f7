import pytest

import autodiff as tf


@pytest.fixture
def sess(graph):
    """The default session, on NumPy alone: the back end plays no part in a checkpoint."""
    with tf.Session(backend="numpy") as session:
        yield session


@pytest.fixture
def prefix(tmp_path):
    return str(tmp_path / "model")
