"""Python's branches and loops. Each function is held to itself, at points that take each path."""

import cmath
import itertools
import math

import numpy as np
import pytest

import autodiff as ad
from tests.tracing.comparing import assert_agrees, assert_staged

POINTS = [np.array([0.3, -1.2, 0.8, 1.7, 0.45, -0.2]), np.array([-0.9, 0.4, 2.1, -0.6, 1.3, 0.7])]
STAGED, UNSTAGED = [], []


def staged(f):
    STAGED.append(f)
    return f


def unstaged(f):
    UNSTAGED.append(f)
    return f


@staged
def branches(x):
    if x[0] > 0 and x[1] < 0:
        y = x * 2
    elif x[2] > 5 or not x[3] > 0:
        y = np.sin(x)
    else:
        y = x
    return y if -1 < x[4] < 1 else -y


@staged
def early_returns(x):
    for k in range(len(x)):
        if x[k] > 1:
            return x[k] * k
        if x[k] < -2:
            continue
    return 0.0


@staged
def loop_with_else(x):
    total = 0.0
    for value in x:
        total += value**2
        if total > 5.5:
            break
    else:
        total = -total
    return total, value


@staged
def newton(x):
    root, steps = 1.0, 0
    while abs(root * root - x @ x) > 1e-13:
        root, steps = (root + x @ x / root) / 2, steps + 1
    return root, steps


@staged
def triangular_loops(x):
    a = np.outer(x, x) + 6 * np.eye(6)
    for i in range(6):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
        a[i, i] = np.sqrt(a[i, i] - np.dot(a[i, :i], a[i, :i]))
    return np.tril(a)


@staged
def swapped_buffers(x):
    old, new = x.copy(), np.zeros_like(x)
    for _ in range(7):
        new[1:-1] = np.tanh(old[2:] - old[:-2])
        old, new = new, old
    return old


@staged
def windows(x):
    out = np.empty(4)
    for i in range(4):
        out[i] = x[i : i + 3] @ np.array([1, -2, 3])
    return out


@staged
def backwards_and_strided(x):
    y = x.copy()
    for i in range(len(x) - 2, -1, -1):
        y[i] += y[i + 1] * x[(i * 5) % 6]
        for j in range(i, 6, 2):
            y[j] *= 0.9
    return y


@staged
def zipped(x):
    total = 0
    for k, (a, b) in enumerate(zip(x, reversed(x), strict=True), 1):
        total += k * a * b
    for i, j in itertools.product(range(6), range(3)):
        total += x[i] * x[j] * (i - j)
    for place in np.ndindex(2, 3):
        total *= np.cos(x.reshape(2, 3)[place])
    return total


@staged
def counted_for_ever(x):
    for n in itertools.count(1):
        if abs(x[0]) ** n < 1e-3:
            return x[0] ** n


@staged
def growing_lists(x):
    states, pairs = [x], []
    for k in range(9):
        states.append(np.sin(states[-1]) + 0.1 * k)
        if states[-1][0] > 0:
            pairs.append((k, states[-1][1]))
    return np.array(states), len(pairs), pairs, sum(states), states[3]


@staged
def comprehensions(x):
    table = [[x[i % 6] * j for j in range(20)] for i in range(18)]
    return (
        np.array(table),
        sum(x[k % 6] ** 2 for k in range(30)),
        max(np.sin(k * x[0]) for k in range(20)),
    )


@staged
def state_in_containers(x):
    state = {"place": x, "speed": np.zeros(6), "steps": [0]}
    pair = (x[0], x[1])
    for _ in range(5):
        state["speed"] = state["speed"] - 0.1 * np.sin(state["place"])
        state["place"] = state["place"] + state["speed"]
        state["steps"][0] += 1
        pair = (pair[1], pair[0] * pair[1])
    return state, pair


class Particle:
    drag = 0.1

    def __init__(self, place):
        self.place, self.speed = place, 0.0

    @property
    def energy(self):
        return self.speed**2 + self.place**2

    def step(self):
        self.speed -= 0.1 * self.place + self.drag * self.speed
        self.place += self.speed


@staged
def state_in_an_object(x):
    particle = Particle(x[0])
    for _ in range(10):
        particle.step()
    return particle.energy


