"""Iterators: the tensors of a dataset's next element, and each session's position in it."""

from __future__ import annotations

import functools
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from autodiff.base import dtypes, errors, nest, specs
from autodiff.base.internals import internals
from autodiff.base.specs import Array, Spec
from autodiff.datasets.elements import ElementType, HasElements
from autodiff.datasets.recipes import Function, Recipe
from autodiff.datasets.stages import Elements
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Graph, Operation, Tensor
from autodiff.ops.base.conversion import convert_to_tensor
from autodiff.ops.base.identities import with_shape
from autodiff.ops.outside.iterators import (
    ITERATOR_GET_NEXT,
    ITERATOR_TO_STRING_HANDLE,
    MAKE_ITERATOR,
)
from autodiff.ops.state import state
from autodiff.runtime.state import State


class Plan(NamedTuple):
    """What an iterator needs of a dataset."""

    graph: Graph
    element: ElementType
    recipe: Recipe
    tensors: list[Tensor]
    """The arguments of the recipe."""


class Pipeline(HasElements):
    _internals: Plan


class _Start(NamedTuple):
    """How a one-shot iterator initializes itself."""

    recipe: Recipe
    arguments: Function


class _Position:
    """Where an iterator stands in one session."""

    def __init__(self, first: _Start | None, session: State) -> None:
        self._first, self._session = first, session
        self._elements: Elements | None = None
        self._returned: list[list[Array]] = []
        self._lent: list[list[Array]] | None = None

    @contextmanager
    def borrowed(self) -> Generator[None]:
        """The elements that are drawn inside the block come again after it."""
        lent = self._lent = []
        try:
            yield
        finally:
            self._returned, self._lent = lent + self._returned, None

    def start(self, recipe: Recipe, arrays: Sequence[Array]) -> None:
        self._elements, self._returned = None, []
        self._elements = Elements(recipe.stage(iter(arrays), self._session, State()))

    def draw(self, wanted: Sequence[Spec], handle: Array | None = None) -> list[Array]:
        if handle is not None:
            return self._named(handle.item()).draw(wanted)
        if self._elements is None and self._first is not None:
            self.start(self._first.recipe, self._first.arguments.run(self._session, State(), []))
        if self._elements is None:
            raise errors.FailedPreconditionError(
                None, None, "the iterator has not been initialized; run its initializer first"
            )
        arrays = self._returned.pop(0) if self._returned else next(self._elements, None)
        if arrays is None:
            raise errors.OutOfRangeError(None, None, "End of sequence")
        if len(arrays) != len(wanted) or not all(map(_fits, arrays, wanted)):
            found, declared = map(_listed, ([*map(specs.spec_of, arrays)], wanted))
            raise ValueError(f"the dataset gave {found} to an iterator of {declared}")
        if self._lent is not None:
            self._lent.append(arrays)
        return arrays

    def _named(self, handle: bytes) -> _Position:
        holder = self._session.values.get(handle.decode(errors="replace"))
        position = holder.item() if holder is not None and holder.shape == () else None
        if not isinstance(position, _Position):
            raise ValueError(f"{handle!r} is not the string_handle of an iterator in this session")
        return position


def _fits(array: Array, spec: Spec) -> bool:
    return array.dtype == spec.dtype.numpy and specs.compatible(array.shape, spec.shape)


def _listed(found: Sequence[Spec]) -> str:
    return "; ".join(map(str, found))


