"""`vmap` of a function of traced values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from autodiff.base.origins import user_line
from autodiff.graph.tensor import Tensor
from autodiff.tracing import nests
from autodiff.tracing.derivatives import each, like, numbers_in
from autodiff.tracing.errors import NotStageable
from autodiff.tracing.functions import Transform
from autodiff.tracing.numpy.operands import array, plain, result
from autodiff.tracing.outside import Role
from autodiff.tracing.python.calls import call
from autodiff.tracing.staging.sealed import run_sealed
from autodiff.tracing.trace import current
from autodiff.tracing.values import TracedArray
from autodiff.transforms.vectorizing import Axes, vmap


def _axis_of_each(axes: Axes, value: Any, what: str) -> list[int | None]:
    if not nests.is_record(axes):
        return [axes] * len(numbers_in(value))
    own, held = nests.members(axes), nests.members(value) if nests.is_record(value) else None
    if held is None or own.keys() != held.keys():
        raise ValueError(
            f"{what} has {axes!r} for something of another structure.\n  at {user_line()}"
        )
    return [axis for key, member in held.items() for axis in _axis_of_each(own[key], member, what)]


@dataclass
class Mapping(Transform):
    in_axes: Axes
    out_axes: Axes
    name = "vmap"

    def role(self, position: int | None) -> Role:
        return Role.COPY

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        leaves = numbers_in((args, kwargs))
        axes = _axis_of_each(self.in_axes, args, "in_axes") + _axis_of_each(0, kwargs, "in_axes")
        blocks = {
            k: np.moveaxis(array(x), axis, 0)
            for k, (x, axis) in enumerate(zip(leaves, axes, strict=True))
            if axis is not None
        }
        if len(counts := {plain(x.shape[0]) for x in blocks.values()}) != 1:
            raise ValueError(
                f"vmap needs one length to map over, not {sorted(counts)}.\n  at {user_line()}"
            )
        outcomes = []

        def element(*rows: Any) -> list[Any]:
            own = dict(enumerate(leaves)) | dict(zip(blocks, rows, strict=True))
            given, named = like(
                (args, kwargs), [x.copy() if type(x) is TracedArray else x for x in own.values()]
            )
            outcomes.append(call(function, *given, **named))
            return numbers_in(outcomes[-1])

        found = self._at_once(element, list(blocks.values()))
        if found is None:
            found = [
                np.stack(list(map(array, column)))
                for column in zip(*map(element, *blocks.values()), strict=True)
            ]
        structure = each(lambda _: 0.0, outcomes[-1])
        pairs = zip(found, _axis_of_each(self.out_axes, structure, "out_axes"), strict=True)
        return like(
            structure, [_alike(x) if axis is None else np.moveaxis(x, 0, axis) for x, axis in pairs]
        )

    @staticmethod
    def _at_once(element: Any, blocks: list[Any]) -> list[Any] | None:
        """None if Python must call it for each element, as when it prints, draws or raises."""
        trace, counts = current(), []

        def on_tensors(*rows: Tensor) -> list[Tensor]:
            found, one = run_sealed(element, rows, {})
            counts.append(len(found))
            return [*found, *one.scope.kept]

        if trace.caution.is_careful and not trace.is_staging:
            return None
        try:
            found = vmap(on_tensors)(*(x.tensor for x in blocks))
        except (NotStageable, Exception):
            return None
        for check in found[counts[0] :]:
            trace.keep(check)
        return list(map(result, found[: counts[0]]))


def _alike(block: Any) -> Any:
    if not np.array_equal(block, np.broadcast_to(block[:1], block.shape), equal_nan=True):
        raise ValueError(
            f"out_axes is None for a result that depends on what is mapped.\n  at {user_line()}"
        )
    return block[0]
