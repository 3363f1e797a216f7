"""Runs an op's shape rule on sizes that only the run knows.

The rule is the one that serves for numbers. It is given `Symbolic` sizes, and wherever it compares
two of them to no sure end, it is run again for each answer. The runs that return give the sizes of
the results, and those that raise give the checks to make.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from autodiff.base import dtypes
from autodiff.base.errors import InvalidArgumentError, OpError, ResourceExhaustedError
from autodiff.base.specs import Spec
from autodiff.loops.expressions import Number, as_number, both, select
from autodiff.loops.memory import Index, Size, as_index, as_size, bounds
from autodiff.loops.names import (
    HUGE,
    LARGEST,
    Condition,
    Symbols,
    sure_outcome,
    with_sizes,
)

_MOST_PATHS = 128
_DETAIL = "\0"


class Check(NamedTuple):
    """The op fails where all the conditions have these outcomes."""

    outcomes: tuple[tuple[Condition, bool], ...]
    message: str
    details: tuple[Index, ...]
    error: type[OpError]

    @property
    def fails(self) -> Number:
        numbers = (condition.number(outcome) for condition, outcome in self.outcomes)
        return functools.reduce(both, numbers, as_number(True))

    @property
    def sizes(self) -> list[Index]:
        return [*(condition.size for condition, _ in self.outcomes), *self.details]


_Outcomes = tuple[tuple[Condition, bool], ...]
_Rule = Callable[[list[Spec]], Sequence[Spec]]


class _Unsupported(Exception):
    """The rule needs a real number."""


class _Path:
    """One run of a rule, and the answers that it has been given."""

    def __init__(self, search: _Search, answers: Sequence[bool], outer: _Outcomes) -> None:
        self.symbols, self.search, self._answers, self.outer = (
            search.symbols,
            search,
            answers,
            outer,
        )
        self.outcomes: dict[Condition, bool] = {}
        self._wrappers: dict[Index, Symbolic] = {}
        self._spans: dict[Any, tuple[int, int]] = {}
        """What the answers tell of each polynomial, apart from its constant."""

    def wrapped(self, size: Size | None) -> Any:
        size = size if size is None else as_size(size)
        if not isinstance(size, Index):
            return size
        return self._wrappers.setdefault(size, Symbolic(size, self))

    def separately(self, rule: Callable[..., Any], sizes: Sequence[Any]) -> Any:
        def one_size(given: list[Spec]) -> list[Spec]:
            return [given[0].like((rule(*given[0].shape or ()),))]

        given = Spec(dtypes.int64, tuple(map(_unwrapped, sizes)))
        found = self.search.explored(one_size, [given], (*self.outer, *self.outcomes.items()))
        if not found:
            raise ValueError("the sizes do not fit")  # The rule's own checks come first.
        return self.wrapped((found[0].shape or ())[0])

    def decides(self, size: Size, *, is_equation: bool = False) -> bool:
        index = as_index(as_size(size))
        if index.terms and index.terms[0][1] < 0:
            opposite = self.decides(-index if is_equation else -index - 1, is_equation=is_equation)
            return opposite if is_equation else not opposite
        condition, root = Condition(index, is_equation), -index.constant
        least, most = self._spans.get(index.terms) or bounds(Index(index.terms))
        most = min(most, dtypes.int64.max)  # C could not compare with a larger number.
        known = self.outcomes.get(condition, sure_outcome(condition, (least - root, most - root)))
        if known is not None:
            return known
        position = len(self.outcomes)
        answer = self._answers[position] if position < len(self._answers) else True
        self.outcomes[condition] = answer
        if answer:
            least, most = root, root if is_equation else most
        elif is_equation:
            least, most = least + 1 if least == root else least, most - 1 if most == root else most
        else:
            most = root - 1
        self._spans[index.terms] = least, most
        return answer


def _unwrapped(x: Any) -> Any:
    return x.size if isinstance(x, Symbolic) else x


def _plain(x: Any) -> Size:
    return x.size if isinstance(x, Symbolic) else operator.index(x)


def _arithmetic(step: Callable[[Any, Any], Size]) -> Callable[[Symbolic, Any], Any]:
    return lambda a, b: a.path.wrapped(step(a.size, _plain(b)))


def _comparison(excess: Callable[[Any, Any], Size]) -> Callable[[Symbolic, Any], bool]:
    return lambda a, b: a.path.decides(excess(a.size, _plain(b)))


class Symbolic:
    """A size as a shape rule sees it: an integer in all that it can answer for."""

    __slots__ = ("path", "size")

    def __init__(self, size: Index, path: _Path) -> None:
        self.size, self.path = size, path

    __add__ = __radd__ = _arithmetic(lambda a, b: a + b)
    __mul__ = __rmul__ = _arithmetic(lambda a, b: a * b)
    __sub__, __rsub__ = _arithmetic(lambda a, b: a - b), _arithmetic(lambda a, b: -a + b)
    __ge__, __gt__ = _comparison(lambda a, b: a - b), _comparison(lambda a, b: a - b - 1)
    __le__, __lt__ = _comparison(lambda a, b: -a + b), _comparison(lambda a, b: -a + b - 1)

    def __neg__(self) -> Any:
        return self * -1

    def __eq__(self, other: object) -> bool:
        is_size = isinstance(other, int | Symbolic)
        return is_size and self.path.decides(self.size - _plain(other), is_equation=True)

    def __bool__(self) -> bool:
        return self != 0

    def _divided(self, a: Any, b: Any) -> Any:
        if b < 1:
            raise _Unsupported
        if a > HUGE or a < -HUGE:
            raise MemoryError("the sizes are too large to compute with")
        is_negative = a < 0
        size = self.path.symbols.divided(_plain(b - 1 - a if is_negative else a), _plain(b))
        return self.path.wrapped(-size if is_negative else size)

    def __floordiv__(self, other: Any) -> Any:
        return self._divided(self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return self._divided(other, self)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self

    def __index__(self) -> NoReturn:
        raise _Unsupported

    __hash__ = __index__

    def __repr__(self) -> str:
        self.path.search.shown.append(self.size)
        return f"{_DETAIL}{len(self.path.search.shown) - 1}{_DETAIL}"


# These three take numbers, `Symbolic`s or values of the loop language. They cost a rule no paths.


def _extreme(which: Callable[..., int], a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        return which(a, b)
    if isinstance(a, Symbolic) or isinstance(b, Symbolic):
        path = (a if isinstance(a, Symbolic) else b).path
        return path.wrapped(path.symbols.extreme(which, _plain(a), _plain(b)))
    first, second = (a, b) if which is max else (b, a)
    if isinstance(a, Size) and isinstance(b, Size) and (outcome := _is_negative(a - b)) is not None:
        return second if outcome else first
    return select(a < b, second, first)


smaller, larger = functools.partial(_extreme, min), functools.partial(_extreme, max)


def if_negative(x: Any, a: Any, b: Any) -> Any:
    if isinstance(x, Symbolic):
        return x.path.wrapped(x.path.symbols.chosen(Condition(x.size, False), _plain(b), _plain(a)))
    outcome = _is_negative(x) if isinstance(x, Size) else None
    return select(x < 0, a, b) if outcome is None else a if outcome else b


def _is_negative(size: Size) -> bool | None:
    if isinstance(size, Index) and any(register.most is None for register in size.registers):
        return None
    least, most = bounds(size)
    return True if most < 0 else False if least >= 0 else None


class Sizing(NamedTuple):
    outputs: list[Spec]
    """With None for a size that the rule cannot tell, or of no length if it always fails."""
    checks: list[Check]


def apply_rule(rule: _Rule, inputs: Sequence[Spec], symbols: Symbols) -> Sizing | None:
    """What the rule says of inputs whose sizes may be `Index`es, or None if it needs numbers."""
    search = _Search(symbols)
    try:
        found = search.explored(lambda given: list(map(_checked, rule(given))), inputs, ())
    except (_Unsupported, TypeError):
        return None
    return Sizing(found, list(search.checks))


class _Search:
    """All the runs of a rule."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols, self._paths = symbols, iter(range(_MOST_PATHS))
        self.checks: dict[Check, None] = {}
        self.shown: list[Index] = []

    def explored(
        self, rule: _Rule, inputs: Sequence[Spec], outer: _Outcomes, answers: Sequence[bool] = ()
    ) -> list[Spec]:
        """The results over all paths that start with these answers, where `outer` holds."""
        if next(self._paths, None) is None:
            raise _Unsupported
        path = _Path(self, answers, outer)
        try:
            found = rule([with_sizes(x, path.wrapped) for x in inputs])
        except (MemoryError, ValueError) as error:
            self.checks[_check(path, error)] = None
            found = []
        found, outcomes = [with_sizes(x, _unwrapped) for x in found], list(path.outcomes.items())
        for position in reversed(range(len(answers), len(outcomes))):
            earlier = [answer for _, answer in outcomes[:position]]
            other = self.explored(rule, inputs, outer, [*earlier, False])
            choose = functools.partial(self.symbols.chosen, outcomes[position][0])
            found = [_either(choose, *pair) for pair in zip(found, other)] or found or other  # noqa: B905
        return found