class Iterator(HasElements):
    """Draws the elements of a dataset. Each session has its own position.

    >>> iterator = tf.data.Iterator.from_structure(tf.int64)
    >>> element = iterator.get_next()
    >>> iterator.make_initializer(tf.data.Dataset.range(5, 7)).run()
    >>> print(element.eval(), element.eval())
    5 6
    """

    def __init__(
        self,
        element: ElementType,
        first: _Start | None = None,
        chosen: Tensor | None = None,
        dataset: Pipeline | None = None,
    ) -> None:
        self._element, self._chosen = element, chosen
        self._position = state.resource(functools.partial(_Position, first), "IteratorV2")
        self._initializer = None if dataset is None else self.make_initializer(dataset)

    @staticmethod
    def from_structure(
        output_types: Any,
        output_shapes: Any = None,
        shared_name: str | None = None,
        output_classes: Any = None,
    ) -> Iterator:
        """Return an iterator that `make_initializer` can point at any dataset of such elements."""
        _check_classes(output_classes)
        _check_unshared(shared_name)
        return Iterator(ElementType.declared(output_types, output_shapes))

    @staticmethod
    def from_string_handle(
        string_handle: Any, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        """Return an iterator that stands, in each run, for the one that `string_handle` names."""
        _check_classes(output_classes)
        with (graph_of([string_handle]) or get_default_graph()).as_default():
            chosen = with_shape(convert_to_tensor(string_handle, dtypes.string), ())
            return Iterator(ElementType.declared(output_types, output_shapes), chosen=chosen)

    @property
    def initializer(self) -> Operation:
        if self._initializer is None:
            raise ValueError(
                "This iterator has no initializer. Use make_initializable_iterator, or "
                "make_initializer with a dataset."
            )
        return self._initializer

    def make_initializer(self, dataset: Pipeline, name: str | None = None) -> Operation:
        """Return an op that starts this iterator at the first element of `dataset`."""
        plan = plan_of(dataset)
        if self._chosen is not None:
            raise ValueError("Initialize the iterator that the string handle names instead.")
        if plan.graph is not self._position.graph:
            raise ValueError("The dataset and the iterator belong to different graphs.")
        nest.assert_same_structure(self.output_types, dataset.output_types)
        for ours, theirs in zip(self._element.specs, plan.element.specs, strict=True):
            if ours.dtype is not theirs.dtype or not specs.compatible(ours.shape, theirs.shape):
                raise TypeError(f"The iterator gives {ours} where the dataset has {theirs}.")
        position = state.read(self._position)
        return MAKE_ITERATOR.build(position, *plan.tensors, recipe=plan.recipe, name=name)

    def get_next(self, name: str | None = None) -> Any:
        """Return the tensors of the next element: one for each run, or iteration inside a body.

        At the end of the dataset, the run raises `OutOfRangeError`.
        """
        op = ITERATOR_GET_NEXT.build(
            state.read(self._position),
            *([] if self._chosen is None else [self._chosen]),
            element=self._element.specs,
            narrowest_float=dtypes.float16,
            name=name,
        )
        return self._element.packed(op.outputs)

    def string_handle(self, name: str | None = None) -> Tensor:
        """Return a name for this iterator in a session, to feed to `from_string_handle`."""
        if self._chosen is not None:
            return self._chosen
        handle = self._position.op.name.encode()
        return ITERATOR_TO_STRING_HANDLE(state.read(self._position), handle=handle, name=name)


def plan_of(dataset: Any) -> Plan:
    if not isinstance(dataset, Pipeline):
        raise TypeError(f"Expected a tf.data.Dataset, not {dataset!r}.")
    return internals(dataset)


def _check_classes(output_classes: Any) -> None:
    if output_classes is not None and set(nest.flatten(output_classes)) != {Tensor}:
        raise TypeError(f"A dataset holds only dense tensors, not {output_classes}.")


def _check_unshared(shared_name: str | None) -> None:
    if shared_name:
        raise ValueError("Sessions share no iterators, so shared_name cannot be given.")


def make_initializable_iterator(dataset: Pipeline, shared_name: str | None = None) -> Iterator:
    """Return an iterator whose `initializer` computes the dataset's tensors and starts it anew.

    >>> stop = tf.placeholder(tf.int64, [])
    >>> iterator = tf.data.make_initializable_iterator(tf.data.Dataset.range(stop).batch(9))
    >>> iterator.initializer.run({stop: 3})
    >>> print(iterator.get_next().eval())
    [0 1 2]
    """
    plan = plan_of(dataset)
    _check_unshared(shared_name)
    with plan.graph.as_default():
        return Iterator(plan.element, dataset=dataset)


def make_one_shot_iterator(dataset: Pipeline) -> Iterator:
    """Return an iterator that needs no initializer, and goes through the dataset once.

    >>> element = tf.data.make_one_shot_iterator(tf.data.Dataset.range(3)).get_next()
    >>> print(element.eval(), element.eval())
    0 1
    """
    plan = plan_of(dataset)
    arguments = Function(plan.graph, [], plan.tensors)
    for function in (arguments, *plan.recipe.functions()):
        if found := function.placeholders + function.variables:
            raise ValueError(
                f"A one-shot iterator cannot use the {found[0]}\nUse make_initializable_iterator."
            )
    with plan.graph.as_default():
        return Iterator(plan.element, _Start(plan.recipe, arguments))
