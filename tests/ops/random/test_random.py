"""Distributions and seeding. Every test of a distribution is seeded, so none fails by chance."""

import numpy as np
import pytest
from scipy import special, stats

import autodiff as tf

MANY = 50_000
UNLIKELY = 1e-4
LOGITS = np.array([[0.0, 1.0, -1.0, 0.5, 2.0], [900.0, 901.0, 900.0, 899.0, 900.5]])

CONTINUOUS = {
    "uniform": (lambda **how: tf.random_uniform([MANY], -1, 3, **how), stats.uniform(-1, 4)),
    "normal": (lambda **how: tf.random_normal([MANY], 1, 2, **how), stats.norm(1, 2)),
    "truncated": (
        lambda **how: tf.truncated_normal([MANY], 1, 2, **how),
        stats.truncnorm(-2, 2, 1, 2),
    ),
}


def one_of_each(seed=None):
    return {
        "uniform": tf.random.uniform([4, 5], seed=seed),
        "uniform64": tf.random.uniform([20], dtype=tf.float64, seed=seed),
        "integers": tf.random.uniform([20], -5, 1000, tf.int32, seed=seed),
        "wide": tf.random.uniform([20], -(2**62), 2**62 + 2**61, tf.int64, seed=seed),
        "normal": tf.random.normal([4, 5], seed=seed),
        "normal64": tf.random.normal([20], dtype=tf.float64, seed=seed),
        "truncated": tf.random.truncated_normal([20], seed=seed),
        "classes": tf.random.categorical(LOGITS, 30, seed=seed),
        "shuffled": tf.random.shuffle(np.arange(40).reshape(20, 2), seed=seed),
    }


def in_new_session(fetches, backend="numpy"):
    with tf.Session(backend=backend) as session:
        return session.run(fetches)


def repeated(draws, others):
    """The names of the draws that are the same in both."""
    return [name for name in draws if np.array_equal(draws[name], others[name])]


def fits(values, probabilities):
    counts = np.bincount(values, minlength=len(probabilities))
    return stats.chisquare(counts, np.asarray(probabilities) * len(values)).pvalue > UNLIKELY


def per_iteration(draw, count):
    def body(i, draws):
        return i + 1, draws.write(i, draw())

    start = [0, tf.TensorArray(tf.float64, count)]
    return tf.while_loop(lambda i, _: i < count, body, start)[1].stack()


@pytest.mark.parametrize("dtype", [tf.float16, tf.float32, tf.float64], ids=repr)
@pytest.mark.parametrize("name", CONTINUOUS)
def test_floats_follow_their_distribution(run, name, dtype):
    draw, distribution = CONTINUOUS[name]
    values = run(draw(dtype=dtype, seed=1))
    assert values.dtype == dtype.as_numpy_dtype
    least, most = distribution.support()
    assert least <= values.min() and values.max() <= most
    assert stats.kstest(values.astype(np.float64), distribution.cdf).pvalue > UNLIKELY


@pytest.mark.parametrize("name", CONTINUOUS)
def test_neighbours_ops_and_runs_are_uncorrelated(run, name):
    tf.set_random_seed(2)
    a, b = (CONTINUOUS[name][0](dtype=tf.float64) for _ in range(2))
    first, second = run([a, b])
    correlations = np.corrcoef([first, np.roll(first, 1), second, run(a)]) - np.eye(4)
    assert np.abs(correlations).max() < 4.5 / np.sqrt(MANY)


def test_the_normal_has_its_tails(run):
    values = run(tf.random_normal([2_000_000], seed=3))
    beyond = int((np.abs(values) > 3.5).sum())
    assert stats.binomtest(beyond, values.size, 2 * stats.norm.sf(3.5)).pvalue > UNLIKELY


def test_a_truncated_normal_is_the_quantile_of_the_uniform_with_its_seed(run):
    how = {"dtype": tf.float64, "seed": 4}
    values, unit = run([tf.truncated_normal([5000], **how), tf.random_uniform([5000], **how)])
    np.testing.assert_allclose(values, stats.truncnorm(-2, 2).ppf(unit), rtol=0, atol=2e-14)


def test_float16_never_rounds_up_to_one(run):
    assert run(tf.random_uniform([MANY], dtype=tf.float16, seed=1)).max() < 1


def test_integers_are_even(run):
    assert fits(run(tf.random_uniform([MANY], -3, 4, tf.int32, seed=5)) + 3, [1 / 7] * 7)


