"""A *form* is what some values have in common, so that a `Cond` or a `While` can pass any of them.

It takes a value apart into tensors, and builds one from tensors. `joined` gives the form that also
fits one more value, and the same object if that fits already.
"""

from __future__ import annotations

import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Spec
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.joining import stack
from autodiff.ops.base.sources import zeros
from autodiff.tracing import nests
from autodiff.tracing.cells import Cell, Doubt, Lost, constant_of
from autodiff.tracing.errors import Site
from autodiff.tracing.plain import PRIMITIVES, is_unchanging
from autodiff.tracing.prologue import MISSING, is_same
from autodiff.tracing.staging.variables import Maybe
from autodiff.tracing.trace import current
from autodiff.tracing.values import (
    HELD,
    Scalar,
    TracedArray,
    is_number,
    is_python_number,
    number_tensor,
)

_KINDS = "ifc"


class Part(NamedTuple):
    tensor: Tensor
    cells: tuple[Cell, ...] = ()
    """The memory that it is read from."""


class Supply:
    """The tensors to build values from."""

    def __init__(self, site: Site, tensors: list[Tensor]) -> None:
        self.site, self._tensors = site, enumerate(tensors)
        self.cells: dict[int, Cell] = {}
        """The new cells, by the positions of their tensors."""

    def tensor(self) -> Tensor:
        return next(self._tensors)[1]

    def cell(self, *, is_contiguous: bool = True) -> Cell:
        position, tensor = next(self._tensors)
        return self.cells.setdefault(position, Cell(tensor, () if is_contiguous else None))


class Form:
    def including(self, value: Any) -> Form:
        return self

    def specs(self) -> list[Spec]:
        return []

    def parts(self, value: Any, site: Site) -> list[Part]:
        return []

    def built(self, supply: Supply) -> Any:
        raise NotImplementedError

    def as_array(self, stacks: Iterator[Tensor], leading: int) -> Tensor:
        """`np.array` of many such values, from their tensors stacked along some leading axes."""
        raise TypeError("these items make no array of numbers")


@dataclass(eq=False)
class Gone(Form):
    """The values have nothing in common."""

    doubt: Doubt | None = None

    def built(self, supply: Supply) -> Any:
        return Lost(self.doubt or supply.site)


@dataclass(eq=False)
class Same(Form):
    value: Any

    def including(self, value: Any) -> Form:
        if are_identical(self.value, value):
            return self
        return joined(opened(self.value, Same), value)

    def built(self, supply: Supply) -> Any:
        return self.value


def are_identical(a: Any, b: Any) -> bool:
    if type(a) is type(b) is nests.Members:
        return nests.is_same(a.held, b.held)
    is_simple = type(a) in PRIMITIVES or issubclass(type(a), np.generic | np.dtype)
    return a is b or (is_simple and is_same(a, b))


@dataclass(eq=False)
class Number(Form):
    """A Python number may take the dtype of the others, as it would in their first sum."""

    dtype: np.dtype[Any]
    is_python: bool

    @classmethod
    def of(cls, value: Any) -> Number:
        dtype = value.dtype if isinstance(value, Scalar) else np.asarray(value).dtype
        return cls(dtype, is_python_number(value))

    def including(self, value: Any) -> Form:
        if not is_number(value):
            return Gone()
        other = Number.of(value)
        for wide, narrow in [(self, other), (other, self)]:
            if wide.holds(narrow):
                current().has_promoted |= wide.dtype.kind != narrow.dtype.kind
                return wide
        return Gone()

    def holds(self, other: Number) -> bool:
        if self.dtype == other.dtype:
            return other.is_python or not self.is_python
        kinds = self.dtype.kind, other.dtype.kind
        is_wider = kinds[0] in "fc" and 0 <= _KINDS.find(kinds[1]) <= _KINDS.find(kinds[0])
        return other.is_python and is_wider

    def specs(self) -> list[Spec]:
        return [Spec(dtypes.as_dtype(self.dtype), ())]

    def parts(self, value: Any, site: Site) -> list[Part]:
        return [Part(number_tensor(value, self.dtype))]

    def built(self, supply: Supply) -> Any:
        return Scalar(supply.tensor(), self.is_python)

    def as_array(self, stacks: Iterator[Tensor], leading: int) -> Tensor:
        return next(stacks)


@dataclass(eq=False)
class Elements(Form):
    """Arrays. What is built has a cell of its own, whose kin the caller must name."""

    spec: Spec
    is_contiguous: bool
    is_writeable: bool

    @classmethod
    def of(cls, x: TracedArray) -> Form:
        if isinstance(x.cell.content, Lost):
            return Gone(x.cell.content.doubt)
        if x.dtype not in HELD:
            return Gone()
        return cls(Spec(dtypes.as_dtype(x.dtype), x.sizes), x.is_contiguous, x.is_writeable)

    def including(self, value: Any) -> Form:
        other = Elements.of(value) if isinstance(value, TracedArray) else Gone()
        if not isinstance(other, Elements):
            return other
        if (other.spec.dtype, other.spec.rank) != (self.spec.dtype, self.spec.rank):
            return Gone()
        new = Elements(
            specs.join(self.spec, other.spec),
            self.is_contiguous and other.is_contiguous,
            self.is_writeable or other.is_writeable,
        )
        return self if vars(new) == vars(self) else new

    def specs(self) -> list[Spec]:
        return [self.spec]

    def parts(self, value: Any, site: Site) -> list[Part]:
        return [Part(value.tensor, (value.cell,))]

    def built(self, supply: Supply) -> Any:
        return TracedArray(supply.cell(is_contiguous=self.is_contiguous), (), self.is_writeable)

    def as_array(self, stacks: Iterator[Tensor], leading: int) -> Tensor:
        return next(stacks)


