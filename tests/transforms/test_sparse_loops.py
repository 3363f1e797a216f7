"""Patterns through maps, scans, lists, matrix ops and users' rules, against dense derivatives."""

import numpy as np
import pytest

import autodiff as tf
from autodiff.transforms import constants, dependence
from autodiff.transforms.closures import closure, stand_in
from tests.random_programs import checking
from tests.random_programs.engines import Graphs
from tests.samples import numbers

GATES = np.array([[1.0, 0, 2], [0, 0, 0], [0, 3, 1], [1, 1, 0]])


def rows(x):
    return tf.reshape(x, [4, 3])


def matrices(x):
    return tf.reshape(x, [3, 2, 2]) / 4 + 2 * np.eye(2)


def mixed(row):
    return tf.stack([tf.sin(row[0]) * row[1], tf.exp(row[1]), tf.cos(row[2])])


def repeated(step, state, count=2, **options):
    return tf.while_loop(
        lambda i, _: i < count, lambda i, s: (i + 1, step(s)), (0, state), **options
    )[1]


def timed(row):
    step = lambda t, s: (t + 0.5, mixed(s) * tf.cos(t))  # noqa: E731
    return tf.while_loop(lambda t, _: t < 1, step, (tf.zeros([], row.dtype), row))[1]


def shifted(state, row):
    """It forgets a row after three steps."""
    return tf.stack([tf.sin(row[0]), tf.sin(state[0]) * row[1], tf.sin(state[1])])


def written(x, **options):
    def step(i, array):
        return i + 1, array.write(i, tf.sin(x[2 * i : 2 * i + 2]) * x[i])

    array = tf.TensorArray(x.dtype, **options)
    return tf.while_loop(lambda i, _: i < 4, step, (0, array))[1]


def recurrence(x):
    def step(i, array):
        return i + 1, array.write(i, tf.sin(array.read(i - 2)) * x[i])

    array = tf.TensorArray(x.dtype, 6, clear_after_read=False).write(0, x[0]).write(1, x[1])
    return tf.while_loop(lambda i, _: i < 6, step, (2, array))[1].stack()


@tf.custom_gradient
def softplus(x):
    return tf.log(1 + tf.exp(x)), lambda grad: grad * tf.sigmoid(x)


@tf.custom_gradient
def exponential(x):
    y = tf.exp(x)
    return y, lambda grad: grad * y


@tf.custom_gradient
def pair(a, b):
    return (a * b, tf.sin(b[::-1])), lambda g, h: (g * b, g * a + h[::-1] * tf.cos(b))


def scaled_by_a_capture(x):
    weights = x[6:]
    return tf.custom_gradient(lambda a: (tf.sin(a) * weights, lambda g: g * weights * tf.cos(a)))(
        x[:6]
    )


def in_a_closed_function(x):
    argument = stand_in(x)
    return closure([argument], [softplus(argument[1:] * argument[:-1])]).function(x)[0]


def by_sign(row):
    return tf.cond(row[0] > 0, lambda: tf.sin(row) * row[0], lambda: tf.exp(row * row[0]))


def gated(row, gate):
    return tf.cond(gate[0] > 0, lambda: mixed(row), lambda: tf.sin(row[::-1]))


def cube_root(a):
    return tf.find_root(lambda root: root**3 - tf.exp(a), tf.ones_like(a))


def gram(x):
    return tf.matmul(matrices(x), matrices(x), transpose_b=True)


