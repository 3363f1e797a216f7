import numpy as np
import pytest

import autodiff as tf

MODES = ["auto", "forward", "reverse"]
MATRIX = np.arange(6.0).reshape(2, 3) / 5


@pytest.mark.parametrize("shape", [[3, 2], [None, 2], None])
def test_every_mode_gives_the_shape_of_y_then_that_of_x(session, shape):
    x, at = tf.placeholder(tf.float64, shape), MATRIX.T - 0.3
    jacobians = [tf.jacobian(tf.sin(MATRIX @ x), x, mode) for mode in MODES]
    want = np.einsum("ij,ik,jl->ijkl", np.cos(MATRIX @ at), MATRIX, np.eye(2))
    for tensor, found in zip(jacobians, session.run(jacobians, {x: at}), strict=True):
        np.testing.assert_allclose(found, want)
        assert shape is None or tensor.shape.as_list() == [2, 2, *shape]


@pytest.mark.parametrize("mode", MODES)
def test_one_graph_serves_tall_wide_and_empty_jacobians(run, mode):
    x, weights = tf.placeholder(tf.float64, [None]), tf.placeholder(tf.float64, [None, None])
    jacobian = tf.jacobian(tf.reduce_sum(weights * x * x, 1), x, mode)
    for matrix in [MATRIX, MATRIX.T, MATRIX[:0], MATRIX[:, :0]]:
        at = np.arange(matrix.shape[1]) + 1.0
        np.testing.assert_allclose(
            run(jacobian, {x: at, weights: matrix}), 2 * matrix * at, strict=True
        )


@pytest.mark.parametrize("mode", MODES)
def test_the_graph_does_not_grow_with_the_sizes(mode):
    def ops_for(size):
        with tf.Graph().as_default() as graph:
            x = tf.placeholder(tf.float64, [size])
            tf.jacobian(tf.sin(x) * tf.reduce_sum(x), x, mode)
            return len(graph.get_operations())

    assert ops_for(3) == ops_for(3000)


@pytest.mark.parametrize("is_static", [True, False])
@pytest.mark.parametrize(("rows", "cheaper"), [(5, "reverse"), (6, "forward")])
def test_auto_takes_the_mode_with_fewer_sweeps(is_static, rows, cheaper):
    def length(mode):
        shapes = [(2,), (3,), (rows, 1), (50,)]
        inputs = a, b, times, unused = [
            tf.placeholder(tf.float64, shape if is_static else [None] * len(shape))
            for shape in shapes
        ]
        y = tf.reduce_sum(tf.sin(times * a), 1) * tf.reduce_sum(b)
        function = tf.compile(inputs, tf.jacobian(y, [a, b, unused], mode))
        return len(function.c_source(*map(np.ones, shapes)).splitlines())

    dearer = "forward" if cheaper == "reverse" else "reverse"
    assert length("auto") == length(cheaper) != length(dearer)


def test_auto_takes_a_tall_jacobian_in_reverse_through_a_rule_that_clips(run):
    clipped = tf.custom_gradient(lambda x: (x, lambda grad: tf.clip_by_value(grad, -2.0, 2.0)))
    x = tf.constant(1.0)
    assert run(tf.jacobian(clipped(x) * [1.0, 5.0, -7.0], x)).tolist() == [1, 2, -2]


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize("size", [3, 10])
def test_the_gradient_of_a_loop_has_no_inner_loop_for_a_small_jacobian(mode, size):
    x, at = tf.placeholder(tf.float64, [size]), np.arange(size) / size
    weights = np.arange(size * size, dtype=float).reshape(size, size)

    def step(i, state, total):
        y = tf.sqrt(state) * tf.concat([state[1:], state[:1]], 0)
        # At first the slope of the root is infinite at [0, 0], which is not used.
        return i + 1, state + 1, total + tf.reduce_sum((weights * tf.jacobian(y, state, mode))[1:])

    total = tf.while_loop(lambda i, *_: i < 2, step, (0, x, np.float64(0)))[2]
    function = tf.compile([x], tf.gradients(total, x)[0], "numpy")
    want = np.zeros(size)
    for s in at, at + 1:
        for row in range(1, size):
            after = (row + 1) % size
            want[row] += weights[row, after] / 2 / s[row] ** 0.5
            want[row] -= weights[row, row] * s[after] / 4 / s[row] ** 1.5
            want[after] += weights[row, row] / 2 / s[row] ** 0.5
    np.testing.assert_allclose(function(at), want)
    assert function.source.count("while True") == 2


