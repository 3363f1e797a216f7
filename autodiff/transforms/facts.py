"""All that the search for a pattern knows of a value, in a form that can enter a loop or a list."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from autodiff.base import specs
from autodiff.base.specs import Array, Spec, spec_of
from autodiff.transforms.constants import Value
from autodiff.transforms.patterns import Pattern, has_elements, row_count, spread, stacked, union


class Elements(NamedTuple):
    """What is known of a tensor."""

    pattern: Pattern | None
    spec: Spec
    support: Array | None = None
    """Where it may be other than zero, or None if that is everywhere."""


class Items(NamedTuple):
    """What is known of a list. An item that it does not name is unwritten, or zero."""

    at: Mapping[int, Fact]
    anywhere: Fact | None = None
    """What has been put at an unknown index, and so may be in any item."""
    length: int | None = None


Fact = Elements | Items


def vague(pattern: Pattern | None, spec: Spec) -> Fact:
    """A value of which each element may depend on all that the pattern holds."""
    if spec.depth:
        return Items({}, vague(pattern, spec._replace(depth=spec.depth - 1, shape=None)))
    return Elements(None if pattern is None else spread(pattern, row_count(spec)), spec)


def of_constant(value: Value) -> Fact:
    if isinstance(value, list):
        written = {k: of_constant(item) for k, item in enumerate(value) if item is not None}
        return Items(written, None, len(value))
    return Elements(None, spec_of(value).without_entries(), None if value.all() else value != 0)


def fitted(fact: Elements, spec: Spec) -> Elements:
    """The same for a tensor of this spec, which may know more of its shape, or less."""
    if has_elements(fact.spec) and specs.compatible(fact.spec.shape, spec.shape):
        return fact
    return Elements(None if fact.pattern is None else spread(fact.pattern, row_count(spec)), spec)


def spec_of_list(items: Items, spec: Spec) -> Spec:
    """The list's spec, with its length, and for a short one the shape that all items have."""
    if items.length is None:
        return spec
    if len(items.at) == items.length <= specs.MOST_ENTRIES and items.anywhere is None:
        shapes = {leaf.spec.shape for leaf in leaves(items)}
        spec = spec._replace(shape=shapes.pop()) if len(shapes) == 1 else spec
    return spec._replace(length=items.length)


def joined(facts: Iterable[Fact | None]) -> Fact | None:
    """What holds of any one of the values, and of their sum."""
    present = [fact for fact in facts if fact is not None]
    if len(present) < 2:
        return present[0] if present else None
    lists = [fact for fact in present if isinstance(fact, Items)]
    tensors = [fact for fact in present if isinstance(fact, Elements)]
    return _joined_lists(lists) if lists else _joined_tensors(tensors)


def _joined_lists(lists: list[Items]) -> Items:
    at = dict(lists[0].at)
    for k, item in (pair for other in lists[1:] for pair in other.at.items()):
        at[k] = item if at.get(k) is item else joined([at.get(k), item]) or item
    lengths = {one.length for one in lists}
    length = lengths.pop() if len(lengths) == 1 else None
    return Items(at, joined(one.anywhere for one in lists), length)


def _joined_tensors(tensors: list[Elements]) -> Elements:
    spec, support = tensors[0].spec, tensors[0].support
    if any(one.spec.shape != spec.shape for one in tensors):
        spec = spec.like(None)
        return Elements(union(spread(x.pattern, 1) for x in tensors if x.pattern is not None), spec)
    for one in tensors[1:]:
        support = None if support is None or one.support is None else support | one.support
    return Elements(union(one.pattern for one in tensors), spec, support)


def leaves(fact: Fact | None) -> Iterator[Elements]:
    if isinstance(fact, Items):
        for item in (*fact.at.values(), fact.anywhere):
            yield from leaves(item)
    elif fact is not None:
        yield fact


def patterns_in(facts: Iterable[Fact | None]) -> list[Pattern]:
    return [leaf.pattern for fact in facts for leaf in leaves(fact) if leaf.pattern is not None]


def flattened(facts: Iterable[Fact]) -> Pattern | None:
    """One pattern with the rows of them all."""
    patterns = patterns_in(facts)
    return stacked(patterns) if patterns else None


def changed(fact: Fact, change: Callable[[Elements], Elements]) -> Fact:
    """The fact with each of its `leaves` changed, in their order."""
    if isinstance(fact, Elements):
        return change(fact)
    at = {k: changed(item, change) for k, item in fact.at.items()}
    return Items(at, fact.anywhere and changed(fact.anywhere, change), fact.length)


def with_patterns(fact: Fact, replace: Callable[[Pattern], Pattern]) -> Fact:
    return changed(
        fact, lambda x: x if x.pattern is None else x._replace(pattern=replace(x.pattern))
    )


def blurred(fact: Fact) -> Fact:
    """The same, with each tensor dense in what it depends on, and with no zeros."""
    dense = with_patterns(fact, lambda pattern: spread(pattern, pattern.shape[0]))
    return changed(dense, lambda x: x._replace(support=None))


def outline(fact: Fact | None) -> Hashable:
    """All of the fact but the entries of its patterns."""
    if isinstance(fact, Items):
        at = tuple((k, outline(item)) for k, item in fact.at.items())
        return at, outline(fact.anywhere), fact.length
    if fact is None:
        return None
    zeros = None if fact.support is None or fact.support.all() else fact.support.tobytes()
    return fact.pattern is None, fact.spec.shape, zeros


def entry_count(fact: Fact | None) -> int:
    return sum(int(pattern.nnz) for pattern in patterns_in([fact]))


def covers(fact: Fact, other: Fact) -> bool:
    """Whether all that may be so of the other value may be so of this one."""
    both = joined([fact, other])
    return outline(both) == outline(fact) and entry_count(both) == entry_count(fact)
