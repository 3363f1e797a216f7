"""`Saver`: checkpoints in which each tensor is found by its name."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterable
from typing import Any, NoReturn

from autodiff.base.files import PathLike, local_path
from autodiff.base.locks import lock_for
from autodiff.checkpoints import saving, sources, state_file
from autodiff.checkpoints.naming import SaveList, check_names
from autodiff.checkpoints.objects import graph_under
from autodiff.checkpoints.restoring import Restoration
from autodiff.checkpoints.session_state import checked_session, step_number
from autodiff.checkpoints.state_file import Kept
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import GraphKeys
from autodiff.graph.scratch import scratch
from autodiff.runtime.session import Session

_SECONDS_IN_HOUR = 3600


class SaverDef:
    """The values that programs pass as `write_version`."""

    LEGACY, V1, V2 = range(3)


class Saver:
    """Saves and restores variables, saveables and trackables by name.

    `var_list` is a dict from names, or a list that may be nested. By default it has the global
    variables and `SAVEABLE_OBJECTS` as they are now. With `reshape`, a variable takes a saved
    value of another shape but the same size. `sharded`, `name`, `restore_sequentially`,
    `write_version`, `save_relative_paths` and `filename` are hints that change nothing.

    >>> import tempfile
    >>> v = tf.Variable(1.0, name="v")
    >>> saver, session = tf.train.Saver(), tf.get_default_session()
    >>> v.load(2.0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     prefix = saver.save(session, f"{folder}/model", global_step=7)
    ...     v.load(3.0)
    ...     saver.restore(session, prefix)
    >>> print(prefix[-7:], v.eval())
    model-7 2.0
    """

    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float | None = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: None = None,
        builder: None = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = SaverDef.V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if saver_def is not None or builder is not None:
            raise ValueError("Saved graphs are left out, so a Saver takes no saver_def or builder.")
        if defer_build and var_list:
            raise ValueError("With defer_build, a Saver takes no var_list.")
        max_to_keep = state_file.count_to_keep(max_to_keep)
        if max_to_keep is not None and max_to_keep < 0:
            raise ValueError(f"max_to_keep is {max_to_keep}. Pass 0 or None to keep everything.")
        self._var_list, self._allow_empty, self._reshape = var_list, allow_empty, reshape
        self._max_to_keep, self._pad_step_number = max_to_keep, pad_step_number
        hours = math.inf if keep_checkpoint_every_n_hours is None else keep_checkpoint_every_n_hours
        self._interval = hours * _SECONDS_IN_HOUR
        self._next_lasting = time.time() + self._interval
        self._kept: list[Kept] = []
        self._recording = lock_for(self, "_recording")
        self._list: SaveList | None = None
        if not defer_build:
            self.build()

    def build(self) -> None:
        """Fix what is to be saved. Only a saver with `defer_build` needs this call."""
        if self._list is not None:
            return
        graph, var_list = get_default_graph(), self._var_list
        if var_list is None:
            keys = GraphKeys.GLOBAL_VARIABLES, GraphKeys.SAVEABLE_OBJECTS
            var_list = [graph.get_collection(key) for key in keys]
        items = SaveList(var_list)
        if not (items.fixed or items.trackables or self._allow_empty):
            raise ValueError("No variables to save. Build the Saver after the model.")
        with scratch(graph_under(items.trackables)):
            check_names(items.saveables())
        self._list = items

    def _items(self) -> SaveList | None:
        """None if there is nothing to save."""
        if self._list is None:
            raise RuntimeError("A Saver with defer_build must have `build()` called first.")
        return self._list if self._list.fixed or self._list.trackables else None

    def save(
        self,
        sess: Session,
        save_path: PathLike,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """Return the prefix of a new checkpoint, or None if there is nothing to save.

        The prefix is `save_path`, then "-" and `global_step` if there is one. No graph is
        written, whatever `write_meta_graph` and the other arguments about it say.
        """
        items, session, prefix = self._items(), checked_session(sess), local_path(save_path)
        latest_filename = latest_filename and os.fspath(latest_filename)
        if os.path.dirname(latest_filename or ""):
            raise ValueError(f"'latest_filename' must not contain a folder: {latest_filename}")
        if global_step is not None:
            prefix += f"-{step_number(session, global_step):0{8 if self._pad_step_number else 1}}"
        if os.path.basename(prefix) == (latest_filename or "checkpoint"):
            raise ValueError(f"'latest_filename' collides with 'save_path': {prefix}")
        if items is None:
            return None
        saving.save(session, prefix, items.saveables)
        if write_state:
            with self._recording:
                self._record(Kept.of(prefix, time.time()), latest_filename)
        return prefix

    def _record(self, new: Kept, latest_filename: str | None) -> None:
        """List the new checkpoint before any old one is deleted."""
        kept = new.after(self._kept)
        first = max(len(kept) - self._max_to_keep, 0) if self._max_to_keep else len(kept)
        state_file.update_checkpoint_state(
            os.path.dirname(new.prefix),
            new.prefix,
            [item.absolute_prefix for item in kept[first:]],
            latest_filename,
        )
        self._kept = kept[first:]
        for old in kept[:first] if self._max_to_keep else ():
            if old.time > self._next_lasting:
                self._next_lasting += self._interval
            else:
                old.discard()

    def restore(self, sess: Session, save_path: PathLike | None) -> None:
        """Load everything from a checkpoint, ours or TensorFlow's, or raise and change nothing."""
        items, session = self._items(), checked_session(sess)
        if items is None:
            return
        if save_path is None:
            raise ValueError("Can't load save_path when it is None: no checkpoint was found.")
        prefix = local_path(save_path)
        if not sources.checkpoint_exists(prefix):
            raise ValueError(f"The save_path {sources.no_checkpoint_at(prefix)}")
        with sources.Source(prefix) as source:
            restoration = Restoration(source, items.fixed, self._reshape)
            restoration.run(session, lambda: items.saveables(restoration.names()))

    def export_meta_graph(self, *args: Any, **kwargs: Any) -> NoReturn:
        get_default_graph().as_graph_def()  # It raises, and says that saved graphs are left out.

    as_saver_def = to_proto = export_meta_graph

    @property
    def last_checkpoints(self) -> list[str]:
        """The prefixes that `max_to_keep` has not yet deleted, from the oldest on."""
        return [kept.prefix for kept in self._kept]

    def set_last_checkpoints_with_time(
        self, last_checkpoints_with_time: Iterable[tuple[PathLike, float]]
    ) -> None:
        self._kept = [Kept.of(path, when) for path, when in last_checkpoints_with_time]

    def set_last_checkpoints(self, last_checkpoints: Iterable[PathLike]) -> None:
        self.set_last_checkpoints_with_time((path, time.time()) for path in last_checkpoints)

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[PathLike]) -> None:
        """Take over the checkpoints of an earlier run, so that `max_to_keep` counts them."""
        files = {path: sources.main_file(local_path(path)) for path in checkpoint_paths}
        self.set_last_checkpoints_with_time(
            (path, os.lstat(file).st_mtime) for path, file in files.items() if file
        )
