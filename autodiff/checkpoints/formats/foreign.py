"""Files that are mistaken for a checkpoint that can be read, and what to say of each."""

from __future__ import annotations

import glob
import os
import re

from autodiff.base import errors
from autodiff.base.files import system_errors
from autodiff.checkpoints.formats.sorted_table import MAGIC

_SHARDS = re.compile(r"-\?{5}-of-\d{5}$")


def version_1_files(prefix: str) -> list[str]:
    """The files of a checkpoint in TensorFlow's V1 format: sorted tables with no ending.

    For a sharded one, the state file has a pattern such as "model-?????-of-00002".
    """
    first = glob.escape(stem := _SHARDS.sub("", prefix)) + "-?????-of-?????"
    is_sharded = stem != prefix or not os.path.lexists(prefix)
    paths = sorted(glob.glob(first)) if is_sharded else [prefix]
    return [path for path in paths if not path.endswith(".index") and _is_table(path)]


def _is_table(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with system_errors(f"read {path}"), open(path, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - len(MAGIC), 0))
        return file.read() == MAGIC


def version_1_error(prefix: str) -> errors.UnimplementedError:
    return errors.UnimplementedError(
        None,
        None,
        f"{prefix} is a checkpoint in TensorFlow's V1 format (write_version=1), which autodiff "
        "does not read. Restore it in TensorFlow, and save it with a default tf.train.Saver.",
    )


def saved_model_advice(path: str) -> str | None:
    """What to pass instead, if this is a SavedModel, its graph, or its folder of variables."""
    path = os.path.normpath(path)
    is_part = os.path.basename(path) in ("saved_model.pb", "saved_model.pbtxt", "variables")
    folder = os.path.dirname(path) if is_part else path
    if not any(os.path.isfile(os.path.join(folder, f"saved_model.{x}")) for x in ("pb", "pbtxt")):
        return None
    what = (
        f"it is {'a part of ' if is_part else ''}a SavedModel, whose graph autodiff does not read"
    )
    prefix = os.path.join(folder, "variables", "variables")
    if not os.path.isfile(prefix + ".index"):
        return f"{what}, and which has no variables."
    return f"{what}. For its variables, pass the prefix {prefix}."