def test_a_hessian_is_one_block_though_a_rule_builds_a_large_gradient_in_vain():
    x, data = tf.placeholder(tf.float64, [60]), tf.placeholder(tf.float64, [200, 60])
    (hessian,) = tf.hessians(tf.exp(data @ x[:, None]), x)
    function = tf.compile([x, data], hessian, "numpy")
    rows = np.random.default_rng(0).normal(0, 0.1, (200, 60))
    want = rows.T @ (np.exp(rows.sum(1))[:, None] * rows)
    np.testing.assert_allclose(function(np.ones(60), rows), want)
    assert "while True" not in function.source


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_ops_that_move_elements_take_a_whole_block_of_sweeps(mode):
    def moved(xp, join, take, reverse, x):
        joined = join([x[:, ::-2], np.zeros((3, 1)), take(x, [3, 3, 0], axis=-1)], -1)
        return xp.stack([reverse(joined, [0]), joined], -2)[..., None, 1]

    x, mixing = tf.placeholder(tf.float64, [3, 4]), np.arange(6.0).reshape(2, 3)
    y = mixing @ moved(tf, tf.concat, tf.gather, tf.reverse, x)[:, :, 0]
    function = tf.compile([x], tf.jacobian(y, x, mode), "numpy")
    units = np.eye(12).reshape(12, 3, 4)
    columns = [
        mixing @ moved(np, np.concatenate, np.take, np.flip, unit)[:, :, 0] for unit in units
    ]
    assert np.array_equal(function(units[0]), np.stack(columns, -1).reshape(2, 2, 3, 4))
    assert "while True" not in function.source


@pytest.mark.parametrize("mode", MODES)
def test_a_scan_has_a_jacobian_with_a_jacobian(run, mode):
    x = tf.placeholder(tf.float64, [3])
    first = tf.jacobian(tf.scan(tf.multiply, x), x, mode)
    found = run([first, tf.jacobian(first, x, mode)[2]], {x: [2, 3, 5]})
    assert found[0].tolist() == [[1, 0, 0], [3, 2, 0], [15, 10, 6]]
    assert found[1].tolist() == [[0, 5, 3], [5, 0, 2], [3, 2, 0]]


@pytest.mark.parametrize("mode", MODES)
def test_newtons_method_takes_a_jacobian_in_its_body_and_can_be_differentiated(run, mode):
    target = tf.constant([4.0, 6.0], tf.float64)

    def step(i, x):
        residual = x[0] * x - target
        return i + 1, x - tf.linalg.solve(tf.jacobian(residual, x, mode), residual[:, None])[:, 0]

    _, root = tf.while_loop(lambda i, _: i < 9, step, (0, np.ones(2)))
    want = [[1 / 4, 0], [-3 / 8, 1 / 2]]  # Of (√a, b / √a).
    np.testing.assert_allclose(run(tf.jacobian(root, target, mode)), want, atol=1e-12)


@pytest.mark.parametrize("mode", MODES)
def test_several_xs_variables_and_mixed_dtypes(run, mode):
    w, x, unused = tf.Variable([1.0, 2.0]), tf.constant(3.0, tf.float64), tf.ones([4])
    jacobians = tf.jacobian(tf.to_double(tf.gather(w, [1, 1, 0])) * x, [w, x, unused], mode)
    run(w.initializer)
    assert [j.dtype for j in jacobians] == [tf.float32, tf.float64, tf.float32]
    want = [[[0, 3], [0, 3], [3, 0]], [2, 2, 1], [[0] * 4] * 3]
    assert [j.tolist() for j in run(jacobians)] == want


@pytest.mark.parametrize("mode", MODES)
def test_all_sweeps_share_one_draw_and_one_call(run, mode):
    x, calls = tf.ones([3]), []
    one = tf.py_func(lambda: calls.append(1) or np.float32(1), [], tf.float32)
    y = tf.map_fn(lambda e: e * tf.random_normal([]), x) * tf.reshape(one, [])
    value, jacobian = run([y, tf.jacobian(y, x, mode)])
    assert np.array_equal(jacobian, np.diag(value)) and len(calls) == 1


def test_auto_goes_in_reverse_through_a_rule_that_calls_python(run):
    @tf.custom_gradient
    def twice(x):
        return 2 * x, lambda grad: tf.py_func(lambda g: 2 * g, [grad], x.dtype)

    x = tf.constant(1.0)
    assert run(tf.jacobian(twice(x) * [1.0, 2.0], x)).tolist() == [2, 4]


def test_bad_arguments_are_named():
    x = tf.ones([2])
    with pytest.raises(ValueError, match="'sideways'"):
        tf.jacobian(x, x, "sideways")
    with pytest.raises(TypeError, match="floats for y"):
        tf.jacobian(tf.to_int32(x), x)
    with pytest.raises(TypeError, match="tensors or variables"):
        tf.jacobian(x, np.ones(2))


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.full
def test_sweeps_in_blocks_that_do_not_divide_them(session, mode):
    random = np.random.default_rng(0)
    first, second, at = random.normal(size=(9000, 61)), random.normal(size=(61, 9000)), np.ones(61)
    x = tf.placeholder(tf.float64, [61])
    y = (second @ tf.sin(first @ x[::-1, None]))[:, 0] + tf.reduce_sum(x)
    want = (second @ (np.cos(first @ at)[:, None] * first))[:, ::-1] + 1
    np.testing.assert_allclose(session.run(tf.jacobian(y, x, mode), {x: at}), want, atol=1e-9)


