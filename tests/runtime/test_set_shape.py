"""A run checks each `set_shape`, whenever it was called and whatever uses the tensor."""

import pytest

import autodiff as tf
from autodiff.runtime import runner


def positives():
    x = tf.placeholder(tf.float32, [3])
    return x, tf.boolean_mask(x, x > 0)


def test_a_program_that_has_run_checks_a_later_set_shape(session):
    x = tf.placeholder(tf.float32, [None])
    total = tf.reduce_sum(y := x * 2)
    f, call = tf.compile([x], total, session.backend), session.make_callable(total, [x])
    assert f([1, 2, 3]) == call([1, 2, 3]) == 12
    y.set_shape([2])
    for function in (f, call):
        with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
            function([1, 2, 3])
        assert function([1, 2]) == 6


def test_a_later_set_shape_of_a_placeholder_refuses_the_feed(session):
    x = tf.placeholder(tf.float32, [None])
    f = tf.compile([x], x * 2, session.backend)
    fed = f([1, 2, 3])
    f(fed)
    x.set_shape([2])
    with pytest.raises(ValueError, match="Cannot feed"):
        f(fed)


@pytest.mark.parametrize(
    "use",
    [
        tf.shape,
        tf.size,
        tf.zeros_like,
        tf.reduce_mean,
        lambda y: tf.gradients(tf.reduce_sum(y), y)[0],
        lambda y: tf.map_fn(lambda _: 1.0, y),
    ],
)
def test_a_user_of_the_shape_alone_raises_too(run, use):
    x, y = positives()
    result = use(y)
    y.set_shape([2])
    run(result, {x: [1, 2, -3]})
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
        run(result, {x: [1, 2, 3]})


def test_a_later_set_shape_in_a_loop_body_is_checked(run):
    x, inner = tf.placeholder(tf.float32, [None]), []
    y = tf.map_fn(lambda k: inner.append(x * k) or tf.reduce_sum(inner[0]), tf.ones([2]))
    assert run(y, {x: [1, 2, 3]}).tolist() == [6, 6]
    inner[0].set_shape([2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
        run(y, {x: [1, 2, 3]})


def test_the_value_that_a_variable_already_has_is_checked(session):
    x = tf.placeholder(tf.float32)
    v = tf.Variable(x, validate_shape=False)
    total = tf.reduce_sum(v)
    session.run(v.initializer, {x: [1, 2, 3]})
    assert session.run(total) == 6
    v.set_shape([2])
    for fetch in (total, v):
        with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
            session.run(fetch)


def test_set_shape_on_a_newer_tensor_compiles_nothing_again(run, monkeypatch):
    x, y = positives()
    run(y, {x: [1, 2, 3]})
    monkeypatch.setattr(runner, "lower", None)
    positives()[1].set_shape([2])
    assert run(y, {x: [1, 2, 3]}).tolist() == [1, 2, 3]
