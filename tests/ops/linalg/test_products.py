import numpy as np
import pytest

import autodiff as tf
from autodiff.loops.kernels import products as product_kernels
from tests.samples import numbers


def flipped(module, x):
    return x.mT if module is np else tf.matrix_transpose(x)


def swapped(module, x):
    return module.transpose(x, [1, 0, 2])


LARGE = {
    "plain": ((30, 40), (40, 20), lambda m, a, b: a @ b),
    "transposed": ((40, 30), (20, 40), lambda m, a, b: flipped(m, a) @ flipped(m, b)),
    "with_itself": ((40, 30), (), lambda m, a, b: flipped(m, a) @ a * b),
    "sliced": ((35, 50), (45, 30), lambda m, a, b: a[3:33, 7:47] @ b[5:, 2:22]),
    "sliced_and_transposed": ((50, 35), (40, 20), lambda m, a, b: flipped(m, a[7:47, 3:33]) @ b),
    "strided": ((60, 40), (40, 40), lambda m, a, b: a[::2] @ b[:, ::2]),
    "reversed": ((30, 40), (40, 20), lambda m, a, b: a[::-1] @ b[::-1, ::-1]),
    "computed": ((30, 40), (40, 20), lambda m, a, b: (a + 1) @ (2 * b)),
    "batched": ((3, 30, 40), (3, 40, 20), lambda m, a, b: a @ b),
    "batch_in_the_middle": (
        (30, 3, 40),
        (40, 3, 20),
        lambda m, a, b: swapped(m, a) @ swapped(m, b),
    ),
    "broadcast_batch": ((2, 1, 30, 40), (3, 40, 20), lambda m, a, b: a @ b),
    "repeated_row": ((1, 40), (40, 20), lambda m, a, b: m.broadcast_to(a, [30, 40]) @ b),
    "repeated_column": ((30, 40), (40, 1), lambda m, a, b: a @ m.broadcast_to(b, [40, 20])),
    "repeated_number": ((), (40, 20), lambda m, a, b: m.broadcast_to(a, [30, 40]) @ b),
    "one_row": ((1, 140), (140, 130), lambda m, a, b: a @ b),
    "one_column": ((130, 140), (140, 1), lambda m, a, b: a @ b),
    "column_of_a_matrix": ((130, 140), (140, 3), lambda m, a, b: a @ b[:, 1:2]),
    "row_from_a_column": ((140, 3), (130, 140), lambda m, a, b: flipped(m, b @ a[:, 1:2])),
    "strided_row": ((1, 280), (140, 130), lambda m, a, b: a[:, ::2] @ b),
    "outer": ((130, 2), (2, 140), lambda m, a, b: a[:, 1:] @ b[1:]),
    "number_times_row": ((1, 1), (1, 17000), lambda m, a, b: a @ b),
    "inner": ((1, 17000), (17000, 1), lambda m, a, b: a @ b),
}
for flips in [(False, True), (True, False), (True, True)]:
    for rows, inner, columns in [(30, 40, 20), (1, 140, 130), (130, 140, 1), (130, 1, 140)]:
        LARGE[f"flags-{flips}-{rows}-{inner}-{columns}"] = (
            (rows, inner)[:: -1 if flips[0] else 1],
            (inner, columns)[:: -1 if flips[1] else 1],
            lambda m, a, b, flips=flips: (
                (a.mT if flips[0] else a) @ (b.mT if flips[1] else b)
                if m is np
                else tf.matmul(a, b, *flips)
            ),
        )


