"""Sessions: a graph's variables, and the programs that have been compiled to run it."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from autodiff.base.internals import internals
from autodiff.compiler.executable import chosen_backend
from autodiff.graph.defaults import GraphToDraw, get_default_graph
from autodiff.graph.tensor import Graph, Operation, TensorLike
from autodiff.runtime.fetches import flatten_feeds, flatten_fetches
from autodiff.runtime.runner import Runner
from autodiff.runtime.state import State

__all__ = ["InteractiveSession", "Session", "get_default_session"]

MOST_PROGRAMS = 256
_DEVICE = "/job:localhost/replica:0/task:0/device:CPU:0"


class _Defaults(threading.local):
    def __init__(self) -> None:
        self.stack: list[Session] = []


_defaults = _Defaults()


def get_default_session() -> Session | None:
    """Return the session that `eval` and `run` use in this thread, if there is one.

    >>> with tf.Session() as session:
    ...     tf.get_default_session() is session
    True
    """
    return _defaults.stack[-1] if _defaults.stack else None


class Session:
    """Runs parts of one graph, and holds its variables.

    `backend` is "auto", "numpy" or "native". The default is AUTODIFF_BACKEND, or else "auto".

    >>> x = tf.placeholder(tf.int32)
    >>> with tf.Session() as session:
    ...     session.run({"twice": 2 * x}, {x: [1, 2]})
    {'twice': array([2, 4], dtype=int32)}
    """

    def __init__(
        self,
        target: str = "",
        graph: Graph | None = None,
        config: Any = None,
        *,
        backend: str | None = None,
    ) -> None:
        if not isinstance(target, str | bytes):
            raise TypeError(
                f"The target must be a string, not {target!r}. Write Session(graph=...)."
            )
        if target:
            raise ValueError(f"A session runs in this process, so it cannot connect to {target!r}.")
        if graph is not None and not isinstance(graph, Graph):
            raise TypeError(f"The graph must be a tf.Graph, not {graph!r}.")
        self.graph = graph or get_default_graph()
        self.backend = chosen_backend(backend)
        self._state = State()
        self._runner = functools.lru_cache(MOST_PROGRAMS)(
            functools.partial(Runner, self.graph, backend=self.backend)
        )
        self._is_closed = False
        self._contexts = ExitStack()

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        """Return the values of `fetches`, nested as they are, with None for an op."""
        self._check_open()
        if options is not None or run_metadata is not None:
            with _traced(options, run_metadata):
                return self.run(fetches, feed_dict)
        elements, layout = flatten_fetches(self.graph, fetches)
        feeds = flatten_feeds(self.graph, () if feed_dict is None else feed_dict.items())
        # The cache would hold a checkpoint hook's scratch ops in the graph.
        make_runner = (
            self._runner.__wrapped__ if internals(self.graph).building.is_scratch else self._runner
        )
        runner = make_runner(elements, tuple(feeds))
        return layout.nested(runner.run(list(feeds.values()), self._state))

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Any] | None = None
    ) -> Callable[..., Any]:
        """Return a function that runs `fetches`, with one argument for each of `feed_list`."""
        flatten_fetches(self.graph, fetches)
        keys = list(feed_list or ())

        def run(*values: Any) -> Any:
            if len(values) != len(keys):
                raise TypeError(f"Expected {len(keys)} values to feed, but got {len(values)}.")
            return self.run(fetches, dict(zip(keys, values, strict=True)))

        return run

    @property
    def graph_def(self) -> Any:
        """Stands for the graph in a `summary.FileWriter`. Nothing else takes it."""
        return GraphToDraw(self.graph)

    def _check_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("Attempted to use a closed Session.")

    @contextmanager
    def as_default(self) -> Iterator[Self]:
        """Make this the session of `eval` and `run`. Leaving the block does not close it."""
        stack = _defaults.stack
        stack.append(self)
        try:
            yield self
        finally:
            del stack[len(stack) - 1 - stack[::-1].index(self)]

    def close(self) -> None:
        """Let go of the variables and programs. A function compiled with it keeps the variables."""
        self._is_closed = True
        self._runner.cache_clear()
        self._state = State()

    def __enter__(self) -> Self:
        self._contexts.enter_context(self.graph.as_default())
        self._contexts.enter_context(self.as_default())
        return self

    def __exit__(self, *exception: object) -> None:
        self._contexts.close()
        self.close()


def state_of(session: Session) -> State:
    return session._state  # noqa: SLF001


def check_open(session: Session) -> None:
    session._check_open()  # noqa: SLF001


@contextmanager
def _traced(options: Any, run_metadata: Any) -> Iterator[None]:
    """Ops are fused and have no times of their own, so the one entry is for the whole run."""
    for given, kind in [(options, "RunOptions"), (run_metadata, "RunMetadata")]:
        if given is not None and type(given).__name__ != kind:
            raise TypeError(f"Session.run expected a tf.{kind}, not {given!r}.")
    began, clock = time.time_ns() // 1000, time.perf_counter_ns()
    yield
    took = (time.perf_counter_ns() - clock) // 1000
    if run_metadata is not None:
        run_metadata.Clear()
        if options is not None and options.trace_level:
            run_metadata.step_stats.dev_stats.add(device=_DEVICE).node_stats.add(
                node_name="Session.run",
                all_start_micros=began,
                op_end_rel_micros=took,
                all_end_rel_micros=took,
            )


class InteractiveSession(Session):
    """A session that is the default one from its creation until it is closed.

    >>> session = tf.InteractiveSession()
    >>> print(tf.constant(1).eval())
    1
    >>> session.close()
    """

    def __init__(
        self,
        target: str = "",
        graph: Graph | None = None,
        config: Any = None,
        *,
        backend: str | None = None,
    ) -> None:
        super().__init__(target, graph, config, backend=backend)
        self._contexts.enter_context(self.as_default())
        if graph is not None:
            self._contexts.enter_context(graph.as_default())

    def close(self) -> None:
        self._contexts.close()
        super().close()


def evaluate(fetch: TensorLike | Operation, feed_dict: Any, session: Session | None) -> Any:
    session = session or get_default_session()
    if session is None:
        raise ValueError(
            f"Cannot run {fetch!r}: there is no default session. "
            "Use `with tf.Session():`, or pass session=."
        )
    return session.run(fetch, feed_dict)
