import collections
import concurrent.futures
import dataclasses
import pickle

import cloudpickle
import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from scipy.optimize import rosen, rosen_der, rosen_hess, rosen_hess_prod

import autodiff as ad

X = np.array([0.3, -1.2, 0.8, 1.7])
Pair = collections.namedtuple("Pair", "first second")


def rosenbrock(x):
    total = 0
    for i in range(len(x) - 1):
        total += 100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2
    return total


@ad.jit
def decorated(x):
    return 2 * x


@dataclasses.dataclass(frozen=True)
class Parameters:
    weights: np.ndarray
    pair: Pair
    label: str = "model"


def test_each_derivative_of_rosenbrocks_function_is_scipys(backend):
    v = np.cos(X)
    checks = [
        (ad.grad(rosenbrock, backend=backend)(X), rosen_der(X)),
        (ad.value_and_grad(rosenbrock, backend=backend)(X)[0], rosen(X)),
        (ad.hessian(rosenbrock, backend=backend)(X), rosen_hess(X)),
        (ad.hvp(rosenbrock, backend=backend)(X, v), rosen_hess_prod(X, v)),
        (ad.sparse_hessian(rosenbrock, backend=backend)(X).toarray(), rosen_hess(X)),
        (ad.jvp(rosenbrock, (X,), (v,), backend=backend)[1], rosen_der(X) @ v),
        (ad.vjp(ad.grad(rosenbrock), X, backend=backend)[1](v)[0], rosen_hess_prod(X, v)),
        (ad.jacobian(ad.grad(rosenbrock), mode="forward", backend=backend)(X), rosen_hess(X)),
        (ad.vmap(ad.grad(rosenbrock), backend=backend)(np.stack([X, v]))[1], rosen_der(v)),
    ]
    for got, wanted in checks:
        np.testing.assert_allclose(got, wanted, 1e-12, strict=True)


def test_scipy_minimizes_with_them():
    found = scipy.optimize.minimize(
        ad.value_and_grad(rosenbrock), X**2, jac=True, hessp=ad.hvp(rosenbrock), method="trust-ncg"
    )
    np.testing.assert_allclose(found.x, 1, 1e-4)


def test_a_gradient_has_the_structure_of_its_argument():
    def f(p, others):
        return p.weights @ p.weights * p.pair.first + p.pair.second * others["a"][0]

    slopes, others = ad.grad(f, (0, 1))(Parameters(np.ones(2), Pair(3.0, 4)), {"a": [5, None]})
    assert (slopes.weights.tolist(), slopes.pair, slopes.label) == ([6, 6], Pair(2, 5), "model")
    assert others == {"a": [4, None]}


def test_an_integer_argument_is_converted():
    assert ad.grad(lambda n: n**2)(3) == 6
    assert ad.grad(lambda n: (n**2).sum())(np.arange(2)).tolist() == [0, 2]


def test_a_gradient_keeps_the_dtype():
    assert ad.grad(np.sum)(np.ones(2, np.float32)).dtype == np.float32
    assert ad.grad(lambda z: abs(z) ** 2)(1 + 2j) == pytest.approx(2 + 4j)


def test_aux_keywords_and_negative_argnums():
    def f(name, x, *, scale):
        return scale * x**2, {name: x + 1}

    assert ad.grad(f, -1, has_aux=True)("y", 3.0, scale=2) == (12, {"y": 4})
    assert ad.value_and_grad(f, 1, True)("z", 3.0, scale=1) == ((9, {"z": 4}), 6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ad.grad(np.sin)(X), "one real number"),
        (lambda: ad.grad(lambda x: 1j * x)(1.0), "one real number"),
        (lambda: ad.grad(lambda x: None)(1.0), "one real number"),
        (lambda: ad.grad(len)("text"), "cannot be differentiated"),
        (lambda: ad.grad(np.sin, 1)(1.0), "argnums"),
        (lambda: ad.grad(np.sin, has_aux=True)(1.0), "pair"),
        (lambda: ad.grad(3), "takes a function"),
        (lambda: ad.jvp(np.sin, X, X), "tuple"),
        (lambda: ad.jvp(np.sin, (X,), (X[1:],)), "shapes"),
        (lambda: ad.vmap(np.add)(X, X[1:]), "one length"),
    ],
)
def test_a_mistake_is_named_with_the_line(call, message):
    with pytest.raises((TypeError, ValueError), match=rf"(?s){message}.*test_transforms\.py"):
        call()


def test_nested_derivatives_do_not_confuse_their_variables():
    assert ad.grad(lambda x: x * ad.grad(lambda y: x + y)(1.0))(1.0) == 1
    assert ad.grad(lambda x: x * ad.grad(lambda y: x * y)(x))(3.0) == 6


def test_a_gradient_works_inside_a_staged_loop():
    def descend(rate):
        x = 1.0
        for _ in range(10):
            x = x - rate * ad.grad(lambda y: y * y)(x)
        return x

    slope = ad.grad(descend)
    assert slope(0.1) == pytest.approx(-20 * 0.8**9)
    assert slope.explain(0.1).unstaged == {}


