"""One view of a checkpoint in either format, ours or TensorFlow's, and the files that hold it."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np

from autodiff.base import dtypes, errors
from autodiff.base.files import PathLike, local_path, system_errors
from autodiff.base.locks import cached_property
from autodiff.base.specs import Array
from autodiff.checkpoints.formats.header import Entry
from autodiff.checkpoints.formats.object_graph import (
    OBJECT_GRAPH_KEY,
    ObjectNode,
    parse_object_graph,
)
from autodiff.checkpoints.formats.slices import Region
from autodiff.checkpoints.formats.sorted_table import MAGIC
from autodiff.checkpoints.formats.storage import SUFFIX, CheckpointFile
from autodiff.checkpoints.formats.tensorflow_bundle import BundleEntry, TensorFlowBundle

_SHARDS = re.compile(r"-\?{5}-of-\d{5}$")


def main_file(prefix: str) -> str | None:
    """The file that shows that there is a checkpoint, whether or not it can be read."""
    own = filter(os.path.isfile, (prefix + SUFFIX, prefix + ".index"))
    return next(own, None) or next(iter(_version_1_files(prefix) or _remains(prefix)), None)


def _shards(prefix: str) -> list[str]:
    return sorted(glob.glob(glob.escape(prefix) + ".data-?????-of-?????"))


def _remains(prefix: str) -> list[str]:
    """What an unfinished copy or download leaves: data with no index, or a link to nothing."""
    return _shards(prefix) or list(filter(os.path.islink, (prefix + SUFFIX, prefix + ".index")))


def readable_file(prefix: str) -> str:
    """Our file, or else TensorFlow's index. For anything else, raise and say what it is."""
    ours, index, path = prefix + SUFFIX, prefix + ".index", main_file(prefix)
    if path is None:
        raise errors.NotFoundError(None, None, no_checkpoint_at(prefix))
    if path not in (ours, index) and _version_1_files(prefix):
        raise errors.UnimplementedError(
            None,
            None,
            f"{prefix} is a checkpoint in TensorFlow's V1 format (write_version=1), which autodiff "
            "does not read. Restore it in TensorFlow, and save it with a default tf.train.Saver.",
        )
    if path not in (ours, index) or not os.path.isfile(path):
        cause = f"{path} is a link to nothing" if path in (ours, index) else f"{index} is missing"
        raise errors.NotFoundError(None, None, f"The checkpoint {prefix} is incomplete: {cause}.")
    return path


def check_complete(prefix: str) -> None:
    """Raise unless the header is sound and the data is all there. No tensor is read."""
    if readable_file(prefix).endswith(SUFFIX):
        CheckpointFile(prefix).close()
    else:
        TensorFlowBundle(prefix).check_complete()


def checkpoint_exists(checkpoint_prefix: PathLike) -> bool:
    """Return whether a checkpoint was saved under this prefix, by autodiff or by TensorFlow.

    >>> tf.train.checkpoint_exists("nowhere/model")
    False
    """
    return main_file(local_path(checkpoint_prefix)) is not None


def remove_checkpoint(
    checkpoint_prefix: PathLike, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    """Delete the files of a checkpoint, in any format."""
    prefix = local_path(checkpoint_prefix)
    theirs = [prefix + ".index", *_shards(prefix), *_version_1_files(prefix)]
    for path in [*theirs, f"{prefix}.{meta_graph_suffix}", prefix + SUFFIX]:
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)


def no_checkpoint_at(prefix: str) -> str:
    """What to tell someone whose prefix names no checkpoint."""
    text = f"{prefix} is not a valid checkpoint: "
    if advice := saved_model_advice(prefix):
        return text + advice
    if os.path.isdir(prefix):
        return text + "it is a folder. tf.train.latest_checkpoint finds the newest one in it."
    if os.path.isdir(folder := os.path.dirname(prefix)) and not os.access(folder, os.X_OK):
        return text + "its folder may not be read."
    if os.path.isfile(prefix) and os.path.basename(prefix) == "checkpoint":
        return text + "it is the state file. Pass its folder to tf.train.latest_checkpoint."
    if os.path.isfile(prefix) and main_file(stem := prefix.rpartition(".")[0]):
        return text + f"pass the prefix {stem}, without the file's ending."
    if os.path.isfile(prefix):
        return text + "it is a file, but in no checkpoint format of autodiff's or TensorFlow's."
    return text + f"there is neither {prefix}{SUFFIX} nor {prefix}.index."


class Request(NamedTuple):
    """A part of a stored tensor."""

    name: str
    region: Region


class Source:
    """A checkpoint to read from. Leaving its `with` block closes the file until the next read."""

    def __init__(self, prefix: str) -> None:
        self.prefix, path = prefix, readable_file(prefix)
        self._reader = CheckpointFile(prefix) if path.endswith(SUFFIX) else TensorFlowBundle(prefix)
        self.entries: Mapping[str, Entry | BundleEntry] = self._reader.entries
        self.counters = self._reader.counters

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._reader.close()

    def entry(self, name: str) -> Entry | BundleEntry:
        if name not in self.entries:
            raise errors.NotFoundError(
                None,
                None,
                f"Key {name} not found in checkpoint {self.prefix}, which has "
                f"{listed(sorted(self.entries))}.",
            )
        return self.entries[name]

    @cached_property
    def object_graph(self) -> list[ObjectNode] | None:
        """None for a checkpoint that was saved by name."""
        entry = self.entries.get(OBJECT_GRAPH_KEY)
        if entry is None or entry.dtype is not dtypes.string or entry.shape:
            return None
        return parse_object_graph(self.whole(OBJECT_GRAPH_KEY).item())

    def whole(self, name: str) -> Array:
        request = Request(name, Region.all_of(self.entry(name).shape))
        return self.read([request])[request]

    def read(self, requests: Iterable[Request], verify_all: bool = False) -> dict[Request, Array]:
        """A new array for each request. With `verify_all`, every other checksum is checked too."""
        wanted: dict[str, set[Region]] = defaultdict(set)
        if verify_all:
            wanted |= {name: set() for name, entry in self.entries.items() if entry.dtype}
        for name, region in requests:
            wanted[name].add(region)
        return {
            Request(name, region): array
            for name, regions in wanted.items()
            for region, array in self._regrouped(name, regions).items()
        }

    def _regrouped(self, name: str, regions: Collection[Region]) -> dict[Region, Array]:
        self._check_saved(name, regions)
        arrays: dict[Region, Array] = {}
        for block in self._reader.blocks(name, regions):
            for region in regions:
                if region == block.region:
                    arrays[region] = block.array
                    continue
                if region not in arrays:
                    arrays[region] = np.empty(region.shape, block.array.dtype)
                if (shared := region.shared_with(block.region)).size:
                    part = block.array[shared.index_in(block.region)]
                    arrays[region][shared.index_in(region)] = part
        return arrays

    def _check_saved(self, name: str, regions: Collection[Region]) -> None:
        saved = self._reader.regions(name)
        for region in set(regions).difference(saved):
            if sum(region.shared_with(piece).size for piece in saved) != region.size:
                raise errors.NotFoundError(
                    None,
                    None,
                    f"{name}{region} is not all in the checkpoint {self.prefix}, which has only "
                    f"the slices {listed([str(piece) for piece in saved])}.",
                )


def listed(names: list[str], most: int = 30) -> str:
    """The first few of some names, for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return f"{names[:most]}{rest}"


def _version_1_files(prefix: str) -> list[str]:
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
