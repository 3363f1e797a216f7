"""`Map`, as `map_fn` builds it: in lanes, in chunks, and as a plain loop."""

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.executable import Version
from autodiff.compiler.printing import describe
from tests.compiler.programs import optimized
from tests.samples import numbers

STEPS = 12


def swung(angle, rate):
    def step(i, angle, speed):
        speed -= 0.1 * rate * tf.sin(angle)
        return i + 1, angle + 0.1 * speed, speed

    return tf.while_loop(lambda i, *_: i < STEPS, step, [0, angle, 0 * angle])[1]


def swung_by_hand(angle, rate):
    """The last angle, and its slopes by the first and by the rate."""
    speed, to_angle, to_speed = 0 * angle, np.array([[1.0], [0.0]]), 0.0
    for _ in range(STEPS):
        pull = rate * np.cos(angle) * to_angle + np.array([[0.0], [1.0]]) * np.sin(angle)
        speed, to_speed = speed - 0.1 * rate * np.sin(angle), to_speed - 0.1 * pull
        angle, to_angle = angle + 0.1 * speed, to_angle + 0.1 * to_speed
    return angle, to_angle[0], to_angle[1].sum()


@pytest.mark.parametrize(
    ("count", "is_known"), [(0, False), (3, True), (100, True), (1000, True), (1000, False)]
)
def test_any_number_of_elements_gives_rows_and_sums(session, count, is_known):
    x, rate = tf.placeholder(tf.float64, [count if is_known else None]), tf.Variable(np.float64(2))
    y = tf.map_fn(lambda angle: swung(angle, rate), x)
    session.run(rate.initializer)
    got = session.run([y, *tf.gradients(y, [x, rate])], {x: numbers(count)})
    for found, want in zip(got, swung_by_hand(numbers(count), 2.0), strict=True):
        np.testing.assert_allclose(found, want, 1e-11, 1e-13)


def test_a_pure_body_is_a_map_and_so_is_its_gradient(graph):
    x = tf.placeholder(tf.float64, [5])
    tf.gradients(tf.map_fn(tf.sin, x), x)
    assert [op.type for op in graph.get_operations() if op.type in ("Map", "While")] == ["Map"] * 2


def test_blocks_of_elements_share_one_pass():
    x = tf.placeholder(tf.float64, [1000])
    (slope,) = tf.gradients(tf.map_fn(lambda angle: swung(angle, 2.0), x), x)
    assert "128" in tf.compile([x], slope, backend="native").c_source(numbers(1000))


@pytest.mark.parametrize("count", [4, 50])
def test_second_derivatives_by_shared_tensors(session, count):
    a = numbers(count, 2)
    x, w = tf.constant(a), tf.constant(0.7, tf.float64)
    y = tf.map_fn(lambda row: tf.reduce_sum(tf.sin(w * row)), x)
    (slope,) = tf.gradients(y, w)
    reverse, (forward,) = tf.gradients(slope, [w, x]), tf.jvp(slope, w, 1.0)
    curvature, mixed, again, third = session.run([*reverse, forward, *tf.gradients(forward, w)])
    np.testing.assert_allclose([curvature, again], -np.sum(a**2 * np.sin(0.7 * a)), 1e-12)
    np.testing.assert_allclose(mixed, np.cos(0.7 * a) - 0.7 * a * np.sin(0.7 * a), 1e-12)
    np.testing.assert_allclose(third, -np.sum(a**3 * np.cos(0.7 * a)), 1e-12)


@pytest.mark.parametrize(("count", "is_worth_c"), [(200_000, False), (40_000_000, True)])
def test_auto_counts_the_trips_of_a_chunk(count, is_worth_c):
    x = tf.placeholder(tf.float32, [count])
    program = optimized(tf.map_fn(lambda v: v * v + 1, x))
    assert " at once:" in describe(program)
    assert Version(program, "auto").would_be_native() == is_worth_c


def test_rows_that_are_not_used_add_nothing(session):
    a = np.concatenate([[-1.0, 0.0], numbers(30, low=0.5)])
    x, w = tf.constant(a), tf.constant(4.0, tf.float64)
    to_x, to_w = session.run(tf.gradients(tf.map_fn(lambda v: tf.sqrt(v * w), x)[2:], [x, w]))
    np.testing.assert_allclose(to_x, [0, 0, *a[2:] ** -0.5])
    np.testing.assert_allclose(to_w, np.sum(a[2:] ** 0.5) / 4)


@pytest.mark.parametrize("count", [30, 400_000])
def test_a_failure_names_the_first_element_that_fails(count):
    k, places = tf.placeholder(tf.int32, [None]), np.zeros(count, np.int32)
    places[[count - 9, count - 2]] = 7, 8
    y = tf.map_fn(lambda place: tf.gather([1.0, 2.0], place), k, tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tf.compile([k], y, backend="native" if count > 30 else "numpy")(places)
    assert "index 7" in caught.value.message
    assert caught.value.message.endswith(f"  at iteration {count - 9}")


@pytest.mark.parametrize("fold", [tf.scan, tf.foldl, tf.foldr])
def test_checkpoints_change_no_derivative_of_a_fold(session, fold):
    x = tf.constant(numbers(9, 2))

    def derivatives(**options):
        y = fold(lambda h, row: tf.sin(h[::-1] * row) + h, x, x[0], **options)
        (slope,) = tf.gradients(y * y, x)
        return [y, slope, *tf.gradients(slope * slope, x)]

    for got, want in zip(*session.run([derivatives(checkpoints=2), derivatives()]), strict=True):
        np.testing.assert_allclose(got, want, 1e-12)


def test_nested_maps_that_read_a_variable_have_a_second_derivative(session):
    x, w = numbers(2, 3), tf.Variable(np.float64(0.7))
    y = tf.map_fn(lambda row: tf.map_fn(lambda one: tf.sin(one * w), row) ** 2, tf.constant(x))
    (slope,) = tf.gradients(y, w)
    session.run(w.initializer)
    got = session.run([*tf.gradients(slope, w), *tf.jvp(slope, w, np.float64(1))])
    np.testing.assert_allclose(got, np.sum(2 * x * x * np.cos(1.4 * x)))


@tf.custom_gradient
def exponential(x):
    y = tf.stop_gradient(tf.exp(x))
    return y, lambda grad: grad * y


def in_a_branch(x):
    return tf.cond(x > -9, lambda: exponential(x), lambda: x)


@pytest.mark.parametrize(
    "each",
    [
        lambda x: tf.map_fn(in_a_branch, x),
        lambda x: tf.map_fn(tf.recompute_grad(exponential), x),
        lambda x: tf.map_fn(lambda row: tf.map_fn(exponential, row), x[:, None])[:, 0],
        lambda x: tf.scan(lambda _, one: in_a_branch(one), x, np.float64(0)),
    ],
)
def test_a_rule_that_uses_its_result_has_every_order_in_a_function_inside_a_loop(each, run):
    x = tf.constant(numbers(2))
    ys = [each(x)]
    for _ in range(3):
        ys = [*(tf.gradients(y, x)[0] for y in ys), *(tf.jvp(y, x, np.ones(2))[0] for y in ys[-2:])]
        np.testing.assert_allclose(run(ys), [np.exp(numbers(2))] * len(ys))
