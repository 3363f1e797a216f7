"""Initializers: functions from a shape and a dtype to a variable's first value."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.shapes import TensorShape
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays import slicing
from autodiff.ops.arrays.patterns import eye
from autodiff.ops.base import shaping, sources
from autodiff.ops.base.arrays import to_array
from autodiff.ops.base.conversion import as_tensor, required_value
from autodiff.ops.base.elementwise import cast, multiply
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.real_pairs import from_pairs
from autodiff.ops.linalg.diagonals import diag_part
from autodiff.ops.linalg.orthogonal import qr
from autodiff.ops.random import random
from autodiff.ops.state.variables import SaveSliceInfo

__all__ = [
    "constant_initializer",
    "glorot_normal_initializer",
    "glorot_uniform_initializer",
    "ones_initializer",
    "orthogonal_initializer",
    "random_normal_initializer",
    "random_uniform_initializer",
    "truncated_normal_initializer",
    "uniform_unit_scaling_initializer",
    "variance_scaling_initializer",
    "zeros_initializer",
]

TRUNCATED_DEVIATION = math.sqrt(1 - 4 * math.exp(-2) / math.sqrt(math.tau) / math.erf(2**0.5))
"""The standard deviation of a standard normal that is cut off at -2 and 2."""


@dataclass(eq=False)
class Initializer:
    """Called with a shape, it returns a new tensor: of the given dtype, or else of its own."""

    _needs_floats: ClassVar[bool] = False
    _draws_complex: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.dtype: Any = self._checked(self.dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        dtype = self._checked(self.dtype if dtype is None else dtype)
        if partition_info is None or not self._fills(partition_info.full_shape):
            return self._build(shape, dtype)
        whole = self._build(partition_info.full_shape, dtype)
        return slicing.slice(whole, partition_info.var_offset, shape)

    def _fills(self, full_shape: list[int]) -> bool:
        """Whether the shards of a variable of this shape are cut from one value for the whole."""
        return True

    def _build(self, shape: Any, dtype: DType) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define __call__.")

    def _checked(self, dtype: Any) -> DType:
        checked = dtypes.as_dtype(dtype)
        is_drawn = checked.is_inexact if self._draws_complex else checked.is_floating
        if self._needs_floats and not is_drawn:
            raise ValueError(f"{type(self).__name__} gives floats, not {checked.name}.")
        return checked

    def get_config(self) -> dict[str, Any]:
        """Return the keywords from which `from_config` makes an initializer like this one."""
        return {f.name: getattr(self, f.name) for f in fields(self)} | {"dtype": self.dtype.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


def _fills_whole(initializer: Any, full_shape: list[Any]) -> bool:
    """Whether it is called as ours are, and cuts each shard from one value for the whole."""
    is_ours = type(initializer).__call__ is Initializer.__call__
    return is_ours and initializer._fills(full_shape)  # noqa: SLF001


@dataclass(eq=False)
class Zeros(Initializer):
    """Gives zeros.

    >>> tf.zeros_initializer()([2]).eval().tolist()
    [0.0, 0.0]
    """

    dtype: Any = dtypes.float32

    def _build(self, shape: Any, dtype: DType) -> Tensor:
        return sources.zeros(shape, dtype)


@dataclass(eq=False)
class Ones(Initializer):
    """Gives ones.

    >>> tf.ones_initializer()([2], tf.int32).eval().tolist()
    [1, 1]
    """

    dtype: Any = dtypes.float32

    def _build(self, shape: Any, dtype: DType) -> Tensor:
        return sources.ones(shape, dtype)


@dataclass(eq=False)
class Constant(Initializer):
    """Gives the elements of `value` in order. The last one fills what is left of the shape.

    >>> tf.constant_initializer([1, 2])([3]).eval().tolist()
    [1.0, 2.0, 2.0]
    """

    value: Any = 0
    dtype: Any = dtypes.float32
    verify_shape: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.value is None or graph_of([self.value]):
            raise TypeError(
                f"constant_initializer takes a Python or NumPy value, not {self.value!r}. "
                "A tensor can be the initializer itself."
            )

    def _fills(self, full_shape: list[int]) -> bool:
        return np.size(self.value) == math.prod(full_shape)

    def _build(self, shape: Any, dtype: DType) -> Tensor:
        if np.ndim(self.value) == 0 and not self.verify_shape:
            return sources.fill(_sizes(shape), sources.constant(self.value, dtype))
        return sources.constant(self.value, dtype, _sizes(shape), verify_shape=self.verify_shape)


@dataclass(eq=False)
class RandomUniform(Initializer):
    """Gives numbers spread evenly over [minval, maxval).

    >>> bool(tf.random_uniform_initializer(2, 3)([100]).eval().min() >= 2)
    True
    """

    minval: Any = 0
    maxval: Any = None
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _build(self, shape: Any, dtype: DType) -> Tensor:
        return random.random_uniform(shape, self.minval, self.maxval, dtype, self.seed)


@dataclass(eq=False)
class RandomNormal(Initializer):
    """Gives normally distributed numbers.

    >>> print(tf.random_normal_initializer(5.0, 0.01)([100]).eval().mean().round())
    5.0
    """

    _needs_floats = True
    mean: Any = 0.0
    stddev: Any = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _build(self, shape: Any, dtype: DType) -> Tensor:
        return random.random_normal(shape, self.mean, self.stddev, dtype, self.seed)


class TruncatedNormal(RandomNormal):
    """Gives normally distributed numbers, none more than two `stddev` from the mean.

    >>> bool(abs(tf.truncated_normal_initializer(stddev=0.5)([100]).eval()).max() <= 1)
    True
    """

    def _build(self, shape: Any, dtype: DType) -> Tensor:
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


@dataclass(eq=False)
class VarianceScaling(Initializer):
    """Gives numbers of mean 0 and variance `scale / n`, for a kernel of shape [..., in, out].

    By `mode`, n is the number of inputs of a unit, the number of its outputs, or their average.
    The two parts of a complex number have half of that variance each.

    >>> print(tf.variance_scaling_initializer(100.0)([100, 100]).eval().var().round())
    1.0
    """

    _needs_floats = _draws_complex = True
    scale: float = 1.0
    mode: str = "fan_in"
    distribution: str = "truncated_normal"
    seed: int | None = None
    dtype: Any = dtypes.float32

    def __post_init__(self) -> None:
        super().__post_init__()
        self.distribution = self.distribution.lower()
        if not self.scale > 0:
            raise ValueError(f"scale must be positive, not {self.scale}.")
        for what, choices in [
            ("mode", ["fan_in", "fan_out", "fan_avg"]),
            ("distribution", ["truncated_normal", "normal", "untruncated_normal", "uniform"]),
        ]:
            if getattr(self, what) not in choices:
                raise ValueError(f"{what} must be one of {choices}, not {getattr(self, what)!r}.")

    def _build(self, shape: Any, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        fan_in, fan_out = _fans(sizes)
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[self.mode]
        deviation = math.sqrt(self.scale / max(fan, 1))
        if dtype.is_complex:
            return from_pairs(self._drawn([*sizes, 2], deviation / math.sqrt(2), dtype.real_dtype))
        return self._drawn(sizes, deviation, dtype)

    def _drawn(self, sizes: list[int], deviation: float, dtype: DType) -> Tensor:
        if self.distribution == "uniform":
            limit = math.sqrt(3) * deviation
            return random.random_uniform(sizes, -limit, limit, dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return random.random_normal(sizes, 0.0, deviation, dtype, self.seed)
        widened = deviation / TRUNCATED_DEVIATION
        return random.truncated_normal(sizes, 0.0, widened, dtype, self.seed)


def _fans(sizes: list[int]) -> tuple[int, int]:
    if len(sizes) < 2:
        return math.prod(sizes), math.prod(sizes)
    window = math.prod(sizes[:-2])
    return window * sizes[-2], window * sizes[-1]


class _Preset(VarianceScaling):
    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(self.scale, self.mode, self.distribution, seed, dtype)

    def get_config(self) -> dict[str, Any]:
        return {"seed": self.seed, "dtype": self.dtype.name}


class GlorotUniform(_Preset):
    """Gives numbers spread evenly between plus and minus `sqrt(6 / (fan_in + fan_out))`.

    >>> bool(abs(tf.glorot_uniform_initializer()([10, 14]).eval()).max() <= 0.5)
    True
    """

    mode, distribution = "fan_avg", "uniform"


class GlorotNormal(_Preset):
    """Gives truncated normal numbers of variance `2 / (fan_in + fan_out)`.

    >>> print((tf.glorot_normal_initializer()([100, 100]).eval().var() * 100).round())
    1.0
    """

    mode = "fan_avg"


class HeNormal(_Preset):
    """Gives truncated normal numbers of variance `2 / fan_in`."""

    scale = 2.0


class HeUniform(_Preset):
    """Gives evenly spread numbers of variance `2 / fan_in`."""

    scale, distribution = 2.0, "uniform"


class LecunNormal(_Preset):
    """Gives truncated normal numbers of variance `1 / fan_in`."""


class LecunUniform(_Preset):
    """Gives evenly spread numbers of variance `1 / fan_in`."""

    distribution = "uniform"


@dataclass(eq=False)
class UniformUnitScaling(Initializer):
    """Gives evenly spread numbers of variance `factor**2 / n`: n counts all axes but the last."""

    _needs_floats = True
    factor: float = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _build(self, shape: Any, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        limit = self.factor * math.sqrt(3 / max(math.prod(sizes[:-1]), 1))
        return random.random_uniform(sizes, -limit, limit, dtype, self.seed)


@dataclass(eq=False)
class Identity(Initializer):
    """Gives `gain` times the identity matrix.

    >>> tf.initializers.identity(2.0)([1, 2]).eval().tolist()
    [[2.0, 0.0]]
    """

    _needs_floats = True
    gain: Any = 1.0
    dtype: Any = dtypes.float32

    def _build(self, shape: Any, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        if len(sizes) != 2:
            raise ValueError(f"The identity initializer gives a matrix, not the shape {sizes}.")
        return multiply(eye(sizes[0], sizes[1], dtype=dtype), self.gain)


@dataclass(eq=False)
class Orthogonal(Initializer):
    """Gives `gain` times a random matrix whose rows or columns, the fewer, are orthonormal.

    The last axis holds the columns, and all the others together the rows.

    >>> q = tf.orthogonal_initializer()([4, 2]).eval()
    >>> np.allclose(q.T @ q, np.eye(2), atol=1e-5)
    True
    """

    _needs_floats = True
    gain: Any = 1.0
    seed: int | None = None
    dtype: Any = dtypes.float32

    def _build(self, shape: Any, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        if len(sizes) < 2:
            raise ValueError(
                f"orthogonal_initializer needs two axes or more, not the shape {sizes}."
            )
        rows, columns = math.prod(sizes[:-1]), sizes[-1]
        tall = [max(rows, columns), min(rows, columns)]
        q, r = qr(random.random_normal(tall, dtype=dtypes.float64, seed=self.seed))
        # QR picks signs by a convention; undoing it makes every orthogonal matrix equally likely.
        q = where_v2(diag_part(r) < 0, -q, q)
        matrix = shaping.transpose(q) if rows < columns else q
        return multiply(cast(shaping.reshape(matrix, sizes), dtype), self.gain)


def _sizes(shape: Any) -> list[int]:
    known = required_value(shape, "The shape for this initializer") if graph_of([shape]) else shape
    sizes = TensorShape(known)
    sizes.assert_is_fully_defined()
    return list(map(int, sizes))


zeros_initializer = Zeros
ones_initializer = Ones
constant_initializer = Constant
random_uniform_initializer = RandomUniform
random_normal_initializer = RandomNormal
truncated_normal_initializer = TruncatedNormal
variance_scaling_initializer = VarianceScaling
glorot_uniform_initializer = GlorotUniform
glorot_normal_initializer = GlorotNormal
uniform_unit_scaling_initializer = UniformUnitScaling
orthogonal_initializer = Orthogonal


def dtype_of(given: Any, initializer: Any, inherited: DType) -> DType | None:
    """A value decides the dtype that was not given. For a function of nothing, None lets it."""
    if given is not None:
        return dtypes.as_dtype(given)
    if initializer is None or isinstance(initializer, type):
        return inherited
    if callable(initializer):
        return None if _takes_nothing(initializer) else inherited
    if graph_of([initializer]):
        return getattr(initializer, "dtype", None)
    array = to_array(initializer)
    return dtypes.as_dtype(array.dtype)


def _takes_nothing(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return False
    return not any(
        parameter.kind is parameter.VAR_POSITIONAL or parameter.name == "shape"
        for parameter in inspect.signature(function).parameters.values()
    )


def shard_values_of(
    name: str, initializer: Any, shape: TensorShape, dtype: DType | None
) -> Callable[[SaveSliceInfo], Any]:
    """A shard's initial value, from its place. Where it can be, the whole is built just once."""
    initializer = _or_default(initializer, dtype)
    takes_shape = callable(initializer) and not _takes_nothing(initializer)
    if takes_shape and not _fills_whole(initializer, shape.as_list()):
        return lambda place: _call(initializer, place.var_shape, dtype, place)
    value = initial_value_of(name, initializer, shape, dtype)
    whole = functools.cache(lambda: value() if callable(value) else value)
    return lambda place: slicing.slice(whole(), place.var_offset, place.var_shape)