ROLL = tf.define_op(
    "TestRoll", lambda x: np.roll(x, 1), infer=lambda x: x, gradient=lambda op, g: tf.roll(g, -1, 0)
)
EXACT = {
    "map": lambda x: tf.map_fn(mixed, rows(x)),
    "map_with_a_capture": lambda x: tf.map_fn(lambda row: mixed(row) * x[0], rows(x)),
    "map_of_two": lambda x: tf.map_fn(
        lambda r: mixed(r[0]) * r[1], (rows(x), rows(x)[::-1]), x.dtype
    ),
    "map_of_indices": lambda x: tf.map_fn(lambda k: tf.sin(x[k] * x[k + 2]), tf.range(9), x.dtype),
    "map_of_maps": lambda x: tf.map_fn(lambda row: tf.map_fn(tf.sin, row) * row[0], rows(x)),
    "map_of_loops": lambda x: tf.map_fn(lambda row: repeated(mixed, row), rows(x)),
    "map_of_timed_loops": lambda x: tf.map_fn(timed, rows(x)),
    "vmap_of_loops": lambda x: tf.vmap(lambda row: repeated(mixed, row))(rows(x)),
    "map_of_branches": lambda x: tf.map_fn(by_sign, rows(x)),
    "map_of_known_branches": lambda x: tf.map_fn(lambda r: gated(*r), (rows(x), GATES), x.dtype),
    "map_with_zeros": lambda x: tf.map_fn(lambda r: tf.sin(r[0]) * r[1], (rows(x), GATES), x.dtype),
    "part_of_a_map": lambda x: tf.map_fn(mixed, rows(x))[1:3, 1],
    "scan": lambda x: tf.scan(shifted, rows(x), tf.ones([3], x.dtype)),
    "scan_back": lambda x: tf.scan(lambda s, row: tf.sin(s) * row, rows(x), reverse=True),
    "scan_of_loops": lambda x: tf.scan(lambda s, r: shifted(s, repeated(mixed, r)), rows(x)),
    "fold": lambda x: tf.foldr(shifted, rows(x)),
    "loop": lambda x: repeated(lambda s: tf.sin(s) * tf.roll(s, 1, 0), x),
    "checkpoints": lambda x: repeated(lambda s: tf.sin(s) * tf.roll(s, 1, 0), x, 3, checkpoints=2),
    "long_loop": lambda x: repeated(lambda s: s + tf.sin(s) / 100, x, 40),
    "array": lambda x: written(x, size=4).stack(),
    "growing_array": lambda x: written(x, size=0, dynamic_size=True).stack(),
    "gathered_array": lambda x: written(x, size=4, element_shape=[2]).gather([3, 0]),
    "joined_array": lambda x: written(x, size=4, element_shape=[2]).concat(),
    "split_array": lambda x: tf.TensorArray(x.dtype, 2, infer_shape=False).split(x, [5, 7]).read(1),
    "recurrence": recurrence,
    "inverse": lambda x: tf.linalg.inv(matrices(x)),
    "solve": lambda x: tf.linalg.solve(matrices(x)[:2], matrices(x)[1:]),
    "constant_solve": lambda x: tf.linalg.solve(numbers(3, 2, 2), matrices(x)),
    "attempted_solve": lambda x: tf.linalg.try_solve(matrices(x)[:2], matrices(x)[1:]).result,
    "attempted_cholesky": lambda x: tf.linalg.try_cholesky(gram(x)).result[:, 1, 1],
    "singular_values": lambda x: tf.linalg.svd(matrices(x), compute_uv=False),
    "recomputed": lambda x: tf.map_fn(tf.recompute_grad(mixed), rows(x)),
    "roots": lambda x: tf.map_fn(cube_root, x),
    "determinant": lambda x: tf.linalg.det(matrices(x)),
    "log_determinant": lambda x: tf.linalg.slogdet(matrices(x))[1],
    "cholesky": lambda x: tf.linalg.cholesky(gram(x))[:, 1, 1],
    "eigenvalues": lambda x: tf.linalg.eigvalsh(gram(x)),
    "exponential": lambda x: tf.linalg.expm(matrices(x) / 4),
    "custom": lambda x: softplus(x[1:] * x[:-1]),
    "custom_with_its_result": lambda x: exponential(x[1:] * x[:-1]),
    "custom_pair": lambda x: tf.concat(pair(x[:6], x[6:]), 0),
    "custom_with_a_capture": scaled_by_a_capture,
    "custom_in_a_map": lambda x: tf.map_fn(lambda row: exponential(mixed(row)), rows(x)),
    "custom_in_a_closed_function": in_a_closed_function,
    "users_op": lambda x: ROLL(x) * x,
}
QUICK_HESSIANS = {"map", "map_of_loops", "scan", "custom_in_a_map"}


def assert_exact(sparse, dense):
    assert sparse.indices.tolist() == np.argwhere(dense).tolist()
    np.testing.assert_allclose(sparse.values, dense[dense != 0], 1e-9)