@staged
def first_iteration_differs(x):
    best = total = None
    for k in range(6):
        total = x * k if total is None else total + np.sin(x * k)
        best = x[k] if best is None else max(best, x[k])
    return total, best


@staged
def array_that_grows(x):
    y = x[:1]
    for k in range(5):
        y = np.append(y, y.sum() * x[k])
    return y


@staged
def closure_with_a_counter(x):
    total = 0.0

    def add(y):
        nonlocal total
        if y > 0:
            total += y * y

    for y in x:
        add(y)
    return total


@staged
def checks_that_pass(x):
    assert np.all(np.isfinite(x)), "finite"
    if x[0] > 100:
        raise ValueError(f"{x[0]} is too large")
    return math.log(x @ x) + math.hypot(x[0], x[1]) + cmath.exp(1j * x[2]).imag


@staged
def python_numbers(x):
    a, n = float(x[0]), int(3 * x[2])
    wholes = (
        n // 2,
        n % 3,
        -n,
        n**2,
        n / 4,
        1 << n,
        n & 1,
        abs(n),
        round(a),
        math.floor(a),
        divmod(n, 2),
    )
    return a**2, a // 0.25, a % 0.25, min(a, 0.5), complex(a, 2) ** 2, bool(n), *wholes


@staged
def list_of_numbers(x):
    weights, total = [0.5, 1.5, -2.0, 3.0, 0.25, 1.0], 0.0
    for k in range(6):
        total += weights[k] * x[k] if k not in (2, 4) else 0
    return total


@staged
def short_loop_with_a_break_inside_a_long_one(x):
    total = 0.0
    for k in range(6):
        for scale in (1.0, 2.0, 4.0):
            if scale * x[k] > 1:
                break
            total += scale * x[k]
    return total


@staged
def generator(x):
    def squares(values):
        for value in values:
            yield value * value

    return sum(squares(x)) + sum(map(math.sin, x))


@staged
def unsigned_indices(x):
    starts, columns = np.array([0, 1, 3, 3, 5, 6], np.uint32), np.arange(6, dtype=np.uint64)[::-1]
    y = np.ndarray(5)
    for i in range(5):
        y[i] = x[starts[i] : starts[i + 1]] @ x[columns[starts[i] : starts[i + 1]]]
        for j in range(starts[i], starts[i + 1]):
            y[i] += x[columns[j]]
    return y


@unstaged
def unsigned_arithmetic(x):
    table, total = np.arange(6, dtype=np.uint16), 0.0
    for i in range(5):
        total += x[i] * (table[i : i + 1] - table[3])[0] * (table[i] == 2)
    return total


@unstaged
def recursion(x):
    def halved(y):
        return y if abs(y) < 0.1 else 2 * np.sin(halved(y / 2))

    return halved(1.1 * x[2])


@unstaged
def live_view_of_a_swapped_array(x):
    a, b = x.copy(), 2 * x
    view = a[:3]
    for _ in range(5):
        a[0] += b[1]
        a, b = b, a
    return view


@unstaged
def alias_chosen_by_a_branch(x):
    a, b = x.copy(), x * x
    chosen = a if x[0] > 0 else b
    chosen[0] = 7
    return a, b


@unstaged
def list_that_holds_a_changing_array(x):
    y, seen = x.copy(), []
    for _ in range(5):
        y *= 1.1
        seen.append(y)
    return np.array(seen)


@unstaged
def layers_of_different_shapes(x):
    weights = [np.full((6, k + 1), 0.1) for k in range(5)]
    for k in range(5):
        x = x + np.sin(x @ weights[k]).sum()
    return x


@unstaged
def types_that_differ(x):
    y = "none" if x[0] > 0 else x[1]
    return 0.0 if isinstance(y, str) else y


@unstaged
def caught_errors(x):
    try:
        y = math.sqrt(x[0])
    except ValueError:
        y = x[0] ** 2
    try:
        y += np.linalg.cholesky(np.diag(x[1:3])).sum()
    except np.linalg.LinAlgError:
        y -= 1
    finally:
        y *= 2
    return y


@unstaged
def sorted_by_python(x):
    ranked = sorted(x, key=abs)
    return ranked[0] - 2 * ranked[-1] + {True: 1, False: 2}[bool(x[0] > 0)]