def test_integers_are_even_over_a_range_that_int64_cannot_measure(run):
    """A plain remainder of 64 bits would make the first third twice as likely as the others."""
    values = run(tf.random_uniform([MANY], -(2**63), 2**62, tf.int64, seed=6))
    assert fits((values >> 62) + 2, [1 / 3] * 3)


def test_classes_follow_the_softmax_of_their_row(run):
    classes = run(tf.multinomial(LOGITS, MANY, seed=7))
    assert all(map(fits, classes, special.softmax(LOGITS, 1)))


def test_a_class_with_a_logit_of_minus_infinity_is_never_drawn(session):
    logits = [[-np.inf, 0, -np.inf, -np.inf, 0, -np.inf]]
    assert set(session.run(tf.multinomial(logits, 1000, seed=8))[0]) == {1, 4}


def test_every_order_of_a_shuffle_is_as_likely(run):
    def numbered_order():
        return tf.reduce_sum(tf.random_shuffle(np.arange(4.0), seed=9) * 4.0 ** np.arange(4))

    orders, which = np.unique(run(per_iteration(numbered_order, 2400)), return_inverse=True)
    assert len(orders) == 24
    assert fits(which, [1 / 24] * 24)


def test_a_shuffle_keeps_rows_whole_and_takes_strings(run):
    rows = [[b"a", b"b"], [b"c", b"d"], [b"e", b"f"]]
    assert sorted(run(tf.random_shuffle(rows)).tolist()) == rows


def test_both_back_ends_draw_the_same_numbers():
    tf.set_random_seed(10)
    draws = one_of_each() | {
        "loop": per_iteration(lambda: tf.random_uniform([], dtype="float64"), 5)
    }
    assert tf.compile([], draws, backend="numpy").explain().fallbacks == []
    plain, native = in_new_session(draws), in_new_session(draws, "native")
    for name, values in plain.items():
        is_rounded = name.startswith(("normal", "truncated"))
        if is_rounded:
            limit = 16 * np.finfo(values.dtype).eps
            np.testing.assert_allclose(native[name], values, rtol=0, atol=limit)
        else:
            np.testing.assert_array_equal(native[name], values)


@pytest.mark.parametrize(
    ("graph_seed", "op_seed"), [(1, None), (None, 1), (1, 2), (0, None), (None, 0)]
)
def test_a_seed_repeats_the_sequence_of_runs_in_a_new_session(graph_seed, op_seed):
    tf.set_random_seed(graph_seed)
    draws = one_of_each(op_seed)
    one, other = tf.Session(backend="numpy"), tf.Session(backend="numpy")
    first, second = one.run(draws), one.run(draws)
    assert repeated(first, second) == []
    assert repeated(first, other.run(draws)) == repeated(second, other.run(draws)) == list(draws)


def test_without_a_seed_each_session_differs():
    draws = one_of_each()
    assert repeated(in_new_session(draws), in_new_session(draws)) == []


def test_a_graph_built_again_repeats_only_with_both_its_seeds():
    def drawn(graph_seed, op_seed):
        with tf.Graph().as_default():
            tf.set_random_seed(graph_seed)
            return in_new_session(one_of_each(op_seed))

    base = drawn(1, 2)
    assert repeated(base, drawn(np.int64(1), np.int32(2))) == list(base)
    assert repeated(drawn(1, None), drawn(1, None)) == list(base)
    for seeds in [(2, 2), (1, 3), (2, 1), (1, None), (None, 2)]:
        assert repeated(base, drawn(*seeds)) == []


def test_two_ops_repeat_each_other_only_if_they_share_an_op_seed():
    tf.set_random_seed(1)
    assert repeated(*in_new_session([one_of_each(), one_of_each()])) == []
    a, b = in_new_session([one_of_each(5), one_of_each(5)])
    assert repeated(a, b) == list(a)


def test_a_draw_does_not_depend_on_what_else_is_or_was_fetched():
    tf.set_random_seed(11)
    draws = one_of_each()
    together = in_new_session(draws)
    with tf.Session(backend="numpy") as session:
        one_by_one = {name: session.run(draws[name]) for name in reversed(draws)}
    assert repeated(together, one_by_one) == list(draws)


def test_all_uses_in_a_run_see_one_draw(run):
    x = tf.random_normal([5])
    value, twice, in_loop = run([x, x + x, per_iteration(lambda: tf.cast(x, tf.float64), 2)])
    np.testing.assert_array_equal([twice / 2, *in_loop], [value] * 3)


