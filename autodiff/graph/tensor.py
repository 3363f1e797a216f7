"""Tensors, the things that stand for one, and the things made of several."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from autodiff.base import nest
from autodiff.base.dtypes import DType, as_dtype
from autodiff.base.errors import OperatorNotAllowedInGraphError
from autodiff.base.shapes import Dimension, TensorShape, as_shape
from autodiff.base.specs import Spec, describe_shape, merge_shapes

if TYPE_CHECKING:
    from autodiff.graph.graph import Graph
    from autodiff.graph.operation import Operation

HOOKS: dict[str, Callable[..., Any]] = {}
"""What Python's operators, `eval` and notebooks call. Higher layers fill it."""


def _operator(name: str, *, swapped: bool = False) -> Callable[[Any, Any], Tensor]:
    def method(self: Any, other: Any) -> Tensor:
        result: Tensor = HOOKS[name](other, self) if swapped else HOOKS[name](self, other)
        return result

    return method


def _unary_operator(name: str) -> Callable[[Any], Tensor]:
    def method(self: Any) -> Tensor:
        result: Tensor = HOOKS[name](self)
        return result

    return method


class _Comparable:
    """Gives `==` and `!=`, while a set or a dict still goes by identity."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __eq__(self, other: Any) -> Any:
        return Comparison(self, "==", other) if _may_be_operand(other) else NotImplemented

    def __ne__(self, other: Any) -> Any:
        return Comparison(self, "!=", other) if _may_be_operand(other) else NotImplemented


def _may_be_operand(value: Any) -> bool:
    return isinstance(value, _Comparable | str | bytes | list | tuple) or _is_data(value)


def _is_data(value: Any) -> bool:
    """Whether this is a number, an array, or a list of those."""
    if isinstance(value, _Comparable | str | bytes):
        return False
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_is_data, value))
    is_array = hasattr(type(value), "__array__")
    return is_array or isinstance(value, Number | Dimension | TensorShape | range)


class TensorLike(_Comparable):
    """Whatever ops accept as one tensor. It gets Python's operators."""

    __slots__ = ()
    # NumPy then leaves `array * tensor` to us, and does not multiply element by element.
    __array_ufunc__ = None
    __array_priority__ = 100

    if TYPE_CHECKING:

        @property
        def graph(self) -> Graph: ...
        @property
        def dtype(self) -> DType: ...
        @property
        def shape(self) -> TensorShape: ...
        def _as_tensor(self) -> Tensor: ...

    def get_shape(self) -> TensorShape:
        return self.shape

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        """Return the value, computed in `session` or else in the default session."""
        return HOOKS["evaluate"](self, feed_dict, session)

    def _repr_html_(self) -> str:
        return str(HOOKS["html"](self))

    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swapped=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", swapped=True)
    __truediv__, __rtruediv__ = _operator("truediv"), _operator("truediv", swapped=True)
    __floordiv__, __rfloordiv__ = _operator("floordiv"), _operator("floordiv", swapped=True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", swapped=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", swapped=True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", swapped=True)
    __and__, __rand__ = _operator("and"), _operator("and", swapped=True)
    __or__, __ror__ = _operator("or"), _operator("or", swapped=True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", swapped=True)
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    __getitem__ = _operator("getitem")
    __neg__ = _unary_operator("neg")
    __abs__ = _unary_operator("abs")
    __invert__ = _unary_operator("invert")

    def __iter__(self) -> Iterator[Tensor]:
        sizes = self.shape.sizes
        if not sizes or sizes[0] is None:
            raise OperatorNotAllowedInGraphError(
                f"Python cannot iterate over {self!r}: the size of its first axis is not known. "
                "Use tf.map_fn or tf.while_loop."
            )
        return (self[row] for row in range(sizes[0]))

    def __bool__(self) -> NoReturn:
        raise OperatorNotAllowedInGraphError(
            f"{self!r} has no truth value until the graph runs, so `if`, `while`, `and`, `or` and "
            "`not` cannot use it. Use tf.cond, tf.while_loop or tf.logical_and, or test "
            "`is not None`."
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            f"{self!r} has no value until the graph runs, so NumPy cannot use it. "
            "Use the tf function of the same name, or fetch it with Session.run."
        )


class Tensor(TensorLike):
    """One output of an operation.

    >>> tf.placeholder(tf.float32, [None, 3], name="x")
    <tf.Tensor 'x:0' shape=(?, 3) dtype=float32>
    """

    __slots__ = ("__dict__", "__weakref__", "op", "spec", "value_index")

    _asserted_shape = False
    """Whether `set_shape` added to the shape, which a run must then check."""
    _is_promised = False
    """Whether that was the user's word, and did not follow from an op's own rule."""
    _cotangent_of: list[Tensor] | None = None
    """In a gradient, the tensors whose cotangents it adds to. Pictures are labelled with them."""
    _value_was_used = False
    """Whether the graph was built on the known value, so that a feed must not replace it."""

    def __init__(self, op: Operation, value_index: int, spec: Spec) -> None:
        self.op = op
        self.value_index = value_index
        self.spec = spec

    @property
    def graph(self) -> Graph:
        return self.op.graph

    @property
    def dtype(self) -> DType:
        return self.spec.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.spec.shape)

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def device(self) -> str:
        return self.op.device

    def _as_tensor(self) -> Tensor:
        return self

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the shape. A run checks it."""
        self._is_promised |= self._refine_shape(shape)

    def _refine_shape(self, shape: Any) -> bool:
        """Add what an op's builder knows of its result's shape, and tell whether that was news."""
        try:
            merged = merge_shapes(self.spec.shape, as_shape(shape))
        except ValueError as error:
            raise ValueError(f"Cannot set the shape of '{self.name}': {error}.") from None
        if is_news := merged != self.spec.shape:
            self.spec = self.spec._replace(shape=merged)
            self._asserted_shape = True
            self.graph._reshaped.append(self.op._number)
        return is_news

    def consumers(self) -> list[Operation]:
        return [op for op in self.graph.get_operations() if any(self is x for x in op.inputs)]

    def __copy__(self) -> Tensor:
        """A second object would be in no op's outputs, and so would have no gradient."""
        return self

    def __repr__(self) -> str:
        shape = describe_shape(self.spec.shape)
        return f"<tf.Tensor '{self.name}' shape={shape} dtype={self.dtype.name}>"

    def __str__(self) -> str:
        shape = "" if self.spec.shape is None else f"shape={describe_shape(self.spec.shape)}, "
        return f'Tensor("{self.name}", {shape}dtype={self.dtype.name})'


class Comparison(TensorLike):
    """What `==` and `!=` give: elementwise to an op, and a test of identity to Python.

    Python compares tensors whenever it searches a list, so the op is built only on first use. It
    is built as if where the operator stood: in that body, with those control dependencies.

    >>> x = tf.constant([0, 1])
    >>> tf.where(x == 0, [5, 5], x).eval().tolist(), x in [None, x + 0]
    ([5, 1], False)
    """

    __slots__ = ("_body", "_built", "_controls", "_left", "_right", "_sign")

    def __init__(self, left: Any, sign: str, right: Any) -> None:
        self._left, self._sign = left, sign
        # The user may change an array or a list before the op is built.
        self._right = copy.copy(right) if isinstance(right, list | np.ndarray) else right
        building = left.graph._building
        self._body, self._controls = building.body, building.controls
        self._built: Tensor | None = None

    @property
    def graph(self) -> Graph:
        graph: Graph = self._body.graph
        return graph

    @property
    def dtype(self) -> DType:
        return as_dtype(bool)

    @property
    def shape(self) -> TensorShape:
        return self._as_tensor().shape

    @property
    def op(self) -> Operation:
        return self._as_tensor().op

    @property
    def name(self) -> str:
        return self._as_tensor().name

    def _as_tensor(self) -> Tensor:
        if self._built is None:
            with self.graph._building_in(self._body), self.graph._changed(controls=self._controls):
                self._built = HOOKS["eq" if self._sign == "==" else "ne"](self._left, self._right)
        return self._built

    def __bool__(self) -> bool:  # type: ignore[override]
        if _is_data(self._right):
            raise OperatorNotAllowedInGraphError(
                f"{self!r} has no truth value until the graph runs, so `if`, `while`, `and`, `or`, "
                "`not` and `in` cannot use it. Use tf.cond, tf.where or tf.while_loop, or test "
                "tf.is_tensor first."
            )
        return (self._left is self._right) == (self._sign == "==")

    def __repr__(self) -> str:
        return f"({self._left!r} {self._sign} {self._right!r})"


class Bundle(_Comparable, nest.Composite):
    """Several tensors that travel as one value: through loops, branches, feeds and fetches."""

    @abstractmethod
    def _components(self) -> list[Tensor]:
        """The tensors."""

    @classmethod
    def _fetched(cls, arrays: Sequence[Any]) -> Any:
        """What a run gives for such a bundle, from the values of its components."""
        raise TypeError(f"A {cls.__name__} cannot be fetched. Fetch a tensor that is made from it.")

    def _fed(self, value: Any) -> Sequence[Any]:
        """The values of the components, from what a user feeds for this bundle."""
        raise TypeError(f"A {type(self).__name__} cannot be fed.")

    def _component_shapes(self, shape: TensorShape) -> list[TensorShape]:
        """The shape invariant of each component, from the one that a user gives for the bundle."""
        return [TensorShape(None) for _ in self._components()]

    @property
    def graph(self) -> Graph:
        return self._components()[0].graph