@unstaged
def large_integers(x):
    n = 1
    for k in range(30):
        n *= k + 1 + int(x[0] > 0)
    return x[0] / n * 1e32


@unstaged
def queue(x):
    pending, total = list(x), 0.0
    while pending:
        if (y := pending.pop()) > 1:
            pending += [y / 2, y / 3]
        total += y * y
    return total


@unstaged
def matched(x):
    match int(x[0] > 0), list(x[:2]):
        case 1, [a, b]:
            return a * b
        case _, [a, *_]:
            return a


@pytest.mark.parametrize("f", STAGED)
def test_a_function_is_one_graph_for_every_path(f):
    for x in POINTS:
        assert_staged(f, x, types=False)


@pytest.mark.parametrize("f", STAGED[::5])
def test_a_staged_function_runs_as_c(f):
    assert_staged(f, POINTS[0], backend="native", types=False)


@pytest.mark.parametrize("f", UNSTAGED)
def test_a_function_that_cannot_be_staged_is_right_as_its_path_changes(f):
    jitted = assert_agrees(f, POINTS[0])
    assert_agrees(f, POINTS[1])
    for x in [*POINTS, *POINTS]:
        np.testing.assert_allclose(jitted(x), f(x), 1e-12)


def test_explain_names_the_loop_that_python_runs():
    explanation = ad.jit(layers_of_different_shapes).explain(POINTS[0])
    assert "for k in range(5): is run by Python" in explanation


def test_an_error_of_a_loop_is_at_its_header():
    def f(x):
        for _ in x:
            x = x + 1
        return x

    with pytest.raises(TypeError, match="not iterable") as caught:
        ad.grad(f)(1.0)
    assert caught.traceback[-1].lineno + 1 == f.__code__.co_firstlineno + 1


def test_the_graph_does_not_grow_with_the_trip_count():
    def source(count):
        def f(x):
            values = []
            for _ in range(count):
                x = np.sin(x)
                values.append(x)
            return np.sum(values)

        return ad.grad(f).source(1.0)

    assert source(10_000).count("\n") == source(1_000_000).count("\n")


def test_the_third_derivative_passes_through_a_loop():
    def power(x):
        y = 1.0
        while y < 100:
            y = y * x
        return y

    assert ad.grad(ad.grad(ad.grad(power)))(3.0) == pytest.approx(5 * 4 * 3 * 3.0**2)


def test_a_raise_happens_only_in_a_run_that_reaches_it():
    def f(x):
        for k in range(5):
            if x * k > 3:
                raise KeyError(f"at {k}")
        return x * x

    slope = ad.grad(f)
    assert slope(0.5) == 1
    with pytest.raises(KeyError, match="at 4"):
        slope(0.9)
    assert slope(0.25) == 0.5


@pytest.mark.parametrize(
    ("f", "error"),
    [
        (lambda x: 1 / x, ZeroDivisionError),
        (lambda x: math.log(x), ValueError),
        (lambda x: math.exp(1000 - 1000 * x), OverflowError),
        (lambda x: [1.0, 2.0][int(2 - 2 * x)], IndexError),
        (lambda x: (np.ones(2)[int(2 - 2 * x)], x)[1], IndexError),
    ],
)
def test_pythons_errors_are_raised_by_a_graph_that_was_traced_without_them(f, error):
    slope = ad.grad(f)
    slope(1.0)
    with pytest.raises(error):
        slope(0.0)


def test_a_variable_that_no_iteration_has_set_is_an_error():
    def f(x):
        while x > 1:
            y = x = x / 2
        return y

    slope = ad.grad(f)
    assert slope(3.0) == 0.25
    with pytest.raises(NameError):
        slope(0.5)


def test_a_traceback_has_the_users_frames_alone():
    def helper(x):
        for _ in range(2):
            if x.size:
                return x[7]

    with pytest.raises(IndexError) as caught:
        ad.grad(lambda x: helper(x))(np.ones(2))
    shown = [entry for entry in caught.traceback if entry.path.name == "test_control_flow.py"]
    assert [entry.name for entry in shown[1:]] == ["<lambda>", "helper"]
    assert len(caught.traceback) <= len(shown) + 1
    assert str(shown[-1].statement).strip() == "return x[7]"