@dataclass(eq=False)
class Content(Form):
    """What one cell holds at several times."""

    spec: Spec

    @classmethod
    def of(cls, content: Any) -> Form:
        if isinstance(content, Lost):
            return Gone(content.doubt)
        if isinstance(content, Tensor):
            return Gone() if content.spec.depth else cls(content.spec.without_entries())
        return cls(Spec(dtypes.as_dtype(content.dtype), content.shape))

    def including(self, value: Any) -> Form:
        return Gone(value.doubt) if isinstance(value, Lost) else self

    def specs(self) -> list[Spec]:
        return [self.spec]

    def parts(self, value: Any, site: Site) -> list[Part]:
        return [Part(value if isinstance(value, Tensor) else constant_of(value))]

    def built(self, supply: Supply) -> Any:
        return supply.tensor()


@dataclass(eq=False)
class Group(Form):
    """Containers or objects with the same keys. They are copied, so none of them may change."""

    like: Any
    members: dict[Any, Form]

    def including(self, value: Any) -> Form:
        if type(value) is not type(self.like) or not _may_be_copied(value):
            return Gone()
        if list(held := _members(value)) != list(self.members):
            return Gone()
        return self.with_members({key: joined(self.members[key], x) for key, x in held.items()})

    def with_members(self, members: dict[Any, Form]) -> Form:
        if gone := [form for form in members.values() if isinstance(form, Gone)]:
            return gone[0]
        return self if nests.is_same(self.members, members) else replace(self, members=members)

    def specs(self) -> list[Spec]:
        return [spec for form in self.members.values() for spec in form.specs()]

    def parts(self, value: Any, site: Site) -> list[Part]:
        held = _members(frozen(value, site))
        return [part for key, form in self.members.items() for part in form.parts(held[key], site)]

    def built(self, supply: Supply) -> Any:
        held = {key: form.built(supply) for key, form in self.members.items()}
        if type(self.like) is nests.Members:
            return nests.Members(held)
        return frozen(nests.rebuilt(self.like, held), supply.site)

    def as_array(self, stacks: Iterator[Tensor], leading: int) -> Tensor:
        if not isinstance(self.like, list | tuple):
            return super().as_array(stacks, leading)
        columns = [form.as_array(stacks, leading) for form in self.members.values()]
        dtype = np.result_type(*(x.dtype.numpy for x in columns))
        return stack([cast(x, dtype) for x in columns], leading)


def _members(value: Any) -> dict[Any, Any]:
    return value.held if type(value) is nests.Members else nests.members(value)


def _may_be_copied(value: Any) -> bool:
    is_nest = type(value) is nests.Members or nests.is_container(value) or nests.is_object(value)
    return is_nest and id(value) not in current().outside_objects


def frozen(value: Any, site: Site) -> Any:
    if not isinstance(value, tuple | slice):
        current().frozen[id(value)] = value, site
    return value


@dataclass(eq=False)
class Perhaps(Form):
    """For a variable that may have no value."""

    inner: Form

    def including(self, value: Any) -> Form:
        if is_absent(value):
            return self
        inner = joined(self.inner, value.value if type(value) is Maybe else value)
        return self if inner is self.inner else perhaps(inner)

    def specs(self) -> list[Spec]:
        return [Spec(dtypes.bool, ()), *self.inner.specs()]

    def parts(self, value: Any, site: Site) -> list[Part]:
        if is_absent(value):
            blanks = [zeros(specs.least_shape(x.shape), x.dtype) for x in self.inner.specs()]
            return [Part(as_tensor(False)), *map(Part, blanks)]
        is_set, value = (value.is_set, value.value) if type(value) is Maybe else (True, value)
        return [Part(as_tensor(is_set)), *self.inner.parts(value, site)]

    def built(self, supply: Supply) -> Any:
        return Maybe(supply.tensor(), self.inner.built(supply))


def is_absent(value: Any) -> bool:
    return value is MISSING or type(value) is Lost


def perhaps(inner: Form) -> Form:
    return inner if isinstance(inner, Gone) else Perhaps(inner)


class Formed:
    """The only item of a list that it stands for. It knows that list's form."""

    def form(self) -> Form:
        raise NotImplementedError


def opened(value: Any, of_member: Callable[[Any], Form]) -> Form:
    """The form of values that are like this one."""
    if type(value) is Lost:
        return Gone(value.doubt)
    if type(value) is Maybe:
        return perhaps(general(value.value))
    if isinstance(value, TracedArray):
        return Elements.of(value)
    if is_number(value):
        return Number.of(value)
    if not _may_be_copied(value):
        return Gone()
    held = _members(value)
    if isinstance(first := next(iter(held.values()), None), Formed):
        return first.form() if type(value) is list else Gone()
    return Group(value, {}).with_members({key: of_member(x) for key, x in held.items()})


def general(value: Any) -> Form:
    """The same, for a value that is made in one pass, of which nothing may outlast that pass."""
    is_lasting = is_unchanging(value) and not isinstance(value, types.FunctionType | type)
    return Same(value) if is_lasting and not is_number(value) else opened(value, general)


def joined(form: Form, value: Any) -> Form:
    new = form.including(value)
    is_unexplained = isinstance(new, Gone) and new is not form and new.doubt is None
    return Gone(value.doubt) if is_unexplained and type(value) is Lost else new
