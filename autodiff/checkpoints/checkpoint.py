"""`Checkpoint`, which finds each tensor by its path through objects, and its manager."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base.files import PathLike, local_path
from autodiff.base.internals import internals
from autodiff.base.locks import lock_for
from autodiff.checkpoints import saving, session_state, state_file
from autodiff.checkpoints.formats.object_graph import OBJECT_GRAPH_KEY
from autodiff.checkpoints.objects import ATTRIBUTES, encode_graph, graph_under, walk
from autodiff.checkpoints.saveable import SaveableObject, SaveSpec
from autodiff.checkpoints.session_state import given_or_default, step_number
from autodiff.checkpoints.state_file import LOG, Kept, identity, update_checkpoint_state
from autodiff.checkpoints.status import RestoreStatus
from autodiff.checkpoints.trackable import Trackable, holds_trackable, is_container, is_trackable
from autodiff.graph.building import at_top
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import GraphKeys, graph_of
from autodiff.graph.tensor import Graph
from autodiff.ops.state.variables import Variable
from autodiff.runtime.session import Session, state_of


class Checkpoint(Trackable):
    """The root of a graph of objects. Each keyword, and each attribute set later, is a child.

    >>> import tempfile
    >>> v = tf.Variable(1.0)
    >>> v.load(2.0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     prefix = tf.train.Checkpoint(weights=[v]).save(f"{folder}/model")
    ...     other = tf.Variable(0.0)
    ...     tf.train.Checkpoint(weights=[other]).restore(prefix).assert_consumed().run_restore_ops()
    >>> print(prefix[-7:], other.eval())
    model-1 2.0
    """

    def __init__(self, **kwargs: Any) -> None:
        self._internals = _SaveCounter()
        for name, value in sorted(kwargs.items()):
            if not is_trackable(value) and not is_container(value):
                raise ValueError(
                    f"Checkpoint was expecting a trackable object for '{name}', but got {value!r}. "
                    "Pass a variable, a Trackable, or a list, tuple or dict of those."
                )
            if name in vars(self) or hasattr(type(self), name):
                raise ValueError(f"'{name}' is a part of Checkpoint. Give the child another name.")
            if is_container(value) and value and not holds_trackable(value):
                LOG.warning("Checkpoint will save nothing of '%s', which holds no variable.", name)
            setattr(self, name, value)
        # Built now, so that a restore cannot shift the seeds of random ops that are built later.
        graph = graph_of(kwargs.values()) or get_default_graph()
        self._internals.variable = None if graph.finalized else _new_counter(graph)

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        children, counter = super()._trackable_children(), self._internals
        return children | ({"save_counter": counter.variable} if counter.is_counting else {})

    @property
    def save_counter(self) -> Variable:
        """The number of calls of `save`. Its first use makes it a child and a global variable."""
        counter = self._internals
        if counter.variable is None or not counter.is_counting:
            return counter.start(graph_under(self))
        return counter.variable

    def write(self, file_prefix: PathLike, session: Session | None = None) -> str:
        """Return `file_prefix`, under which the objects are now saved. No state file is written."""
        session, prefix = session_state.given_or_default(session), local_path(file_prefix)
        if self._internals.is_counting:
            self._internals.add(session, 0)
        saving.save(session, prefix, self._saveables)
        return prefix

    def _saveables(self) -> list[SaveableObject]:
        nodes = walk(self)
        groups = [node.saveables(node.path + ATTRIBUTES) for node in nodes]
        graph = SaveSpec(encode_graph(nodes, groups), "", OBJECT_GRAPH_KEY)
        return [SaveableObject(None, [graph], graph.name), *(s for group in groups for s in group)]

    def save(self, file_prefix: PathLike, session: Session | None = None) -> str:
        """Return the prefix of a new checkpoint, numbered by `save_counter`, now the latest."""
        prefix = write_numbered(self, local_path(file_prefix), None, session)
        update_checkpoint_state(os.path.dirname(prefix), prefix)
        return prefix

    def read(self, save_path: PathLike | None) -> RestoreStatus:
        """Return the status of a restore from what `write` wrote, with no save counter."""
        return RestoreStatus(self, None if save_path is None else local_path(save_path))

    def restore(self, save_path: PathLike | None) -> RestoreStatus:
        """Verify a checkpoint, match it with the objects, and return the status.

        As in TensorFlow's graph mode, only `PythonState` changes now. Variables change in the
        status's `run_restore_ops` or `initialize_or_restore`. With None, the latter initializes.
        """
        self.save_counter  # noqa: B018 (its first use makes it a child)
        return self.read(save_path)


def write_numbered(checkpoint: Checkpoint, stem: str, number: Any, session: Session | None) -> str:
    """Count a save, and write it under `number`, or else under that count."""
    session, counter = session_state.given_or_default(session), internals(checkpoint)
    count = counter.add(session, 1)
    try:
        number = count if number is None else session_state.step_number(session, number)
        return checkpoint.write(f"{stem}-{number}", session)
    except BaseException:
        with state_of(session).lock:
            if counter.add(session, 0) == count:  # No other thread has counted on.
                counter.add(session, -1)
        raise


class _SaveCounter:
    variable: Variable | None = None
    is_counting = False

    def start(self, graph: Graph) -> Variable:
        if self.variable is None or (not self.is_counting and self.variable.graph is not graph):
            self.variable = _new_counter(graph)
        if not self.is_counting and not graph.finalized:
            graph.add_to_collection(GraphKeys.GLOBAL_VARIABLES, self.variable)
        self.is_counting = True
        return self.variable

    def add(self, session: Session, change: int) -> int:
        """The new count. A counter that was never initialized starts from 0."""
        with state_of(session).lock:
            handle = self.start(session.graph).handle
            has_value = session_state.is_initialized(session, handle)
            count = change + (session_state.step_number(session, handle) if has_value else 0)
            session_state.give_value(session, handle, np.array(count, np.int64))
        return count


def _new_counter(graph: Graph) -> Variable:
    with at_top(graph, scope=""):
        return Variable(np.int64(0), trainable=False, collections=[], name="save_counter")


class CheckpointManager:
    """Saves a `Checkpoint` in the default session, and goes on from what the folder already has.

    With `checkpoint_interval`, a save is skipped until `step_counter` has grown by that much.

    >>> import os, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     manager = tf.train.CheckpointManager(tf.train.Checkpoint(), folder, max_to_keep=2)
    ...     prefixes = [manager.save() for _ in range(3)]
    >>> [os.path.basename(prefix) for prefix in manager.checkpoints]
    ['ckpt-2', 'ckpt-3']
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: PathLike,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: Any = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], Any] | None = None,
        last_checkpoint_step: int | None = None,
    ) -> None:
        if not isinstance(checkpoint, Checkpoint):
            raise TypeError(f"checkpoint must be a tf.train.Checkpoint, not {checkpoint!r}.")
        max_to_keep = state_file.count_to_keep(max_to_keep)
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"max_to_keep must be positive, or None for all, not {max_to_keep}.")
        if checkpoint_interval is not None and step_counter is None:
            raise ValueError("checkpoint_interval needs a step_counter.")
        self.checkpoint, self.directory = checkpoint, local_path(directory)
        self.checkpoint_interval = checkpoint_interval
        self._stem = os.path.join(self.directory, checkpoint_name)
        self._max_to_keep, self._hours = max_to_keep, keep_checkpoint_every_n_hours
        self._step_counter, self._last_step = step_counter, last_checkpoint_step
        self._init_fn = init_fn
        self._newest_first: list[Kept] = []
        self._kept: list[Kept] = []
        self._recording = lock_for(self, "_recording")
        self._last_preserved = time.time() - 1
        if state := state_file.get_checkpoint_state(self.directory):
            self._take_over(state)

    def _take_over(self, state: state_file.CheckpointState) -> None:
        """Checkpoints without a time are a Saver's, and those elsewhere are not ours to delete."""
        now, home = time.time(), os.path.dirname(identity(self._stem))
        self._newest_first = state_file.listed_in(state)
        self._last_preserved = min(state.last_preserved_timestamp or self._last_preserved, now)
        paths, times = state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps
        self._kept = [
            Kept.of(path, min(when, now))
            for path, when in zip(paths, times, strict=False)
            if os.path.dirname(identity(path)) == home
        ]

    @property
    def latest_checkpoint(self) -> str | None:
        """The prefix of the newest checkpoint that has not been deleted, or None."""
        return next((kept.prefix for kept in state_file.still_there(self._newest_first)), None)

    @property
    def checkpoints(self) -> list[str]:
        """The prefixes that `max_to_keep` counts, from the oldest on."""
        return [kept.prefix for kept in self._kept]

    def save(self, checkpoint_number: Any = None, check_interval: bool = True) -> str | None:
        """Return the prefix of a new checkpoint, or None if it is too soon for one."""
        step = self._step()
        if step is not None and self._last_step is not None:
            wait = self.checkpoint_interval if check_interval else 0
            if step == self._last_step or (wait and step < self._last_step + wait):
                return None
        prefix = write_numbered(self.checkpoint, self._stem, checkpoint_number, None)
        with self._recording:
            self._record(Kept.of(prefix, time.time()))
        self._last_step = step
        return prefix

    def _step(self) -> int | None:
        if self.checkpoint_interval is None:
            return None
        return step_number(given_or_default(None), self._step_counter)

    def _record(self, new: Kept) -> None:
        """List the new checkpoint before any old one is deleted."""
        every = new.after(self._kept)
        kept = every[-(self._max_to_keep or len(every)) :]
        doomed, last_preserved = [], self._last_preserved
        for old in every[: -len(kept)]:
            if self._hours and old.time >= last_preserved + self._hours * 3600:
                last_preserved = old.time
            else:
                doomed.append(old)
        paths, times = [x.absolute_prefix for x in kept], [x.time for x in kept]
        state_file.update_checkpoint_state(
            self.directory, new.prefix, paths, None, times, last_preserved
        )
        self._newest_first, self._kept, self._last_preserved = kept[::-1], kept, last_preserved
        for old in doomed:
            old.discard()

    def restore_or_initialize(self) -> str | None:
        """Return the latest prefix, once it is restored, or call `init_fn` and return None."""
        if (latest := self.latest_checkpoint) is None:
            if self._init_fn is not None:
                self._init_fn()
            return None
        self.checkpoint.restore(latest).run_restore_ops()
        self._last_step = self._step()
        return latest

    def sync(self) -> None:
        """Do nothing: a checkpoint is on disk when `save` returns."""
