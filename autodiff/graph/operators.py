"""What tensors answer to Python: operators, `if`, iteration and NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from numbers import Number
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Protocol, TypeVar, cast

from autodiff.base.errors import OperatorNotAllowedInGraphError
from autodiff.base.shapes import Dimension, TensorShape
from autodiff.graph.hooks import INSTALLED, Binary

T = TypeVar("T")


class Comparable:
    """Gives `==` and `!=`, while a set or a dict still goes by identity."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __eq__(self, other: Any) -> Any:
        return INSTALLED.comparison(self, "==", other) if _may_be_operand(other) else NotImplemented

    def __ne__(self, other: Any) -> Any:
        return INSTALLED.comparison(self, "!=", other) if _may_be_operand(other) else NotImplemented


def _may_be_operand(value: Any) -> bool:
    return isinstance(value, Comparable | str | bytes | list | tuple) or is_data(value)


def is_data(value: Any) -> bool:
    """Whether this is a number, an array, or a list of those."""
    if isinstance(value, Comparable | str | bytes):
        return False
    if isinstance(value, list | tuple):
        return bool(value) and all(map(is_data, value))
    is_array = hasattr(type(value), "__array__")
    return is_array or isinstance(value, Number | Dimension | TensorShape | range)


class _Method(Protocol):
    """To mypy, a method of `Operators[T]` that takes one operand and gives a `T`."""

    def __get__(self, operand: Operators[T], owner: Any) -> Callable[[Any], T]: ...


def _method(build: Callable[[Any, Any], Any]) -> _Method:
    return cast(_Method, build)


def _both_ways(hook: Callable[[], Binary], name: str) -> tuple[_Method, _Method]:
    """An operator and its reflection, whose op has the name that TensorFlow gives it."""
    plain = _method(lambda x, y: hook()(x, y, name=name))
    return plain, _method(lambda y, x: hook()(x, y, name=name))


class Operators(Comparable, Generic[T]):
    """Gives Python's operators. Their result `T` is `Tensor`, which is built on this class."""

    __slots__ = ()
    # NumPy then leaves `array * tensor` to us, and does not multiply element by element.
    __array_ufunc__ = None
    __array_priority__ = 100

    if TYPE_CHECKING:

        @property
        def shape(self) -> TensorShape: ...

    def get_shape(self) -> TensorShape:
        return self.shape

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        """Return the value, computed in `session` or else in the default session."""
        return INSTALLED.evaluate(self, feed_dict, session)

    def _repr_html_(self) -> str:
        return INSTALLED.html(self)

    __add__, __radd__ = _both_ways(lambda: INSTALLED.add, "add")
    __sub__, __rsub__ = _both_ways(lambda: INSTALLED.subtract, "sub")
    __mul__, __rmul__ = _both_ways(lambda: INSTALLED.multiply, "mul")
    __truediv__, __rtruediv__ = _both_ways(lambda: INSTALLED.truediv, "truediv")
    __floordiv__, __rfloordiv__ = _both_ways(lambda: INSTALLED.floordiv, "floordiv")
    __mod__, __rmod__ = _both_ways(lambda: INSTALLED.mod, "mod")
    __pow__, __rpow__ = _both_ways(lambda: INSTALLED.pow, "pow")
    __matmul__, __rmatmul__ = _both_ways(lambda: INSTALLED.matmul, "matmul")
    __and__, __rand__ = _both_ways(lambda: INSTALLED.logical_and, "and")
    __or__, __ror__ = _both_ways(lambda: INSTALLED.logical_or, "or")
    __xor__, __rxor__ = _both_ways(lambda: INSTALLED.logical_xor, "xor")
    __lt__ = _method(lambda x, y: INSTALLED.less(x, y))
    __le__ = _method(lambda x, y: INSTALLED.less_equal(x, y))
    __gt__ = _method(lambda x, y: INSTALLED.greater(x, y))
    __ge__ = _method(lambda x, y: INSTALLED.greater_equal(x, y))
    __getitem__ = _method(lambda x, y: INSTALLED.subscript(x, y))

    def __neg__(self) -> T:
        return cast(T, INSTALLED.negative(self))

    def __abs__(self) -> T:
        return cast(T, INSTALLED.abs(self))

    def __invert__(self) -> T:
        return cast(T, INSTALLED.logical_not(self))

    def __iter__(self) -> Iterator[T]:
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
