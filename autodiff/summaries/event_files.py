"""Event files. Each event is stored as its length, a checksum, its bytes and another checksum."""

from __future__ import annotations

import itertools
import os
import socket
import threading
import time
import warnings
import weakref
from collections.abc import Iterator
from typing import Any, BinaryIO, Self

from autodiff.base.errors import NotFoundError
from autodiff.base.files import local_path, system_errors
from autodiff.base.locks import lock_for
from autodiff.base.protobuf import wire_field
from autodiff.base.specs import Shape
from autodiff.checkpoints.formats.wire import Malformed, damage_in, masked_crc32c
from autodiff.graph.defaults import GraphToDraw
from autodiff.graph.tensor import Graph, Operation, TensorLike
from autodiff.summaries.messages import Event, Summary

_file_numbers = itertools.count()
_first_writer = threading.Lock()


class FileWriter:
    """Writes summaries to a new event file in `logdir`, for `tensorboard --logdir`.

    Each event reaches the file at once, so `max_queue`, `flush_secs` and `session` change nothing.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as logdir, tf.summary.FileWriter(logdir) as writer:
    ...     writer.add_summary(tf.summary.scalar("loss", 0.5).eval(), global_step=10)
    """

    def __init__(
        self,
        logdir: str | os.PathLike[str],
        graph: Graph | GraphToDraw | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: Any = None,
        filename_suffix: str | None = None,
        session: Any = None,
    ) -> None:
        self._logdir = local_path(logdir)
        self._suffix = filename_suffix or ""
        self._lock = lock_for(self, "_lock")
        self._run_tags: set[str] = set()
        self._file: BinaryIO | None = None
        _warn_once_without_tensorboard()
        self.reopen()
        if graph is not None or graph_def is not None:
            self.add_graph(graph, graph_def=graph_def)

    def get_logdir(self) -> str:
        return self._logdir

    def reopen(self) -> None:
        """Start a new file, if the writer was closed."""
        with self._lock, system_errors(f"write summaries in {self._logdir}"):
            if self._file is None:
                os.makedirs(self._logdir or ".", exist_ok=True)
                # TensorBoard reads a folder's files in the order of their names.
                writer = f"{socket.gethostname()}.{os.getpid()}.{next(_file_numbers):06d}"
                name = f"events.out.tfevents.{int(time.time())}.{writer}{self._suffix}"
                self._path = os.path.abspath(os.path.join(self._logdir, name))
                self._file = open(self._path, "xb", buffering=0)  # noqa: SIM115
                self._close_file = weakref.finalize(self, self._file.close)
                # The script's own exit handlers may still write.
                self._close_file.atexit = False
                self._add(Event(file_version="brain.Event:2"), None)

    def add_summary(self, summary: Any, global_step: Any = None) -> None:
        """Write a `Summary`, or the bytes that running a summary op gave."""
        if isinstance(summary, TensorLike):
            raise TypeError("add_summary needs the summary's value. Pass session.run(summary).")
        data = summary.SerializeToString() if hasattr(summary, "SerializeToString") else summary
        self._add(Event(summary=Summary.FromString(data)), global_step)

    def add_graph(self, graph: Any, global_step: Any = None, graph_def: Any = None) -> None:
        """Write the graph's ops, edges and shapes, for TensorBoard to draw."""
        if graph is not None and graph_def is not None:
            raise ValueError("Pass only graph. graph_def is its older name.")
        graph = graph_def if graph is None else graph
        graph = graph.graph if isinstance(graph, GraphToDraw) else graph
        if not isinstance(graph, Graph):
            raise TypeError(f"Expected a tf.Graph, such as session.graph, not {graph!r}.")
        self._add(Event(graph_def=outline(graph)), global_step)

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        """Write the `RunMetadata` of one run, under a tag that this writer has not had yet."""
        if type(run_metadata).__name__ != "RunMetadata":
            raise TypeError(f"Expected a tf.RunMetadata, not {run_metadata!r}.")
        tagged = {"tag": tag, "run_metadata": run_metadata.SerializeToString()}
        with self._lock:
            if tag in self._run_tags:
                raise ValueError(f"The tag {tag!r} was already used for the metadata of a run.")
            self._add(Event(tagged_run_metadata=tagged), global_step)
            self._run_tags.add(tag)

    def _add(self, event: Event, step: Any) -> None:
        if isinstance(step, TensorLike):
            raise TypeError("global_step must be a number. Pass session.run(global_step).")
        event.wall_time = time.time()
        if step is not None:
            event.step = int(step)
        self._write(event.SerializeToString(), stacklevel=4)

    def add_event(self, event: Event) -> None:
        """Write an `Event` as it is."""
        self._write(event.SerializeToString(), stacklevel=3)

    def _write(self, data: bytes, stacklevel: int) -> None:
        record = _sealed(len(data).to_bytes(8, "little")) + _sealed(data)
        with self._lock, system_errors(f"write {self._path}"):
            if self._file is not None:
                return _append(self._file, record)
            with open(self._path, "ab", buffering=0) as file:
                _append(file, record)
        text = "This FileWriter is closed, so it opens its file for each event. Call reopen()."
        warnings.warn(text, stacklevel=stacklevel)

    def flush(self) -> None:
        """Do nothing: every event is in the file already."""

    def close(self) -> None:
        with self._lock:
            self._file = None
            self._close_file()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _warn_once_without_tensorboard() -> None:
    if _first_writer.acquire(blocking=False):
        try:
            import tensorboard  # noqa: F401
        except ImportError:
            warnings.warn(
                "Summaries are written, but TensorBoard is not installed to show them. Run "
                "`pip install tensorboard`.",
                stacklevel=3,
            )


