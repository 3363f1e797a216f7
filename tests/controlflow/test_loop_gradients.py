"""Every loop here is also built unrolled, and the two must agree to the third derivative."""

import itertools

import numpy as np
import pytest

import autodiff as tf

TABLE = np.random.default_rng(0).uniform(-1, 1, (5, 2))


def looped(count, step, state, **options):
    return tf.while_loop(
        lambda i, _: i < count, lambda i, s: (i + 1, step(i, s)), (0, state), **options
    )[1]


def checkpointed(count, step, state):
    return looped(count, step, state, checkpoints=2)


def unrolled(count, step, state):
    for i in range(count):
        state = step(i, state)
    return state


def choose(condition, if_true, if_false):
    if isinstance(condition, bool):
        return if_true() if condition else if_false()
    return tf.cond(condition, if_true, if_false)


def rotation(repeat, n, x, w):
    a, b = repeat(n, lambda _, s: (tf.cos(w) * s[0] - s[1], tf.sin(s[0]) + w * s[1]), (x[0], x[1]))
    return a * b


def rows_of_a_capture(repeat, n, x, w):
    return repeat(n, lambda i, s: tf.sin(s * x[i] + tf.gather(x, (i * 2) % 5) * w), x[0])


def branch_in_loop(repeat, n, x, w):
    return repeat(n, lambda i, s: choose(i % 2 < 1, lambda: tf.sin(s * x[i]), lambda: s * w), x[1])


def loop_in_branch(repeat, n, x, w):
    return choose(n < 2, lambda: x[0] * w * w, lambda: rows_of_a_capture(repeat, n, x, w))


def triangle(repeat, n, x, w):
    return repeat(n, lambda i, s: repeat(i, lambda j, t: tf.sin(t * x[j] + w), s) * w, x[4])


