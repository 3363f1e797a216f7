"""A primitive is declared once, here: its shape rule, and its NumPy, C and SymPy forms."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from autodiff.base.dtypes import DType
from autodiff.base.errors import InvalidArgumentError, OpError
from autodiff.base.specs import Spec
from autodiff.graph import kernels
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import Effect
from autodiff.loops.statements import Fold


@dataclass(eq=False, repr=False, kw_only=True)
class Primitive(kernels.NumpyForm):
    """An op that the back ends run. See docs/adding-an-op.md for the forms of each field."""

    native: Callable[..., Any] | None = None
    """`(writer, result, *inputs, **attributes)` writes the op as loops."""
    any_size: bool = False
    """Whether `native` also takes sizes that only the run knows."""
    size_inputs: tuple[int, ...] | slice = ()
    """The inputs whose elements the shape rule makes sizes of. `native` then needs no values."""
    most_size: Callable[..., Any] | None = None
    """For an op whose values decide a size, from the specs to the most that it can be."""
    constant_inputs: tuple[int, ...] | Callable[..., Sequence[int]] = ()
    """The inputs, such as axes, whose values `native` needs; or a function of the attributes."""
    weight: int = 1
    """For an elementwise op, about how many additions one element costs as much as."""
    calls: int = 1
    """About how many Python functions one use of the NumPy form calls, all of which C saves."""
    fuses: Callable[[DType], bool] = lambda dtype: True
    """False for the dtypes with which an elementwise op does better on a whole array."""
    reduces: Callable[..., tuple[Sequence[int], Fold]] | None = None
    """For a reduction of its first input, `(result, *specs)` gives the axes and the fold."""
    sympy: Callable[..., Any] | None = None
    """From the `sympy` module and the inputs to the result: an expression for each if the op is
    elementwise, and otherwise an array of them."""
    symbolic_inputs: tuple[int, ...] | slice = ()
    """The inputs that may hold expressions. With no `sympy`, the NumPy form is run on those."""
    piece: Callable[..., Any] | None = None
    """For a float result with kinks or jumps, `(result, *inputs)` on arrays gives an array that
    stays the same for as long as the inputs stay on one smooth piece."""
    cut: Callable[..., Any] | None = None
    """The `piece` for complex inputs, of a function with a branch cut."""
    shortcut: Callable[..., int | None] | None = None
    """`(result, *specs, **attributes)` gives the input that is the result as it stands, if any."""
    fresh: bool = False
    """The NumPy result shares no memory with an input."""
    can_fail: bool | Callable[..., bool] = False
    """Whether some values of well-shaped inputs raise; or a function of the specs that tells."""
    raises: type[OpError] = InvalidArgumentError
    ends_loop: bool = False
    """Whether its `OutOfRangeError` is the regular end of a loop, and no failure. The writes that
    ran before it then stand. If it uses the session, it sees those writes."""

    def outputs(self, inputs: Sequence[Spec], attributes: dict[str, Any]) -> list[Spec]:
        if self.effect is not Effect.NONE:
            return super().outputs(inputs, attributes)
        return list(_pure_outputs(self, tuple(inputs), tuple(attributes.items())))

    def constant_positions(self, attributes: dict[str, Any]) -> Sequence[int]:
        needed = self.constant_inputs
        return needed(**attributes) if callable(needed) else needed

    def piece_for(self, inputs: Sequence[Spec]) -> Callable[..., Any] | None:
        return self.cut if self.cut and inputs[0].dtype.is_complex else self.piece

    def may_fail(self, inputs: Sequence[Spec]) -> bool:
        return self.can_fail(*inputs) if callable(self.can_fail) else self.can_fail


@functools.lru_cache(maxsize=8192)
def _pure_outputs(
    primitive: Primitive, inputs: tuple[Spec, ...], attributes: tuple[tuple[str, Any], ...]
) -> tuple[Spec, ...]:
    specs = Definition.outputs(primitive, inputs, dict(attributes))
    if any(spec.entries is not None for spec in inputs):
        specs = kernels.with_entries(primitive, inputs, dict(attributes), specs)
    return tuple(specs)
