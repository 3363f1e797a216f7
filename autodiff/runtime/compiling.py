"""`compile`: a part of a graph as a function of arrays."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

from autodiff.base import dtypes, nest
from autodiff.compiler.executable import Executable, Version, chosen_backend
from autodiff.compiler.intrinsics import GUARD, SETTLE
from autodiff.compiler.numpy.source import standalone_source
from autodiff.compiler.passes.checks import without
from autodiff.compiler.passes.retyping import retype_to_float64
from autodiff.graph.bundles import Bundle
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import HOOKS, Graph, Operation, Tensor
from autodiff.runtime.explanation import Explanation, explain
from autodiff.runtime.fetches import fed_tensor, flatten_fetches
from autodiff.runtime.runner import Runner
from autodiff.runtime.session import Session, check_open, get_default_session, state_of
from autodiff.runtime.state import State

__all__ = ["CompiledFunction", "compile"]


class Signature(NamedTuple):
    """A compiled function in words."""

    inputs: list[str]
    outputs: list[str]
    backend: str


def _described(element: Tensor | Operation) -> str:
    name = element.name.removesuffix(":0")
    return f"{name}: {element.spec}" if isinstance(element, Tensor) else name


class CompiledFunction:
    """What `compile` returns. Call it with one array for each input.

    It pickles, with the values that its variables have then, and compiles again where it lands.
    """

    def __init__(
        self, graph: Graph, inputs: Any, outputs: Any, backend: str, session: Session | None
    ) -> None:
        items = nest.flatten(inputs)
        groups = [nest.components(x) if isinstance(x, Bundle) else [x] for x in items]
        feeds = [fed_tensor(graph, part) for group in groups for part in group]
        self._widths = [
            len(g) if isinstance(x, Bundle) else 0 for x, g in zip(items, groups, strict=True)
        ]
        self._is_sparse = any(self._widths)
        if len(set(feeds)) < len(feeds):
            raise ValueError(f"The inputs name a tensor twice: {feeds}.")
        fetches, self._layout = flatten_fetches(graph, outputs)
        self._internals = Signature([*map(_described, feeds)], [*map(_described, fetches)], backend)
        self._runner = Runner(graph, fetches, feeds, backend)
        self._state = state_of(session) if session else initial_state(graph, self._variables())

    def __call__(self, *arrays: Any) -> Any:
        if self._is_sparse or len(arrays) != len(self._widths):
            arrays = tuple(self._fed(arrays))
        return self._layout.nested(self._runner.run(arrays, self._state))

    def _fed(self, arrays: Sequence[Any]) -> Sequence[Any]:
        """One value for each fed tensor. That of a sparse input is a tuple of its components'."""
        if len(arrays) != len(self._widths):
            names = [feed.name for feed in self._runner.feeds]
            raise TypeError(
                f"Expected {len(self._widths)} arrays, for {names}, but got {len(arrays)}."
            )
        if not self._is_sparse:
            return arrays
        pairs = list(zip(arrays, self._widths, strict=True))
        for value, width in pairs:
            if width and not (isinstance(value, tuple | list) and len(value) >= width):
                raise TypeError(f"A sparse input takes its {width} components, not {value!r}.")
        return [part for value, width in pairs for part in (value[:width] if width else [value])]

    def _variables(self) -> list[str]:
        return [slot.name for slot in self._runner.executable.program.variables]

    def _version(self, arrays: tuple[Any, ...]) -> Version:
        self._runner.follow_set_shape()
        return self._runner.version(self._runner.arrays(self._fed(arrays)), self._state)

    @property
    def source(self) -> str:
        """The NumPy program, as a module whose `run` works without autodiff installed."""
        return source_of(self._runner)

    def c_source(self, *arrays: Any) -> str:
        """Return the C for the shapes of these arrays. No compiler is needed."""
        return c_source_of(self._version(arrays))

    def explain(self, *arrays: Any) -> Explanation:
        """Return which parts run as C for the shapes of these arrays, and why the others do not."""
        return explain(self._version(arrays))

    def in_float64(self) -> CompiledFunction:
        """Return the same function with every float widened, and a copy of its variables."""
        wide = copy.copy(self)
        wide._runner = runner = copy.copy(self._runner)  # noqa: SLF001
        runner.executable = Executable(
            retype_to_float64(runner.executable.program), runner.executable.backend
        )
        runner.feeds = [
            feed._replace(spec=feed.spec._replace(dtype=dtypes.in_double(feed.spec.dtype)))
            for feed in runner.feeds
        ]
        values = wide._state.values  # noqa: SLF001
        values |= {
            name: x.astype(dtypes.in_double(dtypes.as_dtype(x.dtype)).numpy)
            for name, x in values.items()
            if x.dtype.kind in "fc"
        }
        return wide

    def _repr_html_(self) -> str:
        return HOOKS.html(self)

    def __repr__(self) -> str:
        inputs, outputs, backend = self._internals
        return f"<compiled function ({', '.join(inputs)}) -> ({', '.join(outputs)}) on {backend}>"

    def __getstate__(self) -> dict[str, Any]:
        state = self._state.copy(self._variables())
        return vars(self) | {"_state": state}


def source_of(runner: Runner) -> str:
    runner.follow_set_shape()
    initialized = [True] * len(runner.executable.program.variables)
    general = runner.executable.for_all_shapes(initialized, in_place=False)
    return standalone_source(without(without(general, GUARD), SETTLE))


def c_source_of(version: Version) -> str:
    from autodiff.compiler import native

    return native.translate(version.partitioned).file.text


def initial_state(
    graph: Graph, variables: list[str], feeds: dict[Tensor, Any] | None = None
) -> State:
    """A state in which these variables, and those that they start from, are initialized."""
    state, names = State(), dict.fromkeys(variables)
    while names:
        found = (graph.get_operation_by_name(name).attributes.get("initializer") for name in names)
        initializers = [op for op in found if op is not None]
        runner = Runner(graph, initializers, list(feeds or ()), "numpy")
        needed = dict.fromkeys(slot.name for slot in runner.executable.program.variables)
        if needed.keys() <= names.keys():
            runner.run(list((feeds or {}).values()), state)
            break
        names |= needed
    return state


def compile(
    inputs: Any, outputs: Any, backend: str | None = None, session: Session | None = None
) -> CompiledFunction:
    """Return a function from arrays for `inputs` to the values of `outputs`, nested as those are.

    `backend` is "auto", "numpy" or "native"; the default is AUTODIFF_BACKEND, or else "auto".
    Variables are those of `session`, else of the default session, else the function's own, which
    start from their initial values.

    >>> x = tf.placeholder(tf.float64, [])
    >>> f = tf.compile([x], [x**3, *tf.gradients(x**3, [x])])
    >>> [float(value) for value in f(2.0)]
    [8.0, 12.0]
    """
    graph = graph_of(nest.flatten([inputs, outputs])) or (
        session.graph if session else get_default_graph()
    )
    if session is None and (default := get_default_session()) and default.graph is graph:
        session = default
    if session is not None:
        check_open(session)
        if session.graph is not graph:
            raise ValueError("The session runs another graph than that of the inputs and outputs.")
    return CompiledFunction(graph, inputs, outputs, chosen_backend(backend), session)