def array_of_states(repeat, n, x, w):
    def step(i, array):
        return array.write(i + 1, tf.tanh(array.read(i) * w + x[i] * array.read(i // 2)))

    return repeat(n, step, tf.TensorArray(tf.float64, 6).write(0, x[3])).stack() ** 2


def descent_in_body(repeat, n, x, w):
    def step(_, s):
        s = tf.identity(s)
        return s - w * tf.gradients(tf.sin(s) * x[0], s)[0]

    return repeat(n, step, x[2])


def unused_and_passed_through(repeat, n, x, w):
    a, b, _ = repeat(n, lambda _, s: (s[1] * w, s[1], s[2] * s[0]), (x[0], x[1], x[2]))
    return a * tf.sin(b)


PROGRAMS = [
    rotation,
    rows_of_a_capture,
    branch_in_loop,
    loop_in_branch,
    triangle,
    array_of_states,
    descent_in_body,
    unused_and_passed_through,
]


def derivatives(program, repeat, count, x, w):
    """The value, and three gradients, each of a nonlinear function of the one before."""
    results = [program(repeat, count, x, w)]
    for _ in range(3):
        ys = [tf.sin(y) for y in results[-2:]]
        results += map(tf.convert_to_tensor, tf.gradients(ys, [x, w], unconnected_gradients="zero"))
    return results


def cases():
    """Checkpointed loops and C take long to build, so the quick run has one program in those."""
    for program, repeat, backend in itertools.product(
        PROGRAMS, [looped, checkpointed], ["numpy", "native"]
    ):
        is_compiled = backend == "native"
        is_slow = (is_compiled or repeat is checkpointed) and program is not branch_in_loop
        yield pytest.param(program, repeat, backend, marks=[pytest.mark.full] * is_slow)


@pytest.mark.parametrize(("program", "repeat", "backend"), list(cases()))
def test_three_derivatives_equal_the_unrolled_ones(program, repeat, backend):
    x, w, n = (
        tf.placeholder(tf.float64, [5, 2]),
        tf.placeholder(tf.float64, []),
        tf.placeholder(tf.int32, []),
    )
    function = tf.compile([x, w, n], derivatives(program, repeat, n, x, w), backend)
    for count in (0, 1, 4):
        reference = tf.compile([x, w], derivatives(program, unrolled, count, x, w), "numpy")
        for got, want in zip(function(TABLE, 0.7, count), reference(TABLE, 0.7), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-11)
    assert function.explain(TABLE, 0.7, 4).fallbacks == []


def test_running_first_and_differentiating_later_changes_nothing(session):
    x = tf.placeholder(tf.float64, [])
    y = looped(3, lambda _, s: s * s, x)
    assert session.run(y, {x: 1.1}) == pytest.approx(1.1**8)
    (slope,) = tf.gradients(y, x)
    assert session.run([y, slope], {x: 1.1}) == pytest.approx([1.1**8, 8 * 1.1**7])


def test_a_loop_that_never_runs_gives_its_captures_zeros_even_behind_a_singularity(session):
    x, n = tf.placeholder(tf.float64, [None]), tf.placeholder(tf.int32, [])
    root = tf.sqrt(x)
    (slope,) = tf.gradients(looped(n, lambda _, s: s / root, tf.ones_like(x)), x)
    assert session.run(slope, {x: [0.0, 4.0], n: 0}).tolist() == [0, 0]


def test_the_branch_not_taken_adds_no_nan(session):
    x = tf.placeholder(tf.float64, [])
    root = tf.sqrt(x)
    (slope,) = tf.gradients(tf.cond(x > 0, lambda: root * tf.log(x), lambda: x * x), x)
    assert session.run([slope, tf.gradients(slope, x)[0]], {x: -3.0}) == [-6, 2]


@pytest.mark.parametrize("checkpoints", [None, 1, 2])
def test_a_state_that_grows(session, checkpoints):
    x, w = tf.placeholder(tf.float64, [2]), tf.placeholder(tf.float64, [])
    y = looped(3, lambda _, s: tf.concat([s, s * w], 0), x, checkpoints=checkpoints)
    to_x, to_w = tf.gradients(y, [x, w])  # The sum of y is sum(x) (1 + w)**3.
    results = session.run([to_x[0], to_w, tf.gradients(to_w, w)[0]], {x: [1.0, 4.0], w: 0.5})
    assert results == pytest.approx([1.5**3, 15 * 1.5**2, 30 * 1.5])


@pytest.mark.parametrize("checkpoints", [None, 2])
def test_the_backward_pass_sees_the_draws_of_the_forward_pass(backend, checkpoints):
    x = tf.placeholder(tf.float64, [3])

    def draw(_, s):
        return s * tf.random_uniform([3], 1, 2, tf.float64)

    y = looped(5, lambda i, s: looped(2, draw, s), x, checkpoints=checkpoints)
    (slope,) = tf.gradients(y * y, x)
    function = tf.compile([x], [y, slope, tf.gradients(slope, x)[0]], backend)
    factors, first, second = function(np.ones(3))
    np.testing.assert_allclose([first, second], [2 * factors**2] * 2)
    assert function.explain(np.ones(3)).fallbacks == []


@pytest.mark.parametrize("checkpoints", [None, 2])
def test_the_backward_pass_sees_the_values_that_a_variable_had(session, checkpoints):
    x, v = tf.placeholder(tf.float64, []), tf.Variable(np.float64(2))

    def step(_, s):
        s = s * v
        with tf.control_dependencies([v.assign_add(1)]):
            return tf.identity(s)

    y = looped(3, step, x, checkpoints=checkpoints)
    to_x, to_v = tf.gradients(y, [x, v])
    function = tf.compile([x], [to_x, to_v, tf.gradients(to_v, x)[0]], session.backend, session)
    session.run(v.initializer)
    assert function(0.5) == [24, 0.5 * (12 + 8 + 6), 26]
    assert session.run(v) == 5
    assert function.explain(0.5).fallbacks == []


def test_no_gradient_goes_through_a_loop_without_back_prop():
    x = tf.constant(2.0)
    assert tf.gradients(looped(2, lambda _, s: s * x, x, back_prop=False), x) == [None]


def test_a_gradient_in_a_body_follows_captures_outward(session):
    data, w = np.array([[1.0, 2.0], [-1.0, 0.5]]), tf.placeholder(tf.float64, [2])
    losses = tf.square(tf.reduce_sum(looped(2, lambda _, s: s * w, tf.constant(data)), 1))
    each = tf.map_fn(lambda loss: tf.gradients(loss, w)[0], losses)
    at = np.array([0.5, -2.0])
    np.testing.assert_allclose(session.run(each, {w: at}), 4 * (data @ at**2)[:, None] * data * at)


def test_a_gradient_in_map_fn_follows_a_row_back_to_its_source(session):
    x = tf.placeholder(tf.float64, [2])
    slopes = tf.map_fn(lambda row: tf.gradients(row, x)[0], x * x)
    assert session.run(slopes, {x: [3, 5]}).tolist() == [[6, 0], [0, 10]]


@pytest.mark.parametrize("enters_first", [True, False])
def test_a_gradient_in_a_body_refuses_an_x_that_is_behind_a_loop_variable(enters_first):
    x = tf.constant(2.0)

    def step(_, s):
        return s + tf.gradients(s * x * x, x)[0]

    with pytest.raises(ValueError, match=r"(?s)tf.gradients\(s \* x \* x.*through a loop variable"):
        looped(2, step, x if enters_first else 1.0)


def test_a_gradient_in_a_body_may_be_of_a_variable_that_is_behind_a_loop_variable(session):
    v = tf.Variable(3.0)
    y = looped(2, lambda _, s: s + tf.gradients(s * v, v)[0], v * 1)
    session.run(v.initializer)
    assert session.run(y) == 12


@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.full)])
def test_loops_nest_25_deep(backend):
    x = tf.placeholder(tf.float64, [])

    def nested(depth, s):
        return (
            looped(2 if depth % 12 == 1 else 1, lambda _, t: nested(depth - 1, t), s)
            if depth
            else s * x
        )

    y = nested(25, x)  # Three of the loops run twice, so this is x**9.
    function = tf.compile([x], [y, *tf.gradients(y, x)], backend)
    assert function(1.1) == pytest.approx([1.1**9, 9 * 1.1**8])
    assert function.explain(1.1).fallbacks == []


def test_a_gradient_fetched_alone_runs_the_writes_that_y_depends_on(session):
    x, v = tf.placeholder(tf.float64, []), tf.Variable(np.float64(1))
    s, total = looped(3, lambda _, s: (s[0] * v, s[1] + v.assign_add(1)), (x, np.float64(0)))
    session.run(v.initializer)
    assert session.run(tf.gradients(s + total, x), {x: 1}) == [1 * 2 * 3]
