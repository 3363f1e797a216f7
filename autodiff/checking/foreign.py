"""Users' Python in a checked program: `py_func`, and the kernels of `define_op`.

Such code may keep to float32 whatever it is given, refuse float64, or give new data at each call.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from autodiff.base.errors import OpError
from autodiff.base.real_views import flat_reals, in_double
from autodiff.base.specs import Array, Spec
from autodiff.checking.differences import EPSILON
from autodiff.checking.rewriting import TAP, wide_attribute, wide_spec
from autodiff.compiler.program import Instruction
from autodiff.compiler.user_ops import UserPrimitive
from autodiff.graph import kernels
from autodiff.graph.op_types import Effect, OpType


def is_foreign(definition: OpType) -> bool:
    is_outside = definition.effect is Effect.OUTSIDE and definition is not TAP
    return is_outside or isinstance(definition, UserPrimitive)


class ForeignCalls:
    """Makes the calls for all programs of one check."""

    def __init__(self) -> None:
        self.rounding = EPSILON
        """The relative rounding error of the coarsest results so far."""
        self._given: dict[str, list[list[Any]]] = defaultdict(list)
        self._calls: Counter[str] = Counter()

    def rewind(self) -> None:
        self._calls.clear()

    def wrapped(self, node: Instruction, *, is_source: bool, wide: bool) -> Instruction:
        """The call as a tap. A source is called once, and later runs get what it gave then."""

        def results(inputs: Sequence[Spec]) -> list[Spec]:
            pairs = zip(inputs, node.inputs, strict=True)
            own = [spec._replace(dtype=value.spec.dtype) for spec, value in pairs]
            specs = node.primitive.outputs(own, node.attributes)
            return list(map(wide_spec, specs)) if wide else specs

        def call(*arrays: Array) -> Any:
            if is_source:
                given = self._replayed(node, arrays)
            else:
                given = self._in_float64(node, arrays) if wide else _as_declared(node, arrays)
            given = list(map(in_double, given)) if wide else given
            return given[0] if len(given) == 1 else given

        attributes = {"call": call, "results": results}
        return Instruction(node.inputs, node.outputs, node.origin, (), TAP, attributes)

    def _replayed(self, node: Instruction, arrays: Sequence[Array]) -> list[Any]:
        name = node.origin.name
        if self._calls[name] == len(self._given[name]):
            self._given[name].append(_as_declared(node, arrays))
        self._calls[name] += 1
        return self._given[name][self._calls[name] - 1]

    def _in_float64(self, node: Instruction, arrays: Sequence[Array]) -> list[Any]:
        inputs, outputs = ([wide_spec(v.spec) for v in g] for g in (node.inputs, node.outputs))
        attributes = {key: wide_attribute(value) for key, value in node.attributes.items()}
        try:
            given = kernels.evaluate(node.primitive, arrays, inputs, outputs, attributes)
        except (OpError, ValueError):
            if inputs == [value.spec for value in node.inputs]:
                raise
            given = _as_declared(node, arrays)
        if _rounding_of(arrays) == EPSILON:
            self.rounding = max([self.rounding, *(_rounding_of([array]) for array in given)])
        return given


def _as_declared(node: Instruction, arrays: Sequence[Any]) -> list[Any]:
    inputs, outputs = ([value.spec for value in group] for group in (node.inputs, node.outputs))
    narrow = [
        array.astype(spec.dtype.numpy) if spec.dtype.is_inexact and not spec.depth else array
        for array, spec in zip(arrays, inputs, strict=True)
    ]
    return kernels.evaluate(node.primitive, narrow, inputs, outputs, node.attributes)


def _rounding_of(arrays: Sequence[Any]) -> float:
    """That of float32 if the floats all fit it. Ones that fit float16 are taken to be exact."""
    floats = [flat_reals(array) for array in map(np.asarray, arrays) if array.dtype.kind in "fc"]

    def fit(dtype: type) -> bool:
        return all(np.array_equal(array, array.astype(dtype)) for array in floats)

    return float(np.finfo(np.float32).eps) if fit(np.float32) and not fit(np.float16) else EPSILON
