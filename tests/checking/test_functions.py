"""`check_gradients(f, args)`, of the traced gradient and of one that is given."""

import dataclasses
import statistics
from typing import NamedTuple

import numpy as np
import pytest
import scipy.optimize
import scipy.special

import autodiff as ad

check = ad.test.check_gradients
X = np.linspace(0.2, 1.4, 6)


def names(report):
    return [str(element).partition(" / d ")[2] for element in report.elements]


def cubing(factor):
    @ad.custom_gradient
    def cube(x):
        return x**3, lambda grad: factor * x**2 * grad

    return cube


def plainly(factor):
    """The error function, by code that needs plain values."""

    @ad.custom_gradient
    def erf(x):
        value = scipy.special.hyp1f1(0.5, 1.5, -(x**2)) * 2 * x / np.sqrt(np.pi)
        return value, lambda grad: factor * 2 / np.sqrt(np.pi) * np.exp(-(x**2)) * grad

    return erf


def test_a_function_with_a_loop_that_writes_is_right_to_the_second_order():
    def heat(k, size, least):
        u = np.zeros(size)
        u[2] = 1
        while u.max() > least:
            u[1:-1] += k * (u[2:] - 2 * u[1:-1] + u[:-2])
        return np.sum(u**2)

    report = check(heat, (0.2, 5, 0.5), order=2)
    assert (report.verdict, report.order) == ("ok", 2)


def test_a_wrong_custom_gradient_is_the_culprit_at_the_users_line():
    cube = cubing(3.09)

    def loss(params, unused):
        hidden = cube(params["w"][1])
        return np.sum(np.sin(hidden)) + params["b"]

    report = check(loss, ({"w": [1.0, np.array([0.9])], "b": 2.0}, 1e-3))
    assert report.verdict == "wrong" and "1.03 times" in report.hint
    assert report.culprit.name == "hidden" and "hidden = cube(" in str(report.culprit.line)
    assert "cube.<lambda> (test_functions.py:" in report.rule
    assert str(report.worst) == "d loss / d params['w'][1][0]"
    slope = 3 * 0.9**2 * np.cos(0.9**3)
    np.testing.assert_allclose([report.worst.numeric, report.worst.symbolic], [slope, 1.03 * slope])


def test_a_wrong_rule_of_a_defined_op_is_the_culprit_inside_a_loop():
    def rule(op, grad):
        return 1.1 * grad * ad.cos(op.inputs[0])

    sine = ad.define_op("CheckedSine", np.sin, infer=lambda x: x, gradient=rule)

    def f(x):
        for _ in range(30):
            x = sine(x) + 0.1
        return x

    report = check(f, (0.5,))
    assert (report.verdict, report.culprit.type) == ("wrong", "CheckedSine")
    assert "x = sine(x) + 0.1" in str(report.culprit.line)


def test_a_rule_may_read_an_array_that_the_function_does_not():
    slopes = np.array([2.0, 3.0])

    @ad.custom_gradient
    def scaled(x):
        return x * np.array([2.0, 3.0]), lambda grad: grad * slopes

    assert check(lambda x: scaled(x) ** 2, (X[:2],), order=2)


@pytest.mark.parametrize("order", [1, pytest.param(2, marks=pytest.mark.full)])
def test_a_right_rule_for_code_that_needs_plain_values_is_ok(order):
    erf = plainly(1)
    assert check(lambda x: np.sum(erf(x) * x), (X[:2],), order).verdict == "ok"


@pytest.mark.full
def test_the_wrong_one_of_two_rules_for_such_code_is_the_culprit():
    right, wrong = plainly(1), plainly(1.1)

    def f(x):
        inner = right(x)
        outer = wrong(inner)
        return outer * x

    report = check(f, (0.4,))
    assert (report.verdict, report.culprit.name, names(report)) == ("wrong", "outer", ["x"])
    inner = scipy.special.erf(0.4)
    slope = scipy.special.erf(inner) + 0.4 * 4 / np.pi * np.exp(-(inner**2) - 0.4**2)
    np.testing.assert_allclose(report.worst.numeric, slope, 1e-6)


