"""What a traced function holds in place of arrays and numbers.

They have no arithmetic of their own. Every operator, method and NumPy function goes to the trace's
`apply`, under the function that would have run on the real values.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array
from autodiff.graph.building import open_function
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import from_array
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.shaping import shape
from autodiff.tracing.cells import Cell, Strides, strides_of
from autodiff.tracing.errors import REMEDY
from autodiff.tracing.integers import LARGEST, Span
from autodiff.tracing.trace import CURRENT, Trace, current
from autodiff.tracing.views import ReadOnly, Step, Subscript, Transpose, written

HELD = frozenset(x.numpy for x in (*dtypes.NUMBERS, dtypes.bool))
_LARGEST_SIZE = 2**31
_PYTHON_TYPES = {"b": bool, "i": int, "f": float, "c": complex}


class Method(NamedTuple):
    """`Method("sum")(a, axis=0)` is `a.sum(axis=0)`."""

    name: str

    def __call__(self, receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(receiver, self.name)(*args, **kwargs)


class Attribute(NamedTuple):
    """`Attribute("T")(a)` is `a.T`."""

    name: str
    kind: str = "attribute"

    def __call__(self, receiver: Any) -> Any:
        return getattr(receiver, self.name)


class UfuncMethod(NamedTuple):
    """`UfuncMethod(np.add, "at")` is `np.add.at`."""

    ufunc: np.ufunc
    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return getattr(self.ufunc, self.name)(*args, **kwargs)


def _applying(function: Callable[..., Any], *, is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: Traced, *others: Any) -> Any:
        operands = (*others, self) if is_reflected else (self, *others)
        return self.own_trace().apply(function, *operands)

    return method


class Traced:
    trace: Trace
    tensor: Tensor
    dtype: np.dtype[Any]
    __array_priority__ = 1000

    def own_trace(self) -> Trace:
        if (trace := current()) is not self.trace:
            trace.refuse("This value comes from another call of a transformed function.")
        return trace

    @property
    def is_known(self) -> bool:
        """Whether it is the same in every call."""
        return False

    @property
    def is_differentiated(self) -> bool:
        return not self.is_known and self.own_trace().is_differentiated(self.tensor)

    def real_value(self, get: Callable[[Tensor], Array]) -> Any:
        """What the function would hold here, as `get` gives its elements."""
        raise NotImplementedError

    def settled(self) -> Any:
        """Its real value, under a guard. Whoever takes it may drop a derivative."""
        return self.real_value(self.own_trace().guarded)

    def as_constant(self, taker: str) -> Any:
        if self.is_differentiated:
            self.trace.refuse(f"A value that is differentiated reaches {taker}. {REMEDY}")
        return self.settled()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        function = ufunc if method == "__call__" else UfuncMethod(ufunc, method)
        return self.own_trace().apply(function, *inputs, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self.own_trace().apply(function, *args, **kwargs)

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return np

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(kind := self.__class__, name):
            raise AttributeError(f"'{self.__class__.__name__}' object has no attribute '{name}'")
        if callable(getattr(kind, name)):
            return BoundMethod(self, Method(name))
        return self.own_trace().apply(Attribute(name), self)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self.as_constant("code that needs a plain array"), dtype)

    def __float__(self) -> float:
        return float(self.as_constant("code that needs a plain float"))

    def __complex__(self) -> complex:
        return complex(self.as_constant("code that needs a plain complex number"))

    def __bool__(self) -> bool:
        return bool(settled(self.own_trace().apply(bool, self)))

    def __int__(self) -> int:
        return int(settled(self.own_trace().apply(int, self)))

    def __index__(self) -> int:
        if self.dtype.kind not in "iub":
            raise TypeError(
                f"'{self.__class__.__name__}' object cannot be interpreted as an integer"
            )
        return operator.index(self.settled())

    def shown(self) -> Any:
        """Its real value, to make text of."""
        self.trace.has_shown_slopes |= self.is_differentiated
        return self.settled()

    def __repr__(self) -> str:
        is_running = CURRENT.get() is self.trace
        return repr(self.shown()) if is_running else f"<traced {self.__class__.__name__}>"

    def __str__(self) -> str:
        return str(self.shown())

    def __format__(self, specification: str) -> str:
        return format(self.shown(), specification)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.as_constant("pickle").__reduce_ex__(protocol)

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: Any) -> Any:
        return self.__copy__()

    __getitem__ = _applying(operator.getitem)
    __round__, __divmod__ = _applying(round), _applying(divmod)
    __rdivmod__ = _applying(divmod, is_reflected=True)
    __floor__, __ceil__ = _applying(math.floor), _applying(math.ceil)
    __trunc__ = _applying(math.trunc)


ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()  # noqa: SIM905
for _name in [*ARITHMETIC, "lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert"]:
    setattr(Traced, f"__{_name}__", _applying(getattr(operator, f"__{_name}__")))
for _name in ARITHMETIC:
    setattr(
        Traced, f"__r{_name}__", _applying(getattr(operator, f"__{_name}__"), is_reflected=True)
    )


class BoundMethod(NamedTuple):
    receiver: Traced
    method: Method

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.receiver.own_trace().apply(self.method, self.receiver, *args, **kwargs)


def settled(value: Any) -> Any:
    return value.settled() if isinstance(value, Traced) else value


class Scalar(Traced):
    """One of NumPy's scalars, or with `is_python` a number of Python's, which takes the dtype of
    its partner. It never changes."""

    def __init__(self, tensor: Tensor, is_python: bool = False, span: Span | None = None) -> None:
        self.trace, self.tensor, self.dtype = current(), tensor, tensor.dtype.numpy
        self.is_python = is_python
        self.span = span or (
            Span.of_unknown(tensor) if is_python and self.dtype.kind == "i" else None
        )

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return _PYTHON_TYPES[self.dtype.kind] if self.is_python else self.dtype.type

    def real_value(self, get: Callable[[Tensor], Array]) -> Any:
        return get(self.tensor).item() if self.is_python else get(self.tensor)[()]

    def __hash__(self) -> int:
        return hash(self.as_constant("a dict, a set or a cache"))

    def __iter__(self) -> Iterator[Any]:
        raise TypeError(f"'{self.__class__.__name__}' object is not iterable")


class TracedArray(Traced):
    """A view of a cell."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, cell: Cell, steps: tuple[Step, ...] = (), is_writeable: bool = True) -> None:
        self.trace, self.cell, self.steps, self.is_writeable = current(), cell, steps, is_writeable
        self._last_read: tuple[Tensor, Tensor] | None = None
        own = self.known() if self.is_known else self.tensor
        self.sizes: tuple[int | None, ...] = (
            own.spec.shape or () if isinstance(own, Tensor) else own.shape
        )
        """Its shape, with None for each size that only the run knows."""
        self.dtype = own.dtype.numpy if isinstance(own, Tensor) else own.dtype

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    @property
    def is_known(self) -> bool:
        return isinstance(self.cell.read(), np.ndarray) and all(x.is_static for x in self.steps)

    def known(self) -> Array:
        """A real view of the cell's own array."""
        whole = self.cell.read()
        assert isinstance(whole, np.ndarray)
        return functools.reduce(lambda x, step: step.on_array(x), self.steps, whole)

    @property
    def tensor(self) -> Tensor:  # type: ignore[override]
        whole = part = self.cell.tensor()
        if not self.steps:
            return whole
        if self._last_read and self._last_read[0] is whole:
            part = self._last_read[1]
            if open_function(whole.graph).is_within(part.op.body):
                return part
        part = functools.reduce(lambda x, step: step.read(x), self.steps, whole)
        self._last_read = whole, part
        return part

    def real_value(self, get: Callable[[Tensor], Array]) -> Any:
        return np.array(self.known() if self.is_known else get(self.tensor))

    def viewed(self, step: Step) -> TracedArray:
        is_writeable = self.is_writeable and not isinstance(step, ReadOnly)
        return TracedArray(self.cell, self.steps_with(step), is_writeable)

    def steps_with(self, step: Step) -> tuple[Step, ...]:
        last = self.steps[-1] if self.steps else None
        if (
            isinstance(last, Subscript)
            and isinstance(step, Subscript)
            and (both := last.then(step))
        ):
            return (*self.steps[:-1], both)
        return (*self.steps, step)

    def assign(self, value: Tensor, step: Step | None = None) -> Tensor:
        """Write to all of it, or to what one more step leads to. Gives what the cell then holds."""
        if not self.is_writeable:
            raise ValueError("assignment destination is read-only")
        steps = self.steps if step is None else self.steps_with(step)
        whole = written(self.cell.tensor(), steps, cast(value, self.dtype))
        self.cell.write(whole)
        return whole

    @property
    def is_in_order(self) -> bool:
        """Whether its strides surely fall, so that what NumPy computes from it is in C order."""
        is_turned = any(
            isinstance(step, Transpose) or not step.is_static
            for step in self.steps
            if not isinstance(step, Subscript)
        )
        return len(self.sizes) < 2 or (self.cell.strides == () and not is_turned)

    @property
    def is_contiguous(self) -> bool:
        """Whether it is sure to be laid out in C order."""
        if not self.steps:
            return self.cell.strides == ()
        return (blank := self.skeleton()) is not None and blank.flags.c_contiguous

    def skeleton(self) -> Array | None:
        """A real array with its shape and layout, whose elements mean nothing."""
        if self.is_known:
            return self.known()
        whole, strides = self.cell.tensor().spec, self.cell.strides
        if strides is None or not whole.is_static or not all(x.is_static for x in self.steps):
            return None
        blank = laid_out(whole.static_shape, strides, whole.dtype.numpy)
        return functools.reduce(lambda x, step: step.on_array(x), self.steps, blank)

    @property
    def ndim(self) -> int:
        return len(self.sizes)

    @property
    def shape(self) -> tuple[Any, ...]:
        if None not in self.sizes:
            return self.sizes
        found = shape(self.tensor, out_type=dtypes.int64)
        return tuple(_size(found[k]) if n is None else n for k, n in enumerate(self.sizes))

    @shape.setter
    def shape(self, sizes: Any) -> None:
        self.own_trace().refuse("Setting an array's shape is not traced. Use .reshape(...).")

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.sizes:
            raise TypeError("len() of unsized object")
        return operator.index(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        if not self.sizes:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, item: Any) -> bool:
        return bool((self == item).any())

    def __copy__(self) -> Any:
        return self.own_trace().apply(np.copy, self)

    __setitem__ = _applying(operator.setitem)