def _or_default(initializer: Any, dtype: DType | None) -> Any:
    if initializer is None:
        is_float = dtype is None or dtype.is_inexact
        initializer = GlorotUniform if is_float else Zeros
    return initializer() if isinstance(initializer, type) else initializer


def initial_value_of(name: str, initializer: Any, shape: TensorShape, dtype: DType | None) -> Any:
    """A value, or a function of nothing, which `Variable` calls outside any loop."""
    initializer = _or_default(initializer, dtype)
    if not callable(initializer):
        return initializer
    takes_nothing = _takes_nothing(initializer)
    if not takes_nothing and not shape.is_fully_defined():
        raise ValueError(f"The shape of the new variable {name} must be fully known, not {shape}.")

    def build() -> Tensor:
        with get_default_graph().name_scope("Initializer"):
            made = initializer() if takes_nothing else _call(initializer, shape.as_list(), dtype)
            value = as_tensor(made, dtype)
        if not shape.is_compatible_with(value.shape):
            raise ValueError(f"The initializer of {name} gave {value!r}, not the shape {shape}.")
        value.set_shape(shape)
        return value

    return build


def _call(
    initializer: Callable[..., Any],
    sizes: Any,
    dtype: DType | None,
    place: SaveSliceInfo | None = None,
) -> Any:
    wants_place = "partition_info" in inspect.signature(initializer).parameters
    return initializer(sizes, dtype=dtype, **({"partition_info": place} if wants_place else {}))
