"""The text file `checkpoint`, which lists a folder's checkpoints as TensorFlow does."""

from __future__ import annotations

import codecs
import contextlib
import dataclasses
import logging
import ntpath
import numbers
import os
import re
import stat
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from autodiff.base.errors import DataLossError, NotFoundError
from autodiff.base.files import PathLike, local_path, system_errors
from autodiff.checkpoints.formats import text_format
from autodiff.checkpoints.formats.atomic import replacing
from autodiff.checkpoints.formats.storage import SUFFIX
from autodiff.checkpoints.sources import check_complete, checkpoint_exists, remove_checkpoint

LOG = logging.getLogger("autodiff")
MOST_STATE_BYTES = 10_000_000


@dataclasses.dataclass
class CheckpointState:
    """The newest checkpoint of a folder, and all that are kept, from the oldest on."""

    model_checkpoint_path: str
    all_model_checkpoint_paths: list[str] = dataclasses.field(default_factory=list)
    all_model_checkpoint_timestamps: list[float] = dataclasses.field(default_factory=list)
    last_preserved_timestamp: float = 0.0


def state_path(folder: str, latest_filename: str | None) -> str:
    return os.path.join(folder, latest_filename or "checkpoint")


def identity(prefix: str) -> str:
    """The same for all spellings of one prefix."""
    folder, name = os.path.split(prefix + SUFFIX)
    return os.path.normcase(os.path.join(os.path.realpath(folder), name))


def count_to_keep(max_to_keep: Any) -> int | None:
    """Checked before the first save, since a bad one would fail only once it is exceeded."""
    if max_to_keep is not None and not isinstance(max_to_keep, numbers.Integral):
        raise TypeError(f"max_to_keep must be an integer or None, not {max_to_keep!r}.")
    return None if max_to_keep is None else int(max_to_keep)


class Kept(NamedTuple):
    """A checkpoint that `max_to_keep` counts."""

    prefix: str
    time: float
    absolute_prefix: str
    """After a change of the working folder, `prefix` could name someone else's checkpoint."""

    @staticmethod
    def of(prefix: PathLike, time: float) -> Kept:
        prefix = local_path(prefix)
        here = "" if os.path.isabs(prefix) else os.getcwd()
        return Kept(prefix, time, os.path.join(here, prefix))

    def after(self, earlier: Iterable[Kept]) -> list[Kept]:
        """The earlier ones that this one has not overwritten, and then this one."""
        own = identity(self.absolute_prefix)
        return [*(old for old in earlier if identity(old.absolute_prefix) != own), self]

    def discard(self) -> None:
        """Delete it, once it is no longer listed. The save has succeeded, even if this fails."""
        try:
            remove_checkpoint(self.absolute_prefix)
        except OSError as error:
            LOG.warning("The old checkpoint %r stays: %s", self.prefix, error)


def get_checkpoint_state(
    checkpoint_dir: PathLike, latest_filename: str | None = None
) -> CheckpointState | None:
    """Return what a folder's state file says, with paths that work from here, or None without one.

    >>> print(tf.train.get_checkpoint_state("nowhere"))
    None
    """
    folder = local_path(checkpoint_dir)
    path = state_path(folder, latest_filename)
    if (data := _contents(path)) is None:
        return None
    try:
        return _parsed(data, folder)
    except ValueError as error:
        # To answer None would make a program start afresh, and overwrite what it had saved.
        raise DataLossError(
            None,
            None,
            f"The state file {path} is damaged: {error}. Restore from a checkpoint's own prefix, "
            "or write the file again with tf.train.update_checkpoint_state.",
        ) from None


def _contents(path: str) -> bytes | None:
    """None if there is no such file. A folder that may not be read does not count as empty."""
    if os.path.islink(path) and not os.path.exists(path):
        raise NotFoundError(None, None, f"The state file {path} is a link to nothing.")
    with system_errors(f"read {path}"), contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if stat.S_ISREG(os.stat(path).st_mode):
            with open(path, "rb") as file:
                return file.read(MOST_STATE_BYTES + 1)
    return None


def latest_checkpoint(checkpoint_dir: PathLike, latest_filename: str | None = None) -> str | None:
    """Return the prefix of the newest checkpoint in a folder, or None if it has none.

    One that is there but cannot be read raises, since None would make a program start afresh.

    >>> print(tf.train.latest_checkpoint("nowhere"))
    None
    """
    for listed in still_there(listed_in(get_checkpoint_state(checkpoint_dir, latest_filename))):
        try:
            check_complete(listed.prefix)
            return listed.prefix
        except NotFoundError:
            if checkpoint_exists(listed.prefix):  # Else its saver has just discarded it.
                raise
    return None


