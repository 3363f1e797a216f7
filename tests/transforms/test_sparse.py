import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
import scipy.optimize

import autodiff as tf
from autodiff.base.internals import internals
from tests.samples import numbers

BAND = np.eye(6, 12, 1) + 2 * np.eye(6, 12, 4)
MASK = np.arange(12) % 3 == 0


def grid(x):
    return tf.reshape(x, [3, 4])


def smoothed(x, count):
    step = lambda i, s: (i + 1, tf.sin(s) + tf.pad(s[1:], [[0, 1]]))  # noqa: E731
    return tf.while_loop(lambda i, _: i < count, step, (0, x))[1]


EXACT = {
    "elementwise": lambda x: tf.tanh(x) * tf.exp(x) / (3 + x),
    "broadcast": lambda x: grid(x) * x[:4] + x[5],
    "transpose": lambda x: tf.transpose(grid(x)) * tf.reshape(x, [4, 3]),
    "slices": lambda x: x[::2] * x[:5:-1] + tf.slice(x, [2], [6]),
    "concat": lambda x: tf.concat([x[:2], np.ones(2), x[1:5]], 0),
    "stack": lambda x: tf.stack(tf.unstack(grid(x), axis=1)[::-1]) * tf.split(x, 4)[1],
    "tile": lambda x: tf.tile(grid(x), [2, 2]),
    "pad": lambda x: tf.pad(grid(x), [[1, 0], [0, 2]], constant_values=1),
    "mirror": lambda x: tf.pad(x, [[2, 3]], "REFLECT"),
    "roll": lambda x: tf.roll(grid(x), [1, -1], [0, 1]) * grid(x),
    "sum": lambda x: tf.reduce_sum(grid(x), 0),
    "mean": lambda x: tf.reduce_mean(grid(x), -1, keepdims=True),
    "prod": lambda x: tf.reduce_prod(grid(x), 1),
    "logsumexp": lambda x: tf.reduce_logsumexp(grid(x), 0),
    "norm": lambda x: tf.norm(grid(x), axis=1),
    "softmax": lambda x: tf.nn.softmax(grid(x)),
    "cumulative_logsumexp": lambda x: tf.math.cumulative_logsumexp(grid(x), 1, reverse=True),
    "cumsum": lambda x: tf.cumsum(grid(x), 1, exclusive=True, reverse=True),
    "gather": lambda x: tf.gather(x, tf.range(70) % 12) * tf.gather(x, np.arange(70) // 6),
    "gather_axis": lambda x: tf.gather(grid(x), [3, 3, 0], axis=1),
    "gather_nd": lambda x: tf.gather_nd(grid(x), [[0, 1], [2, 2], [0, 1]]),
    "scatter_nd": lambda x: tf.scatter_nd([[0], [3], [0]], x[:3], [5]),
    "scatter_add": lambda x: tf.tensor_scatter_nd_add(x, [[4], [4]], x[:2]),
    "scatter_update": lambda x: tf.tensor_scatter_nd_update(x, [[4], [4], [7]], x[:3]),
    "segments": lambda x: tf.unsorted_segment_sum(x, np.arange(12) % 5 - 1, 4),
    "sorted_segments": lambda x: tf.segment_sum(x, np.arange(12) // 5),
    "boolean_mask": lambda x: tf.boolean_mask(x * x, MASK),
    "partition": lambda x: tf.dynamic_partition(x, MASK.astype(np.int32), 2)[1],
    "stitch": lambda x: tf.dynamic_stitch([[0, 2], [1, 2]], [x[:2], x[5:7]]),
    "matrix": lambda x: BAND @ x[:, None],
    "matrix_right": lambda x: tf.matmul(x[None], BAND, transpose_b=True),
    "batched_matrix": lambda x: tf.matmul(BAND.reshape(6, 3, 4), grid(x), transpose_a=True),
    "matvec": lambda x: tf.linalg.matvec(tf.eye(12, dtype=tf.float64) * 2, x),
    "einsum": lambda x: tf.einsum("ij,j->i", tf.constant(BAND), x),
    "tensordot": lambda x: tf.tensordot(x, BAND.T, 1),
    "product": lambda x: tf.matmul(grid(x), grid(x), transpose_b=True),
    "sparse_matrix": lambda x: tf.sparse.sparse_dense_matmul(
        tf.SparseTensor(np.argwhere(BAND), BAND[BAND != 0], BAND.shape), x[:, None]
    ),
    "convolution": lambda x: tf.nn.conv2d(
        grid(x)[None, ..., None], np.eye(3)[..., None, None], 1, "SAME"
    ),
    "diagonal": lambda x: tf.diag(x[:3]) + tf.matrix_band_part(grid(x)[:, 1:], 0, 1),
    "mask": lambda x: tf.sin(x * x) * MASK,
    "where": lambda x: tf.where(MASK, x, tf.reverse(x, [0])),
    "part_of_a_chain": lambda x: tf.sin(tf.sin(x) * tf.roll(x, 1, 0))[2:5],
    "stop_gradient": lambda x: x + tf.stop_gradient(x[::-1]),
    "loop": lambda x: smoothed(x, 2),
}


def flat(y, run, feeds):
    return tf.reshape(y, [run(y, feeds).size])


@pytest.mark.parametrize("name", EXACT)
def test_the_pattern_holds_just_the_entries_that_are_not_zero(run, name):
    x = tf.placeholder(tf.float64, [12])
    feeds = {x: numbers(12)}
    y = flat(EXACT[name](x), run, feeds)
    sparse, dense = run([tf.sparse_jacobian(y, x), tf.jacobian(y, x)], feeds)
    assert sparse.indices.tolist() == np.argwhere(dense).tolist()
    np.testing.assert_allclose(sparse.values, dense[dense != 0])


@pytest.mark.full
@pytest.mark.parametrize("name", [name for name in EXACT if name != "loop"])
def test_so_does_that_of_a_hessian(run, name):
    x = tf.placeholder(tf.float64, [12])
    y = tf.exp(EXACT[name](x) / 4)
    sparse, (dense,) = run([tf.sparse_hessian(y, x), tf.hessians(y, x)], {x: numbers(12)})
    assert sparse.indices.tolist() == np.argwhere(dense).tolist()
    np.testing.assert_allclose(sparse.values, dense[dense != 0])


@pytest.mark.parametrize("size", [200, pytest.param(20_000, marks=pytest.mark.full)])
def test_the_hessian_of_rosenbrocks_function_takes_three_sweeps(session, size):
    x, at = tf.placeholder(tf.float64, [size]), numbers(size)
    y = tf.reduce_sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)
    hessian = tf.sparse_hessian(y, x)
    assert (len(hessian.sparsity.indices), hessian.sparsity.sweeps) == (3 * size - 2, 3)
    matrix = hessian.sparsity.to_scipy(session.run(hessian.values, {x: at}))
    v = numbers(size, seed=1)
    np.testing.assert_allclose(matrix @ v, scipy.optimize.rosen_hess_prod(at, v), atol=1e-9)


def test_a_five_point_stencil_has_five_entries_in_a_row(run):
    u = tf.placeholder(tf.float64, [100, 100])
    wide = tf.pad(u, [[1, 1], [1, 1]])
    y = wide[2:, 1:-1] + wide[:-2, 1:-1] + wide[1:-1, 2:] + wide[1:-1, :-2] - 2 * u * u
    jacobian = tf.sparse_jacobian(y, u)
    found = jacobian.sparsity.to_scipy(run(jacobian.values, {u: np.ones((100, 100))}))
    line = scipy.sparse.diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(100, 100))
    assert found.nnz == 49_600 and abs(found - scipy.sparse.kronsum(line, line)).max() == 0
    assert jacobian.sparsity.sweeps <= 7