@pytest.mark.parametrize("name", EXACT)
def test_a_jacobians_pattern_is_exact(run, name):
    x = tf.placeholder(tf.float64, [12])
    y, feeds = EXACT[name](x), {x: numbers(12)}
    y = tf.reshape(y, [run(y, feeds).size])
    assert_exact(*run([tf.sparse_jacobian(y, x), tf.jacobian(y, x, "reverse")], feeds))


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[] if x in QUICK_HESSIANS else pytest.mark.full) for x in EXACT]
)
def test_so_is_a_hessians(run, name):
    x = tf.placeholder(tf.float64, [12])
    y = tf.exp(EXACT[name](x) / 4)
    sparse, (dense,) = run([tf.sparse_hessian(y, x), tf.hessians(y, x)], {x: numbers(12)})
    assert_exact(sparse, dense)


def with_rule(rule):
    return lambda x, k: tf.custom_gradient(lambda x: (x, rule))(x)


def flipped(grad):
    return tf.custom_gradient(lambda g: (g[::-1], lambda h: h))(grad)


def until_large(row):
    return tf.while_loop(lambda s: s[0] < 3, lambda s: tf.exp(s) + s[::-1] ** 2, [row])


UNKNOWN = {
    "read": lambda x, k: written(x, size=4).read(k),
    "write": lambda x, k: tf.TensorArray(x.dtype, 4).write(k, x[:3]).stack(),
    "index_in_a_map": lambda x, k: tf.map_fn(lambda i: x[i + k] ** 2, tf.range(4), x.dtype),
    "count_in_a_map": lambda x, k: tf.map_fn(
        lambda r: repeated(lambda s: mixed(s)[::-1], r, k), rows(x)
    ),
    "test_in_a_map": lambda x, k: tf.map_fn(until_large, rows(x) / 4),
    "length": lambda x, k: tf.reduce_sum(tf.scan(shifted, rows(x)[: k + 1]), 0),
}
RULES = {
    "stopped": with_rule(lambda g: g + tf.stop_gradient(g[::-1])),
    "chosen": with_rule(lambda g: tf.where(g[::-1] > 0, tf.ones_like(g), g)),
    "constant": with_rule(tf.ones_like),
    "nested": with_rule(flipped),
    "python": with_rule(lambda g: tf.reshape(tf.py_func(np.flip, [g], g.dtype), [12])),
}


def assert_nothing_is_missing(run, y, x, feeds, *, has_hessian=True):
    pairs = [(tf.sparse_jacobian(y, x), tf.jacobian(y, x, "reverse"))]
    if has_hessian:
        (slope,) = tf.gradients(tf.sin(y), x, unconnected_gradients="zero")
        pairs.append((tf.sparse_hessian(tf.sin(y), x), tf.jacobian(slope, x, "reverse")))
    fetches = [(tf.sparse.to_dense(sparse), dense) for sparse, dense in pairs]
    for sparse, dense in (pair for one in feeds for pair in run(fetches, one)):
        scale = max(1, abs(dense).max())
        np.testing.assert_allclose(sparse, dense.reshape(sparse.shape), 1e-8, 1e-10 * scale)


@pytest.mark.parametrize("name", UNKNOWN | RULES)
def test_what_cannot_be_followed_is_allowed_for(run, name):
    x, k = tf.placeholder(tf.float64, [12]), tf.placeholder(tf.int32, [])
    y, feeds = (UNKNOWN | RULES)[name](x, k), [{x: numbers(12, seed=n), k: n} for n in range(4)]
    y = tf.reshape(y, [run(y, feeds[0]).size])
    assert_nothing_is_missing(run, y, x, feeds, has_hessian=name in UNKNOWN)


def test_a_loop_of_unknown_length_in_a_map_still_gives_blocks():
    x = tf.placeholder(tf.float64, [12])
    y = tf.map_fn(until_large, rows(x))
    block = [[1, 0, 1], [0, 1, 0], [1, 0, 1]]
    for derivative in (tf.sparse_jacobian(y, x), tf.sparse_hessian(y, x)):
        assert (derivative.sparsity.pattern.toarray() == np.kron(np.eye(4), block)).all()


@pytest.mark.parametrize("name", ["map", pytest.param("scan_of_loops", marks=pytest.mark.full)])
@pytest.mark.parametrize(
    "budget", [(dependence, 1), (constants, 1000)], ids=["search", "constants"]
)
def test_nothing_is_lost_past_a_budget(run, monkeypatch, name, budget):
    monkeypatch.setattr(budget[0], "_MOST_WORK", budget[1])
    x = tf.placeholder(tf.float64, [12])
    assert_nothing_is_missing(run, EXACT[name](x), x, [{x: numbers(12)}])


