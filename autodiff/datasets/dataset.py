"""`Dataset`: a description of a sequence of elements, which an iterator runs."""

from __future__ import annotations

import collections.abc
from collections.abc import Callable, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from autodiff.base import dtypes, nest, specs
from autodiff.base.dtypes import DType
from autodiff.base.shapes import TensorShape
from autodiff.base.specs import Shape, Sizes, Spec
from autodiff.datasets import iterator, stages
from autodiff.datasets.elements import (
    ElementType,
    Generator,
    as_tensor_structure,
    leaves_up_to,
    outer_leaves,
)
from autodiff.datasets.iterator import Iterator, Pipeline, Plan, plan_of
from autodiff.datasets.recipes import Recipe, trace
from autodiff.graph.building import at_top
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Graph, Tensor
from autodiff.ops.base.conversion import as_tensor, as_tensors, get_static_value, required_value

AUTOTUNE = -1


class Dataset(Pipeline):
    """A sequence of elements, each a tensor or tuples and dicts of tensors.

    >>> squares = tf.data.Dataset.range(5).map(lambda x: x * x).batch(3)
    >>> batch = squares.make_one_shot_iterator().get_next()
    >>> print(batch.eval(), batch.eval())
    [0 1 4] [ 9 16]
    """

    def __init__(
        self, element: ElementType, make: Callable[..., stages.Stage], *parts: Any
    ) -> None:
        """`parts` stand for the arguments of `make`: datasets, then settings, and then tensors."""
        self._graph, self._element = get_default_graph(), element
        plans = [plan_of(part) for part in parts if isinstance(part, Pipeline)]
        tensors = [part for part in parts if isinstance(part, Tensor)]
        settings = parts[len(plans) : len(parts) - len(tensors)]
        if {*(plan.graph for plan in plans), *(x.graph for x in tensors)} - {self._graph}:
            raise ValueError("The parts of a dataset must all come from one graph.")
        recipe = Recipe.of(make, [plan.recipe for plan in plans], settings, len(tensors))
        arguments = [x for plan in plans for x in plan.tensors] + tensors
        self._internals = Plan(self._graph, element, recipe, arguments)

    def _then(self, make: Callable[..., stages.Stage], **counts: Any) -> Dataset:
        """A dataset of the same kind of elements, from integer arguments."""
        with _building(self._graph):
            tensors = [_scalar(value, what) for what, value in counts.items()]
            return Dataset(self._element, make, self, *tensors)

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """Return a dataset of one element."""
        with _building(graph_of(outer_leaves(tensors)), name):
            element = as_tensor_structure(tensors)
            return Dataset(ElementType.of(element), stages.single, *nest.flatten(element))

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """Return a dataset of the rows of `tensors`, whose first axes must agree."""
        with _building(graph_of(outer_leaves(tensors)), name):
            structure = as_tensor_structure(tensors)
            whole = ElementType.of(structure)
            shapes = [spec.shape for spec in whole.specs]
            if () in shapes or len({shape[0] for shape in shapes if shape} - {None}) > 1:
                raise ValueError(
                    "from_tensor_slices needs tensors with the same first axis, not the shapes "
                    f"{', '.join(map(specs.describe_shape, shapes))}."
                )
            rows = whole.with_shapes([shape and shape[1:] for shape in shapes])
            return Dataset(rows, stages.Rows, *nest.flatten(structure))

    @staticmethod
    def from_generator(
        generator: Callable[..., Any],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = None,
        *,
        name: str | None = None,
    ) -> Dataset:
        """Return a dataset of what `generator(*args)` yields. It is called again for each pass."""
        if not callable(generator):
            raise TypeError(f"`generator` must be a function that yields, not {generator!r}.")
        element = ElementType.declared(output_types, output_shapes)
        with _building(graph_of([args]), name):
            tensors = as_tensors(() if args is None else args, "args")
            return Dataset(element, stages.Generated, Generator(generator, element), *tensors)

    @staticmethod
    def range(*args: Any, output_type: Any = dtypes.int64, name: str | None = None) -> Dataset:
        """Return a dataset of the numbers of Python's `range(*args)`."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Dataset.range takes 1 to 3 arguments, not {len(args)}.")
        dtype = specs.same_dtype(Spec(dtypes.as_dtype(output_type), ()), among=dtypes.REALS)
        bounds = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        with _building(graph_of(args), name):
            tensors = [_scalar(bound, "An argument of range") for bound in bounds]
            element = ElementType(dtype, (Spec(dtype, ()),))
            return Dataset(element, stages.Range, dtype.numpy, *tensors)

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """Return a dataset with an element of each of `datasets`, as long as the shortest."""
        if bool(args) == (datasets is not None):
            raise TypeError("Dataset.zip takes either a tuple or dict of datasets, or datasets.")
        structure = datasets if not args else args[0] if len(args) == 1 else args
        sources = outer_leaves(structure)
        plans = list(map(plan_of, sources or [structure]))
        types = nest.map_structure(lambda source: source.output_types, structure)
        element = ElementType(types, tuple(s for plan in plans for s in plan.element.specs))
        with _building(plans[0].graph):
            return Dataset(element, stages.Zip, *sources)

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        *,
        name: str | None = None,
    ) -> Dataset:
        """Return a dataset of `map_func` of each element. It is called once, to build ops."""
        with _building(self._graph, name):
            function, captures, result = trace(map_func, self._element, "map")
            return Dataset(result, stages.Map, self, function, *captures)

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """Return a dataset of the elements for which `predicate` gives true."""
        with _building(self._graph, name):
            function, captures, result = trace(predicate, self._element, "filter")
            if result.output_types is not dtypes.bool or result.specs[0].rank:
                found = "; ".join(map(str, result.specs))
                raise ValueError(f"The predicate of filter must give a bool scalar, not {found}.")
            return Dataset(self._element, stages.Filter, self, function, *captures)

    def shuffle(
        self,
        buffer_size: Any,
        seed: Any = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> Dataset:
        """Return a dataset that draws each element from among the next `buffer_size`."""
        graph = self._graph
        seeds = [] if graph.seed is None else [graph.seed % 2**63, 0, graph.version]
        seeds = seeds if seed is None else [(graph.seed or 0) % 2**63, 1, seed]
        reshuffles = reshuffle_each_iteration is None or bool(reshuffle_each_iteration)
        with _building(graph, name):
            tensors = [_scalar(buffer_size, "buffer_size"), *(_scalar(x, "seed") for x in seeds)]
            return Dataset(self._element, stages.Shuffle, self, reshuffles, *tensors)

    def repeat(self, count: Any = None, name: str | None = None) -> Dataset:
        """Return a dataset of `count` passes over this one. None or -1 means for ever."""
        return self._then(stages.Repeat, count=-1 if count is None else count)

    def take(self, count: Any, name: str | None = None) -> Dataset:
        """Return a dataset of the first `count` elements. -1 means all."""
        return self._then(stages.take, count=count)

    def skip(self, count: Any, name: str | None = None) -> Dataset:
        """Return a dataset without the first `count` elements. -1 means all."""
        return self._then(stages.skip, count=count)

    def shard(self, num_shards: Any, index: Any, name: str | None = None) -> Dataset:
        """Return a dataset of every `num_shards`-th element, from the one at `index`."""
        return self._then(stages.shard, num_shards=num_shards, index=index)

    def prefetch(self, buffer_size: Any, name: str | None = None) -> Dataset:
        """Return this dataset. It is a hint: an element is made when it is asked for."""
        return self

    def cache(self, filename: Any = "", name: str | None = None) -> Dataset:
        """Return a dataset that keeps the elements of its first whole pass in memory."""
        if filename:
            raise ValueError("A cache in a file is left out. Call cache() to keep it in memory.")
        return self._then(stages.Cache)

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Return a dataset of `batch_size` elements at a time, stacked along a new first axis."""
        with _building(self._graph, name):
            shapes = [spec.shape for spec in self._element.specs]
            element, tensors = _batched(self._element, shapes, batch_size, drop_remainder)
            return Dataset(element, stages.Batch, self, *tensors)

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
        name: str | None = None,
    ) -> Dataset:
        """Return batches padded to `padded_shapes`, where None is the longest in the batch."""
        with _building(self._graph, name):
            shapes, fillers = _padding(self._element, padded_shapes, padding_values)
            element, tensors = _batched(self._element, shapes, batch_size, drop_remainder)
            return Dataset(element, stages.PaddedBatch, self, shapes, *tensors, *fillers)

    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        """Return a dataset of these elements and then those of `dataset`."""
        other = plan_of(dataset).element
        if self.output_types != dataset.output_types:
            raise TypeError(f"Cannot concatenate {self} and {dataset}: their types differ.")
        joined = tuple(map(specs.join, self._element.specs, other.specs))
        with _building(self._graph):
            element = self._element._replace(specs=joined)
            return Dataset(element, stages.Concatenate, self, dataset)

    def enumerate(self, start: Any = 0, name: str | None = None) -> Dataset:
        """Return a dataset of pairs of a count from `start` and an element."""
        with _building(self._graph):
            return Dataset.zip(Dataset.range(start, np.iinfo(np.int64).max, name=name), self)

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Return `transformation_func` of this dataset."""
        dataset = transformation_func(self)
        plan_of(dataset)  # It refuses anything else.
        return dataset

    def make_one_shot_iterator(self) -> Iterator:
        """Return an iterator that needs no initializer, and goes through the dataset once."""
        return iterator.make_one_shot_iterator(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> Iterator:
        """Return an iterator whose `initializer` starts it anew, and takes any feeds."""
        return iterator.make_initializable_iterator(self, shared_name)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(
                f"'Dataset' has no attribute '{name}'. If TensorFlow has it, it is left out here. "
                "Make the elements in Python, with Dataset.from_generator.",
                name=name,
            )

    def __iter__(self) -> NoReturn:
        raise RuntimeError(
            "Python cannot iterate over a dataset, since eager mode is left out. "
            "Run tf.data.make_one_shot_iterator(dataset).get_next() in a session."
        )


@contextmanager
def _building(graph: Graph | None, name: str | None = None) -> collections.abc.Iterator[None]:
    """A dataset belongs to the top level of its graph, even if a loop's body describes it."""
    graph = graph or get_default_graph()
    with at_top(graph), graph.name_scope(name) if name else nullcontext():
        yield