def test_a_library_that_takes_values_with_no_guard_gives_no_false_verdict():
    @ad.custom_gradient
    def cdf(x):
        return statistics.NormalDist().cdf(x), lambda g: g * np.exp(-x * x / 2) / np.sqrt(2 * np.pi)

    assert check(lambda x: cdf(x) * x, (0.3,)).verdict == "ok"


def test_stop_gradient_is_held_fixed_and_never_called_wrong():
    erf = plainly(1)
    assert check(lambda x: x * scipy.special.hyp1f1(1, 2, ad.stop_gradient(x)), (0.3,))
    assert check(lambda x: erf(x) * ad.stop_gradient(x), (0.3,)).verdict == "inconclusive"


@pytest.mark.parametrize(("x", "verdict"), [(1.5, "ok"), (1 + 1e-7, "ok"), (1.0, "inconclusive")])
def test_a_branch_that_python_runs_is_judged_on_its_own_side(x, verdict, capsys):
    def f(x):
        if x > 1:
            print("above")
            return x**2
        return x

    assert check(f, (x,)).verdict == verdict
    assert not capsys.readouterr().out


def test_each_result_in_a_nest_is_checked_and_named():
    cube = cubing(-3)
    report = check(lambda x: {"good": np.sin(x), "count": 3, "bad": cube(x)}, (0.5,))
    assert str(report.worst) == "d f['bad'] / d x"


def test_a_transformed_function_and_a_complex_argument_are_checked():
    assert check(ad.grad(lambda x, y: np.sin(x * y)), (1.0, 2.0))
    assert check(lambda z: np.abs(z * z + 1), (np.array([1 + 2j]),))


def test_argnums_holds_the_other_arguments_fixed():
    cube = cubing(1)
    assert check(lambda x, y: x * cube(y), (1.0, 2.0), argnums=0)
    assert not check(lambda x, y: x * cube(y), (1.0, 2.0))


def test_the_check_draws_once_and_leaves_everything_as_it_was():
    random, history, x = np.random.default_rng(1), [], X.copy()

    def f(x):
        x *= random.normal(size=6)
        history.append(x.sum())
        return np.sum(x**2)

    assert check(f, (x,))
    assert not history and (x == X).all()
    assert random.normal() == np.random.default_rng(1).normal()


def test_the_functions_own_exception_and_a_refusal_reach_the_caller():
    with pytest.raises(np.linalg.LinAlgError):
        check(lambda a: np.linalg.inv(a).sum(), (np.zeros((2, 2)),))
    with pytest.raises(ad.TracingError, match="hyp1f1"):
        check(lambda x: scipy.special.hyp1f1(1, 2, x), (0.5,))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_scipys_gradient_of_rosenbrocks_function_is_ok(dtype):
    assert check(scipy.optimize.rosen, (X.astype(dtype),), gradient=scipy.optimize.rosen_der)


@pytest.mark.parametrize(
    ("size", "factors"), [(6, {3: 1.01, 5: 0.0}), (300, {3: 1.01}), (300, {0: -1, 299: 1.01})]
)
def test_the_wrong_elements_of_a_given_gradient_are_named(size, factors):
    x = np.linspace(0.2, 1.4, size)

    def gradient(x):
        slopes = scipy.optimize.rosen_der(x)
        slopes[list(factors)] *= list(factors.values())
        return slopes

    report = check(scipy.optimize.rosen, (x,), gradient=gradient)
    assert report.verdict == "wrong" and report.culprit is None
    assert names(report) == [f"x[{k}]" for k in factors]
    assert ", ".join(names(report)) in str(report) and "gradient (test_functions.py" in str(report)
    numeric = [element.numeric for element in report.elements]
    np.testing.assert_allclose(numeric, scipy.optimize.rosen_der(x)[list(factors)], 1e-5)


def test_only_the_first_twenty_wrong_elements_are_listed():
    report = check(lambda x: x @ x, (np.arange(1.0, 100),), gradient=lambda x: -2 * x)
    assert len(report.elements) == 20 and "perhaps more" in str(report)
    assert "wrong sign" in report.hint


class Pair(NamedTuple):
    left: float
    right: np.ndarray


@dataclasses.dataclass
class Model:
    pair: Pair
    options: dict