def whole_numbers(shape, seed, dtype):
    """Small enough that every sum of products is exact, even in float32."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("way", ["numpy", "kernels", "blas"])
def test_large_products_are_exact_in_every_layout(way, dtype, monkeypatch):
    backend = "numpy" if way == "numpy" else "native"
    if way == "blas":
        monkeypatch.setattr(product_kernels, "_LEAST_WORK_FOR_BLAS", 1)
        monkeypatch.setattr(product_kernels, "_LEAST_SIDE_FOR_BLAS", 2)
    arrays = {
        name: [whole_numbers(shape, seed, dtype) for seed, shape in enumerate(shapes)]
        for name, (*shapes, _) in LARGE.items()
    }
    inputs = {name: [tf.placeholder(dtype, x.shape) for x in arrays[name]] for name in LARGE}
    products = {name: LARGE[name][-1](tf, *inputs[name]) for name in LARGE}
    function = tf.compile(tf.nest.flatten(inputs), products, backend=backend)
    results = function(*tf.nest.flatten(arrays))
    for name, (*_, product) in LARGE.items():
        np.testing.assert_array_equal(results[name], product(np, *arrays[name]), name, strict=True)
    if backend == "native":
        reasons = {reason for _, reason in function.explain(*tf.nest.flatten(arrays)).fallbacks}
        left = "matrices of this size are left to BLAS, so C calls it"
        assert reasons == ({left} if way == "blas" else set())


@pytest.mark.parametrize(
    "names",
    [
        ["sliced_and_transposed", "broadcast_batch", "column_of_a_matrix"],
        pytest.param(list(LARGE), marks=pytest.mark.full),
    ],
    ids=["some", "all"],
)
def test_gradients_of_large_products_are_exact(session, names):
    feeds, checks = {}, []
    for name in names:
        *shapes, product = LARGE[name]
        a, b = (whole_numbers(shape, seed, float) for seed, shape in enumerate(shapes))
        xs = [tf.placeholder(tf.float64, shape) for shape in shapes]
        feeds.update(zip(xs, [a, b], strict=True))
        weights = whole_numbers(product(np, a, b).shape, 2, float)
        da, db = (whole_numbers(shape, 3, float) for shape in shapes)
        # Central differences are exact for a polynomial of degree 2 in each operand.
        slopes = [
            product(np, a + da, b) - product(np, a - da, b),
            product(np, a, b + db) - product(np, a, b - db),
        ]
        grads = tf.gradients(product(tf, *xs), xs, [tf.constant(weights)])
        for grad, direction, slope in zip(grads, [da, db], slopes, strict=True):
            checks.append((name, grad, direction, np.sum(weights * slope) / 2))
    results = session.run([grad for _, grad, _, _ in checks], feeds)
    for got, (name, _, direction, want) in zip(results, checks, strict=True):
        assert np.sum(got * direction) == want, name


def test_a_large_product_keeps_nan_and_infinity_beside_zeros(session):
    a, b = np.zeros((30, 40)), np.ones((40, 20))
    a[0, 0], b[0, :2] = 1, [np.inf, np.nan]
    x, y = tf.placeholder(tf.float64, a.shape), tf.placeholder(tf.float64, b.shape)
    want = np.zeros((30, 20))
    want[0], want[:, :2] = 1, np.nan
    want[0, 0] = np.inf
    np.testing.assert_array_equal(session.run(x @ y, {x: a, y: b}), want)


def test_a_loop_multiplies_its_own_state_and_a_slice_that_moves(session):
    steps, start = numbers(3, 30, 30) / 8, numbers(30, 30)
    xs, x = tf.placeholder(tf.float64, steps.shape), tf.placeholder(tf.float64, start.shape)
    _, y = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y @ xs[i]), [0, x])
    got = session.run(y, {xs: steps, x: start})
    np.testing.assert_allclose(got, np.linalg.multi_dot([start, *steps]), 1e-11, 1e-11)


def test_tensordot_keeps_the_sizes_that_are_known():
    a, b = tf.placeholder(tf.float32, [None, 5, 3]), tf.placeholder(tf.float32, [3, None, 2])
    assert tf.tensordot(a, b, 1).shape.as_list() == [None, 5, None, 2]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: tf.tensordot(x, x, 1), "same sizes"),
        (lambda x: tf.tensordot(x, x, [[0, 1], [1, 0]]), "same sizes"),
        (lambda x: tf.tensordot(x, x, [[0, 1], [0]]), "same sizes"),
        (lambda x: tf.tensordot(x, x, 3), "out of range"),
        (lambda x: tf.tensordot(x, x, -1), "cannot sum over -1"),
        (lambda x: tf.tensordot(x, x, [[0, 0], [0, 0]]), "twice"),
        (lambda x: tf.tensordot(x, x, [0, 0, 0]), "pair"),
        (lambda x: tf.linalg.matvec(x, x[:, 0]), "inner sizes"),
        (lambda x: tf.linalg.matvec(x, 1.0), "takes a vector"),
        (lambda x: tf.cross(x, x[0]), "not compatible"),
        (lambda x: tf.cross(x[:, :2], x[:, :2]), "size 3"),
    ],
)
def test_shapes_that_do_not_fit_raise_at_once(build, message):
    with pytest.raises(ValueError, match=message):
        build(tf.zeros([2, 3]))


def test_tensordot_checks_each_pair_of_sizes_at_run_time(session):
    a, b = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="same sizes"):
        session.run(tf.tensordot(a, b, 2), {a: np.ones((2, 3)), b: np.ones((3, 2))})


def test_output_type_widens_the_operands_and_never_narrows_them(run):
    a, b = np.full((1, 2), 200, np.uint8), np.full((2, 1), -100, np.int8)
    product = run(tf.matmul(a, b, output_type=tf.int32))
    np.testing.assert_array_equal(product, np.int32([[-40000]]), strict=True)
    with pytest.raises(TypeError, match="cannot hold"):
        tf.matmul([[0.5]], [[2.0]], output_type=tf.int32)


def test_tensordot_refuses_fed_axes_that_are_not_two_rows(run):
    axes = tf.placeholder(tf.int32)
    product = tf.tensordot([[1, 2], [3, 4]], [1, 1], axes)
    assert run(product, {axes: [[0], [0]]}).tolist() == [4, 6]
    with pytest.raises(tf.errors.InvalidArgumentError, match="one row for each operand"):
        run(product, {axes: [[0], [0], [1]]})