def _scalar(value: Any, what: str, dtype: DType = dtypes.int64) -> Tensor:
    tensor = as_tensor(value, dtype)
    if tensor.dtype is not dtype and not (tensor.dtype.is_integer and dtype.is_integer):
        raise TypeError(f"{what} must be of type {dtype.name}, not {tensor!r}.")
    if tensor.spec.rank:
        raise ValueError(f"{what} must be a scalar, not {tensor!r}.")
    return tensor


def _batched(
    element: ElementType, shapes: Sequence[Shape], batch_size: Any, drop_remainder: Any
) -> tuple[ElementType, list[Tensor]]:
    """The type of a batch whose rows have these shapes, and the two arguments as tensors."""
    size = _scalar(batch_size, "batch_size")
    drops = _scalar(drop_remainder, "drop_remainder", dtypes.bool)
    known = get_static_value(size) if get_static_value(drops) else None
    rows = None if known is None or known < 1 else int(known)
    return element.with_shapes([None if s is None else (rows, *s) for s in shapes]), [size, drops]


def _padding(element: ElementType, shapes: Any, values: Any) -> tuple[list[Sizes], list[Tensor]]:
    """The padded shape and the filler of each tensor in an element."""
    types, count = element.output_types, len(element.specs)
    shapes = [None] * count if shapes is None else leaves_up_to(types, shapes, "padded_shapes")
    is_shared = not nest.is_nested(values)
    values = [values] * count if is_shared else leaves_up_to(types, values, "padding_values")
    return list(map(_padded_shape, element.specs, shapes)), list(
        map(_filler, element.specs, values)
    )


def _padded_shape(spec: Spec, given: Any) -> Sizes:
    if isinstance(given, Tensor | np.ndarray):
        given = required_value(given, "A padded shape")
    if isinstance(given, list | tuple):
        given = list(map(_padded_size, given))
    sizes = spec.shape if given is None else TensorShape(given).sizes
    if sizes is None or spec.rank not in (None, len(sizes)):
        raise ValueError(
            f"padded_shapes must give the rank of {spec}, not {specs.describe_shape(sizes)}."
        )
    return sizes


def _padded_size(size: Any) -> Any:
    size = required_value(size, "A padded size") if isinstance(size, Tensor) else size
    return None if isinstance(size, int | np.integer) and size == -1 else size


def _filler(spec: Spec, value: Any) -> Tensor:
    if value is None:
        value = b"" if spec.dtype is dtypes.string else np.zeros((), spec.dtype.numpy)
    filler = as_tensor(value, spec.dtype)
    if filler.dtype is not spec.dtype or filler.spec.rank:
        raise TypeError(f"The padding value for {spec} must be such a scalar, not {filler!r}.")
    return filler