def _checked(spec: Spec) -> Spec:
    """Whatever a rule has checked, no size that is out of bounds may reach an address."""

    def size(n: Any) -> Any:
        if isinstance(n, Symbolic) and n < 0:
            raise ValueError(f"the size {n} is negative")
        if isinstance(n, Symbolic) and n > LARGEST:
            raise MemoryError(f"a size that only the run knows is {n}, and the limit is {LARGEST}")
        return smaller(larger(n, 0), LARGEST) if isinstance(n, Symbolic) else n

    return with_sizes(spec._replace(entries=None), size)._replace(entries=spec.entries)


def _check(path: _Path, error: Exception) -> Check:
    kind = ResourceExhaustedError if isinstance(error, MemoryError) else InvalidArgumentError
    texts = str(error).split(_DETAIL)
    details = tuple(path.search.shown[int(number)] for number in texts[1::2])
    parts = (text.replace("{", "{{").replace("}", "}}") if details else text for text in texts[::2])
    return Check((*path.outer, *path.outcomes.items()), "{}".join(parts), details, kind)


def _either(choose: Callable[[Size, Size], Size], a: Spec, b: Spec) -> Spec:
    def size(m: Any, n: Any) -> Any:
        return None if m is None or n is None else choose(m, n)

    def sizes(x: Any, y: Any) -> Any:
        return None if x is None or y is None or len(x) != len(y) else tuple(map(size, x, y))

    shape, entries = sizes(a.shape, b.shape), sizes(a.entries, b.entries)
    return a._replace(shape=shape, entries=entries, length=size(a.length, b.length))
