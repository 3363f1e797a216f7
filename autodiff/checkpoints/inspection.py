"""Looking into a checkpoint of either format, with no graph and no session."""

from __future__ import annotations

import os
from typing import Any

from autodiff.base.dtypes import DType
from autodiff.base.files import PathLike, local_path
from autodiff.checkpoints.sources import Source, checkpoint_exists, saved_model_advice
from autodiff.checkpoints.state_file import latest_checkpoint


class CheckpointReader:
    """The names, shapes, dtypes and values in one checkpoint. Slices appear as their whole."""

    def __init__(self, prefix: str) -> None:
        with Source(prefix) as self._source:
            self._entries = self._source.entries

    def has_tensor(self, name: str) -> bool:
        return name in self._entries

    def get_tensor(self, name: str) -> Any:
        """Return a value, once it has matched its checksum: an array, or a scalar for rank 0."""
        with self._source as source:
            array = source.whole(name)
        return array if array.ndim else array[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(entry.shape) for name, entry in sorted(self._entries.items())}

    def get_variable_to_dtype_map(self) -> dict[str, DType | None]:
        """Return each tensor's dtype, with None for one of TensorFlow's that is left out here."""
        return {name: entry.dtype for name, entry in sorted(self._entries.items())}

    def debug_string(self) -> bytes:
        """Return a line for each tensor, with its name, dtype and shape."""
        return "".join(
            f"{name} ({entry.dtype_name}) {list(entry.shape)}\n"
            for name, entry in sorted(self._entries.items())
        ).encode()


def NewCheckpointReader(filepattern: PathLike) -> CheckpointReader:
    """Return a reader of the checkpoint with this prefix."""
    return CheckpointReader(local_path(filepattern))


def prefix_of(ckpt_dir_or_file: PathLike | None) -> str:
    """The prefix itself, or that of a folder's latest checkpoint."""
    if ckpt_dir_or_file is None:
        raise TypeError("Can't load a checkpoint when its path is None: no checkpoint was found.")
    path = local_path(ckpt_dir_or_file)
    if not os.path.isdir(path):
        return path
    prefix = latest_checkpoint(path) or (path if checkpoint_exists(path) else None)
    if prefix is None and (advice := saved_model_advice(path)):
        raise ValueError(f"{path} is not a checkpoint: {advice}")
    if prefix is None:
        raise ValueError(f"Couldn't find a 'checkpoint' file, or what it lists, in {path}.")
    return prefix


def load_checkpoint(ckpt_dir_or_file: PathLike) -> CheckpointReader:
    """Return a reader of a checkpoint, or of a folder's latest one."""
    return CheckpointReader(prefix_of(ckpt_dir_or_file))


def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    """Return the name and shape of each tensor in a checkpoint, or in a folder's latest one.

    >>> import tempfile
    >>> tf.Variable([1.0, 2.0], name="v").initializer.run()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = tf.train.Saver().save(tf.get_default_session(), f"{folder}/model")
    ...     print(tf.train.list_variables(folder), tf.train.load_variable(folder, "v"))
    [('v', [2])] [1. 2.]
    """
    return list(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: PathLike, name: str) -> Any:
    """Return the value of one tensor in a checkpoint, or in a folder's latest one."""
    reader = load_checkpoint(ckpt_dir_or_file)
    return reader.get_tensor(name if reader.has_tensor(name) else name.removesuffix(":0"))