def test_a_pullback_keeps_the_values_of_its_own_call():
    weights = np.array([1.0, 2.0])
    value, pullback = ad.vjp(lambda x: {"y": weights * x * x}, x := np.ones(2))
    weights[:], x[:] = 0, 5
    assert (value["y"].tolist(), pullback({"y": np.ones(2)})[0].tolist()) == ([1, 2], [2, 4])


def test_a_sparse_jacobian_is_a_csr_array():
    found = ad.sparse_jacobian(lambda x: np.diff(x) ** 2)(X)
    assert (type(found), found.nnz) == (scipy.sparse.csr_array, 6)
    np.testing.assert_allclose(
        found.toarray(), 2 * np.diff(X)[:, None] * np.diff(np.eye(4), axis=0)
    )


def test_vmap_takes_branches_loops_and_axes():
    def f(x, limit):
        while x.sum() < limit:
            x = 2 * x
        return x if x[0] > 1 else -x

    xs = np.array([[0.1, 2.0, 0.7], [0.3, 0.1, 0.2]])
    wanted = np.stack([f(x, 3) for x in xs.T], 1)
    np.testing.assert_array_equal(ad.vmap(f, (1, None), 1)(xs, 3), wanted)


def test_vmap_calls_a_function_that_prints_for_each_element(capsys):
    assert ad.vmap(lambda x: print(x) or x + 1)(np.arange(2)).tolist() == [1, 2]
    assert capsys.readouterr().out == "0\n1\n"


def test_vmap_raises_for_the_one_element_that_does():
    with pytest.raises(IndexError):
        ad.vmap(lambda k: X[k])(np.array([0, 9]))


def test_graph_ops_solvers_and_rules_work_inside():
    @ad.custom_gradient
    def reversed_slope(x):
        return np.sin(x), lambda cotangent: -cotangent * np.cos(x)

    cube = ad.define_op(
        "TracedCube",
        lambda x: x**3,
        infer=lambda x: x,
        gradient=lambda op, g: 3 * op.inputs[0] ** 2 * g,
    )
    for f, wanted in [
        (lambda x: x * ad.stop_gradient(x), 4.0),
        (reversed_slope, -np.cos(4)),
        (cube, 48.0),
        (lambda x: ad.nn.softplus(x), 1 / (1 + np.exp(-4))),
        (lambda x: ad.find_root(lambda z: z * z - x if z > 0 else z - x, 1.0), 0.25),
        (lambda x: ad.odeint(lambda y, t: np.array([x]), np.zeros(1), [0.0, 2.0])[1, 0], 2.0),
    ]:
        assert ad.grad(f)(4.0) == pytest.approx(wanted)


def test_a_custom_gradient_lets_a_value_into_code_that_cannot_be_traced():
    @ad.custom_gradient
    def area(x):
        return scipy.integrate.quad(np.exp, 0, x)[0], lambda cotangent: cotangent * np.exp(x)

    both = ad.value_and_grad(area)
    for x in (1.0, 2.0):
        np.testing.assert_allclose(both(x), [np.expm1(x), np.exp(x)])


def test_jit_adds_ops_to_the_graph_of_tensors(run):
    x = ad.placeholder(ad.float64, [4])
    y = ad.jit(rosenbrock)(x)
    np.testing.assert_allclose(run(ad.gradients(y, x)[0], {x: X}), rosen_der(X))


def test_a_method_can_be_decorated():
    class Model:
        rate = 3.0

        @ad.jit
        def apply(self, x):
            return self.rate * x

    first, second = Model(), Model()
    second.rate = 5.0
    assert [first.apply(1.0), second.apply(1.0), first.apply(2.0)] == [3, 5, 6]


def test_threads_share_one_function():
    slope, points = ad.grad(rosenbrock), [np.cos(k * np.arange(4 + k % 3)) for k in range(60)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for x, found in zip(points, pool.map(slope, points), strict=True):
            np.testing.assert_allclose(found, rosen_der(x), 1e-12)


def test_a_function_pickles():
    np.testing.assert_allclose(pickle.loads(pickle.dumps(ad.hessian(rosenbrock)))(X), rosen_hess(X))
    assert pickle.loads(pickle.dumps(decorated)) is decorated
    assert pickle.loads(cloudpickle.dumps(ad.grad(lambda x: np.zeros(1)[0] + x * x)))(2.0) == 4


def test_the_sources_are_those_of_the_gradient():
    scope = {}
    exec(ad.grad(lambda x: np.sum(np.sin(x))).source(X), scope)
    np.testing.assert_allclose(scope["run"](X)[0], np.cos(X))
    assert "cos" in ad.grad(np.sin).c_source(1.0)


def test_what_is_not_used_adds_nothing():
    def f(x):
        distances = np.sqrt((x[:, None] - x) ** 2)
        np.fill_diagonal(distances, 1)
        return np.where(x > 0, np.log(x), 0).sum() + distances.sum()

    assert ad.grad(f)(np.array([0.0, 2.0])).tolist() == [-2, 2.5]