def test_elements_in_nests_are_matched_by_key_and_named():
    def f(model, data):
        return model.pair.left * np.sum(model.pair.right * data) + model.options["b"] ** 2

    def gradient(model, data):
        pair = Pair(np.sum(model.pair.right * data), model.pair.left * data * [1, 2])
        return Model(pair, {"a": None, "b": model.options["b"]})

    model = Model(Pair(2.0, X[:2]), {"b": 3.0, "a": 1.0})
    report = check(f, (model, X[2:4]), gradient=gradient)
    assert names(report) == ["model.pair.right[1]", "model.options['b']"]


def test_a_tuple_is_the_gradient_by_several_arguments():
    assert names(check(lambda x, y: x * y, (2.0, 3.0), gradient=lambda x, y: (y, y))) == ["y"]
    assert check(lambda x, y: x * y, (2.0, 3.0), gradient=lambda x, y: x, argnums=1)
    assert check(lambda x: x @ x, (X,), gradient=lambda x: (2 * x,))
    assert check(lambda x: x[0] * x[1], (X[:2],), gradient=lambda x: [x[1], x[0]])
    assert check(lambda x: x[0] * x[1], ([2.0, 3.0],), gradient=lambda x: np.array(x[::-1]))


def test_a_jacobian_is_checked_for_a_function_that_returns_an_array():
    def hessian(x):
        matrix = scipy.optimize.rosen_hess(x)
        matrix[1, 2] *= 2
        return matrix

    assert check(scipy.optimize.rosen_der, (X,), gradient=scipy.optimize.rosen_hess)
    report = check(scipy.optimize.rosen_der, (X,), gradient=hessian)
    assert list(map(str, report.elements)) == ["d rosen_der[1] / d x[2]"]


def test_a_function_and_its_gradient_get_copies():
    def f(x, work, notes):
        assert not notes and not work.any()
        x *= 2
        work += 1
        notes.append(x)
        return float(x @ x)

    def gradient(x, work, notes):
        x *= 8
        return x

    x, work, notes = X.copy(), np.zeros(2, int), []
    assert check(f, (x, work, notes), gradient=gradient)
    assert (x == X).all() and not work.any() and not notes


def test_a_gradient_in_single_precision_is_not_wrong():
    assert check(lambda x: np.sin(x).sum(), (X,), gradient=lambda x: np.cos(x.astype("f")))


def test_an_array_of_another_library_is_detached():
    class Attached:
        def __init__(self, array):
            self.detach = lambda: array

    assert check(lambda x: Attached(x @ x), (X,), gradient=lambda x: Attached(2 * x))


def test_a_gradient_of_another_shape_is_wrong():
    report = check(lambda x: x @ x, (X,), gradient=lambda x: 2 * x[1:])
    assert report.verdict == "wrong" and "(5,), not (6,)" in report.hint


def test_a_kink_and_noise_are_inconclusive():
    random = np.random.default_rng(0)
    assert check(lambda x: max(x, 0), (0.0,), gradient=lambda x: 0.0).verdict == "inconclusive"
    noisy = check(lambda x: x + random.normal(), (1.0,), gradient=lambda x: 1.0)
    assert noisy.verdict == "inconclusive"


def test_the_assertion_carries_the_report():
    ad.test.assert_gradients(np.sin, (1.0,), gradient=np.cos)
    ad.test.assert_gradients(f=np.sin, args=[1.0])
    with pytest.raises(AssertionError, match="wrong elements  x"):
        ad.test.assert_gradients(lambda x: np.sin(x), (1.0,), gradient=np.sin)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "text"),
    [
        (X, {}, TypeError, "tuple of its arguments"),
        ((2,), {}, TypeError, "write 2.0"),
        ((2.0,), {"order": 0}, ValueError, "at least 1"),
        ((2.0,), {"argnums": 1}, TypeError, "argnums"),
        ((2.0,), {"gradient": 1.0}, TypeError, "must be a function"),
        ((2.0,), {"gradient": np.cos, "order": 2}, ValueError, "Hessian"),
    ],
)
def test_a_mistaken_call_says_what_to_write(arguments, options, error, text):
    with pytest.raises(error, match=text):
        check(np.sin, arguments, **options)
