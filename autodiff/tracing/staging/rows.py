"""A list that a staged loop fills. Its one item, a `Rows`, stands for all that it really holds.

The few operations that suit it read it as it is. Any other *opens* the list first, which puts the
real items in its place, under a guard on their number.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.controlflow.tensor_array import TensorArray
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import stack
from autodiff.tracing import nests
from autodiff.tracing.cells import Cell, constant_of
from autodiff.tracing.epilogue import Exporter, Run, Template
from autodiff.tracing.errors import Site
from autodiff.tracing.integers import LARGEST, Span
from autodiff.tracing.plain import will_change
from autodiff.tracing.staging import forms
from autodiff.tracing.staging.forms import Form, Gone, Part, Supply
from autodiff.tracing.trace import current
from autodiff.tracing.values import Scalar, Traced, TracedArray, new_array, number_tensor


class Count(NamedTuple):
    """The length is `added` more than what `origin` stands for. None stands for 0."""

    origin: object
    added: int


class Rows(forms.Formed):
    def __init__(self, item: Form, columns: list[Cell], count: Count, site: Site) -> None:
        """A column holds one tensor of every item: stacked, or as a `TensorArray`'s flow."""
        self.item, self.columns, self.count, self.site = item, columns, count, site
        current().has_rows = True

    @classmethod
    def of(cls, items: list[Any], item: Form, site: Site) -> Rows:
        if (
            items
            and isinstance(item, forms.Number)
            and not any(isinstance(x, Traced) for x in items)
        ):
            return cls(
                item,
                [Cell(constant_of(np.array(items, item.dtype)), ())],
                Count(None, len(items)),
                site,
            )
        parts, columns = [item.parts(x, site) for x in items], []
        for k, spec in enumerate(item.specs()):
            empty = None if items else TensorArray(spec.dtype, 0, True).flow
            columns.append(
                Cell(stack([own[k].tensor for own in parts]) if empty is None else empty, ())
            )
            columns[-1].relate(
                [kin for own in parts for cell in own[k].cells for kin in cell.family()], site
            )
        return cls(item, columns, Count(None, len(items)), site)

    def form(self) -> Form:
        return Gone() if self.count.origin else Table(self.item, self.count.added)

    def flows(self) -> Iterator[TensorArray]:
        for cell, spec in zip(self.columns, self.item.specs(), strict=True):
            column = cell.tensor()
            given: dict[str, Any] = {"flow": column} if column.spec.depth else {"size": 0}
            array = TensorArray(spec.dtype, dynamic_size=True, element_shape=spec.shape, **given)
            yield array if column.spec.depth else array.unstack(column)

    def stacks(self) -> list[Tensor]:
        columns = [cell.tensor() for cell in self.columns]
        if not any(column.spec.depth for column in columns):
            return columns
        known = None if self.count.origin else self.count.added
        pairs = zip(self.flows(), self.item.specs(), strict=True)
        return [with_shape(array.stack(), (known, *spec.static_shape)) for array, spec in pairs]

    def length(self) -> Any:
        if self.count.origin is None:
            return self.count.added
        size = cast(next(self.flows()).size(), dtypes.int64)
        return Scalar(size, True, Span.of_unknown(size, self.count.added, LARGEST // 4))

    def at(self, index: Any) -> Any:
        """The item at an index from 0. A run fails past either end."""
        place = number_tensor(index, np.dtype(np.int64))
        columns = [cell.tensor() for cell in self.columns]
        if any(column.spec.depth for column in columns):
            tensors = [array.read(place) for array in self.flows()]
        else:
            tensors = [column[place] for column in columns]
        value = self.item.built(supply := Supply(self.site, tensors))
        for position, cell in supply.cells.items():
            cell.relate(self.columns[position].family(), self.site)
        return value

    def appended(self, value: Any) -> Rows | None:
        """None if the value is unlike the other items."""
        if forms.joined(self.item, value) is not self.item:
            return None
        columns, parts = [], self.item.parts(value, self.site)
        for old, array, part in zip(self.columns, self.flows(), parts, strict=True):
            columns.append(Cell(array.write(array.size(), part.tensor).flow, ()))
            kin = [*old.living_kin(), *(x for cell in part.cells for x in cell.family())]
            columns[-1].relate(kin, self.site)
        return Rows(self.item, columns, self.count._replace(added=self.count.added + 1), self.site)

    def makes_array(self) -> bool:
        kinds = {type(x) for x in _forms_in(self.item)}
        return kinds <= {forms.Number, forms.Elements, Table, tuple, list}

    def as_array(self, *, may_be_empty: bool = False) -> TracedArray:
        if (
            self.count.origin and not may_be_empty
        ):  # NumPy makes another shape and dtype of no items.
            current().demand(number_tensor(self.length() > 0), "the list is empty")
        return new_array(self.item.as_array(iter(self.stacks()), 1))

    def whole_list(self, exporter: Exporter) -> Template:
        stacks, item = list(map(exporter.fetched, self.stacks())), self.item
        return lambda run: _listed(item, [stack(run) for stack in stacks], run)


def _forms_in(form: Form) -> list[Any]:
    if isinstance(form, forms.Group):
        return [form.like, *(x for member in form.members.values() for x in _forms_in(member))]
    return _forms_in(form.item) if isinstance(form, Table) else [form]


def _listed(item: Form, stacks: list[Any], run: Run) -> list[Any]:
    return [_plain(item, iter(row), run) for row in zip(*stacks, strict=True)]


def _plain(form: Form, arrays: Iterator[Any], run: Run) -> Any:
    if isinstance(form, forms.Group):
        return nests.rebuilt(
            form.like, {key: _plain(x, arrays, run) for key, x in form.members.items()}
        )
    if isinstance(form, Table):
        return _listed(form.item, [next(arrays) for _ in form.specs()], run)
    if isinstance(form, forms.Number):
        return next(arrays).item() if form.is_python else next(arrays)
    return form.value if isinstance(form, forms.Same) else np.array(next(arrays))


def rows_in(value: Any) -> Rows | None:
    items = list(value.held.values())[:1] if type(value) is nests.Members else value
    return items[0] if type(items) is list and items and type(items[0]) is Rows else None


def item_form(form: Form | None, items: list[Any]) -> Form:
    """The form of the items, and of those that `form` fits. It has some tensors, all static."""
    for x in items:
        form = forms.general(x) if form is None else forms.joined(form, x)
    assert form is not None
    return form if form.specs() and all(x.is_static for x in form.specs()) else Gone()


def _including_rows(item: Form, rows: Rows) -> Form:
    """Items that are in a list already keep their dtypes."""
    return (
        item
        if rows.item.specs() == item.specs() and _outline(rows.item) == _outline(item)
        else Gone()
    )


def _outline(form: Form) -> Any:
    if isinstance(form, forms.Group):
        return type(form.like), {key: _outline(x) for key, x in form.members.items()}
    if isinstance(form, Table):
        return _outline(form.item), form.length
    return repr(form.value) if isinstance(form, forms.Same) else type(form)


@dataclass(eq=False)
class Table(Form):
    """Lists of one length, each held as `Rows`."""

    item: Form
    length: int

    def including(self, value: Any) -> Form:
        rows = rows_in(value)
        if (
            rows is None
            or rows.count != (None, self.length)
            or isinstance(_including_rows(self.item, rows), Gone)
        ):
            return Gone()
        return self

    def specs(self) -> list[Spec]:
        return [spec.like((self.length, *spec.static_shape)) for spec in self.item.specs()]

    def parts(self, value: Any, site: Site) -> list[Part]:
        (rows,) = forms.frozen(value, site)
        return [Part(x, (cell,)) for x, cell in zip(rows.stacks(), rows.columns, strict=True)]

    def built(self, supply: Supply) -> Any:
        rows = Rows(
            self.item, [supply.cell() for _ in self.specs()], Count(None, self.length), supply.site
        )
        return forms.frozen([rows], supply.site)

    def as_array(self, stacks: Iterator[Tensor], leading: int) -> Tensor:
        return self.item.as_array(stacks, leading + 1)


@dataclass(eq=False)
class Growing(Form):
    """What one list holds at several times, at which its length differs."""

    item: Form

    @classmethod
    def of(cls, contents: list[nests.Members]) -> Form:
        known = [rows.item for rows in map(rows_in, contents) if rows]
        plain = [x for one in contents if not rows_in(one) for x in one.held.values()]
        form: Form = cls(item_form(known[0] if known else None, plain))
        for one in contents:
            form = form.including(one)
        return form

    def including(self, value: Any) -> Form:
        if isinstance(self.item, Gone):
            return self.item
        rows = rows_in(value)
        item = (
            _including_rows(self.item, rows)
            if rows
            else item_form(self.item, list(value.held.values()))
        )
        return (
            item
            if isinstance(item, Gone)
            else self
            if item is self.item
            else replace(self, item=item)
        )

    def specs(self) -> list[Spec]:
        return [Spec(spec.dtype, None, depth=1) for spec in self.item.specs()]

    def parts(self, value: Any, site: Site) -> list[Part]:
        rows = rows_in(value) or Rows.of(list(value.held.values()), self.item, site)
        return [Part(x.flow, (cell,)) for x, cell in zip(rows.flows(), rows.columns, strict=True)]

    def built(self, supply: Supply) -> Any:
        columns = [supply.cell() for _ in self.specs()]
        return nests.Members({0: Rows(self.item, columns, Count(object(), 0), supply.site)})


def count_of(contents: nests.Members) -> Count:
    return rows.count if (rows := rows_in(contents)) else Count(None, len(contents.held))


def open_list(value: Any) -> Any:
    if rows := rows_in(value):
        items = list(map(rows.at, range(operator.index(rows.length()))))
        if current().is_older(value):
            current().note(nests.Contents(value, id(value)))
        value[:] = items
    return value


def open_within(value: Any) -> None:
    for part in nests.parts(value) if current().has_rows else ():
        open_list(part)


def append(items: list[Any], value: Any) -> None:
    will_change(items)
    rows = rows_in(items)
    if longer := rows and rows.appended(value):
        items[0] = longer
    else:
        open_list(items).append(value)
