"""`Checkpoint`: checkpoints in which each tensor is found by its path through objects."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from autodiff.base.files import PathLike, local_path
from autodiff.base.internals import internals
from autodiff.checkpoints import saving, session_state
from autodiff.checkpoints.formats.object_graph import OBJECT_GRAPH_KEY
from autodiff.checkpoints.objects import ATTRIBUTES, encode_graph, graph_under, walk
from autodiff.checkpoints.saveable import SaveableObject, SaveSpec
from autodiff.checkpoints.state_file import LOG, update_checkpoint_state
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
