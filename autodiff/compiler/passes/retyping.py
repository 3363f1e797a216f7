"""Turn a program's floats into float64, so that a checker can see past float32's rounding."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.compiler.intrinsics import ShapeRule
from autodiff.compiler.program import Block, Instruction, Loop, Node, Program, Value, Values


def retype_to_float64(program: Program) -> Program:
    """The same computation in float64. Constants keep their values, and so do random draws."""
    known: dict[Value, Value] = {}

    def value(old: Value) -> Value:
        if old not in known:
            spec, array = old.spec._replace(dtype=_wide(old.spec.dtype)), old.constant
            is_float = array is not None and spec.dtype.is_inexact
            known[old] = replace(
                old, spec=spec, constant=np.array(array, spec.dtype.numpy) if is_float else array
            )
        return known[old]

    def values(olds: Values) -> Values:
        return tuple(map(value, olds))

    def block(old: Block) -> Block:
        return Block(tuple(map(node, old.nodes)), values(old.results))

    def node(old: Node) -> Node:
        new = replace(
            old,
            inputs=values(old.inputs),
            outputs=values(old.outputs),
            blocks=tuple(map(block, old.blocks)),
        )
        if isinstance(new, Instruction):
            new.attributes = _wide_attributes(new.attributes)
        elif isinstance(new, Loop):
            new.state, new.iteration = values(new.state), value(new.iteration)
        return new

    return replace(
        program,
        feeds=values(program.feeds),
        variables=tuple(
            slot._replace(value=value(slot.value), is_initialized=value(slot.is_initialized))
            for slot in program.variables
        ),
        keys=tuple(key._replace(value=value(key.value)) for key in program.keys),
        block=block(program.block),
    )


def _wide(attribute: Any) -> Any:
    if isinstance(attribute, ShapeRule):
        return ShapeRule(attribute.definition, _wide_attributes(attribute.attributes))
    return dtypes.in_double(attribute) if isinstance(attribute, DType) else attribute


def _wide_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: _wide(attribute) for name, attribute in attributes.items()}
