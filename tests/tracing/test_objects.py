"""Classes, exceptions and contexts mean what they mean in Python, in call after call."""

import collections
import contextlib
import dataclasses
import functools
import math
import operator
import threading
import warnings
from collections.abc import Iterable

import numpy as np
import pytest

import autodiff as ad

Pair = collections.namedtuple("Pair", "a b")


class Box:
    def __init__(self, value):
        self.value = value


class Ordered(Box):
    __hash__ = None

    def __eq__(self, other):
        return self.value == other.value

    def __lt__(self, other):
        return self.value < other.value


class Holder(Box):
    def __iter__(self):
        yield from (self.value, 2.0)

    def __getitem__(self, key):
        return self.value

    def __repr__(self):
        return "*" * int(self.value)

    def __bool__(self):
        return self.value > 2

    def __index__(self):
        return int(self.value)

    def keys(self):
        return ["a"]


@dataclasses.dataclass
class Scaled:
    value: float
    factor: dataclasses.InitVar[float] = 3.0

    def __post_init__(self, by):
        self.value *= by


class Found(Exception):
    def __init__(self, value):
        super().__init__("found")
        self.value = value


def nested_target(box):
    (a, _), b = box, 1
    return a + b


def delegating(box):
    yield from box


def matched(box):
    match [box]:
        case [Box(value=value)]:
            return value


READERS = {
    "unequal": (Ordered, lambda box: box != Ordered(3.0)),
    "sorted": (Ordered, lambda box: sorted([box, Ordered(2.5)])[0].value),
    "max": (Ordered, lambda box: max(box, Ordered(2.5)).value),
    "in": (Ordered, lambda box: Ordered(3.0) in [box]),
    "count": (Ordered, lambda box: [box].count(Ordered(3.0))),
    "lists": (Ordered, lambda box: [box] == [Ordered(3.0)]),
    "nested target": (Holder, nested_target),
    "comprehension": (Holder, lambda box: sum(a * b for a, b in [box])),
    "yield from": (Holder, lambda box: next(delegating(box))),
    "keywords": (Holder, lambda box: dict(**box)["a"] + {**box}["a"]),
    "itemgetter": (Holder, lambda box: operator.itemgetter(0)(box)),
    "percent": (Holder, lambda box: len("%s" % (box,))),  # noqa: UP031
    "match": (Box, matched),
    "key": (Ordered, lambda box: sorted([0, 1], key=lambda k: [box, Ordered(2.5)][k])[0]),
    "condition": (Holder, lambda box: len([k for k in [1] if box])),
    "walrus": (Holder, lambda box: (k := 2) * k if box and (k := 1) else 0),
    "filter": (Holder, lambda box: len(list(filter(None, [box])))),
    "index": (Holder, lambda box: [0, 1, 2, 3, 4][box] + len(range(box))),
    "dict": (Holder, lambda box: collections.OrderedDict(box)["a"]),
}


@pytest.mark.parametrize(("kind", "read"), READERS.values(), ids=READERS)
def test_what_python_reads_through_an_objects_methods_is_not_stale(kind, read):
    box = kind(1.0)
    slope = ad.grad(lambda x: x * read(box), backend="numpy")
    for box.value in (1.0, 2.0, 3.0, 4.0):
        assert slope(1.0) == read(box)


def test_sets_and_counters_from_outside_are_read_again():
    seen, counts = set(), collections.Counter()

    def f(x):
        own, table = {9}, {}
        own |= seen
        table.update(counts)
        return x * (len(own) + len({9}.union(seen)) + table["a"] + dict(counts)["a"])

    slope = ad.grad(f, backend="numpy")
    for k in range(4):
        seen.add(k)
        counts["a"] += 1
        assert slope(1.0) == f(1.0)


def test_an_argument_that_is_a_key_is_told_from_its_like():
    table = {Box(0): 1.0, Box(0): 2.0}
    slope = ad.grad(lambda x, key: x * table[key], backend="numpy")
    assert [slope(1.0, key) for key in table] == [1, 2]


def test_a_write_to_a_base_class_shows_in_its_subclasses():
    class Base:
        count = 0

    class Derived(Base):
        pass

    def f(x):
        Base.count += 1
        return x * Derived.count * Derived().count

    slope = ad.grad(f, backend="numpy")
    assert [slope(1.0) for _ in range(4)] == [1, 4, 9, 16]