@pytest.mark.parametrize("seed", [None, 12])
def test_each_iteration_of_nested_loops_draws_anew_in_each_run(session, seed):
    def row():
        return per_iteration(lambda: tf.random_normal([2], dtype=tf.float64, seed=seed), 4)

    draws = per_iteration(row, 4)
    assert len(np.unique([session.run(draws), session.run(draws)])) == 2 * 4 * 4 * 2


def test_gradients_reach_the_parameters_through_the_same_draw(run):
    centre, spread = tf.constant(1.0, tf.float64), tf.constant(2.0, tf.float64)
    for draw in (tf.random_normal, tf.truncated_normal):
        y = draw([6], centre, spread, tf.float64)
        values, slopes = run([y, tf.gradients(y, [centre, spread])])
        np.testing.assert_allclose(slopes, [6, np.sum(values - 1) / 2], atol=1e-12)


def test_the_gradient_of_a_shuffle_in_a_loop_undoes_each_order(session):
    x = tf.constant(np.arange(8.0))
    y = tf.while_loop(lambda i, _: i < 3, lambda i, s: (i + 1, tf.random_shuffle(s)), [0, x])[1]
    (gradient,) = tf.gradients(y * np.arange(8.0), x)
    order, places = session.run([y, tf.convert_to_tensor(gradient)])
    np.testing.assert_array_equal(places, np.argsort(order))


def test_sizes_may_be_fed(run):
    count = tf.placeholder(tf.int32, [])
    draws = [
        tf.random_normal([count, 3]),
        tf.truncated_normal([count, 3]),
        tf.multinomial(LOGITS, count),
    ]
    assert [x.shape.as_list() for x in draws] == [[None, 3], [None, 3], [2, None]]
    for size in (0, 4):
        assert [x.shape for x in run(draws, {count: size})] == [(size, 3), (size, 3), (2, size)]
    for draw in draws:
        with pytest.raises(tf.errors.InvalidArgumentError, match="negative"):
            run(draw, {count: -1})


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: tf.random_normal(3), ValueError, "must have rank 1"),
        (lambda: tf.random_normal([-1]), ValueError, "negative size"),
        (lambda: tf.random_normal([2.0]), TypeError, "float32 is not among"),
        (lambda: tf.truncated_normal([2], dtype=tf.int32), TypeError, "floats, not int32"),
        (lambda: tf.random_normal([2], mean=[1.0, 2, 3]), ValueError, "do not broadcast"),
        (lambda: tf.random_normal([2], seed=1.5), TypeError, "seed must be"),
        (lambda: tf.set_random_seed(tf.constant(1)), TypeError, "seed must be"),
        (lambda: tf.random_uniform([2], dtype=tf.int32), ValueError, "needs a maxval"),
        (lambda: tf.random_uniform([2], 0, [1, 2], tf.int32), ValueError, "must be scalars"),
        (lambda: tf.multinomial([0.0, 1.0], 2), ValueError, "logits must have rank 2"),
        (lambda: tf.multinomial(LOGITS, -1), ValueError, "must not be negative"),
        (lambda: tf.multinomial(np.zeros((2, 0)), 1), ValueError, "no class"),
        (lambda: tf.random.categorical(LOGITS, 1, tf.float32), ValueError, "int32 or int64"),
    ],
)
def test_bad_arguments_raise_while_building(build, error, cause):
    with pytest.raises(error, match=cause):
        build()


def test_an_empty_range_of_integers_raises_unless_nothing_is_drawn(session):
    limit = tf.placeholder(tf.int32, [])
    assert session.run(tf.random_uniform([0], 2, limit, tf.int32), {limit: 2}).shape == (0,)
    with pytest.raises(tf.errors.InvalidArgumentError, match="minval must be below maxval"):
        session.run(tf.random_uniform([3], 2, limit, tf.int32), {limit: 2})


def test_a_row_of_logits_that_is_no_distribution_raises(session):
    logits = tf.placeholder(tf.float32, [1, 2])
    classes = tf.multinomial(logits, 3)
    for row in ([np.nan, 0], [0, np.inf], [-np.inf, -np.inf]):
        with pytest.raises(tf.errors.InvalidArgumentError, match="needs a finite logit"):
            session.run(classes, {logits: [row]})
