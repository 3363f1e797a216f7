import numpy as np
import pytest
import scipy.optimize
import threadpoolctl
from numpy.testing import assert_allclose

import autodiff as tf

Interface = tf.contrib.opt.ScipyOptimizerInterface


class CountingSession(tf.Session):
    runs = 0

    def run(self, *arguments, **keywords):
        self.runs += 1
        return super().run(*arguments, **keywords)


def started(backend="numpy"):
    session = CountingSession(backend=backend)
    session.run(tf.global_variables_initializer())
    session.runs = 0
    return session


def distance(x, target):
    return tf.reduce_sum(tf.square(x - target))


def test_the_search_is_scipys_own_with_one_run_for_each_evaluation(backend, graph):
    x = tf.Variable(np.array([-1.2, 1.0, 0.5]))
    loss = tf.reduce_sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)
    optimizer, session = Interface(loss, options={"maxiter": 8}), started(backend)
    graph.finalize()
    points, evaluations, wanted = [], [], []
    optimizer.minimize(
        session,
        fetches=[loss, x],
        step_callback=points.append,
        loss_callback=lambda *values: evaluations.append(values),
    )
    reference = scipy.optimize.minimize(
        scipy.optimize.rosen,
        [-1.2, 1.0, 0.5],
        jac=scipy.optimize.rosen_der,
        method="L-BFGS-B",
        options={"maxiter": 8},
        callback=wanted.append,
    )
    # The two others read the start and store the answer.
    assert session.runs - 2 == len(evaluations) == reference.nfev == optimizer.result.nfev
    assert_allclose(points, wanted, rtol=1e-9)
    assert_allclose(session.run(x), reference.x, rtol=1e-9)
    for value, point in evaluations:
        assert value == pytest.approx(scipy.optimize.rosen(point))


def test_a_float32_model_is_fitted_to_fed_data_and_other_variables_stay():
    inputs = np.random.default_rng(0).normal(size=(20, 2))
    targets = inputs @ [[2.0], [-3.0]] + 1
    x, w, b = tf.placeholder(tf.float32, [None, 2]), tf.Variable([[0.0], [0.0]]), tf.Variable(0.0)
    frozen, unused = tf.Variable(2.0), tf.Variable(np.float64(7))
    loss = distance(x @ w + b * frozen, targets)
    session, feeds = started(), {x: inputs}
    Interface(loss, [w, b, unused]).minimize(session, feeds)
    assert_allclose(session.run(w), [[2], [-3]], rtol=1e-3)
    assert_allclose(session.run([b, frozen, unused]), [0.5, 2, 7], rtol=1e-3)
    assert list(feeds) == [x]


def test_bounds_broadcast_and_reach_the_parts_of_a_partitioned_variable():
    x, free = tf.Variable(tf.zeros([2, 2])), tf.Variable(0.0)
    table = tf.get_variable("table", [3], partitioner=tf.fixed_size_partitioner(2))
    loss = distance(x, [[5.0, 5.0], [-5.0, -5.0]]) + distance(free, 5.0) + distance(table, 5.0)
    bounds = {x: ([-1, None], np.array([2, np.inf])), table: (None, [1, 2, 3])}
    session = started()
    Interface(loss, var_to_bounds=bounds).minimize(session)
    for found, wanted in [(x, [[2, 5], [-1, -5]]), (free, 5), (table * 1, [1, 2, 3])]:
        assert_allclose(session.run(found), wanted, atol=1e-3)


@pytest.mark.parametrize("method", [None, "SLSQP"])
def test_equalities_and_each_element_of_an_inequality_hold(method):
    x = tf.Variable(np.array([7.0, 7.0, 7.0]))
    optimizer = Interface(
        distance(x, 0), equalities=[x[0] - 1], inequalities=[x[1:] - [2, -2]], method=method
    )
    session = started()
    optimizer.minimize(session)
    assert_allclose(session.run(x), [1, 2, 0], atol=1e-3)