def test_a_full_row_and_column_take_one_sweep_each_way(run):
    x = tf.constant(np.arange(1.0, 201))
    hessian = tf.sparse_hessian(x[0] * x**2, x)
    assert hessian.sparsity.sweeps == 3
    np.testing.assert_allclose(*run([tf.sparse.to_dense(hessian), tf.hessians(x[0] * x**2, x)[0]]))


def test_each_colour_is_one_sweep(run):
    calls = []

    def rule(op, grad):
        return tf.py_func(lambda g: calls.append(1) or g, [grad], grad.dtype) * op.outputs[0]

    x = tf.zeros([50], tf.float64)
    exp = tf.define_op("TestExp", np.exp, infer=lambda x: x, gradient=rule)
    assert run(tf.sparse_jacobian(exp(x[1:] + x[:-1]), x).values).tolist() == [1] * 98
    assert len(calls) == 2


def overridden(x):
    with x.graph.gradient_override_map({"Identity": "TestBackwards"}):
        return tf.identity(x)


tf.RegisterGradient("TestBackwards")(lambda op, grad: grad[::-1])
FLIP = tf.define_op("TestFlip", np.flip, infer=lambda x: x, gradient=lambda op, g: g[::-1])
VARYING = {
    "index": lambda x, k: tf.gather(x, [k, 0]),
    "default": lambda x, k: x * tf.placeholder_with_default(np.zeros(4), [4], name="weights"),
    "variable": lambda x, k: x * tf.Variable(np.zeros(4), name="weights"),
    "branch": lambda x, k: tf.cond(k > 1, lambda: x[::-1], lambda: x),
    "trip_count": lambda x, k: smoothed(x, k),
    "size": lambda x, k: tf.reduce_sum(x[:k]) * x,
    "sort": lambda x, k: tf.sort(x),
    "pool": lambda x, k: tf.nn.max_pool(tf.reshape(x, [1, 4, 1, 1]), 2, 2, "SAME"),
    "solve": lambda x, k: tf.linalg.inv(tf.reshape(x, [2, 2])),
    "users_op": lambda x, k: FLIP(x),
    "override": lambda x, k: overridden(x),
    "custom": lambda x, k: tf.custom_gradient(lambda x: (x, lambda g: g[::-1]))(x),
    "map_fn": lambda x, k: tf.map_fn(tf.sin, x),
    "scan": lambda x, k: tf.scan(tf.multiply, x),
    "array": lambda x, k: tf.TensorArray(x.dtype, 4).unstack(x).write(k, x[0]).stack(),
}


