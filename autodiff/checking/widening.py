"""The float64 twin of a program: the same steps, constants and random bits, with less rounding."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.specs import Spec
from autodiff.compiler.intrinsics import GUARD
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Program,
    Value,
    Values,
    constant,
    walk,
)


def wide_spec(spec: Spec) -> Spec:
    return spec._replace(dtype=dtypes.float64) if spec.dtype.is_floating else spec


def wide_array(array: Any) -> Any:
    is_float = isinstance(array, np.ndarray | np.generic) and array.dtype.kind == "f"
    return array.astype(np.float64, copy=False) if is_float else array


def wide_attribute(value: Any) -> Any:
    if isinstance(value, DType) and value.is_floating:
        return dtypes.float64
    return tuple(map(wide_attribute, value)) if type(value) is tuple else value


def narrowest_float(program: Program) -> DType:
    values = [*program.feeds, *(v for node in walk(program.block.nodes) for v in node.outputs)]
    floats = {value.spec.dtype for value in values if value.spec.dtype.is_floating}
    return min(floats, key=lambda dtype: dtype.size, default=dtypes.float64)


def widened(program: Program) -> Program:
    """The program with every float a float64. Its variables must be among its feeds."""

    @functools.cache
    def value(old: Value) -> Value:
        if wide_spec(old.spec) == old.spec:
            return old
        if old.constant is None:
            return Value(wide_spec(old.spec))
        return constant(old.constant.astype(np.float64))

    def values(olds: Iterable[Value]) -> Values:
        return tuple(map(value, olds))

    def node(old: Node) -> Node:
        changes: dict[str, Any] = {"blocks": tuple(map(block, old.blocks))}
        if isinstance(old, Loop):
            changes["state"] = values(old.state)
        if isinstance(old, Instruction):
            changes["attributes"] = {k: wide_attribute(v) for k, v in old.attributes.items()}
        return replace(old, inputs=values(old.inputs), outputs=values(old.outputs), **changes)

    def block(old: Block) -> Block:
        # A guard's rule knows the old dtypes, and the shapes have passed it in the original.
        kept = [n for n in old.nodes if not (isinstance(n, Instruction) and n.primitive is GUARD)]
        return Block(tuple(map(node, kept)), values(old.results))

    return replace(program, feeds=values(program.feeds), block=block(program.block))