def listed_in(state: CheckpointState | None) -> list[Kept]:
    """Each checkpoint that a state file names, from the newest on, without its time."""
    paths = [state.model_checkpoint_path, *state.all_model_checkpoint_paths[::-1]] if state else []
    return [Kept.of(path, 0.0) for path in dict.fromkeys(paths)]


def still_there(checkpoints: Iterable[Kept]) -> Iterator[Kept]:
    for listed in checkpoints:
        if checkpoint_exists(listed.absolute_prefix):
            yield listed
        else:
            LOG.warning("The checkpoint %r, which the state file lists, is gone.", listed.prefix)


def update_checkpoint_state(
    save_dir: PathLike,
    model_checkpoint_path: PathLike,
    all_model_checkpoint_paths: Iterable[PathLike] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Iterable[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Replace a folder's state file. Paths are written relative to the folder, so it can move."""
    folder, latest = local_path(save_dir), local_path(model_checkpoint_path)
    path = state_path(folder, latest_filename)
    if identity(path) == identity(latest):
        raise ValueError(f"The checkpoint {latest} would have the name of the state file.")
    kept = [_relative(local_path(p), folder) for p in all_model_checkpoint_paths or ()]
    if kept[-1:] != [_relative(latest, folder)]:
        kept.append(_relative(latest, folder))
    times = [float(time) for time in all_model_checkpoint_timestamps or ()]
    if times and len(times) != len(kept):
        raise ValueError(f"There are {len(times)} timestamps for the {len(kept)} paths {kept}.")
    lines = [f"model_checkpoint_path: {_quoted(kept[-1])}"]
    lines += [f"all_model_checkpoint_paths: {_quoted(prefix)}" for prefix in kept]
    lines += [f"all_model_checkpoint_timestamps: {time!r}" for time in times]
    if last_preserved_timestamp:
        lines.append(f"last_preserved_timestamp: {float(last_preserved_timestamp)!r}")
    with replacing(path) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


def _relative(prefix: str, folder: str) -> str:
    if not checkpoint_exists(prefix) and checkpoint_exists(os.path.join(folder, prefix)):
        prefix = os.path.join(folder, prefix)
    head, name = os.path.split(prefix)
    try:
        way = os.path.relpath(os.path.realpath(head), os.path.realpath(folder))
    except ValueError:  # It is on another drive.
        return os.path.abspath(head) + os.sep + name
    return name if way == os.curdir and name else f"{way.replace(os.sep, '/')}/{name}"


def _quoted(path: str) -> str:
    escaped = re.sub(rb"[^ !#-\[\]-~]", lambda byte: b"\\%03o" % ord(byte[0]), os.fsencode(path))
    return f'"{escaped.decode()}"'


def _parsed(data: bytes, folder: str) -> CheckpointState:
    if len(data) > MOST_STATE_BYTES:
        raise ValueError(f"it is longer than {MOST_STATE_BYTES:,} bytes")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16").encode()
    fields = text_format.parse_fields(b"\n".join(data.removeprefix(codecs.BOM_UTF8).splitlines()))
    if not fields.get("model_checkpoint_path"):
        raise ValueError("it has no model_checkpoint_path")
    return CheckpointState(
        _located(fields["model_checkpoint_path"][-1], folder),
        [_located(path, folder) for path in fields.get("all_model_checkpoint_paths", [])],
        [text_format.number(time) for time in fields.get("all_model_checkpoint_timestamps", [])],
        text_format.number(["0", *fields.get("last_preserved_timestamp", [])][-1]),
    )


def _located(listed: text_format.Scalar, folder: str) -> str:
    """Where a listed checkpoint is now, though its folder was moved, or copied from elsewhere."""
    if not listed or not isinstance(listed, bytes):
        raise ValueError(f"{listed[:80]!r} is not a path in quotes")
    path = os.fsdecode(listed)
    stated, here = os.path.join(folder, path), os.path.join(folder, ntpath.basename(path))
    if path.startswith("../"):
        head, name = os.path.split(stated)
        return os.path.join(os.path.realpath(head), name)
    # A copy of a folder must not lead back to the original.
    is_absolute = path.startswith(("/", "\\")) or ntpath.isabs(path)
    candidates = [here, stated] if is_absolute or path == "./" else [stated, here]
    return next(filter(checkpoint_exists, candidates), path if is_absolute else stated)