def test_methods_are_looked_up_as_python_does():
    class Base:
        def __add__(self, other):
            return 1.0

        @property
        def absent(self):
            raise AttributeError

        def __getattr__(self, name):
            return 5.0

    class Derived(Base):
        def __radd__(self, other):
            return 2.0

    def f(x):
        s = x[0]
        kinds = isinstance(s, Iterable), hasattr(s, "__iter__"), isinstance(s, float)
        return Base() + Derived(), Base().absent, Scaled(s).value, kinds

    assert ad.jit(f, backend="numpy")(np.ones(2)) == f(np.ones(2))
    assert ad.grad(lambda x: Pair._make([x, x * x]).b, backend="numpy")(3.0) == 6


def test_a_derivative_passes_through_an_exception():
    def f(x):
        try:
            raise Found(x**2)
        except Found as found:
            try:
                raise ValueError(found.value * x)
            except ValueError as error:
                return error.args[0]

    slope = ad.grad(f, backend="numpy")
    assert [slope(2.0), slope(3.0)] == [12, 27]


def test_an_exception_that_leaves_holds_plain_values():
    def f(x):
        raise Found(x * 2) from ValueError(x)

    with pytest.raises(Found) as caught:
        ad.grad(f, backend="numpy")(2.0)
    held = caught.value.value, *caught.value.__cause__.args
    assert [(type(x), x) for x in held] == [(float, 4), (float, 2)]


def test_a_set_outside_gets_plain_values():
    seen = set()
    f = ad.jit(lambda n: seen.add(n + 1), backend="numpy")
    for n in range(4):
        f(n)
    assert [type(x) for x in seen] == [int] * 4


def test_a_context_manager_from_a_generator_is_traced():
    state, history = {"scale": 1.0}, []

    @contextlib.contextmanager
    def scaled(by):
        state["scale"] *= by
        try:
            yield
        finally:
            state["scale"] /= by

    def f(x):
        with scaled(2.0), contextlib.suppress(KeyError):
            history.append(y := x**2 * state["scale"])
            y = state["absent"]
        return y * state["scale"]

    slope = ad.grad(f, backend="numpy")
    assert ([slope(1.0), slope(3.0)], history, state) == ([4, 12], [2, 18], {"scale": 1})


def test_a_refusal_leaves_no_lock_held():
    lock, history = threading.Lock(), []

    def f(x):
        with lock:
            history.append(x)
        return x

    with pytest.raises(ad.TracingError, match="lock"):
        ad.grad(f, backend="numpy")(1.0)
    assert not lock.locked()


def test_a_warning_meets_the_filter_around_it():
    def f(x, action):
        with warnings.catch_warnings():
            warnings.simplefilter(action)
            warnings.warn("hidden", stacklevel=1)
        return x

    with warnings.catch_warnings(record=True, action="always") as shown:
        ad.grad(f, backend="numpy")(1.0, "ignore")
    assert not shown
    with pytest.raises(ad.TracingError, match="RuntimeWarning"):
        ad.grad(f, backend="numpy")(1.0, "error")


@pytest.mark.parametrize("is_given", [False, True])
def test_a_view_that_is_stored_outside_stays_a_view(is_given):
    state = {"whole": np.zeros(3)} if is_given else {}

    def f(x):
        if "part" not in state:
            state["part"] = state.setdefault("whole", np.zeros(3))[1:]
        state["whole"] += 1
        return x * state["part"].sum()

    slope = ad.grad(f, backend="numpy")
    assert [slope(1.0) for _ in range(3)] == [2, 4, 6]


def test_a_change_reaches_pythons_own_code_or_is_refused():
    box = Ordered(1.0)

    def compares(x):
        box.value = 5.0
        return x * max(box, Ordered(2.0)).value

    assert ad.jit(compares, backend="numpy")(1.0) == 5
    with pytest.raises(ad.TracingError, match="setattr"):
        ad.jit(lambda x: vars(box).update(value=x), backend="numpy")(1.0)


def test_an_integer_that_outgrows_64_bits_stays_exact():
    def f(n):
        return n**30 * n % 13, 2**63 + n, 10**30 // n

    jitted = ad.jit(f, backend="numpy")
    assert [jitted(n) for n in range(7, 12)] == [f(n) for n in range(7, 12)]


def test_a_subclass_may_call_the_initializer_of_a_dataclass():
    history = []

    class Doubled(Scaled):
        def __init__(self, value):
            super().__init__(2 * value, factor=value)

    def f(x):
        history.append(x)
        return Doubled(x).value

    assert ad.grad(f, backend="numpy")(3.0) == 12


def test_single_dispatch_goes_by_the_real_class_and_the_present_registry():
    measure = functools.singledispatch(lambda x: math.sin(x))
    slope = ad.grad(lambda x: measure(x), backend="numpy")
    assert slope(0.0) == 1
    measure.register(float, lambda x: math.exp(2 * x))
    assert slope(0.0) == 2