@pytest.mark.parametrize("name", VARYING)
def test_what_is_known_only_in_the_run_is_allowed_for(run, graph, name):
    x, k = tf.zeros([4], tf.float64), tf.placeholder(tf.int32, [])
    y = VARYING[name](x, k) * x[1]
    pair = tf.sparse.to_dense(tf.sparse_jacobian(y, x)), tf.jacobian(y, x, "reverse")
    weights = {"weights:0": np.ones(4)} if internals(graph).ops.get("weights") else {}
    for count in range(4):
        sparse, dense = run(pair, {x: numbers(4, seed=count), k: count, **weights})
        np.testing.assert_allclose(sparse, dense.reshape(sparse.shape))


def test_a_constant_that_the_pattern_rests_on_can_no_longer_be_fed(run):
    x, mask, scale = tf.ones([2]), tf.constant([1.0, 0.0]), tf.constant([2.0, 3.0])
    values = tf.sparse_jacobian(x * (2 * mask) * scale, x).values
    assert run(values, {scale: [5, 5]}).tolist() == [10]
    with pytest.raises(ValueError, match="may not be fed"):
        run(values, {mask: [1, 1]})


def test_variables_bodies_and_no_entries_at_all(run):
    w = tf.Variable([1.0, 2.0])
    run(w.initializer)

    def step(i, s):
        return i + 1, tf.sparse_jacobian(s**2, s).values

    assert run(tf.sparse_hessian(w**3, w).values).tolist() == [6, 12]
    assert run(tf.while_loop(lambda i, _: i < 2, step, (0, w)))[1].tolist() == [4, 8]
    nothing = run(tf.sparse_hessian(3 * w, w))
    assert (nothing.indices.shape, nothing.dense_shape.tolist()) == ((0, 2), [2, 2])


def test_unknown_shapes_and_patterns_beyond_memory_are_refused_by_name():
    x, rows = tf.placeholder(tf.float64, [20_000]), tf.placeholder(tf.float64, [None], name="rows")
    with pytest.raises(ValueError, match=r"x, .*rows:0.* unknown"):
        tf.sparse_hessian(rows**2, rows)
    with pytest.raises(ValueError, match=r"y, .*scaled:0.* unknown"):
        tf.sparse_jacobian(tf.multiply(rows, x[0], name="scaled"), x)
    with pytest.raises(ValueError, match=r"not sparse.*centred"):
        tf.sparse_jacobian(tf.subtract(x, tf.reduce_mean(x), name="centred"), x)


@pytest.mark.parametrize("size", [0, 5, 3000])
def test_the_picture_and_the_text_are_bounded_and_escaped(size):
    x = tf.placeholder(tf.float64, [size], name="a>b")
    sparsity = tf.sparse_jacobian(x * tf.roll(x, 1, 0), x).sparsity
    svg = sparsity._repr_svg_()
    assert "a>b:0" in "".join(ElementTree.fromstring(svg).itertext()) and "a>b" not in svg
    assert len(svg) < 20_000 and len(str(sparsity)) < 3000
    assert f"{2 * size:,} entries" in str(sparsity)


def test_an_op_that_borrows_the_rule_of_identity_does_not_keep_zeros():
    x = tf.constant([1.0, 2.0])
    masked = x * [0.0, 1.0]
    with x.graph.gradient_override_map({"Exp": "Identity"}):
        ones = tf.exp(masked)
    assert tf.sparse_jacobian(ones * x, x).sparsity.indices.tolist() == [[0, 0], [1, 1]]


def test_rows_that_a_branch_gathers_from_a_variable_keep_their_pattern():
    table, wanted = tf.Variable(np.ones(3)), tf.placeholder(tf.bool, [])
    y = tf.cond(wanted, lambda: tf.gather(table, [0, 2]) ** 3, lambda: tf.ones([2], tf.float64))
    assert tf.sparse_hessian(y, table).sparsity.indices.tolist() == [[0, 0], [2, 2]]
