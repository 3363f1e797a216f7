"""Conjugate gradients and GMRES, which need only products with a matrix.

A method's own estimate of the residual drifts. So each runs in cycles, and the true residual after
a cycle decides whether to keep it and go on.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.subscripts import slice_update
from autodiff.ops.base.elementwise import cast, maximum, minimum
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import size
from autodiff.ops.base.sources import constant, zeros, zeros_like
from autodiff.ops.linalg.products import matvec
from autodiff.ops.math.transcendental import sqrt
from autodiff.solvers.measuring import dot, length

Product = Callable[[Tensor], Tensor]

_SHORTEST_CYCLE, _LONGEST_CYCLE = 30, 300
_MOST_ELEMENTS_IN_A_BASIS = 1 << 19
_LEAST_GAIN = 1e-4
"""A cycle that takes less than this share off the residual has stalled."""


class Progress(NamedTuple):
    solution: Tensor
    residual: Tensor
    steps: Tensor
    has_stalled: Tensor


Cycle = Callable[[Product, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
"""From the product, a residual, the length to get that down to and the most steps for that, to a
correction and the steps that it took."""


def starting(product: Product, rhs: Tensor, guess: Tensor | None) -> Progress:
    """From the guess, if that is better than zeros."""
    start = Progress(zeros_like(rhs), rhs, constant(0, dtypes.int64), constant(False))
    return start if guess is None else _better(start, guess, rhs - product(guess))


def _better(old: Progress, solution: Tensor, residual: Tensor) -> Progress:
    is_better = length(residual) < length(old.residual)
    return old._replace(
        solution=where_v2(is_better, solution, old.solution),
        residual=where_v2(is_better, residual, old.residual),
    )


def refined(
    cycle: Cycle, product: Product, rhs: Tensor, start: Progress, goal: Tensor, max_steps: Tensor
) -> Progress:
    def goes_on(now: Progress) -> Tensor:
        return (length(now.residual) > goal) & (now.steps < max_steps) & ~now.has_stalled

    def step(now: Progress) -> list[Progress]:
        correction, steps = cycle(product, now.residual, goal, max_steps - now.steps)
        solution = now.solution + correction
        residual = rhs - product(solution)
        has_gained = length(residual) < (1 - _LEAST_GAIN) * length(now.residual)
        found = _better(now, solution, residual)
        return [found._replace(steps=now.steps + steps, has_stalled=~has_gained)]

    state = [start._replace(has_stalled=constant(False))]
    last: Progress = while_loop(goes_on, step, state, return_same_structure=True)[0]
    return last


def conjugate_gradients(
    product: Product, residual: Tensor, goal: Tensor, most: Tensor
) -> tuple[Tensor, Tensor]:
    def step(k: Tensor, x: Tensor, residual: Tensor, direction: Tensor, square: Tensor) -> Any:
        image = product(direction)
        stride = square / dot(direction, image)
        residual -= stride * image
        following = dot(residual, residual)
        return (
            k + 1,
            x + stride * direction,
            residual,
            residual + following / square * direction,
            following,
        )

    start = (
        constant(0, dtypes.int64),
        zeros_like(residual),
        residual,
        residual,
        dot(residual, residual),
    )
    steps, x, *_ = while_loop(lambda k, *rest: (k < most) & (rest[-1] > goal * goal), step, start)
    return x, steps


class _Arnoldi(NamedTuple):
    steps: Tensor
    basis: Tensor
    columns: Tensor
    """Row k is column k of the triangle that Givens rotations leave of the projected matrix."""
    cosines: Tensor
    sines: Tensor
    target: Tensor
    """The residual in the basis, after the same rotations."""


def gmres(product: Product, residual: Tensor, goal: Tensor, most: Tensor) -> tuple[Tensor, Tensor]:
    count, dtype, norm = size(residual), residual.dtype, length(residual)
    room = maximum(_MOST_ELEMENTS_IN_A_BASIS // maximum(count, 1), _SHORTEST_CYCLE)
    depth = minimum(count, minimum(room, _LONGEST_CYCLE))
    limit = cast(minimum(cast(depth, dtypes.int64), most), dtypes.int32)
    start = _Arnoldi(
        constant(0),
        slice_update(zeros([depth + 1, count], dtype), 0, residual / norm),
        zeros([depth, depth + 1], dtype),
        zeros([depth], dtype),
        zeros([depth], dtype),
        slice_update(zeros([depth + 1], dtype), 0, norm),
    )
    found = while_loop(
        lambda now: (now.steps < limit) & (abs(now.target[now.steps]) > goal),
        lambda now: [_extended(product, now, residual)],
        [start],
        return_same_structure=True,
    )[0]

    def substitute(k: Tensor, target: Tensor, x: Tensor) -> Any:
        weight = target[k] / found.columns[k, k]
        return k - 1, target - weight * found.columns[k], x + weight * _row(found.basis, k, x)

    state = found.steps - 1, found.target, zeros_like(residual)
    return while_loop(lambda k, *_: k >= 0, substitute, state)[2], cast(found.steps, dtypes.int64)


def _row(basis: Tensor, k: Tensor, like: Tensor) -> Tensor:
    return with_shape(basis[k], like.spec.shape)


def _extended(product: Product, now: _Arnoldi, like: Tensor) -> _Arnoldi:
    k, known = now.steps, now.basis[: now.steps + 1]
    vector, shares = product(_row(now.basis, k, like)), []
    for _ in range(2):  # Gram and Schmidt's second pass makes up for the rounding of the first.
        shares.append(matvec(known, vector))
        vector -= matvec(known, shares[-1], transpose_a=True)
    rest = length(vector)
    column = slice_update(zeros_like(now.target), slice(k + 1), shares[0] + shares[1])

    def rotate(j: Tensor, column: Tensor) -> Any:
        a, b, cosine, sine = column[j], column[j + 1], now.cosines[j], now.sines[j]
        column = slice_update(column, j, cosine * a + sine * b)
        return j + 1, slice_update(column, j + 1, cosine * b - sine * a)

    column = while_loop(lambda j, _: j < k, rotate, (0, column))[1]
    diagonal = sqrt(column[k] * column[k] + rest * rest)
    cosine, sine, left = column[k] / diagonal, rest / diagonal, now.target[k]
    return _Arnoldi(
        k + 1,
        slice_update(now.basis, k + 1, vector / rest),
        slice_update(now.columns, k, slice_update(column, k, diagonal)),
        slice_update(now.cosines, k, cosine),
        slice_update(now.sines, k, sine),
        slice_update(slice_update(now.target, k, cosine * left), k + 1, -sine * left),
    )
