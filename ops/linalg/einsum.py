"""Einstein summation, as transposes, reshapes and matrix products of two operands at a time.

Here an ellipsis is the one label ".", which stands for any number of axes.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Shape, Spec
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, operands
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.shaping import rank, reshape, shape, transpose
from autodiff.ops.linalg.diagonals import matrix_diag_part
from autodiff.ops.linalg.matrices import element_count
from autodiff.ops.linalg.products import matmul
from autodiff.ops.math.reductions import reduce_sum

__all__ = ["einsum"]

_STRATEGIES = ("auto", "branch-2", "branch-all", "dp", "greedy", "optimal")
_GUESSED_SIZE = 32
"""What an unknown size counts as when the order of the products is chosen."""

Vector = Any
"""Axes or sizes: a list where they are known, and otherwise a tensor."""


def _parse(equation: str) -> tuple[list[str], str]:
    """The labels of each operand, and of the result."""
    left, arrow, output = re.sub(r"\s", "", equation).partition("->")
    terms = [*left.split(","), output]
    if not all(re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", term) for term in terms):
        raise ValueError(f"each term of {equation!r} must be letters, with at most one '...'")
    *inputs, output = (term.replace("...", ".") for term in terms)
    labels = "".join(inputs)
    if not arrow:
        return inputs, "".join(sorted({c for c in labels if c == "." or labels.count(c) == 1}))
    for label in output:
        if output.count(label) > 1 or label not in labels + ".":
            raise ValueError(f"the result's label {label!r} must be an operand's, and come once")
    return inputs, output if "." in labels else output.replace(".", "")


def _span(labels: str, position: int) -> slice:
    """The axes of the label at this position. Those after an ellipsis count from the end."""
    start, stop = (k - len(labels) if "." in labels[:k] else k for k in (position, position + 1))
    return slice(start, stop or None)


def _label_sizes(inputs: Sequence[str], given: Sequence[Spec]) -> dict[str, Shape]:
    if len(inputs) != len(given):
        raise ValueError(f"the equation has {len(inputs)} operands, but {len(given)} were given")
    found: dict[str, Shape] = {}
    for labels, x in zip(inputs, given, strict=True):
        count = len(labels.replace(".", ""))
        if x.rank is not None and (x.rank < count if "." in labels else x.rank != count):
            raise ValueError(f"the labels {labels.replace('.', '...')!r} do not fit {x}")
        for position, label in enumerate(labels):
            sizes = None if x.shape is None else x.shape[_span(labels, position)]
            if label == ".":
                found[label] = specs.broadcast_shapes(found.get(label, ()), sizes)
            elif specs.compatible(before := found.get(label, (None,)), sizes):
                found[label] = specs.merge_shapes(before, sizes)
            else:
                assert before and sizes
                raise ValueError(f"the label {label!r} has sizes {before[0]} and {sizes[0]}")
    return found


def _infer(*given: Spec, equation: str, optimize: str) -> Spec:
    inputs, output = _parse(equation)
    sizes = _label_sizes(inputs, given)
    dtype = specs.same_dtype(*given, among=dtypes.NUMBERS)
    if sizes.get(".") and "." not in output:
        raise ValueError("'...' stands for some axes, so the result must have it too")
    parts = [sizes[label] for label in output]
    return Spec(dtype, None if None in parts else tuple(n for part in parts for n in part or ()))


def _joined(parts: Sequence[Vector]) -> Vector:
    if any(isinstance(part, Tensor) for part in parts):
        return concat([as_indices(part) for part in parts], 0)
    return [entry for part in parts for entry in part]


def _sizes_of(x: Tensor) -> Vector:
    return list(x.spec.static_shape) if x.spec.is_static else shape(x)


def _count(sizes: Vector) -> Vector:
    return [element_count(sizes) if isinstance(sizes, Tensor) else math.prod(sizes)]


class _Term(NamedTuple):
    tensor: Tensor
    labels: str

    def _picked(self, vector: Vector, positions: Sequence[int]) -> Vector:
        return _joined([vector[_span(self.labels, position)] for position in positions])

    def axes(self, positions: Sequence[int]) -> Vector:
        count = self.tensor.spec.rank
        every = sources.range(rank(self.tensor)) if count is None else list(range(count))
        return self._picked(every, positions)

    def sizes(self, labels: str) -> Vector:
        return self._picked(_sizes_of(self.tensor), [self.labels.index(c) for c in labels])

    def permuted(self, positions: Sequence[int]) -> _Term:
        if list(positions) == sorted(positions):
            return self
        labels = "".join(self.labels[position] for position in positions)
        return _Term(transpose(self.tensor, self.axes(positions)), labels)

    def arranged(self, labels: str) -> Tensor:
        return self.permuted([self.labels.index(label) for label in labels]).tensor

    def as_matrices(self, batch: str, rows: str, columns: str) -> Tensor:
        x = self.arranged(batch + rows + columns)
        if len(rows) == len(columns) == 1 and "." not in rows + columns:
            return x
        parts = [self.sizes(batch), *(_count(self.sizes(group)) for group in (rows, columns))]
        return reshape(x, _joined(parts))


def _without_repeats(term: _Term) -> _Term:
    while repeated := [c for c in term.labels if term.labels.count(c) > 1]:
        pair = [term.labels.index(repeated[0]), term.labels.rindex(repeated[0])]
        x, labels = term.permuted([k for k in range(len(term.labels)) if k not in pair] + pair)
        term = _Term(matrix_diag_part(x), labels[:-1])
    return term


def _summed_to(term: _Term, needed: str) -> _Term:
    others = [position for position, label in enumerate(term.labels) if label not in needed]
    if not others:
        return term
    kept = "".join(label for label in term.labels if label in needed)
    return _Term(reduce_sum(term.tensor, term.axes(others)), kept)


def _product(a: _Term, b: _Term, needed: str) -> _Term:
    a, b = _summed_to(a, b.labels + needed), _summed_to(b, a.labels + needed)
    # The ellipsis goes first, where it broadcasts.
    shared = sorted((c for c in a.labels if c in b.labels), key=lambda c: c != ".")
    batch = "".join(c for c in shared if c in needed)
    inner = "".join(c for c in shared if c not in needed)
    rows, columns = ("".join(c for c in x.labels if c not in shared) for x in (a, b))
    left, right = a.as_matrices(batch, rows, inner), b.as_matrices(batch, inner, columns)
    product = matmul(left, right) if inner else left * right
    if len(rows) != 1 or len(columns) != 1 or "." in rows + columns:
        parts = [_sizes_of(product)[:-2], a.sizes(rows), b.sizes(columns)]
        product = reshape(product, _joined(parts))
    return _Term(product, batch + rows + columns)


def _order(terms: Sequence[_Term], output: str, optimize: str) -> list[tuple[int, ...]]:
    """The positions of the terms to multiply at each step, whose product then goes last."""
    if len(terms) < 3:
        return [tuple(range(len(terms)))]
    sizes = _label_sizes([term.labels for term in terms], [term.tensor.spec for term in terms])
    guesses = {
        label: math.prod(n or _GUESSED_SIZE for n in ((None,) if found is None else found))
        for label, found in sizes.items()
    }
    numbered = list(sizes).index
    arguments: list[Any] = []
    for _, labels in terms:
        stand_in = np.broadcast_to(False, [guesses[label] for label in labels])
        arguments += [stand_in, list(map(numbered, labels))]
    strategy = "optimal" if optimize == "optimal" or len(terms) < 5 else "greedy"
    path, _ = np.einsum_path(*arguments, list(map(numbered, output)), optimize=(strategy, 2**62))
    return path[1:]


def _expand(*tensors: Tensor, equation: str, optimize: str) -> Tensor:
    inputs, output = _parse(equation)
    terms = [
        _without_repeats(
            _Term(x if "." in labels else with_shape(x, (None,) * len(labels)), labels)
        )
        for x, labels in zip(tensors, inputs, strict=True)
    ]
    for positions in _order(terms, output, optimize):
        product, *factors = (terms[position] for position in sorted(positions))
        terms = [term for position, term in enumerate(terms) if position not in positions]
        while factors:
            factor = factors.pop(0)
            product = _product(product, factor, output + "".join(t.labels for t in terms + factors))
        terms.append(product)
    return _summed_to(terms[0], output).arranged(output)


EINSUM = Composite("Einsum", _expand, infer=_infer)


@public
def einsum(
    equation: str, *inputs: Any, optimize: str | bool = "greedy", name: str | None = None
) -> Tensor:
    """Return the product of the operands, summed over the labels that the result lacks.

    Without "->", the result has the labels that come once, in ASCII order. The axes under "..."
    broadcast. Up to four operands are multiplied in the cheapest order for their static shapes,
    and more of them in a greedy order, unless `optimize` is "optimal".

    >>> tf.einsum("ij,j->i", [[1, 2], [3, 4]], [1, 1]).eval().tolist()
    [3, 7]
    """
    if not isinstance(equation, str):
        raise TypeError(f"einsum takes the equation first, as a string, not {equation!r}.")
    if optimize not in (*_STRATEGIES, True, False):
        raise ValueError(f"optimize must be one of {', '.join(_STRATEGIES)}, not {optimize!r}.")
    return EINSUM(*operands(*inputs), equation=equation, optimize=optimize, name=name or "einsum")