for _name in ARITHMETIC:
    setattr(TracedArray, f"__i{_name}__", _applying(getattr(operator, f"i{_name}")))


def _size(tensor: Tensor) -> Scalar:
    return Scalar(tensor, True, Span.of_unknown(tensor, 0, _LARGEST_SIZE))


def is_python_number(value: Any) -> bool:
    return type(value) in _PYTHON_TYPES.values() or (type(value) is Scalar and value.is_python)


def is_number(value: Any) -> bool:
    """Whether it is a number that a tensor can hold."""
    kind = type(value)
    if issubclass(kind, np.generic):
        return value.dtype in HELD
    return kind in (Scalar, bool, float, complex) or (kind is int and abs(value) <= LARGEST)


def number_tensor(value: Any, dtype: np.dtype[Any] | None = None) -> Tensor:
    if isinstance(value, Traced):
        return value.tensor if dtype is None else cast(value.tensor, dtype)
    return from_array(np.array(value, dtype))


def laid_out(sizes: Sequence[int], strides: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """An array with these strides. Its memory is never touched, so it costs next to none."""
    if not strides or 0 in sizes:
        return np.empty(sizes, dtype)
    reaches = [(n - 1) * stride for n, stride in zip(sizes, strides, strict=True)]
    memory = np.empty(sum(map(abs, reaches)) + 1, dtype)
    start = -sum(reach for reach in reaches if reach < 0) * dtype.itemsize
    return np.ndarray(sizes, dtype, memory, start, [stride * dtype.itemsize for stride in strides])


def new_array(tensor: Tensor, strides: Strides = ()) -> TracedArray:
    if tensor.spec.rank is None:
        raise TypeError("the rank of the result is known only when it runs")
    return TracedArray(Cell(tensor, strides))


def known_array(array: Array) -> TracedArray:
    return TracedArray(Cell(array, strides_of(array)), is_writeable=array.flags.writeable)