@pytest.mark.parametrize("method", ["COBYLA", "trust-constr"])
def test_a_curved_inequality_holds_without_gradients_and_with_curvature(method):
    x = tf.Variable(np.array([0.1, 0.2]))
    optimizer = Interface(
        distance(x, [3, 4]), inequalities=[1 - distance(x, 0)], method=method, tol=1e-10
    )
    session = started()
    optimizer.minimize(session)
    assert_allclose(session.run(x), [0.6, 0.8], atol=1e-3)


SECOND_ORDER = ["Newton-CG", "trust-ncg", "trust-krylov", "trust-constr", "dogleg", "trust-exact"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("method", ["BFGS", "CG", "TNC", "Powell", "Nelder-Mead", *SECOND_ORDER])
def test_other_methods_find_the_minimum_and_report_their_steps(method, dtype):
    x, points = tf.Variable(np.array([3, -2], dtype)), []
    loss = tf.reduce_sum(tf.sinh((x - [1, 2]) / 2) ** 2) + (x[0] - x[1] + 1) ** 2
    optimizer = Interface(loss, method=method, tol=1e-6)
    with started() as session:
        optimizer.minimize(step_callback=points.append)
        assert_allclose([session.run(x), points[-1]], [[1, 2]] * 2, atol=1e-3)


@pytest.mark.parametrize("method", SECOND_ORDER)
def test_the_curvature_is_exact(method, graph):
    x, scale = tf.Variable(np.array([1.2, 1.0, 0.8])), tf.placeholder(tf.float64, [])
    first, last = tf.gather(x, [0, 1]), tf.gather(x, [1, 2])
    loss = tf.reduce_sum(scale * (last - first**2) ** 2 + (1 - first) ** 2)
    optimizer, session = Interface(loss, method=method, options={"maxiter": 3}), started()
    graph.finalize()
    optimizer.minimize(session, {scale: 100})
    reference = scipy.optimize.minimize(
        scipy.optimize.rosen,
        [1.2, 1.0, 0.8],
        jac=scipy.optimize.rosen_der,
        hess=scipy.optimize.rosen_hess,
        method=method,
        options={"maxiter": 3},
    )
    assert_allclose(session.run(x), reference.x, rtol=1e-11)


def test_a_gradient_with_no_derivative_is_differenced_at_its_own_precision():
    @tf.custom_gradient
    def square(x):
        return x * x, lambda grad: grad * tf.reshape(tf.py_func(lambda x: 2 * x, [x], x.dtype), [2])

    x = tf.Variable([3.0, -2.0])
    session = started()
    Interface(tf.reduce_sum(square(x - 1)), method="Newton-CG").minimize(session)
    assert_allclose(session.run(x), [1, 1], atol=1e-3)


def test_a_hessian_that_is_given_is_used():
    x, points = tf.Variable(np.float64(3)), []
    session = started()
    Interface(x * x, method="dogleg", hess=lambda x: points.append(x) or [[2.0]]).minimize(session)
    assert points and session.run(x) == pytest.approx(0)


def test_blas_keeps_its_threads_during_the_search():
    def note(*_):
        seen.update(pool["num_threads"] for pool in threadpoolctl.threadpool_info())

    x, seen = tf.Variable(tf.ones([64, 64])), set()
    with tf.control_dependencies([tf.py_func(note, [x @ x], [])]):
        loss = distance(x, 0)
    with threadpoolctl.threadpool_limits(2):
        Interface(loss).minimize(started(), step_callback=note, loss_callback=note)
    assert seen == {2}


def test_a_search_that_raises_leaves_the_variables_as_they_were():
    def interrupt(_):
        raise KeyboardInterrupt

    x = tf.Variable(3.0)
    session = started()
    with pytest.raises(KeyboardInterrupt):
        Interface(x * x).minimize(session, step_callback=interrupt)
    assert session.run(x) == 3


def test_the_loss_may_read_variables_in_a_loop_and_of_unknown_shape():
    x = tf.Variable(np.ones(1), validate_shape=False)
    cube = tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y * x), [0, x * 1])[1]
    session = started()
    Interface(distance(cube, 8), var_to_bounds={x: (0, 5)}).minimize(session)
    assert_allclose(session.run(x), [2], rtol=1e-5)


