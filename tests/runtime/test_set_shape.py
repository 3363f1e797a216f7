"""A run checks each `set_shape`, whenever it was called and whatever uses the tensor."""

import pickle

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


def test_a_function_that_is_pickled_after_a_later_set_shape_checks_it(backend):
    x = tf.placeholder(tf.float32, [None])
    f = tf.compile([x], tf.reduce_sum(y := x * 2), backend)
    y.set_shape([2])
    copy = pickle.loads(pickle.dumps(f))
    assert copy([1, 2]) == 6
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
        copy([1, 2, 3])


def pair(x):
    x.set_shape([2])
    return x


def in_a_loop(x, step):
    return tf.while_loop(lambda i, _: i < 2, lambda i, t: (i + 1, step(t)), [0, x])[1]


USES_OF_THE_SHAPE_ALONE = {
    "shape": lambda x, b: tf.shape(pair(x + b)),
    "size further on": lambda x, b: tf.size(tf.exp(pair(x + b))),
    "shape of ones": lambda x, b: tf.shape(tf.ones_like(pair(x + b))),
    "dropout": lambda x, b: tf.zeros_like(pair(tf.nn.dropout(x, rate=0.5))),
    "checked": lambda x, b: tf.shape(pair(tf.check_numerics(x, "x"))),
    "split": lambda x, b: tf.shape(pair(tf.split(tf.tile(x, [2]), 2)[1])),
    "gradient": lambda x, b: tf.gradients(tf.reduce_sum(pair(x * 2)), x),
    "gradient of a mean": lambda x, b: tf.gradients(tf.reduce_mean(pair(x + b)), b),
    "given seed": lambda x, b: tf.gradients(pair(x + b), b, [[1.0, 1.0]]),
    "forward mode": lambda x, b: tf.jvp(tf.reduce_sum(pair(x + b)), b, 1.0),
    "jacobian": lambda x, b: tf.jacobian(pair(x + b), b),
    "hessian": lambda x, b: tf.hessians(tf.reduce_sum(pair(x + b) ** 2), b),
    "step": lambda x, b: tf.train.GradientDescentOptimizer(1).minimize(tf.reduce_mean(pair(x + b))),
    "after a loop": lambda x, b: tf.shape(pair(in_a_loop(x, tf.sin))),
    "in a loop": lambda x, b: in_a_loop(0, lambda t: t + tf.size(pair(x + b))),
    "in a branch": lambda x, b: tf.cond(x[0] > 0, lambda: tf.size(pair(x + b)), lambda: 0),
    "gradient of a loop": lambda x, b: tf.gradients(
        in_a_loop(b * 1, lambda t: tf.reduce_sum(pair(x + t))), b
    ),
    "gradient of a branch": lambda x, b: tf.gradients(
        tf.cond(x[0] > 0, lambda: tf.reduce_sum(pair(x + b)), lambda: 0.0), b
    ),
}


@pytest.mark.parametrize("use", USES_OF_THE_SHAPE_ALONE)
def test_a_shape_that_was_built_into_the_graph_is_checked(run, use):
    x, b = tf.placeholder(tf.float32, [None]), tf.Variable(0.0)
    result = USES_OF_THE_SHAPE_ALONE[use](x, b)
    run(b.initializer)
    run(result, {x: [1, 2]})
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
        run(result, {x: [1, 2, 3]})


def test_a_shape_that_follows_from_values_or_from_a_variable_is_checked(run):
    x, y = positives()
    v = tf.Variable(x, validate_shape=False)
    run(v.initializer, {x: [1, 2, 3]})
    sizes = tf.size(pair(y)), tf.size(pair(v))
    assert run(sizes[0], {x: [1, 2, -3]}) == 2
    for size in sizes:
        with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
            run(size, {x: [1, 2, 3]})


def test_a_promise_that_the_fed_shapes_prove_leaves_nothing_to_run():
    x, w = tf.placeholder(tf.float32, [None]), tf.Variable(1.0)
    y = pair(in_a_loop(tf.check_numerics(tf.nn.dropout(x * w, rate=0.5), "x"), tf.sin))
    checked, bare = (
        tf.compile([x], size, "numpy")._version(([1, 2],)).program
        for size in (tf.size(y), tf.constant(2))
    )
    assert checked.primitives == bare.primitives and not checked.keys


def test_a_check_needs_no_more_feeds_and_runs_no_effect(run):
    x, calls = tf.placeholder(tf.float32, [None]), []
    count, unset = tf.Variable(0.0), tf.Variable(0.0)
    tensors = [
        x + tf.placeholder(tf.float32),
        x + count.assign_add(1),
        x + unset,
        tf.py_func(calls.append, [x], tf.float32),
    ]
    run(count.initializer)
    assert run([tf.size(pair(y)) for y in tensors], {x: [1, 2]}) == [2] * 4
    assert run(count) == 0 and not calls


def test_a_promise_that_the_results_do_not_rely_on_is_not_checked(run):
    x = tf.placeholder(tf.float32, [None])
    tf.size(pair(x * 2))
    assert run(tf.gradients(tf.reduce_sum(x * 3), x)[0], {x: [1, 2, 3]}).tolist() == [3, 3, 3]
