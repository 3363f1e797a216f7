"""`Layer`: a function that makes its variables when first called, in a scope of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from autodiff.base import dtypes, nest
from autodiff.checkpoints.trackable import Trackable, is_trackable
from autodiff.graph.building import is_in_graph, open_function
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import GraphKeys, add_to_collection, graph_of, name_scope
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import shaping
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.state.partitioned_variables import PartitionedVariable
from autodiff.ops.state.variables import Variable
from autodiff.training.layers.arguments import as_initializer, call_in_phase, snake_case
from autodiff.training.variables.penalties import losses_in, regularize, renewable, up_to_date
from autodiff.training.variables.scopes import (
    Getter,
    VariableScope,
    get_variable_scope,
    name_in,
    store_of,
    variable_scope,
)
from autodiff.training.variables.sharing import get_variable

__all__ = ["Layer"]


class Layer(Trackable):
    """A subclass gives `call`, and gets variables from `add_weight` in `build`, or `get_variable`.

    Its scope is opened in its first call. Later calls share its variables, from wherever they are.

    >>> class Shift(tf.layers.Layer):
    ...     def build(self, shape):
    ...         self.offset = self.add_weight("offset", shape[-1:])
    ...     def call(self, x):
    ...         return x + self.offset
    >>> shift = Shift()
    >>> y = shift(shift(tf.ones([4, 2])))
    >>> shift.variables
    [<tf.Variable 'shift/offset:0' shape=(2,) dtype=float32>]
    """

    # These defaults serve the many subclasses that never call `__init__`.
    built = False
    trainable = True
    activity_regularizer: Any = None
    _base_name: str | None = None
    _name: str | None = None
    _dtype: Any = None
    _reuse: Any = None
    _scope: VariableScope | None = None
    _got: tuple[Any, ...] = ()
    _losses: tuple[Tensor | Callable[[], Any], ...] = ()
    _updates: tuple[Tensor | Operation, ...] = ()
    _keeps_name = True
    """Whether a second such layer in one scope gets a numbered scope."""

    def __init__(
        self,
        trainable: bool = True,
        name: Any = None,
        dtype: Any = None,
        *,
        activity_regularizer: Any = None,
        _scope: Any = None,
        _reuse: Any = None,
    ) -> None:
        self.trainable, self._reuse = trainable, _reuse
        self.activity_regularizer = activity_regularizer
        self._dtype = None if dtype is None else dtypes.as_dtype(dtype)
        self._base_name = name.name if isinstance(name, VariableScope) else name
        self._name = self._base_name or self._numbered_name()
        if _scope:
            with variable_scope(_scope) as self._scope:
                pass

    def _numbered_name(self) -> str | None:
        name, counts = snake_case(type(self).__name__), store_of(get_default_graph()).layer_counts
        counts[name] += 1
        return f"{name}_{counts[name]}"

    @property
    def name(self) -> str:
        return self._name or snake_case(type(self).__name__)

    @property
    def scope_name(self) -> str:
        if self._scope is None:
            raise ValueError(f"The layer '{self.name}' has no scope until it is first called.")
        return self._scope.name

    @property
    def dtype(self) -> Any:
        """That of its variables: as given, or else that of its first inputs."""
        return self._dtype

    @property
    def variables(self) -> list[Variable]:
        """Its own and those of the layers that it holds, the trainable ones first."""
        # A layer that was first called elsewhere did not get its variables through this one.
        found = [v for layer in with_held_layers(self) for v in layer._own_variables()]  # noqa: SLF001
        return sorted(dict.fromkeys(found), key=lambda variable: not variable.trainable)

    @property
    def trainable_variables(self) -> list[Variable]:
        return [variable for variable in self.variables if variable.trainable and self.trainable]

    @property
    def non_trainable_variables(self) -> list[Variable]:
        trainable = set(self.trainable_variables)
        return [variable for variable in self.variables if variable not in trainable]

    weights = property(lambda self: self.variables)
    trainable_weights = property(lambda self: self.trainable_variables)
    non_trainable_weights = property(lambda self: self.non_trainable_variables)

    @property
    def losses(self) -> list[Tensor]:
        """What it and the layers that it holds added to `REGULARIZATION_LOSSES`."""
        kept = [x for layer in with_held_layers(self) for x in layer._losses if _is_kept(x)]  # noqa: SLF001
        return up_to_date(losses_in([x() if callable(x) else x for x in kept]))

    @property
    def updates(self) -> list[Tensor | Operation]:
        """What it and the layers that it holds added to `UPDATE_OPS`."""
        return [x for layer in with_held_layers(self) for x in layer._updates if _is_kept(x)]  # noqa: SLF001

    def build(self, input_shape: Any) -> None:
        """Make the variables, given the static shapes of the inputs."""

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """Return the outputs."""
        raise NotImplementedError(f"{type(self).__name__} must define call.")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call_in_scope(*args, **kwargs)

    def _call_in_scope(self, inputs: Any, *args: Any, scope: Any = None, **kwargs: Any) -> Any:
        graph = graph_of(nest.flatten([inputs, args])) or get_default_graph()
        with graph.as_default(), self._in_own_scope(scope), self._naming_ops():
            inputs = self._as_inputs(inputs)
            tensors = [x for x in nest.flatten(inputs) if isinstance(x, Tensor)]
            if self._dtype is None:
                self._dtype = next((x.dtype for x in tensors if x.dtype.is_inexact), None)
            if not self.built or self._forget_unreachable():
                self.build(nest.map_structure(lambda x: getattr(x, "shape", None), inputs))
            outputs = call_in_phase(self.call, inputs, *args, **kwargs)
            if self.activity_regularizer is not None:
                self._regularize_activity(outputs)
        self.built = True
        return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return self(inputs, *args, **kwargs)

    def add_weight(
        self,
        name: str,
        shape: Any = None,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        **how: Any,
    ) -> Any:
        """Return a variable in the layer's scope. The keywords are those of `get_variable`."""
        is_open = self._scope is not None and get_variable_scope().name == self._scope.name
        with nullcontext() if is_open else self._in_own_scope(None):
            full_name, store = name_in(get_variable_scope(), name), store_of(get_default_graph())
            is_new = full_name not in store.variables and full_name not in store.partitioned
            how.update(trainable=trainable, constraint=constraint)
            weight = get_variable(
                name, shape, dtype or self._dtype, as_initializer(initializer), **how
            )
        if regularizer is not None and is_new:
            for shard in shards_of(weight) or [weight]:
                self._losses += tuple(regularize(shard, regularizer, f"{full_name}/"))
        if is_trackable(weight):
            self._track_trackable(weight, name, overwrite=True)
        return weight

    add_variable = add_weight

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        for given in nest.flatten(losses):
            for loss in renewable(given) if callable(given) else losses_in(given):
                self._losses += (loss,)
                add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)

    def add_update(self, updates: Any) -> None:
        for update in nest.flatten(updates):
            self._updates += (update() if callable(update) else update,)
            add_to_collection(GraphKeys.UPDATE_OPS, self._updates[-1])

    def _own_variables(self) -> list[Variable]:
        return [variable for got in self._got for variable in shards_of(got)]

    def _regularize_activity(self, outputs: Any) -> None:
        """The loss is for one example, as in TensorFlow."""
        with name_scope("ActivityRegularizer"):
            for output in nest.flatten(outputs):
                if (loss := self.activity_regularizer(output)) is not None:
                    self.add_loss(loss / cast(shaping.shape(output)[0], loss.dtype))

    def _as_inputs(self, inputs: Any) -> Any:
        return nest.map_structure(lambda x: as_tensor(x) if hasattr(x, "__array__") else x, inputs)

    def _naming_ops(self) -> AbstractContextManager[Any]:
        return name_scope(get_variable_scope().original_name_scope)

    def _open_scope(self, scope: Any, names_ops: bool = True) -> None:
        name = self._base_name or snake_case(type(self).__name__)
        target = name if scope is None and self._reuse else scope
        with variable_scope(target, name, auxiliary_name_scope=names_ops) as self._scope:
            pass

    @contextmanager
    def _in_own_scope(self, scope: Any) -> Iterator[None]:
        # Leaving a scope object frees the default names that were taken inside it.
        around = variable_scope(get_variable_scope(), auxiliary_name_scope=False)
        with nullcontext() if self._keeps_name else around:
            if self._scope is None:
                self._open_scope(scope)
            with variable_scope(
                self._scope,
                reuse=self.built or self._reuse,
                custom_getter=self._get_and_record,
                auxiliary_name_scope=False,
            ):
                yield

    def _get_and_record(self, getter: Getter, *args: Any, **request: Any) -> Any:
        got = getter(*args, **request | ({} if self.trainable else {"trainable": False}))
        if not any(got is earlier for earlier in self._got):
            self._got += (got,)
        return got

    def _forget_unreachable(self) -> bool:
        """Whether a custom getter gave tensors that have no value here, being of another body."""
        body, count = open_function(get_default_graph()), len(self._got)
        self._got = tuple(
            got for got in self._got if not isinstance(got, Tensor) or body.is_within(got.op.body)
        )
        return len(self._got) < count

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        """What it tracks by name; then attributes that hold more; then its other variables."""
        children = super()._trackable_children(save_type, **kwargs)
        kept = dict(vars(self).get("_tracked_children", {}))
        covered = {id(item) for item in nest.flatten(kept)}
        for name, child in children.items():
            held = {id(item) for item in nest.flatten(child) if is_trackable(item)}
            if name != "_got" and not held <= covered:
                kept[name], covered = child, covered | held
        covered |= {id(got) for layer in with_held_layers(self)[1:] for got in layer._got}  # noqa: SLF001
        prefix = "" if self._scope is None else f"{self._scope.name}/"
        for got in self._got:
            if id(got) not in covered and shards_of(got):
                kept[got.name.removesuffix(":0").removeprefix(prefix)] = got
        return kept


class OneInput(Layer):
    """A layer that takes one tensor, which may be given as lists of numbers."""

    def _as_inputs(self, inputs: Any) -> Tensor:
        return as_tensor(inputs, self._dtype)

    def _known_size(self, shape: Any, axis: int) -> int:
        size: int | None = None if shape.rank is None else shape[axis].value
        if size is None:
            raise ValueError(
                f"To make its variables, the layer '{self.name}' needs the size of axis {axis} of "
                f"its input, but the shape is {shape}. Give it with set_shape."
            )
        return size


def with_held_layers(root: Layer) -> list[Layer]:
    """This layer, and then those that it holds at any depth."""
    layers, seen = [root], {id(root)}
    for layer in layers:
        for item in nest.flatten(list(vars(layer).values())):
            if isinstance(item, Layer) and id(item) not in seen:
                layers.append(item)
                seen.add(id(item))
    return layers


def _is_kept(item: Any) -> bool:
    """False for what was built in a loop's body that was then dropped, and built again."""
    op = getattr(item, "op", item)
    return not isinstance(op, Operation) or is_in_graph(op)


def shards_of(got: Any) -> list[Variable]:
    if isinstance(got, PartitionedVariable):
        return list(got)
    return [got] if isinstance(got, Variable) else []