def test_mistakes_are_refused():
    x = tf.Variable([1.0, 2.0])
    loss = distance(x, 0)
    for message, call in {
        "must be one number": lambda: Interface(x * x),
        "No variables": lambda: Interface(loss, []),
        "broadcast to its shape": lambda: Interface(loss, var_to_bounds={x: (0, [1, 2, 3])}),
        "above its upper bound": lambda: Interface(loss, var_to_bounds={x: (1, 0)}),
        "ignore var_to_bounds": lambda: Interface(loss, var_to_bounds={x: (0, 1)}, method="CG"),
        "ignore the constraints": lambda: Interface(loss, equalities=[x], method="L-BFGS-B"),
        "needs a session": lambda: Interface(loss).minimize(),
        "sets .'bounds'. itself": lambda: Interface(loss, bounds=[]).minimize(started()),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="float variables"):
        Interface(loss, [x * 1])
    positive = tf.Variable(1.0, constraint=tf.abs)
    with pytest.raises(ValueError, match="cannot apply the constraint"):
        Interface(loss, [x, positive])
    Interface(loss, [x, positive], var_to_bounds={positive: (0, None)})


def test_a_loss_with_no_gradient_is_refused_unless_constraints_give_the_search_a_goal():
    x = tf.Variable(0.0)
    with pytest.raises(ValueError, match=r"No gradients .* depends on none of \['Variable:0'\]"):
        Interface(tf.stop_gradient(distance(x, 2.0)))
    session = started()
    Interface(tf.constant(0.0), equalities=[x - 3]).minimize(session)
    assert_allclose(session.run(x), 3, rtol=1e-6)


def newton(loss, **keywords):
    optimizer = Interface(loss, **{"method": "Newton-CG"} | keywords)
    optimizer.minimize(started())
    return optimizer.result


@pytest.mark.parametrize("method", ["Newton-CG", "trust-ncg"])
@pytest.mark.parametrize("hess", ["2-point", "3-point", "cs"])
def test_differences_that_float32_would_lose_are_replaced(method, hess):
    result = newton(distance(tf.Variable([-1.2, 1.0]), 3), method=method, hess=hess)
    assert_allclose(result.x, [3, 3], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "given",
    [{}, {"hess": lambda x: np.diag(1.0 * (abs(x) < 1))}, {"hessp": lambda x, p: p * (abs(x) < 1)}],
)
@pytest.mark.parametrize("start", [[-5, 9], [0.5, 300]])
def test_newton_goes_on_where_the_curvature_is_zero(dtype, given, start):
    x = tf.Variable(np.array(start, dtype))
    huber = tf.where(abs(x) < 1, x * x / 2, abs(x) - 0.5)
    result = newton(tf.reduce_sum(huber), **given)
    assert_allclose(result.x, [0, 0], atol=1e-5)
    assert result.success


def test_newton_goes_on_where_the_loss_is_small():
    result = newton(1e-7 * distance(tf.Variable(np.float64([-1.2, 1])), 3))
    assert_allclose(result.x, [3, 3], rtol=1e-6)


def test_newton_claims_no_success_on_an_endless_slope():
    assert not newton(tf.reduce_sum(tf.Variable([1.0, 2.0]))).success


def test_newton_still_ends_with_success_at_a_minimum():
    x = tf.Variable(np.float64([1, -2]))
    result = newton(tf.reduce_sum(tf.exp(x) - 2 * x), tol=1e-8)
    assert_allclose(result.x, np.log([2, 2]), rtol=1e-7)
    assert result.success
