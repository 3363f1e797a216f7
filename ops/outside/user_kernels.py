"""A user's kernel with its shape rule, which holds the kernel to what the rule says."""

from __future__ import annotations

import inspect
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.shapes import TensorShape
from autodiff.base.specs import Array, Spec, compatible, describe_shape
from autodiff.ops.base.arrays import refuse_masked

_MOST_TRIED_RANK = 4


class InputShape(tuple[int | None, ...]):
    """A tuple of sizes that also answers as a `TensorShape` does."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(TensorShape(tuple(self)), name)


class Input(NamedTuple):
    """What `infer` is told of an input. An unknown size is None."""

    dtype: DType
    shape: InputShape | TensorShape

    @staticmethod
    def of(spec: Spec) -> Input:
        return Input(
            spec.dtype, TensorShape(None) if spec.shape is None else InputShape(spec.shape)
        )


@dataclass(eq=False)
class Kernel:
    """Calls `function` on copies of the arrays, and checks its results against `infer`."""

    function: Callable[..., Any]
    infer: Callable[..., Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    """The keywords that the op was called with."""

    def outputs(self, inputs: Sequence[Spec], *, widened: bool) -> list[Spec]:
        try:
            specs = self._inferred(inputs)
        except ValueError:
            if (specs_of_any_size := self._inferred_from_examples(inputs)) is None:
                raise
            specs = specs_of_any_size
        return [s._replace(dtype=dtypes.in_double(s.dtype)) for s in specs] if widened else specs

    def _inferred(self, inputs: Sequence[Spec]) -> list[Spec]:
        options = taken_by(self.infer, self.options)
        try:
            returned = self.infer(*map(Input.of, inputs), **options)
        except Exception as error:
            if isinstance(error, TypeError) and all(x.is_static for x in inputs):
                raise
            raise ValueError(f"`infer` raised {type(error).__name__}: {error}") from error
        return _as_specs(returned)

    def _inferred_from_examples(self, inputs: Sequence[Spec]) -> list[Spec] | None:
        """For a rule that cannot compute with an unknown size. It is asked again in the run."""
        has_ranks = all(x.shape is not None for x in inputs)
        for example in _examples(inputs):
            try:
                specs = self._inferred(example)
            except (TypeError, ValueError):
                continue
            return [
                s.like((None,) * s.rank if has_ranks and s.rank is not None else None)
                for s in specs
            ]
        return None

    def __call__(self, *arrays: Array) -> Any:
        return self._run(arrays, widened=False)

    def widened(self, *arrays: Array) -> Any:
        """For a program whose floats have all become float64."""
        return self._run(arrays, widened=True)

    def _run(self, arrays: Sequence[Array], *, widened: bool) -> Any:
        copies = [np.array(array) for array in arrays]
        given = [Spec(dtypes.as_dtype(array.dtype), array.shape) for array in copies]
        try:
            specs = self.outputs(given, widened=widened)
            returned = self.function(*(array[()] for array in copies), **self.options)
        except Exception as error:
            raise ValueError(f"{type(error).__name__}: {error}") from error
        if len(specs) == 1:
            return _checked(returned, specs[0], widened)
        if not isinstance(returned, list | tuple) or len(returned) != len(specs):
            raise ValueError(f"the kernel must return the {len(specs)} arrays that `infer` lists")
        return [_checked(*pair, widened) for pair in zip(returned, specs, strict=True)]

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle stores a function by name, which a lambda or a notebook's function lacks.
        import cloudpickle

        return _unpickled_kernel, (cloudpickle.dumps((self.function, self.infer, self.options)),)


def _unpickled_kernel(parts: bytes) -> Kernel:
    return Kernel(*pickle.loads(parts))


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []


def taken_by(function: Callable[..., Any], options: Mapping[str, Any]) -> Mapping[str, Any]:
    """The options for which the function has a parameter."""
    parameters = parameters_of(function) if options else []
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return options
    return {p.name: options[p.name] for p in parameters if p.name in options}


def _examples(inputs: Sequence[Spec]) -> Iterator[list[Spec]]:
    """The inputs with their unknown sizes filled in: by 1, or by a size that one of them has."""
    if all(x.is_static for x in inputs):
        return
    for size in dict.fromkeys([1, 2, *(n for x in inputs for n in x.shape or () if n)]):
        for rank in range(_MOST_TRIED_RANK + 1):
            shapes = [(None,) * rank if x.shape is None else x.shape for x in inputs]
            yield [
                x.like(tuple(size if n is None else n for n in shape))
                for x, shape in zip(inputs, shapes, strict=True)
            ]


def _as_specs(returned: Any) -> list[Spec]:
    if (only := _as_spec(returned)) is not None:
        return [only]
    several = list(map(_as_spec, returned)) if isinstance(returned, list | tuple) else []
    if not several or None in several:
        raise TypeError(
            "`infer` must return a dtype and a shape, or one of its inputs, or a list of such "
            f"results, not {returned!r}"
        )
    return [spec for spec in several if spec is not None]


def _as_spec(result: Any) -> Spec | None:
    if hasattr(result, "dtype") and hasattr(result, "shape"):
        result = result.dtype, result.shape
    if not isinstance(result, list | tuple) or len(result) != 2:
        return None
    for dtype, shape in (result, result[::-1]):
        if isinstance(dtype, DType | np.dtype | type | str):
            try:
                return Spec(dtypes.as_dtype(dtype), TensorShape(shape).sizes)
            except (TypeError, ValueError):
                return None
    return None


def _checked(result: Any, spec: Spec, widened: bool) -> Array:
    wanted = spec.dtype.numpy
    if result is None:
        raise ValueError("the kernel returned None")
    refuse_masked(result)
    array = np.array(result, object if spec.dtype is dtypes.string else None, order="C")
    # A Python number has no width of its own.
    may_convert = type(result) in (int, float, complex) or (widened and array.dtype.kind in "fc")
    if array.dtype != wanted and not (
        may_convert and np.can_cast(array.dtype, wanted, "same_kind")
    ):
        raise ValueError(
            f"the kernel returned {array.dtype.name}, but `infer` says {spec.dtype.name}; "
            "convert the result with astype"
        )
    if not compatible(array.shape, spec.shape):
        raise ValueError(
            f"the kernel returned the shape {array.shape}, "
            f"but `infer` says {describe_shape(spec.shape)}"
        )
    return array.astype(wanted, copy=False)