def _append(file: BinaryIO, record: bytes) -> None:
    """A part of a record would hide every later one, so a write that fails is taken back."""
    rest = memoryview(record)
    try:
        while rest:
            rest = rest[file.write(rest) :]
    finally:
        if rest:
            file.truncate(file.seek(len(rest) - len(record), os.SEEK_CUR))


def _sealed(data: bytes) -> bytes:
    return data + masked_crc32c(data).to_bytes(4, "little")


def summary_iterator(path: str | os.PathLike[str]) -> Iterator[Event]:
    """Yield the events of an event file, up to one that is still being written."""
    name = local_path(path)
    if not os.path.isfile(name):
        raise NotFoundError(None, None, f"There is no event file {name}.")
    with (
        system_errors(f"read {name}"),
        open(name, "rb") as file,
        damage_in(f"The event file {name}"),
    ):
        while (length := _unsealed(file, 8)) is not None:
            if (data := _unsealed(file, int.from_bytes(length, "little"))) is None:
                return
            yield Event.FromString(data)


def _unsealed(file: BinaryIO, size: int) -> bytes | None:
    if file.tell() + size + 4 > os.fstat(file.fileno()).st_size:
        return None
    stored = file.read(size + 4)
    if stored != _sealed(stored[:size]):
        raise Malformed("an event does not match its checksum")
    return stored[:size]


def outline(graph: Graph) -> bytes:
    return b"".join(wire_field(1, _node(op)) for op in graph.get_operations())


def _node(op: Operation) -> bytes:
    inputs = [x.name.removesuffix(":0") for x in op.inputs]
    inputs += [f"^{control.name}" for control in op.control_inputs]
    texts = [(1, op.name), (2, op.type), *((3, name) for name in inputs)]
    shapes = b"".join(wire_field(7, _shape(x.spec.shape)) for x in op.outputs)
    attribute = wire_field(1, b"_output_shapes") + wire_field(2, wire_field(1, shapes))
    return b"".join(wire_field(n, text.encode()) for n, text in texts) + wire_field(5, attribute)


def _shape(shape: Shape) -> bytes:
    if shape is None:
        return wire_field(3, 1)
    sizes = [-1 if size is None else int(size) for size in shape]
    return b"".join(wire_field(2, wire_field(1, size)) for size in sizes)