def test_a_very_long_loop_is_not_followed_to_its_end():
    x = tf.placeholder(tf.float64, [3])
    y = repeated(mixed, x, 10**9)
    assert tf.sparse_jacobian(y, x).sparsity.indices.tolist() == [[0, 0], [0, 1], [1, 1], [2, 2]]


@pytest.mark.parametrize("count", [100, pytest.param(1000, marks=pytest.mark.full)])
def test_the_sweeps_of_a_map_do_not_grow_with_its_length(count):
    x = tf.placeholder(tf.float64, [count, 3])
    y = tf.map_fn(lambda row: repeated(mixed, row, 5), x)
    hessian = tf.sparse_hessian(y, x).sparsity
    assert (hessian.pattern.nnz, hessian.sweeps) == (5 * count, 2)


def test_only_the_constants_that_steer_a_loop_can_no_longer_be_fed(run):
    x, count, scale = tf.ones([3]), tf.constant(2), tf.constant(2.0)
    values = tf.sparse_jacobian(repeated(lambda s: scale * tf.roll(s, 1, 0), x, count), x).values
    assert run(values, {scale: 3}).tolist() == [9] * 3
    with pytest.raises(ValueError, match="may not be fed"):
        run(values, {count: 1})


def random_body(random, x):
    """A function of a row, a state and the row's number, made of ops that keep a few entries."""
    order, mask, gates = random.permutation(3), random.random(3) < 0.6, random.random((4, 3)) < 0.6
    steps = [
        lambda a, b, i: tf.sin(a) * tf.gather(b, order),
        lambda a, b, i: tf.where(mask, a, tf.cos(b)),
        lambda a, b, i: tf.sin(b) * mask + a * tf.constant(gates, x.dtype)[i],
        lambda a, b, i: tf.where(tf.constant(gates)[i], tf.sin(a), b),
        lambda a, b, i: tf.roll(tf.sin(a), i, 0),
        lambda a, b, i: a * x[3 * i + 1],
        lambda a, b, i: tf.cond(i % 2 > 0, lambda: a * a, lambda: tf.sin(b[::-1])),
        lambda a, b, i: repeated(lambda s: tf.sin(shifted(s, b)), a, i % 3),
        lambda a, b, i: tf.scan(lambda s, e: tf.sin(s) + e, a),
        lambda a, b, i: softplus(a) + b * mask,
    ]
    chosen = [(steps[k], random.integers(2)) for k in random.integers(len(steps), size=3)]

    def body(row, state, i):
        values = [state, row]
        for step, side in chosen:
            values = [values[1], tf.reshape(step(values[side], values[1 - side], i), [3])]
        return values[1]

    return body


def seeds(quick, full):
    return [pytest.param(k, marks=() if k < quick else pytest.mark.full) for k in range(full)]


@pytest.mark.parametrize("seed", seeds(2, 40))
def test_nothing_is_missing_from_a_random_map_or_scan(run, seed):
    random, x = np.random.default_rng(seed), tf.placeholder(tf.float64, [12])
    body, elements = random_body(random, x), (rows(x), tf.range(4))
    first = [tf.zeros([3], x.dtype), x[:3]][random.integers(2)]
    if seed % 2:
        y = tf.map_fn(lambda one: body(one[0], first, one[1]), elements, x.dtype)
    else:
        y = tf.scan(lambda s, one: body(one[0], s, one[1]), elements, first, reverse=seed % 4 > 0)
    assert_nothing_is_missing(run, y[seed % 3 :], x, [{x: numbers(12, seed=seed)}])


@pytest.mark.parametrize("seed", seeds(0, 20))
def test_nothing_is_missing_from_a_random_program(run, seed):
    floats, _, integers = checking.draws(seed)
    point = np.concatenate([array.ravel() for array in floats])
    x = tf.placeholder(tf.float64, point.shape)
    parts = zip(tf.split(x, [array.size for array in floats]), floats, strict=True)
    xs = [tf.reshape(part, array.shape) for part, array in parts]
    counts = [tf.constant(count, tf.int32) for count in integers]
    y = tf.reduce_sum(checking.loss_of(Graphs(), seed, xs, counts))
    assert_nothing_is_missing(run, y, x, [{x: point}])
