"""A complex variable trains as the pair of its real and imaginary parts does."""

import numpy as np
import pytest

import autodiff as tf

START = np.array([[1 - 2j, 0.5j], [-1 + 0j, 2 + 1j], [0.3 + 0.3j, -1j]])
TARGET = np.array([2 + 1j, -1 - 3j])
OPTIMIZERS = {
    "descent": lambda: tf.train.GradientDescentOptimizer(0.01),
    "momentum": lambda: tf.train.MomentumOptimizer(0.01, 0.9, use_nesterov=True),
    "adagrad": lambda: tf.train.AdagradOptimizer(0.1),
    "adadelta": lambda: tf.train.AdadeltaOptimizer(1.0, epsilon=1e-3),
    "rmsprop": lambda: tf.train.RMSPropOptimizer(0.1, momentum=0.5, centered=True),
    "adam": lambda: tf.train.AdamOptimizer(0.1),
}


@pytest.fixture
def sess(graph):
    with tf.Session(backend="numpy") as session:
        yield session


def steps(step, count):
    for _ in range(count):
        tf.get_default_session().run(step)


@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.full)])
@pytest.mark.parametrize("rows", [lambda x: x, lambda x: tf.gather(x, [2, 0, 2])])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_each_optimizer_steps_the_two_parts_as_two_variables(name, rows, backend):
    z, x, y = (tf.Variable(value) for value in (START, START.real, START.imag))
    whole, parts = OPTIMIZERS[name](), OPTIMIZERS[name]()
    a, b = rows(x), rows(y)
    by_parts = (a * a - b * b - TARGET.real) ** 2 + (2 * a * b - TARGET.imag) ** 2
    both = [whole.minimize(tf.abs(rows(z) ** 2 - TARGET) ** 2), parts.minimize(by_parts)]
    with tf.Session(backend=backend):
        tf.global_variables_initializer().run()
        steps(both, 3)
        np.testing.assert_allclose(z.eval(), x.eval() + 1j * y.eval(), rtol=1e-12)
        for slot in whole.get_slot_names():
            real, imag = (parts.get_slot(v, slot).eval() for v in (x, y))
            np.testing.assert_allclose(whole.get_slot(z, slot).eval(), real + 1j * imag, rtol=1e-12)


def test_training_resumes_from_a_checkpoint(sess, tmp_path):
    z = tf.Variable(START.astype(np.complex64))
    optimizer = tf.train.AdamOptimizer(0.1)
    step = optimizer.minimize(tf.abs(z - TARGET))
    checkpoint = tf.train.Checkpoint(z=z, optimizer=optimizer)
    tf.global_variables_initializer().run()
    steps(step, 2)
    prefix = checkpoint.write(tmp_path / "model")
    steps(step, 2)
    later = z.eval()
    checkpoint.read(prefix).assert_consumed().run_restore_ops()
    steps(step, 2)
    np.testing.assert_array_equal(z.eval(), later)


def test_a_complex_loss_or_setting_is_refused():
    z = tf.Variable(1j)
    with pytest.raises(TypeError, match="is complex, so it has no least value"):
        tf.train.AdamOptimizer().minimize(z * z)
    with pytest.raises(TypeError, match=r"learning_rate .* must be real"):
        tf.train.AdamOptimizer(0.1j).minimize(tf.abs(z))
    with pytest.raises(TypeError, match="real"):
        tf.contrib.opt.ScipyOptimizerInterface(z * z)


@pytest.mark.parametrize("base", [tf.train.Optimizer, tf.train.AdagradOptimizer])
def test_a_step_of_the_users_must_say_that_it_takes_complex_numbers(sess, base):
    class Halving(base):
        def _apply_dense(self, grad, var):
            return var.assign_sub(grad / 2)

    class Willing(Halving):
        def _valid_dtypes(self):
            return {tf.float64, tf.complex128}

    z = tf.Variable(3 + 4j)
    with pytest.raises(ValueError, match="_valid_dtypes"):
        Halving(True, name="Halving").apply_gradients([(tf.constant(1j), z)])
    step = Willing(True, name="Willing").minimize(tf.abs(z))
    tf.global_variables_initializer().run()
    step.run()
    assert z.eval() == pytest.approx(2.7 + 3.6j)


def test_moving_averages(sess):
    z, value = tf.Variable(4j), tf.constant(2 - 2j)
    averages = tf.train.ExponentialMovingAverage(0.75, zero_debias=True)
    update = averages.apply([z, value])
    tf.global_variables_initializer().run()
    z.load(4)
    update.run()
    assert sess.run([averages.average(z), averages.average(value)]) == [1 + 3j, 2 - 2j]


@pytest.mark.parametrize("method", ["L-BFGS-B", "trust-exact", "Newton-CG"])
def test_scipy_finds_the_least_squares_solution(sess, method):
    z, shift = tf.Variable(np.zeros(2, complex)), tf.Variable(np.float64(0))
    wanted = np.array([1, 2j, 3 - 1j])
    loss = tf.reduce_sum(tf.abs(tf.linalg.matvec(START, z) - wanted) ** 2) + (shift - 2) ** 2
    tf.global_variables_initializer().run()
    tf.contrib.opt.ScipyOptimizerInterface(loss, method=method, tol=1e-12).minimize()
    np.testing.assert_allclose(z.eval(), np.linalg.lstsq(START, wanted)[0], atol=1e-6)
    assert shift.eval() == pytest.approx(2)


def test_scipy_holds_each_part_to_its_bounds_and_to_an_equality(sess):
    z = tf.Variable([0.1j, 0.1j])
    loss, minimizer = tf.reduce_sum(tf.abs(z - TARGET) ** 2), tf.contrib.opt.ScipyOptimizerInterface
    z.initializer.run()
    minimizer(loss, var_to_bounds={z: (-2, [1.5, 0])}).minimize()
    np.testing.assert_allclose(z.eval(), [1.5 + 1j, -1 - 2j], atol=1e-5)
    minimizer(loss, equalities=[z[0] - z[1]]).minimize()
    np.testing.assert_allclose(z.eval(), [TARGET.mean()] * 2, atol=1e-5)
    with pytest.raises(ValueError, match="real numbers"):
        minimizer(loss, var_to_bounds={z: (None, 1j)})
    with pytest.raises(TypeError, match="must be real"):
        minimizer(loss, inequalities=[z])