@pytest.mark.parametrize("inner", ["forward", "reverse"])
@pytest.mark.parametrize("outer", ["forward", "reverse"])
def test_sweeps_in_blocks_can_be_differentiated(run, inner, outer):
    at = np.array([0.1, 0.2, 0.3])
    x = tf.constant(at)
    first = tf.jacobian(tf.exp(MATRIX @ x[:, None])[:, 0], x, inner)
    want = np.einsum("i,ij,ik->ijk", np.exp(MATRIX @ at), MATRIX, MATRIX)
    np.testing.assert_allclose(run(tf.jacobian(first, x, outer)), want)


OFFSHOOTS = [
    lambda x: x[:2],
    lambda x: tf.reshape(x, [3, 1]),
    lambda x: tf.cast(x, tf.float32),
    lambda x: tf.concat([x, x], 0),
    tf.identity,
    lambda x: tf.stop_gradient(x)[:2],
    lambda x: tf.gather(x, [2, 0]),
    lambda x: tf.split(x, [1, 2])[1],
    lambda x: tf.unstack(x)[1],
    lambda x: tf.stack([x, x]),
    lambda x: tf.check_numerics(x, "x"),
    lambda x: tf.pad(x, [[1, 1]], "REFLECT"),
    lambda x: tf.reverse_sequence([x], [2], 1),
    lambda x: tf.pad(x, [[1, 1]]),
]
DERIVATIVES = [
    tf.jacobian,
    tf.hessians,
    tf.sparse_jacobian,
    tf.sparse_hessian,
    lambda y, x, **how: tf.jvp(y, x, tf.ones_like(x), **how),
    lambda y, x, **how: tf.hvp(y, x, tf.ones_like(x), **how),
]


@pytest.mark.parametrize("derivative", DERIVATIVES)
def test_a_derivative_by_an_offshoot_is_refused_unless_zeros_are_asked_for(run, derivative):
    for x in tf.constant([1.0, 2.0, 3.0], tf.float64), tf.Variable(np.ones(3)):
        for offshoot in OFFSHOOTS:
            with pytest.raises(ValueError, match="y is not computed from"):
                derivative(x * x, offshoot(x))
    x = tf.constant([1.0, 2.0, 3.0])
    (zeros,) = tf.nest.flatten(derivative(x * x, x[:2], unconnected_gradients="zero"))
    assert not run(getattr(zeros, "values", zeros)).any()


def test_an_offshoot_is_refused_among_other_xs_and_inside_a_loop():
    x = tf.constant([1.0, 2.0])
    with pytest.raises(ValueError, match="y is not computed from"):
        tf.jacobian(x * x, [x, x[0]])
    with pytest.raises(ValueError, match="y is not computed from"):
        tf.map_fn(lambda row: tf.jacobian(row * row, row[0]), tf.ones([2, 2]))


def test_a_jacobian_that_is_truly_zero_is_not_refused(run):
    x, other = tf.constant([1.0, 2.0]), tf.constant([3.0, 4.0])
    (first, second), part = tf.split(x, 2), x[:1]
    (slope,) = tf.gradients(part * x[1], part)
    pairs = [(x, other[:1]), (first, second), (tf.floor(part), part), (slope, part)]
    assert not any(matrix.any() for matrix in run([tf.jacobian(*pair) for pair in pairs]))


def test_a_view_is_refused_where_y_may_read_its_elements():
    x, whole = tf.constant([1.0, 2.0, 3.0]), tf.constant([1, 2])
    unknown, index = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.int32, [])
    pairs = [(tf.cast(whole, tf.float32) ** 2, tf.cast(whole, tf.float32)), (x[0] * 2, x[0])]
    pairs += [(x[1:] * 2, x[:2]), (x[index] * 2, x[0]), (x[0] * 2, x[index]), (x[::-1][0], x[2])]
    pairs += [(unknown[0] * 2, unknown[0]), (tf.cond(index > 0, lambda: x * x, lambda: x), x[0])]
    pairs += [(x * x, tf.boolean_mask(x, x > 1)), (x * x, tf.sort(x))]
    for pair in pairs:
        with pytest.raises(ValueError, match="y is not computed from"):
            tf.jacobian(*pair)


def test_siblings_and_views_of_other_elements_have_zero_blocks(run):
    x = tf.constant([1.0, 2.0])
    first, second, q, p = tf.tanh(x), tf.sin(x), x[0], x[1]
    own, other = run(tf.jacobian(first * 2, [first, second]))
    assert own.tolist() == [[2, 0], [0, 2]] and not other.any()
    assert run([tf.jacobian(p * 2, [q, p]), tf.jvp(p * 2, [q, p], [1.0, 1.0])]) == [[0, 2], [2]]
    pairs = [(first, second), (first, tf.nn.relu(x)), (first, second[:1]), (p * 2, q)]
    pairs += [(tf.reshape(x, [2, 1])[1] * 2, tf.unstack(x)[0]), (tf.ones_like(x), q)]
    assert not any(block.any() for block in run([tf.jacobian(*pair) for pair in pairs]))
